"""The leading eigenvector of S·(A − kkᵀ/Σk)·S for one community, in a few steps of Lanczos."""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Weights
from graphtide.core.compiled import inline_kernel, no_alloc_kernel, summing_kernel
from graphtide.core.edges import EdgeList, is_in_run

STEPS = 16  # an eigenvalue that needs more is too near the noise to give a cut that pays


class Workspace(NamedTuple):
    degree: Weights  # k
    scale: Weights  # S
    vector: Weights  # the result, times S
    product: Weights
    basis: Weights
    tridiagonal: Floats  # its diagonal, the entries beside that, and its eigenvector


def new_workspace(size: int) -> Workspace:
    rows = np.empty((STEPS + 5, size), np.float32)
    return Workspace(rows[0], rows[1], rows[2], rows[3], rows[4:], np.empty((3, STEPS + 1)))


@inline_kernel
def scramble(seed: int, place: int) -> float:
    """A first guess from −½ to ½, by SplitMix64. NumPy's generators are slow to seed, and change between versions."""
    bits = np.uint64(seed) * np.uint64(0xD1342543DE82EF95) + np.uint64(place + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits / 2.0**64 - 0.5


@summing_kernel
def dot(one: Weights, other: Weights, size: int) -> float:
    total = 0.0
    for place in range(size):
        total += np.float64(one[place]) * other[place]
    return total


@no_alloc_kernel
def multiply(edges: EdgeList, size: int, vector: Weights, degree: Weights, volume: float, product: Weights) -> None:
    """By A − kkᵀ/Σk."""
    along_degrees = np.float32(dot(vector, degree, size) / volume)
    for place in range(size):
        product[place] = -along_degrees * degree[place]
    tie = 0
    while tie < edges.lows.size:
        low, total = edges.lows[tie], np.float32(0)
        own = vector[low]
        while is_in_run(edges, tie, low):
            high, weight = edges.highs[np.uint64(tie)], edges.weights[np.uint64(tie)]
            product[high] += weight * own
            total, tie = total + weight * vector[high], tie + 1
        product[low] += total


@inline_kernel
def leading_eigenvector(edges: EdgeList, size: int, volume: float, seed: int, space: Workspace) -> float:
    """Returns the eigenvalue, or 0 if it is plainly below 1."""
    degree, scale, vector, product, basis, tridiagonal = space
    diagonal, beside, mix = tridiagonal[0], tridiagonal[1], tridiagonal[2]
    for place in range(size):
        product[place], basis[0, place] = scramble(seed, place), 0
    done = 0
    for step in range(min(STEPS, size)):
        earlier, latest, norm = basis[step], basis[step + 1], np.float32(math.sqrt(dot(product, product, size)))
        if norm < 1e-5:
            break
        for place in range(size):
            latest[place] = product[place] / norm
            vector[place] = latest[place] * scale[place]
        multiply(edges, size, vector, degree, volume, product)
        alpha = np.float32(dot(product, vector, size))
        for place in range(size):
            product[place] = product[place] * scale[place] - alpha * latest[place] - norm * earlier[place]
        diagonal[step], beside[step], done = alpha, norm, step + 1
        # A cut that pays for itself doubles with each step, so by now it would have shown.
        if done == 2 + int(math.log(size)) and _is_above(1.0, diagonal[:done], beside, mix):
            return 0.0
    eigenvalue = _top_of_tridiagonal(diagonal[:done], beside, mix)
    for step in range(done):
        share, latest = np.float32(mix[step]), basis[step + 1]
        for place in range(size):
            vector[place] = (vector[place] if step else 0) + share * latest[place] * scale[place]
    return eigenvalue


@no_alloc_kernel
def _is_above(level: float, diagonal: Floats, beside: Floats, minors: Floats) -> bool:
    """Whether the level is above all eigenvalues of the tridiagonal, as it is if all trailing minors are positive."""
    minor, coupled, lowest = 1.0, 0.0, 1.0
    minors[diagonal.size] = minor
    for at in range(diagonal.size - 1, -1, -1):
        minor, coupled = (level - diagonal[at]) * minor - coupled, beside[at] * beside[at] * minor
        minors[at], lowest = minor, min(lowest, minor)
    return lowest > 0


@inline_kernel
def _top_of_tridiagonal(diagonal: Floats, beside: Floats, vector: Floats) -> float:
    """The top eigenvalue and its vector, by bisection. LAPACK would cost seconds of compiling."""
    low, high = 0.0, 1.0
    while not _is_above(high, diagonal, beside, vector) and high < 1e9:
        low, high = high, 2 * high
    for _ in range(44):
        middle = (low + high) / 2
        low, high = (low, middle) if _is_above(middle, diagonal, beside, vector) else (middle, high)
    _is_above(high, diagonal, beside, vector)
    for at in range(diagonal.size):
        vector[at] = vector[at - 1] * beside[at] * vector[at + 1] / vector[at] if at else 1.0
    return high
