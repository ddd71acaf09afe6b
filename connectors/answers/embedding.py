"""The largest communities in the plane of the Laplacian's second and third eigenvectors."""

import numpy as np
import polars as pl

from graphtide.connectors.answers.history import IS_COMMUNITY, History
from graphtide.connectors.answers.shapes import Point
from graphtide.core.geometry import spectral
from graphtide.stream.batch import to_datetime
from graphtide.stream.ties import ties_of

COMMUNITIES, DOTS = 12, 300
REGULARIZATION = 0.1  # of the mean degree, spread over all pairs: loose pieces would otherwise take the eigenvectors


def embedding(history: History) -> list[Point]:
    """From the ties of the current phase. A dot stands for a few members of one community."""
    largest = history.view.listing.communities().top_k(COMMUNITIES, by=["size", "community"])["community"]
    members = history.members.filter(IS_COMMUNITY, pl.col("community").is_in(largest.implode()))
    spans, _ = history.spans(to_datetime(history.view.phase_start))
    if not spans or members.is_empty():
        return []
    place = pl.int_range(pl.len()).over("community") // (members.height // DOTS + 1)
    members = members.with_columns(dot=pl.struct("community", place=place).rle_id())
    ties, names = ties_of(spans, members["node"], both_ends=True), members.unique("dot").sort("dot")["community"]
    ends = [ties[end].replace_strict(members["node"], members["dot"]).cast(pl.Int64) for end in ("source", "target")]
    graph = np.zeros((len(names), len(names)))
    np.add.at(graph, (ends[0].to_numpy(), ends[1].to_numpy()), np.sqrt(ties["count"].to_numpy()))
    np.fill_diagonal(graph := graph + graph.T, 0)
    tied = np.flatnonzero(graph.any(axis=0))
    if tied.size < 4:
        return []
    graph = graph[np.ix_(tied, tied)]
    graph += REGULARIZATION * graph.mean()
    # Left as they are, the smallest eigenvectors would pick out the quietest dots.
    scale = 1 / np.sqrt(graph.sum(axis=0))
    for _ in range(20):
        scale = np.sqrt(scale / (graph @ scale))
    places = spectral.embedding(graph * np.outer(scale, scale))
    places = np.clip(places, *np.quantile(places, [0.01, 0.99], axis=0))  # a stray dot must not set the scale
    return [Point(community=name, x=x, y=y) for name, (x, y) in zip(names[tied], places.round(4).tolist(), strict=True)]
