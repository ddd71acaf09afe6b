"""Directed ties, with their real counts and sums, over any run of windows."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from graphtide.core.arrays import Bools, Ints
from graphtide.core.compiled import no_alloc_kernel
from graphtide.core.pairs import Pairs, directed_ends, ends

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


def ties_of(spans: Sequence[Span], nodes: pl.Series | None = None, *, both_ends: bool = False) -> pl.DataFrame:
    """Each directed pair once: all, those that touch `nodes`, or those among them. `spans` come oldest first."""
    tables = [_summed(list(alike), nodes, 1 + both_ends) for _, alike in groupby(spans, lambda span: span.numbering)]
    if len(tables) == 1:
        return tables[0]
    return pl.concat([TIES.to_frame(), *tables]).group_by("source", "target", maintain_order=True).sum()


def _summed(spans: list[Span], nodes: pl.Series | None, least: int) -> pl.DataFrame:
    names, parts = spans[-1].names, [span.pairs for span in spans]
    if nodes is not None:
        is_wanted = (names == nodes[0] if len(nodes) == 1 else names.is_in(nodes.implode())).to_numpy(writable=True)
        room = np.empty(max(pairs.keys.size for pairs in parts), np.int64)
        places = (room[: _find(pairs.keys, is_wanted, least, room)] for pairs in parts)
        parts = [Pairs(keys[at], counts[at], sums[at]) for (keys, counts, sums), at in zip(parts, places, strict=True)]
    keys, counts, amounts = map(np.concatenate, zip(*parts, strict=True))
    distinct, place = np.unique(keys, return_inverse=True)
    columns = [names.gather(end) for end in directed_ends(distinct)]
    sums = [np.bincount(place, counts, distinct.size).astype(np.int64), np.bincount(place, amounts, distinct.size)]
    return pl.DataFrame(dict(zip(TIES, [*columns, *sums], strict=True)), TIES)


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
