"""Data sets whose bad accounts are known."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array

import graphtide
from graphtide.stream.batch import INTERACTION, SCHEMA
from graphtide.stream.engine import Engine
from graphtide.stream.outcome import Window
from graphtide.stream.settings import Seed, Settings

KNOWN, TOP, DRAWS = 30, 100, 10


def amlsim(public: Path, _: int) -> None:
    rows, bad = pl.read_csv(public / "amlsim/edges.csv.gz"), set(pl.read_csv(public / "amlsim/bad.csv")["node"])
    listed = graphtide.track(rows, "1d").memberships.filter(pl.col("community").str.starts_with("ring:"))
    repeated = rows.group_by("source", "target").len().filter(pl.col("len") > 1)
    methods = {
        "Members of rings": set(listed["node"].cast(pl.Int64)),
        "Pairs that pay more than once": {*repeated["source"], *repeated["target"]},
    }
    for name, named in methods.items():
        print(f"{name}: {len(named)} accounts, of which {len(named & bad)} are among the {len(bad)} bad ones")
    print()


def bitcoin(public: Path, seed: int) -> None:
    """All positive ratings as one window, each with a weight of 1."""
    file = public / "formats/soc-sign-bitcoinotc.csv.gz"
    rows = pl.read_csv(file, has_header=False, new_columns=["source", "target", "rating", "time"]).filter(
        pl.col("rating") > 0
    )
    sources, targets = rows["source"].to_numpy(), rows["target"].to_numpy()
    bad = pl.read_csv(public / "bitcoin-otc/labels.csv").filter(bad=1)["node"].to_numpy()
    bad = np.intersect1d(bad, np.union1d(sources, targets))
    size = max(sources.max(), targets.max()) + 1
    matrix = csr_array((np.ones(2 * sources.size), (np.r_[sources, targets], np.r_[targets, sources])), (size, size))
    window = Window(0, 1, rows.select("source", "target", time=0, weight=1.0, op=INTERACTION).cast(SCHEMA))
    random, hits = np.random.default_rng(seed), []
    for _ in range(DRAWS):
        known = random.choice(bad, KNOWN, replace=False)
        engine = Engine("graph", Settings(seeds=(Seed("bad", tuple(map(str, known))),)))
        engine.close(window)
        ours = [*map(int, engine.state.names.spell(engine.state.followed["bad"].ranked[KNOWN:][:TOP]))]
        restart = np.isin(np.arange(size), known).astype(float)
        visits = restart
        for _ in range(100):
            visits = 0.15 * restart + 0.85 * (matrix @ (visits / matrix.sum(axis=1).clip(1)))
        pagerank = np.argsort(-visits * (1 - restart))[:TOP]
        hits.append((np.isin(ours, bad).sum(), np.isin(pagerank, bad).sum()))
    (mine, theirs), wins = np.mean(hits, axis=0), sum(first > second for first, second in hits)
    print(f"Of the other {bad.size - KNOWN} bad accounts, the top {TOP} hold {mine:.1f}, and PageRank's {theirs:.1f}.")
    print(f"Ours holds more in {wins} of {DRAWS} draws.\n")
