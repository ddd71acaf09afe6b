"""What one graph says about one partition. Each part is worked out when it is first asked for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Nodes
from graphtide.core.communities.model import Fit, count_of, fit
from graphtide.core.communities.moves import Inertia, Preferences, Rates, in_doubt, preferences, relax
from graphtide.core.communities.network import Network
from graphtide.core.communities.rank import find_cuts
from graphtide.core.communities.separation import NO_SEPARATION, Separation, neighbours, separate
from graphtide.core.edges import rows_of
from graphtide.core.graph import NOWHERE, Graph, totals

FEW = 4  # times fewer than all nodes
MANY_TIES = 10_000  # below which making all rows once is quicker than making a few for each survey
ALIKE = 0.05  # of a community's members, who are too few to give it another rank
HYSTERESIS = 1.25  # on the odds of closeness, either way, so that a merge and a split do not take turns


class Criteria(NamedTuple):
    resolution: float  # the odds of the closeness at which two sets are as much one as two
    min_size: int
    margin: float  # nats that a new boundary or member must gain beyond its cost
    background: float = np.inf  # as it was at the last fit

    @property
    def merge_above(self) -> float:
        return self.resolution / (self.resolution + 1 / HYSTERESIS)

    @property
    def split_below(self) -> float:
        return self.resolution / (self.resolution + HYSTERESIS)


class Halves(NamedTuple):
    """The best cut of each community. Community c has the labels 2c and 2c + 1."""

    labels: Nodes
    separation: Separation
    is_real: Bools  # whether the rank is above 1, and the cut gains more than it costs


@dataclass(frozen=True)
class Survey:
    network: Network
    labels: Nodes
    criteria: Criteria
    seed: int  # of the first guesses at eigenvectors

    def of(self, labels: Nodes) -> "Survey":
        return self if np.array_equal(labels, self.labels) else replace(self, labels=labels, seed=self.seed + 1)

    def stands_for(self, other: "Survey") -> bool:
        """Whether each community is so nearly the same that questions about whole ones need not be asked again."""
        if other is self or other.network is not self.network or other.count != self.count:
            return other is self
        has_moved = np.flatnonzero((other.labels != self.labels) & (self.network.degree > 0))
        moved = totals(np.concatenate([other.labels[has_moved], self.labels[has_moved]]), self.count)
        return bool((moved <= ALIKE * self.model.size).all())

    @cached_property
    def count(self) -> int:
        return count_of(self.labels)

    @cached_property
    def model(self) -> Fit:
        return fit(self.network, self.labels, self.count)

    @cached_property
    def rates(self) -> Rates:
        return Rates.of(self.network, self.model)

    @cached_property
    def doubts(self) -> Bools:
        return in_doubt(self.network, self.labels, self.model, self.rates)

    @cached_property
    def _rows(self) -> tuple[Graph, Bools]:
        """Rows, and who has one: everyone, unless the graph is large and few are in doubt."""
        if self.network.edges.lows.size < MANY_TIES or FEW * np.count_nonzero(self.doubts) > self.network.population:
            return self.network.graph, np.ones(self.labels.size, np.bool_)
        return rows_of(self.network.edges, self.doubts), self.doubts

    def relaxed(self, movable: Bools, inertia: Inertia) -> Nodes:
        rows, has_row = self._rows
        return relax(self.network, rows, self.labels, self.rates, movable & has_row, self.doubts, inertia)

    @cached_property
    def preferences(self) -> Preferences:
        return preferences(self.network, self._rows[0], self.labels, self.rates, self.doubts)

    @cached_property
    def neighbours(self) -> Separation:
        return neighbours(self.network, self.labels, self.model, self.criteria.background)

    @cached_property
    def halves(self) -> Halves:
        network, whole, min_size = self.network, self.model, self.criteria.min_size
        cuts = find_cuts(network, self.labels, whole, min_size, self.seed)
        labels = np.where(self.labels == NOWHERE, self.labels, 2 * self.labels + cuts.side)
        if not cuts.side.any():
            return Halves(labels, NO_SEPARATION, np.zeros(self.count, np.bool_))
        parts, first = fit(network, labels, 2 * self.count), np.arange(0, 2 * self.count, 2, dtype=np.int32)
        between = np.maximum(whole.inside - parts.inside[::2] - parts.inside[1::2], 0) / 2
        separation = separate(network, parts, first, first + 1, between, whole)
        is_real = (cuts.eigenvalue > 1) & (separation.gain > separation.cost + self.criteria.margin)
        return Halves(labels, separation, is_real & (np.minimum(parts.size[::2], parts.size[1::2]) >= min_size))

    @property
    def parting(self) -> Bools:
        """Which communities are two."""
        _, separation, is_real = self.halves
        return is_real & (separation.closeness < self.criteria.split_below) if is_real.any() else is_real
