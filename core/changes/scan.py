"""The one scan that dates every change: the likeliest step in a series of shares."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Nodes
from graphtide.core.communities.model import divergence
from graphtide.core.communities.network import TINY
from graphtide.core.compiled import inline_kernel, no_alloc_kernel

PRIOR_SEGMENTS = 2.0  # the dispersion that is assumed weighs as much as this many segments of a series' own


class Steps(NamedTuple):
    """An entry for each series."""

    span: Nodes  # segments since the step; 0 if there is none
    evidence: Floats  # in nats
    before: Floats  # the share
    after: Floats


def find_rises(hits: Floats, trials: Floats, lengths: Nodes, dispersion: float) -> Steps:
    """In each column's first `lengths` rows, newest first, the likeliest rise of hits / trials.

    The evidence is the binomial log-likelihood ratio, over the series' own scatter on either side of the step or
    `dispersion`, whichever is larger. So a bursty series needs a larger step than a steady one.
    """
    count = lengths.size
    steps = Steps(np.zeros(count, np.int32), np.zeros(count), np.zeros(count), np.zeros(count))
    hits = np.ascontiguousarray(np.clip(hits, 0, trials).T)
    _find_rises(hits, np.ascontiguousarray(trials.T), lengths, dispersion, steps)
    return steps


def scatter(hits: Floats, trials: Floats, dispersion: float) -> float:
    """The dispersion of one series."""
    return _pooled(*_roughness(hits, trials, hits.sum() / (trials.sum() + TINY)), dispersion)


@inline_kernel
def _roughness(hits: Floats, trials: Floats, level: float) -> tuple[float, int]:
    """The sum of squared standardised differences between neighbours (von Neumann), which a trend hardly adds to."""
    squares, count, last = 0.0, 0, -1
    for age in range(hits.size):
        if trials[age] > 0 and 0 < level < 1:
            if last >= 0:
                variance = level * (1 - level) * (1 / trials[age] + 1 / trials[last])
                squares += (hits[age] / trials[age] - hits[last] / trials[last]) ** 2 / variance
                count += 1
            last = age
    return squares, count


@inline_kernel
def _pooled(squares: float, freedom: int, dispersion: float) -> float:
    return max((squares + PRIOR_SEGMENTS * dispersion) / (freedom + PRIOR_SEGMENTS), dispersion)


@no_alloc_kernel
def _find_rises(all_hits: Floats, all_trials: Floats, lengths: Nodes, dispersion: float, steps: Steps) -> None:
    for series in range(lengths.size):
        hits, trials = all_hits[series, : lengths[series]], all_trials[series, : lengths[series]]
        total_hits = total_trials = late_hits = late_trials = most = 0.0
        for age in range(hits.size):
            total_hits, total_trials = total_hits + hits[age], total_trials + trials[age]
        level = total_hits / (total_trials + TINY)
        for age in range(hits.size - 1):
            late_hits, late_trials = late_hits + hits[age], late_trials + trials[age]
            early_trials = total_trials - late_trials
            if late_trials <= 0 or early_trials <= 1e-9 * total_trials:
                continue
            after, before = late_hits / late_trials, max(total_hits - late_hits, 0.0) / early_trials
            ratio = late_trials * divergence(after, level) + early_trials * divergence(before, level)
            if after > before and ratio > most:
                most, steps.span[series] = ratio, age + 1
                steps.before[series], steps.after[series] = before, after
        span = steps.span[series]
        if span:
            late, late_count = _roughness(hits[:span], trials[:span], steps.after[series])
            early, early_count = _roughness(hits[span:], trials[span:], steps.before[series])
            steps.evidence[series] = most / _pooled(late + early, late_count + early_count, dispersion)
