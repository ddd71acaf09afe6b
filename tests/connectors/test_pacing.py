"""When silence counts, with a clock that the test holds."""

import msgspec
import polars as pl
import pytest

from graphtide.connectors.kafka import pacing
from graphtide.connectors.kafka.pacing import Pacer, Patience
from graphtide.stream.batch import SCHEMA
from graphtide.stream.tracker import Tracker


class Topic:
    """Two partitions, with windows of 10 s."""

    def __init__(self, held_rows=pacing.HELD_ROWS):
        self.tracker = Tracker(msgspec.structs.replace(Tracker("10s", lateness="0s").plan, lanes=2))
        self.pacer = Pacer(self.tracker, [0, 1], Patience(partition=3, topic=30), 0, held_rows)
        self.now, self.positions, self.closed, self.late = 0, {0: 0, 1: 0}, [], 0

    def read(self, partition, seconds, graph="g"):
        edges = pl.DataFrame([("a", "b", second * 10**6, 1.0, 0) for second in seconds], SCHEMA, orient="row")
        self._note(self.tracker.feed(edges.with_columns(graph=pl.lit(graph)), lane=partition))
        self.pacer.read(partition, edges)
        self.positions[partition] += edges.height

    def wait(self, seconds, backlog=(0, 0), reachable=True):
        for _ in range(seconds):
            self.now += 1
            if reachable:
                self.pacer.measured({key: at + backlog[key] for key, at in self.positions.items()}, self.now)
            self._note(self.pacer.advance(self.positions, self.now))

    def _note(self, progress):
        self.closed += [(outcome.graph, outcome.start // 10**6) for outcome in progress.outcomes]
        self.late += len(progress.late)


@pytest.fixture
def topic():
    return Topic()


def test_a_partition_with_a_backlog_is_not_silent(topic):
    topic.read(0, range(35))
    topic.wait(500, backlog=(0, 1))
    assert topic.closed == []
    topic.read(1, range(15))
    assert (topic.closed, topic.late) == ([("g", 0)], 0)


def test_a_partition_that_was_silent_is_waited_for_again(topic):
    topic.read(0, range(15))
    topic.wait(7)
    assert topic.closed == [("g", 0)]
    topic.read(0, range(15, 95))
    topic.read(1, range(15, 25))
    assert (topic.closed, topic.late) == ([("g", 0), ("g", 10)], 0)


def test_the_clock_closes_the_last_window_but_not_during_an_outage(topic):
    topic.read(0, [0, 1, 2])
    topic.wait(600, reachable=False)
    topic.wait(33)
    assert topic.closed == []
    topic.wait(12)
    assert topic.closed == [("g", 0)]
    topic.wait(600)
    topic.read(1, [10])
    assert topic.late == 0


def test_a_partition_far_ahead_is_held_until_the_other_catches_up():
    topic = Topic(held_rows=100)
    topic.read(0, range(200))
    topic.read(1, range(20))
    topic.wait(1, backlog=(9, 9))
    assert topic.pacer.held == {0}
    topic.read(1, range(20, 190))
    topic.wait(1, backlog=(9, 9))
    assert (topic.pacer.held, topic.late) == (set(), 0)


def test_graphs_that_keep_to_one_partition_do_not_pile_up_behind_a_backlog(monkeypatch):
    topic = Topic(held_rows=100)
    monkeypatch.setattr(pacing, "BACKLOG_ROWS", 20)
    for _ in range(300):
        for partition, graph in enumerate("xy"):
            if partition not in topic.pacer.held:
                topic.read(partition, range(topic.positions[partition], topic.positions[partition] + 10), graph)
        topic.wait(1, backlog=(10**6, 10**6))
        assert sum(graph.timeline.rows for graph in topic.tracker.graphs.values()) < 300
    assert min(topic.positions.values()) > 1000
    assert topic.late == 0


def test_a_partition_with_a_wrong_clock_does_not_carry_a_pausing_one_away_nor_stay_held():
    topic, turns_read = Topic(held_rows=50), 0
    for second in range(0, 400, 20):
        topic.read(0, sorted([*range(second, second + 20)] * 3))
        topic.wait(1)
        for part in range(second + 30_000, second + 30_020, 2):
            turns_read += 1 not in topic.pacer.held
            topic.read(1, [part, part + 1])
            topic.wait(1)
    assert topic.closed == [("g", start) for start in range(0, 390, 10)]
    assert (topic.late, turns_read > 50) == (0, True)


def test_the_clock_closes_the_last_windows_of_a_sparse_stream_but_not_those_of_stray_rows(topic):
    topic.read(0, [0, 500, 90_000], "sparse")
    topic.read(0, [*sorted([*range(25)] * 10), 5000, 5000, 5000], "dense")
    topic.wait(60)
    assert sorted(topic.closed) == [
        *(("dense", at) for at in (0, 10, 20)),
        *(("sparse", at) for at in (0, 500, 90_000)),
    ]
