"""Node names and the numbers that stand for them."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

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

    def admit(self, names: pl.Series) -> Nodes:
        """The number of each name. Those not met before get the next free ones."""
        coded = names.cast(self._coded.dtype)
        codes, known = coded.to_physical().to_numpy(), len(self)
        count = int(codes.max(initial=0)) + 1 if codes.size else 0
        if count > NODE_LIMIT:
            raise InputError(f"a graph may remember {NODE_LIMIT:,} nodes; shorten --window or --memory, or divide it")
        if count > known:
            fresh = np.flatnonzero(codes >= known)
            row_of_code = np.empty(count - known, np.int64)
            row_of_code[codes[fresh] - known] = fresh
            newcomers = names.gather(row_of_code)
            order = newcomers.arg_sort().to_numpy()
            self._number_of_code = np.append(self._number_of_code, np.argsort(order).astype(np.int32) + known)
            self.column = pl.concat([self.column, _detached(newcomers.gather(order))], rechunk=True).alias("node")
            self.table, self._coded = self.column.to_frame(), coded.clear().extend(coded.gather([0]))
        return self._number_of_code[codes]  # type: ignore[no-any-return]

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
