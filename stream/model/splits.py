"""Probes communities for a split, over several spans of their memory."""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints, Nodes
from graphtide.core.boundaries.bisection import bisect
from graphtide.core.boundaries.evidence import TINY
from graphtide.core.boundaries.lanczos import scramble
from graphtide.core.boundaries.merging import SPLIT
from graphtide.core.boundaries.regions import Regions
from graphtide.core.compiled import tight
from graphtide.core.graph import NOWHERE, per_node
from graphtide.stream.model.doubt import Doubt, looks, noise_seed
from graphtide.stream.model.partition import Partition

WARMTH = 3.0  # the weight of the last cut, against noise, in a first guess
NEWBORN_SURPLUS = 0.25  # a community that nobody has been told of is cut more readily, so that it need not split later
YOUNG = 5  # windows since a change within which the huddles of a restless stream pass most easily for structure
BRIEF_TIES = 4.5  # inner ties per member that the shortest look back should hold


def split(partition: Partition, wanted: Bools, doubt: Doubt, min_size: int) -> Bools:
    """Split those of the wanted communities that have fallen in two, and return which."""
    memory, regions, lasted = partition.memory, partition.regions, partition.lasted.copy()
    pace = memory.exposure[-1] / memory.length
    was_split, tried = np.zeros(wanted.size, np.bool_), np.zeros(wanted.size, np.int64)
    for look in looks(memory):
        spans = np.zeros(wanted.size, np.int64)
        if _choose_spans(regions, lasted, wanted & ~was_split, 2 * min_size, pace, memory.length, look, tried, spans):
            was_split |= _probe(partition, spans, doubt, min_size, warm=look > 1)
    return was_split


@tight
def _choose_spans(
    regions: Regions,
    lasted: Ints,
    wanted: Bools,
    least_size: int,
    pace: float,
    length: int,
    look: int,
    tried: Ints,
    spans: Ints,
) -> bool:
    """Give a span to each wanted community for which this look goes further than it has `tried`. Returns if any."""
    any_chosen = False
    for label in range(wanted.size):
        ties = regions.share[label] * regions.cohesion[label] * pace / (regions.size[label] + TINY)
        span = look * max(math.ceil(min(BRIEF_TIES / (ties + TINY), length)), 1)
        if span + (look > 1) >= lasted[label]:  # nearly all the memory, whose graph is at hand
            span = lasted[label]
        if wanted[label] and regions.size[label] >= least_size and span > tried[label]:
            spans[label], any_chosen = span, True
        tried[label] = span
    return any_chosen


class _Probe(NamedTuple):
    """One entry a node."""

    labels: Nodes  # NOWHERE for those that are not looked at
    spans: Nodes
    lean: Floats


@tight
def _set_up(probe: _Probe, spans: Ints, kept: Nodes, last_sides: Bools, warmth: float, seed: int) -> None:
    members = 0
    for node in range(kept.size):
        label = probe.labels[node]
        if 0 <= label < spans.size and spans[label]:
            probe.spans[node] = min(spans[label], kept[node])
            probe.lean[node] = scramble(seed, members) + (last_sides[node] - 0.5) * warmth
            members += 1
        else:
            probe.labels[node] = NOWHERE


def _probe(partition: Partition, spans: Ints, doubt: Doubt, min_size: int, warm: bool) -> Bools:
    """Cut each community whose span is above 0. A `warm` probe starts from the last cut, to follow a slow split."""
    memory, nodes, count = partition.memory, partition.memory.nodes, spans.size
    probe = _Probe(partition.labels.copy(), np.zeros(nodes.kept.size, np.int32), np.zeros(nodes.kept.size))
    _set_up(probe, spans, nodes.kept, nodes.lean, WARMTH * warm, noise_seed(memory, partition.count))
    labels, lean, lasted = probe.labels, probe.lean, partition.lasted[:count]
    whole = spans == lasted
    evidence = memory.recall(probe.spans) if np.count_nonzero(spans[~whole]) else partition.evidence
    cuts = bisect(evidence, labels, count, lean)
    np.greater(lean, 0, out=nodes.lean, where=labels != NOWHERE)
    if not np.count_nonzero(cuts.gain > cuts.cost):
        return np.zeros(count, np.bool_)

    cost, newborn = cuts.cost, np.arange(count) >= partition.established
    sound = ((cuts.size >= min_size) & (cuts.ties >= cuts.size)).all(axis=1)
    surplus = doubt.surplus * np.where(newborn, NEWBORN_SURPLUS, 1)
    sound &= cuts.gain > (cost + surplus) * doubt.wariness ** np.where(lasted < YOUNG, 2, 1)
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
