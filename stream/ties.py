"""Directed ties, with their real counts and sums, over any run of windows."""

import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from graphtide.core.arrays import Bools, Ints
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.pairs import Pairs, directed_ends, ends

_FEW = 50  # times fewer than all nodes, which are looked up and not searched for
_INDEXED_PAIRS = 50_000
_INDEXES: dict[int, Future[Ints]] = {}
_INDEXER = ThreadPoolExecutor(1, "graphtide-index")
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
        columns = [targets.alias("target"), pl.Series("count", counts.astype(np.int64)), pl.Series("amount", amounts)]
        return sources.to_frame("source").hstack(columns, in_place=True)


def ties_of(spans: Sequence[Span], nodes: pl.Series | None = None, *, both_ends: bool = False) -> pl.DataFrame:
    """Each directed pair once: all, those that touch `nodes`, or those among them. `spans` come oldest first."""
    return summed(select(spans, None if nodes is None else partial(among, wanted=nodes), both_ends=both_ends))


def summed(selections: list[Selection]) -> pl.DataFrame:
    tables = [each.table() for each in selections]
    if len(tables) == 1:
        return tables[0]
    return pl.concat([TIES.to_frame(), *tables]).group_by("source", "target", maintain_order=True).sum()


def select(
    spans: Sequence[Span],
    is_wanted: Callable[[pl.Series], Bools] | None,
    *,
    both_ends: bool = False,
    indexed: bool = False,
) -> list[Selection]:
    """`is_wanted` says which of some names are. Without it, all are. `indexed` spans will be asked about again."""
    return [
        _select(list(alike), is_wanted, 1 + both_ends, indexed)
        for _, alike in groupby(spans, lambda span: span.numbering)
    ]


def among(names: pl.Series, wanted: pl.Series) -> Bools:
    return (names == wanted[0] if len(wanted) == 1 else names.is_in(wanted.implode())).to_numpy(writable=True)


def _select(spans: list[Span], which: Callable[[pl.Series], Bools] | None, least: int, indexed: bool) -> Selection:
    names, parts = spans[-1].names, [span.pairs for span in spans]
    is_wanted = which(names) if which else np.ones(len(names), np.bool_)
    if which:
        room, wanted = np.empty(max(pairs.keys.size for pairs in parts), np.int64), np.flatnonzero(is_wanted)

        def find(keys: Ints) -> Ints:
            is_worthwhile = indexed and _FEW * wanted.size < is_wanted.size and keys.size >= _INDEXED_PAIRS
            if is_worthwhile and (index := _index_of(keys)) is not None:
                return np.sort(room[: _look_up(keys, index, wanted, is_wanted, least, room)])
            return room[: _find(keys, is_wanted, least, room)]

        places = (find(pairs.keys) for pairs in parts)
        parts = [Pairs(keys[at], counts[at], sums[at]) for (keys, counts, sums), at in zip(parts, places, strict=True)]
    return Selection(spans[-1], Pairs(*map(np.concatenate, zip(*parts, strict=True))), is_wanted)


def _index_of(keys: Ints) -> Ints | None:
    """The first question starts a thread that makes it, so that none waits. It lasts as long as the keys do."""
    if id(keys) not in _INDEXES:
        _INDEXES[id(keys)] = _INDEXER.submit(_by_higher_end, keys)
        weakref.finalize(keys, _INDEXES.pop, id(keys), None)
    return index.result() if (index := _INDEXES[id(keys)]).done() else None


def _by_higher_end(keys: Ints) -> Ints:
    """`high << 32 | place` in rising order."""
    index = keys & 0xFFFFFFFE
    index <<= 31
    index |= np.arange(keys.size, dtype=np.int32)
    index.sort()
    return index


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
def _look_up(keys: Ints, index: Ints, wanted: Ints, is_wanted: Bools, least: int, places: Ints) -> int:
    """The same, in no order, without going through the others."""
    count = 0
    for node in wanted:
        for place in range(_first(keys, node), _first(keys, node + 1)):
            places[count] = place
            count += least == 1 or is_wanted[ends(keys[place])[1]]
        for at in range(_first(index, node), _first(index, node + 1) if least == 1 else 0):
            place = index[at] & 0xFFFFFFFF
            if not is_wanted[ends(keys[place])[0]]:
                places[count] = place
                count += 1
    return count


@inline_kernel
def _first(rising: Ints, node: int) -> int:
    """The first place whose upper half is this node or a later one."""
    first, last = 0, rising.size
    while first < last:
        middle = (first + last) // 2
        first, last = (middle + 1, last) if rising[middle] >> 32 < node else (first, middle)
    return first
