"""Rings, from planted streams to events."""

from dataclasses import replace
from itertools import count, islice, pairwise

import numpy as np
import polars as pl
import pytest

from graphtide import Tracker
from graphtide.connectors.simulation import HOUR, START, batches, names
from graphtide.core.generators.planted import SHAPES, Change, Plan, Ring, generate
from graphtide.core.graph import NOWHERE
from graphtide.core.pairs import Pairs
from graphtide.stream import codec
from graphtide.stream.batch import to_datetime
from graphtide.stream.formats.rings2 import StoredRings, restore_rings, store_rings
from graphtide.stream.rings import tracker
from graphtide.stream.rings.tracker import RingTracker
from support.scenes import Run, window_of

ORDINARY = Plan(nodes=600, communities=4, degree=6, windows=30, weight_spread=1)
RING_EVENTS = ("ring.found", "ring.change", "ring.end")


def planted(*rings, **changes):
    """The plan, and the names of its first ring's members."""
    plan = replace(ORDINARY, rings=rings, **changes)
    return plan, names(next(islice(generate(plan), rings[0].window, None)).rings[0][1]).to_list()


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_is_found_once_explained_and_ended(shape):
    plan, members = planted(Ring(14, shape, size=10, chance=0.9))
    run = Run(batches(plan))
    found, *changes, end = run.told(*RING_EVENTS)
    last = [found, *changes][-1]
    assert [event.type for event in (found, *changes, end)] == [
        "ring.found",
        *["ring.change"] * len(changes),
        "ring.end",
    ]
    assert (set(last.members), last.shape, window_of(last.started_at)) == (set(members), shape, 14)
    assert found.score >= 1 and window_of(found.window_start) <= 18
    assert end.reason == "stopped" and 22 <= window_of(end.window_start) <= 25
    assert run.communities(21)["ring:r1"] == set(members) and "ring:r1" not in run.communities()
    assert last.observed > 5 * last.expected

    between = pl.all_horizontal(pl.col("source", "target").is_in(members))
    during = pl.col("time").cast(pl.Datetime("us", "UTC")).is_between(last.started_at, last.time, closed="left")
    rows = pl.concat(batches(plan)).filter(between, during)
    sums = rows.group_by("source", "target").agg(pl.len(), pl.sum("weight")).sort("weight", descending=True).head(40)
    assert [(tie.source, tie.target, tie.events) for tie in last.ties] == sums.drop("weight").rows()
    assert [tie.amount for tie in last.ties] == pytest.approx(sums["weight"].to_list())
    assert (last.events, last.amount) == (rows.height, pytest.approx(rows["weight"].sum()))


def test_a_cycle_is_listed_in_its_order():
    plan, members = planted(Ring(14, "cycle", size=6, chance=1))
    listed = Run(batches(plan)).told("ring.found")[0].members
    first = members.index(listed[0])
    assert list(listed) == members[first:] + members[:first]


def test_a_slow_ring_is_found():
    plan, members = planted(Ring(10, size=10, length=20, chance=0.15))
    assert set(Run(batches(plan)).told("ring.found", "ring.change")[-1].members) == set(members)


def test_shorter_windows_tell_the_same_story():
    plan, members = planted(Ring(14), turnover=0.005, windows=26)
    fine = Tracker("1m", seeds=members[:1])
    outcomes = [outcome for batch in batches(plan) for outcome in fine.feed(batch).outcomes]
    told = [event for outcome in outcomes for event in outcome.events if event.type in RING_EVENTS]
    assert {event.ring for event in told} == {"r1"}
    assert (told[-1].type, set(told[-1].members)) == ("ring.end", set(members))
    seed_changes = [event for outcome in outcomes for event in outcome.events if event.type == "seed.change"]
    assert told[0].time == next(change.time for change in seed_changes if change.rings)
    assert told[0].time <= to_datetime(START + 17 * HOUR)


@pytest.mark.parametrize("ring", [Ring(0, length=30), Ring(14, length=1)], ids=["always there", "one gathering"])
def test_what_is_old_or_happens_once_is_no_ring(ring):
    assert not Run(batches(planted(ring)[0])).told(*RING_EVENTS)


def test_changing_communities_spam_and_newcomers_are_no_rings():
    changes = (Change(10, "birth"), Change(18, "merge"), Change(26, "reshuffle"))
    plan = replace(ORDINARY, windows=40, degree=12, changes=changes, spam=0.1, turnover=0.005, daily_swing=0.5)
    assert not Run(batches(plan)).told(*RING_EVENTS)


def update(rings, pairs, start, labels):
    return rings.conclude(
        rings.scan(rings.pool(pairs, start, start + HOUR), labels), labels, lambda _: np.zeros(labels.size, np.bool_)
    )


