"""Holds the newest window against the boundaries as they stood, and forgets where it contradicts them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints
from graphtide.core.boundaries.evidence import TINY
from graphtide.core.boundaries.regions import pull_of
from graphtide.core.changes.history import Series
from graphtide.core.changes.onsets import find_shifts, find_silences, find_strays
from graphtide.core.graph import totals
from graphtide.stream.model.habit import Habit
from graphtide.stream.model.partition import Partition

SURE = 12.0  # nats of evidence for a change, at a sensitivity of 1
RESTLESS = 0.2  # of the margin, added for each unit of unrest
BOTH_ENDS = 1.5  # a tie inside a community is seen from both of its ends, which inflates the variance this much
MEDIAN_GAIN = 0.23  # of a step that is pure chance: half the median of chi-squared
MARKED = 0.2  # the least change in cohesion above chance that is worth forgetting for
UPHEAVAL = 1 / 3  # when this share of the communities change at once, a change in another is no surprise
UPHEAVAL_DISCOUNT = 0.25
LEAST_SWING = 0.02  # squared relative swing in a community's traffic that even the steadiest stream is granted
ABSENT = 9.0  # observations that a member must have missed before it is no longer listed
TELLING = 2.0  # observations expected of a member from which its silence says something
DIPS = np.linspace(0, 12, 25)  # in standard deviations
DESERTED = 0.75  # of its usual traffic: when members who brought this much are gone, a community is dead
PAUSE = 1.5  # times its longest earlier silence for which a community must be silent to die


class Doubt(NamedTuple):
    """How much it takes to believe in a change in this window."""

    margin: float  # nats
    unrest: float  # how many times more than by chance this stream moves between windows

    @property
    def bar(self) -> float:
        """Nats that a step in a community's series must gain."""
        return self.margin * (1 + RESTLESS * (self.unrest - 1))


def window_dispersion(series: Series, size: Floats, population: int) -> Floats:
    """The weight of one observation within a window, for each group."""
    total, squares = series.total.sum(axis=1) + TINY, series.squares.sum(axis=1) + TINY
    even = (series.total**2).sum(axis=1) / (np.maximum(size, 1) * population)
    return np.maximum(squares - even, 1e-3 * squares) / total  # type: ignore[no-any-return]


