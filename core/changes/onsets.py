"""When a share shifted, a group fell silent or a node strayed. Series run from the newest window to the oldest."""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Ints, Nodes, Weights
from graphtide.core.boundaries.evidence import TINY
from graphtide.core.boundaries.regions import Pull, support
from graphtide.core.changes.history import History
from graphtide.core.compiled import inner, tight
from graphtide.core.graph import NOWHERE
from graphtide.core.parallel import in_halves

HUSH = 0.05  # of its usual traffic, below which a group is silent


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


@inner
def sum_of(series: Floats) -> float:
    """numba's own sum takes ten times as long to compile."""
    so_far = 0.0
    for value in series:
        so_far += value
    return so_far


def find_shifts(parts: Floats, wholes: Floats) -> Shifts:
    """For each row, the step in `parts / wholes` that explains most."""
    shifts = Shifts(np.zeros(len(parts), np.int64), *np.zeros((3, len(parts))))
    _find_shifts(np.ascontiguousarray(parts), np.ascontiguousarray(wholes), shifts)
    return shifts


@tight
def _find_shifts(parts: Floats, wholes: Floats, shifts: Shifts) -> None:
    for row in range(parts.shape[0]):
        shifts.span[row], shifts.gain[row], shifts.before[row], shifts.after[row] = find_shift(parts[row], wholes[row])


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
    shortened = spans.copy()

    def work(first: int, last: int) -> None:
        tally, pairs = np.zeros(pull.lift.size + 1), np.zeros(labels.size, np.float32)
        _find_strays(history, (first, last), labels, shortened, pull, population, bar, tally, pairs)

    in_halves(work, history.starts, history.ages.size)
    return shortened


@tight
def _find_strays(
    history: History,
    nodes: tuple[int, int],
    labels: Nodes,
    spans: Nodes,
    pull: Pull,
    population: int,
    bar: float,
    tally: Floats,
    pairs: Weights,
) -> None:
    for node in range(*nodes):
        if spans[node] < 2:
            continue
        home, first, last = labels[node], history.starts[node], history.starts[node + 1]
        newest, strength = first, 0.0
        while newest < last and history.ages[newest] == 0:
            tally[labels[history.neighbours[newest]] + 1] += history.weights[newest]
            strength += history.weights[newest]
            newest += 1
        at_home, rival, rival_excess = tally[home + 1], NOWHERE, 0.0
        for tie in range(first, newest):
            label = labels[history.neighbours[tie]]
            if label != NOWHERE and label != home and tally[label + 1] - strength * pull.share[label] > rival_excess:
                rival, rival_excess = label, tally[label + 1] - strength * pull.share[label]
            tally[label + 1] = 0
        if newest == first or (
            home != NOWHERE and at_home - strength * pull.share[home] > max(rival_excess, strength / 4)
        ):
            continue
        while last > first and history.ages[last - 1] >= spans[node]:
            last -= 1
        span, gain = _strayed_since(history, labels, node, last, rival, pull)
        if gain > 0 and gain > bar * _dispersion(history, node, span, population, pairs):
            spans[node] = span


@inner
def _strayed_since(history: History, labels: Nodes, node: int, last: int, rival: int, pull: Pull) -> tuple[int, float]:
    home, first = labels[node], history.starts[node]
    all_home = all_rival = everything = at_home = at_rival = total = best = 0.0
    for tie in range(first, last):
        label, weight = labels[history.neighbours[tie]], history.weights[tie]
        all_home += weight * (label == home)
        all_rival += weight * (label == rival)
        everything += weight
    span = 0
    for tie in range(first, last - 1):
        label, weight = labels[history.neighbours[tie]], history.weights[tie]
        at_home += weight * (label == home)
        at_rival += weight * (label == rival)
        total += weight
        if history.ages[tie + 1] == history.ages[tie]:
            continue
        gain = 0.0 if rival == NOWHERE else max(0.0, support(at_rival, total, pull.lift[rival], pull.share[rival]))
        if home != NOWHERE:
            gain -= support(at_home, total, pull.lift[home], pull.share[home])
        if gain > best:
            unlike_past = step_gain(at_rival, total, all_rival - at_rival, everything - total)
            unlike_past += step_gain(at_home, total, all_home - at_home, everything - total)
            if min(gain, unlike_past) > best:
                span, best = history.ages[tie] + 1, min(gain, unlike_past)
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
    return max(squares / total - total / population, 1e-3)
