"""The null model: how likely each tie of a step was, given the pair's own past and how busy its ends are.

A pair meets by chance, in proportion to its ends' activity and its community's density, or by habit. The strength of
habit is learned from the stream, for each class of pairs that were last seen as long ago and as often.
"""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bytes, Floats, Ints, Nodes, Weights
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.graph import NOWHERE
from graphtide.core.memory import AHEAD, prefetch
from graphtide.core.pairs import Pairs, ends
from graphtide.core.rings.habits import LEAD_UNIT, NEW, RETENTION, STEP_UNIT, Matches, Ties, TieTable

USUAL_TIES = 4.0  # a node's usual activity weighs as much as this many ties of the step, so a few more explain little
LEAST_ACTIVITY = 0.1  # ties per step that even a new node is expected to have in each direction
LEAST_CHANCE = 0.3  # times ties / nodes²: strangers meet more often than their activity says
RARE_MARK = 0.02  # a count or an amount adds evidence once fewer ties than this share have its like
LEAD_ODDS, LEAD_RARITY = 0.2, 100.0  # leads are ranked as ties of a slow ring; the cap makes repeats outrank novelty
MARKS = 64  # classes of count, and of amount, each twice the last

_KEPT = RETENTION ** np.arange(512)
_MOST_LEAD = math.log(1 + LEAD_ODDS * LEAD_RARITY)
_SENT, _RECEIVED, _TIES = range(3)
_STEPS = 2
_OWN, _SETTLED, _BUSY, _BUSY_ELSEWHERE = range(2, 6)


class Past(NamedTuple):
    activity: Floats  # (nodes, 3): fading sums of the pairs that each node sent and received, and of its steps so far
    habits: Floats  # (2, classes): fading sums of repeats, and of chances to repeat
    marks: Floats  # (2, MARKS): fading histograms of count and of amount
    steps: float  # the fading number of steps in those sums


NO_PAST = Past(np.zeros((0, 3)), np.zeros((2, NEW + 1)), np.zeros((2, MARKS)), 0.0)


class Surprise(NamedTuple):
    """One row for each directed pair of a step."""

    # (pairs, 2): one over the chance of the tie in either direction, and in this one. The first is 0 for the second
    # direction of a mutual tie, which would otherwise count twice.
    rarity: Weights
    lead: Weights  # how well the pair would do as the start of a search
    marks: Weights  # if it has dealt at most once before: the log of the rarity of a rare count, and of a rare amount


def observe(
    past: Past, table: TieTable, pairs: Pairs, labels: Nodes, step: int, oldest: int, population: int
) -> tuple[Past, Surprise]:
    """Judge a step's pairs and learn from them. Pairs last seen before step `oldest` are forgotten."""
    size = pairs.keys.size
    degrees, inside = np.zeros((labels.size, 3), np.int32), np.zeros(labels.max() + 2)
    _count(pairs.keys, labels, degrees, inside)
    volume = size / max(past.activity[:, _SENT].sum() / past.steps, 1) if past.steps else 1.0
    nodes, activity = np.empty((labels.size, 6), np.float32), np.zeros((labels.size, 3))
    activity[: len(past.activity)] = past.activity
    by_label = np.zeros((inside.size, 2))
    active = _expect(activity, past.steps, volume, degrees, labels, nodes, by_label)

    habits = past.habits * RETENTION
    matches = table.match(pairs.keys, step, oldest, nodes[:, _BUSY:], habits)
    habit = (habits[0] + 0.5) / (habits[1] + 1)
    habit[NEW] = 0
    density = _lift(by_label[:-1], inside, size) / size
    least = LEAST_CHANCE * size / max(population, active) ** 2

    marks, classes = past.marks * RETENTION, np.empty((size, 2), np.uint8)
    new = _count_marks(pairs.counts, pairs.amounts, matches, marks, classes)
    factors = (RARE_MARK * marks.sum(axis=1, keepdims=True) / marks.clip(1)).clip(1, 1 / RARE_MARK)
    surprise = Surprise(np.empty((size, 2), np.float32), *np.zeros((2, size), np.float32))
    chances = _Chances(nodes, labels, density, habit, 1 - (new + 1) / (size + 1), least, factors)
    _judge(pairs.keys, chances, matches, classes, table.ties, surprise)
    return Past(activity, habits, marks, past.steps * RETENTION + 1), surprise


@no_alloc_kernel
def _expect(
    activity: Floats, steps: float, volume: float, degrees: Nodes, labels: Nodes, nodes: Weights, by_label: Floats
) -> int:
    """For each node: the pairs that it should send and receive, what one of its own adds to that, for how much of the
    remembered time it has been there, and how busy it is. Its activity then learns the step. Returns the active nodes.

    The step's own degrees are blended in, so that a node that writes to everyone surprises nobody. A pair is left out
    of the degrees by which it is judged.
    """
    active = 0
    for node in range(labels.size):
        sent, received, pace = degrees[node, _SENT], degrees[node, _RECEIVED], volume / max(activity[node, _STEPS], 1.0)
        sends, receives = (
            activity[node, _SENT] * pace + LEAST_ACTIVITY,
            activity[node, _RECEIVED] * pace + LEAST_ACTIVITY,
        )
        level, degree = sends + receives, sent + received
        scale = volume / (level + USUAL_TIES)
        nodes[node, _BUSY] = math.sqrt(scale * (degree + USUAL_TIES))
        if degree:
            nodes[node, _OWN] = own = (level + 1) / (level + 1 + USUAL_TIES)
            nodes[node, _SENT] = sends + own * (sent - sends)
            nodes[node, _RECEIVED] = receives + own * (received - receives)
            nodes[node, _SETTLED] = activity[node, _STEPS] / max(steps, 1.0)
            nodes[node, _BUSY_ELSEWHERE] = math.sqrt(scale * (degree - degree / degrees[node, _TIES] + USUAL_TIES))
            by_label[labels[node], _SENT] += sent
            by_label[labels[node], _RECEIVED] += received
            active += 1
        activity[node, _SENT] = RETENTION * activity[node, _SENT] + sent
        activity[node, _RECEIVED] = RETENTION * activity[node, _RECEIVED] + received
        activity[node, _STEPS] = RETENTION * activity[node, _STEPS] + 1
    return active


