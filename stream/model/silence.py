"""Members and communities that have stopped. Silence counts only as far as their usual traffic makes it unlikely."""

import math
from dataclasses import dataclass, field

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints, Nodes, Weights
from graphtide.core.boundaries.evidence import TINY
from graphtide.core.boundaries.pieces import disconnected
from graphtide.core.changes.onsets import find_shifts, find_silence
from graphtide.core.compiled import tight
from graphtide.core.graph import NOWHERE, per_node, sum_of, totals
from graphtide.stream.model.doubt import BOTH_ENDS, Doubt
from graphtide.stream.model.habit import Habit, median
from graphtide.stream.model.partition import Partition

ABSENT = 9.0  # ties that a member must have missed before it is no longer listed
TELLING = 2.0  # ties expected of a member from which its silence says something
ODDS = 2.0  # that a silent member has left, from which it is no longer listed where leaving is common
LEAST_SWING = 0.15  # standard deviation of a community's log traffic that even the steadiest stream is granted
SWING_PER_MEDIAN = 1.8  # 1.5 would fit a normal law; cycles have deeper troughs
DIPS, DIP_STEP = 25, 0.5  # depths of a dip that are tried, and the standard deviations between them
DESERTED = 0.75  # of its usual traffic: when members who brought this much are gone, a community is dead


def present(partition: Partition, homes: Nodes, listed_before: Nodes) -> Nodes:
    """`homes` without the members that are absent, and without those that only an absent one tied to the rest.

    A community that is asleep lists no one new.
    """
    memory, count = partition.memory, partition.count
    absent = (memory.nodes.owed > ABSENT) & (homes != NOWHERE)
    if np.count_nonzero(partition.asleep):
        was_listed = np.append(listed_before != NOWHERE, np.zeros(homes.size - listed_before.size, np.bool_))
        absent |= per_node(partition.asleep, homes, False) & ~(was_listed & (homes == partition.labels))
    if not np.count_nonzero(absent):
        return homes
    bereft = per_node(~partition.asleep & (totals(homes[absent], count) > 0), homes, False)
    listed = np.where(absent, NOWHERE, homes)
    return np.where(disconnected(memory.graph, np.where(bereft, listed, NOWHERE), count), NOWHERE, listed)


@dataclass
class Vigil:
    swing: Habit = field(default_factory=lambda: Habit(0.75))
    leaving: Habit = field(default_factory=lambda: Habit(0.6))  # share of members that leave in a window

    def count_absence(self, partition: Partition, shares: Floats) -> None:
        """A silent member owes its usual ties, as far as its community is awake."""
        nodes, labels, due = partition.memory.nodes, partition.labels, np.zeros(shares.size)
        _find_dues(labels, shares, nodes.usual, partition.memory.tie_ends, np.zeros((partition.count, 4)), due)
        # Where more members fall silent than chance explains, leaving is common and needs less proof.
        telling, silent, by_chance = _count_silent(shares, nodes.owed, due)
        head_start = 0.0
        if telling:
            leavers = silent - by_chance
            leaving = self.leaving.level(max((leavers - 2 * by_chance**0.5 - 1) / telling, TINY))
            head_start = max(ABSENT + math.log(leaving / ODDS), 0.0)
            self.leaving.learn(leavers / telling)
        _charge(labels, shares, due, head_start, nodes.owed)

    def bury(
        self, partition: Partition, volumes: Floats, traffic: Floats, dispersion: Floats, granted: Floats, doubt: Doubt
    ) -> Bools:
        """Release the communities that have died, and return which.

        `volumes` and `traffic` are each community's weight and the graph's, by age. `granted` are the
        windows for which each may be silent all the same.
        """
        heard, nodes, count = volumes / dispersion[:, None], partition.memory.nodes, partition.count
        spans, surprise, swings = np.empty(count, np.int64), np.empty(count), np.empty(count)
        _weigh_silences(heard, traffic, self.swing.level(LEAST_SWING), spans, surprise)
        if telling := _newest_swings(heard, traffic, swings):
            self.swing.learn(SWING_PER_MEDIAN * max(median(swings[:telling]), 0.0) ** 0.5)
        dead = surprise > doubt.margin * doubt.wariness
        deserted = totals(partition.labels, count, nodes.usual * ((nodes.owed > ABSENT) - DESERTED)) > 0
        if not np.count_nonzero(dead | deserted):
            return dead
        spans = np.where(deserted & ~dead, np.maximum(find_shifts(volumes, traffic).span, 1), spans)
        dead = (dead | deserted) & (spans > granted)
        partition.note_changes(partition.labels, dead, spans)
        partition.forget(np.flatnonzero(dead), spans[dead])
        partition.release(dead)
        return dead


