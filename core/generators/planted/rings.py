"""Rings: a few nodes that deal with each other for a while, on top of their ordinary traffic."""

from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal, get_args

import numpy as np

from graphtide.core.arrays import Ints
from graphtide.core.errors import InputError

Shape = Literal["clique", "block", "fan-in", "cycle"]
SHAPES: tuple[Shape, ...] = get_args(Shape)
SIZES = range(4, 41)


@dataclass(frozen=True, slots=True)
class Ring:
    """From `window` on, for `length` windows, each pair of the shape deals with this `chance` in each."""

    window: int
    shape: Shape = "clique"
    size: int = 8
    length: int = 8
    chance: float = 0.8

    def __post_init__(self) -> None:
        if self.shape not in SHAPES:
            raise InputError(f"there is no ring called {self.shape!r}: choose from {', '.join(SHAPES)}")
        if self.size not in SIZES or self.window < 0 or self.length < 1 or not 0 < self.chance <= 1:
            raise InputError("a ring needs 4 to 40 members, a length of 1 or more, and a chance above 0 and up to 1")

    def lasts(self, window: int) -> bool:
        return self.window <= window < self.window + self.length

    def draw(self, members: Ints, random: np.random.Generator) -> Ints:
        """One window's pairs, shape (2, events). A block's targets are its first members, and a cycle runs in order."""
        places, targets = range(self.size), self.size * 2 // 5 if self.shape == "block" else 1
        if self.shape == "clique":
            pairs = random.permuted(np.array([*combinations(places, 2)]), axis=1)
        elif self.shape == "cycle":
            pairs = np.stack([places, np.roll(places, -1)], axis=1)
        else:
            pairs = np.array([*product(places[targets:], places[:targets])])
        drawn: Ints = members[pairs[random.random(len(pairs)) < self.chance].T]
        return drawn
