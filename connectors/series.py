"""A finished file of edge events as a series of dense snapshots, one series for each graph."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from graphtide.core.arrays import Floats, Ints, Nodes, Weights
from graphtide.core.dense import require_small
from graphtide.core.errors import InputError
from graphtide.core.pairs import directed_ends
from graphtide.stream.batch import ADD, DEFAULT_GRAPH, INTERACTION
from graphtide.stream.grid import Grid
from graphtide.stream.lasting import LastingTies, tie_keys
from graphtide.stream.model.names import Names

WINDOW_LIMIT = 10_000  # of all graphs together

Ties = tuple[Nodes, Nodes, Floats | Weights]


@dataclass(frozen=True)
class Snapshots(Sequence[Floats]):
    """The windows that hold events. Each is made on request, with its rows in the order of `names`."""

    names: list[str]
    windows: Ints
    ties: list[Ties]  # each pair of a window once, with weights that are about 1 at most

    def __len__(self) -> int:
        return len(self.ties)

    def __getitem__(self, step: Any) -> Any:
        first, second, weights = self.ties[step]
        matrix = np.zeros((len(self.names), len(self.names)))
        matrix[first, second] = matrix[second, first] = weights
        # Files seldom list a node's similarity to itself. Its strongest tie is a better guess than 0.
        np.fill_diagonal(matrix, matrix.max(axis=0))
        return matrix

    def mean_degree(self) -> float:
        return 2 * sum(weights.size for _, _, weights in self.ties) / len(self) / len(self.names)


def _summed(pieces: list[Ties]) -> Ties:
    first, second, weights = (np.concatenate(column) for column in zip(*pieces, strict=True))
    table = pl.DataFrame({"low": np.minimum(first, second), "high": np.maximum(first, second), "weight": weights})
    low, high, total = table.group_by("low", "high").sum().get_columns()
    return low.to_numpy(), high.to_numpy(), total.to_numpy()


class _Graph:
    def __init__(self) -> None:
        self.names = Names()
        self.interactions: dict[int, list[Ties]] = defaultdict(list)
        self.operations: dict[int, list[pl.DataFrame]] = defaultdict(list)

    def add(self, edges: pl.DataFrame) -> None:
        sources, targets = self.names.admit(edges)
        require_small(len(self.names))
        edges = edges.with_columns(source=sources, target=targets)
        for (window, plain), rows in edges.group_by("window", plain=pl.col("op") == INTERACTION):
            pieces = self.interactions[window]
            if plain:
                latest = rows["source"].to_numpy(), rows["target"].to_numpy(), rows["weight"].to_numpy()
                pieces[:] = [_summed([*pieces, latest])]
            else:
                self.operations[window].append(rows)

    def finish(self) -> Snapshots:
        place = np.argsort(self.names.column.arg_sort().to_numpy()).astype(np.int32)
        windows, lasting, series = sorted(self.interactions), LastingTies(), []
        for window in windows:
            if operations := self.operations.pop(window, None):
                rows = pl.concat(operations)
                keys = tie_keys(rows["source"].to_numpy(), rows["target"].to_numpy())
                adds = (rows["weight"] * (rows["op"] == ADD)).to_numpy()
                lasting = lasting.after(keys, rows["time"].to_numpy(), adds).settle()
            standing = *directed_ends(lasting.settled.keys), lasting.settled.weights
            first, second, weights = _summed([*self.interactions.pop(window), standing])
            series.append((place[first], place[second], weights))
        # The paper's range of α is for weights up to 1. A few wild ones must not set the scale.
        top = float(np.median([float(np.quantile(w, 0.999)) for _, _, w in series if w.size] or [1.0]))
        scale = 1.0 if 0.5 <= top <= 1 else top
        ties: list[Ties] = []
        while series:
            first, second, weights = series.pop()
            ties.append((first, second, np.minimum(weights / scale, 1e6).astype(np.float32)))
        return Snapshots(self.names.column.sort().to_list(), np.array(windows), ties[::-1])


class SeriesBuilder:
    """Takes batches in any order, and holds no more than each window's distinct pairs."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._graphs: dict[str, _Graph] = defaultdict(_Graph)

    def add(self, batch: pl.DataFrame) -> None:
        batch = batch.filter(
            pl.col("source") != pl.col("target"), (pl.col("weight") > 0) | (pl.col("op") != INTERACTION)
        )
        batch = batch.with_columns(window=self._grid.index(batch["time"].to_numpy()))
        if "graph" not in batch.columns:
            batch = batch.with_columns(graph=pl.lit(DEFAULT_GRAPH))
        self._require_few(batch.select("graph", "window").n_unique())
        for (graph,), edges in batch.group_by("graph"):
            self._graphs[graph].add(edges)
        self._require_few(sum(len(graph.interactions) for graph in self._graphs.values()))

    def _require_few(self, windows: int) -> None:
        if windows > WINDOW_LIMIT:
            raise InputError(
                f"a window of {self._grid} gives more than {WINDOW_LIMIT:,} snapshots: "
                "lengthen --window, or use `graphtide run`"
            )

    def finish(self) -> Iterator[tuple[str, Snapshots]]:
        if not self._graphs:
            raise InputError("no event ties two different nodes with a weight above 0")
        for name in sorted(self._graphs):
            yield name, self._graphs.pop(name).finish()
