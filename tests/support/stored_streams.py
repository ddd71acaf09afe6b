"""The streams behind the stored trackers: the options, a batch for each window, and how many of them were fed."""

from itertools import product

import polars as pl

from graphtide.stream.batch import ADD
from support.scenes import A, B, C, D, E, clique, play, rows


def _lasting():
    a, b, c, d = (members[:12] for members in (A, B, C, D))
    ties = [pair for members in (a, b, c, d) for pair in clique(members)]
    changes = {0: ties, 8: list(product(a, b)), 24: list(product(c, d))}
    return [rows(window, changes.get(window, ties[:1]), op=ADD) for window in range(30)]


def _pooled():
    stream = play((10, [A, B, C, D]), (20, [A + B, C, D]), (6, [A + B, C + D]))
    stream[17:24] = [batch.head(5) for batch in stream[17:24]]
    return stream


def _several():
    north = play((10, [A, B, C, D]), (14, [A, B, C]), (6, [A, B, C, D]))
    south = play((24, [A, B, C, E]), (6, [A + B, C, E]), seed=1)
    return [
        pl.concat(batch.with_columns(graph=pl.lit(name)) for name, batch in (("north", one), ("south", other)))
        for one, other in zip(north, south, strict=True)
    ]


STREAMS = {
    "lasting": ({}, _lasting(), 16),
    "pooled": ({"memory": 12}, _pooled(), 21),
    "only-seeds": (
        {"seeds": {"a0": ["a0"], "pair": ["c0", "c1"]}, "only_seeds": True},
        play((24, [A, B, C, D, E]), (6, [A + B, C, D, E])),
        16,
    ),
    "several": ({"seeds": ["a0"]}, _several(), 18),
}
