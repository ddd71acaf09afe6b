"""Blocks of edges into time order, in bounded memory."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from graphtide.connectors.reading.rows import by_time, join
from graphtide.connectors.reading.times import LATEST, UNREADABLE
from graphtide.core.arrays import Ints
from graphtide.stream.batch import Reject

ROWS_IN_MEMORY = 1 << 20
_STRIDE = 1024

Batch = tuple[pl.DataFrame, list[Reject]]


@dataclass(frozen=True, slots=True)
class Extent:
    """The times of one block."""

    first: int
    last: int
    rows: int
    sample: Ints

    @classmethod
    def of(cls, times: Ints) -> "Extent":
        if len(times) and times.min() == UNREADABLE:
            times = times[times != UNREADABLE]
        return cls(
            int(times.min(initial=LATEST)), int(times.max(initial=UNREADABLE)), len(times), times[::_STRIDE].copy()
        )


def in_time_order(batches: Iterable[Batch], extents: Sequence[Extent]) -> Iterator[Batch]:
    """Rows of equal time keep their order. Only rows too far out of order to wait in memory go through a file."""
    firsts = np.array([extent.first for extent in extents] + [LATEST])
    horizons = np.minimum.accumulate(firsts[::-1])[::-1][1:]  # no row after a block is earlier than its horizon
    # A block is held, at worst whole, until the horizon has passed its last row.
    released = np.maximum(horizons.searchsorted([extent.last for extent in extents]), np.arange(len(extents)))
    totals = np.cumsum([extent.rows for extent in extents])
    if (totals[released] - totals).max(initial=0) <= ROWS_IN_MEMORY:
        return _in_memory(batches, horizons)
    return _through_a_file(batches, np.sort(np.concatenate([extent.sample for extent in extents])))


def _in_memory(batches: Iterable[Batch], horizons: Ints) -> Iterator[Batch]:
    held: list[pl.DataFrame] = []
    for (edges, rejects), horizon in zip(batches, horizons.tolist(), strict=False):
        edges = by_time(join([*held, edges]))
        ready = int(edges["time"].search_sorted(horizon, side="right"))
        held = [edges[ready:]] if ready < edges.height else []
        yield edges[:ready], rejects


def _through_a_file(batches: Iterable[Batch], sample: Ints) -> Iterator[Batch]:
    """Deal the rows into spans of time that each fit in memory, then sort one span after another."""
    step = max(1, ROWS_IN_MEMORY // 2 // _STRIDE)
    cuts = np.unique(sample[step::step])
    pieces: dict[int, list[tuple[int, int]]] = defaultdict(list)
    with tempfile.TemporaryFile(prefix="graphtide-") as spill:
        for edges, rejects in batches:
            edges = by_time(edges)
            bounds = [0, *edges["time"].to_numpy().searchsorted(cuts).tolist(), edges.height]
            for span, (start, end) in enumerate(pairwise(bounds)):
                if start < end:
                    stored = edges[start:end].write_ipc_stream(None, compression="lz4").getbuffer()
                    pieces[span].append((spill.tell(), spill.write(stored)))
            yield edges.clear(), rejects
        for span in sorted(pieces):
            frames = []
            for offset, size in pieces.pop(span):
                spill.seek(offset)
                frames.append(pl.read_ipc_stream(spill.read(size)))
            yield by_time(join(frames)), []
