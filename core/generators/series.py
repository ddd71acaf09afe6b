"""A series of dense snapshots together with its truth."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from graphtide.core.arrays import Floats, Ints

OUTLIER, ABSENT = -1, -2  # the labels of a node in no community, and of one that is not in the graph


@dataclass(frozen=True)
class Series:
    """`series[t]` is a symmetric (n, n) matrix of weights from 0 to 1, made on request and the same each time."""

    snapshot: Callable[[int], Floats]
    labels: Ints  # (T, n)
    changes: tuple[int, ...]  # each step whose structure differs from that of the step before

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, step: int) -> Floats:
        return self.snapshot(range(len(self))[step])

    def __iter__(self) -> Iterator[Floats]:
        return map(self.snapshot, range(len(self)))


def hold(plan: dict[int, Ints], steps: int) -> Ints:
    """Labels (T, n) from a plan that gives them at step 0 and at each change."""
    return np.repeat(list(plan.values()), np.diff([*plan, steps]), axis=0)


def blocks(*sizes: int, outliers: int = 0, absent: int = 0) -> Ints:
    """Labels for communities of these sizes."""
    return np.repeat([*range(len(sizes)), OUTLIER, ABSENT], [*sizes, outliers, absent])


def relabel(labels: Ints, moves: dict[int, int]) -> Ints:
    """The labels after each community among the keys has joined its value."""
    return np.array([moves.get(label, label) for label in labels.tolist()])


def split_off(labels: Ints, community: int, size: int) -> Ints:
    """The labels after `size` members have left `community` to form a new one."""
    parted = labels.copy()
    parted[np.flatnonzero(labels == community)[-size:]] = labels.max() + 1
    return parted


def mirror(matrix: Floats) -> Floats:
    """The symmetric matrix with this upper triangle."""
    return np.triu(matrix) + np.triu(matrix, 1).T
