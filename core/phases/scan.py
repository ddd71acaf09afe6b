"""Phase changes, from the thresholded rank of the low-rank parts averaged over windows.

Within a phase, averaging cancels noise and the rank is the number of communities. Across a change, the average
holds the structure of both sides, and the rank moves.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints
from graphtide.core.phases.low_rank import LowRank, average, combine

JUMP = 3.0  # a step belongs to a change if L moves this many times as far as it usually does
DISTINCT = 1.5  # two phases' averages must lie this many times as far apart as noise alone would put them
PRECISION = 1e-3  # of the largest singular value: anything smaller is the decomposition's own error


class Change(NamedTuple):
    """The steps from `first` to `last` each differ from the step before, and the new phase holds from `last`."""

    first: int
    last: int


class Profile(NamedTuple):
    """The thresholded ranks of windows that overlap by half, so that every change lies inside one."""

    starts: Ints
    length: int
    ranks: Ints
    threshold: float
    snapshot_ranks: Ints  # the lasting rank of each window's own snapshots


def thresholded_rank(part: LowRank, threshold: float) -> int:
    """The number of singular values above `threshold`: the effective number of communities.

    >>> thresholded_rank(LowRank(np.array([9.0, -4.0, 0.1]), np.eye(3)), 1.6)
    2
    """
    return part.above(threshold).rank


def lasting_rank(parts: Sequence[LowRank]) -> int:
    """The rank that three in four of the parts reach, which a passing component does not move.

    >>> lasting_rank([LowRank(np.ones(rank), np.eye(4, rank)) for rank in (1, 3, 3, 3, 4)])
    3
    """
    return sorted(part.rank for part in parts)[(len(parts) - 1) // 4]


def choose_threshold(averages: Sequence[LowRank], ranks: Sequence[int]) -> float:
    """The middle of the widest range of thresholds, on a log scale, over which no window's rank changes.

    A window whose snapshots have rank r owes its singular values past the r-th to noise, and it takes two to make
    communities. So the range is sought between the typical (r + 1)-th and the typical second. The paper reads the
    threshold off a plot.

    >>> choose_threshold([LowRank(np.array([90.0, 8.0, 0.5]), np.eye(3))], [2])
    2.0
    """
    floor = PRECISION * _largest(averages)
    spectra = np.full((len(averages), max(*ranks, *(part.rank for part in averages)) + 1), floor)
    for spectrum, part in zip(spectra, averages, strict=True):
        spectrum[: part.rank] = np.maximum(np.abs(part.values), floor)
    windows = np.arange(len(averages))
    low, high = np.median(spectra[windows, ranks]), np.median(spectra[windows, np.clip(ranks, 1, 2) - 1])
    marks = np.unique(np.clip(spectra, low, high))
    widest = np.diff(np.log(marks), append=np.log(marks[-1])).argmax()
    return math.sqrt(marks[widest] * marks[min(widest + 1, marks.size - 1)])


def _largest(parts: Sequence[LowRank]) -> float:
    return max(float(np.abs(part.values).max(initial=0)) for part in parts) or 1.0


def profile(parts: Sequence[LowRank], length: int, threshold: float | None = None) -> Profile:
    """The thresholded rank of each window of `length` steps. The threshold is chosen if not given.

    >>> one, other = (LowRank(np.array([8.0]), axis[:, None]) for axis in np.eye(2))
    >>> profile([one] * 3 + [other] * 3, length=2).ranks.tolist()
    [1, 1, 2, 1, 1]
    """
    last = len(parts) - length
    starts = np.unique(np.append(np.arange(0, last, max(1, length // 2)), last))
    windows = [parts[start : start + length] for start in starts]
    averages = [average(window) for window in windows]
    own = np.array(list(map(lasting_rank, windows)))
    if threshold is None:
        threshold = choose_threshold(averages, own.tolist())
    return Profile(starts, length, np.array([thresholded_rank(part, threshold) for part in averages]), threshold, own)


def _runs(marked: Bools) -> list[range]:
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    return [range(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def _touches(change: Change, span: range) -> bool:
    return change.first < span.stop and change.last > span.start


def volatile_spans(parts: Sequence[LowRank], seen: Profile, known: Sequence[Change] = ()) -> list[range]:
    """The steps covered by neighbouring windows that differ in rank, their average's or their snapshots'.

    Windows that hold one of the `known` changes are passed over.

    >>> one, other = (LowRank(np.array([8.0]), axis[:, None]) for axis in np.eye(2))
    >>> parts = [one] * 13 + [other] * 12
    >>> volatile_spans(parts, profile(parts, length=5))
    [range(8, 19)]
    """
    marked = np.zeros(len(parts), np.bool_)
    for window in np.flatnonzero((np.diff(seen.ranks) != 0) | (np.diff(seen.snapshot_ranks) != 0)):
        span = range(seen.starts[window], seen.starts[window + 1] + seen.length)
        if not any(_touches(change, span) for change in known):
            marked[span] = True
    return _runs(marked)


def zoom(parts: Sequence[LowRank], span: range, length: int, threshold: float) -> range:
    """Narrow a volatile span, by scanning it again with windows of √length steps, and so on down to 2.

    >>> one, other = (LowRank(np.array([8.0]), axis[:, None]) for axis in np.eye(2))
    >>> zoom([one] * 13 + [other] * 12, range(8, 19), length=5, threshold=1.0)
    range(11, 15)
    """
    while length > 2:
        length, inside = max(2, round(math.sqrt(length))), parts[span.start : span.stop]
        if found := volatile_spans(inside, profile(inside, length, threshold)):
            span = range(span.start + found[0].start, span.start + found[-1].stop)
    return span


def _apart(before: LowRank, after: LowRank) -> float:
    return float(np.abs(combine([before, after], [1, -1]).values).max(initial=0))


def _best_cut(parts: Sequence[LowRank], span: range) -> int:
    """The step that divides a span into the two groups of least scatter, along its average's leading directions."""
    inside = parts[span.start : span.stop]
    basis = average(inside).vectors[:, : 2 * max(part.rank for part in inside)]
    places = np.array([LowRank(part.values, basis.T @ part.vectors).dense().ravel() for part in inside])
    sums, before = np.cumsum(places - places.mean(axis=0), axis=0)[:-1], np.arange(1, len(inside))
    return span[1 + int(((sums**2).sum(axis=1) / before / (len(inside) - before)).argmax())]


