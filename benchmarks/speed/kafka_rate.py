"""Edge events per CPU second from a real broker, exactly once, beside Quix Streams' windowed count.

python benchmarks/speed/kafka_rate.py [--windows 20]

Each figure is the events of a filled topic over the user and system time of one whole process, start-up included,
from its launch until it has committed the last offset and exited on SIGTERM. The broker's time is not counted.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import polars as pl
from kafka import KafkaConsumer, TopicPartition

from graphtide.connectors.kafka import publish_edges
from graphtide.connectors.simulation import HOUR, START, batches
from graphtide.core.generators.planted import Plan

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.broker import Broker, wait_until
from support.flink import Job
from support.registry import Registry
from support.serializers import PROTO, edge_writer, produce

FRAMED = ("avro", "protobuf")

QUIX = """
import sys
from datetime import datetime, timedelta
from quixstreams import Application

servers, source, target, group, state, kind, registry = sys.argv[1:]
app = Application(
    servers, consumer_group=group, state_dir=state, auto_offset_reset="earliest", processing_guarantee="exactly-once",
    loglevel="ERROR",
)
milliseconds = lambda edge, *_: int(datetime.fromisoformat(edge["time"]).timestamp() * 1000)
decoder = "json"
if kind == "avro":
    from quixstreams.models import SchemaRegistryClientConfig
    from quixstreams.models.serializers.avro import AvroDeserializer

    decoder = AvroDeserializer(schema_registry_client_config=SchemaRegistryClientConfig(url=registry))
    milliseconds = lambda edge, *_: int(edge["time"].timestamp() * 1000)
elif kind == "protobuf":
    from quixstreams.models import SchemaRegistryClientConfig, SchemaRegistrySerializationConfig
    from quixstreams.models.serializers.protobuf import ProtobufDeserializer

    sys.path.append(state)
    from edge_pb2 import Edge

    decoder = ProtobufDeserializer(  # without making a dict of each message, which is its default and slower
        Edge, to_dict=False, schema_registry_client_config=SchemaRegistryClientConfig(url=registry),
        schema_registry_serialization_config=SchemaRegistrySerializationConfig(),
    )
    milliseconds = lambda edge, *_: edge.time.seconds * 1000
edges = app.topic(source, value_deserializer=decoder, timestamp_extractor=milliseconds)
app.dataframe(edges).tumbling_window(timedelta(hours=1)).count().final().to_topic(app.topic(target))
app.run()
"""


def stream(windows: int) -> pl.DataFrame:
    """100,000 events an hour among 10,000 nodes. The graph is the records' key, without which Quix drops them."""
    plan = Plan(nodes=10_000, communities=50, degree=20, windows=windows, change_every=10)
    return pl.concat(batches(plan)).with_columns(graph=pl.lit("g"))


def fill_framed(broker: Broker, registry: Registry, windows: int, kind: str) -> tuple[str, int]:
    """A topic that confluent-kafka's serializer has written."""
    topic, edges = broker.topic(), stream(windows).drop("op")
    rows = edges.with_columns(pl.col("time").cast(pl.Datetime("us", "UTC"))).iter_rows(named=True)
    produce(broker, topic, ({"key": "g", "value": value} for value in map(edge_writer(kind, registry, topic), rows)))
    return topic, edges.height


def fill(broker: Broker, windows: int, edges_per_record: int) -> tuple[str, int]:
    topic, edges = broker.topic(), stream(windows)
    publish_edges(broker.address(topic), edges.iter_slices(100_000), edges_per_record=edges_per_record)
    return topic, edges.height


