"""The community around one seed, from a cold start on one graph, beside NetworKit's best local method."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import networkit
import numpy as np
import polars as pl

from benchmarks.accuracy import lfr
from benchmarks.accuracy.ours import NAME
from benchmarks.accuracy.score import Figures
from graphtide.core.arrays import Ints
from graphtide.stream.batch import INTERACTION, SCHEMA
from graphtide.stream.engine import Engine
from graphtide.stream.outcome import Window
from graphtide.stream.settings import Seed, Settings

PEER = "clique + LTE"
PUBLIC = Path(os.environ.get("PUBLIC_DATA", Path(__file__).resolve().parents[3] / "shared" / "data")) / "static"
SEEDS = 100
LEAST_COMMUNITY = 3
LFR_NODES, LFR_SIZES = 2000, (20, 100)

Finder = Callable[[int], set[int]]


class Labelled(NamedTuple):
    pairs: Ints  # (m, 2): each edge once
    communities: list[set[int]]  # they may overlap


def public_graphs() -> Iterator[tuple[str, Labelled]]:
    if not PUBLIC.is_dir():
        print(f"The public graphs are left out, since {PUBLIC} is absent: set PUBLIC_DATA.\n")
    for folder in sorted(PUBLIC.glob("*/")):
        pairs = pl.read_csv(folder / "edges.csv.gz", columns=["source", "target"]).to_numpy()
        yield folder.name, _labelled(pairs, pl.read_csv(folder / "labels.csv"))


def lfr_graphs(offset: int) -> Iterator[tuple[str, Labelled]]:
    for degree in (8, 20):
        for mixing in (0.3, 0.4, 0.5, 0.6):
            made = lfr.generator(LFR_NODES, degree, mixing, LFR_SIZES, seed=offset + 1)
            labels = pl.DataFrame({"label": made.getPartition().getVector()}).with_row_index("node")
            yield f"LFR, degree {degree}, mixing {mixing}", _labelled(np.array([*made.getGraph().iterEdges()]), labels)


def _labelled(pairs: Ints, labels: pl.DataFrame) -> Labelled:
    pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)
    tied = labels.filter(pl.col("node").is_in(np.unique(pairs).tolist()))
    groups = map(set, tied.group_by("label", maintain_order=True).agg("node")["node"].to_list())
    return Labelled(pairs, [group for group in groups if len(group) >= LEAST_COMMUNITY])


def ours(pairs: Ints) -> Finder:
    """A new engine for each seed, so that no seed learns from another."""
    columns = {"source": pairs[:, 0], "target": pairs[:, 1], "time": 0, "weight": 1.0, "op": INTERACTION}
    window = Window(0, 1, pl.DataFrame(columns).cast(SCHEMA))

    def find(seed: int) -> set[int]:
        engine = Engine("graph", Settings(seeds=(Seed("seed", (str(seed),)),), only_seeds=True))
        return set(engine.close(window).memberships()["node"].cast(pl.Int64))

    return find


def peer(pairs: Ints) -> Finder:
    graph = networkit.Graph(int(pairs.max()) + 1)
    for source, target in pairs.tolist():
        graph.addEdge(source, target)
    networkit.setSeed(0, False)
    cliques, expansion = networkit.scd.CliqueDetect(graph), networkit.scd.LocalTightnessExpansion(graph)
    return lambda seed: set(expansion.expandOneCommunity(cliques.expandOneCommunity(seed)))


def conductance(pairs: Ints, members: set[int]) -> float:
    ends_inside = np.isin(pairs, list(members)).sum(axis=1)
    volume = min(ends_inside.sum(), 2 * len(pairs) - ends_inside.sum())
    return float((ends_inside == 1).sum() / volume) if volume else 1.0


def compare(graph: Labelled, offset: int) -> dict[str, Figures]:
    """Means over random members as seeds. A seed in no community counts as a community of one."""
    members = sorted(set().union(*graph.communities))
    seeds: list[int] = np.random.default_rng(offset).permutation(members)[:SEEDS].tolist()
    figures = {}
    for name, find in ((NAME, ours(graph.pairs)), (PEER, peer(graph.pairs))):
        found = {seed: find(seed) | {seed} for seed in seeds}
        best = (
            max(2 * len(group & true) / (len(group) + len(true)) for true in graph.communities if seed in true)
            for seed, group in found.items()
        )
        cuts = (conductance(graph.pairs, group) for group in found.values())
        figures[name] = {"seed_f1": fmean(best), "conductance": fmean(cuts)}
    return figures
