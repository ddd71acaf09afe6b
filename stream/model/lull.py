"""Pools nearly empty windows, so that a night, a weekend or an outage does not wear the memory away."""

from dataclasses import dataclass, field

import numpy as np

from graphtide.core.arrays import Nodes
from graphtide.stream.model.habit import Habit
from graphtide.stream.model.snapshots import Edges

LULL = 0.15  # of the usual number of events, below which a window waits for the next
LONGEST = 8  # windows in a pool


@dataclass
class Lull:
    usual: Habit = field(default_factory=lambda: Habit(0.75))
    pooled: list[np.ndarray] = field(default_factory=list)  # sources, targets and weights, if there are any
    windows: int = 0

    def pool(self, edges: Edges, may_wait: bool) -> Edges | None:
        """The edges to weigh now, those that waited included, or None if they all wait."""
        if self.pooled:
            sources, targets, weights = self.pooled
            edges = np.append(sources, edges[0]), np.append(targets, edges[1]), np.append(weights, edges[2])
        self.windows += 1
        if may_wait and edges[0].size < LULL * self.usual.level(0.0) and self.windows < LONGEST:
            self.pooled = list(edges)
            return None
        self.pooled, self.windows = [], 0
        self.usual.learn(edges[0].size)
        return edges

    def mentioned(self) -> list[Nodes]:
        return self.pooled[:2]

    def renumber(self, new_number: Nodes) -> None:
        self.pooled[:2] = [new_number[nodes] for nodes in self.mentioned()]
