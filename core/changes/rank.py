"""Thresholded ranks of block tables, whose rows and columns are groups of nodes.

The rank of an average rises when it straddles a change, because the two low-rank parts differ (Bao and
Michailidis). In a sparse stream it is sharper to threshold the spectrum of the difference itself.
"""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats
from graphtide.core.boundaries.evidence import TINY
from graphtide.core.compiled import kernel, tight

TOLERANCE = 0.05  # of a block's root weight: a difference too small to matter, however sure
SWAY = 0.15  # more tolerance for each e-fold that a group's share of traffic moved, as no reading of that is exact
RANK_THRESHOLD = 0.25  # of the median eigenvalue that the groups would have on their own


class Difference(NamedTuple):
    span: int  # windows since the change
    spectrum: Floats  # eigenvalue magnitudes in units of the noise edge, largest first
    scores: Floats  # the difference itself, in standard deviations

    @property
    def rank(self) -> int:
        """The thresholded rank: how many eigenvalues stand above the noise edge."""
        return int(np.count_nonzero(self.spectrum > 1))

    @property
    def strength(self) -> float:
        """The sum of the eigenvalues that count for the rank, or the largest if none does."""
        return float(self.spectrum[: max(self.rank, 1)].sum())


def strongest_difference(tables: Floats, spans: range, dispersion: float, contrast: float, fixed: Bools) -> Difference:
    """Compare the sum of the first few `tables` with the sum of the rest, for each of `spans`, and zoom in on the best.

    `tables` is (windows, groups, groups), newest first. `contrast`, from 0 to 1, is how far communities stand out
    in this graph; a difference is small or large beside that. Daily cycles and bursts are explained away by each
    window's own margins. That would explain away a birth or death too, so the groups marked `fixed` follow only
    the total.
    """
    tables = tables / dispersion
    rows, columns = tables.sum(axis=2), tables.sum(axis=1)
    whole = rows.sum(axis=1, keepdims=True) + TINY
    if fixed.any():
        rows, columns = (np.where(fixed, whole, margin) for margin in (rows, columns))
    scores = np.zeros((len(spans), *tables.shape[1:]))
    chance = rows[:, :, None] * (columns / whole)[:, None, :]
    running = tables.cumsum(axis=0), chance.cumsum(axis=0), rows.cumsum(axis=0)
    for index, span in enumerate(spans):
        _score(*running, span, contrast, scores[index])
    spectra = np.sort(np.abs(np.linalg.eigvalsh(scores)))[:, ::-1] / (2 * math.sqrt(tables.shape[1]))
    found = zip(spans, spectra, scores, strict=True)
    return max(map(Difference._make, found), key=lambda difference: difference.strength)


@kernel
def _score(seen: Floats, chance: Floats, volume: Floats, span: int, contrast: float, scores: Floats) -> None:
    """Fill in each block's difference in standard deviations. The inputs are running sums over windows.

    When a group gets busier, the ties inside it may grow with its activity or with the square of it. A block
    differs only by as much as it differs under both readings.
    """
    part = volume[span - 1].sum() / (volume[-1].sum() + TINY)
    sway = np.empty(len(scores))
    for row in range(len(scores)):
        late, early = volume[span - 1, row], volume[-1, row] - volume[span - 1, row]
        sway[row] = min(abs(math.log((late * (1 - part) + 1) / (early * part + 1))), 1.0)
    for row in range(len(scores)):
        for column in range(row + 1):
            after = (seen[span - 1, row, column] + seen[span - 1, column, row]) / 2
            before = (seen[-1, row, column] + seen[-1, column, row]) / 2 - after
            tolerance = contrast * (TOLERANCE + SWAY * (sway[row] + sway[column]))
            exposed = chance[span - 1, row, column] + chance[span - 1, column, row]
            score = _deviation(after, before, exposed, chance[-1, row, column] + chance[-1, column, row], tolerance)
            if row == column:
                other = _deviation(after, before, volume[span - 1, row], volume[-1, row], tolerance)
                score = min(max(0.0, min(score, other)), max(score, other))
            scores[row, column] = scores[column, row] = score


@tight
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
