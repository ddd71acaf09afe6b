"""NetworkX graphs and adjacency matrices as tables of edges."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from graphtide.connectors.reading.objects import to_series


def weighted_edges(graph: Any) -> pl.DataFrame:
    """source, target and weight."""
    cells = list(chain.from_iterable(graph.edges(data="weight", default=1.0)))
    for at in chain(range(0, len(cells), 3), range(1, len(cells), 3)):
        cells[at] = str(cells[at]) if isinstance(cells[at], tuple | frozenset) else cells[at]  # one name, and no list
    return pl.DataFrame([to_series(role, cells[at::3], role) for at, role in enumerate(("source", "target", "weight"))])


def graph_edges(graph: Any) -> pl.DataFrame:
    """With every attribute of the edges as a column, and a row for each spell of a dynamic edge."""
    rows = [
        {**spell, "source": str(source), "target": str(target)}
        for source, target, attributes in graph.edges(data=True)
        for spell in _spells(attributes)
    ]
    names = dict.fromkeys(chain(["source", "target"], *map(dict.keys, rows)))
    kept = [name for name in names if name != "weight" or any(row.get(name) is not None for row in rows)]
    return pl.DataFrame([to_series(str(name), [row.get(name) for row in rows], str(name)) for name in kept])


def _spells(attributes: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """GEXF gives spells as (start, end), and a weight that varies as (weight, start, end)."""
    fixed = {name: value for name, value in attributes.items() if not isinstance(value, list | dict)}
    if isinstance(attributes.get("weight"), list):
        return (fixed | {"weight": weight, "start": start, "end": end} for weight, start, end in attributes["weight"])
    if "spells" in attributes:
        return (fixed | {"start": start, "end": end} for start, end in attributes["spells"])
    return iter([fixed])


def matrix_edges(matrix: Any) -> pl.DataFrame:
    """The row, the column and the weight of each entry. Of a symmetric matrix, those of one triangle."""
    from scipy import sparse

    entries = sparse.coo_array(matrix, dtype=np.float64, copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    edges = pl.DataFrame({"source": entries.row, "target": entries.col, "weight": entries.data})
    mirrored = edges.select(source="target", target="source", weight="weight").sort("source", "target")
    is_symmetric = matrix.shape[0] == matrix.shape[1] and mirrored.equals(edges.sort("source", "target"))
    return edges.filter(pl.col("source") <= pl.col("target")) if is_symmetric else edges