def _contrast(parts: Sequence[LowRank], before: range, after: range, usual: float) -> float:
    """How far apart two spans' averages are, in units of what noise that moves L by `usual` a step would give."""
    means = (average(parts[span.start : span.stop]) for span in (before, after))
    return _apart(*means) / (usual * math.sqrt((1 / len(before) + 1 / len(after)) / 2))


def _parting(parts: Sequence[LowRank], span: range, usual: float) -> tuple[range, range] | None:
    """A span's two sides at its best cut, if they are distinct."""
    cut = _best_cut(parts, span)
    sides = range(span.start, cut), range(cut, span.stop)
    return sides if _contrast(parts, *sides, usual) > DISTINCT else None


def _jumps(moves: Floats) -> list[Change]:
    """From the first jump to the last of each stretch in which L, in units of its usual move, does not come to rest."""
    stretches = (run.start + np.flatnonzero(moves[run] > JUMP) for run in _runs(moves > DISTINCT))
    return [Change(int(steps[0]), int(steps[-1])) for steps in stretches if steps.size]


def stable_spans(changes: Sequence[Change], steps: int) -> list[range]:
    """The phases that lie between the changes of a series of `steps` snapshots.

    >>> stable_spans([Change(4, 6)], 10)
    [range(0, 4), range(6, 10)]
    """
    return list(map(range, [0, *(change.last for change in changes)], [*(change.first for change in changes), steps]))


def find_changes(parts: Sequence[LowRank], threshold: float | None = None) -> tuple[list[Change], Profile]:
    """The changes in a series of T low-rank parts, and the scan by windows of √T steps that found them.

    The scan and the zoom are the paper's, which reads the rest off plots. We date a change by the steps at which L
    jumps, or by the best cut if it only drifts, and drop it if the phases on its two sides are alike. A phase that
    falls into two distinct and level halves is cut even if its rank is steady.

    >>> one, other = (LowRank(np.array([8.0]), axis[:, None]) for axis in np.eye(2))
    >>> find_changes([one] * 13 + [other] * 12)[0]
    [Change(first=13, last=13)]
    """
    seen = profile(parts, min(len(parts), max(2, round(math.sqrt(len(parts))))), threshold)
    moves = np.array([0, *map(_apart, parts, parts[1:])])
    usual = max(float(np.median(moves[1:])) if moves.size > 1 else 0, PRECISION * _largest(parts))
    jumps = _jumps(moves / usual)
    changes = [jump for jump in jumps if any(_touches(jump, span) for span in volatile_spans(parts, seen))]
    for span in volatile_spans(parts, seen, changes):
        cut = _best_cut(parts, zoom(parts, span, seen.length, seen.threshold))
        changes.append(Change(cut, cut))
    changes.sort()
    contrast = cache(lambda before, after: _contrast(parts, before, after, usual))
    while changes:
        contrasts = list(starmap(contrast, pairwise(stable_spans(changes, len(parts)))))
        if min(contrasts) > DISTINCT:
            break
        del changes[int(np.argmin(contrasts))]
    for span in stable_spans(changes, len(parts)):
        # Under heavy noise a change may leave the rank alone. Unlike a drift, it leaves two sides that are each level.
        sides = _parting(parts, span, usual) if len(span) >= 4 * seen.length else None
        if sides and all(len(side) >= 2 * seen.length and not _parting(parts, side, usual) for side in sides):
            changes.append(Change(sides[1].start, sides[1].start))
    return sorted(changes), seen
