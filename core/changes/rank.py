"""Thresholded ranks of block tables, whose rows and columns are groups of nodes.

The rank of an average rises when it straddles a change, because the two low-rank parts differ (Bao and
Michailidis). In a sparse stream it is sharper to threshold the spectrum of the difference itself.
"""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats
from graphtide.core.boundaries.evidence import TINY
from graphtide.core.compiled import inner, tight
from graphtide.core.graph import sum_of

TOLERANCE = 0.05  # of a block's root weight: a difference too small to matter, however sure
SWAY = 0.15  # more tolerance for each e-fold that a group's share of traffic moved, as no reading of that is exact
RANK_THRESHOLD = 0.25  # of the median eigenvalue that the groups would have on their own


class Difference(NamedTuple):
    span: int  # windows since the change
    spectrum: Floats  # eigenvalue magnitudes in units of the noise edge, largest first
    scores: Floats  # the difference itself, in standard deviations
    strength: float  # the sum of the eigenvalues that count for the rank, or the largest if none does

    @property
    def rank(self) -> int:
        """The thresholded rank: how many eigenvalues stand above the noise edge."""
        return int(np.count_nonzero(self.spectrum > 1))


def strongest_difference(tables: Floats, spans: range, dispersion: float, contrast: float, fixed: Bools) -> Difference:
    """Compare the sum of the first few `tables` with the sum of the rest, for each of `spans`, and zoom in on the best.

    `tables` is (windows, groups, groups), newest first. `contrast`, from 0 to 1, is how far communities stand out
    in this graph; a difference is small or large beside that. Daily cycles and bursts are explained away by each
    window's own margins. That would explain away a birth or death too, so the groups marked `fixed` follow only
    the total.
    """
    _, groups, _ = tables.shape
    seen, chance, volume = tables / dispersion, np.empty(tables.shape), np.zeros(tables.shape[:2])
    scores = np.empty((len(spans), groups, groups))
    _accumulate(seen, fixed, chance, volume, np.empty(groups))
    _score(seen, chance, volume, spans.start, contrast, scores, np.empty(groups))
    spectra = np.sort(np.abs(np.linalg.eigvalsh(scores)))[:, ::-1] / (2 * math.sqrt(groups))
    strengths = [sum(value for value in values if value > 1) or values[0] for values in spectra.tolist()]
    best = strengths.index(max(strengths))
    return Difference(spans[best], spectra[best], scores[best], strengths[best])


@tight
def _accumulate(seen: Floats, fixed: Bools, chance: Floats, volume: Floats, received: Floats) -> None:
    """Make running sums over windows of the tables, of what their margins predict, and of their rows' margins."""
    for age in range(len(seen)):
        table, sent = seen[age], volume[age]
        for group in range(fixed.size):
            sent[group], received[group] = sum_of(table[group]), sum_of(table[:, group])
        whole = sum_of(sent) + TINY
        for group in range(fixed.size):
            if fixed[group]:
                sent[group] = received[group] = whole
        for row in range(fixed.size):
            for column in range(fixed.size):
                chance[age, row, column] = sent[row] * (received[column] / whole)
                if age:
                    chance[age, row, column] += chance[age - 1, row, column]
                    table[row, column] += seen[age - 1, row, column]
            if age:
                sent[row] += volume[age - 1, row]


@tight
def _score(
    seen: Floats, chance: Floats, volume: Floats, shortest: int, contrast: float, scores: Floats, sway: Floats
) -> None:
    """Fill in each block's difference in standard deviations, for each span from the `shortest` on.

    When a group gets busier, the ties inside it may grow with its activity or with the square of it. A block
    differs only by as much as it differs under both readings.
    """
    for trial in range(len(scores)):
        late = shortest + trial - 1
        part = sum_of(volume[late]) / (sum_of(volume[-1]) + TINY)
        for row in range(sway.size):
            since, until = volume[late, row], volume[-1, row] - volume[late, row]
            sway[row] = min(abs(math.log((since * (1 - part) + 1) / (until * part + 1))), 1.0)
            for column in range(row + 1):
                after = (seen[late, row, column] + seen[late, column, row]) / 2
                before = (seen[-1, row, column] + seen[-1, column, row]) / 2 - after
                tolerance = contrast * (TOLERANCE + SWAY * (sway[row] + sway[column]))
                exposed = chance[late, row, column] + chance[late, column, row]
                score = _deviation(after, before, exposed, chance[-1, row, column] + chance[-1, column, row], tolerance)
                if row == column:
                    other = _deviation(after, before, volume[late, row], volume[-1, row], tolerance)
                    score = min(max(0.0, min(score, other)), max(score, other))
                scores[trial, row, column] = scores[trial, column, row] = score


@inner
def _deviation(after: float, before: float, exposed: float, all_exposed: float, tolerance: float) -> float:
    """The root of a Poisson count has variance 1/4 whatever its mean (Anscombe). The larger sample is scaled down."""
    part = exposed / (all_exposed + TINY)
    most = max(part, 1 - part)
    seen, usual = math.sqrt(after * (1 - part) / most + 0.375), math.sqrt(max(before, 0.0) * part / most + 0.375)
    gap = max(abs(seen - usual) - tolerance * max(seen, usual), 0.0)
    return 2 * math.copysign(gap, seen - usual) * math.sqrt(most)


def thresholded_rank(table: Floats) -> int:
    """How many eigenvalues of the normalised table stand clear of zero: the effective number of communities."""
    volume = table.sum(axis=1) + TINY
    normalised = table / np.sqrt(np.outer(volume, volume))
    if len(table) < 2:
        return len(table)
    threshold = max(RANK_THRESHOLD * np.median(np.diag(normalised) - volume / volume.sum()), 1e-6)
    return int(np.count_nonzero(np.linalg.eigvalsh((normalised + normalised.T) / 2) > threshold))
