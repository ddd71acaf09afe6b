"""The cases that ask whether cost follows the change."""

import tempfile
from collections.abc import Iterator
from itertools import islice
from statistics import fmean

import numpy as np
import polars as pl

from benchmarks.speed.inputs import Inputs
from benchmarks.speed.measure import Row, at_most, best_of, duration, seconds_of, speed_up
from benchmarks.speed.peer import adjacency, cluster, load_networkit
from graphtide.connectors import simulation
from graphtide.connectors.checkpoints import Checkpoint, Store
from graphtide.core.generators.planted import Plan, generate
from graphtide.stream.batch import ADD, REMOVE
from graphtide.stream.tracker import Tracker

CHANGES = 100  # in a window
WARM_WINDOWS = 8


def standing_ties(nodes: int) -> tuple[np.ndarray, Iterator[pl.DataFrame]]:
    """The first ties, and an endless stream: all of those, and then half as many removals as changes, and adds."""
    steps = generate(Plan(nodes=nodes, communities=nodes // 200, degree=16, windows=2))
    first, spare = (simulation.edges(step).filter(pl.col("source") != pl.col("target")) for step in steps)
    ends = np.array([first[end].str.slice(1).cast(pl.Int64) for end in ("source", "target")])

    def windows() -> Iterator[pl.DataFrame]:
        yield first.with_columns(op=pl.lit(ADD, pl.Int8))
        removed, added = (
            each.sample(fraction=1, shuffle=True, seed=0).iter_slices(CHANGES // 2) for each in (first, spare)
        )
        for window, both in enumerate(zip(removed, added, strict=False), 1):
            ops = pl.Series(np.repeat([REMOVE, ADD], [len(each) for each in both]), dtype=pl.Int8)
            time = simulation.START + window * simulation.HOUR + simulation.HOUR // 2
            yield pl.concat(both).with_columns(op=ops, time=pl.lit(time, pl.Int64))

    return ends, windows()


def standing(inputs: Inputs) -> Iterator[Row]:
    """A window of 100 changes among lasting ties: the mean, with the occasional steps through all of them."""
    sizes, windows = ((1000, 2000), 10) if inputs.quick else ((20_000, 200_000), 400)
    means = []
    for nodes in sizes:
        (ends, stream), tracker = standing_ties(nodes), Tracker("1h")
        for batch in islice(stream, WARM_WINDOWS):
            tracker.feed(batch)
        times = [seconds_of(lambda: tracker.feed(batch)) for batch in list(islice(stream, windows))]  # noqa: B023
        means.append(fmean(times))
        yield Row(
            f"{nodes:,} nodes: mean, median and worst",
            ", ".join(map(duration, (means[-1], np.median(times), max(times)))),
        )
    yield at_most("The larger against the smaller", means[1], means[0], 2)
    ties, networkit = adjacency(*ends, np.ones(ends.shape[1]), nodes), load_networkit()
    yield speed_up("Against clustering again", means[1], best_of(lambda: cluster(networkit, ties)), 50)
    each = len(tracker.save()) / ties.nnz
    yield Row(f"Stored state, for each of {ties.nnz:,} ties", f"{each:.1f} bytes", target="≤ 30", met=each <= 30)


def commits(inputs: Inputs) -> Iterator[Row]:
    """Bytes written when every batch is committed, beside the size of the whole state."""
    nodes, count = (2000, 10) if inputs.quick else (200_000, 200)
    events = simulation.batches(inputs.sized(Plan(nodes=100_000, communities=500, degree=10, windows=14)))
    streams = {
        f"{CHANGES} changes among lasting ties": islice(standing_ties(nodes)[1], count),
        "100,000 events of `large`": (part for batch in events for part in batch.iter_slices(100_000)),
    }
    for name, batches in streams.items():
        with tempfile.TemporaryDirectory() as folder:
            tracker, store, last, sizes = Tracker("1h"), Store(folder), None, []
            for sequence, batch in enumerate(batches, 1):
                tracker.feed(batch)
                body, parts = tracker.save_in_parts()
                checkpoint = Checkpoint(tracker=body, parts=parts, source="", positions={}, extents={})
                written, size = store.write(sequence, checkpoint, last)
                store.prune(written, last)
                last, sizes = written, [*sizes, size]
            whole, late = len(tracker.save()), sizes[len(sizes) // 4 :]
            figure = f"{fmean(late) / 1e6:.2f} MB on average, {np.median(late) / 1e6:.2f} MB as a rule"
            yield Row(f"A commit after {name}", figure, f"{whole / 1e6:.1f} MB", fmean(late) / whole)
            yield Row("Restoring it", duration(best_of(lambda: _restore(store, written))))  # noqa: B023


def _restore(store: Store, name: str) -> Tracker:
    checkpoint = store.read(name)
    return Tracker.restore(checkpoint.tracker, checkpoint.parts)
