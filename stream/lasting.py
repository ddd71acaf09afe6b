"""The ties that stand until they are removed."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints, Nodes
from graphtide.core.compiled import no_alloc_kernel
from graphtide.core.pairs import Pairs, keys_of, renumbered, union
from graphtide.stream.watermark import NEVER


class Ties(NamedTuple):
    """Undirected, with the keys of `Pairs` in rising order."""

    keys: Ints = np.empty(0, np.int64)
    weights: Floats = np.empty(0)

    def weights_of(self, keys: Ints, otherwise: Floats | float = 0.0) -> Floats:
        if not self.keys.size:
            return np.zeros(keys.size) + otherwise
        places = np.minimum(self.keys.searchsorted(keys), self.keys.size - 1)
        return np.where(self.keys[places] == keys, self.weights[places], otherwise)

    def under(self, later: "Ties") -> "Ties":
        keys, mine, theirs = union(self.keys, later.keys)
        weights = np.empty(keys.size)
        weights[mine], weights[theirs] = self.weights, later.weights
        return Ties(keys, weights)

    def where(self, is_kept: Bools) -> "Ties":
        return Ties(self.keys[is_kept], self.weights[is_kept])


class LastingTies(NamedTuple):
    """Immutable. Changes are kept apart until they are settled, so that a window costs no more than they do."""

    settled: Ties = Ties()
    changes: Ties = Ties()  # with a weight of 0 for a tie that is gone
    size: int = 0  # of those that stand

    @classmethod
    def of(cls, sources: Nodes, targets: Nodes, weights: Floats) -> "LastingTies":
        is_tie = sources != targets
        keys, firsts = np.unique(tie_keys(sources[is_tie], targets[is_tie]), return_index=True)
        return cls(Ties(keys, weights[is_tie][firsts]), size=keys.size)

    @property
    def nbytes(self) -> int:
        return 2 * (self.settled.keys.nbytes + self.changes.keys.nbytes)

    def after(self, keys: Ints, times: Ints, weights: Floats) -> "LastingTies":
        """`weights` are 0 for a removal.

        The latest row about a pair decides. An add and a remove at one instant leave the tie as it was.
        """
        order = keys.argsort()
        keys, times, weights = keys.take(order), times.take(order), weights.take(order)
        distinct = keys[np.append(True, keys[1:] != keys[:-1])]
        before = self.changes.weights_of(distinct, self.settled.weights_of(distinct))
        now = Ties(distinct, before.copy())
        _decide(keys, times, weights, now.weights)
        size = self.size + np.count_nonzero(now.weights) - np.count_nonzero(before)
        return LastingTies(self.settled, self.changes.under(now.where(now.weights != before)), int(size))

    def settle(self) -> "LastingTies":
        if not self.changes.keys.size:
            return self
        ties = self.settled.under(self.changes)
        return LastingTies(ties.where(ties.weights > 0), size=self.size)

    def added_to(self, pairs: Pairs) -> Pairs:
        """Each tie that stands counts as one event."""
        if not self.size:
            return pairs
        return pairs.plus(as_pairs(self.settle().settled))

    def renumbered(self, new_number: Nodes) -> "LastingTies":
        settled, changes = (Ties(renumbered(keys, new_number), weights) for keys, weights in self[:2])
        return LastingTies(settled, changes, self.size)


def tie_keys(sources: Nodes, targets: Nodes) -> Ints:
    return keys_of(sources, targets) & ~1


def as_pairs(ties: Ties) -> Pairs:
    return Pairs.of_distinct(ties.keys, ties.weights)


@no_alloc_kernel
def _decide(keys: Ints, times: Ints, weights: Floats, standing: Floats) -> None:
    """Bring the weight of each distinct key up to date."""
    row = 0
    for tie in range(standing.size):
        key, latest, weight, removed = keys[row], NEVER, 0.0, False
        while row < keys.size and keys[row] == key:
            if times[row] > latest:
                latest, weight, removed = times[row], 0.0, False
            if times[row] == latest:
                weight, removed = max(weight, weights[row]), removed or weights[row] == 0
            row += 1
        standing[tie] = weight if standing[tie] or not removed else 0.0
