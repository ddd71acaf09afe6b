"""Members and communities that have stopped. Silence counts only as far as their usual traffic makes it unlikely."""

from dataclasses import dataclass, field

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.boundaries.evidence import TINY
from graphtide.core.boundaries.regions import disconnected
from graphtide.core.changes.onsets import find_shifts, find_silences
from graphtide.core.graph import NOWHERE, per_node, totals
from graphtide.stream.model.doubt import BOTH_ENDS, Doubt
from graphtide.stream.model.habit import Habit, median
from graphtide.stream.model.partition import Partition

ABSENT = 9.0  # ties that a member must have missed before it is no longer listed
TELLING = 2.0  # ties expected of a member from which its silence says something
ODDS = 2.0  # that a silent member has left, from which it is no longer listed where leaving is common
LEAST_SWING = 0.15  # standard deviation of a community's log traffic that even the steadiest stream is granted
SWING_PER_MEDIAN = 1.8  # 1.5 would fit a normal law; cycles have deeper troughs
DIPS = np.linspace(0, 12, 25)  # in standard deviations
DESERTED = 0.75  # of its usual traffic: when members who brought this much are gone, a community is dead


def present(partition: Partition, homes: Nodes, listed_before: Nodes) -> Nodes:
    """`homes` without the members that are absent, and without those that only an absent one tied to the rest.

    A community that is asleep lists no one new.
    """
    memory, count = partition.memory, partition.count
    absent = (memory.nodes.owed > ABSENT) & (homes != NOWHERE)
    if partition.asleep.any():
        was_listed = np.append(listed_before != NOWHERE, np.zeros(homes.size - listed_before.size, np.bool_))
        absent |= per_node(partition.asleep, homes, False) & ~(was_listed & (homes == partition.labels))
    if not absent.any():
        return homes
    bereft = per_node(~partition.asleep & (totals(homes[absent], count) > 0), homes, False)
    listed = np.where(absent, NOWHERE, homes)
    return np.where(disconnected(memory.graph, np.where(bereft, listed, NOWHERE), count), NOWHERE, listed)


def _surprise(heard: Floats, expected: Floats, swing: float) -> Floats:
    """In nats, of the likeliest way to hear so little: a log-normal dip in the mean, then bad luck."""
    heard = heard[:, None] + TINY
    mean = np.maximum(expected[:, None] * np.exp(-swing * DIPS), heard)
    return (DIPS**2 / 2 + (mean - heard - heard * np.log(mean / heard)) / BOTH_ENDS).min(axis=1)  # type: ignore[no-any-return]


@dataclass
class Vigil:
    swing: Habit = field(default_factory=lambda: Habit(0.75))
    leaving: Habit = field(default_factory=lambda: Habit(0.6))  # share of members that leave in a window

    def count_absence(self, partition: Partition, shares: Floats) -> None:
        """A silent member owes its usual ties, as far as its community is awake."""
        nodes, count = partition.memory.nodes, partition.count
        members = np.flatnonzero(partition.labels >= 0)
        labels = partition.labels[members]
        seen, usual = (values[members] * partition.memory.tie_ends for values in (shares, nodes.usual))
        overall = totals(labels, count, seen) / (totals(labels, count, usual) + TINY)
        # Those who were heard show how awake it is even if most have gone. Their first tie is a given.
        heard = totals(labels, count, np.maximum(seen - 1, 0)) / (totals(labels, count, usual * (seen > 0)) + 1)
        due = usual * np.maximum(overall, np.minimum(heard, 1))[labels]
        # Where more members fall silent than chance explains, leaving is common and needs less proof.
        heard_last = nodes.owed[members] == 0
        watched = heard_last & (due > TELLING)
        by_chance = np.exp(-due[watched]).sum()
        if telling := np.count_nonzero(watched):
            leavers = np.count_nonzero(seen[watched] == 0) - by_chance
            leaving = self.leaving.level(max((leavers - 2 * by_chance**0.5 - 1) / telling, TINY))
            due[heard_last] += max(ABSENT + np.log(leaving / ODDS), 0)
            self.leaving.learn(leavers / telling)
        nodes.owed[members] += due
        nodes.owed[shares > 0] = 0

    def bury(
        self, partition: Partition, volumes: Floats, traffic: Floats, dispersion: Floats, granted: Floats, doubt: Doubt
    ) -> Bools:
        """Release the communities that have died, and return which.

        `volumes` and `traffic` are each community's weight and the graph's, by age. `granted` are the
        windows for which each may be silent all the same.
        """
        heard, nodes = volumes / dispersion[:, None], partition.memory.nodes
        spans, faint, expected = find_silences(heard, traffic)
        dead = _surprise(faint, expected, self.swing.level(LEAST_SWING)) > doubt.margin * doubt.wariness
        self._learn_swing(heard, traffic)
        gone = totals(partition.labels, partition.count, nodes.usual * (nodes.owed > ABSENT))
        deserted = ~dead & (gone > DESERTED * totals(partition.labels, partition.count, nodes.usual))
        if not (dead.any() or deserted.any()):
            return dead
        spans = np.where(deserted, np.maximum(find_shifts(volumes, traffic).span, 1), spans)
        dead = (dead | deserted) & (spans > granted)
        partition.note_changes(partition.labels, dead, spans)
        partition.forget(np.flatnonzero(dead), spans[dead])
        partition.release(dead)
        return dead

    def _learn_swing(self, heard: Floats, traffic: Floats) -> None:
        expected = heard[:, 1:].sum(axis=1) / (traffic[:, 1:].sum(axis=1) + TINY) * traffic[:, 0]
        if (telling := expected > 1).any():
            off = np.log((heard[telling, 0] + 1) / (expected[telling] + 1))
            self.swing.learn(SWING_PER_MEDIAN * max(median(off**2 - 1 / expected[telling]), 0.0) ** 0.5)
