"""A window's rows as a snapshot: its interactions, and the lasting ties that stand at its end."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from graphtide.core.arrays import Floats, Nodes
from graphtide.stream.batch import ADD, INTERACTION
from graphtide.stream.model.names import Names

Edges = tuple[Nodes, Nodes, Floats]


@dataclass
class LastingTies:
    """Pairs, as `low << 32 | high` in rising order, and their weights."""

    pairs: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    weights: np.ndarray = field(default_factory=lambda: np.empty(0))

    def edges(self) -> Edges:
        return (self.pairs >> 32).astype(np.int32), (self.pairs & 0xFFFFFFFF).astype(np.int32), self.weights

    def mentioned(self) -> list[Nodes]:
        return list(self.edges()[:2])

    def renumber(self, new_number: Nodes) -> None:
        low, high, _ = self.edges()
        self.pairs = _pairs(new_number[low], new_number[high])

    def apply(self, sources: Nodes, targets: Nodes, rows: pl.DataFrame) -> None:
        """The latest row about a pair decides. An add and a remove at one instant leave the tie as it was."""
        last = (
            rows.lazy()
            .with_columns(pair=pl.Series(_pairs(sources, targets)), adds=(pl.col("op") == ADD) & (pl.col("weight") > 0))
            .filter(pl.col("time") == pl.col("time").max().over("pair"))
            .group_by("pair")
            .agg(
                some=pl.col("adds").any(), every=pl.col("adds").all(), weight=(pl.col("weight") * pl.col("adds")).max()
            )
            .sort("pair")
            .collect()
        )
        pairs, some, every, weights = (column.to_numpy() for column in last.get_columns())
        at = np.searchsorted(self.pairs, pairs)
        stood = np.append(self.pairs, -1)[at] == pairs
        stands = every | (some & stood)
        untouched, untouched_weights = np.delete(self.pairs, at[stood]), np.delete(self.weights, at[stood])
        at = np.searchsorted(untouched, pairs[stands])
        self.pairs = np.insert(untouched, at, pairs[stands])
        self.weights = np.insert(untouched_weights, at, weights[stands])


def _pairs(sources: Nodes, targets: Nodes) -> np.ndarray:
    return np.minimum(sources, targets).astype(np.int64) << 32 | np.maximum(sources, targets)  # type: ignore[no-any-return]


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
    pairs = pl.DataFrame({"low": np.minimum(sources, targets), "high": np.maximum(sources, targets), "weight": weights})
    pairs = pairs.sort(pl.all()).group_by("low", "high", maintain_order=True).sum()
    return pl.DataFrame(
        {"source": names.gather(pairs["low"]), "target": names.gather(pairs["high"]), "weight": pairs["weight"]}
    )
