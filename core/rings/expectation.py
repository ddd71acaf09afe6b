"""The null model: how likely each tie of a step was, given the pair's own past and how busy its ends are.

A pair meets by chance, in proportion to its ends' activity and its community's density, or by habit. The strength of
habit is learned from the stream, for each class of pairs that were last seen as long ago and as often.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphtide.core.arrays import Floats, Ints, Nodes, Weights
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.graph import NOWHERE
from graphtide.core.pairs import Pairs, ends

RETENTION = 0.95  # of what was learned, per step
USUAL_TIES = 4.0  # a node's usual activity weighs as much as this many ties of the step, so a few more explain little
LEAST_ACTIVITY = 0.1  # ties per step that even a new node is expected to have in each direction
LEAST_CHANCE = 0.3  # times ties / nodes²: strangers meet more often than their activity says
RARE_MARK = 0.02  # a count or an amount adds evidence once fewer ties than this share have its like
LEAD_ODDS, LEAD_RARITY = 0.2, 100.0  # leads are ranked as ties of a slow ring; the cap makes repeats outrank novelty
CLASSES = 9  # of age, and of frequency, each on a logarithmic scale
MARKS = 64  # classes of count, and of amount, each twice the last

_AGE_CLASS = np.ceil(np.log2(np.arange(2 ** (CLASSES - 1) + 1).clip(1))).astype(np.int64)
_KEPT = RETENTION ** np.arange(_AGE_CLASS.size)
# By quarters of a fading count, which runs from 1 to 1 / (1 − RETENTION).
_QUARTERS = np.arange(4 / (1 - RETENTION) + 2).clip(4) / 4
_FREQUENCY_CLASS = np.ceil((CLASSES - 1) * np.log(_QUARTERS) / math.log(_QUARTERS[-1])).clip(0, CLASSES - 1).astype(int)
_MOST_LEAD = math.log(1 + LEAD_ODDS * LEAD_RARITY)
_NEW = CLASSES * CLASSES  # the class of a pair without a past
_SENT, _RECEIVED, _TIES = range(3)
_STEPS = 2
_OWN, _BUSY, _BUSY_ELSEWHERE, _SETTLED = range(2, 6)

# The key is that of the pair's forward direction. Forward and backward count steps, and fade.
TIE = np.dtype([("key", "i8"), ("last", "i4"), ("forward", "f4"), ("backward", "f4"), ("lead", "f4")])
Ties = NDArray[np.void]
_PAST_ALL_KEYS = 2**63 - 1  # a kernel that calls np.iinfo imports SciPy when it loads


class Past(NamedTuple):
    ties: Ties  # in rising order of key
    activity: Floats  # (nodes, 3): fading sums of the pairs that each node sent and received, and of its steps so far
    habits: Floats  # (2, classes): fading sums of repeats, and of chances to repeat
    marks: Floats  # (2, MARKS): fading histograms of count and of amount
    steps: float  # the fading number of steps in those sums


NO_PAST = Past(np.empty(0, TIE), np.zeros((0, 3)), np.zeros((2, _NEW + 1)), np.zeros((2, MARKS)), 0.0)


class Surprise(NamedTuple):
    """One row for each directed pair of a step."""

    # (pairs, 2): one over the chance of the tie in either direction, and in this one. The first is 0 for the second
    # direction of a mutual tie, which would otherwise count twice.
    rarity: Weights
    lead: Weights  # how well the pair would do as the start of a search


def observe(past: Past, pairs: Pairs, labels: Nodes, step: int, oldest: int, population: int) -> tuple[Past, Surprise]:
    """Judge a step's pairs and learn from them. Pairs last seen before step `oldest` are forgotten."""
    size = pairs.keys.size
    degrees, inside = np.zeros((labels.size, 3)), np.zeros(labels.max() + 2)
    _count(pairs.keys, labels, degrees, inside)
    activity = np.zeros((labels.size, 3))
    activity[: len(past.activity)] = past.activity
    nodes = _expected_activity(activity, past.steps, degrees, size)

    busy = nodes[:, (_BUSY, _BUSY_ELSEWHERE)].T.astype(np.float32, order="C")  # small enough for the cache
    ties, habits = np.empty(past.ties.size + size, TIE), past.habits * RETENTION
    classes, places = np.empty(size, np.uint8), np.empty(size, np.int32)
    ties = ties[: _merge(past.ties, pairs.keys, step, oldest, busy, ties, habits, classes, places)]
    habit = (habits[0] + 0.5) / (habits[1] + 1)
    habit[_NEW] = 0
    density = _lift(labels, degrees, inside, size) / size
    new = np.flatnonzero(classes == _NEW)
    least = LEAST_CHANCE * size / max(population, int(np.count_nonzero(degrees[:, _TIES]))) ** 2

    surprise = Surprise(np.empty((size, 2), np.float32), np.zeros(size, np.float32))
    marks = past.marks * RETENTION
    _judge_marks(pairs, new, marks, surprise.rarity)
    chances = _Chances(nodes, labels, density, habit, 1 - (new.size + 1) / (size + 1), least)
    _judge(pairs.keys, step, chances, classes, places, ties, surprise)
    degrees[:, _STEPS] = 1
    return Past(ties, activity * RETENTION + degrees, habits, marks, past.steps * RETENTION + 1), surprise


