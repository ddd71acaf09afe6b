"""Each pair's own past, and how often pairs with such a past deal again."""

import math

import numpy as np
from numpy.typing import NDArray

from graphtide.core.arrays import Floats, Ints, Weights
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.pairs import PAST_ALL_KEYS, ends

RETENTION = 0.95  # of what was learned, per step
CLASSES = 9  # of age, and of frequency, each on a logarithmic scale
NEW = CLASSES * CLASSES  # the class of a pair without a past
SAMPLE = 1 << 14  # ties that are asked, at least, whether they dealt again
STEP_UNIT, LEAD_UNIT = 2048, 128  # of the fixed-point numbers in a tie
LAST_STEP = 0xFFFF  # steps are counted modulo one more

# The key is that of the pair's forward direction. Forward and backward count steps, and fade.
TIE = np.dtype([("key", "i8"), ("last", "u2"), ("forward", "u2"), ("backward", "u2"), ("lead", "u2")])
Ties = NDArray[np.void]

# By pair of a step: its tie's place, its class, and the steps since it last dealt.
MATCH = np.dtype([("place", "i4"), ("kind", "u2"), ("age", "u2")])
Matches = NDArray[np.void]

_AGE_CLASS = np.ceil(np.log2(np.arange(2 ** (CLASSES - 1) + 1).clip(1))).astype(np.int64)
# By quarters of a fading count, which runs from 1 to 1 / (1 − RETENTION).
_QUARTERS = np.arange(4 / (1 - RETENTION) + 2).clip(4) / 4
_FREQUENCY_CLASS = np.ceil((CLASSES - 1) * np.log(_QUARTERS) / math.log(_QUARTERS[-1])).clip(0, CLASSES - 1).astype(int)


def match(old: Ties, keys: Ints, step: int, oldest: int, busy: Weights, habits: Floats) -> tuple[Ties, Matches]:
    """The ties with those of a step, and without those last seen before step `oldest`.

    `habits` gains the repeats and the chances to repeat, by class. `busy` has a row for each node: how busy it is,
    and that again without one of its ties.
    """
    ties, matches = np.empty(old.size + keys.size + 1, TIE), np.empty(keys.size, MATCH)
    ties = ties[: _merge(old, keys, step, step - oldest, busy, ties, habits, matches)]
    _count_chances(ties, step, 1 + ties.size // (2 * SAMPLE), busy, habits[1])
    return ties, matches


def ages_of(ties: Ties, step: int) -> NDArray[np.uint16]:
    ages: NDArray[np.uint16] = np.uint16(step & LAST_STEP) - ties["last"]
    return ages


@inline_kernel
def _class_of(tie: np.void, age: int) -> int:
    quarters = (tie["forward"] + tie["backward"] + STEP_UNIT // 4 - 1) // (STEP_UNIT // 4)
    return int(_AGE_CLASS[min(age, _AGE_CLASS.size - 1)] * CLASSES + _FREQUENCY_CLASS[quarters])


@no_alloc_kernel
def _merge(
    old: Ties, keys: Ints, step: int, longest: int, busy: Weights, new: Ties, habits: Floats, matches: Matches
) -> int:
    at = count = 0
    for place in range(keys.size + 1):
        key = keys[place] & ~1 if place < keys.size else PAST_ALL_KEYS
        if place and key == keys[place - 1] & ~1:
            matches[place] = matches[place - 1]
            continue
        while at < old.size and old[at]["key"] < key:
            new[count] = old[at]
            count += (step - old[at]["last"]) & LAST_STEP <= longest
            at += 1
        if place == keys.size:
            break
        tie, kind, age = new[count], NEW, 0
        if at < old.size and old[at]["key"] == key:
            new[count] = old[at]
            age, (low, high) = (step - tie["last"]) & LAST_STEP, ends(key)
            kind, at = _class_of(tie, age), at + 1
            habits[0, kind] += 1
            habits[1, kind] += busy[low, 1] * busy[high, 1]
        else:
            tie["key"], tie["forward"], tie["backward"], tie["lead"] = key, 0, 0, 0
        tie["last"] = step & LAST_STEP
        matches[place]["place"], matches[place]["kind"], matches[place]["age"] = count, kind, age
        count += 1
    return count


@no_alloc_kernel
def _count_chances(ties: Ties, step: int, stride: int, busy: Weights, chances: Floats) -> None:
    """Of the ties that did not deal in this step."""
    for place in range(step % stride, ties.size, stride):
        age = (step - ties[place]["last"]) & LAST_STEP
        if age:
            low, high = ends(ties[place]["key"])
            chances[_class_of(ties[place], age)] += stride * busy[low, 0] * busy[high, 0]
