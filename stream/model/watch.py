"""Holds the newest window against the boundaries as they stood, and forgets where it contradicts them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Ints
from graphtide.core.boundaries.evidence import TINY
from graphtide.core.boundaries.regions import Pull, empty_pull, set_pull
from graphtide.core.changes.history import Series
from graphtide.core.changes.onsets import find_shift, find_strays, step_gain
from graphtide.core.compiled import tight
from graphtide.core.graph import sum_of, totals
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
        dead = self.vigil.bury(partition, series.total, traffic, dispersion, granted, doubt)

        review, pull = Review(series, BOTH_ENDS * dispersion), empty_pull(size.size)
        worth, spans = np.empty(size.size), np.empty(size.size, np.int64)
        _weigh_shifts(review, traffic, size, max(memory.population, 1), doubt.bar, pull, worth, spans)
        worth[dead] = 0
        partition.upheaval = int(np.count_nonzero(worth > 1)) > max(UPHEAVAL * partition.count, 2)
        needed = UPHEAVAL_DISCOUNT if partition.upheaval else 1.0

        bar, shifted = needed * doubt.margin, (worth > needed).nonzero()[0]
        partition.shorten(find_strays(memory.history, partition.labels, partition.spans, pull, memory.population, bar))
        partition.forget(shifted, spans[shifted])
        return review

    def learn(self, review: Review, partition: Partition) -> None:
        """Note how far cohesion moved in a way that the new boundaries do not explain. Real churn is not unrest."""
        new, labels = review.series, partition.labels
        if np.count_nonzero(labels != partition.memory.nodes.home) > RESURVEY * labels.size:
            new = partition.memory.survey(labels, partition.count, np.ones(labels.size, np.int32))
        gains = np.empty(review.noise.size)
        if compared := _newest_steps(review, new, gains):
            self.unrest.learn(median(gains[:compared]) / MEDIAN_GAIN)


@tight
def _weigh_shifts(
    review: Review, traffic: Floats, size: Floats, population: int, bar: float, pull: Pull, worth: Floats, spans: Ints
) -> None:
    """Fill in each community's pull, and the span of the step in its cohesion and its gain over the `bar`."""
    inside, total = review.series.inside, review.series.total
    for label in range(size.size):
        volume = sum_of(total[label]) + TINY
        share = volume / (sum_of(traffic[label]) + TINY)
        chance = min(share * (1 - 1 / max(size[label], 1.0)), 1.0)
        set_pull(pull, label, sum_of(inside[label]) / volume, chance, share, size[label] / population)
        spans[label], gain, before, after = find_shift(inside[label], total[label])
        marked = abs(after - before) > MARKED * (max(after, before) - chance)
        worth[label] = gain / review.noise[label] / bar if marked else 0.0


@tight
def _newest_steps(review: Review, new: Series, gains: Floats) -> int:
    """List what the step from the old windows to the newest gains, where both have ties, and return how many do."""
    old, compared = review.series, 0
    for label in range(gains.size):
        whole, earlier_whole = new.total[label, 0], sum_of(old.total[label, 1:])
        if whole > 0 and earlier_whole > 0:
            gain = step_gain(new.inside[label, 0], whole, sum_of(old.inside[label, 1:]), earlier_whole)
            gains[compared] = max(gain, 0.0) / review.noise[label]
            compared += 1
    return compared
