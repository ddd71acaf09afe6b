"""One stream through the real broker and a real registry, in each format."""

from urllib.error import HTTPError
from urllib.request import urlopen

import polars as pl
import pytest
from confluent_kafka.serialization import MessageField

from graphtide.stream.batch import ADD, REMOVE
from support.registry import Gateway, shared_registry
from support.serializers import AVRO, edge_writer, produce, record, serializer
from support.service import stream, undisturbed

FORMATS = ["json", "avro", "protobuf", "json schema", "debezium"]


def lasting_ties():
    """Each contact starts a tie that ends 90 minutes later."""
    contacts = stream(windows=14, nodes=60).with_columns(pl.col("time") // 1000 * 1000, graph=pl.lit("g"))
    ends = contacts.with_columns(pl.col("time") + 5400 * 10**6, op=pl.lit(REMOVE, pl.Int8))
    return pl.concat([contacts.with_columns(op=pl.lit(ADD, pl.Int8)), ends]).sort("time", maintain_order=True)


def messages(kind, edges, topic):
    words = pl.col("op").replace_strict({ADD: "add", REMOVE: "remove"})
    rows = edges.with_columns(pl.col("time").cast(pl.Datetime("us", "UTC")), words).to_dicts()
    if kind != "debezium":
        return [{"value": value} for value in map(edge_writer(kind, shared_registry(), topic), rows)]
    image = AVRO | {"fields": [field for field in AVRO["fields"] if field["name"] not in ("time", "op")]}
    envelope = record(
        "Envelope", before=["null", image], after=["null", "Edge"], source=record("Source", ts_ms="long"), op="string"
    )
    write = serializer("avro", envelope, shared_registry(), topic)
    key = serializer(
        "avro", record("Key", source="string", target="string"), shared_registry(), topic, MessageField.KEY
    )
    sent = []
    for row, time in zip(rows, edges["time"], strict=True):
        change = {"op": "c", "after": row} if row["op"] == "add" else {"op": "d", "before": row}
        sent.append({"key": key(row), "value": write(change | {"source": {"ts_ms": time // 1000}})})
        sent += [{"key": key(row), "value": None}] * (row["op"] == "remove")
    return sent


def test_one_stream_gives_the_same_events_in_every_format(serve):
    edges = lasting_ties()
    expected = undisturbed(edges)
    assert {"community.birth", "community.merge"} <= {event["type"] for event in expected["g"]}
    runs = {}
    for kind in FORMATS:
        service = serve()
        service.folder = service.state = service.folder / kind
        service.folder.mkdir()
        runs[kind] = service, service.start("--schema-registry", shared_registry().url, "--idle=never")
        produce(service.broker, service.input, messages(kind, edges, service.input))
    for kind, (service, worker) in runs.items():
        service.expect(worker, expected)
        worker.stop()
        assert "Reading source from 'source'" in worker.log
        assert " 0 rejected" in worker.log.splitlines()[-1], kind


def test_a_registry_outage_stalls_and_rejects_nothing_and_no_registry_stops_the_run(serve):
    service, edges = serve(), lasting_ties()
    produce(service.broker, service.input, messages("avro", edges, service.input))
    worker = service.start()
    assert worker.status() == 2
    assert "Avro, Protobuf or JSON Schema" in worker.log.splitlines()[-1]
    with Gateway(shared_registry()) as gateway:
        gateway.down = True
        worker = service.start("--schema-registry", gateway.url, "--idle=never")
        worker.says("schema registry")
        with pytest.raises(HTTPError, match="503"):
            urlopen(f"http://127.0.0.1:{worker.port}/readyz", timeout=60)
        gateway.down = False
        service.expect(worker, undisturbed(edges))
    worker.stop()
    assert " 0 rejected" in worker.log.splitlines()[-1]