def _expected_activity(activity: Floats, steps: float, degrees: Floats, size: int) -> Weights:
    """For each node: the pairs that it should send and receive, what one of its own adds to that, how busy it is, and
    for how much of the remembered time it has been there.

    The step's own degrees are blended in, so that a node that writes to everyone surprises nobody. A pair is left out
    of the degrees by which it is judged.
    """
    volume = size / max(activity[:, _SENT].sum() / steps, 1) if steps else 1.0
    usual = activity[:, :2] * volume / activity[:, _STEPS, None].clip(1) + LEAST_ACTIVITY
    level, degree = usual[:, _SENT] + usual[:, _RECEIVED], degrees[:, _SENT] + degrees[:, _RECEIVED]
    nodes = np.empty((len(usual), 6), np.float32)
    nodes[:, _SETTLED] = activity[:, _STEPS] / max(steps, 1)
    nodes[:, _OWN] = own = (level + 1) / (level + 1 + USUAL_TIES)
    nodes[:, :2] = usual + own[:, None] * (degrees[:, :2] - usual)
    scale = volume / (level + USUAL_TIES)
    nodes[:, _BUSY] = np.sqrt(scale * (degree + USUAL_TIES))
    nodes[:, _BUSY_ELSEWHERE] = np.sqrt(scale * (degree - degree / degrees[:, _TIES].clip(1) + USUAL_TIES))
    return nodes


def _lift(labels: Nodes, degrees: Floats, inside: Floats, size: int) -> Floats:
    """Pairs inside each community over what its degrees would give. The last is for the pairs between communities."""
    sent, received = (np.bincount(labels + 1, degrees[:, way], inside.size)[1:] for way in (_SENT, _RECEIVED))
    by_degree = sent * received / size
    lift: Floats = (inside + 1) / (np.append(by_degree, size - by_degree.sum()) + 1)
    return lift


@no_alloc_kernel
def _count(keys: Ints, labels: Nodes, degrees: Floats, inside: Floats) -> None:
    for place, key in enumerate(keys):
        low, high = ends(key)
        degrees[low, key & 1] += 1
        degrees[high, 1 - (key & 1)] += 1
        if place == 0 or keys[place - 1] != key ^ 1:
            degrees[low, _TIES] += 1
            degrees[high, _TIES] += 1
        inside[labels[low] if labels[low] == labels[high] else NOWHERE] += 1


@no_alloc_kernel
def _merge(
    old: Ties,
    keys: Ints,
    step: int,
    oldest: int,
    busy: Weights,
    new: Ties,
    habits: Floats,
    classes: NDArray[np.uint8],
    places: Nodes,
) -> int:
    """Fill `new` with the old ties and the step's, count who repeated, and note each key's class and place."""
    at = place = count = 0
    while at < old.size or place < keys.size:
        key = keys[place] & ~1 if place < keys.size else _PAST_ALL_KEYS
        kind = _NEW
        while at < old.size and old[at]["key"] <= key:
            tie = old[at]
            at += 1
            repeated = tie["key"] == key
            if repeated or tie["last"] >= oldest:
                low, high = ends(tie["key"])
                found = _AGE_CLASS[min(step - tie["last"], _AGE_CLASS.size - 1)] * CLASSES
                found += _FREQUENCY_CLASS[math.ceil(4 * (tie["forward"] + tie["backward"]))]
                habits[1, found] += busy[int(repeated), low] * busy[int(repeated), high]
                new[count] = tie
                count += 1
                kind = found if repeated else _NEW
        if place < keys.size and kind == _NEW:
            tie = new[count]
            tie["key"], tie["last"], tie["forward"], tie["backward"], tie["lead"] = key, step, 0, 0, 0
            count += 1
        habits[0, kind] += 1
        while place < keys.size and keys[place] & ~1 == key:
            classes[place], places[place] = kind, count - 1
            place += 1
    return count


