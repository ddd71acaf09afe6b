"""Thresholded ranks of block tables, whose rows and columns are groups of nodes.

The rank of an average rises when it straddles a change, because the two low-rank parts differ (Bao and
Michailidis). In a sparse stream it is sharper to threshold the spectrum of the difference itself.
"""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats
from graphtide.core.boundaries.evidence import TINY

BALANCING_STEPS = 4
TOLERANCE = 0.05  # of a block's root weight: a difference too small to matter, however sure
RANK_THRESHOLD = 0.25  # of the median eigenvalue that the groups would have on their own


class Difference(NamedTuple):
    spectrum: Floats  # eigenvalue magnitudes in units of the noise edge, largest first
    blame: Floats  # each group's part in the difference
    tighter: bool  # whether more weight stays inside the groups than before


def difference(after: Floats, before: Floats, dispersion: float, fixed: Bools) -> Difference:
    """Compare two tables of weights, once the earlier is scaled to the later's margins.

    The scaling explains away daily cycles and bursts. It would explain away a birth or death too, so the groups
    marked `fixed` follow only the total.
    """
    ratio = after.sum() / (before.sum() + TINY)
    expected = before * ratio
    rows, columns = after.sum(axis=1) + TINY, after.sum(axis=0) + TINY
    for _ in range(BALANCING_STEPS):
        expected *= np.where(fixed, 1, rows / (expected.sum(axis=1) + TINY))[:, None]
        expected *= np.where(fixed, 1, columns / (expected.sum(axis=0) + TINY))
    # The root of a Poisson count has variance 1/4 whatever its mean.
    seen, usual = (np.sqrt((table + table.T) / (2 * dispersion) + 0.375) for table in (after, expected))
    gap = seen - usual
    scores = 2 * np.sign(gap) * np.maximum(np.abs(gap) - TOLERANCE * np.maximum(seen, usual), 0) / np.sqrt(1 + ratio)
    spectrum = np.sort(np.abs(np.linalg.eigvalsh(scores)))[::-1] / (2 * np.sqrt(len(scores)))
    return Difference(spectrum, (scores**2).sum(axis=1), bool(np.trace(after) > np.trace(expected)))


def thresholded_rank(table: Floats) -> int:
    """How many eigenvalues of the normalised table stand clear of zero: the effective number of communities."""
    volume = table.sum(axis=1) + TINY
    normalised = table / np.sqrt(np.outer(volume, volume))
    if len(table) < 2:
        return len(table)
    threshold = RANK_THRESHOLD * np.median(np.diag(normalised) - volume / volume.sum())
    return int(np.count_nonzero(np.linalg.eigvalsh((normalised + normalised.T) / 2) > threshold))
