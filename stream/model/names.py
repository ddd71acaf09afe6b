"""Node names and the numbers that stand for them."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphtide.core.arrays import Bools, Ends, Nodes
from graphtide.core.errors import InputError

NODE_LIMIT = 20_000_000
PIECES = 32  # of the column of names, beyond which it is copied into one


@dataclass
class Names:
    """Numbers follow the window of first sight and then the alphabet, so they do not depend on the order of rows."""

    table: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema={"node": pl.String}))

    def __post_init__(self) -> None:
        self.column = self.table["node"]
        # polars forgets a set of categories when no column uses it, so `_coded` is kept.
        self._kind = pl.Categorical(pl.Categories.random())
        self._coded = self.column.cast(self._kind)
        self._number_of_code = np.empty(len(self), np.int32)
        self._number_of_code[self._coded.to_physical().to_numpy()] = np.arange(len(self))

    def __len__(self) -> int:
        return len(self.column)

    def admit(self, rows: pl.DataFrame) -> tuple[Nodes, Nodes]:
        """The numbers of the rows' sources and targets. Names not met before get the next free ones."""
        names = rows["source"].append(rows["target"])
        coded = names.cast(self._kind)
        codes = coded.to_physical().to_numpy()
        count = int(codes.max()) + 1 if codes.size else 0
        if count > NODE_LIMIT:
            raise InputError(f"a graph may remember {NODE_LIMIT:,} nodes; shorten --window or --memory, or divide it")
        if count > len(self):
            self._coded = coded.clear()
            self._enrol(names, codes, count)
        numbers = self._number_of_code.take(codes)
        return numbers[: rows.height], numbers[rows.height :]

    def _enrol(self, names: pl.Series, codes: NDArray[np.uint32], count: int) -> None:
        known = len(self)
        fresh = (codes >= known).nonzero()[0]
        row_of_code = np.empty(count - known, np.uint32)
        row_of_code[codes[fresh] - known] = fresh
        newcomers = _pick(names, row_of_code)
        order = newcomers.arg_sort()
        numbers = order.to_numpy().argsort().astype(np.int32) + known
        self._number_of_code = np.concatenate((self._number_of_code, numbers))
        self.table = self.table.vstack(_detached(newcomers[order]).to_frame("node"))
        if self.table.n_chunks() > PIECES:
            self.table = self.table.rechunk()
        self.column = self.table["node"]

    def find(self, names: tuple[str, ...]) -> Nodes:
        """The numbers of those of the names that are known."""
        categories = self._kind.categories
        return self._number_of_code[np.array([categories[name] for name in names if name in categories], np.int64)]

    def spell(self, nodes: Nodes | Ends) -> tuple[str, ...]:
        return tuple(_pick(self.column, nodes).to_list())

    def keep(self, wanted: Bools) -> "Names":
        return Names(_detached(self.column.filter(pl.Series(wanted))).to_frame("node"))


def _pick(names: pl.Series, places: Nodes | Ends) -> pl.Series:
    """Ten times as quick as `gather`, which plans a query."""
    return names[pl.Series(places.astype(np.uint32))]


def _detached(names: pl.Series) -> pl.Series:
    """A copy. Picked strings would otherwise hold on to the whole buffer that they were read into."""
    return pl.Series(names.to_list(), dtype=pl.String)
