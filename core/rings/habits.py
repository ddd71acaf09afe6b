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


class TieTable:
    """Ties in rising order of key. They are changed in place, as a copy would be a large part of all memory."""

    def __init__(self, ties: Ties | None = None) -> None:
        self.ties = self._room = np.empty(0, TIE) if ties is None else ties

    def match(self, keys: Ints, step: int, oldest: int, busy: Weights, habits: Floats) -> Matches:
        """Add the ties of a step, and drop those last seen before step `oldest`.

        `habits` gains the repeats and the chances to repeat, by class. `busy` has a row for each node: how busy it
        is, and that again without one of its ties.
        """
        gap, needed = keys.size + 1, self.ties.size + keys.size + 1
        if not needed <= self._room.size <= 4 * needed:
            self._room = np.empty(needed + needed // 2, TIE)
        old, matches = self._room[gap:needed], np.empty(keys.size, MATCH)
        old.view(np.int64)[:] = self.ties.view(np.int64)  # so that writing never overtakes reading
        count = _merge(_words(old), keys, step, step - oldest, _words(self._room), matches)
        self.ties = self._room[:count]
        _classify(self.ties, keys, step, busy, habits, matches)
        _count_chances(self.ties, step, 1 + count // (2 * SAMPLE), busy, habits[1])
        return matches


def _words(ties: Ties) -> Ints:
    """Two for each tie, which are quicker to copy than its fields. The second begins with `last`."""
    return ties.view(np.int64).reshape(-1, 2)


def ages_of(ties: Ties, step: int) -> NDArray[np.uint16]:
    ages: NDArray[np.uint16] = np.uint16(step & LAST_STEP) - ties["last"]
    return ages


@inline_kernel
def _class_of(tie: np.void, age: int) -> int:
    quarters = (tie["forward"] + tie["backward"] + STEP_UNIT // 4 - 1) // (STEP_UNIT // 4)
    return int(_AGE_CLASS[min(age, _AGE_CLASS.size - 1)] * CLASSES + _FREQUENCY_CLASS[quarters])


@no_alloc_kernel
def _merge(old: Ints, keys: Ints, step: int, longest: int, new: Ints, matches: Matches) -> int:
    """A new tie is all zeros but for its key."""
    one = np.uint64(1)  # unsigned places spare every look-up a test for negatives
    at = count = one - one
    for place in range(keys.size + 1):
        key = keys[place] & ~1 if place < keys.size else PAST_ALL_KEYS
        while at < len(old) and old[at, 0] < key:
            new[count, 0], new[count, 1], last = old[at, 0], old[at, 1], old[at, 1]
            at, count = at + one, count + np.uint64((step - last) & LAST_STEP <= longest)
        if place < keys.size:
            if not place or key != keys[place - 1] & ~1:
                is_known = at < len(old) and old[at, 0] == key
                new[count, 0], new[count, 1] = key, old[at, 1] if is_known else 0
                at, count = at + np.uint64(is_known), count + one
            matches[place]["place"] = count - one
    return int(count)


@no_alloc_kernel
def _classify(ties: Ties, keys: Ints, step: int, busy: Weights, habits: Floats, matches: Matches) -> None:
    for place in range(keys.size):
        if place and keys[place - 1] == keys[place] ^ 1:
            matches[place] = matches[place - 1]
            continue
        tie, kind, age = ties[matches[place]["place"]], NEW, 0
        if tie["forward"] | tie["backward"]:
            age, (low, high) = (step - tie["last"]) & LAST_STEP, ends(keys[place])
            kind = _class_of(tie, age)
            habits[0, kind] += 1
            habits[1, kind] += busy[low, 1] * busy[high, 1]
        tie["last"], matches[place]["kind"], matches[place]["age"] = step & LAST_STEP, kind, age


@no_alloc_kernel
def _count_chances(ties: Ties, step: int, stride: int, busy: Weights, chances: Floats) -> None:
    """Of the ties that did not deal in this step."""
    for place in range(step % stride, ties.size, stride):
        age = (step - ties[place]["last"]) & LAST_STEP
        if age:
            low, high = ends(ties[place]["key"])
            chances[_class_of(ties[place], age)] += stride * busy[low, 0] * busy[high, 0]
