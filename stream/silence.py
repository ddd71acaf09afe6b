"""Lets windows close although a lane, or a whole stream, has fallen silent. The caller keeps the clock."""

from dataclasses import dataclass

import numpy as np

from graphtide.stream.batch import SCHEMA
from graphtide.stream.plan import OPEN_WINDOW_LIMIT
from graphtide.stream.progress import Progress
from graphtide.stream.tracker import Tracker
from graphtide.stream.watermark import NEVER
from graphtide.stream.windows import Timeline

HELD_ROWS = 2_000_000  # in open windows; beyond this, lanes that run ahead are made to wait


@dataclass(frozen=True, slots=True)
class _Sighting:
    timeline: Timeline
    heard: list[int]
    mark: int


class Round:
    """Remembers how far each graph had come, to tell afterwards which lanes have said nothing more about it."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._sightings = {
            name: _Sighting(graph.timeline, graph.timeline.heard.copy(), max(graph.timeline.marks))
            for name, graph in tracker.graphs.items()
            if graph.timeline.open or graph.timeline.doubts
        }

    def vouch(self, lane: int, progress: Progress, until: int | None = None) -> None:
        """The lane holds nothing more from before this round began (or before the time `until`, if that is earlier).

        Graphs that did not appear in it meanwhile no longer wait for it.
        """
        tracker = self._tracker
        cap = -NEVER if until is None else int(tracker.grid.index(np.array([until - tracker.plan.lateness]))[0])
        for name, seen in self._sightings.items():
            if seen.timeline.heard[lane] != seen.heard[lane] or not self._current(name):
                continue
            due = []
            if lane in seen.timeline.doubts:  # other lanes may have borne them out
                due = tracker.admit(name, SCHEMA.to_frame(), np.empty((0, 3), np.int64), lane, str, progress)
            for window in [window for _, window in due] + seen.timeline.vouch(lane, min(seen.mark, cap)):
                progress.outcomes.append(tracker.close(name, window))

    def silent(self) -> list[str]:
        """The graphs with open windows that no lane has mentioned in this round."""
        return [
            name for name, seen in self._sightings.items() if seen.timeline.heard == seen.heard and self._current(name)
        ]

    def _current(self, name: str) -> bool:
        graph = self._tracker.graphs.get(name)
        return graph is not None and graph.timeline is self._sightings[name].timeline


def let_time_pass(tracker: Tracker, name: str, elapsed: int, progress: Progress) -> None:
    """Close the windows that an event `elapsed` microseconds after the graph's latest one would close."""
    timeline = tracker.graphs[name].timeline
    for window in sorted(timeline.open):
        latest = tracker.grid.start(window) if timeline.latest == NEVER else timeline.latest
        if tracker.grid.start(window + 1) + tracker.plan.lateness > latest + elapsed:
            break
        progress.outcomes += [tracker.close(name, due) for due in timeline.due(window + 1)]


def laggards(tracker: Tracker) -> set[int] | None:
    """If too much is held in open windows, the lanes that the heaviest graph is waiting for."""
    timelines = [graph.timeline for graph in tracker.graphs.values()]
    if tracker.plan.lanes == 1 or not timelines:
        return None
    heaviest = max(timelines, key=lambda timeline: len(timeline.open))
    if len(heaviest.open) <= 3 * OPEN_WINDOW_LIMIT:
        rows = [timeline.rows for timeline in timelines]
        if sum(rows) <= HELD_ROWS:
            return None
        heaviest = timelines[rows.index(max(rows))]
    slowest = min(heaviest.marks)
    return {lane for lane, mark in enumerate(heaviest.marks) if mark == slowest}
