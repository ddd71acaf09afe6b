"""Node names and the numbers that stand for them."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphtide.core.arrays import Bools, Ends, Nodes
from graphtide.core.errors import InputError

NODE_LIMIT = 20_000_000


@dataclass
class Names:
    """Numbers follow the window of first sight and then the alphabet, so they do not depend on the order of rows."""

    table: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema={"node": pl.String}))

    def __post_init__(self) -> None:
        self.column = self.table["node"]
        # polars forgets a set of categories when no column uses it, so `_coded` is kept.
        self._coded = self.column.cast(pl.Categorical(pl.Categories.random()))
        self._number_of_code = np.empty(len(self), np.int32)
        self._number_of_code[self._coded.to_physical().to_numpy()] = np.arange(len(self))

    def __len__(self) -> int:
        return len(self.column)

    def admit(self, rows: pl.DataFrame) -> tuple[Nodes, Nodes]:
        """The numbers of the rows' sources and targets. Names not met before get the next free ones."""
        coded = rows.select(pl.col("source", "target").cast(self._coded.dtype))
        sources, targets = (column.to_physical().to_numpy() for column in coded.get_columns())
        count = int(max(sources.max(), targets.max())) + 1 if rows.height else 0
        if count > NODE_LIMIT:
            raise InputError(f"a graph may remember {NODE_LIMIT:,} nodes; shorten --window or --memory, or divide it")
        if count > len(self):
            self._coded = coded["source"].gather([0])
            self._enrol(pl.concat([rows["source"], rows["target"]]), np.append(sources, targets), count)
        return self._number_of_code.take(sources), self._number_of_code.take(targets)

    def _enrol(self, names: pl.Series, codes: NDArray[np.uint32], count: int) -> None:
        known = len(self)
        fresh = np.flatnonzero(codes >= known)
        row_of_code = np.empty(count - known, np.int64)
        row_of_code[codes[fresh] - known] = fresh
        newcomers = names.gather(row_of_code)
        order = newcomers.arg_sort().to_numpy()
        self._number_of_code = np.append(self._number_of_code, np.argsort(order).astype(np.int32) + known)
        self.column = pl.concat([self.column, _detached(newcomers.gather(order))], rechunk=True).alias("node")
        self.table = self.column.to_frame()

    def find(self, names: tuple[str, ...]) -> Nodes:
        """The numbers of those of the names that are known."""
        categories = self._coded.dtype.categories  # type: ignore[attr-defined]
        return self._number_of_code[np.array([categories[name] for name in names if name in categories], np.int64)]

    def spell(self, nodes: Nodes | Ends) -> tuple[str, ...]:
        return tuple(self.column.gather(nodes))

    def keep(self, wanted: Bools) -> "Names":
        return Names(_detached(self.column.filter(pl.Series(wanted))).to_frame("node"))


def _detached(names: pl.Series) -> pl.Series:
    """A copy. Picked strings would otherwise hold on to the whole buffer that they were read into."""
    return pl.Series(names.to_list(), dtype=pl.String)
