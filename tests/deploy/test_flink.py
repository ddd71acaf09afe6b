"""The Flink job, on real Flink and the real broker."""

import json
from collections import Counter
from contextlib import closing

import polars as pl
from kafka import KafkaConsumer, TopicPartition
from polars.testing import assert_frame_equal

from graphtide.connectors.kafka import publish_edges
from graphtide.connectors.simulation import HOUR, START
from support.flink import Job
from support.service import serve, stream, undisturbed  # noqa: F401

WINDOWS = 18
LATE = b'{"source":"n1","target":"n1","time":%d}' % (START // 1_000_000)
UNSUMMED = [
    b"not JSON",
    b'{"source":"n1","target":"n2","time":"yesterday"}',
    b'{"source":"n1","target":"n1","time":%d,"op":"add"}' % ((START + 12 * HOUR) // 1000),
    b'{"source":"n1","target":"n1","time":%d}\n{"source":"n2","target":"n2","time":%d}'
    % ((START // 1000 + 43_200_000,) * 2),
    LATE,
]


def transitions(events):
    return [(each["type"], each["window_start"], each.get("members")) for each in events]


def table_of(records):
    rows = [{"event_count": 1} | json.loads(each) for each in records if each not in UNSUMMED]
    return pl.DataFrame(rows).with_columns(pl.col("time").str.to_datetime(time_zone="UTC").dt.epoch("us"))


def written(broker, topic):
    """Records in its two partitions, whether committed or not."""
    with closing(KafkaConsumer(bootstrap_servers=broker.servers)) as probe:
        return sum(probe.end_offsets([TopicPartition(topic, index) for index in range(2)]).values())


def test_sums_give_the_transitions_of_the_raw_topic_through_a_kill(serve, tmp_path):  # noqa: F811
    service, edges = serve(partitions=2), stream(WINDOWS, degree=40, weight_spread=0.5).sort("time")
    broker, window = service.broker, (pl.col("time") - START) // HOUR
    raw, thirds = broker.topic(2), edges.with_columns(third=window // 6).partition_by("third", include_key=False)
    values = {"SERVERS": broker.servers, "EDGES": raw, "SUMS": service.input}
    values |= {"WINDOW": "01:00:00", "LATENESS": "00:01:00"}

    publish_edges(broker.address(raw), thirds[:1])
    with closing(Job(tmp_path, **values)) as job:
        job.until(lambda: job.checkpoints() and written(broker, service.input) > 1000)
        seen = job.checkpoints()
        job.until(lambda: job.checkpoints() != seen)
        before = written(broker, service.input)
        publish_edges(broker.address(raw), thirds[1:2])
        job.until(lambda: written(broker, service.input) > before + 1000)  # so it dies with an open transaction

    with closing(Job(tmp_path, **values)) as job, broker.producer() as producer:
        publish_edges(broker.address(raw), thirds[2:])
        for record in UNSUMMED:
            producer.send(raw, record, partition=0).get()
        expected, records = edges.filter(window < WINDOWS - 1), []  # the last window stays open
        with closing(KafkaConsumer(service.input, **_committed(broker))) as consumer:

            def is_all_there():
                records.extend(each.value for some in consumer.poll(500, max_records=10**6).values() for each in some)
                return set(UNSUMMED) <= set(records) and table_of(records)["event_count"].sum() >= expected.height

            job.until(is_all_there)

    assert Counter(each for each in records if each in UNSUMMED) == Counter(UNSUMMED)
    sums, pair = table_of(records), ("source", "target", window)
    theirs = sums.group_by(pair).agg(pl.sum("weight", "event_count")).sort("source", "target", "time")
    ours = expected.group_by(pair).agg(pl.sum("weight"), event_count=pl.len()).sort("source", "target", "time")
    assert_frame_equal(theirs, ours, check_dtypes=False)
    assert sums.height < 1.01 * ours.height < 0.9 * expected.height

    wanted = transitions(undisturbed(expected)["default"])
    assert {"community.merge", "community.split", "phase.change"} <= {kind for kind, *_ in wanted}
    worker = service.start()
    worker.until(lambda: len(service.events().get("default", ())) >= len(wanted) and len(service.kept_letters()) == 2)
    assert transitions(service.events()["default"]) == wanted


def _committed(broker):
    return {"bootstrap_servers": broker.servers, "isolation_level": "read_committed", "auto_offset_reset": "earliest"}
