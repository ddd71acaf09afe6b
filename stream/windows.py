"""Rows that wait: for their window to close, or for the vote on their time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl

from graphtide.core.arrays import Bools, Ints, Nodes
from graphtide.stream.batch import alike
from graphtide.stream.progress import Origin

_LOOSE_PIECES = 256
SEALED_ROWS = 4096  # of a window, from which they are stored apart, and so only once
_PIECE_BYTES = 1000
_ROW_BYTES = 32  # two string views, which polars leaves out of its estimate

Trace = Callable[[Ints], Iterable[Origin]]  # the origins of some rows of a batch


class WindowBuffer:
    """The rows of one open window. Small pieces are packed from time to time, since each costs a kilobyte."""

    __slots__ = ("_bytes", "_measured", "loose", "packed", "rows", "sealed")

    def __init__(self) -> None:
        self.sealed: list[pl.DataFrame] = []
        self.packed: list[pl.DataFrame] = []
        self.loose: list[pl.DataFrame] = []
        self.rows = self._bytes = self._measured = 0

    def add(self, piece: pl.DataFrame) -> None:
        self.loose.append(piece)
        self.rows += piece.height
        if len(self.loose) == _LOOSE_PIECES:
            self._measure()
            self.packed.append(pl.concat(alike(self.loose), rechunk=True))
            self.loose, self._measured = [], 0

    def replace(self, copy: pl.DataFrame) -> None:
        self._measure()
        self.sealed, self.packed, self.loose, self._measured = [], [copy], [], 0

    def seal(self) -> None:
        """Make one lasting piece of the rest, if there are enough."""
        if self.rows - sum(map(len, self.sealed)) >= SEALED_ROWS:
            self._measure()
            self.sealed.append(pl.concat(alike(self.packed + self.loose), rechunk=True))
            self.packed, self.loose, self._measured = [], [], 0

    @property
    def pieces(self) -> list[pl.DataFrame]:
        return self.sealed + self.packed + self.loose

    @property
    def nbytes(self) -> int:
        self._measure()
        return self._bytes + _ROW_BYTES * self.rows + _PIECE_BYTES * len(self.loose)

    def _measure(self) -> None:
        self._bytes += sum(int(piece.estimated_size()) for piece in self.loose[self._measured :])
        self._measured = len(self.loose)


@dataclass(slots=True)
class Rows:
    """Rows with their stamps. Their origins are looked up only if they are set aside, or outlast their batch."""

    edges: pl.DataFrame
    stamps: Ints
    trace: Trace

    @classmethod
    def with_origins(cls, edges: pl.DataFrame, stamps: Ints, origins: list[Origin]) -> "Rows":
        return cls(edges, stamps, lambda rows: [origins[row] for row in rows.tolist()])

    def __len__(self) -> int:
        return len(self.stamps)

    def take(self, chosen: Ints) -> "Rows":
        """`chosen` is in ascending order."""
        if len(chosen) == len(self):
            return self
        if not len(chosen):
            return self.slice(0, 0)
        return Rows(reordered(self.edges, chosen), self.stamps[chosen], lambda rows: self.trace(chosen[rows]))

    def filter(self, chosen: Bools) -> "Rows":
        return self.take(np.flatnonzero(chosen))

    def slice(self, start: int, stop: int) -> "Rows":
        if stop - start == len(self.stamps):
            return self
        edges = self.edges.slice(start, stop - start)
        return Rows(edges, self.stamps[start:stop], lambda rows: self.trace(rows + start))

    def origins(self) -> list[Origin]:
        return list(self.trace(np.arange(len(self))))


class HeldRows:
    """The rows of one lane that wait for a vote."""

    __slots__ = ("edges", "fresh", "origins", "record_bytes", "stamps")

    def __init__(self) -> None:
        self.fresh: list[Rows] = []  # of the batch in hand
        self.edges = WindowBuffer()
        self.stamps: list[Ints] = []
        self.origins: list[Origin] = []
        self.record_bytes = 0

    def detach(self) -> None:
        """Copy what is needed of the batch in hand."""
        for rows in self.fresh:
            origins = rows.origins()
            self.edges.add(rows.edges)
            self.stamps.append(rows.stamps.copy())
            self.origins += origins
            self.record_bytes += sum(len(record or b"") for _, record in origins)
        self.fresh = []

    def parts(self) -> list[Rows]:
        """In their order of arrival."""
        if not self.origins:
            return self.fresh
        return [Rows.with_origins(stacked(self.edges.pieces), np.concatenate(self.stamps), self.origins), *self.fresh]


def stacked(pieces: list[pl.DataFrame]) -> pl.DataFrame:
    return reduce(pl.DataFrame.vstack, alike(pieces))  # `concat` would plan a query


def reordered(edges: pl.DataFrame, order: Ints | Nodes) -> pl.DataFrame:
    return edges.rechunk()[order]  # picking from several chunks is ten times as slow
