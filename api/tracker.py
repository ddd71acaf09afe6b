"""The tracker as Python programs use it."""

from graphtide.connectors.reading.tables import to_batch
from graphtide.stream import tracker
from graphtide.stream.progress import Progress


class Tracker(tracker.Tracker):
    """Follows the communities of a stream, with one independent graph for each value of `graph`.

    `window` is the length of a snapshot. It closes once an event `lateness` past its end has come; the default is a
    tenth of a window. `seeds` are nodes, or a mapping from names to sets of nodes, whose communities are followed.
    The events do not depend on how the stream is cut into batches.

    >>> tracker = Tracker("1h", seeds=["alice"])
    >>> tracker.update([{"source": "alice", "target": "bob", "time": "2026-01-05T09:00:00Z"}])
    []
    >>> resumed = Tracker.restore(tracker.save())
    >>> [outcome.figures.edge_events for outcome in resumed.finish().outcomes]
    [1]
    """

    def feed(self, batch: object, *, lane: int = 0, where: tracker.Where | None = None) -> Progress:
        """`update`, with each closed window's outcome and the rows set aside. `where` names a row's origin."""
        edges, unreadable = to_batch(batch)
        progress = super().feed(edges, lane=lane, where=where)
        progress.rejects[:0] = unreadable
        return progress
