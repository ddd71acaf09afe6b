"""The cases that time single windows, inside one process."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean, median

import msgspec
import numpy as np
import polars as pl

from benchmarks.speed.inputs import Inputs
from benchmarks.speed.measure import Row, duration, seconds_of, speed_up, within
from graphtide.connectors import simulation
from graphtide.connectors.files import open_files
from graphtide.core.generators.planted import Plan, generate
from graphtide.stream.outcome import Outcome
from graphtide.stream.tracker import Tracker

TICK = 0.01  # seconds
LONGEST_STALL = 0.5  # seconds: far below a scrape's timeout or a consumer's session
TIMED_WINDOWS = 5  # the last ones, by when the seeds have their communities


@contextmanager
def _stalls() -> Iterator[list[float]]:
    """How late each tick of a Python thread comes, as those of heartbeats and /metrics would."""
    delays: list[float] = []
    done = threading.Event()

    def tick() -> None:
        last = time.perf_counter()
        while not done.is_set():
            time.sleep(TICK)
            now = time.perf_counter()
            delays.append(now - last - TICK)
            last = now

    ticker = threading.Thread(target=tick)
    ticker.start()
    try:
        yield delays
    finally:
        done.set()
        ticker.join()


def latency(inputs: Inputs) -> Iterator[Row]:
    """From the batch that closes a window of `large` to that window's events as JSON."""
    tracker, closings = Tracker("1h"), []
    with open_files([inputs.stream("large")]) as source, _stalls() as delays:
        for chunk in source.chunks():
            for batch in chunk.edges.iter_slices(10_000):
                began = time.perf_counter()
                if (progress := tracker.feed(batch)).outcomes:
                    msgspec.json.encode(progress.events)
                    closings.append(time.perf_counter() - began)
        closings.append(seconds_of(lambda: msgspec.json.encode(tracker.flush())))
    yield within(f"Median of {len(closings)} windows", median(closings), 0.5)
    yield within(f"Worst, in window {np.argmax(closings) + 1}", max(closings), 2)
    yield Row("Worst but for the first, which loads the kernels", duration(max(closings[1:])))
    yield within("Longest stall of a thread that ticks every 10 ms", max(delays), LONGEST_STALL)


def _close(tracker: Tracker, batch: pl.DataFrame) -> tuple[float, Outcome]:
    began = time.perf_counter()
    (outcome,) = tracker.feed(batch).outcomes + tracker.finish().outcomes
    return time.perf_counter() - began, outcome


def _rerun_peer(windows: list[np.ndarray], nodes: int, chosen: list[int]) -> tuple[float, float, list[set[int]]]:
    """Seconds to build the graph, seconds to search it, and what was found."""
    import networkit

    from benchmarks.speed.peer import adjacency

    began = time.perf_counter()
    sources, targets = np.concatenate(windows, axis=1)
    ties = adjacency(sources, targets, np.ones(sources.size, np.bool_), nodes).tocoo()
    graph = networkit.GraphFromCoo((ties.row.astype(np.uint64), ties.col.astype(np.uint64)), n=nodes)
    built = time.perf_counter()
    cliques, expansion = networkit.scd.CliqueDetect(graph), networkit.scd.LocalTightnessExpansion(graph)
    found = [set(expansion.expandOneCommunity(cliques.expandOneCommunity(seed))) for seed in chosen]
    return built - began, time.perf_counter() - built, found


def _mean_f1(found: list[set[int]], truths: list[set[int]]) -> str:
    return f"{fmean(2 * len(a & b) / (len(a) + len(b)) for a, b in zip(found, truths, strict=True)):.3f}"


def seeds(inputs: Inputs) -> Iterator[Row]:
    """One window with `only_seeds`, beside a rerun of NetworKit's CliqueDetect and LocalTightnessExpansion."""
    nodes = 20_000 if inputs.quick else 1_000_000
    plan = Plan(nodes=nodes, communities=nodes // 100, degree=5, windows=10)
    chosen = np.random.default_rng(0).choice(nodes, nodes // 1000, replace=False)
    names = simulation.names(chosen).to_list()
    seeded = Tracker("1h", seeds=names, only_seeds=True)
    unseeded = Tracker("1h", seeds=["nobody"], only_seeds=True)  # one seed is required, so it is one that never comes
    windows, times = [], []
    for step in generate(plan):
        windows.append(np.array([step.source, step.target], np.int32))
        batch = simulation.edges(step)
        turns = (seeded, unseeded) if step.window % 2 else (unseeded, seeded)  # the second finds the batch in cache
        closed = {tracker: _close(tracker, batch) for tracker in turns}
        times.append((closed[seeded][0], closed[seeded][0] - closed[unseeded][0]))
    whole, boundaries = np.median(times[-TIMED_WINDOWS:], axis=0).tolist()

    remembered = len(windows)  # all are within the look-back
    building, search, theirs = _rerun_peer(windows[-remembered:], nodes, chosen.tolist())
    subject = f"{len(names):,} seeds on {nodes:,} nodes"
    if boundaries > 0:
        yield speed_up(f"{subject}: boundaries alone, and the peer's search", boundaries, search, 3)
    else:
        yield Row(f"{subject}: boundaries alone", "lost in the noise", duration(search), target="≥ 3×")
    yield speed_up("The whole window, and the peer's search", whole, search)
    yield speed_up("The whole window, and the peer's graph building and search", whole, building + search)
    yield Row(f"Building the peer's graph from {remembered} windows", "", duration(building))

    ours = closed[seeded][1].memberships().group_by("community").agg(pl.col("node").str.slice(1).cast(pl.Int64))
    by_seed = dict(ours.iter_rows())
    home = dict(zip(step.nodes.tolist(), step.communities.tolist(), strict=True))
    truths = [set(step.nodes[step.communities == home[seed]].tolist()) for seed in chosen.tolist()]
    found = [set(by_seed.get(f"seed:{name}", ())) for name in names]
    yield Row("F1 of what was found", _mean_f1(found, truths), _mean_f1(theirs, truths))