def moves_of(plan, between=lambda rings: rings):
    rings, moves = RingTracker(), []
    for step in generate(plan):
        pairs = Pairs.of(step.source.astype(np.int32), step.target.astype(np.int32), step.weight)
        start, labels = step.window * HOUR, np.full(plan.nodes, NOWHERE, np.int32)
        moves += [(step.window, repr(move)) for move in update(rings, pairs, start, labels)]
        rings = between(rings)
    return rings, moves


@pytest.mark.parametrize("period", [1, 7])
def test_a_stored_stage_goes_on_as_it_would_have(period):
    """It is stored after every window, so the parts that are restored were written at different times."""
    plan, packer, windows = planted(Ring(14), degree=3, communities=0)[0], codec.Packer(), count(1)

    def stored(rings):
        body, parts = packer.encode(store_rings(rings))
        return rings if next(windows) % period else restore_rings(codec.Unpacker(parts).decode(body, StoredRings))

    (straight, moves), (restored, again) = moves_of(plan), moves_of(plan, stored)
    assert len(moves) > 1 and again == moves
    assert restored.history.table.ties.tobytes() == straight.history.table.ties.tobytes()
    assert np.array_equal(*(np.concatenate(each.history.rarities()) for each in (restored, straight)))


def test_dropping_unused_nodes_changes_nothing_but_the_numbers():
    plan, told = planted(Ring(14), communities=0)[0], []
    for dropped_in in (None, 16):
        rings, spread = RingTracker(), 2
        for step in islice(generate(plan), 20):
            if step.window == dropped_in:
                assert not (np.concatenate(rings.mentioned()) % 2).any()
                rings.renumber(np.where(np.arange(1200) % 2, NOWHERE, np.arange(1200) // 2).astype(np.int32))
                spread = 1
            pairs = Pairs.of(*(spread * ends.astype(np.int32) for ends in (step.source, step.target)), step.weight)
            update(rings, pairs, step.window * HOUR, np.full(600 * spread, NOWHERE, np.int32))
        (ring,) = rings.rings()
        told.append(((ring.members // spread).tolist(), ring.score, ring.events))
    assert told[0] == told[1]


def test_open_rings_are_bounded_and_the_highest_scores_stay(monkeypatch):
    monkeypatch.setattr(tracker, "MOST_OPEN", 2)
    plan, strongest = planted(Ring(18, size=12), Ring(14, size=6, length=12), Ring(14, size=6, length=12))
    run = Run(batches(plan))
    listed = [[name for name in run.communities(window) if name.startswith("ring:")] for window in run.outcomes]
    assert max(map(len, listed)) == 2
    assert "displaced" in {event.reason for event in run.told("ring.end")}
    assert set(strongest) in run.communities(23).values()


def with_hops(hops, amount, repeats):
    """Ordinary payments, and each hop from one account to another, in a window of its own from the tenth on."""
    for window, batch in enumerate(batches(replace(ORDINARY, nodes=5000, degree=4.5, weight_spread=0.3, windows=30))):
        rows = [
            (*hop, START + window * HOUR + HOUR // 2, amount, 0) for hop in hops[window - 10 :][:1] * (window >= 10)
        ]
        yield pl.concat([batch, pl.DataFrame(rows * repeats, batch.schema, orient="row")]).sort("time")


def test_one_off_payments_of_a_rare_kind_from_hand_to_hand_are_a_chain():
    accounts = ["n7", "n1500", "n2900", "n4100", "n800", "n3300"]
    run = Run(with_hops(list(pairwise(accounts)), amount=0.01, repeats=5))
    *reports, end = run.told(*RING_EVENTS)
    assert {event.ring for event in reports} == {"r1"} and end.reason == "stopped"
    assert (reports[-1].shape, set(reports[-1].members), window_of(reports[-1].started_at)) == (
        "chain",
        set(accounts),
        10,
    )
    assert {(tie.source, tie.target, tie.events) for tie in reports[-1].ties} == {
        (*hop, 5) for hop in pairwise(accounts)
    }


@pytest.mark.parametrize(("step", "amount", "repeats"), [(1, 1.0, 1), (2, 0.01, 5)], ids=["ordinary", "unconnected"])
def test_other_payments_are_no_chain(step, amount, repeats):
    hops = [(f"n{400 * place}", f"n{400 * place + 400}") for place in range(0, 12, step)]
    assert not Run(with_hops(hops, amount, repeats)).told(*RING_EVENTS)


def test_the_new_habits_of_a_merge_are_no_rings(monkeypatch):
    plan = Plan(windows=40, degree=30, ties="repeated", churn=0, changes=(Change(20, "merge"),))
    assert not Run(batches(plan)).told(*RING_EVENTS)
    monkeypatch.setattr(tracker, "is_part_of", lambda *_: False)
    assert Run(batches(plan)).told(*RING_EVENTS)
