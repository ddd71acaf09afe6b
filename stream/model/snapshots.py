"""A window's rows as a snapshot: its interactions, and the lasting ties that stand at its end."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from graphtide.core.arrays import Floats, Ints, Nodes
from graphtide.core.compiled import tight
from graphtide.stream.batch import ADD, INTERACTION
from graphtide.stream.model.names import Names
from graphtide.stream.watermark import NEVER

Edges = tuple[Nodes, Nodes, Floats]


@dataclass
class LastingTies:
    """Pairs, as `low << 32 | high` in rising order, and their weights."""

    pairs: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    weights: np.ndarray = field(default_factory=lambda: np.empty(0))

    def edges(self) -> Edges:
        return *_ends(self.pairs), self.weights

    def mentioned(self) -> list[Nodes]:
        return list(_ends(self.pairs))

    def renumber(self, new_number: Nodes) -> None:
        low, high = _ends(self.pairs)
        self.pairs = _pairs(new_number[low], new_number[high])

    def apply(self, sources: Nodes, targets: Nodes, rows: pl.DataFrame) -> None:
        """The latest row about a pair decides. An add and a remove at one instant leave the tie as it was."""
        pairs, room = _pairs(sources, targets), self.pairs.size + sources.size
        adds = rows.get_column("weight").to_numpy() * (rows.get_column("op").to_numpy() == ADD)
        order = pairs.argsort()
        changes = _Changes(pairs.take(order), rows.get_column("time").to_numpy().take(order), adds.take(order))
        new_pairs, new_weights = np.empty(room, np.int64), np.empty(room)
        count = _apply(self.pairs, self.weights, changes, new_pairs, new_weights)
        self.pairs, self.weights = new_pairs[:count], new_weights[:count]


class _Changes(NamedTuple):
    """In order of pair."""

    pairs: Ints
    times: Ints
    weights: Floats  # 0 for a removal


@tight
def _apply(pairs: Ints, weights: Floats, changes: _Changes, new_pairs: Ints, new_weights: Floats) -> int:
    """Merge the changes into the standing ties, and return how many stand then."""
    old = change = count = 0
    while old < pairs.size or change < changes.pairs.size:
        stood = change == changes.pairs.size or (old < pairs.size and pairs[old] <= changes.pairs[change])
        pair = pairs[old] if stood else changes.pairs[change]
        latest, weight, removed = NEVER, weights[old] if stood else 0.0, False
        while change < changes.pairs.size and changes.pairs[change] == pair:
            if changes.times[change] > latest:
                latest, weight, removed = changes.times[change], 0.0, False
            if changes.times[change] == latest:
                weight, removed = max(weight, changes.weights[change]), removed or changes.weights[change] == 0
            change += 1
        new_pairs[count], new_weights[count] = pair, weight
        count += weight > 0 and (stood or not removed)
        old += stood
    return count


def _pairs(sources: Nodes, targets: Nodes) -> np.ndarray:
    return np.minimum(sources, targets).astype(np.int64) << 32 | np.maximum(sources, targets)  # type: ignore[no-any-return]


def _ends(pairs: Ints) -> tuple[Nodes, Nodes]:
    return (pairs >> 32).astype(np.int32), (pairs & 0xFFFFFFFF).astype(np.int32)


def edges_of(rows: pl.DataFrame, names: Names, lasting: LastingTies) -> Edges:
    """Number the rows' nodes and bring the lasting ties up to date. Loops and weightless rows say nothing."""
    sources, targets = names.admit(rows)
    weights, is_interaction = rows.get_column("weight").to_numpy(), rows.get_column("op").to_numpy() == INTERACTION
    is_pair = sources != targets
    if np.count_nonzero(counts := is_pair & is_interaction & (weights > 0)) < counts.size:
        if (changes := is_pair & ~is_interaction).any():
            lasting.apply(sources[changes], targets[changes], rows.filter(pl.Series(changes)))
        sources, targets, weights = sources[counts], targets[counts], weights[counts]
    if not lasting.pairs.size:
        return sources, targets, weights
    low, high, strengths = lasting.edges()
    return np.append(sources, low), np.append(targets, high), np.append(weights, strengths)


def snapshot_table(names: pl.Series, edges: Edges) -> pl.DataFrame:
    sources, targets, weights = edges
    by_weight = weights.argsort()  # so that no sum depends on the order of the rows
    pairs, places = np.unique(_pairs(sources, targets).take(by_weight), return_inverse=True)
    (low, high), sums, names = _ends(pairs), np.bincount(places, weights.take(by_weight)), names.rechunk()
    return pl.DataFrame({"source": names.gather(low), "target": names.gather(high), "weight": sums.astype(np.float64)})
