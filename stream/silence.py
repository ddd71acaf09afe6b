"""Lets windows close although a lane, or a whole stream, has fallen silent. The caller keeps the clock."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from graphtide.stream.progress import Progress
from graphtide.stream.timeline import Timeline
from graphtide.stream.tracker import Tracker
from graphtide.stream.watermark import AHEAD_WINDOWS, LATE_WINDOWS, NEVER

BACKLOG_WINDOWS = 3 * AHEAD_WINDOWS  # open in one graph; beyond this, lanes that run ahead are made to wait


@dataclass(frozen=True, slots=True)
class _Sighting:
    timeline: Timeline
    heard: list[int]
    majority: int  # the mark that the rows of all lanes together have voted for
    leader: int  # the highest mark of a lane that follows on from that


class Round:
    """Remembers how far each graph had come, to tell afterwards which lanes have said nothing more about it.

    `now` is the time of day in microseconds. A lane that is ahead of it leads no other.
    """

    def __init__(self, tracker: Tracker, now: int) -> None:
        self._tracker = tracker
        present = _mark_at(tracker, now)
        self._sightings = {
            name: _sight(graph.timeline, present)
            for name, graph in tracker.graphs.items()
            if graph.timeline.open or graph.timeline.held
        }

    def vouch(self, lane: int, progress: Progress, until: int | None = None) -> None:
        """The lane holds nothing more from before this round began (or before the time `until`, if that is earlier).

        Graphs that did not appear in it meanwhile no longer wait for it.
        """
        tracker = self._tracker
        cap = -NEVER if until is None else _mark_at(tracker, until)
        for name, seen in self._sightings.items():
            if seen.timeline.heard[lane] == seen.heard[lane] and self._current(name):
                mark = seen.leader if seen.timeline.heard == seen.heard else seen.majority
                mark = min(mark, cap, max(*seen.timeline.passed, seen.timeline.majority))  # time may have gone back
                tracker.close(name, seen.timeline.vouch(lane, mark, tracker.intake(name, progress)), progress)

    def silent(self) -> list[str]:
        """The graphs with open windows that no lane has mentioned in this round."""
        return [
            name for name, seen in self._sightings.items() if seen.timeline.heard == seen.heard and self._current(name)
        ]

    def _current(self, name: str) -> bool:
        graph = self._tracker.graphs.get(name)
        return graph is not None and graph.timeline is self._sightings[name].timeline


def _sight(timeline: Timeline, present: int) -> _Sighting:
    majority = leader = timeline.majority
    if (furthest := min(max(timeline.passed), present)) > majority:
        windows = [
            max(majority, timeline.closed),
            *sorted(each for each in timeline.open if majority < each < furthest),
        ]
        gaps = (start + 1 for start, end in pairwise([*windows, furthest]) if end - start > LATE_WINDOWS)
        leader = next(gaps, furthest)
    return _Sighting(timeline, timeline.heard.copy(), majority, leader)


def _mark_at(tracker: Tracker, time: int) -> int:
    return int(tracker.grid.index(np.array([time - tracker.plan.lateness]))[0])


def let_time_pass(tracker: Tracker, name: str, elapsed: int, progress: Progress) -> None:
    """Close the windows that would close if the stream went on for `elapsed` microseconds from its latest time."""
    timeline = tracker.graphs[name].timeline
    latest = timeline.trust_the_last_rows(tracker.intake(name, progress), at_the_end=False)
    if latest != NEVER:
        mark = _mark_at(tracker, latest + elapsed)
        if windows := [window for window in timeline.open if window < mark]:
            tracker.close(name, timeline.due(max(windows) + 1), progress)


def laggards(tracker: Tracker, held_rows: int) -> set[int] | None:
    """If open windows hold more than `held_rows`, the lanes that the heaviest graph is waiting for."""
    timelines = [graph.timeline for graph in tracker.graphs.values()]
    if tracker.plan.lanes == 1 or not timelines:
        return None
    heaviest = max(timelines, key=lambda timeline: len(timeline.open))
    if len(heaviest.open) <= BACKLOG_WINDOWS:
        rows = [timeline.rows for timeline in timelines]
        if sum(rows) <= held_rows:
            return None
        heaviest = timelines[rows.index(max(rows))]
    marks = heaviest.marks
    return {lane for lane, mark in enumerate(marks) if mark == min(marks)}
