"""Time as it really arrives, on the real broker."""

import json

import numpy as np
import polars as pl

from graphtide.connectors.kafka import publish_edges
from graphtide.connectors.simulation import HOUR, START
from graphtide.stream.progress import as_json_lines
from support.service import scrape, stream, undisturbed

YEAR = 365 * 24 * HOUR


def send(service, edges, partition):
    lines = as_json_lines(edges)
    with service.broker.producer() as producer:
        for start in range(0, len(lines), 20):
            producer.send(service.input, "\n".join(lines[start : start + 20]).encode(), partition=partition)


def set_aside(worker):
    figures = scrape(worker)
    return figures["graphtide_records_total:late"], figures["graphtide_records_total:rejected"]


def test_out_of_order_within_the_lateness(serve):
    service, edges = serve(3), stream(12)
    delays = np.random.default_rng(0).integers(0, 2 * HOUR, edges.height)
    publish_edges(service.address, [edges.sort(pl.col("time") + delays)], edges_per_record=10)
    worker = service.start("--lateness=2h", "--partition-wait=300ms")
    service.expect(worker, undisturbed(edges, lateness="2h"))
    assert set_aside(worker) == (0, 0)


def test_idle_partitions_hold_no_window_open(serve):
    service, edges = serve(3), stream(12)
    send(service, edges[:3000:2], 0)
    send(service, edges[1:3000:2], 2)
    send(service, edges[3000:], 0)  # 1 never speaks, and 2 falls silent
    worker = service.start("--partition-wait=300ms")
    service.expect(worker, undisturbed(edges))
    assert set_aside(worker) == (0, 0)


def test_an_idle_topic_closes_its_last_window(serve):
    service = serve(2)
    edges = stream(6).with_columns(time=START + (pl.col("time") - START) // 3600)
    publish_edges(service.address, [edges], edges_per_record=10)
    worker = service.start("--window=1s", "--idle=1s", "--partition-wait=300ms")
    worker.says("Reading")
    worker.until(lambda: scrape(worker).get("graphtide_windows_total:default") == 6)
    service.expect(worker, undisturbed(edges, "1s", flush=True))


def test_a_backlog_with_one_partition_far_ahead(serve):
    """Partition 0 holds a hundredth of the events, so one fetch of it spans the whole stream."""
    service, edges = serve(2), stream(24)
    sparse = pl.int_range(pl.len()) % 100 == 0
    send(service, edges.filter(sparse), 0)
    send(service, edges.filter(~sparse), 1)
    worker = service.start("--kafka=max_partition_fetch_bytes=20000", "--partition-wait=1ms")
    service.expect(worker, undisturbed(edges))
    assert set_aside(worker) == (0, 0)


def test_tenants_hours_apart(serve):
    service, edges = serve(3), stream(12, graphs=3)
    ahead = pl.col("graph").replace_strict({"g0": 0, "g1": 9 * HOUR, "g2": -30 * HOUR}, return_dtype=pl.Int64)
    edges = edges.with_columns(pl.col("time") + ahead)
    for partition in range(3):
        send(service, edges[partition::3], partition)
    worker = service.start("--partition-wait=300ms")
    service.expect(worker, undisturbed(edges))
    assert set_aside(worker) == (0, 0)


def test_an_event_dated_2099_and_a_gap_of_years(serve, tmp_path):
    service, edges = serve(2), stream(16)
    edges = edges.with_columns(pl.col("time") - (pl.col("time") < START + 8 * HOUR) * 12 * YEAR)
    stray = edges[:1].with_columns(time=pl.lit(START + 75 * YEAR + 20 * 24 * HOUR))
    publish_edges(service.address, [stray, edges[:3000], stray, edges[3000:], stray], edges_per_record=10)
    worker = service.start("--dead-letters", tmp_path / "letters.jsonl", "--partition-wait=300ms")
    service.expect(worker, undisturbed(edges))
    letters = [json.loads(line) for line in (tmp_path / "letters.jsonl").read_text().splitlines()]
    assert [(letter["kind"], json.loads(letter["record"])["time"][:4]) for letter in letters] == [
        ("future", "2099")
    ] * 3
    assert scrape(worker)["graphtide_records_total:accepted"] == edges.height


def test_a_record_without_a_time_takes_its_timestamp(serve):
    service = serve()
    edges = stream(6).with_columns(pl.col("time") // 1000 * 1000)
    with service.broker.producer() as producer:
        for source, target, time in edges.select("source", "target", "time").iter_rows():
            value = json.dumps({"source": source, "target": target}).encode()
            producer.send(service.input, value, timestamp_ms=time // 1000)
    service.expect(service.start(), undisturbed(edges))


def test_wrong_clocks_and_pauses_lose_no_healthy_row(serve):
    """Each graph has one fault. The windows are seconds long, so that the clock closes them during a pause."""
    service = serve(3)
    edges = stream(16).with_columns(time=START + (pl.col("time") - START) // 3600)
    third, row = edges.height // 3, pl.int_range(pl.len())

    def ahead(rows, by):
        return edges.with_columns(pl.col("time") + rows * by)

    first = {
        "hours": ahead(row.is_between(third, third + 2), 8 * HOUR),
        "months": ahead(row.is_between(third, third + 2), 300 * 24 * HOUR),
        "seconds": ahead(row % 100 == 50, 1_500_000),
        "pause": edges[:third],
        "one of two": edges.filter((row < third) | (row % 2 == 0)),
    }
    then = {"pause": edges[third:], "one of two": edges.filter((row >= third) & (row % 2 == 1))}
    worker = service.start("--window=1s", "--idle=1s", "--partition-wait=300ms")

    def closed(graph):
        return scrape(worker).get(f"graphtide_windows_total:{graph}", 0)

    publish_edges(
        service.address, (rows.with_columns(graph=pl.lit(name)) for name, rows in first.items()), edges_per_record=20
    )
    worker.says("Reading all")
    worker.until(
        lambda: closed("pause") == (edges["time"][third - 1] - START) // 10**6 + 1 and closed("one of two") == 16
    )
    publish_edges(
        service.address, (rows.with_columns(graph=pl.lit(name)) for name, rows in then.items()), edges_per_record=20
    )
    worker.until(lambda: service.drained() and all(closed(graph) >= 16 for graph in first))
    worker.stop()
    assert f"{5 * edges.height - 6:,} accepted, 0 late, 6 rejected" in worker.log
    assert sorted((each["graph"], each["kind"]) for each in service.kept_letters()) == sorted(
        [("hours", "future"), ("months", "future")] * 3
    )
