"""What every reproduction reports, and how its plots are saved."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from graphtide.core.arrays import Ints


class Result(NamedTuple):
    subject: str
    expected: str
    ours: str
    holds: bool | None = None  # None for a figure that has no target


def misplaced(truth: Ints, found: Ints) -> int:
    """Members of true communities that are not in the found community that best matches theirs."""
    members = truth >= 0
    overlap = np.zeros((truth.max() + 1, found.max() + 2))  # the last column takes the outliers
    np.add.at(overlap, (truth[members], found[members]), 1)
    return int(members.sum() - overlap[linear_sum_assignment(overlap[:, :-1], maximize=True)].sum())


@contextmanager
def figure(path: Path, columns: int, rows: int = 1) -> Iterator[Any]:
    """Axes to draw on, saved with a small palette so that the file stays light."""
    from matplotlib.figure import Figure
    from PIL import Image

    page, picture = Figure(figsize=(10, 2.8 * rows), layout="constrained"), io.BytesIO()
    yield page.subplots(rows, columns)
    page.savefig(picture, dpi=90, format="png")
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.open(picture).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path, optimize=True)
