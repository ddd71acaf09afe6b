"""The stored form of a tracker, and the way from earlier versions. An engine's bytes have their own version."""

from collections.abc import Iterator

import msgspec
import numpy as np
import polars as pl

from graphtide.core.arrays import Ints
from graphtide.core.errors import InputError
from graphtide.stream import codec
from graphtide.stream.batch import SCHEMA
from graphtide.stream.plan import Plan
from graphtide.stream.progress import Origin
from graphtide.stream.timeline import Gap, Timeline
from graphtide.stream.watermark import MARK, NEVER, STATE, TIME, WINDOW, new_watermarks
from graphtide.stream.windows import Rows

VERSION = 2


class StoredTimeline(msgspec.Struct, frozen=True, kw_only=True):
    """Its rows are in the tracker's table: those of `open`, then of `late`, then of `held`."""

    watermarks: bytes
    vouched: list[int]
    closed: int
    last: tuple[int, int]
    gap: Gap | None
    open: list[tuple[int, int]]  # each window and its number of rows
    late: list[tuple[int, int]]
    held: list[tuple[int, Ints, list[Origin]]]  # each lane, with its rows' stamps and origins


class StoredTracker(msgspec.Struct, frozen=True, kw_only=True):
    version: int = VERSION
    plan: Plan
    rows: int
    graphs: list[tuple[str, StoredTimeline, bytes | None]]
    edges: pl.DataFrame  # the rows of every timeline, in the order of `graphs`
    excluded: dict[str, tuple[str, str]]


def store_timeline(timeline: Timeline) -> tuple[StoredTimeline, list[pl.DataFrame]]:
    stored = StoredTimeline(
        watermarks=timeline.watermarks.tobytes(),
        vouched=timeline.vouched,
        closed=timeline.closed,
        last=timeline.last,
        gap=timeline.gap,
        open=[(window, buffer.rows) for window, buffer in timeline.open.items()],
        late=[(window, buffer.rows) for window, buffer in timeline.late.items()],
        held=[(lane, np.concatenate(held.stamps), held.origins) for lane, held in timeline.held.items()],
    )
    return stored, [piece for buffer in timeline.buffers() for piece in buffer.pieces]


def restore_timeline(stored: StoredTimeline, edges: pl.DataFrame) -> Timeline:
    """`edges` begins with the timeline's rows."""
    timeline = Timeline(len(stored.vouched))
    timeline.watermarks = np.frombuffer(stored.watermarks, STATE).copy()
    timeline.passed = timeline.watermarks["passed"][: len(stored.vouched)].tolist()
    timeline.vouched, timeline.closed, timeline.last, timeline.gap = (
        stored.vouched,
        stored.closed,
        stored.last,
        stored.gap,
    )
    start = 0
    for buffers, sizes in ((timeline.open, stored.open), (timeline.late, stored.late)):
        for window, rows in sizes:
            buffers[window].add(edges.slice(start, rows))
            start += rows
    for lane, stamps, origins in stored.held:
        timeline.held[lane].fresh.append(Rows.with_origins(edges.slice(start, len(stamps)), stamps, origins))
        timeline.held[lane].detach()
        start += len(stamps)
    return timeline


def decode_tracker(stored: bytes) -> StoredTracker:
    try:
        version = codec.decode(stored, _Version).version
        if version > VERSION:
            raise InputError(f"this state has version {version}, from a later release: upgrade graphtide")
        return codec.decode(stored, StoredTracker) if version == VERSION else _migrate(codec.decode(stored, _Tracker1))
    except msgspec.DecodeError as error:
        raise InputError(f"these bytes are not a saved tracker ({error})") from None


class _Version(msgspec.Struct):
    version: int


class _HeldRow1(msgspec.Struct):
    row: tuple[str, str, int, float, int]
    stamp: tuple[int, int, int]
    where: str


class _Timeline1(msgspec.Struct):
    memory: Ints  # for each lane, the stamp of its latest time and then those of its last rows
    vouched: list[int]
    closed: int
    windows: list[tuple[int, int]]
    doubts: dict[int, list[_HeldRow1]]


class _Tracker1(msgspec.Struct):
    plan: Plan
    rows: int
    graphs: list[tuple[str, _Timeline1, bytes | None]]
    edges: pl.DataFrame


def _migrate(old: _Tracker1) -> StoredTracker:
    def tables() -> Iterator[pl.DataFrame]:
        start = 0
        for _, timeline, _ in old.graphs:
            rows = sum(rows for _, rows in timeline.windows)
            yield old.edges.slice(start, rows)
            yield pl.DataFrame([each.row for held in timeline.doubts.values() for each in held], SCHEMA, orient="row")
            start += rows

    graphs = [(name, _migrate_timeline(timeline), engine) for name, timeline, engine in old.graphs]
    edges = pl.concat([SCHEMA.to_frame(), *tables()], rechunk=True)
    return StoredTracker(plan=old.plan, rows=old.rows, graphs=graphs, edges=edges, excluded={})


def _migrate_timeline(old: _Timeline1) -> StoredTimeline:
    latest = old.memory[:, 0]
    if len(latest) > 1:
        latest = np.vstack([latest, latest.max(axis=0)])
    states, rows = new_watermarks(len(latest)), max((rows for _, rows in old.windows), default=0)
    states["latest"], states["top"] = latest[:, TIME], latest[:, WINDOW]
    states["mark"] = states["passed"] = latest[:, MARK]
    states["usual"] = rows // len(old.vouched)
    for lane, held in old.doubts.items():
        states["held"][lane] = states["trailing"][lane] = len(held)
    return StoredTimeline(
        watermarks=states.tobytes(),
        vouched=old.vouched,
        closed=old.closed,
        last=(NEVER if old.closed == NEVER else old.closed - 1, rows),
        gap=None,
        open=old.windows,
        late=[],
        held=[
            (lane, np.array([each.stamp for each in held], np.int64), [(each.where, None) for each in held])
            for lane, held in old.doubts.items()
        ],
    )
