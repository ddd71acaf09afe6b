"""Each community's recent pairs, and the forecasts that they warrant."""

from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints
from graphtide.core.compiled import tight
from graphtide.core.geometry import log_euclidean
from graphtide.core.geometry.series import Geometry
from graphtide.core.graph import Graph
from graphtide.stream.model.course import ramps
from graphtide.stream.model.course.pairs import COUNTS, MERGE, find_pairs, mixing

HISTORY = 24  # windows
QUIET = 2 * ramps.HORIZON  # windows before a forecast that has not come true may be given again
GATE_EVIDENCE = 9.0  # χ² of the last window against the ones before, below which no ramp is looked for
DIRECTIONS = tuple(rule.direction for rule in ramps.RULES)


class Prediction(NamedTuple):
    kind: Literal["merge", "split"]
    communities: tuple[int, ...]  # two in ascending order for a merge, one for a split
    ahead: int  # windows after this one, at least 1


@dataclass
class Forecaster:
    geometry: ClassVar[Geometry] = log_euclidean

    windows: int = 0
    communities: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    # A ring over windows, (K, HISTORY, 2, 5). The neighbour may change from one window to the next: the closest
    # one then stands in for any other, which can only understate a rise.
    pairs: np.ndarray = field(default_factory=lambda: np.empty((0, HISTORY, 2, COUNTS), np.float32))
    ages: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # windows of history
    neighbours: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    streaks: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # windows with that neighbour
    given: list[tuple[tuple[int, ...], int]] = field(default_factory=list)  # the communities, and the window

    def observe(self, communities: Ints, flows: Graph, sensitivity: float) -> list[Prediction]:
        self._follow(communities)
        self.windows += 1
        latest, neighbours = find_pairs(flows, communities)
        self.pairs[:, self.windows % HISTORY] = 0
        past = self.pairs.sum(axis=1, dtype=np.float64)
        self.pairs[:, self.windows % HISTORY] = latest
        self.ages += 1
        self.streaks = self.streaks * (neighbours == self.neighbours) + 1
        self.neighbours = neighbours
        self.given = [entry for entry in self.given if self.windows - entry[1] < QUIET]

        stirring = np.zeros((communities.size, 2), np.bool_)
        if not _mark_stirring(past, latest, sensitivity, stirring):
            return []
        rows, kinds = stirring.nonzero()
        found = map(partial(self._predict, sensitivity=sensitivity), rows, kinds, mixing(latest[stirring].T)[0])
        return sorted(prediction for prediction in found if prediction)

    def _predict(self, row: int, kind: int, level: float, sensitivity: float) -> Prediction | None:
        rule, community = ramps.RULES[kind], int(self.communities[row])
        concerned = tuple(sorted((community, int(self.neighbours[row])))) if kind == MERGE else (community,)
        if rule.direction * (level - rule.too_late) > 0 or any(concerned == given for given, _ in self.given):
            return None
        history = self.pairs[row, np.arange(1 - min(self.ages[row], HISTORY), 1) + self.windows % HISTORY, kind]
        history = history.astype(np.float64)
        longest = min(ramps.LONGEST_RAMP, self.streaks[row]) if kind == MERGE else ramps.LONGEST_RAMP
        length = ramps.ramp_length(history, longest, rule, sensitivity)
        ahead = ramps.windows_to_arrival(history[-length:], rule, type(self).geometry) if length else None
        if ahead is None:
            return None
        self.given.append((concerned, self.windows))
        return Prediction("merge" if kind == MERGE else "split", concerned, ahead)

    def _follow(self, communities: Ints) -> None:
        """Put the rows in the order of `communities`, with empty ones for newcomers."""
        if communities.tobytes() == self.communities.tobytes():
            return
        _, new, old = np.intersect1d(communities, self.communities, assume_unique=True, return_indices=True)

        def moved(rows: np.ndarray) -> np.ndarray:
            table = np.zeros((communities.size, *rows.shape[1:]), rows.dtype)
            table[new] = rows[old]
            return table

        self.pairs, self.ages = moved(self.pairs), moved(self.ages)
        self.neighbours, self.streaks = moved(self.neighbours), moved(self.streaks)
        self.communities = communities

    def forget(self, communities: Ints) -> None:
        rows = np.isin(self.communities, communities)
        self.pairs[rows], self.ages[rows] = 0, 0
        self.streaks[rows | np.isin(self.neighbours, communities)] = 0
        gone = set(communities.tolist())
        self.given = [entry for entry in self.given if gone.isdisjoint(entry[0])]


@tight
def _mark_stirring(past: Floats, latest: Floats, sensitivity: float, stirring: Bools) -> bool:
    """Mark the pairs whose mixing has moved towards their change, and return whether there are any."""
    any_stirring = False
    for row in range(len(latest)):
        for kind in range(2):
            (usual, _), (level, expected) = mixing(past[row, kind]), mixing(latest[row, kind])
            moved = DIRECTIONS[kind] * (level - usual)
            is_sure = moved * moved * expected * sensitivity > GATE_EVIDENCE * (level + usual) / 2
            stirring[row, kind] = moved > ramps.LEAST_MOVE / 2 and is_sure
            any_stirring |= stirring[row, kind]
    return any_stirring
