"""When a share shifted, a group fell silent or a node strayed. Series run from the newest window to the oldest."""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Ints, Nodes, Weights
from graphtide.core.boundaries.evidence import TINY
from graphtide.core.boundaries.regions import Pull, support
from graphtide.core.changes.history import History
from graphtide.core.compiled import inner, tight
from graphtide.core.graph import NOWHERE, row, sum_of
from graphtide.core.parallel import in_halves

HUSH = 0.05  # of its usual traffic, below which a group is silent
LEAST_OBSERVATION = 1e-3  # in weight


class Shifts(NamedTuple):
    """The likeliest step in each of several series."""

    span: Ints  # windows since the step, the first one after it included
    gain: Floats  # in log-likelihood, if a unit of weight were one observation
    before: Floats
    after: Floats


@inner
def step_gain(part: float, whole: float, earlier_part: float, earlier_whole: float) -> float:
    """Log-likelihood gained by giving two binomial samples a rate each."""
    gain, rate = 0.0, (part + earlier_part) / (whole + earlier_whole)
    for hits, trials in ((part, whole), (earlier_part, earlier_whole)):
        if hits > TINY:
            gain += hits * math.log(hits / (trials * rate))
        if trials - hits > TINY and rate < 1:
            gain += (trials - hits) * math.log((trials - hits) / (trials * (1 - rate)))
    return gain


def find_shifts(parts: Floats, wholes: Floats) -> Shifts:
    """For each row, the step in `parts / wholes` that explains most."""
    shifts = Shifts(np.zeros(len(parts), np.int64), *np.zeros((3, len(parts))))
    _find_shifts(np.ascontiguousarray(parts), np.ascontiguousarray(wholes), shifts)
    return shifts


@tight
def _find_shifts(parts: Floats, wholes: Floats, shifts: Shifts) -> None:
    for at in range(parts.shape[0]):
        shifts.span[at], shifts.gain[at], shifts.before[at], shifts.after[at] = find_shift(parts[at], wholes[at])


@inner
def find_shift(parts: Floats, wholes: Floats) -> tuple[int, float, float, float]:
    """One row of `Shifts`."""
    all_parts, all_wholes = sum_of(parts), sum_of(wholes)
    part = whole = 0.0
    shift = 0, 0.0, 0.0, 0.0
    for age in range(parts.size):
        part += parts[age]
        whole += wholes[age]
        if wholes[age] == 0 or all_wholes - whole < 1e-9 * all_wholes:
            continue
        gain = step_gain(part, whole, all_parts - part, all_wholes - whole)
        if gain > shift[1]:
            shift = age + 1, gain, (all_parts - part) / (all_wholes - whole), part / whole
    return shift


@inner
def find_silence(volumes: Floats, traffic: Floats) -> tuple[int, float, float]:
    """How many windows a group has been silent, its volume since, and what its usual share would have been."""
    all_heard, all_passed = sum_of(volumes), sum_of(traffic)
    heard = passed = most_missing = 0.0
    silence = 1, volumes[0], 0.0
    for age in range(volumes.size):
        heard += volumes[age]
        passed += traffic[age]
        expected = (all_heard - heard) / (all_passed - passed + TINY) * passed
        if expected - heard / HUSH > most_missing:
            most_missing, silence = expected - heard / HUSH, (age + 1, heard, expected)
    return silence


def find_strays(history: History, labels: Nodes, spans: Nodes, pull: Pull, population: int, bar: float) -> Nodes:
    """`spans`, cut back for each node whose latest ties contradict both its region and its own past."""
    shortened, longest = spans.copy(), int(spans.max(initial=0))

    def work(first: int, last: int) -> None:
        room = _Room(np.zeros(pull.lift.size + 1), np.empty((longest, 3)), np.zeros(labels.size, np.float32))
        _find_strays(history, first, last, labels, shortened, pull, population, bar, room)

    in_halves(work, history.starts, history.ages.size)
    return shortened


class _Room(NamedTuple):
    by_label: Floats  # NOWHERE first
    by_age: Floats  # running sums of a node's weight at home, with the rival and in all
    by_node: Weights


