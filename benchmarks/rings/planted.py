"""Rings of every shape, planted among the active nodes of real streams."""

from pathlib import Path

import numpy as np
import polars as pl

import graphtide
from benchmarks.rings import peeling
from graphtide.core.generators.planted import SHAPES, Ring

DAY = 86400
STREAMS = {
    "email-eu/edges.csv.gz": 7 * DAY,
    "mathoverflow/edges.csv.gz": 7 * DAY,
    "workplace-2015/edges.csv.gz": DAY // 6,
}
KINDS = [*(Ring(0, shape, chance=0.7) for shape in SHAPES), Ring(0, size=10, length=16, chance=0.2)] * 2
SAME = 0.8  # the F1 at which a report is of a planted ring; from a half it is not counted against the tracker


def plant(rows: pl.DataFrame, window: int, random: np.random.Generator) -> tuple[pl.DataFrame, list[set[int]]]:
    slots = (rows["time"] // window).unique().sort().to_numpy()
    parts, rings = [rows], list[set[int]]()
    for ring in KINDS:
        first = int(random.integers(slots.size // 4 + 1, slots.size - ring.length))
        lately = rows.filter((pl.col("time") // window).is_between(slots[first - 4], slots[first]))
        active = sorted({*lately["source"], *lately["target"]}.difference(*rings))
        members = random.choice(active, ring.size, replace=False)
        rings.append(set(members.tolist()))
        for slot in slots[first : first + ring.length]:
            sources, targets = ring.draw(members, random)
            parts.append(pl.DataFrame([sources, targets, np.full(sources.size, slot * window)], rows.schema))
    return pl.concat(parts).sort("time"), rings


def ours(rows: pl.DataFrame, window: int) -> list[tuple[str, set[int], float]]:
    events = graphtide.track(rows, f"{window}s", time_format="s").events
    reports = events.filter(pl.col("type").is_in(["ring.found", "ring.change"])).select("ring", "members", "score")
    return [(name, set(map(int, names)), score) for name, names, score in reports.iter_rows()]


def run(public: Path, seed: int) -> None:
    print("| Stream | Method | Planted | Found | Among the top scores | Others |\n|---|---|---|---|---|---|")
    for file, window in STREAMS.items():
        real = pl.read_csv(public / file, columns=["source", "target", "time"])
        rows, rings = plant(real, window, np.random.default_rng(seed))
        for method, reports in {"graphtide": ours, "Greedy peeling": peeling.reports}.items():
            scores, found, matched = {}, set(), set()
            for name, members, score in sorted(reports(rows, window), key=lambda report: report[2]):
                scores[name] = score
                overlaps = [2 * len(members & ring) / (len(members) + len(ring)) for ring in rings]
                found |= {place for place, overlap in enumerate(overlaps) if overlap >= SAME}
                matched |= {name} if max(overlaps) >= 0.5 else set()
            top = sorted(scores, key=scores.__getitem__)[-len(rings) :]
            figures = len(rings), len(found), len(matched & {*top}), len(scores.keys() - matched)
            print("|", " | ".join(map(str, [Path(file).parent, method, *figures])), "|")
    print()
