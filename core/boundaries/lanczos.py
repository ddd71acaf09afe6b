"""The second eigenvector of one region, in a few steps from a first guess."""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Weights
from graphtide.core.compiled import inner, tight
from graphtide.core.graph import Graph, row

STEPS = 14
GLANCE = 0.6  # steps per e-fold of members after which a real cut would have begun to show
SMALL = 40  # members up to which all steps cost next to nothing
PLAIN = 0.55  # an eigenvalue above this is followed up even if noise could explain it
REGULARISER = 0.25  # mean degrees added to each degree, which keeps the eigenvector off dangling trees


class Room(NamedTuple):
    scale: Floats
    scaled: Floats
    product: Floats
    basis: Weights
    tridiagonal: Floats  # its diagonal, the entries beside that, and its eigenvector


def room_for(size: int) -> Room:
    basis, tridiagonal = np.empty((STEPS + 1, size), np.float32), np.empty((3, STEPS + 1))
    return Room(np.empty(size), np.empty(size), np.empty(size), basis, tridiagonal)


@inner
def scramble(seed: int, place: int) -> float:
    """A first guess from −½ to ½, by SplitMix64. NumPy's generators are slow to seed, and change between versions."""
    bits = np.uint64(seed) * np.uint64(0xD1342543DE82EF95) + np.uint64(place + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits / 2.0**64 - 0.5


@tight
def fill_with_noise(guesses: Floats, seed: int) -> None:
    for place in range(guesses.size):
        guesses[place] = scramble(seed, place)


@inner
def second_eigenvector(graph: Graph, degree: Floats, volume: float, vector: Floats, room: Room) -> bool:
    """Lanczos on S (A − k kᵀ / volume) S, where S scales by the root of the regularised degree.

    Gives up early, and returns False, if the thresholded rank is plainly 1. The noise edge is then twice the
    tridiagonal's off-diagonal.
    """
    size, (scale, _, product, basis, tridiagonal) = vector.size, room
    diagonal, beside, mix = tridiagonal[0], tridiagonal[1], tridiagonal[2]
    for place in range(size):
        scale[place] = 1 / math.sqrt(degree[place] + REGULARISER * volume / size)
        product[place] = vector[place] * degree[place] * scale[place]
        basis[0, place] = 0
    done, glance, promising = 0, int(GLANCE * math.log(size)) + 2, True
    for step in range(min(STEPS, size - 1)):
        norm = 0.0
        for place in range(size):
            norm += product[place] * product[place]
        if norm < 1e-14:
            break
        beside[step] = math.sqrt(norm)
        diagonal[step], done = _step(graph, degree, volume, step, beside[step], room), step + 1
        if done == glance and size > SMALL and _is_above(min(2 * beside[step], PLAIN), diagonal[:done], beside, mix):
            promising = False
            break
    _top_of_tridiagonal(diagonal[:done], beside, mix)
    for place in range(size):
        vector[place] = 0
    for step in range(done):
        weight, direction = mix[step], basis[step + 1]
        for place in range(size):
            vector[place] += weight * direction[place] * scale[place]
    return promising


@inner
def _step(graph: Graph, degree: Floats, volume: float, step: int, norm: float, room: Room) -> float:
    """Put the product, scaled down by its `norm`, into the basis, make the next one, and return the diagonal entry."""
    size, (scale, scaled, product, basis, _) = degree.size, room
    earlier, latest = basis[step], basis[step + 1]
    for place in range(size):
        latest[place] = product[place] / norm
        scaled[place] = latest[place] * scale[place]
    along_degrees = alpha = 0.0
    for place in range(size):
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


@inner
def _is_above(level: float, diagonal: Floats, beside: Floats, minors: Floats) -> bool:
    """Whether the level is above all eigenvalues of the tridiagonal, as it is if all trailing minors are positive."""
    minor, coupled, lowest = 1.0, 0.0, 1.0
    minors[diagonal.size] = minor
    for at in range(diagonal.size - 1, -1, -1):
        minor, coupled = (level - diagonal[at]) * minor - coupled, beside[at] * beside[at] * minor
        minors[at], lowest = minor, min(lowest, minor)
    return lowest > 0


@inner
def _top_of_tridiagonal(diagonal: Floats, beside: Floats, vector: Floats) -> None:
    """The top eigenvector, by bisection. LAPACK would cost seconds of compiling."""
    low, high = -2.0, 2.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (low, middle) if _is_above(middle, diagonal, beside, vector) else (middle, high)
    _is_above(high, diagonal, beside, vector)
    for at in range(diagonal.size):
        vector[at] = vector[at - 1] * beside[at] * vector[at + 1] / vector[at] if at else 1.0
