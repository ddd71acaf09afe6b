"""The directed pairs of recent steps, linked so that one node's can be read without touching the others."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphtide.core.arrays import Ints, Nodes, Weights
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.pairs import ends

SOURCE, TARGET = range(2)
NO_ENTRY = -1

# `pair` is `(low ^ high) << 1 | reversed`, from which either end knows the other.
# `earlier` is, for the lower and the higher end, the number of entries back to that node's previous one, or 0.
ENTRY = np.dtype([("pair", "i4"), ("earlier", "i4", 2), ("step", "i4"), ("rarity", "f4", 2)])
Entries = NDArray[np.void]


class Log(NamedTuple):
    """Entries `first` to `last` are in use, in order of step. Those before may be gone."""

    entries: Entries
    newest: Ints  # each node's last entry
    first: int
    last: int

    @classmethod
    def empty(cls, room: int = 0) -> "Log":
        return cls(np.empty(room, ENTRY), np.empty(0, np.int64), 0, 0)

    def extended(self, keys: Ints, rarity: Weights, step: int, nodes: int, keep: int) -> "Log":
        """With a step's pairs after the last `keep` entries. It takes over this log's arrays."""
        entries, newest, first, last = self.entries, self.newest, self.last - keep, self.last
        if nodes > newest.size:
            newest = np.concatenate([newest, np.full(nodes - newest.size, NO_ENTRY)])
        room = keep + keys.size
        if last + keys.size > min(entries.size, room + room // 4):
            if room + room // 8 > entries.size:
                entries = np.empty(3 * room, ENTRY)  # what is never reached takes no memory, and growing takes twice
            entries[:keep].view(np.int64)[:] = self.entries[first:last].view(np.int64)
            newest, first, last = np.maximum(newest - first, NO_ENTRY), 0, keep
        log = Log(entries, newest, first, last + keys.size)
        _append(log, keys, rarity, step)
        return log


@no_alloc_kernel
def _append(log: Log, keys: Ints, rarity: Weights, step: int) -> None:
    for index in range(keys.size):
        place, (low, high) = log.last - keys.size + index, ends(keys[index])
        entry = log.entries[place]
        entry["pair"], entry["step"] = (low ^ high) << 1 | keys[index] & 1, step
        entry["rarity"][0], entry["rarity"][1] = rarity[index, 0], rarity[index, 1]
        entry["earlier"][0] = (place - log.newest[low]) * (log.newest[low] >= log.first)
        entry["earlier"][1] = (place - log.newest[high]) * (log.newest[high] >= log.first)
        log.newest[low] = log.newest[high] = place


@inline_kernel
def is_since(log: Log, place: int, step: int) -> bool:
    return place >= log.first and bool(log.entries[place]["step"] >= step)


@inline_kernel
def follow(log: Log, place: int, node: int) -> tuple[int, int, int]:
    """Which end of an entry the node is, the node at the other end, and the place of the node's previous entry."""
    entry = log.entries[place]
    other = node ^ entry["pair"] >> 1
    back = entry["earlier"][int(node > other)]
    return int(node > other) ^ entry["pair"] & 1, other, place - back if back else NO_ENTRY


def among(log: Log, members: Nodes, first: int, last: int) -> tuple[Ints, Ints]:
    """The entries between members since step `first`, and the members' ties to others in each step up to `last`.

    An entry is a row of its place in the log and the places of its source and target among the `members`.
    """
    rank, outside = np.zeros(log.newest.size, np.uint8), np.zeros(last - first + 1, np.int64)
    rank[members] = np.arange(1, members.size + 1)
    found = np.empty((members.size**2 * outside.size, 3), np.int64)
    return found[: _among(log, members, rank, first, found, outside)], outside


@no_alloc_kernel
def _among(log: Log, members: Nodes, rank: NDArray[np.uint8], first: int, found: Ints, outside: Ints) -> int:
    count = 0
    for index in range(members.size):
        place = log.newest[members[index]]
        while is_since(log, place, first):
            end, other, earlier = follow(log, place, members[index] + 0)
            if not rank[other]:
                outside[log.entries[place]["step"] - first] += log.entries[place]["rarity"][0] > 0
            elif end == SOURCE:
                found[count, 0], found[count, 1], found[count, 2] = place, index, rank[other] - 1
                count += 1
            place = earlier
    return count
