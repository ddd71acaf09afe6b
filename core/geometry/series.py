"""The geometry of a series of graphs: adjacency matrices in, adjacency matrices out."""

from typing import Protocol

import numpy as np

from graphtide.core.arrays import Floats
from graphtide.core.errors import InputError
from graphtide.core.geometry import log_euclidean
from graphtide.core.geometry.graphs import BIAS, to_graph, to_point
from graphtide.core.geometry.matrices import Path


class Geometry(Protocol):
    """What the modules `affine_invariant`, `log_euclidean` and `linear` each offer."""

    def distance(self, start: Floats, end: Floats) -> float: ...
    def geodesic(self, start: Floats, end: Floats, times: Floats) -> Floats: ...
    def mean(self, points: Floats, weights: Floats | None = None) -> Floats: ...
    def regress(self, points: Floats, times: Floats, weights: Floats | None = None) -> Path: ...


def interpolate(
    graphs: Floats, times: Floats, when: Floats, geometry: Geometry = log_euclidean, bias: float = BIAS
) -> Floats:
    """The graphs at `when`, on the piecewise geodesic through a stack (T, n, n) taken at rising `times`.

    Before the first time and after the last, the nearest piece is extrapolated.

    >>> pair = np.array([[0, 1], [1, 0]])
    >>> interpolate(np.array([pair, 4 * pair]), np.array([0, 2]), np.array([1, 3]))[:, 0, 1].round(3).tolist()
    [2.0, 8.0]
    """
    if len(times) != len(graphs) or len(times) < 2 or (np.diff(times) <= 0).any():
        raise InputError("interpolation needs at least two graphs, each with a time later than the one before")
    points = to_point(graphs, bias)
    pieces = np.clip(np.searchsorted(times, when, side="right") - 1, 0, len(times) - 2)
    path = np.empty((len(when), *points.shape[1:]))
    for piece in np.unique(pieces):
        along = (when[pieces == piece] - times[piece]) / (times[piece + 1] - times[piece])
        path[pieces == piece] = geometry.geodesic(points[piece], points[piece + 1], along)
    return to_graph(path, bias)


def mean_graph(graphs: Floats, geometry: Geometry = log_euclidean, bias: float = BIAS) -> Floats:
    """The graph with the least sum of squared distances to those of a stack (T, n, n).

    >>> pair = np.array([[0, 1], [1, 0]])
    >>> mean_graph(np.array([pair, 4 * pair]))[0, 1].round(3).item()
    2.0
    """
    return to_graph(geometry.mean(to_point(graphs, bias)), bias)


def trend(
    graphs: Floats, times: Floats, when: Floats, geometry: Geometry = log_euclidean, bias: float = BIAS
) -> Floats:
    """The graphs at `when`, on the least-squares geodesic of a stack (T, n, n) taken at `times`.

    >>> pair = np.array([[0, 1], [1, 0]])
    >>> trend(np.array([pair, 2 * pair, 4 * pair]), np.arange(3), np.array([4]))[0, 0, 1].round(3).item()
    16.0
    """
    return to_graph(geometry.regress(to_point(graphs, bias), times)(when), bias)


def speeds(graphs: Floats, times: Floats, geometry: Geometry = log_euclidean, bias: float = BIAS) -> Floats:
    """d(Rᵢ, Rᵢ₊₁) / (tᵢ₊₁ − tᵢ), of shape (T−1,), along a stack (T, n, n).

    >>> pair = np.array([[0, 1], [1, 0]])
    >>> speeds(np.array([pair, pair, np.e * pair]), np.arange(3)).round(3).tolist()
    [0.0, 1.0]
    """
    points = to_point(graphs, bias)
    distances: Floats = np.array(list(map(geometry.distance, points[:-1], points[1:])))
    return distances / np.diff(times)
