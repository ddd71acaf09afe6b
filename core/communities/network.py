"""A weighted graph with each node's sums."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Nodes
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.edges import EdgeList, later_end, rows_of
from graphtide.core.graph import Graph, among
from graphtide.core.memory import CACHED_NODES, prefetch

TINY = 1e-12


class Strengths(NamedTuple):
    degree: Floats
    squares: Floats  # of its weights
    around: Floats  # Σw·k, over its neighbours
    active: Nodes  # those with a tie
    population: int  # their number
    total: float  # Σk
    loops: float  # Σk²/Σk: what chance would give them, if nodes could be tied to themselves


@dataclass(eq=False)
class Network:
    edges: EdgeList
    strengths: Strengths

    def __post_init__(self) -> None:
        self.degree, self.squares, _, _, self.population, self.total, _ = self.strengths

    @classmethod
    def of(cls, edges: EdgeList, nodes: int) -> "Network":
        (degree, squares, around), active = np.zeros((3, nodes)), np.empty(nodes + 1, np.int32)
        count, total, loops = _sum_by_node(edges, degree, squares, around, active)
        return cls(edges, Strengths(degree, squares, around, active[:count], count, total, loops))

    @cached_property
    def graph(self) -> Graph:
        return rows_of(self.edges, np.ones(self.degree.size, np.bool_))

    def among(self, members: Nodes) -> "Network":
        """The members, which are in rising order, numbered from 0. Their sums are still those in the whole graph."""
        owner, ties = self.graph.ties_of(members)
        others = self.graph.neighbours[ties]
        places = members.searchsorted(others)
        is_kept = among(others, members) & (owner < places)
        lows, highs = (end[is_kept].astype(np.uint32) for end in (owner, places))
        degree, squares, around = (column[members] for column in self.strengths[:3])
        active = np.flatnonzero(degree).astype(np.int32)
        strengths = self.strengths._replace(degree=degree, squares=squares, around=around, active=active)
        return Network(EdgeList(lows, highs, self.graph.weights[ties[is_kept]]), strengths)


@inline_kernel
def _read(edges: EdgeList, tie: int, one: Floats, other: Floats) -> tuple[int, int, float]:
    """A tie, for a loop that looks the higher ends up in two arrays."""
    if one.size > CACHED_NODES:
        prefetch(one, later_end(edges, tie))
        prefetch(other, later_end(edges, tie))
    return edges.lows[tie], edges.highs[tie], np.float64(edges.weights[tie])


@no_alloc_kernel
def _sum_by_node(
    edges: EdgeList, degree: Floats, squares: Floats, around: Floats, active: Nodes
) -> tuple[int, float, float]:
    for tie in range(edges.weights.size):
        low, high, weight = _read(edges, tie, degree, squares)
        degree[low] += weight
        degree[high] += weight
        squares[low] += weight * weight
        squares[high] += weight * weight
    for tie in range(edges.weights.size):
        low, high, weight = _read(edges, tie, degree, around)
        around[low] += weight * degree[high]
        around[high] += weight * degree[low]
    count, total, products = 0, TINY, 0.0
    for node in range(degree.size):
        active[count] = node
        count, total, products = count + (degree[node] > 0), total + degree[node], products + degree[node] ** 2
    return count, total, products / total
