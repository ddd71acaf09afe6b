"""Cost follows the change. These count steps and bytes; benchmarks/speed has the times."""

from itertools import combinations, islice

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from benchmarks.speed.incremental import standing_ties
from graphtide import Tracker
from graphtide.connectors import checkpoints
from graphtide.connectors.checkpoints import Checkpoint, DamagedError, Store
from graphtide.connectors.simulation import HOUR, START, batches
from graphtide.core.generators.planted import Plan
from graphtide.core.pairs import Pairs, RunningSum
from graphtide.stream import codec, engine, ties
from graphtide.stream.batch import ADD, REMOVE, SCHEMA, to_datetime
from graphtide.stream.model import fitting, step
from support.scenes import communities, examples

NODES = 12_000


def calls_of(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(1) or original(*arguments))
    return calls


def changes(pairs, window, op):
    return pl.DataFrame([(*pair, START + window * HOUR + HOUR // 2, 1.0, op) for pair in pairs], SCHEMA, orient="row")


def outcomes_of(tracker, windows):
    return [outcome for batch in windows for outcome in tracker.feed(batch).outcomes + tracker.finish().outcomes]


def test_few_changes_among_many_ties_wait_and_are_not_lost(monkeypatch):
    steps, windows = calls_of(monkeypatch, engine, "step"), list(islice(standing_ties(NODES)[1], 25))
    outcomes = outcomes_of(Tracker("1h"), windows)
    assert 2 <= len(steps) <= 5
    assert {event.type for outcome in outcomes for event in outcome.events} == {"community.birth"}
    standing = set()
    for batch, outcome in zip(windows, outcomes, strict=False):
        for source, target, op in batch.select("source", "target", "op").iter_rows():
            (standing.add if op == ADD else standing.discard)(frozenset((source, target)))
        if outcome.number % 7 == 0:
            assert {frozenset(pair) for pair in outcome.snapshot().select("source", "target").iter_rows()} == standing


@pytest.mark.parametrize("change", ["birth", "move", "death"])
def test_a_local_change_among_many_ties_is_told_at_once(change):
    tracker, windows = Tracker("1h"), list(islice(standing_ties(NODES)[1], 9))
    before = communities(outcomes_of(tracker, windows[:4])[-1])
    node, first = min(before["c1"]), windows[0].select("source", "target")
    gone = {"birth": [], "move": [node], "death": list(before["c1"])}[change]
    added = {"birth": combinations("ABCDEFGHIJKL", 2), "move": [(node, each) for each in sorted(before["c2"])[:15]]}
    removed = first.filter(pl.any_horizontal(pl.all().is_in(gone))).rows()
    windows[4] = pl.concat([windows[4], changes(removed, 4, REMOVE), changes(added.get(change, []), 4, ADD)])
    outcome, *later = outcomes_of(tracker, windows[4:])
    if change == "move":
        assert node in communities(outcome)["c2"]
    else:
        (event,) = [each for each in outcome.events if each.type.startswith("community.")]
        assert (event.type, event.changed_at) == (f"community.{change}", to_datetime(START + 4 * HOUR))
    assert not [event for each in later for event in each.events if event.type.startswith("community.")]


def test_newcomers_are_listed_while_the_fit_of_a_large_memory_waits(monkeypatch):
    monkeypatch.setattr(fitting, "TIES_PER_STEP", 0)
    fits, plan = calls_of(monkeypatch, step, "fit_memory"), Plan(nodes=1000, communities=5, windows=30, turnover=0.01)
    windows = list(batches(plan))
    last = outcomes_of(Tracker("1h"), windows)[-1]
    assert len(fits) < 12
    assert set(windows[last.number - 1]["source"]) <= set(last.memberships()["node"])


def test_fits_thin_out_in_a_calm_stream_though_they_wait_for_their_budget(monkeypatch):
    monkeypatch.setattr(fitting, "TIES_PER_STEP", 0)
    tracker = Tracker("1h")
    outcomes_of(tracker, batches(Plan(nodes=1000, communities=5, windows=40, change_every=0)))
    assert tracker.graphs["default"].engine.state.model.last_fit.interval == fitting.RENEWED[1]


def test_rows_that_sum_events_tell_what_the_events_tell():
    plan = Plan(nodes=120, communities=4, degree=40, windows=14, change_every=4, weight_spread=0.5)
    raw = pl.concat(batches(plan)).with_columns(
        pl.col("weight").round(0) + 1, pl.col("time") // HOUR * HOUR + HOUR // 2
    )
    sums = raw.group_by("source", "target", "time").agg(pl.sum("weight"), event_count=pl.len()).sort("time")
    results = []
    for table in (raw.drop("op"), sums, sums.drop("event_count")):
        tracker = Tracker("1h")
        results.append((tracker.update(table) + tracker.flush(), tracker.community("c1").ties.count))
    assert results[0] == results[1] != results[2]


@pytest.mark.parametrize("count", [0, -1, 1.5, 1e13, "many"])
def test_a_count_that_is_no_count_is_set_aside(count):
    progress = Tracker("1h").feed([{"source": "a", "target": "b", "time": 60, "event_count": count}])
    assert progress.accepted == 0 and "count" in progress.rejects[0].reason


def test_rows_with_and_without_a_count_share_a_window_and_a_checkpoint():
    tracker, row = Tracker("1h"), {"source": "a", "target": "b", "time": 60}
    tracker.feed([row])
    tracker.feed([row | {"event_count": 5}])
    (outcome,) = Tracker.restore(tracker.save()).finish().outcomes
    assert ties.ties_of([outcome.ties]).rows() == [("a", "b", 6, 6.0)] and outcome.figures.edge_events == 6


class Commits:
    def __init__(self, folder):
        self.store, self.last, self.sizes = Store(str(folder)), None, []

    def add(self, tracker):
        body, parts = tracker.save_in_parts()
        checkpoint = Checkpoint(tracker=body, parts=parts, source="", positions={}, extents={})
        name, size = self.store.write(len(self.sizes) + 1, checkpoint, self.last)
        self.store.prune(name, self.last)
        self.last, self.sizes = name, [*self.sizes, size]

    def restored(self):
        self.store = Store(self.store.files)
        checkpoint = self.store.read(self.last)
        return Tracker.restore(checkpoint.tracker, checkpoint.parts)


def test_a_commit_writes_what_is_new_and_restores_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "MOST_PACKS", 8)
    rows = pl.concat(batches(Plan(nodes=2000, communities=10, windows=30, change_every=9, weight_spread=1)))
    straight, tracker, commits, events = Tracker("1h"), Tracker("1h"), Commits(tmp_path), []
    for number, batch in enumerate(rows.iter_slices(5000)):
        events += tracker.update(batch)
        commits.add(tracker)
        tracker = commits.restored() if number % 25 == 24 else tracker
    assert events == straight.update(rows)
    whole = len(tracker.save())
    assert np.median(commits.sizes[-24:]) < whole / 10
    assert sum(commits.store.files.sizes().values()) < 3 * whole
    assert len(list(tmp_path.glob("*.pack"))) <= 2 * 8


def test_the_rows_of_an_open_window_are_written_once(tmp_path):
    rows = next(iter(batches(Plan(nodes=10_000, communities=10, degree=40, weight_spread=1))))
    tracker, commits = Tracker("1h"), Commits(tmp_path)
    for batch in rows.iter_slices(10_000):
        tracker.update(batch)
        commits.add(tracker)
    assert sum(commits.sizes) < 1.2 * len(tracker.save())
    assert commits.restored().flush() == tracker.flush()


def test_a_damaged_pack_is_noticed(tmp_path):
    tracker, commits = Tracker("1h"), Commits(tmp_path)
    tracker.update(pl.concat(batches(Plan(windows=6, weight_spread=1))))
    commits.add(tracker)
    (pack,) = tmp_path.glob("*.pack")
    pack.write_bytes(pack.read_bytes()[:-1])
    with pytest.raises(DamagedError, match=pack.name):
        commits.restored()


@examples(200)
@given(arrays.arrays(st.sampled_from("i8 i4 u2 f8 f4 bool".split()), arrays.array_shapes(max_dims=2, min_side=0)))  # noqa: SIM905
def test_any_array_is_stored_bit_for_bit(array):
    restored = codec.decode(codec.encode(array), np.ndarray)
    assert (restored.dtype, restored.shape, restored.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert restored.flags.writeable and restored.flags.c_contiguous


@pytest.mark.parametrize("nodes", [30, 20_000_000])
def test_a_running_sum_is_the_sum_of_all_its_events(nodes):
    random, total = np.random.default_rng(0), RunningSum()
    ends = random.choice(random.integers(nodes, size=40), (2, 9000)).astype(np.int32)
    amounts = random.integers(1, 9, 9000).astype(float)
    for rows in np.split(np.arange(9000), np.sort(random.integers(4000, 9000, 100))):
        total = total.plus(Pairs.of(*ends[:, rows], amounts[rows]))
    table = pl.DataFrame({"source": ends[0], "target": ends[1], "amount": amounts})
    pairs = total.total()
    assert len(total.parts) <= 16 and (np.diff(pairs.keys) > 0).all()
    assert set(zip(pairs.sources, pairs.targets, *pairs[1:], strict=True)) == set(
        table.group_by("source", "target").agg(pl.len(), pl.sum("amount")).iter_rows()
    )


def test_an_index_finds_the_ties_that_a_search_finds(monkeypatch):
    monkeypatch.setattr(ties, "_INDEXED_PAIRS", 0)
    (outcome, *_) = outcomes_of(Tracker("1h"), batches(Plan(nodes=2000, communities=100, windows=2)))
    looked_up, wanted = calls_of(monkeypatch, ties, "_look_up"), outcome.memberships().filter(community="c1")["node"]
    ties._index_of(outcome.ties.pairs.keys)
    ties._INDEXES[id(outcome.ties.pairs.keys)].result()
    for both_ends in (False, True):
        found = ties.select([outcome.ties], lambda names: ties.among(names, wanted), both_ends=both_ends, indexed=True)
        assert ties.summed(found).rows() == ties.ties_of([outcome.ties], wanted, both_ends=both_ends).rows() != []
    assert len(looked_up) == 2
