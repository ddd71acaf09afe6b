"""The thresholded rank of the difference between two stretches of block tables.

The rank of an average rises when it straddles a change, because the two low-rank parts differ (Bao and
Michailidis). In a sparse stream it is sharper to threshold the spectrum of the difference itself.
"""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats
from graphtide.core.changes.scan import PRIOR_SEGMENTS
from graphtide.core.communities.model import TINY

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
    scores = _deviations(tables, margins[:, :, None] * (margins / total)[:, None, :], span, dispersion, contrast)
    # When a block gets busier, its inside may grow with its activity or with the square of that. Either will do.
    linear = _deviations(np.diagonal(tables, axis1=1, axis2=2), margins, span, dispersion, contrast)
    np.fill_diagonal(scores, np.median([np.zeros_like(linear), linear, scores.diagonal()], axis=0))
    spectrum = np.sort(np.abs(np.linalg.eigvalsh(scores)))[::-1] / (2 * math.sqrt(len(scores)))
    return Difference(span, scores, spectrum)


def _deviations(seen: Floats, exposure: Floats, span: int, dispersion: float, contrast: float) -> Floats:
    """The root of a count has the same variance whatever its mean (Anscombe). The larger sample is scaled down."""
    sides = slice(span), slice(span, None)
    counts, exposures = (
        [seen[side].sum(axis=0) for side in sides],
        [exposure[side].sum(axis=0) + TINY for side in sides],
    )
    squares = freedom = 0.0
    for side in (slice(span - 1), slice(span, None)):  # the change may lie inside the segment between them
        expected = exposure[side] * (seen[side].sum(axis=0) / (exposure[side].sum(axis=0) + TINY))
        squares += ((seen[side] - expected) ** 2 / (expected + dispersion)).sum(axis=0)
        freedom += np.maximum((expected / (expected + dispersion)).sum(axis=0) - 1, 0)
    unit = np.maximum((squares + PRIOR_SEGMENTS * dispersion) / (freedom + PRIOR_SEGMENTS), dispersion)
    least, most = np.minimum(*exposures), np.maximum(*exposures)
    after, before = (
        np.sqrt(count / unit * least / total + 0.375) for count, total in zip(counts, exposures, strict=True)
    )
    gap = np.maximum(np.abs(after - before) - TOLERANCE * contrast * np.maximum(after, before), 0)
    scores: Floats = 2 * np.copysign(gap, after - before) * np.sqrt(most / (least + most))
    return scores