@tight
def _find_strays(
    history: History,
    first_node: int,
    last_node: int,
    labels: Nodes,
    spans: Nodes,
    pull: Pull,
    population: int,
    bar: float,
    room: _Room,
) -> None:
    for node in range(first_node, last_node):
        if spans[node] < 2:
            continue
        in_doubt, rival = _newest_rival(history, labels, node, pull, room.by_label)
        if in_doubt:
            sums = room.by_age[: spans[node]]
            _sum_by_age(history, labels, node, rival, sums)
            span, gain = _strayed_since(sums, labels[node], rival, pull, bar * LEAST_OBSERVATION)
            if span and gain > bar * _dispersion(history, node, span, population, room.by_node):
                spans[node] = span


@inner
def _newest_rival(history: History, labels: Nodes, node: int, pull: Pull, tally: Floats) -> tuple[bool, int]:
    """Whether the newest window leaves a node's home in doubt, and the other region that it favours most."""
    home, first = labels[node], history.starts[node]
    last, strength = first, 0.0
    for tie in row(history.starts, node):
        if history.ages[tie]:
            break
        tally[np.uint32(labels[history.neighbours[tie]] + 1)] += history.weights[tie]
        strength += history.weights[tie]
        last += 1
    at_home, rival, rival_excess = tally[home + 1], NOWHERE, 0.0
    tally[0] = tally[home + 1] = 0
    for tie in range(np.uint32(first), np.uint32(last)):
        label = labels[history.neighbours[tie]]
        excess = tally[np.uint32(label + 1)] - strength * pull.share[label]
        if excess > rival_excess:
            rival, rival_excess = label, excess
        tally[np.uint32(label + 1)] = 0
    is_secure = home != NOWHERE and at_home - strength * pull.share[home] > max(rival_excess, strength / 4)
    return last > first and not is_secure, rival


@inner
def _sum_by_age(history: History, labels: Nodes, node: int, rival: int, sums: Floats) -> None:
    home, tie, last = labels[node], np.uint64(history.starts[node]), np.uint64(history.starts[node + 1])
    at_home = at_rival = total = 0.0
    for age in range(len(sums)):
        while tie < last and history.ages[tie] == age:
            label, weight = labels[history.neighbours[tie]], history.weights[tie]
            at_home += weight * (label == home)
            at_rival += weight * (label == rival)
            total += weight
            tie += np.uint64(1)
        sums[age, 0], sums[age, 1], sums[age, 2] = at_home, at_rival, total


@inner
def _strayed_since(sums: Floats, home: int, rival: int, pull: Pull, least: float) -> tuple[int, float]:
    """The span that speaks most against a node's home and its past, or 0 if none gains more than `least`."""
    span, best, so_far = 0, least, 0.0
    for age in range(len(sums)):
        at_home, at_rival, total = sums[age, 0], sums[age, 1], sums[age, 2]
        earlier, is_silent, so_far = sums[-1, 2] - total, total == so_far, total
        if is_silent or not earlier:
            continue
        gain = 0.0 if rival == NOWHERE else max(0.0, support(at_rival, total, pull.lift[rival], pull.share[rival]))
        if home != NOWHERE:
            gain -= support(at_home, total, pull.lift[home], pull.share[home])
        if gain > best:
            unlike_past = step_gain(at_rival, total, sums[-1, 1] - at_rival, earlier)
            unlike_past += step_gain(at_home, total, sums[-1, 0] - at_home, earlier)
            if min(gain, unlike_past) > best:
                span, best = age + 1, min(gain, unlike_past)
    return span, best


@inner
def _dispersion(history: History, node: int, span: int, population: int, pairs: Weights) -> float:
    """The weight of one independent observation. A tie that is used again and again is still one tie."""
    first = last = history.starts[node]
    while last < history.starts[node + 1] and history.ages[last] < span:
        pairs[history.neighbours[last]] += history.weights[last]
        last += 1
    total = squares = 0.0
    for other in history.neighbours[first:last]:
        total += pairs[other]
        squares += pairs[other] * pairs[other]
        pairs[other] = 0
    return max(squares / total - total / population, LEAST_OBSERVATION)