def cpu_seconds(
    broker: Broker, topic: str, tool: str, python: str = sys.executable, kind: str = "json", registry: str = "none"
) -> float:
    target, partition = broker.topic(), TopicPartition(topic, 0)
    with (
        tempfile.TemporaryDirectory() as state,
        closing(KafkaConsumer(bootstrap_servers=broker.servers, group_id=target, enable_auto_commit=False)) as probe,
    ):
        if tool == "quix":
            if kind == "protobuf":
                Path(state, "edge.proto").write_text(PROTO)
                protoc = [python, "-m", "grpc_tools.protoc", "-I.", "--python_out=.", "edge.proto"]
                subprocess.run(protoc, cwd=state, check=True)
            command = [python, "-c", QUIX, broker.servers, topic, target, target, state, kind, registry]
        else:
            command = [python, "-m", "graphtide", "run", broker.address(topic), "--window=1h", "--seed=n1"]
            command += ["--out", broker.address(target), "--group", target, "--state", state]
            command += ["--schema-registry", registry, "--memberships", broker.address(broker.topic())]
        end, before = probe.end_offsets([partition])[partition], os.times()
        with subprocess.Popen(command) as process:
            try:
                wait_until(lambda: process.poll() is not None or probe.committed(partition) == end, 1800)
            finally:
                process.terminate()
        after = os.times()
    with broker.reader(target) as reader:
        if process.returncode or not reader.values():
            raise RuntimeError(f"{tool} failed, or wrote nothing")
    return after.children_user + after.children_system - before.children_user - before.children_system


def measure(windows: int = 20, peer_python: str | None = sys.executable) -> dict[str, float]:
    """Events per CPU second under `one_per_record`, `hundred_per_record` and, given a Python that has it, `quix`."""
    with closing(Broker()) as broker:
        cpu_seconds(broker, fill(broker, min(windows, 14), 100)[0], "graphtide")  # compiles the kernels
        topic, events = fill(broker, windows, 1)
        rates = {"one_per_record": events / cpu_seconds(broker, topic, "graphtide")}
        if peer_python:
            rates["quix"] = events / cpu_seconds(broker, topic, "quix", peer_python)
        topic, events = fill(broker, 5 * windows, 100)
        return rates | {"hundred_per_record": events / cpu_seconds(broker, topic, "graphtide")}


def measure_framed(windows: int = 20, peer_python: str | None = sys.executable) -> dict[str, float]:
    """Events per CPU second under each of FRAMED and, given a Python that has Quix, under `quix_avro` and so on."""
    rates = {}
    with closing(Broker()) as broker, closing(Registry()) as registry:
        for kind in FRAMED:
            topic, events = fill_framed(broker, registry, windows, kind)
            run = partial(cpu_seconds, broker, topic, kind=kind, registry=registry.url)
            run("graphtide")  # compiles the kernels
            rates[kind] = events / run("graphtide")
            if peer_python:
                rates[f"quix_{kind}"] = events / run("quix", peer_python)
    return rates


def measure_flink(windows: int = 20) -> float:
    """Events per CPU second of the Flink job, with parallelism 2, until all but the last window are committed."""
    with closing(Broker()) as broker, tempfile.TemporaryDirectory() as folder:
        source, sums, edges = broker.topic(2), broker.topic(2), stream(windows).drop("graph")
        publish_edges(broker.address(source), edges.iter_slices(100_000))
        closed = edges.filter(pl.col("time") < START + (windows - 1) * HOUR)
        wanted = closed.select("source", "target", pl.col("time") // HOUR).n_unique()
        values = {
            "SERVERS": broker.servers,
            "EDGES": source,
            "SUMS": sums,
            "WINDOW": "01:00:00",
            "LATENESS": "00:06:00",
        }
        partitions, before = [TopicPartition(sums, index) for index in range(2)], os.times()
        with (
            closing(KafkaConsumer(bootstrap_servers=broker.servers, isolation_level="read_committed")) as probe,
            closing(Job(Path(folder), quick_start=False, **values)) as job,
        ):
            job.until(lambda: sum(probe.end_offsets(partitions).values()) >= wanted, 1800)
        return edges.height / (sum(os.times()[2:4]) - sum(before[2:4]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--windows", type=int, default=20, help="of 100,000 events; five times as many at 100 a record")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python with quixstreams, or '' for none")
    parser.add_argument("--only", choices=["json", "framed"], help="framed is Avro and Protobuf")
    arguments = parser.parse_args()
    rates = {} if arguments.only == "framed" else measure(arguments.windows, arguments.peer_python)
    rates |= {} if arguments.only == "json" else measure_framed(arguments.windows, arguments.peer_python)
    for name, rate in rates.items():
        peer = rates.get(f"quix_{name}" if name in FRAMED else "quix")
        ratio = f"{rate / peer:6.1f} times Quix Streams" if peer and not name.startswith("quix") else ""
        print(f"{name:20}{rate:12,.0f} events per CPU second {ratio}")


if __name__ == "__main__":
    main()
