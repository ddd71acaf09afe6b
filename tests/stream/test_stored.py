"""Checkpoints that a release wrote must open, whole, for ever. Add some for each new format, and never rewrite one."""

import gzip
import json
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest

from graphtide import InputError, Tracker
from graphtide.connectors.checkpoints import Store
from graphtide.core.pairs import ends
from graphtide.stream import codec
from graphtide.stream.engine import Engine
from graphtide.stream.formats import format1
from graphtide.stream.stored import decode_tracker
from support.scenes import A, B, C, D, E, communities, kind, play, window_of
from support.stored_streams import STREAMS

STORED = Path(__file__).with_name("stored")
# Each checkpoint holds the first 30 windows of this stream, with the seed a0.
STREAM = play((12, [A, B, C, D, E]), (8, [A, B, C, D]), (16, [A + B, C, D]), (6, [A + B, C, D, E]))
PHASE = ["phase.summary", "phase.change"]
# What each stream does at window 24 or 30, by graph. Before that it does nothing.
CHANGES = {
    "lasting": {"default": (24, ["merge", *PHASE])},
    "pooled": {"default": (30, ["merge", *PHASE])},
    "only-seeds": {"default": (24, ["seed.change", *PHASE])},
    "several": {"north": (24, ["resurgence", *PHASE]), "south": (24, ["merge", "seed.change", *PHASE])},
}


def restored(packed):
    return Engine.restore(packed.root, codec.Unpacker(packed.parts))


def format_1(name):
    return gzip.decompress((STORED / "format-1-trackers" / f"{name}.msgpack.gz").read_bytes())


def engine_1(name):
    stored, parts = decode_tracker(format_1(name), {})
    return codec.decode(codec.Unpacker(parts).body(stored.graphs[0][2]), format1.Engine)


@pytest.mark.parametrize("folder", sorted(path.name for path in STORED.glob("format-?")))
def test_a_stored_run_goes_on_with_its_ids_its_seeds_and_its_dead(folder):
    store = Store(str(STORED / folder))
    tracker = Tracker.restore(store.read(store.names()[0]).tracker)
    outcomes = [outcome for batch in STREAM[30:] for outcome in tracker.feed(batch).outcomes]
    events = [event for outcome in outcomes for event in outcome.events]
    assert [kind(event) for event in events] == ["resurgence", *PHASE]
    assert (events[0].community, events[2].phase) == ("c5", "p4")
    wanted = {"c1": A + B, "c3": C, "c4": D, "c5": E, "seed:a0": A + B}
    assert communities(outcomes[-1]) == {name: set(members) for name, members in wanted.items()}


@pytest.mark.parametrize("saved_again", [False, True], ids=["at once", "through format 2"])
@pytest.mark.parametrize("name", STREAMS)
def test_format_1_goes_on_as_it_stood_with_no_false_event(name, saved_again):
    _, stream, fed = STREAMS[name]
    tracker = Tracker.restore(format_1(name))
    if saved_again:
        for graph in tracker.graphs.values():
            graph.engine = restored(graph.engine.save())
    outcomes = [outcome for batch in stream[fed:] for outcome in tracker.feed(batch).outcomes]
    outcomes += tracker.finish().outcomes
    for graph, stood in json.loads((STORED / "format-1-trackers" / f"{name}.json").read_text()).items():
        first, *later = (outcome for outcome in outcomes if outcome.graph == graph)
        assert first.figures.phase == stood["phase"]
        assert communities(first) == {each: set(members) for each, members in stood["communities"].items()}
        window, kinds = CHANGES[name][graph]
        told = [(window_of(event.window_start), kind(event)) for each in (first, *later) for event in each.events]
        assert told == [(window, each) for each in kinds]


def test_format_1_keeps_every_tie_and_every_event_that_waited():
    old = engine_1("pooled")
    store = format1.migrate(old)[2].model.store
    starts, neighbours, weights, ages = old.memory.ties
    rows = zip(ages, np.repeat(np.arange(starts.size - 1), np.diff(starts)), neighbours, weights, strict=True)
    assert {(age, *sorted(ends)): weight for age, *ends, weight in rows} == {
        (age, *ends): weight
        for age, (pairs, *_) in enumerate(store.segments)
        for *ends, weight in zip(pairs.sources, pairs.targets, pairs.amounts, strict=True)
    }
    assert store.pool.pairs.total().counts.sum() == old.lull.pooled[0].size > 0
    old = engine_1("lasting")
    assert np.array_equal(ends(format1.migrate(old)[2].lasting.settled.keys), divmod(old.lasting.pairs, 1 << 32))


def test_format_1_names_that_differ_only_in_spaces_or_composition_become_one():
    old = engine_1("several")
    spelled = {"a1": "é", "a2": "e\u0301 ", "b1": " b1"}
    old.names.table = old.names.table.with_columns(pl.col("node").replace(spelled))
    state = format1.migrate(old)[2]
    assert set(state.names.column) == set(old.names.table["node"]) - {"e\u0301 ", " b1"} | {"b1"}
    assert state.model.membership.labels.size == len(state.names)
    assert sorted(each.members.size for each in state.model.lineage.living) == [29, 30, 30]


def test_a_later_format_is_refused_by_name():
    with pytest.raises(InputError, match="format 3, from a later release"):
        restored(codec.Packed.of(msgspec.msgpack.encode({"format": 3})))
