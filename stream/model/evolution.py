"""Evolves the boundaries from where they were, on the remembered graph: merges, moves, splits and births."""

import numpy as np

from graphtide.core.arrays import Bools
from graphtide.core.boundaries.evidence import NEARLY_ALL
from graphtide.core.boundaries.merging import THICK, mergeable
from graphtide.core.boundaries.pieces import disconnected
from graphtide.core.boundaries.regions import Regions, relax
from graphtide.core.compiled import tight
from graphtide.core.graph import NOWHERE, contract, per_node
from graphtide.stream.model.births import discover
from graphtide.stream.model.doubt import Doubt
from graphtide.stream.model.partition import Partition
from graphtide.stream.model.splits import split

ROUNDS = 8
SETTLED = 0.005  # share of nodes that may still move in a last round
UNEVEN = 4.0  # ratio of sizes
FADED = 0.2  # of its cost: a community that gains less has come apart


def evolve(partition: Partition, doubt: Doubt, min_size: int, may_merge: bool) -> None:
    """`may_merge` is False if the newest window shows that no two communities are close, which saves a pass."""
    _settle(partition, doubt, may_merge)
    unsettled = np.ones(partition.count, np.bool_)
    for _ in range(ROUNDS):
        count = partition.count
        was_split = split(partition, unsettled, doubt, min_size)
        if partition.whole_graph:
            discover(partition, doubt, min_size)
        if partition.count == count:
            break
        _settle(partition, doubt, may_merge=True)
        unsettled = np.append(was_split, np.ones(partition.count - count, np.bool_))
    _prune(partition, min_size)


def _settle(partition: Partition, doubt: Doubt, may_merge: bool) -> None:
    """Merge and move until little changes."""
    stale = partition.upheaval
    for _ in range(ROUNDS):
        if may_merge and _merge(partition, doubt, stale):
            continue
        regions = partition.regions
        moves = relax(partition.evidence, regions, partition.labels, partition.anchors, partition.whole_graph)
        if moves:
            partition.moved()
        few = SETTLED * (partition.memory.population if partition.whole_graph else regions.size.sum())
        if moves <= few and not stale:
            return
        stale = False
        partition.look_again()


def _merge(partition: Partition, doubt: Doubt, stale: bool) -> bool:
    """While labels are `stale`, a few leavers can make a small community look like part of a large one."""
    between = contract(partition.evidence.graph, partition.labels, partition.count)
    pairs = mergeable(between, partition.regions, doubt.surplus)
    size = partition.regions.size
    pairs = [(one, other) for one, other in pairs if not stale or 1 / UNEVEN < size[one] / size[other] < UNEVEN]
    if not pairs:
        return False
    first, second = np.array(pairs).T
    side = np.full(partition.count, NOWHERE, np.int32)
    side[first], side[second] = 2 * np.arange(first.size), 2 * np.arange(first.size) + 1
    sides = per_node(side, partition.labels, NOWHERE)
    shifts, dated = doubt.date_cuts(partition.memory, sides, first.size)
    dated &= shifts.after > shifts.before
    partition.note_changes(sides >> 1, dated, shifts.span)
    partition.absorb(first, second)
    lasted = np.minimum(partition.lasted[first], partition.lasted[second])
    partition.forget(first, np.where(dated, np.minimum(shifts.span, lasted), lasted))
    return True


def _prune(partition: Partition, min_size: int) -> None:
    """Drop members that are cut off from their community, and communities that are too small or have come apart.

    One that is asleep is left as it is, even if it has outslept its memory.
    """
    astray = disconnected(partition.memory.graph, partition.labels, partition.count)
    if np.count_nonzero(partition.asleep):
        newcomers = partition.labels != partition.memory.nodes.home
        astray = np.where(per_node(partition.asleep, partition.labels, False), newcomers, astray)
    if np.count_nonzero(astray):
        partition.assign(astray, NOWHERE)
    gone = np.empty(partition.count, np.bool_)
    _mark_gone(partition.regions, min_size, gone)
    partition.release(gone)


@tight
def _mark_gone(regions: Regions, min_size: int, gone: Bools) -> None:
    for label in range(gone.size):
        size = regions.size[label]
        is_thick = regions.volume[label] / regions.dispersion[label] > THICK * size
        faded = is_thick and regions.share[label] < NEARLY_ALL and regions.gain[label] < FADED * regions.cost[label]
        gone[label] = size > 0 and (faded or size < min_size)
