"""What users know about their nodes, such as class or department. It describes communities and never shapes them."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from graphtide.connectors.answers.shapes import Trait
from graphtide.core.errors import InputError

NAME_COLUMNS = ("node", "id", "name")
LEAST_SHARE = 0.3  # of the members, below which a value describes nothing


class Attributes:
    """A row for each node. Of several the last counts, and a `graph` column confines a row to one graph."""

    def __init__(self, table: pl.DataFrame | None = None) -> None:
        self._table = pl.DataFrame(schema={"node": pl.String}) if table is None else table
        self.columns = [name for name in self._table.columns if name not in ("node", "graph")]

    @classmethod
    def read(cls, source: Any) -> "Attributes":
        """From a file, a table, or a mapping from nodes to their attributes."""
        if source is None or isinstance(source, cls):
            return source or cls()
        try:
            table = _of_file(Path(source)) if isinstance(source, str | os.PathLike) else _of_object(source)
            table = table.drop("time", strict=False).cast(pl.String)
        except (OSError, ValueError, TypeError, pl.exceptions.PolarsError) as error:
            raise InputError(f"cannot read the node attributes: {str(error).splitlines()[0]}") from None
        others = [name for name in table.columns if name != "graph"]
        if len(others) < 2:
            raise InputError(f"node attributes need a column of nodes and at least one more, not {table.columns}")
        key = next((name for wanted in NAME_COLUMNS for name in others if name.lower() == wanted), others[0])
        table = table.rename({key: "node"}).with_columns(pl.col("node").str.strip_chars().str.normalize("NFC"))
        return cls(table.filter(pl.col("node").is_not_null()).with_columns(pl.all().replace("", None)))

    def of_graph(self, graph: str) -> "Attributes":
        table = self._table
        if "graph" in table.columns:
            table = table.filter(pl.col("graph").fill_null(graph) == graph).drop("graph")
        return Attributes(table.unique("node", keep="last"))

    def of(self, nodes: pl.Series) -> list[dict[str, str]]:
        if not self.columns:
            return [{} for _ in range(len(nodes))]
        rows = self._joined(nodes.to_frame("node")).select(self.columns).iter_rows(named=True)
        return [{name: value for name, value in row.items() if value is not None} for row in rows]

    def shared(self, members: pl.DataFrame) -> dict[str, list[Trait]]:
        """For each `community` of a table of them and their `node`s."""
        found: dict[str, list[Trait]] = {}
        for attribute in self.columns:
            values = self._joined(members.select("node"))[attribute]
            counts = members.select("community", value=values).group_by("community", "value").len()
            shares = counts.with_columns(share=pl.col("len") / pl.sum("len").over("community")).drop_nulls()
            shares = shares.filter(pl.col("len") > 1, pl.col("share") >= LEAST_SHARE).sort("share", "value")
            for community, value, _, share in shares.unique("community", keep="last").iter_rows():
                found.setdefault(community, []).append(Trait(attribute=attribute, value=value, share=round(share, 3)))
        return found

    def _joined(self, nodes: pl.DataFrame) -> pl.DataFrame:
        known = self._table.filter(pl.col("node").is_in(nodes["node"].implode()))
        return nodes.join(known, on="node", how="left", maintain_order="left")


def _of_file(path: Path) -> pl.DataFrame:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    content = path.read_bytes()
    if suffix == ".parquet":
        return pl.read_parquet(content)
    if suffix in (".jsonl", ".ndjson"):
        return pl.read_ndjson(content, infer_schema_length=None)
    tables = (pl.read_csv(content, separator=mark, n_rows=0, infer_schema=False) for mark in ",\t;")
    separator = next((mark for mark, table in zip(",\t;", tables, strict=True) if table.width > 1), ",")
    return pl.read_csv(content, separator=separator, infer_schema=False)


def _of_object(source: Any) -> pl.DataFrame:
    if hasattr(source, "iloc"):
        frame = source.reset_index() if source.index.name else source
        source = {str(name): [str(v) for v in frame[name].astype(object).fillna("")] for name in frame.columns}
    elif isinstance(source, dict) and all(isinstance(row, dict) for row in source.values()):
        source = [{"node": str(node)} | row for node, row in source.items()]
    return source if isinstance(source, pl.DataFrame) else pl.DataFrame(source, strict=False, infer_schema_length=None)
