"""A window's rows as a snapshot: its interactions, and the lasting ties that stand at its end."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from graphtide.core.arrays import Bools, Floats, Ints, Nodes
from graphtide.core.compiled import no_alloc_kernel
from graphtide.core.pairs import Pairs
from graphtide.stream.batch import ADD, INTERACTION
from graphtide.stream.model.names import Names
from graphtide.stream.outcome import Window
from graphtide.stream.watermark import NEVER

Edges = tuple[Nodes, Nodes, Floats]


@dataclass
class LastingTies:
    """Pairs, as `low << 32 | high` in rising order, and their weights."""

    pairs: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    weights: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, sources: Nodes, targets: Nodes, weights: Floats) -> "LastingTies":
        is_tie = sources != targets
        pairs, firsts = np.unique(_pairs(sources[is_tie], targets[is_tie]), return_index=True)
        return cls(pairs, weights[is_tie][firsts])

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


@no_alloc_kernel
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


class Snapshot(NamedTuple):
    pairs: Pairs
    late: tuple[Nodes, Nodes, Floats, Ints]  # the interactions from before the window, with their times
    is_lasting: bool  # whether most of it is ties that stand, or stood until now


def snapshot_of(window: Window, names: Names, lasting: LastingTies) -> Snapshot:
    """Number the rows' nodes and bring the lasting ties up to date. Loops and weightless rows say nothing."""
    rows, stood = window.edges, lasting.pairs
    sources, targets = names.admit(rows)
    weights, times, ops = (rows.get_column(name).to_numpy() for name in ("weight", "time", "op"))
    is_pair, is_event = sources != targets, ops == INTERACTION
    if np.count_nonzero(changes := is_pair & ~is_event):
        lasting.apply(sources[changes], targets[changes], rows.filter(pl.Series(changes)))
        is_event[changes] = _has_passed(_pairs(sources[changes], targets[changes]), times[changes], ops[changes])
    is_event &= is_pair & (weights > 0)
    is_late = is_event & (times < window.start)
    late = sources[is_late], targets[is_late], weights[is_late], times[is_late]
    if np.count_nonzero(on_time := is_event & ~is_late) < on_time.size:
        sources, targets, weights = sources[on_time], targets[on_time], weights[on_time]
    pairs = Pairs.of(sources, targets, weights)
    is_lasting = max(stood.size, lasting.pairs.size) > pairs.keys.size
    return Snapshot(pairs.plus(Pairs.of(*lasting.edges())) if lasting.pairs.size else pairs, late, is_lasting)


def _has_passed(pairs: Ints, times: Ints, ops: np.ndarray) -> Bools:
    """The adds whose ties began and ended inside the window, such as short calls. Each counts as an interaction."""
    is_add = ops == ADD
    removed, place = np.unique(pairs[~is_add], return_inverse=True)
    if not removed.size:
        return np.zeros(pairs.size, np.bool_)
    last_removal = np.full(removed.size, NEVER)
    np.maximum.at(last_removal, place, times[~is_add])
    at = np.minimum(removed.searchsorted(pairs), removed.size - 1)
    passed: Bools = is_add & (removed[at] == pairs) & (times < last_removal[at])
    return passed
