"""Checkpoints that a release wrote must open, whole, for ever. Add one for each new format, and never rewrite one."""

from pathlib import Path

import msgspec
import pytest

from graphtide import Tracker
from graphtide.connectors.checkpoints import Store
from support.scenes import A, B, C, D, E, communities, kind, play

STORED = Path(__file__).with_name("stored")
# Each checkpoint holds the first 30 windows of this stream, with the seed a0.
STREAM = play((12, [A, B, C, D, E]), (8, [A, B, C, D]), (16, [A + B, C, D]), (6, [A + B, C, D, E]))


@pytest.fixture(params=sorted(path.name for path in STORED.glob("format-?")))
def stored(request):
    store = Store(str(STORED / request.param))
    return store.read(store.names()[0]).tracker


def test_a_stored_run_goes_on_with_its_ids_its_seeds_and_its_dead(stored):
    tracker = Tracker.restore(stored)
    outcomes = [outcome for batch in STREAM[30:] for outcome in tracker.feed(batch).outcomes]
    events = [event for outcome in outcomes for event in outcome.events]
    assert [kind(event) for event in events] == ["resurgence", "phase.summary", "phase.change"]
    assert (events[0].community, events[2].phase) == ("c5", "p4")
    wanted = {"c1": A + B, "c3": C, "c4": D, "c5": E, "seed:a0": A + B}
    assert communities(outcomes[-1]) == {name: set(members) for name, members in wanted.items()}


def assert_kept(old, new, place="engine"):
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{place}.{key} is dropped"
            assert_kept(value, new[key], f"{place}.{key}")
    elif isinstance(old, list):
        for first, second in zip(old, new, strict=True):
            assert_kept(first, second, place)
    elif not (isinstance(old, bytes) and old.startswith(b"ARROW")):  # a table's bytes depend on polars' version
        assert old == new, place


def test_no_stored_field_is_lost(stored):
    (graph,) = Tracker.restore(stored).graphs.values()
    assert_kept(msgspec.msgpack.decode(graph.saved_engine), msgspec.msgpack.decode(graph.engine.save()))
