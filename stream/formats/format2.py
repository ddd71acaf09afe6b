"""Format 2. These structs are the format; the engine's own classes may change freely.

Nodes are numbered by their place in `names`, and communities by theirs in `living`. Windows are counted among those
that had rows, times are in microseconds, and a key is `low << 32 | high << 1 | reversed`.
"""

from functools import partial
from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl

from graphtide.core import pairs
from graphtide.core.changes import history
from graphtide.stream import lasting
from graphtide.stream.codec import BLOCK, Part, in_blocks, joined
from graphtide.stream.formats.journal2 import StoredJournal, restore_journal, store_journal
from graphtide.stream.formats.rings2 import (
    StoredPairs,
    StoredRings,
    restore_pairs,
    restore_rings,
    store_pairs,
    store_rings,
)
from graphtide.stream.model import activity, forecasts, lineage, membership, phase_log, phases, seeds, selection, state
from graphtide.stream.model import store as stores
from graphtide.stream.model.names import Names
from graphtide.stream.settings import Settings

Array = np.ndarray
Column = list[Part[Array]]


class Segment(msgspec.Struct):
    pairs: StoredPairs
    evidence: Column
    weight: float
    typical_amount: float
    first_window: int
    start: int


class RunningSum(msgspec.Struct):
    parts: tuple[StoredPairs, ...]
    size: int


class Pool(msgspec.Struct):
    pairs: RunningSum
    first_window: int
    start: int
    late: RunningSum
    evidence: float


class Store(msgspec.Struct):
    segments: tuple[Segment, ...]
    pool: Pool
    traffic: float
    breadth: float


class Membership(msgspec.Struct):
    labels: Column
    homes: Column
    onsets: Column
    shares: Column
    missed: Column


class Setting(msgspec.Struct):
    rungs: tuple[int, ...]


class Selection(msgspec.Struct):
    setting: Setting
    records: Array
    refits: int
    due: float


class Activity(msgspec.Struct):
    heard_at: float
    longest_silence: float
    cohesion: float


class Community(msgspec.Struct):
    id: int
    members: Column
    activity: Activity
    confidence: float


class Lineage(msgspec.Struct):
    living: tuple[Community, ...]
    dormant: tuple[Community, ...]
    last_id: int


class Blocks(msgspec.Struct):
    labels: Column
    fixed: Array


class LocalChange(msgspec.Struct):
    blocks: Blocks
    first_window: int


class Detector(msgspec.Struct):
    overall: tuple[float, ...]
    local: tuple[float, ...]
    pending: LocalChange | None


class PastPartition(msgspec.Struct):
    phase: int
    labels: Column
    cohesion: float


class PhaseLog(msgspec.Struct):
    number: int
    started_at: int
    first_window: int
    partitions: tuple[PastPartition, ...]


class Forecast(msgspec.Struct):
    kind: Literal["merge", "split"]
    communities: tuple[int, ...]
    expected_at: int
    expires_at: int


class LastFit(msgspec.Struct):
    window: int
    restarted_at: float
    population: int
    rank: int
    interval: float
    background: float
    contrast: float
    ties: int
    restart_interval: float
    restart_budget: int
    is_overdue: bool


class Model(msgspec.Struct):
    store: Store
    membership: Membership
    selection: Selection
    lineage: Lineage
    detector: Detector
    phases: PhaseLog
    forecasts: tuple[Forecast, ...]
    absences: tuple[float, ...]
    last_fit: LastFit


class SeedCommunity(msgspec.Struct):
    members: Array
    reported: Array
    ranked: Array
    strengths: Array
    rings: tuple[str, ...]
    is_seen: bool


class Ties(msgspec.Struct):
    keys: Column
    weights: Column


class LastingTies(msgspec.Struct):
    settled: Ties
    changes: Ties
    size: int