@tight
def _find_dues(labels: Nodes, shares: Floats, usual: Floats, tie_ends: int, sums: Floats, due: Floats) -> None:
    """The ties that were expected of each member in this window."""
    seen, expected, repeats, expected_of_heard = sums[:, 0], sums[:, 1], sums[:, 2], sums[:, 3]
    for node in range(labels.size):
        label, ties, usual_ties = labels[node], shares[node] * tie_ends, usual[node] * tie_ends
        if label != NOWHERE:
            seen[label] += ties
            expected[label] += usual_ties
            # Those who were heard show how awake it is even if most have gone. Their first tie is a given.
            repeats[label] += max(ties - 1, 0.0)
            expected_of_heard[label] += usual_ties * (ties > 0)
    for node in range(labels.size):
        label = labels[node]
        if label != NOWHERE:
            overall, heard = seen[label] / (expected[label] + TINY), repeats[label] / (expected_of_heard[label] + 1)
            due[node] = usual[node] * tie_ends * max(overall, min(heard, 1.0))


@tight
def _count_silent(shares: Floats, owed: Weights, due: Floats) -> tuple[int, int, float]:
    """The members heard last time whose silence would say something, how many are silent, and how many by chance."""
    telling, silent, by_chance = 0, 0, 0.0
    for node in range(due.size):
        if due[node] > TELLING and owed[node] == 0:
            telling += 1
            silent += shares[node] == 0
            by_chance += math.exp(-due[node])
    return telling, silent, by_chance


@tight
def _charge(labels: Nodes, shares: Floats, due: Floats, head_start: float, owed: Weights) -> None:
    for node in range(labels.size):
        added = due[node] + head_start * ((owed[node] == 0) & (labels[node] != NOWHERE))
        owed[node] = 0.0 if shares[node] > 0 else owed[node] + added


@tight
def _weigh_silences(heard: Floats, traffic: Floats, swing: float, spans: Ints, surprise: Floats) -> None:
    """The surprise is in nats, of the likeliest way to hear so little: a log-normal dip in the mean, then bad luck."""
    for label in range(spans.size):
        spans[label], faint, expected = find_silence(heard[label], traffic[label])
        faint, surprise[label] = faint + TINY, math.inf
        for step in range(DIPS if expected else 1):
            dip = step * DIP_STEP
            mean = max(expected * math.exp(-swing * dip), faint)
            bad_luck = (mean - faint - faint * math.log(mean / faint)) / BOTH_ENDS
            surprise[label] = min(surprise[label], dip * dip / 2 + bad_luck)


@tight
def _newest_swings(heard: Floats, traffic: Floats, swings: Floats) -> int:
    """List the squared log of heard over expected, less chance's part, where it says something. Returns how many."""
    telling = 0
    for label in range(swings.size):
        expected = sum_of(heard[label, 1:]) / (sum_of(traffic[label, 1:]) + TINY) * traffic[label, 0]
        if expected > 1:
            off = math.log((heard[label, 0] + 1) / (expected + 1))
            swings[telling] = off * off - 1 / expected
            telling += 1
    return telling
