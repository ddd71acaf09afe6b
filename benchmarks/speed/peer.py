"""The pipeline that only clusters: NetworKit's PLM on the last three windows, for every window.

python benchmarks/speed/peer.py EDGES.csv WINDOW_SECONDS
"""

import sys
import time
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


def load_networkit() -> Any:
    # NetworKit imports these if it finds them, which takes a second that a lean installation would not spend.
    hidden = [name for name in OPTIONAL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    import networkit

    for name in hidden:
        del sys.modules[name]
    return networkit


def cluster(networkit: Any, matrix: Any) -> int:
    """The number of communities. Silent nodes are left out, since PLM would spend time on them."""
    ties, active = matrix.tocoo(), np.zeros(matrix.shape[0], np.bool_)
    active[ties.row] = active[ties.col] = True
    number = (active.cumsum() - 1).astype(np.uint64)
    graph = networkit.GraphFromCoo(
        (ties.data, (number[ties.row], number[ties.col])), n=int(active.sum()), weighted=True
    )
    return int(networkit.community.PLM(graph).run().getPartition().numberOfSubsets())


def main(path: str, window_seconds: int) -> None:
    networkit, began = load_networkit(), time.perf_counter()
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
        print(window, cluster(networkit, sum(list(recent)[1:], recent[0])))
    print("after imports:", time.perf_counter() - began, file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
