"""Exactly once, whatever happens to the worker. KILLS=100 gives the long form."""

import json
import math
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import polars as pl
import pytest

from graphtide.cli.main import main
from graphtide.connectors.kafka import publish_edges
from graphtide.stream.progress import as_json_lines
from support.broker import Broker, shared_broker
from support.service import Process, by_graph, stream, undisturbed

KILLS = int(os.environ.get("KILLS", "4"))
LINES = 500_000


def parts(edges, count):
    return edges.iter_slices(-(-edges.height // count))


def kill_at_a_random_moment(worker, state, luck):
    """From a millisecond to a second after a restore, or after the first or second new checkpoint begins to appear."""

    def checkpoints():
        return {path.stem for path in state.rglob("0*")}

    old, new, wanted, deadline = checkpoints(), set(), luck.choice([0, 1, 1, 2]), math.inf
    while len(new) < wanted and worker.process.poll() is None and time.monotonic() < deadline:
        new |= checkpoints() - old
        if new:  # the input may run out before a second one
            deadline = min(deadline, time.monotonic() + 3)
        time.sleep(0.003)
    time.sleep(10 ** luck.uniform(-3, 0))
    worker.kill()


@pytest.fixture
def own_broker():
    with closing(Broker()) as broker:
        yield broker


def test_kills_a_broker_restart_a_frozen_worker_and_a_full_disk(own_broker, serve):
    service, luck = serve(3, own_broker), random.Random(0)
    edges = stream(3 * (KILLS + 6), graphs=3).with_columns(pl.col("graph").replace("g0", "default"))
    expected = undisturbed(edges, seeds=["n3"])  # first, so that no worker is killed while it compiles the engine
    slices = iter(parts(edges, KILLS + 6))
    options = ["--seed=n3", "--checkpoint-every=50ms", "--partition-wait=2s", "--kafka=session_timeout_ms=1500"]

    def publish(pause=0):
        def trickle():
            """One graph is spread over all partitions, and two keep to their own."""
            for part in parts(next(slices), 12):
                time.sleep(pause)
                yield part.filter(graph="default").drop("graph")
                yield part.remove(graph="default")

        publish_edges(service.address, trickle(), edges_per_record=5)

    with ThreadPoolExecutor(1) as background:
        for _ in range(KILLS):
            worker = service.start(*options)
            worker.says("Reading")
            sending = background.submit(publish, pause=0.1)
            kill_at_a_random_moment(worker, service.state, luck)
            sending.result()

    assert any("from checkpoint" in worker.log for worker in service.workers)

    starved = service.start(*options, file_limit=20_000)
    publish()
    assert starved.status() == 1
    assert "cannot write a checkpoint" in starved.log.splitlines()[-1]

    frozen = service.start(*options)
    frozen.says("Reading")
    publish()
    own_broker.kill()
    own_broker.start()
    publish()
    frozen.until(service.drained)

    standby = service.start(*options)
    standby.until(lambda: "Standing by" in standby.log)
    publish()
    frozen.process.send_signal(signal.SIGSTOP)
    publish()
    standby.says("Reading")
    standby.until(service.drained)
    frozen.process.send_signal(signal.SIGCONT)
    publish()
    service.expect(frozen, expected)
    frozen.stop()
    standby.stop()
    assert service.events() == expected


def test_fifty_graphs_follow_their_partitions_from_one_worker_to_three_and_back(serve):
    service, edges = serve(6), stream(12, graphs=50, nodes=48, degree=8)
    slices = iter(parts(edges, 5))

    def publish():
        publish_edges(service.address, [next(slices)], edges_per_record=10)

    first = service.start("--scale-out")
    publish()
    first.until(service.drained)
    second, third = service.start("--scale-out"), service.start("--scale-out")
    publish()
    for worker in (second, third):
        worker.says("Reading partition")
    publish()
    first.until(service.drained)

    # The first worker restores the partitions of the others one by one. A fourth joins and leaves meanwhile.
    restores = first.log.count("Reading partition")
    second.stop()
    third.kill()
    first.says("Reading partition", restores + 1)
    first.process.send_signal(signal.SIGSTOP)
    publish()
    fourth = service.start("--scale-out")
    fourth.says("Reading partition")
    fourth.kill()
    assert fourth.log.count("Reading partition") < 6, "it was meant to die in the middle of its restore"
    first.process.send_signal(signal.SIGCONT)
    publish()
    service.expect(first, undisturbed(edges))


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    """Long enough to come in many chunks, with a bad line now and then."""
    path = tmp_path_factory.mktemp("input") / "edges.jsonl"
    lines = as_json_lines(stream(400, nodes=300)[:LINES])
    lines[5000::50_000] = ["{"] * len(lines[5000::50_000])
    path.write_text("\n".join(lines))
    return path


def outputs(folder):
    names = {"--out": "events.jsonl", "--memberships": "members.csv", "--dead-letters": "letters.jsonl"}
    return [f"{option}={folder / name}" for option, name in names.items()], [folder / name for name in names.values()]


@pytest.fixture(scope="module")
def one_go(long_file):
    options, files = outputs(long_file.parent)
    assert main(["run", str(long_file), "--window=1h", *options]) == 0
    return [file.read_bytes() for file in files]


def interrupt(arguments, folder, kills, luck):
    """Stop a run, starve it of disk, kill it up to `kills` times, and let it finish. Returns the kills that landed."""
    state, log = folder / "state", folder / "log"
    arguments = [*arguments, "--window=1h", "--state", state, "--checkpoint-every=1ms"]
    first = Process(arguments, log)
    first.until(lambda: any(state.rglob("*.checkpoint")))
    first.stop()
    assert "Stopped at a checkpoint" in first.log
    starved = Process(arguments, log, file_limit=20_000)
    assert starved.status() == 1
    assert "cannot write" in starved.log.splitlines()[-1]
    landed = 0
    while landed < kills:
        worker = Process(arguments, log)
        worker.until(lambda: "Resuming" in worker.log or worker.process.poll() == 0)  # noqa: B023
        kill_at_a_random_moment(worker, state, luck)
        if worker.process.returncode == 0:
            break
        landed += 1
    last = Process(arguments, log)
    assert last.status() == 0, last.log
    assert int(last.log.split("Read ")[1].split()[0].replace(",", "")) < LINES, "it started over"
    return landed


def test_a_file_run_resumes_and_writes_the_same_files(long_file, one_go, tmp_path_factory):
    kills, luck = KILLS, random.Random(1)
    while kills:
        folder = tmp_path_factory.mktemp("run")
        options, files = outputs(folder)
        kills -= interrupt([long_file, *options], folder, kills, luck)
        assert [file.read_bytes() for file in files] == one_go


def test_a_file_run_writes_to_a_topic_exactly_once(long_file, one_go, tmp_path):
    broker = shared_broker()
    topic = broker.topic()
    interrupt([long_file, "--out", broker.address(topic)], tmp_path, 2, random.Random(2))
    with broker.reader(topic) as reader:
        assert by_graph(reader.values()) == by_graph(map(json.loads, one_go[0].splitlines()))
