"""Format 1, which release 0.1 wrote, and its migration. The fields that are left out here are learned again."""

import msgspec
import numpy as np
import polars as pl

from graphtide.core.arrays import Ints, Nodes
from graphtide.core.changes.history import EVIDENCE_POWER, UNKNOWN_UNIT, Segment
from graphtide.core.graph import NOWHERE, compact
from graphtide.core.pairs import NO_PAIRS, Pairs
from graphtide.stream.lasting import LastingTies
from graphtide.stream.model import lineage, seeds
from graphtide.stream.model.activity import ABSENT, Activity
from graphtide.stream.model.membership import Membership
from graphtide.stream.model.names import Names
from graphtide.stream.model.phase_log import PastPartition, PhaseLog
from graphtide.stream.model.state import EngineState, LastFit, Model
from graphtide.stream.model.store import Pool, Store, breadth_of
from graphtide.stream.settings import Settings

Array = np.ndarray


class _Names(msgspec.Struct):
    table: pl.DataFrame


class _Lasting(msgspec.Struct):
    pairs: Array  # low << 32 | high
    weights: Array


class _Lull(msgspec.Struct):
    pooled: list[Array]  # sources, targets and weights, if any events wait
    windows: int


class _Nodes(msgspec.Struct):
    home: Array
    reach: Array  # steps since it last changed
    usual: Array


class _Memory(msgspec.Struct):
    nodes: _Nodes
    ties: list[Array]  # starts, neighbours, weights and ages, with each tie in the rows of both its ends
    traffic: list[float]  # one entry for each age
    tick: int  # steps so far
    population: int


class _Community(msgspec.Struct):
    id: int
    members: Array
    heard: int
    pauses: tuple[int, int]  # its two longest silences, in steps


class _Lineage(msgspec.Struct):
    living: list[_Community]
    dormant: list[_Community]
    last_id: int


class _Followed(msgspec.Struct):
    members: dict[str, Array]
    reported: dict[str, Array]


class _Portrait(msgspec.Struct):
    phase: int
    labels: Array
    cohesion: float


class _Gallery(msgspec.Struct):
    portraits: list[_Portrait]


class _Chronicle(msgspec.Struct):
    number: int
    started_at: int
    began: int  # the step
    notes: list[tuple[int, int, float]]  # each step's start, rank and cohesion, newest first
    gallery: _Gallery


class Engine(msgspec.Struct):
    graph: str
    settings: Settings
    names: _Names
    lasting: _Lasting
    lull: _Lull
    memory: _Memory
    lineage: _Lineage
    followed: _Followed
    chronicle: _Chronicle
    listed: Array
    windows: int


def migrate(old: Engine) -> tuple[str, Settings, EngineState]:
    # Names that differ only in spaces or Unicode composition are one node now. The first of them speaks for it.
    spelled = old.names.table["node"].str.strip_chars().str.normalize("NFC")
    distinct = spelled.unique(maintain_order=True)
    names, firsts = Names(distinct.to_frame("node")), spelled.arg_unique().to_numpy().astype(np.int64)
    (number,) = names.find([tuple(spelled)])

    def by_node(values: Array, fill: float) -> Array:
        return np.append(values, np.full(number.size - values.size, fill, values.dtype)).take(firsts)

    def renumbered(nodes: Array) -> Nodes:
        return np.unique(number[nodes])

    newest = old.windows - old.lull.windows  # the window of the last step
    store, nodes, chronicle = _store(old, number, newest), old.memory.nodes, old.chronicle
    labels, listed = by_node(nodes.home, NOWHERE), by_node(old.listed, NOWHERE)
    survivors = np.unique(labels[labels != NOWHERE])
    homes = np.where(labels == NOWHERE, np.where(np.isin(listed, survivors), listed, labels), labels)
    membership = Membership(
        labels=compact(labels)[0],
        homes=compact(homes)[0],
        onsets=(newest + 1 - by_node(nodes.reach, newest)).astype(np.int32),
        shares=by_node(nodes.usual, 0),
        missed=np.where((listed == NOWHERE) & (labels != NOWHERE), 2 * ABSENT, 0.0),
    )
    pace = store.traffic / max(len(store.segments), 1)

    def community(each: _Community) -> lineage.Community:
        silence = old.memory.tick - each.heard if each.heard else 0
        activity = Activity(store.traffic - pace * silence, pace * each.pauses[1])
        return lineage.Community(each.id, renumbered(each.members), activity)

    began = max(newest - old.memory.tick + chronicle.began, 1)
    partitions = tuple(
        PastPartition(each.phase, by_node(each.labels, NOWHERE), each.cohesion) for each in chronicle.gallery.portraits
    )
    model = Model(
        store=store,
        membership=membership,
        lineage=lineage.Lineage(
            living=tuple(community(old.lineage.living[label]) for label in survivors.tolist()),
            dormant=tuple(community(each) for each in old.lineage.dormant),
            last_id=old.lineage.last_id,
        ),
        phases=PhaseLog(chronicle.number, chronicle.started_at, began if chronicle.notes else 0, partitions),
        last_fit=LastFit(newest, store.traffic, old.memory.population, chronicle.notes[0][1] if chronicle.notes else 0),
    )
    followed = {
        name: seeds.SeedCommunity(renumbered(members), renumbered(old.followed.reported[name]))
        for name, members in old.followed.members.items()
    }
    lasting = LastingTies.of(
        number[old.lasting.pairs >> 32], number[old.lasting.pairs & 0xFFFFFFFF], old.lasting.weights
    )
    return old.graph, old.settings, EngineState(names, len(names), lasting, model, followed, old.windows)


def _store(old: Engine, number: Nodes, newest: int) -> Store:
    """A segment for each age. Format 1 kept no directions, and its weights were in units of the typical event."""
    starts, neighbours, weights, ages = old.memory.ties
    owners = np.repeat(np.arange(starts.size - 1), np.diff(starts))
    segments = []
    for age, (start, _, _) in enumerate(old.chronicle.notes[: len(old.memory.traffic)]):
        at = np.flatnonzero(ages == age)
        low, high = np.minimum(owners[at], neighbours[at]), np.maximum(owners[at], neighbours[at])
        once = np.unique(low << 32 | high, return_index=True)[1]
        pairs = _pairs(number, low[once], high[once], weights[at[once]].astype(np.float64))
        pairs = pairs._replace(counts=np.maximum(pairs.amounts.round(), 1).astype(np.int64))
        segments.append(Segment.of(pairs, EVIDENCE_POWER, newest - age, start)._replace(typical_amount=UNKNOWN_UNIT))
    waiting = _pairs(number, *old.lull.pooled) if old.lull.pooled else NO_PAIRS
    pool = Pool(first_window=newest + 1, start=segments[0].start + 1 if segments else 0).plus(waiting)
    return Store(tuple(segments), pool, sum(each.weight for each in segments), breadth_of(old.memory.nodes.usual))


def _pairs(number: Nodes, sources: Ints, targets: Ints, weights: Array) -> Pairs:
    is_tie = (number[sources] != number[targets]) & (weights > 0)
    return Pairs.of(number[sources[is_tie]], number[targets[is_tie]], weights[is_tie])
