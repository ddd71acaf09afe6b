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
from pathlib import Path

import polars as pl
from kafka import KafkaConsumer, TopicPartition

from graphtide.connectors.kafka import publish_edges
from graphtide.connectors.simulation import batches
from graphtide.core.generators.planted import Plan

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.broker import Broker, wait_until

QUIX = """
import sys
from datetime import datetime, timedelta
from quixstreams import Application

servers, source, target, group, state = sys.argv[1:]
app = Application(
    servers, consumer_group=group, state_dir=state, auto_offset_reset="earliest", processing_guarantee="exactly-once",
    loglevel="ERROR",
)
milliseconds = lambda edge, *_: int(datetime.fromisoformat(edge["time"]).timestamp() * 1000)
edges = app.topic(source, timestamp_extractor=milliseconds)
app.dataframe(edges).tumbling_window(timedelta(hours=1)).count().final().to_topic(app.topic(target))
app.run()
"""


def fill(broker: Broker, windows: int, edges_per_record: int) -> tuple[str, int]:
    """A topic with 100,000 events an hour among 10,000 nodes. Records have a key, without which Quix drops them."""
    topic = broker.topic()
    plan = Plan(nodes=10_000, communities=50, degree=20, windows=windows, change_every=10)
    edges = pl.concat(batches(plan)).with_columns(graph=pl.lit("g"))
    publish_edges(broker.address(topic), edges.iter_slices(100_000), edges_per_record=edges_per_record)
    return topic, edges.height


def cpu_seconds(broker: Broker, topic: str, tool: str, python: str = sys.executable) -> float:
    target, partition = broker.topic(), TopicPartition(topic, 0)
    with (
        tempfile.TemporaryDirectory() as state,
        closing(KafkaConsumer(bootstrap_servers=broker.servers, group_id=target, enable_auto_commit=False)) as probe,
    ):
        if tool == "quix":
            command = [python, "-c", QUIX, broker.servers, topic, target, target, state]
        else:
            command = [python, "-m", "graphtide", "run", broker.address(topic), "--window=1h", "--seed=n1"]
            command += ["--out", broker.address(target), "--group", target, "--state", state]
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--windows", type=int, default=20, help="of 100,000 events; five times as many at 100 a record")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python with quixstreams, or '' for none")
    arguments = parser.parse_args()
    rates = measure(arguments.windows, arguments.peer_python)
    for name, rate in rates.items():
        ratio = f"{rate / rates['quix']:6.1f} times Quix Streams" if "quix" in rates else ""
        print(f"{name:20}{rate:12,.0f} events per CPU second {ratio}")


if __name__ == "__main__":
    main()