@dataclass
class Watch:
    unrest: Habit = field(default_factory=lambda: Habit(0.6))
    swing: Habit = field(default_factory=lambda: Habit(0.75))

    def review(self, partition: Partition, shares: Floats, pauses: Ints, sensitivity: float) -> Doubt:
        """`shares` are the nodes' parts of the newest window, and `pauses` each community's longest past silence."""
        doubt = Doubt(SURE / sensitivity, self.unrest.level(1.0))
        self._earlier = np.empty(0), np.empty(0), np.empty(0)
        if not partition.count:
            return doubt
        memory = partition.memory
        series = memory.survey(partition.labels, partition.count, memory.nodes.reach)
        size = totals(partition.labels, partition.count)
        dispersion = window_dispersion(series, size, memory.population)
        traffic = np.array(memory.traffic) * (np.arange(memory.length) < partition.lasted[:, None])
        volume = series.total.sum(axis=1) + TINY
        share = volume / (traffic.sum(axis=1) + TINY)
        chance = np.minimum(share * (1 - 1 / np.maximum(size, 1)), 1)

        self._count_absence(partition, shares)
        silent = self._bury_silent(partition, series.total / dispersion[:, None], traffic, pauses, doubt)

        shifts = find_shifts(series.inside, series.total)
        noise = BOTH_ENDS * dispersion
        marked = np.abs(shifts.after - shifts.before) > MARKED * (np.maximum(shifts.after, shifts.before) - chance)
        worth = np.where(marked & ~silent, shifts.gain / noise / doubt.bar, 0)
        upheaval = UPHEAVAL_DISCOUNT if np.count_nonzero(worth > 1) > max(UPHEAVAL * partition.count, 2) else 1
        shifted = np.flatnonzero(worth > upheaval)
        self._earlier = series.inside[:, 1:].sum(axis=1), series.total[:, 1:].sum(axis=1), noise

        pull = pull_of(series.inside.sum(axis=1) / volume, chance, share, size, memory.population)
        bar = upheaval * doubt.margin
        partition.shorten(
            find_strays(memory.history, partition.labels, memory.nodes.reach, pull, memory.population, bar)
        )
        partition.forget(shifted, shifts.span[shifted])
        return doubt

    def learn(self, partition: Partition) -> None:
        """Note how far cohesion moved in a way that the new boundaries do not explain. Real churn is not unrest."""
        inside, total, noise = self._earlier
        now = partition.memory.survey(partition.labels, partition.count, np.ones(partition.labels.size, np.int32))
        parts, wholes = (
            np.stack([new[: old.size, 0], old], axis=1) for new, old in ((now.inside, inside), (now.total, total))
        )
        if (compared := wholes.all(axis=1)).any():
            self.unrest.learn(np.median((find_shifts(parts, wholes).gain / noise)[compared]) / MEDIAN_GAIN)

    @staticmethod
    def _count_absence(partition: Partition, shares: Floats) -> None:
        """A silent member owes its usual traffic, as far as its community is awake."""
        nodes, labels, count = partition.memory.nodes, partition.labels, partition.count
        seen, usual = shares * partition.memory.tie_ends, nodes.usual * partition.memory.tie_ends
        overall = totals(labels, count, seen) / (totals(labels, count, usual) + TINY)
        # Those who were heard show how awake it is even if most have gone. Their first observation is a given.
        heard = totals(labels, count, np.maximum(seen - 1, 0)) / (totals(labels, count, usual * (seen > 0)) + 1)
        due = usual * partition.spread(np.maximum(overall, np.minimum(heard, 1)))
        # Where more members fall silent than chance explains, leaving is common and needs less proof.
        watched = (nodes.owed == 0) & (due > TELLING)
        by_chance = np.exp(-due[watched]).sum()
        leavers = np.count_nonzero(seen[watched] == 0) - by_chance - 2 * by_chance**0.5 - 1
        if leavers > 0:
            due[watched] += max(ABSENT - np.log(3 * np.count_nonzero(watched) / leavers), 0)
        nodes.owed += due
        nodes.owed[shares > 0] = 0

    def _bury_silent(self, partition: Partition, heard: Floats, traffic: Floats, pauses: Ints, doubt: Doubt) -> Bools:
        spans, missing = find_silences(heard, traffic)
        swing = self.swing.level(LEAST_SWING)
        # The likeliest way to hear nothing: a log-normal dip in the mean, then bad luck.
        surprise = (DIPS**2 / 2 + missing[:, None] / BOTH_ENDS * np.exp(-(np.log1p(swing) ** 0.5) * DIPS)).min(axis=1)
        silent = surprise > doubt.margin
        nodes = partition.memory.nodes
        gone, usual = (
            totals(partition.labels, partition.count, nodes.usual * mask) for mask in (nodes.owed > ABSENT, 1)
        )
        if (deserted := (gone > DESERTED * usual) & ~silent).any():
            spans[deserted] = np.maximum(find_shifts(np.minimum(heard, traffic), traffic).span, 1)[deserted]
        silent |= deserted
        if silent.any():
            silent &= spans > PAUSE * np.maximum(pauses, np.median(pauses))
        expected = heard[:, 1:].sum(axis=1) / (traffic[:, 1:].sum(axis=1) + TINY) * traffic[:, 0]
        if (telling := expected > 1).any():
            excess = ((heard[:, 0] - expected) ** 2 - 2 * expected)[telling] / expected[telling] ** 2
            self.swing.learn(2 * np.median(excess))
        if silent.any():
            partition.note_changes(partition.labels, np.flatnonzero(silent), spans[silent])
            partition.shorten(
                partition.spread(np.where(silent, spans, partition.memory.length), partition.memory.length)
            )
            partition.release(silent)
        return silent  # type: ignore[no-any-return]