def _lift(degrees: Floats, inside: Floats, size: int) -> Floats:
    """Pairs inside each community over what its degrees would give. The last is for the pairs between communities."""
    by_degree = degrees[:, _SENT] * degrees[:, _RECEIVED] / size
    lift: Floats = (inside + 1) / (np.append(by_degree, size - by_degree.sum()) + 1)
    return lift


@no_alloc_kernel
def _count(keys: Ints, labels: Nodes, degrees: Nodes, inside: Floats) -> None:
    for place in range(keys.size):
        key = keys[place]
        low, high = ends(key)
        degrees[low, key & 1] += 1
        degrees[high, 1 - (key & 1)] += 1
        if place == 0 or keys[place - 1] != key ^ 1:
            degrees[low, _TIES] += 1
            degrees[high, _TIES] += 1
        inside[labels[low] if labels[low] == labels[high] else NOWHERE] += 1


@no_alloc_kernel
def _count_marks(counts: Ints, amounts: Floats, matches: Matches, marks: Floats, classes: Bytes) -> int:
    """Note and learn the classes of the new pairs' counts and mean amounts, and return how many pairs are new.

    Pairs with a past are left out: each has its own usual count and amount, which the others say nothing about.
    """
    new = 0
    for place in range(counts.size):
        is_new = matches[place]["kind"] == NEW
        classes[place, 0], classes[place, 1] = _octave(counts[place]), _octave(amounts[place] / counts[place])
        marks[0, classes[place, 0]] += is_new
        marks[1, classes[place, 1]] += is_new
        new += is_new
    return new


@inline_kernel
def _octave(value: float) -> int:
    return int(np.float64(value).view(np.int64) >> 52) % MARKS  # the exponent's bits


class _Chances(NamedTuple):
    nodes: Weights
    labels: Nodes
    density: Floats  # by community
    habit: Floats  # by class
    habitual: float  # the share of the pairs that have a past. Newcomers have no habits yet
    least: float
    factors: Floats  # by which a new pair is rarer, for each class of count and of amount


@no_alloc_kernel
def _judge(keys: Ints, chances: _Chances, matches: Matches, classes: Bytes, ties: Ties, surprise: Surprise) -> None:
    nodes, labels, rarity = chances.nodes, chances.labels, surprise.rarity
    for place in range(keys.size):
        key, kind, age = keys[place], matches[place]["kind"], matches[place]["age"]
        later = ends(keys[min(place + AHEAD, keys.size - 1)])[1]
        prefetch(nodes, later)
        prefetch(labels, later)
        if place and keys[place - 1] == key ^ 1:
            rarity[place, 0], rarity[place, 1] = 0, rarity[place - 1, 1]
            continue
        mutual = place + 1 < keys.size and keys[place + 1] == key ^ 1
        went_forward, went_backward = key & 1 == 0, mutual or key & 1 == 1
        low, high = ends(key)
        forward, backward = _flow(nodes, low, high, went_forward), _flow(nodes, high, low, went_backward)
        meeting = (forward + backward) * chances.density[labels[low] if labels[low] == labels[high] else NOWHERE]
        meeting *= 1 - chances.habitual * nodes[low, _SETTLED] * nodes[high, _SETTLED]
        repeat = min(chances.habit[kind] * nodes[low, _BUSY_ELSEWHERE] * nodes[high, _BUSY_ELSEWHERE], 1.0)
        by_count, by_amount = chances.factors[0, classes[place, 0]], chances.factors[1, classes[place, 1]]
        marked = by_count * by_amount if kind == NEW else 1.0
        rarity[place, 0] = rare = marked / (1 - (1 - repeat) * math.exp(-meeting) + chances.least)

        tie = ties[matches[place]["place"]]
        ahead, back = tie["forward"] / STEP_UNIT, tie["backward"] / STEP_UNIT
        if by_count * by_amount > 1 and ahead + back <= 1:
            surprise.marks[place] = math.log(by_count * by_amount / RARE_MARK ** ((by_count > 1) + (by_amount > 1)))
        forwards = (ahead + forward / (forward + backward)) / (ahead + back + 1)
        rarity[place, 1] = rare / max(1.0 if mutual else forwards if went_forward else 1 - forwards, 0.2)

        gain = _MOST_LEAD if rare > LEAD_RARITY else math.log(1 + LEAD_ODDS * rare)
        surprise.lead[place] = lead = max(tie["lead"] / LEAD_UNIT - LEAD_ODDS * age, 0.0) + gain
        tie["lead"], share = min(lead * LEAD_UNIT + 0.5, 0xFFFF), 0.5 if mutual else 1.0
        tie["forward"] = (ahead * _KEPT[age] + went_forward * share) * STEP_UNIT
        tie["backward"] = (back * _KEPT[age] + went_backward * share) * STEP_UNIT


@inline_kernel
def _flow(nodes: Weights, source: int, target: int, happened: bool) -> float:
    sent = nodes[source, _SENT] - happened * nodes[source, _OWN]
    return float(max(sent, 1e-6) * max(nodes[target, _RECEIVED] - happened * nodes[target, _OWN], 1e-6))
