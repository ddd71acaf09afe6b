"""Probes communities for a split, over several spans of their memory."""

import numpy as np

from graphtide.core.arrays import Bools, Ints
from graphtide.core.boundaries.bisection import bisect
from graphtide.core.boundaries.evidence import TINY
from graphtide.core.boundaries.merging import SPLIT
from graphtide.core.graph import NOWHERE, per_node
from graphtide.stream.model.doubt import Doubt, looks, noise
from graphtide.stream.model.partition import Partition

WARMTH = 3.0  # the weight of the last cut, against noise, in a first guess
NEWBORN_SURPLUS = 0.25  # a community that nobody has been told of is cut more readily, so that it need not split later
YOUNG = 5  # windows since a change within which the huddles of a restless stream pass most easily for structure
BRIEF_TIES = 4.5  # inner ties per member that the shortest look back should hold


def split(partition: Partition, wanted: Bools, doubt: Doubt, min_size: int) -> Bools:
    """Split those of the wanted communities that have fallen in two, and return which."""
    memory, regions, lasted = partition.memory, partition.regions, partition.lasted.copy()
    wanted = wanted & (regions.size >= 2 * min_size)
    ties = regions.share * regions.cohesion * memory.exposure[-1] / memory.length / (regions.size + TINY)
    brief = np.ceil(BRIEF_TIES / (ties + TINY)).clip(1, memory.length).astype(np.int64)
    was_split, tried = np.zeros(wanted.size, np.bool_), np.zeros(wanted.size, np.int64)
    for look in looks(memory):
        # A long look that nearly covers the memory takes all of it, since that graph is at hand.
        spans = np.where(brief * look + (look > 1) >= lasted, lasted, brief * look)
        if (chosen := wanted & ~was_split & (spans > tried)).any():
            was_split |= _probe(partition, spans * chosen, doubt, min_size, warm=look > 1)
        tried = spans
    return was_split


def _probe(partition: Partition, spans: Ints, doubt: Doubt, min_size: int, warm: bool) -> Bools:
    """Cut each community whose span is above 0. A `warm` probe starts from the last cut, to follow a slow split."""
    memory, nodes, count = partition.memory, partition.memory.nodes, spans.size
    lasted = partition.lasted[:count]
    node_spans = per_node(np.append(spans, np.zeros(partition.count - count)).astype(np.int32), partition.labels, 0)
    members, whole = node_spans > 0, spans == lasted
    labels = np.where(members, partition.labels, NOWHERE)
    evidence = partition.evidence if whole[spans > 0].all() else memory.recall(np.minimum(node_spans, nodes.kept))
    lean = np.zeros(labels.size)
    lean[members] = noise(memory, int(members.sum()), partition.count) + (nodes.lean[members] - 0.5) * WARMTH * warm
    cuts = bisect(evidence, labels, count, lean)
    nodes.lean[members] = lean[members] > 0
    if not cuts.size.any():
        return np.zeros(count, np.bool_)

    cost, newborn = cuts.cost(), np.arange(count) >= partition.established
    sound = ((cuts.size >= min_size) & (cuts.ties >= cuts.size)).all(axis=1)
    surplus = doubt.surplus * np.where(newborn, NEWBORN_SURPLUS, 1)
    sound &= cuts.gain() > (cost + surplus) * doubt.wariness ** np.where(lasted < YOUNG, 2, 1)
    # A cut that shows only in the last few windows, with no sure step before them, is a passing huddle.
    if_new, if_old = sound & (cuts.closeness < SPLIT), sound & whole & cuts.distinct()
    if not (candidates := if_new | if_old).any():
        return candidates  # type: ignore[no-any-return]
    sides = np.where(per_node(candidates, labels, False), 2 * labels + (lean > 0), NOWHERE).astype(np.int32)
    shifts, dated = doubt.date_cuts(memory, sides, count, cost)
    dated &= shifts.after < shifts.before
    accepted: Bools = np.where(dated, if_new, if_old)
    partition.note_changes(labels, accepted & dated, shifts.span)
    partition.forget(np.flatnonzero(accepted & dated), shifts.span[accepted & dated])
    partition.found(np.where(lean > 0, labels, NOWHERE), accepted, partition.lasted[:count])
    partition.anchors[per_node(accepted, labels, False) & (evidence.strength == 0)] = NOWHERE
    return accepted
