"""The membership changelog, as the manual's subscriber reads it with another client library."""

import json
import re
from contextlib import closing
from urllib.error import HTTPError
from urllib.request import urlopen

import polars as pl

from graphtide.cli.main import main
from graphtide.connectors.kafka import publish_edges
from graphtide.connectors.simulation import HOUR, START
from graphtide.stream.tracker import Tracker
from support.needs import CHECKOUT
from support.service import stream

COMPACTED = {
    "cleanup.policy": "compact",
    "segment.ms": "100",
    "min.cleanable.dirty.ratio": "0",
    "delete.retention.ms": "600000",
}


def subscriber(service, topic):
    (code,) = re.findall(r"(?s)```python\n(.*?)```", (CHECKOUT / "docs/asking.md").read_text(encoding="utf-8"))
    exec(code, names := {})
    return closing(names["follow"](service.broker.servers, topic))


def rows_of(places):
    return {
        (*key, each) for key, at in places.items() for each in (at["community"], *at["rings"], *at["seeds"]) if each
    }


def with_a_ring(edges):
    ring = [f"n{number}" for number in range(0, 120, 17)]
    inside = [(a, b, START + hour * HOUR) for hour in range(20, 24) for a in ring for b in ring if a != b]
    inside = pl.DataFrame(inside, ["source", "target", "time"], orient="row")
    return pl.concat(
        [edges, inside.join(edges.filter(graph="g1").head(1).drop(inside.columns), how="cross").select(edges.columns)]
    ).sort("time")


def test_a_subscriber_holds_the_memberships_through_kills_a_rebalance_and_compaction(serve):
    service = serve(2)
    topic, edges = service.broker.topic(1, **COMPACTED), with_a_ring(stream(24, graphs=4, nodes=240))
    tracker, latest, parts = Tracker("1h", seeds=["n3", "n50"]), {}, edges.iter_slices(edges.height // 5 + 1)
    plain = [
        "--scale-out",
        "--seed=n3",
        "--seed=n50",
        "--idle=never",
        "--kafka=session_timeout_ms=1500",
        "--serve=127.0.0.1:0",
    ]
    options = [*plain, "--memberships", service.broker.address(topic)]

    def publish():
        part = next(parts)
        latest.update((outcome.graph, outcome) for outcome in tracker.feed(part).outcomes)
        publish_edges(service.address, [part], edges_per_record=50)

    def expected():
        return {(graph, *row) for graph, outcome in latest.items() for row in outcome.memberships().iter_rows()}

    def holder_named_by(worker, graph):
        try:
            urlopen(f"{url_of(worker)}/api/graphs/{graph}", timeout=60).close()
        except HTTPError as error:
            return json.load(error)["url"]
        return url_of(worker)

    def url_of(worker):
        return re.search(r"API at (\S+)/", worker.log)[1]

    publish()
    worker = service.start(*plain)
    worker.until(service.drained)
    worker.kill()
    with subscriber(service, topic) as places:
        first = service.start(*options)  # switched on for a job that has state, with no new input
        first.until(lambda: rows_of(next(places)) == expected())
        second = service.start(*options)
        publish()
        second.says("Reading partition")
        second.until(lambda: {holder_named_by(first, graph) for graph in latest} == {url_of(first), url_of(second)})
        publish()
        first.kill()
        second.until(lambda: service.drained() and rows_of(next(places)) == expected())
        publish()
        second.kill()
        worker = service.start(*plain)  # switched off, so that the topic falls behind
        worker.until(service.drained)
        worker.kill()
        worker = service.start(*options)
        publish()
        assert main(["graph", "drop", "g3", "--state", str(service.state)]) == 0
        del latest["g3"]
        worker.until(lambda: service.drained() and rows_of(next(places)) == expected())
    assert {row[2][:4] for row in expected()} >= {"ring", "seed"}

    def is_compacted():
        with service.broker.producer() as producer:  # only a segment that has been rolled is cleaned
            producer.send(topic, None, b'{"graph":"g3","node":"n0"}').get()
        with service.broker.reader(topic) as reader:
            reader.values()
        return 0 < len(reader.records) < 1.05 * len({record.key for record in reader.records})

    worker.until(is_compacted, pause=0.5)
    with subscriber(service, topic) as places:
        worker.until(lambda: rows_of(next(places)) == expected())
