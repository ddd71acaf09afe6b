"""The tracker as Python programs use it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from graphtide.asking import Asking
from graphtide.connectors.reading.tables import to_batch
from graphtide.stream import tracker
from graphtide.stream.progress import Progress

if TYPE_CHECKING:
    from graphtide.connectors.answers.graphs import Graphs
    from graphtide.connectors.answers.questions import Answers


class Tracker(tracker.Tracker, Asking):
    """Follows the communities of a stream, with one independent graph for each value of `graph`.

    `window` is the length of a snapshot. It closes once most rows are `lateness` past its end; the default is a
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

    def set_attributes(self, attributes: Any) -> None:
        """Describe communities by this table of what is known about the nodes. `save` does not keep it."""
        self._asked = self._graphs_with(attributes)

    def _answers(self, graph: str | None) -> "Answers":
        return self._asked.answers(graph)

    @cached_property
    def _asked(self) -> "Graphs":
        return self._graphs_with(None)

    def _graphs_with(self, attributes: Any) -> "Graphs":
        from graphtide.connectors.answers.attributes import Attributes
        from graphtide.connectors.answers.graphs import Graphs

        return Graphs(Attributes.read(attributes), self)
