"""Labelled streams in the folder named by PUBLIC_DATA, and the score of a membership table against them."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

NAMES = dict.fromkeys(("source", "target", "node", "label"), pl.String)


@dataclass(frozen=True)
class Stream:
    name: str
    edges: pl.DataFrame  # source, target, time in seconds, weight
    labels: pl.DataFrame  # time, node, label: one row for each scored node in each scored window
    window: int  # seconds
    scored_from: int

    def member_f1(self, members: pl.DataFrame) -> float:
        """Each true community's best F1, averaged within each window and then over the windows."""
        rows = self.labels.join(members, on=["time", "node"], how="left")
        sized = rows.with_columns(wanted=pl.len().over("time", "label"), found=pl.len().over("time", "community"))
        f1 = 2 * pl.col("community").count() / (pl.first("wanted") + pl.first("found"))
        best = sized.group_by("time", "label", "community").agg(f1=f1).group_by("time", "label").agg(pl.max("f1"))
        return float(best.group_by("time").agg(pl.mean("f1")).select(pl.mean("f1")).item())


def streams(only: list[str]) -> Iterator[Stream]:
    """Each folder has edges.csv, labels.csv (both perhaps gzipped) and truth.json, with start, window and warm_up."""
    if "PUBLIC_DATA" not in os.environ:
        raise SystemExit("set PUBLIC_DATA to the folder that holds the labelled streams")
    for path in sorted(Path(os.environ["PUBLIC_DATA"]).glob("*/truth.json")):
        if only and path.parent.name not in only:
            continue
        truth = json.loads(path.read_text())
        edges, labels = (
            pl.read_csv(next(path.parent.glob(f"{name}.csv*")), schema_overrides=NAMES, infer_schema_length=None)
            for name in ("edges", "labels")
        )
        start = truth["start"] + truth["warm_up"] * truth["window"]
        yield Stream(path.parent.name, edges, labels.filter(pl.col("time") >= start), truth["window"], start)
