"""The thresholded rank of the difference between two stretches of block tables.

The rank of an average rises when it straddles a change, because the two low-rank parts differ (Bao and
Michailidis). In a sparse stream it is sharper to threshold the spectrum of the difference itself.
"""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats
from graphtide.core.changes.scan import PRIOR_SEGMENTS
from graphtide.core.communities.network import TINY
from graphtide.core.compiled import inline_kernel, no_alloc_kernel

TOLERANCE = 0.1  # of a block's root weight, times the graph's contrast: too small a difference to matter, however sure


class Difference(NamedTuple):
    span: int  # segments since the change
    scores: Floats  # by pair of blocks, in standard deviations
    spectrum: Floats  # its eigenvalues' magnitudes over the noise edge, largest first

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.spectrum > 1))

    @property
    def strength(self) -> float:
        """The norm of the eigenvalues that count for the rank, or the largest if none does."""
        return float(np.linalg.norm(self.spectrum[: max(self.rank, 1)]))


def difference(tables: Floats, span: int, dispersion: float, contrast: float, fixed: Bools) -> Difference:
    """Compare the first `span` of the `tables` (segments, blocks, blocks) with the rest.

    Cycles and bursts are explained away by each segment's own margins. That would explain away a birth or a death
    too, so the blocks marked `fixed` follow only the total.
    """
    volume = tables.sum(axis=2)
    total = volume.sum(axis=1, keepdims=True) + TINY
    margins = np.where(fixed, total, volume)
    scores = np.empty(tables.shape[1:])
    _score(
        tables,
        margins,
        total[:, 0],
        _Comparison(int(span), float(dispersion), float(contrast)),
        np.empty(len(tables)),
        scores,
    )
    spectrum = np.sort(np.abs(np.linalg.eigvalsh(scores)))[::-1] / (2 * math.sqrt(len(scores)))
    return Difference(span, scores, spectrum)


class _Comparison(NamedTuple):
    span: int
    dispersion: float
    contrast: float


@no_alloc_kernel
def _score(tables: Floats, margins: Floats, total: Floats, how: _Comparison, exposure: Floats, scores: Floats) -> None:
    for one in range(len(scores)):
        for other in range(one + 1):
            for age in range(total.size):
                exposure[age] = margins[age, one] * margins[age, other] / total[age]
            scores[one, other] = scores[other, one] = _deviation(tables[:, one, other], exposure, how)
        # When a block gets busier, its inside may grow with its activity or with the square of that. Either will do.
        for age in range(total.size):
            exposure[age] = margins[age, one]
        linear, square = _deviation(tables[:, one, one], exposure, how), scores[one, one]
        scores[one, one] = 0.0 if linear * square < 0 else linear if abs(linear) < abs(square) else square


@no_alloc_kernel
def _deviation(seen: Floats, exposure: Floats, how: _Comparison) -> float:
    """The root of a count has the same variance whatever its mean (Anscombe). The larger sample is scaled down."""
    span, dispersion, contrast = how
    squares = freedom = 0.0
    for first, last in ((0, span - 1), (span, seen.size)):  # the change may lie inside the segment between them
        rate, informed = _rate(seen, exposure, first, last)[0], 0.0
        for age in range(first, last):
            expected = exposure[age] * rate
            squares += (seen[age] - expected) * (seen[age] - expected) / (expected + dispersion)
            informed += expected / (expected + dispersion)
        freedom += max(informed - 1, 0.0)
    unit = max((squares + PRIOR_SEGMENTS * dispersion) / (freedom + PRIOR_SEGMENTS), dispersion)
    (late_rate, late), (early_rate, early) = _rate(seen, exposure, 0, span), _rate(seen, exposure, span, seen.size)
    least, most = min(late, early), max(late, early)
    after, before = math.sqrt(late_rate * least / unit + 0.375), math.sqrt(early_rate * least / unit + 0.375)
    gap = max(abs(after - before) - TOLERANCE * contrast * max(after, before), 0.0)
    return 2 * math.copysign(gap, after - before) * math.sqrt(most / (least + most))


@inline_kernel
def _rate(seen: Floats, exposure: Floats, first: int, last: int) -> tuple[float, float]:
    """Over these segments, and their exposure."""
    count, total = 0.0, TINY
    for age in range(first, last):
        count, total = count + seen[age], total + exposure[age]
    return count / total, total