class Engine(msgspec.Struct, kw_only=True):
    format: int = 2
    graph: str
    settings: Settings
    names: list[Part[pl.DataFrame]]
    names_kept: int
    lasting: LastingTies
    model: Model
    followed: dict[str, SeedCommunity]
    windows: int
    follow_until: int
    strength: float
    threshold: float
    speed: float
    rings: StoredRings
    listing: Column
    journal: StoredJournal


# The engine's class for each struct. Today their fields agree; one that is renamed is translated here.
_CLASSES: dict[type, type] = {
    RunningSum: pairs.RunningSum,
    Ties: lasting.Ties,
    LastingTies: lasting.LastingTies,
    Segment: history.Segment,
    Pool: stores.Pool,
    Store: stores.Store,
    Membership: membership.Membership,
    Setting: selection.Setting,
    Selection: selection.Selection,
    Activity: activity.Activity,
    Community: lineage.Community,
    Lineage: lineage.Lineage,
    Blocks: phases.Blocks,
    LocalChange: phases.LocalChange,
    Detector: phases.Detector,
    PastPartition: phase_log.PastPartition,
    PhaseLog: phase_log.PhaseLog,
    Forecast: forecasts.Forecast,
    LastFit: state.LastFit,
    Model: state.Model,
    SeedCommunity: seeds.SeedCommunity,
}
_STRUCTS = {working: stored for stored, working in _CLASSES.items()}
_COLUMNS = {kind: {field.name for field in msgspec.structs.fields(kind) if field.type == Column} for kind in _CLASSES}


def _stored(value: Any) -> Any:
    if kind := _STRUCTS.get(type(value)):
        fields = value._asdict().items()
        return kind(**{name: in_blocks(each) if name in _COLUMNS[kind] else _stored(each) for name, each in fields})
    if isinstance(value, pairs.Pairs):
        return store_pairs(value)
    return tuple(map(_stored, value)) if isinstance(value, tuple) else value


def _restored(value: Any) -> Any:
    if kind := _CLASSES.get(type(value)):
        fields, columns = msgspec.structs.asdict(value).items(), _COLUMNS[type(value)]
        return kind(**{name: joined(each) if name in columns else _restored(each) for name, each in fields})
    if isinstance(value, Part):
        return restore_pairs(value)
    return tuple(map(_restored, value)) if isinstance(value, tuple) else value


def _names(names: Names) -> list[Part[pl.DataFrame]]:
    """Names are only ever added."""
    spans = ((start, min(BLOCK, len(names) - start)) for start in range(0, max(len(names), 1), BLOCK))
    return [Part(partial(lambda span: names.table.slice(*span).rechunk(), span), (names,), span) for span in spans]


def store(graph: str, settings: Settings, held: state.EngineState) -> Engine:
    return Engine(
        graph=graph,
        settings=settings,
        names=_names(held.names),
        names_kept=held.names_kept,
        lasting=_stored(held.lasting),
        model=_stored(held.model),
        followed={name: _stored(each) for name, each in held.followed.items()},
        follow_until=held.follow_until,
        windows=held.windows,
        strength=held.strength,
        threshold=held.threshold,
        speed=held.speed,
        rings=store_rings(held.rings),
        listing=in_blocks(held.listing),
        journal=store_journal(held.journal),
    )


def restore(stored: Engine) -> tuple[str, Settings, state.EngineState]:
    held = state.EngineState(
        names=Names(pl.concat(block.make() for block in stored.names)),
        names_kept=stored.names_kept,
        lasting=_restored(stored.lasting),
        model=_restored(stored.model),
        followed={name: _restored(each) for name, each in stored.followed.items()},
        follow_until=stored.follow_until,
        windows=stored.windows,
        strength=stored.strength,
        threshold=stored.threshold,
        speed=stored.speed,
        rings=restore_rings(stored.rings),
        listing=joined(stored.listing),
        journal=restore_journal(stored.journal),
    )
    return stored.graph, stored.settings, held
