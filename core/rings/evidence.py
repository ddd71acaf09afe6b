"""When a group began, how fast it deals, and how much that deserves a look."""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints, Nodes
from graphtide.core.rings.boundary import BLOCK, CHAIN, CLIQUE, CYCLE, OUTSIDE
from graphtide.core.rings.log import Log, among

ODDS = 2.0 ** np.arange(-7, 3.1, 0.5)  # the rates that are tried
LEAST_DEALINGS = 1.2  # per pair over the ring's life: a group in which most pairs never deal is a neighbourhood
LEAST_SENDERS = 3  # in a block. One account that writes to many is a mailing list or a payroll
LEAST_EXCESS = 2.5  # of observed over expected ties
SHORTEST_BASELINE = 8  # steps before a ring with which it is compared, where there are that many


class Span(NamedTuple):
    """The steps that a search may use, and the cost of naming one of their nodes."""

    oldest: int  # that the log holds
    earliest: int  # in which a ring may begin
    now: int
    naming_cost: float


class Fit(NamedTuple):
    slots: Nodes  # in the order of the cycle, if it is one
    shape: int
    first: int
    odds: float
    gain: float  # the log-likelihood ratio, less the cost of naming the members
    score: float  # the part of the gain that neither one gathering nor the group's own past explains
    observed: int  # ties of the shape since `first`, each counted once a step
    expected: float  # of those, by the group's own past

    @property
    def members(self) -> Nodes:
        return self.slots >> 1


def in_shape(slots: Nodes, shape: int, sources: Ints, targets: Ints) -> Bools:
    """Whether the shape has a pair from each source to each target, which are places in `slots`."""
    if shape in (CLIQUE, CHAIN):
        return np.ones(sources.size, np.bool_)
    wanted: Bools = targets == (sources + 1) % slots.size if shape == CYCLE else slots[sources] & 1 < slots[targets] & 1
    return wanted


def pair_count(slots: Nodes, shape: int) -> int:
    size, targets = slots.size, int((slots & 1).sum())
    return (size * (size - 1) // 2, targets * (size - targets), size, size - 1)[shape]


def shape_ties(log: Log, slots: Nodes, shape: int, first: int, now: int) -> tuple[Ints, Floats, Ints]:
    """The rows of `among` and the rarity of the shape's ties since `first`, and the ties to outsiders in each step."""
    found, outside = among(log, slots >> 1, first, now)
    rarity = log.entries["rarity"][found[:, 0], int(shape != CLIQUE)]
    counted = in_shape(slots, shape, found[:, 1], found[:, 2]) & (rarity > 0)
    return found[counted], rarity[counted].astype(np.float64), outside


def fit(log: Log, slots: Nodes, shape: int, since: int, span: Span, owner: Nodes) -> Fit | None:
    """The likeliest rate, and start no earlier than `since`, of a ring with these members."""
    size, targets = slots.size, int((slots & 1).sum())
    if shape == BLOCK and (size - targets < LEAST_SENDERS or not targets):
        return None
    orders = math.log(size) if shape == CYCLE else math.lgamma(targets + 1) + math.lgamma(size - targets + 1)
    length = span.now - max(since, span.earliest) + 1
    read_from = max(span.now + 1 - length - max(length, SHORTEST_BASELINE), span.oldest)
    found, rarity, outside = shape_ties(log, slots, shape, read_from, span.now)
    ages, owners = span.now - log.entries["step"][found[:, 0]], owner[slots[found[:, 1:]] >> 1]
    free = (ages < length) & ((owners[:, 0] == OUTSIDE) | (owners[:, 0] != owners[:, 1]))

    # Rows are ages and columns are rates.
    rates = np.log1p(ODDS)
    cells = ages[free, None] * ODDS.size + np.arange(ODDS.size)
    gains = np.bincount(cells.ravel(), np.log1p(rarity[free, None] * ODDS).ravel(), length * ODDS.size)
    gains = gains.reshape(length, -1) - pair_count(slots, shape) * rates
    sums = np.where(np.arange(1, length + 1)[:, None] * rates < LEAST_DEALINGS, -np.inf, gains.cumsum(0))
    age, rate = divmod(int(sums.argmax()), ODDS.size)
    gain = float(sums[age, rate] - size * span.naming_cost + orders)
    if gain <= 0:
        return None

    observed, expected = _against_own_past(np.bincount(ages, minlength=outside.size), outside[::-1], age + 1)
    excess = max(1 - LEAST_EXCESS * expected / max(observed, 1), 0.0)  # none until it is far above its past
    score = max(gain - size, 0.0) * lasting_share(gains[: age + 1, rate]) * excess
    return Fit(slots, shape, span.now - age, float(ODDS[rate]), gain, float(score), observed, expected)


def lasting_share(gains: Floats) -> float:
    """Of a ring's evidence by step: all once the best step holds under half of it, and none if that holds all."""
    return min(max(2 * float(1 - gains.max() / gains.sum()), 0.0), 1.0)


def _against_own_past(inside: Ints, outside: Ints, length: int) -> tuple[int, float]:
    """Observed and expected ties inside over the last `length` steps, from counts by age.

    A group is expected to keep its pace, or its share of its members' ties if they have all become busier.
    """
    before = slice(length, length + max(length, SHORTEST_BASELINE))
    by_pace = inside[before].sum() * length / max(inside[before].size, 1)
    by_share = (inside[before].sum() + 1) * (outside[:length].sum() + 1) / (outside[before].sum() + 1)
    return int(inside[:length].sum()), float(max(by_pace, by_share))
