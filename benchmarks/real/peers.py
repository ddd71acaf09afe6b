"""Leiden and Infomap on recent windows, at 18 settings. They need `pip install --group peers`."""

import random
from collections.abc import Iterator
from itertools import product

import igraph
import numpy as np
import polars as pl

from benchmarks.real.streams import Stream

LOOK_BACKS = (1, 4, 32)  # windows that have events
POWERS = (0, 0.5, 1)  # of a pair's weight in one window
MIN_SIZE = 5  # as for graphtide


def scores(stream: Stream) -> Iterator[tuple[str, float]]:
    pairs = (
        stream.edges.filter(pl.col("source") != pl.col("target"), pl.col("weight") > 0)
        .group_by(
            time=pl.col("time") - (pl.col("time") - stream.scored_from) % stream.window,
            low=pl.min_horizontal("source", "target"),
            high=pl.max_horizontal("source", "target"),
        )
        .agg(pl.col("weight").sum())
        .sort("time", "low", "high")
    )
    windows, scored = pairs.partition_by("time"), set(stream.labels["time"])
    for look_back, power in product(LOOK_BACKS, POWERS):
        found: dict[str, list[pl.DataFrame]] = {"Leiden": [], "Infomap": []}
        for at, window in enumerate(windows):
            if (time := window["time"][0]) not in scored:
                continue
            recent = pl.concat(windows[max(at + 1 - look_back, 0) : at + 1])
            ties = recent.group_by("low", "high", maintain_order=True).agg((pl.col("weight") ** power).sum())
            nodes = pl.concat([ties["low"], ties["high"]]).unique().sort()
            graph = igraph.Graph(
                len(nodes), np.column_stack([nodes.search_sorted(ties[end]) for end in ("low", "high")])
            )
            igraph.set_random_number_generator(random.Random(at))
            weights = ties["weight"].to_list()
            clusterings = graph.community_leiden("modularity", weights), graph.community_infomap(weights, trials=1)
            for tables, clusters in zip(found.values(), clusterings, strict=True):
                table = pl.DataFrame({"node": nodes, "community": clusters.membership}).with_columns(
                    time=pl.lit(time, pl.Int64)
                )
                tables.append(table.filter(pl.len().over("community") >= MIN_SIZE))
        for method, tables in found.items():
            yield f"{method}, power {power}, last {look_back}", stream.member_f1(pl.concat(tables))
