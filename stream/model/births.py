"""Looks for new communities among the nodes that have none, or that are only loosely in one."""

import numpy as np

from graphtide.core.arrays import Bools, Nodes
from graphtide.core.boundaries.bisection import bisect
from graphtide.core.boundaries.discovery import propose
from graphtide.core.boundaries.evidence import NEARLY_ALL, TINY
from graphtide.core.boundaries.lanczos import fill_with_noise
from graphtide.core.boundaries.regions import Regions, measure
from graphtide.core.graph import NOWHERE, per_node, totals
from graphtide.stream.model.doubt import BOTH_ENDS, Doubt, looks, noise_seed
from graphtide.stream.model.memory import SHORTEST
from graphtide.stream.model.partition import Partition
from graphtide.stream.model.splits import BRIEF_TIES

LOOSELY = 0.5  # of its community's cohesion, below which a member may be drawn into a new one
CARVINGS = 3  # times that a failed candidate is cut in search of a real group inside it
LEAST_TIES = 1.25  # per member: a tree, or a star, is no community
AS_TIGHT = 0.6  # of the others' cohesion above chance, which a newborn needs
STANDS_OUT = 5.0  # or times its chance cohesion: mere bystanders, whom members shun, reach up to 4
SURGE = 4.0  # times its earlier inner traffic that marks a group as new, and not just newly noticed


def discover(partition: Partition, doubt: Doubt, min_size: int) -> None:
    memory = partition.memory
    brief = max(1, round(BRIEF_TIES * memory.active / (memory.softened[0] + TINY)))
    for span in sorted({min(brief * look, memory.length) for look in looks(memory)}):
        regions, strength = partition.regions, partition.evidence.strength
        free = regions.inside < LOOSELY * per_node(regions.cohesion, partition.labels, 1.0) * strength
        if np.count_nonzero(free) < min_size:
            return
        _search(partition, np.minimum(memory.nodes.reach, span) * free, span, doubt, min_size)


def _search(partition: Partition, spans: Nodes, span: int, doubt: Doubt, min_size: int) -> None:
    memory = partition.memory
    whole = memory.recall(spans)
    nodes = np.flatnonzero(whole.strength > 0)
    evidence = whole.among(nodes)
    if evidence.graph.weights.size < 2 * LEAST_TIES * min_size:
        return
    waiting = np.ones(nodes.size, np.bool_)

    def try_out(labels: Nodes, count: int) -> Regions:
        labels = np.where(waiting, labels, NOWHERE)
        regions = measure(evidence, labels, count)
        if (real := _is_real(regions, partition, doubt, min_size)).any():
            everyone = np.full(spans.size, NOWHERE, np.int32)
            everyone[nodes] = labels
            admit(partition, everyone, real, span, doubt)
            waiting[per_node(real, labels, False)] = False
        return regions

    # A real group may lie inside a failed candidate: at a finer level, or to one side of a cut through it.
    levels = propose(evidence)
    labels, count = levels[-1]
    regions = try_out(labels, count)
    for finer in levels[-2:0:-1]:
        try_out(*finer)
    for carving in range(CARVINGS):
        wanted = (totals(np.where(waiting, labels, NOWHERE), count) >= 2 * min_size) & (regions.ties >= regions.size)
        if not wanted.any():
            return
        labels = per_node(np.where(wanted, wanted.cumsum() - 1, NOWHERE).astype(np.int32), labels, NOWHERE)
        labels[~waiting] = NOWHERE
        lean = np.empty(labels.size)
        fill_with_noise(lean, noise_seed(memory, carving))
        bisect(evidence, labels, int(wanted.sum()), lean)
        labels, count = (
            np.where(labels == NOWHERE, NOWHERE, 2 * labels + (lean > 0)).astype(np.int32),
            2 * int(wanted.sum()),
        )
        regions = try_out(labels, count)


def has_cycles(regions: Regions, min_size: int) -> Bools:
    return (regions.size >= min_size) & (regions.ties >= LEAST_TIES * regions.size)


def _is_real(regions: Regions, partition: Partition, doubt: Doubt, min_size: int) -> Bools:
    """Whether candidates are more than chance, and more than a tree or a faint leaning."""
    if (real := has_cycles(regions, min_size)).any():
        real &= regions.share < NEARLY_ALL
        real &= regions.gain > regions.cost + doubt.surplus
    if real.any() and (known := partition.regions).volume.any():
        typical = np.average(known.cohesion - known.chance, weights=known.volume)
        as_tight = regions.cohesion - regions.chance > AS_TIGHT * typical
        real &= as_tight | (regions.cohesion > STANDS_OUT * regions.chance)
    return real


def admit(partition: Partition, labels: Nodes, real: Bools, span: int, doubt: Doubt) -> None:
    """Make communities of the real candidates, which were found on the last `span` windows."""
    memory, count = partition.memory, real.size
    size, kept = np.maximum(totals(labels, count), 1), np.minimum(memory.nodes.kept, span + 2 * SHORTEST)
    series = memory.survey(labels, count, kept)
    traffic = memory.traffic_within((totals(labels, count, kept.astype(np.float64)) / size).round())
    dispersion = series.dispersion(size, memory.population)
    shifts, dated = doubt.date(np.minimum(series.inside, traffic), traffic, BOTH_ENDS * dispersion)
    dated &= shifts.after > SURGE * shifts.before
    reach = totals(labels, count, memory.nodes.reach.astype(np.float64)) / size
    born = real & (dated | (span >= reach - 0.5))
    partition.note_changes(labels, born & dated, shifts.span)
    partition.found(labels, born, np.where(dated, shifts.span, np.ceil(reach).astype(np.int64)))
