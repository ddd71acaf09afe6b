"""One tenant floods a worker that has 1 GiB, and the others go on. ROWS=5000000 gives the long form."""

import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from graphtide.cli.main import main
from graphtide.connectors import letters
from graphtide.connectors.kafka import publish_edges
from graphtide.connectors.simulation import START, names
from graphtide.stream.grid import DAY, HOUR
from support.service import commit_times, scrape, stream, undisturbed

ROWS = int(os.environ.get("ROWS", "100000"))
GIB = 1 << 30
EDGES = stream(20, graphs=3)
BEFORE, AFTER = (EDGES.filter((pl.col("time") < START + 10 * HOUR) == early) for early in (True, False))


def flood(graph, rows, nodes, start, span):
    random = np.random.default_rng(0)
    for first in range(0, rows, 100_000):
        count = min(100_000, rows - first)
        source, target = (names(1000 + random.integers(0, nodes, count)) for _ in range(2))
        times = start + (np.arange(first, first + count) * (span / rows)).astype(np.int64)
        yield pl.DataFrame({"source": source, "target": target, "time": times}).with_columns(
            weight=1.0, op=pl.lit(0, pl.Int8), graph=pl.lit(graph)
        )


def endure(service, worker, batches):
    """Send the flood while the other graphs go on. Checks their events, the commits and the memory."""
    publish_edges(service.address, [BEFORE], edges_per_record=50)
    worker.until(lambda: service.drained() and len(service.events()) == 3)
    sent = threading.Event()

    def others():
        for part in AFTER.remove(graph="g0").iter_slices(100):
            yield part
            sent.wait(1)

    with ThreadPoolExecutor(1) as background, commit_times(worker) as commits:
        began = time.time()
        sending = background.submit(publish_edges, service.address, others(), edges_per_record=50)
        try:
            publish_edges(service.address, batches, edges_per_record=500)
        finally:
            sent.set()
        sending.result()
        worker.until(service.drained, pause=0.5)
    longest = max(end - start for start, end in pairwise([began, *(at for at in commits if at > began), time.time()]))
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{worker.process.pid}/status").read_text())[1]) << 10
    print(f"{time.time() - began:.0f} s, commits at most {longest:.1f} s apart, {peak >> 20} MiB at most")
    assert longest < 15, worker.log
    assert peak < GIB
    expected = undisturbed(EDGES.remove(graph="g0"))
    worker.until(lambda: all(service.events()[graph] == events for graph, events in expected.items()), pause=0.5)


@pytest.mark.parametrize("place", ["topic", "state"])
def test_a_backfill_of_stale_rows(serve, place):
    service = serve(3)
    options = ["--dead-letters", service.broker.address(service.broker.topic())] if place == "topic" else []
    worker = service.start(*options, "--max-memory=1GiB", "--checkpoint-every=5s", "--partition-wait=500ms")
    endure(service, worker, flood("g0", ROWS, 120, START - 30 * DAY, 20 * DAY))
    publish_edges(service.address, [AFTER.filter(graph="g0")], edges_per_record=50)
    service.expect(worker, undisturbed(EDGES))
    figures = scrape(worker)
    assert figures["graphtide_records_total:late"] == ROWS
    if place == "state":
        kept = sum(file.stat().st_size for file in service.state.rglob("*.jsonl"))
        assert kept <= letters.KEPT_BYTES
        assert figures["graphtide_dead_letters_discarded_bytes_total"] or len(service.kept_letters()) == ROWS


def test_a_graph_that_outgrows_the_memory_is_suspended_until_an_operator_resets_it(serve, capsys):
    service, long_form = serve(3), ROWS >= 1_000_000
    limit = {"memory_limit": 1200 << 20} if long_form else {}
    worker = service.start(f"--max-memory={1024 if long_form else 100}MiB", "--partition-wait=500ms", **limit)
    with capsys.disabled():
        endure(service, worker, flood("g0", ROWS, ROWS // 6, START + 10 * HOUR, HOUR // 2))
    assert "The graph 'g0' is suspended: it needs" in worker.log
    figures = scrape(worker)
    assert figures["graphtide_graph_suspended:g0"] == 1
    assert figures["graphtide_records_total:accepted"] + figures["graphtide_rejects_total:suspended"] == (
        ROWS + BEFORE.height + AFTER.remove(graph="g0").height
    )
    worker.kill()

    worker = service.start("--partition-wait=500ms", "--kafka=session_timeout_ms=1500")
    worker.says("The graph 'g0' is suspended")
    state = ["--state", str(service.state)]
    assert main(["graph", "list", *state]) == 0
    assert re.findall(r"(?m)^(\w+)\t(\w+)", capsys.readouterr().out) == [
        ("g0", "suspended"), ("g1", "tracked"), ("g2", "tracked"),
    ]  # fmt: skip
    assert main(["graph", "reset", "g0", *state]) == 0
    worker.says("The graph 'g0' has been reset")
    expected = undisturbed(EDGES.remove(graph="g0"))
    expected["g0"] = service.events()["g0"] + undisturbed(AFTER.filter(graph="g0"))["g0"]
    publish_edges(service.address, [AFTER.filter(graph="g0")], edges_per_record=50)
    service.expect(worker, expected)
    assert scrape(worker)["graphtide_graph_suspended:g0"] == 0
    assert not [*service.state.rglob("*.state"), *service.state.rglob("*.json")]
