"""Holds the newest window against the boundaries as they stood, and forgets where it contradicts them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats
from graphtide.core.boundaries.evidence import TINY
from graphtide.core.boundaries.regions import pull_of
from graphtide.core.changes.history import Series
from graphtide.core.changes.onsets import find_shifts, find_strays
from graphtide.core.graph import totals
from graphtide.stream.model.doubt import BOTH_ENDS, SURE, Doubt
from graphtide.stream.model.habit import Habit, median
from graphtide.stream.model.partition import Partition
from graphtide.stream.model.silence import Vigil

MEDIAN_GAIN = 0.23  # of a step that is pure chance: half the median of chi-squared
MARKED = 0.2  # the least change in cohesion above chance that is worth forgetting for
UPHEAVAL = 1 / 3  # when this share of the communities change at once, a change in another is no surprise
UPHEAVAL_DISCOUNT = 0.25
RESURVEY = 0.01  # share of nodes that must have moved for the old boundaries' figures to be out of date


class Review(NamedTuple):
    """The communities as they stood before this window, by age."""

    series: Series
    noise: Floats


@dataclass
class Watch:
    unrest: Habit = field(default_factory=lambda: Habit(0.6))
    vigil: Vigil = field(default_factory=Vigil)

    def doubt(self, sensitivity: float) -> Doubt:
        return Doubt(SURE / sensitivity, self.unrest.level(1.0))

    def review(self, partition: Partition, shares: Floats, granted: Floats, doubt: Doubt) -> Review | None:
        """`shares` are the nodes' parts of the newest window, and `granted` each community's allowed silence."""
        self.vigil.count_absence(partition, shares)
        if not partition.count:
            return None
        memory = partition.memory
        series = memory.survey(partition.labels, partition.count, memory.nodes.reach)
        size = totals(partition.labels, partition.count)
        dispersion = series.dispersion(size, memory.population)
        traffic = memory.traffic_within(partition.lasted)
        volume = series.total.sum(axis=1) + TINY
        share = volume / (traffic.sum(axis=1) + TINY)
        chance = np.minimum(share * (1 - 1 / np.maximum(size, 1)), 1)
        dead = self.vigil.bury(partition, series.total, traffic, dispersion, granted, doubt)

        shifts, noise = find_shifts(series.inside, series.total), BOTH_ENDS * dispersion
        marked = np.abs(shifts.after - shifts.before) > MARKED * (np.maximum(shifts.after, shifts.before) - chance)
        worth = np.where(marked & ~dead, shifts.gain / noise / doubt.bar, 0)
        partition.upheaval = int(np.count_nonzero(worth > 1)) > max(UPHEAVAL * partition.count, 2)
        needed = UPHEAVAL_DISCOUNT if partition.upheaval else 1.0

        pull = pull_of(series.inside.sum(axis=1) / volume, chance, share, size, memory.population)
        bar = needed * doubt.margin
        partition.shorten(find_strays(memory.history, partition.labels, partition.spans, pull, memory.population, bar))
        partition.forget(np.flatnonzero(worth > needed), shifts.span[worth > needed])
        return Review(series, noise)

    def learn(self, review: Review, partition: Partition) -> None:
        """Note how far cohesion moved in a way that the new boundaries do not explain. Real churn is not unrest."""
        old = new = review.series
        labels, count = partition.labels, review.noise.size
        if np.count_nonzero(labels != partition.memory.nodes.home) > RESURVEY * labels.size:
            new = partition.memory.survey(labels, partition.count, np.ones(labels.size, np.int32))
        parts = np.column_stack([new.inside[:count, 0], old.inside[:, 1:].sum(axis=1)])
        wholes = np.column_stack([new.total[:count, 0], old.total[:, 1:].sum(axis=1)])
        if (compared := wholes.all(axis=1)).any():
            self.unrest.learn(median((find_shifts(parts, wholes).gain / review.noise)[compared]) / MEDIAN_GAIN)
