"""The pipeline that only clusters: NetworKit's PLM on the last three windows, for every window.

python benchmarks/speed/peer.py EDGES.csv WINDOW_SECONDS
"""

import sys
from collections import deque
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

WINDOWS = 3
OPTIONAL = ("IPython", "matplotlib", "networkx", "pandas", "seaborn", "sklearn")


def adjacency(sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, nodes: int) -> Any:
    """The upper triangle, without loops, and with repeated pairs summed."""
    low, high, is_pair = np.minimum(sources, targets), np.maximum(sources, targets), sources != targets
    return sparse.csr_array((weights[is_pair], (low[is_pair], high[is_pair])), shape=(nodes, nodes))


def main(path: str, window_seconds: int) -> None:
    # NetworKit imports these if it finds them, which takes a second that a lean installation would not spend.
    sys.modules.update(dict.fromkeys(OPTIONAL))  # type: ignore[arg-type]
    import networkit

    name = pl.Categorical()
    edges = (
        pl.scan_csv(path, schema_overrides={"source": name, "target": name, "weight": pl.Float64})
        .select("source", "target", "weight", window=(pl.col("time") // window_seconds).cast(pl.Int32))
        .collect(engine="streaming")
    )
    numbered = edges.with_columns(pl.col("source", "target").to_physical().cast(pl.Int32))
    if not numbered["window"].is_sorted():
        numbered = numbered.sort("window")
    nodes = max(numbered.select(pl.max("source", "target")).row(0)) + 1
    recent: deque[Any] = deque(maxlen=WINDOWS)
    start = 0
    for rows, window in numbered["window"].rle().struct.unnest().iter_rows():
        sources, targets, weights, _ = (column.to_numpy() for column in numbered.slice(start, rows))
        start += rows
        recent.append(adjacency(sources, targets, weights, nodes))
        ties = sum(list(recent)[1:], recent[0]).tocoo()
        # Silent nodes are left out, since PLM would spend time on them.
        active = np.zeros(nodes, np.bool_)
        active[ties.row] = active[ties.col] = True
        number = (active.cumsum() - 1).astype(np.uint64)
        ends = number[ties.row], number[ties.col]
        graph = networkit.GraphFromCoo((ties.data, ends), n=int(active.sum()), weighted=True)
        print(window, networkit.community.PLM(graph).run().getPartition().numberOfSubsets())


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
