"""The stored form of a tracker, and the way from earlier versions. An engine's bytes have their own version."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from graphtide.core.arrays import Ints
from graphtide.core.errors import InputError
from graphtide.stream import codec
from graphtide.stream.batch import SCHEMA
from graphtide.stream.codec import Packed, Part, Parts, Unpacker
from graphtide.stream.plan import Plan
from graphtide.stream.progress import Origin
from graphtide.stream.timeline import Gap, Timeline
from graphtide.stream.watermark import MARK, NEVER, STATE, TIME, WINDOW, new_watermarks
from graphtide.stream.windows import Rows

VERSION = 2


class StoredTimeline(msgspec.Struct, frozen=True, kw_only=True):
    """Its rows are those of `open`, then of `late`, then of `held`. The tracker's table has any not sealed."""

    watermarks: bytes
    vouched: list[int]
    closed: int
    last: tuple[int, int]
    gap: Gap | None
    open: list[tuple[int, int]]  # each window and its number of rows
    late: list[tuple[int, int]]
    held: list[tuple[int, Ints, list[Origin]]]  # each lane, with its rows' stamps and origins
    sealed: list[list[Part[pl.DataFrame]]] = []  # the first rows of each of `open` and `late`


class StoredTracker(msgspec.Struct, frozen=True, kw_only=True):
    version: int = VERSION
    plan: Plan
    rows: int
    graphs: list[tuple[str, StoredTimeline, bytes | None]]  # each with the digest of its engine
    edges: pl.DataFrame  # the rows of every timeline, in the order of `graphs`
    excluded: dict[str, tuple[str, str]]


class Saved(NamedTuple):
    """A tracker's state, and the parts to which that refers."""

    body: bytes
    parts: Parts

    def whole(self) -> bytes:
        return codec.encode(_Whole(VERSION, self.body, self.parts))


class _Whole(msgspec.Struct):
    version: int
    body: bytes
    parts: Parts


def store_timeline(timeline: Timeline) -> tuple[StoredTimeline, list[pl.DataFrame]]:
    windows = [*timeline.open.values(), *timeline.late.values()]
    for buffer in windows:
        buffer.seal()
    stored = StoredTimeline(
        watermarks=timeline.watermarks.tobytes(),
        vouched=timeline.vouched,
        closed=timeline.closed,
        last=timeline.last,
        gap=timeline.gap,
        open=[(window, buffer.rows) for window, buffer in timeline.open.items()],
        late=[(window, buffer.rows) for window, buffer in timeline.late.items()],
        held=[(lane, np.concatenate(held.stamps), held.origins) for lane, held in timeline.held.items()],
        sealed=[[Part(piece.clone, (piece,)) for piece in buffer.sealed] for buffer in windows],
    )
    return stored, [piece for buffer in timeline.buffers() for piece in buffer.packed + buffer.loose]


def restore_timeline(stored: StoredTimeline, edges: pl.DataFrame, start: int) -> tuple[Timeline, int]:
    """Its rows in the tracker's table begin at `start`. Also returns where they end."""
    timeline = Timeline(len(stored.vouched))
    timeline.watermarks = np.frombuffer(stored.watermarks, STATE).copy()
    timeline.passed = timeline.watermarks["passed"][: len(stored.vouched)].tolist()
    timeline.vouched, timeline.closed, timeline.last, timeline.gap = (
        stored.vouched,
        stored.closed,
        stored.last,
        stored.gap,
    )
    sealed = iter(stored.sealed)
    for buffers, sizes in ((timeline.open, stored.open), (timeline.late, stored.late)):
        for window, rows in sizes:
            buffer = buffers[window]
            for piece in next(sealed, []):
                buffer.add(piece.make())
                buffer.seal()
            if rest := rows - buffer.rows:
                buffer.add(edges.slice(start, rest))
            start += rest
    for lane, stamps, origins in stored.held:
        timeline.held[lane].fresh.append(Rows.with_origins(edges.slice(start, len(stamps)), stamps, origins))
        timeline.held[lane].detach()
        start += len(stamps)
    return timeline, start


def decode_tracker(stored: bytes, parts: Parts) -> tuple[StoredTracker, Parts]:
    """Of a `Saved`, or of its whole form, which brings its own parts."""
    try:
        head = codec.decode(stored, _Version)
        if head.version > VERSION:
            raise InputError(f"this state has version {head.version}, from a later release: upgrade graphtide")
        if head.version < VERSION:
            return _migrate(codec.decode(stored, _Tracker1))
        if len(head.body):
            _, stored, parts = msgspec.structs.astuple(codec.decode(stored, _Whole))
        return Unpacker(parts).decode(stored, StoredTracker), parts
    except msgspec.DecodeError as error:
        raise InputError(f"these bytes are not a saved tracker ({error})") from None


class _Version(msgspec.Struct):
    version: int
    body: msgspec.Raw = msgspec.Raw()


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


def _migrate(old: _Tracker1) -> tuple[StoredTracker, Parts]:
    def tables() -> Iterator[pl.DataFrame]:
        start = 0
        for _, timeline, _ in old.graphs:
            rows = sum(rows for _, rows in timeline.windows)
            yield old.edges.slice(start, rows)
            yield pl.DataFrame([each.row for held in timeline.doubts.values() for each in held], SCHEMA, orient="row")
            start += rows

    engines = {name: Packed.of(engine) for name, _, engine in old.graphs if engine}
    graphs = [
        (name, _migrate_timeline(timeline), engine and engines[name].root) for name, timeline, engine in old.graphs
    ]
    parts = {digest: part for engine in engines.values() for digest, part in engine.parts.items()}
    edges = pl.concat([SCHEMA.to_frame(), *tables()], rechunk=True)
    return StoredTracker(plan=old.plan, rows=old.rows, graphs=graphs, edges=edges, excluded={}), parts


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
