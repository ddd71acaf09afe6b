"""One graph's open windows, and the watermark that closes them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise

import msgspec
import numpy as np
import polars as pl

from graphtide.core.arrays import Ints, Nodes
from graphtide.stream.batch import SCHEMA
from graphtide.stream.plan import OPEN_WINDOW_LIMIT
from graphtide.stream.watermark import BELIEVED, FUTURE, MARK, NEVER, TIME, WINDOW, judge, new_memory

_LOOSE_PIECES = 256


class Pile:
    """The rows of one open window. Small pieces are packed from time to time, since each costs a kilobyte."""

    __slots__ = ("loose", "packed", "rows")

    def __init__(self) -> None:
        self.packed: list[pl.DataFrame] = []
        self.loose: list[pl.DataFrame] = []
        self.rows = 0

    def add(self, piece: pl.DataFrame) -> None:
        self.loose.append(piece)
        self.rows += piece.height
        if len(self.loose) == _LOOSE_PIECES:
            self.packed.append(pl.concat(self.loose, rechunk=True))
            self.loose = []

    def table(self) -> pl.DataFrame:
        return reduce(pl.DataFrame.vstack, self.packed + self.loose)  # `concat` would plan a query


class Doubt(msgspec.Struct, frozen=True):
    """A row far ahead in time, kept until the next rows of its lane bear it out or not."""

    row: tuple[str, str, int, float, int]
    stamp: tuple[int, int, int]
    where: str


class SavedTimeline(msgspec.Struct, frozen=True):
    memory: Ints
    vouched: list[int]
    closed: int
    windows: list[tuple[int, int]]  # each open window and its number of rows
    doubts: dict[int, list[Doubt]]


@dataclass(slots=True)
class Admission:
    """What became of some rows."""

    accepted: int = 0
    refused: list[tuple[int, pl.DataFrame, list[str]]] = field(default_factory=list)  # verdict, rows, origins
    due: list[tuple[int, int]] = field(default_factory=list)  # the row that closes a window, and the window


class Timeline:
    """A window closes once every lane has passed it, or has been vouched for."""

    __slots__ = ("closed", "doubts", "heard", "latest", "marks", "memory", "open", "vouched")

    def __init__(self, lanes: int) -> None:
        self.memory = new_memory(lanes)
        self.vouched = [NEVER] * lanes  # no row for an earlier window is still to come in that lane
        self.marks = [NEVER] * lanes  # the higher of that and the lane's own mark
        self.heard = [0] * lanes  # counts the batches that held this graph, so that silence can be noticed
        self.closed = NEVER  # every earlier window is closed
        self.latest = NEVER  # the latest time that is believed
        self.open: dict[int, Pile] = {}
        self.doubts: dict[int, list[Doubt]] = {}

    @property
    def rows(self) -> int:
        return sum(pile.rows for pile in self.open.values())

    def admit(self, edges: pl.DataFrame, stamps: Ints, lane: int, where: Callable[[int], str]) -> Admission:
        """File rows, which are in their lane's order, under their windows."""
        self.heard[lane] += bool(len(stamps))
        doubts = self.doubts.pop(lane, [])
        if doubts:
            edges = pl.concat([doubted_rows(doubts), edges])
            stamps = np.concatenate([np.array([doubt.stamp for doubt in doubts]), stamps])

        def origin(row: int) -> str:
            return doubts[row].where if row < len(doubts) else where(row - len(doubts))

        verdicts, marks, steps = judge(stamps, self.memory[lane], self.closed, self.latest)
        if len(verdicts) < len(stamps):
            self.doubts[lane] = [
                Doubt(edges.row(row), tuple(stamps[row].tolist()), origin(row))
                for row in range(len(verdicts), len(stamps))
            ]
        time, _, mark = self.memory[lane, BELIEVED].tolist()
        self.latest = max(self.latest, time)
        self.marks[lane] = max(self.marks[lane], mark)
        admission = Admission()
        for verdict, piece, rows in _pieces(edges, verdicts, steps):
            if verdict > FUTURE and (verdict in self.open or self._may_open(verdict)):
                if verdict not in self.open:
                    self.open[verdict] = Pile()
                self.open[verdict].add(piece)
                admission.accepted += piece.height
            else:
                admission.refused.append((min(verdict, FUTURE), piece, [origin(row) for row in rows]))
        for window in self.due(min(self.marks)):
            trigger = min(int(marks.searchsorted(window, side="right")), len(marks) - 1)
            admission.due.append((max(trigger - len(doubts), 0), window))
        return admission

    def _may_open(self, window: int) -> bool:
        if len(self.open) < OPEN_WINDOW_LIMIT:
            return True
        front = int(self.memory[:, BELIEVED, WINDOW].max())
        return window <= front or sum(other > front for other in self.open) < OPEN_WINDOW_LIMIT

    def vouch(self, lane: int, mark: int) -> list[int]:
        """Take it that the lane holds no more rows for windows before `mark`, and return the windows now due."""
        self.vouched[lane] = max(self.vouched[lane], mark)
        self.marks[lane] = max(self.marks[lane], mark)
        return self.due(min(self.marks))

    def widen(self, lanes: int) -> None:
        """Make room for partitions that were added to the topic."""
        added = lanes - len(self.marks)
        self.memory = np.concatenate([self.memory, new_memory(added)])
        self.vouched += [NEVER] * added
        self.marks += [NEVER] * added
        self.heard += [0] * added

    def due(self, mark: int) -> list[int]:
        """Close the windows before `mark`, and return those of them that hold rows."""
        if mark <= self.closed:
            return []
        self.closed = mark
        return sorted(window for window in self.open if window < mark)

    def save(self) -> tuple[SavedTimeline, list[pl.DataFrame]]:
        windows = [(window, pile.rows) for window, pile in self.open.items()]
        saved = SavedTimeline(self.memory, self.vouched, self.closed, windows, self.doubts)
        return saved, [piece for pile in self.open.values() for piece in pile.packed + pile.loose]

    @classmethod
    def restore(cls, saved: SavedTimeline, edges: pl.DataFrame) -> "Timeline":
        timeline = cls(len(saved.vouched))
        timeline.memory, timeline.vouched = saved.memory, saved.vouched
        timeline.closed, timeline.doubts = saved.closed, saved.doubts
        timeline.latest = int(saved.memory[:, BELIEVED, TIME].max())
        timeline.marks = np.maximum(saved.memory[:, BELIEVED, MARK], saved.vouched).tolist()
        timeline.refill(saved.windows, edges)
        return timeline

    def refill(self, windows: list[tuple[int, int]], edges: pl.DataFrame) -> None:
        start = 0
        for window, rows in windows:
            self.open[window] = Pile()
            self.open[window].add(edges.slice(start, rows))
            start += rows


def doubted_rows(doubts: list[Doubt]) -> pl.DataFrame:
    return pl.DataFrame([doubt.row for doubt in doubts], SCHEMA, orient="row")


def reordered(edges: pl.DataFrame, order: Ints | Nodes) -> pl.DataFrame:
    return edges.rechunk()[order]  # picking from several chunks is ten times as slow


def _pieces(edges: pl.DataFrame, verdicts: Ints, steps: Ints) -> Iterator[tuple[int, pl.DataFrame, range | Ints]]:
    """The rows of each verdict, with their numbers. Rows that are in order already are not copied."""
    if len(steps) == 2 and len(verdicts) == edges.height:
        yield verdicts.item(0), edges, range(len(verdicts))
        return
    order: range | Ints = range(len(verdicts))
    if np.count_nonzero(verdicts[1:] < verdicts[:-1]):
        order = np.argsort(verdicts, kind="stable")
        edges, verdicts = reordered(edges, order), verdicts[order]
        steps = np.flatnonzero(np.diff(verdicts, prepend=NEVER, append=NEVER))
    for start, stop in pairwise(steps.tolist()):
        yield verdicts.item(start), edges.slice(start, stop - start), order[start:stop]
