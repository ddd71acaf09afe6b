"""The paper's whole procedure on a finished series."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphtide.core.arrays import Floats, Ints
from graphtide.core.dense import as_symmetric
from graphtide.core.errors import InputError
from graphtide.core.phases.cores import core_communities, second_level
from graphtide.core.phases.decomposition import complete, low_rank_parts
from graphtide.core.phases.low_rank import LowRank, average
from graphtide.core.phases.polarization import node_variation, relative_polarization
from graphtide.core.phases.scan import Change, Profile, choose_threshold, find_changes, lasting_rank, stable_spans
from graphtide.core.phases.tuning import choose_alpha


@dataclass(frozen=True)
class Phase:
    steps: range
    rank: int  # of the phase's average, above the threshold
    cores: Ints  # (n,): from 0 for the largest, or −1 for an outlier
    second_level: Ints  # (n,): finer communities, or −1 throughout if there are none
    polarization: Floats  # (steps, cores)
    variation: Floats  # (steps, n)


@dataclass(frozen=True)
class Analysis:
    alpha: float
    parts: list[LowRank]  # L(t)
    profile: Profile
    changes: list[Change]
    phases: list[Phase]


def describe_phase(
    series: Sequence[Any], parts: Sequence[LowRank], steps: range, alpha: float, threshold: float | None = None
) -> Phase:
    """The cores and finer communities of a stable span of `series`, whose low-rank parts for `alpha` are `parts`.

    >>> series = [0.2 + 0.6 * np.kron(np.eye(2), np.ones((20, 20)))]
    >>> describe_phase(series, low_rank_parts(series, 0.5), range(1), 0.5).polarization.round(9).tolist()
    [[4.0, 4.0]]
    """
    own = parts[steps.start : steps.stop]
    mean = average(own)
    mean = mean.above(threshold or choose_threshold([mean], [lasting_rank(own)]))
    graph, noise = np.zeros((2, len(mean.vectors), len(mean.vectors)))
    for step in steps:
        snapshot = as_symmetric(series[step])
        graph += snapshot / len(steps)
        noise += complete(snapshot, parts[step], alpha).noise / len(steps)
    cores = core_communities(mean, graph)
    polarization, variation = (np.full((len(steps), size), np.nan) for size in (cores.max() + 1, cores.size))
    for row, step in enumerate(steps):
        snapshot = as_symmetric(series[step])
        present = snapshot.any(axis=0)
        if present.sum() > 1:
            snapshot = snapshot[np.ix_(present, present)]
            found = relative_polarization(snapshot, cores[present])
            polarization[row, : found.size], variation[row, present] = found, node_variation(snapshot)
    return Phase(steps, mean.rank, cores, second_level(noise, mean, cores), polarization, variation)


def least_degree(nodes: int) -> float:
    """With γ = 1/√n, the decomposition takes a row of fewer than about √n ties for spikes."""
    return math.sqrt(nodes) / 2


def _require_dense(series: Sequence[Any]) -> None:
    """A series with no tie at all has an honest answer, which is that nothing is there."""
    degree = needed = 0.0
    for snapshot in map(as_symmetric, series):
        ties = np.count_nonzero(snapshot) - np.count_nonzero(snapshot.diagonal())
        degree, needed = degree + float(ties) / len(snapshot) / len(series), least_degree(len(snapshot))
        if degree >= needed:
            return
    if degree:
        raise InputError(
            f"the series is too sparse to decompose: a node averages {degree:.1f} ties, and {needed:.1f} are needed."
            " Use longer windows, or `graphtide.track`"
        )


def analyze(
    series: Sequence[Any],
    alpha: float | None = None,
    threshold: float | None = None,
    announce: Callable[[str], None] = lambda stage: None,
) -> Analysis:
    """The changes and phases of T symmetric matrices (n, n) with weights from about 0 to 1.

    A node that is absent from a snapshot has a row of zeros. α and the threshold are chosen unless given. The series
    is read a snapshot at a time, so it may make each on request. `announce` is told of each stage as it starts.

    >>> from graphtide.core.generators.block_models import weighted_block_model
    >>> from graphtide.core.generators.series import blocks
    >>> found = analyze(weighted_block_model({0: blocks(40, 40, 40), 8: blocks(80, 40)}, steps=16))
    >>> found.changes, [np.bincount(phase.cores).tolist() for phase in found.phases]
    ([Change(first=8, last=8)], [[40, 40, 40], [80, 40]])
    """
    if not len(series):
        raise InputError("the series has no snapshots")
    if threshold is not None and not 0 < threshold < math.inf:
        raise InputError(f"the threshold must be a number above 0, not {threshold}")
    _require_dense(series)
    if alpha is None:
        announce("choosing alpha")
        alpha = choose_alpha(series).alpha
    announce(f"decomposing each snapshot with alpha {alpha:.3g}")
    parts = low_rank_parts(series, alpha)
    announce("scanning for changes and clustering each phase")
    changes, seen = find_changes(parts, threshold)
    phases = [describe_phase(series, parts, steps, alpha, threshold) for steps in stable_spans(changes, len(parts))]
    return Analysis(alpha, parts, seen, changes, phases)
