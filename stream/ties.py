"""Directed ties, with their real counts and sums, over any run of windows."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from graphtide.core.arrays import Bools, Ints
from graphtide.core.compiled import no_alloc_kernel
from graphtide.core.pairs import Pairs, directed_ends, ends

_BLOCK = 512
TIES = pl.Schema({"source": pl.String, "target": pl.String, "count": pl.Int64, "amount": pl.Float64})


class Span(NamedTuple):
    """The ties of one window, or of several, from `start` on."""

    start: int
    pairs: Pairs
    names: pl.Series
    numbering: object  # spans that share this number their nodes alike, and the later ones know more of them

    def undirected(self) -> pl.DataFrame:
        keys, _, amounts = self.pairs
        firsts, names = np.flatnonzero(np.diff(keys >> 1, prepend=-1)), self.names.rechunk()
        low, high = directed_ends(keys[firsts] & ~1)
        sums = np.add.reduceat(amounts, firsts) if firsts.size else amounts
        return pl.DataFrame({"source": names.gather(low), "target": names.gather(high), "weight": sums})


class Selection(NamedTuple):
    """Some pairs of the spans that share a numbering. A pair comes once for each span that has it."""

    last: Span
    pairs: Pairs
    is_wanted: Bools  # by node

    def where(self, is_kept: Bools) -> "Selection":
        return self._replace(
            pairs=Pairs(self.pairs.keys[is_kept], self.pairs.counts[is_kept], self.pairs.amounts[is_kept])
        )

    def table(self) -> pl.DataFrame:
        keys, place = np.unique(self.pairs.keys, return_inverse=True)
        counts, amounts = (np.bincount(place, each, keys.size) for each in (self.pairs.counts, self.pairs.amounts))
        sources, targets = (self.last.names[end] for end in directed_ends(keys))
        return pl.DataFrame(dict(zip(TIES, [sources, targets, counts.astype(np.int64), amounts], strict=True)), TIES)


def ties_of(spans: Sequence[Span], nodes: pl.Series | None = None, *, both_ends: bool = False) -> pl.DataFrame:
    """Each directed pair once: all, those that touch `nodes`, or those among them. `spans` come oldest first."""
    return summed(select(spans, nodes, both_ends=both_ends))


def summed(selections: list[Selection]) -> pl.DataFrame:
    tables = [each.table() for each in selections]
    if len(tables) == 1:
        return tables[0]
    return pl.concat([TIES.to_frame(), *tables]).group_by("source", "target", maintain_order=True).sum()


def select(spans: Sequence[Span], nodes: pl.Series | None, *, both_ends: bool = False) -> list[Selection]:
    return [_select(list(alike), nodes, 1 + both_ends) for _, alike in groupby(spans, lambda span: span.numbering)]


def among(names: pl.Series, wanted: pl.Series) -> pl.Series:
    return names == wanted[0] if len(wanted) == 1 else names.is_in(wanted.implode())


def _select(spans: list[Span], nodes: pl.Series | None, least: int) -> Selection:
    names, parts = spans[-1].names, [span.pairs for span in spans]
    is_wanted = np.ones(len(names), np.bool_) if nodes is None else among(names, nodes).to_numpy(writable=True)
    if nodes is not None:
        room, wanted = np.empty(max(pairs.keys.size for pairs in parts), np.int64), np.flatnonzero(is_wanted)
        beyond = wanted.max(initial=-1) + 1 << 32  # keys are in order of their lower ends

        def find(keys: Ints) -> int:
            if wanted.size == least == 1:
                return _find_one(keys, wanted[0], room)
            return _find(keys, is_wanted, least, room)

        places = (room[: find(pairs.keys[: pairs.keys.searchsorted(beyond)])] for pairs in parts)
        parts = [Pairs(keys[at], counts[at], sums[at]) for (keys, counts, sums), at in zip(parts, places, strict=True)]
    return Selection(spans[-1], Pairs(*map(np.concatenate, zip(*parts, strict=True))), is_wanted)


@no_alloc_kernel
def _find(keys: Ints, is_wanted: Bools, least: int, places: Ints) -> int:
    """Note the places of the pairs with at least this many wanted ends, and return their count."""
    count = 0
    for place in range(keys.size):
        low, high = ends(keys[place])
        if np.int8(is_wanted[np.uint64(low)]) + np.int8(is_wanted[np.uint64(high)]) >= least:
            places[count] = place
            count += 1
    return count


@no_alloc_kernel
def _find_one(keys: Ints, node: int, places: Ints) -> int:
    """The same for the pairs of one node. A block without any is passed over with vector instructions."""
    count = 0
    for first in range(0, keys.size, _BLOCK):
        block, hits = keys[first : first + _BLOCK], 0
        for key in block:
            low, high = ends(key)
            hits += (low == node) | (high == node)
        for place in range(block.size if hits else 0):
            low, high = ends(block[place])
            if low == node or high == node:
                places[count] = first + place
                count += 1
    return count
