"""The directed pairs of recent steps, linked so that one node's can be read without touching the others."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphtide.core.arrays import Ints, Nodes, Weights
from graphtide.core.compiled import inline_kernel, kernel, no_alloc_kernel
from graphtide.core.pairs import Pairs, ends

SOURCE, TARGET = range(2)
NO_ENTRY = -1

# `earlier` is, for each end, the number of entries back to that node's previous one, or 0.
ENTRY = np.dtype(
    [("ends", "i4", 2), ("earlier", "i4", 2), ("step", "i4"), ("rarity", "f4", 2), ("count", "u4"), ("amount", "f8")]
)
Entries = NDArray[np.void]


class Log(NamedTuple):
    """Entries `first` to `last` are in use, in order of step. Those before may be gone."""

    entries: Entries
    newest: Ints  # each node's last entry
    first: int
    last: int

    @classmethod
    def of(cls, entries: Entries, nodes: int) -> "Log":
        log = cls(entries, np.full(nodes, NO_ENTRY, np.int64), 0, entries.size)
        _link(log, 0)
        return log

    @property
    def kept(self) -> Entries:
        return self.entries[self.first : self.last]

    def extended(self, pairs: Pairs, rarity: Weights, step: int, nodes: int, keep: int) -> "Log":
        """With a step's pairs after the last `keep` entries. It takes over this log's arrays."""
        entries, first, last = self.entries, self.last - keep, self.last
        newest = np.concatenate([self.newest, np.full(nodes - self.newest.size, NO_ENTRY)])
        if last + pairs.keys.size > entries.size:
            room = keep + pairs.keys.size
            entries = np.empty(room + room // 2, ENTRY)
            entries[:keep].view(np.uint8)[:] = self.entries[first:last].view(np.uint8)
            newest, first, last = np.maximum(newest - first, NO_ENTRY), 0, keep
        log = Log(entries, newest, first, last + pairs.keys.size)
        _fill(entries[last : log.last], pairs, rarity, step)
        _link(log, last)
        return log


@no_alloc_kernel
def _fill(entries: Entries, pairs: Pairs, rarity: Weights, step: int) -> None:
    for place, key in enumerate(pairs.keys):
        entry = entries[place]
        entry["ends"][key & 1], entry["ends"][1 - (key & 1)] = ends(key)
        entry["rarity"][0], entry["rarity"][1] = rarity[place, 0], rarity[place, 1]
        entry["step"], entry["count"], entry["amount"] = step, pairs.counts[place], pairs.amounts[place]


@no_alloc_kernel
def _link(log: Log, first: int) -> None:
    for place in range(first, log.last):
        entry = log.entries[place]
        for end in (SOURCE, TARGET):
            node = entry["ends"][end]
            entry["earlier"][end] = place - log.newest[node] if log.newest[node] >= log.first else 0
            log.newest[node] = place


@inline_kernel
def is_since(log: Log, place: int, step: int) -> bool:
    return place >= log.first and bool(log.entries[place]["step"] >= step)


@inline_kernel
def follow(log: Log, place: int, node: int) -> tuple[int, int, int]:
    """Which end of an entry the node is, the node at the other end, and the place of the node's previous entry."""
    entry = log.entries[place]
    end = int(entry["ends"][TARGET] == node)
    return end, entry["ends"][1 - end], place - entry["earlier"][end] if entry["earlier"][end] else NO_ENTRY


@kernel
def among(log: Log, members: Nodes, first: int, last: int) -> tuple[Ints, Ints]:
    """The entries between members since step `first`, and the members' ties to others in each step up to `last`.

    An entry is a row of its place in the log and the places of its source and target among the `members`.
    """
    rank = np.zeros(log.newest.size, np.uint8)
    for index, node in enumerate(members):
        rank[node] = index + 1
    outside = np.zeros(last - first + 1, np.int64)
    found, count = np.empty((members.size**2 * outside.size, 3), np.int64), 0
    for index, node in enumerate(members):
        place = log.newest[node]
        while is_since(log, place, first):
            end, other, earlier = follow(log, place, node)
            if not rank[other]:
                outside[log.entries[place]["step"] - first] += log.entries[place]["rarity"][0] > 0
            elif end == SOURCE:
                found[count, 0], found[count, 1], found[count, 2] = place, index, rank[other] - 1
                count += 1
            place = earlier
    return found[:count], outside
