"""A graph of any size boiled down to dots, each of which stands for a few nodes of the same communities."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from graphtide.core.arrays import Floats, Ints
from graphtide.stream.outcome import Outcome

PICTURE_DOTS = 120
PICTURE_COMMUNITIES = 12
PICTURE_LINES = 400
LINES_PER_DOT = 3
DENSITY_DOTS = 400
DENSITY_WINDOWS = 3
OUTSIDERS = 0.1  # share of a community that must come from one place outside a picture, or go to one, to be drawn
STRAY = 0.3  # a group too small for a dot is left out, unless it is this share of its community


class Side(NamedTuple):
    end: int
    total: int  # communities in the whole graph
    communities: list[str | None]  # of each dot
    sizes: dict[str, int]
    lines: Ints  # (count, 2): a sample of the ties between dots


class Scene(NamedTuple):
    names: list[str]  # one node of each dot
    counts: list[int]  # how many it stands for
    moved: int  # nodes of the whole graph that went from one community to another
    before: Side
    after: Side


def placed(outcome: Outcome) -> pl.DataFrame:
    """Node and community. Those around seeds overlap the rest, so they count only where there are no others."""
    members = outcome.memberships().select(pl.col("node", "community").cast(pl.String))
    if not outcome.figures.communities:
        return members.sort("community").unique("node", keep="first", maintain_order=True)
    return members.filter(~pl.col("community").str.contains(":"))


def before_and_after(before: Sequence[Outcome], after: Sequence[Outcome], concerned: Sequence[str]) -> Scene:
    """The members of the communities `concerned`, or else of the largest, on both sides of a change."""
    everyone = placed(before[-1]).rename({"community": "before"})
    everyone = everyone.join(placed(after[-1]).rename({"community": "after"}), on="node", how="full", coalesce=True)
    shown = list(dict.fromkeys(concerned))[:PICTURE_COMMUNITIES] or _largest(everyone["after"])
    inside = {side: pl.col(side).is_in(shown).fill_null(False) for side in ("before", "after")}
    many = [among & (pl.len().over(*inside) >= OUTSIDERS * pl.len().over(side)) for side, among in inside.items()]
    nodes = _as_dots(everyone.filter(pl.any_horizontal(pl.all_horizontal(*inside.values()), *many)), PICTURE_DOTS)
    dots = nodes.group_by("dot").agg(pl.all().first(), count=pl.len()).sort("dot")
    ties = [_ties(outcomes, nodes) for outcomes in (before, after)]
    # One scale serves both sides, so that fewer lines mean less contact.
    lines_per_weight = min(LINES_PER_DOT * dots.height, PICTURE_LINES) / max(ties[0].sum(), ties[1].sum(), 1e-300)
    sides = [
        Side(
            outcomes[-1].end,
            outcomes[-1].figures.communities,
            dots[side].to_list(),
            dict(everyone.filter(pl.col(side).is_in(dots[side].implode())).group_by(side).len().iter_rows()),
            _sample(weights * lines_per_weight),
        )
        for side, outcomes, weights in zip(("before", "after"), (before, after), ties, strict=True)
    ]
    moved = everyone.filter(pl.col("before") != pl.col("after")).height
    return Scene(dots["node"].to_list(), dots["count"].to_list(), moved, *sides)


def miniature(recent: Sequence[Outcome]) -> tuple[Floats, list[str]]:
    """The largest communities in the last windows of this phase: the ties between dots, and each dot's community."""
    members = placed(recent[-1])
    nodes = _as_dots(members.filter(pl.col("community").is_in(_largest(members["community"]))), DENSITY_DOTS)
    same_phase = [outcome for outcome in recent if outcome.figures.phase == recent[-1].figures.phase]
    ties = _ties(same_phase[-DENSITY_WINDOWS:], nodes)
    return ties + ties.T, nodes.unique("dot").sort("dot")["community"].to_list()


def _largest(communities: pl.Series) -> list[str]:
    sizes = communities.drop_nulls().rename("community").value_counts()
    return sizes.top_k(PICTURE_COMMUNITIES, by=["count", "community"])["community"].to_list()


def _as_dots(nodes: pl.DataFrame, dots: int) -> pl.DataFrame:
    """Number the dots from 0. Nodes share one only if they agree in every other column."""
    kinds = [column for column in nodes.columns if column != "node"]
    per_dot = max(math.ceil(nodes.height / dots), 1)
    alike = pl.len().over(kinds)
    sizeable = [(alike >= STRAY * pl.len().over(kind)) & pl.col(kind).is_not_null() for kind in kinds]
    kept = nodes.filter(pl.any_horizontal(alike > per_dot / 2, *sizeable)).sort(*kinds, "node")
    place = pl.int_range(pl.len()).over(kinds) * (alike / per_dot).ceil() // alike
    return kept.with_columns(dot=pl.struct(*kinds, place.alias("place")).rle_id())


def _ties(outcomes: Sequence[Outcome], nodes: pl.DataFrame) -> Floats:
    """Weight per window between two dots, in the upper triangle."""
    count = nodes["dot"].n_unique()
    pairs = pl.concat([outcome.snapshot() for outcome in outcomes]).lazy()
    for end in ("source", "target"):
        dots = nodes.lazy().select(pl.col("node").alias(end), pl.col("dot").alias(f"{end}_dot"))
        pairs = pairs.with_columns(pl.col(end).cast(pl.String)).join(dots, on=end)
    weight = pl.col("weight").cast(pl.Float64)
    tamed = weight.clip(0, weight.quantile(0.95))  # or one huge payment would be the whole picture
    found = pairs.select("source_dot", "target_dot", tamed).collect()
    ties = np.zeros((count, count))
    np.add.at(ties, (found["source_dot"].to_numpy(), found["target_dot"].to_numpy()), found["weight"].to_numpy())
    return np.triu(ties + ties.T, 1) / len(outcomes)


def _sample(chances: Floats) -> Ints:
    return np.argwhere(np.random.default_rng(0).random(chances.shape) < chances)