def _judge_marks(pairs: Pairs, new: Ints, marks: Floats, rarity: Weights) -> None:
    """Start the rarity of the `new` pairs from that of their counts and mean amounts, which `marks` learns.

    Pairs with a past are left out: each has its own usual count and amount, which the others say nothing about.
    """
    rarity[:] = 1
    counts = pairs.counts.take(new)
    for seen, values in zip(marks, (counts, pairs.amounts.take(new) / counts), strict=True):
        classes = np.frexp(values)[1] % MARKS
        seen += np.bincount(classes, minlength=MARKS)
        factor = (RARE_MARK * seen.sum() / seen.clip(1)).clip(1, 1 / RARE_MARK).take(classes)
        rare = np.flatnonzero(factor > 1)
        rarity[new[rare], 0] *= factor[rare]


class _Chances(NamedTuple):
    nodes: Weights
    labels: Nodes
    density: Floats  # by community
    habit: Floats  # by class
    habitual: float  # the share of the pairs that have a past. Newcomers have no habits yet
    least: float


@no_alloc_kernel
def _judge(
    keys: Ints, step: int, chances: _Chances, classes: NDArray[np.uint8], places: Nodes, ties: Ties, surprise: Surprise
) -> None:
    nodes, labels, rarity = chances.nodes, chances.labels, surprise.rarity
    for place, key in enumerate(keys):
        if place and keys[place - 1] == key ^ 1:
            rarity[place, 0], rarity[place, 1] = 0, rarity[place - 1, 1]
            continue
        mutual = place + 1 < keys.size and keys[place + 1] == key ^ 1
        went_forward, went_backward = key & 1 == 0, mutual or key & 1 == 1
        low, high = ends(key)
        forward, backward = _flow(nodes, low, high, went_forward), _flow(nodes, high, low, went_backward)
        meeting = (forward + backward) * chances.density[labels[low] if labels[low] == labels[high] else NOWHERE]
        meeting *= 1 - chances.habitual * nodes[low, _SETTLED] * nodes[high, _SETTLED]
        repeat = min(chances.habit[classes[place]] * nodes[low, _BUSY_ELSEWHERE] * nodes[high, _BUSY_ELSEWHERE], 1.0)
        rarity[place, 0] /= 1 - (1 - repeat) * math.exp(-meeting) + chances.least

        tie = ties[places[place]]
        forwards = (tie["forward"] + forward / (forward + backward)) / (tie["forward"] + tie["backward"] + 1)
        this_way = 1.0 if mutual else forwards if went_forward else 1 - forwards
        rarity[place, 1] = rarity[place, 0] / max(this_way, 0.2)

        age = step - tie["last"]
        gain = _MOST_LEAD if rarity[place, 0] > LEAD_RARITY else math.log(1 + LEAD_ODDS * rarity[place, 0])
        surprise.lead[place] = tie["lead"] = max(tie["lead"] - LEAD_ODDS * age, 0.0) + gain
        kept = _KEPT[min(age, _KEPT.size - 1)]
        tie["forward"] = tie["forward"] * kept + went_forward / (1 + mutual)
        tie["backward"] = tie["backward"] * kept + went_backward / (1 + mutual)
        tie["last"] = step


@inline_kernel
def _flow(nodes: Weights, source: int, target: int, happened: bool) -> float:
    sent = nodes[source, _SENT] - happened * nodes[source, _OWN]
    return float(max(sent, 1e-6) * max(nodes[target, _RECEIVED] - happened * nodes[target, _OWN], 1e-6))
