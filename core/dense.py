"""The door to every method that holds a graph as a full matrix."""

from typing import Any

import numpy as np

from graphtide.core.arrays import Floats
from graphtide.core.errors import InputError

NODE_LIMIT = 5000  # one matrix is then 200 MB, and one full eigendecomposition some tens of seconds


def require_small(nodes: int) -> None:
    """Refuse a graph that the dense methods cannot finish, before anything is allocated."""
    if nodes > NODE_LIMIT:
        raise InputError(
            f"{nodes:,} nodes are past the dense methods' limit of {NODE_LIMIT:,}: use `graphtide run`, which is "
            "sparse, or reduce the graph to its communities with graphtide.core.geometry.graphs.project"
        )


def as_symmetric(matrix: Any) -> Floats:
    """A NumPy or SciPy matrix, or a stack of them, as a checked dense array of shape (..., n, n)."""
    shape = np.shape(matrix)
    if len(shape) < 2 or shape[-1] != shape[-2] or 0 in shape:
        raise InputError(f"a square matrix is needed, not an array of shape {shape}")
    require_small(shape[-1])
    dense = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, np.float64)
    largest = np.abs(dense).max()
    if not np.isfinite(largest):
        raise InputError("the matrix holds NaN or infinity")
    if np.abs(dense - dense.mT).max() > 1e-6 * largest:
        raise InputError("the matrix is not symmetric: for a directed graph, add its transpose")
    return dense
