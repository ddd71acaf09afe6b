"""The leading eigenvector of S·(A − kkᵀ/Σk)·S for one community, in a few steps of Lanczos."""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Weights
from graphtide.core.compiled import inline_kernel
from graphtide.core.graph import Graph, row

STEPS = 16  # an eigenvalue that needs more is too near the noise to give a cut that pays


class Workspace(NamedTuple):
    degree: Floats  # k
    scale: Floats  # S
    vector: Floats  # the result, times S
    product: Floats
    basis: Weights
    tridiagonal: Floats  # its diagonal, the entries beside that, and its eigenvector


def new_workspace(size: int) -> Workspace:
    degree, scale, vector, product = np.empty((4, size))
    return Workspace(degree, scale, vector, product, np.empty((STEPS + 1, size), np.float32), np.empty((3, STEPS + 1)))


@inline_kernel
def scramble(seed: int, place: int) -> float:
    """A first guess from −½ to ½, by SplitMix64. NumPy's generators are slow to seed, and change between versions."""
    bits = np.uint64(seed) * np.uint64(0xD1342543DE82EF95) + np.uint64(place + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits / 2.0**64 - 0.5


@inline_kernel
def leading_eigenvector(graph: Graph, size: int, volume: float, seed: int, space: Workspace) -> float:
    """Returns the eigenvalue, or 0 if it is plainly below 1."""
    diagonal, beside, mix = space.tridiagonal[0], space.tridiagonal[1], space.tridiagonal[2]
    for place in range(size):
        space.product[place], space.basis[0, place] = scramble(seed, place), 0
    done = 0
    for step in range(min(STEPS, size)):
        norm = 0.0
        for place in range(size):
            norm += space.product[place] * space.product[place]
        if norm < 1e-10:
            break
        beside[step] = math.sqrt(norm)
        diagonal[step], done = _step(graph, size, volume, step, beside[step], space), step + 1
        # A cut that pays for itself doubles with each step, so by now it would have shown.
        if done == 2 + int(math.log(size)) and _is_above(1.0, diagonal[:done], beside, mix):
            return 0.0
    eigenvalue = _top_of_tridiagonal(diagonal[:done], beside, mix)
    for place in range(size):
        space.vector[place] = 0
    for step in range(done):
        for place in range(size):
            space.vector[place] += mix[step] * space.basis[step + 1, place] * space.scale[place]
    return eigenvalue


@inline_kernel
def _step(graph: Graph, size: int, volume: float, step: int, norm: float, space: Workspace) -> float:
    """Put the product, scaled down by its `norm`, into the basis, make the next one, and return the diagonal entry."""
    degree, scale, scaled, product, basis, _ = space
    earlier, latest = basis[step], basis[step + 1]
    along_degrees = alpha = 0.0
    for place in range(size):
        latest[place] = product[place] / norm
        scaled[place] = latest[place] * scale[place]
        along_degrees += scaled[place] * degree[place]
    along_degrees /= volume
    for place in range(size):
        total = -along_degrees * degree[place]
        for tie in row(graph.starts, place):
            total += graph.weights[tie] * scaled[graph.neighbours[tie]]
        product[place] = total * scale[place]
        alpha += total * scaled[place]
    for place in range(size):
        product[place] -= alpha * latest[place] + norm * earlier[place]
    return alpha


@inline_kernel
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
