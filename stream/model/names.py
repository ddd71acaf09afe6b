"""Node names and the numbers that stand for them."""

from dataclasses import dataclass, field
from itertools import accumulate, chain, pairwise

import numpy as np
import polars as pl

from graphtide.core.arrays import Bools, Ends, Nodes
from graphtide.core.errors import InputError
from graphtide.core.graph import NOWHERE
from graphtide.stream.lexicon import Lexicon

NODE_LIMIT = 20_000_000
FEW_ROWS = 2000  # below which copying them into one piece is quicker than reading the pieces
PIECES = 32  # of the column of names, beyond which it is copied into one


@dataclass(eq=False)
class Names:
    """Numbers follow the window of first sight and then the alphabet, so they do not depend on the order of rows."""

    table: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema={"node": pl.String}))

    def __post_init__(self) -> None:
        self.column = self.table["node"]
        self._lexicon = Lexicon()
        self._number_of_code, _ = self._lexicon.learn(self.column)

    def __len__(self) -> int:
        return self._number_of_code.size

    def admit(self, rows: pl.DataFrame) -> tuple[Nodes, Nodes]:
        """The numbers of the rows' sources and targets. Names not met before get the next free ones."""
        names = rows.get_column("source").append(rows.get_column("target"))
        names = names.rechunk() if rows.height < FEW_ROWS else names
        codes, firsts = self._lexicon.learn(names)
        if len(self._lexicon) > NODE_LIMIT:
            raise InputError(f"a graph may remember {NODE_LIMIT:,} nodes; shorten --window or --memory, or divide it")
        if firsts.size:
            self._enrol(names[pl.Series(firsts.view(np.uint32))])
        numbers = self._number_of_code.take(codes)
        return numbers[: rows.height], numbers[rows.height :]

    def _enrol(self, newcomers: pl.Series) -> None:
        newcomers = _detached(newcomers.sort(multithreaded=False))
        numbers = np.arange(len(self), len(self._lexicon), dtype=np.int32)
        self._number_of_code = np.concatenate((self._number_of_code, numbers))
        self._number_of_code[self._lexicon.find(newcomers)] = numbers
        self.table = self.table.vstack(newcomers.to_frame("node"))
        if self.table.n_chunks() > PIECES:
            self.table = self.table.rechunk()
        self.column = self.table["node"]

    def find(self, sets: list[tuple[str, ...]]) -> list[Nodes]:
        """For each set of names, the numbers of those that are known."""
        if not sets:
            return []
        codes = self._lexicon.find(pl.Series(list(chain.from_iterable(sets)), dtype=pl.String))
        ends = pairwise(accumulate(map(len, sets), initial=0))
        return [self._number_of_code[some[some != NOWHERE]] for some in (codes[start:end] for start, end in ends)]

    def spell(self, nodes: Nodes | Ends) -> tuple[str, ...]:
        return tuple(map(self.column.item, nodes.tolist()))  # lists are short, and `gather` plans a query

    def keep(self, wanted: Bools) -> "Names":
        return Names(_detached(self.column.filter(pl.Series(wanted))).to_frame("node"))


def _detached(names: pl.Series) -> pl.Series:
    """A copy. Picked strings would otherwise hold on to the whole buffer that they were read into."""
    return pl.Series(names.to_list(), dtype=pl.String)
