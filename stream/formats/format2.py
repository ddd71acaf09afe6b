"""Format 2. These structs are the format; the engine's own classes may change freely.

Nodes are numbered by their place in `names`, and communities by theirs in `living`. Windows are counted among those
that had rows, times are in microseconds, and a key is `low << 32 | high << 1 | reversed`.
"""

from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl

from graphtide.core import pairs
from graphtide.core.changes import history
from graphtide.stream.formats.journal2 import StoredJournal, restore_journal, store_journal
from graphtide.stream.model import activity, forecasts, lineage, membership, phase_log, phases, seeds, selection, state
from graphtide.stream.model import store as stores
from graphtide.stream.model.names import Names
from graphtide.stream.model.snapshots import LastingTies
from graphtide.stream.rings.stored import StoredRings
from graphtide.stream.rings.tracker import RingTracker
from graphtide.stream.settings import Settings

Array = np.ndarray


class Pairs(msgspec.Struct):
    keys: Array
    counts: Array
    amounts: Array


class Segment(msgspec.Struct):
    pairs: Pairs
    evidence: Array
    weight: float
    typical_amount: float
    first_window: int
    start: int


class Pool(msgspec.Struct):
    pairs: Pairs
    first_window: int
    start: int
    late: Pairs


class Store(msgspec.Struct):
    segments: tuple[Segment, ...]
    pool: Pool
    traffic: float
    breadth: float


class Membership(msgspec.Struct):
    labels: Array
    homes: Array
    onsets: Array
    shares: Array
    missed: Array


class Setting(msgspec.Struct):
    rungs: tuple[int, ...]


class Selection(msgspec.Struct):
    setting: Setting
    records: Array
    refits: int
    credit: float


class Activity(msgspec.Struct):
    heard_at: float
    longest_silence: float
    cohesion: float


class Community(msgspec.Struct):
    id: int
    members: Array
    activity: Activity
    confidence: float


class Lineage(msgspec.Struct):
    living: tuple[Community, ...]
    dormant: tuple[Community, ...]
    last_id: int


class Blocks(msgspec.Struct):
    labels: Array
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
    labels: Array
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


class Engine(msgspec.Struct, kw_only=True):
    format: int = 2
    graph: str
    settings: Settings
    names: pl.DataFrame
    names_kept: int
    lasting_pairs: Array
    lasting_weights: Array
    model: Model
    followed: dict[str, SeedCommunity]
    windows: int
    strength: float
    threshold: float
    speed: float
    rings: StoredRings
    listing: Array
    journal: StoredJournal


# The engine's class for each struct. Today their fields agree; one that is renamed is translated here.
_CLASSES: dict[type, type] = {
    Pairs: pairs.Pairs,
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


def _translated(value: Any, classes: dict[type, type]) -> Any:
    if kind := classes.get(type(value)):
        fields = value.__struct_fields__ if isinstance(value, msgspec.Struct) else value._fields
        return kind(**{name: _translated(getattr(value, name), classes) for name in fields})
    if isinstance(value, dict):
        return {key: _translated(each, classes) for key, each in value.items()}
    return tuple(_translated(each, classes) for each in value) if isinstance(value, tuple) else value


def store(graph: str, settings: Settings, held: state.EngineState) -> Engine:
    return Engine(
        graph=graph,
        settings=settings,
        names=held.names.table,
        names_kept=held.names_kept,
        lasting_pairs=held.lasting.pairs,
        lasting_weights=held.lasting.weights,
        model=_translated(held.model, _STRUCTS),
        followed=_translated(held.followed, _STRUCTS),
        windows=held.windows,
        strength=held.strength,
        threshold=held.threshold,
        speed=held.speed,
        rings=held.rings.stored(),
        listing=held.listing,
        journal=store_journal(held.journal),
    )


def restore(stored: Engine) -> tuple[str, Settings, state.EngineState]:
    held = state.EngineState(
        names=Names(stored.names),
        names_kept=stored.names_kept,
        lasting=LastingTies(stored.lasting_pairs, stored.lasting_weights),
        model=_translated(stored.model, _CLASSES),
        followed=_translated(stored.followed, _CLASSES),
        windows=stored.windows,
        strength=stored.strength,
        threshold=stored.threshold,
        speed=stored.speed,
        rings=RingTracker.restore(stored.rings),
        listing=stored.listing,
        journal=restore_journal(stored.journal),
    )
    return stored.graph, stored.settings, held
