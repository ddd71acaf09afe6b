"""Each way in which a commit can fail, on the real broker."""

from contextlib import closing

import pytest
from kafka.errors import KafkaError

from graphtide.connectors.kafka.cluster import Cluster
from graphtide.connectors.kafka.ledger import Ledger
from support.broker import shared_broker


@pytest.fixture
def topic():
    return shared_broker().topic()


def ledger_of(topic):
    cluster = Cluster(shared_broker().servers, {"compression_type": None, "delivery_timeout_ms": 40_000})
    return closing(Ledger(cluster, f"group-{topic}", topic, [0]))


def seen(topic):
    with shared_broker().reader(topic) as reader:
        return reader.values()


@pytest.mark.parametrize("letters", [[b"2"], []])
def test_a_predecessor_can_commit_nothing(topic, letters):
    with ledger_of(topic) as old:
        old.add_letters(topic, [b"1"])
        old.commit("first", {0: 1})
        with ledger_of(topic) as new:
            assert new.committed() == ("first", {0: 1})
            old.add_letters(topic, letters)
            with pytest.raises(KafkaError):
                old.commit("stale", {0: 2})
            new.add_letters(topic, [b"3"])
            new.commit("second", {0: 3})
            assert new.committed() == ("second", {0: 3})
    assert seen(topic) == [1, 3]


def test_a_record_that_the_broker_refuses_takes_the_whole_commit_with_it(topic):
    with ledger_of(topic) as first:
        first.add_letters(topic, [b"1", b"2" * 2_000_000])
        with pytest.raises(KafkaError):
            first.commit("lost", {0: 1})
    with ledger_of(topic) as second:
        assert second.committed() == (None, {})
    assert seen(topic) == []
