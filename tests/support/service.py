"""Runs `graphtide run` as an operator would, in a process of its own, and says what its output should be."""

import json
import os
import resource
import signal
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager, suppress

import msgspec
import polars as pl
import pytest
from kafka import KafkaConsumer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from graphtide.connectors.simulation import batches
from graphtide.core.generators.planted import Plan
from graphtide.stream.tracker import Tracker
from support.broker import Reader, free_port, shared_broker, wait_until

COMMAND = [sys.executable, "-m", "graphtide", "run"]
PATIENCE = int(os.environ.get("PATIENCE", "240"))  # seconds that a test waits for a worker


def stream(windows=24, graphs=1, nodes=120, **options):
    """Hourly windows, with a change of some kind in every fourth."""
    plan = Plan(nodes=nodes, communities=4, windows=windows, change_every=4, **options)
    return pl.concat(batches(plan, graphs=graphs))


def by_graph(events):
    graphs = defaultdict(list)
    for event in events:
        graphs[event["graph"]].append(event)
    return dict(graphs)


def undisturbed(edges, window="1h", flush=False, **options):
    """Each graph's events, as a tracker in this process finds them. A topic leaves its last window open."""
    tracker = Tracker(window, **options)
    events = tracker.update(edges) + (tracker.flush() if flush else [])
    assert events
    return by_graph(json.loads(msgspec.json.encode(events)))


class Process:
    def __init__(self, arguments, log, variables=None, file_limit=None, memory_limit=None):
        self.log_path = log

        def limit():
            for kind, size in [(resource.RLIMIT_FSIZE, file_limit), (resource.RLIMIT_DATA, memory_limit)]:
                if size:
                    resource.setrlimit(kind, (size, size))

        with log.open("wb") as errors:
            self.process = subprocess.Popen(
                [*COMMAND, *map(str, arguments)],
                stdout=subprocess.DEVNULL,
                stderr=errors,
                env=os.environ | (variables or {}),
                preexec_fn=limit if file_limit or memory_limit else None,
            )

    @property
    def log(self):
        return self.log_path.read_text()

    def until(self, condition, pause=0.05):
        def holds():
            alive = self.process.poll() is None
            found = condition()
            assert found or alive, self.log
            return found

        return wait_until(holds, PATIENCE, lambda: self.log, pause)

    def says(self, text, times=1):
        self.until(lambda: self.log.count(text) >= times, pause=0.005)

    def status(self):
        return self.process.wait(PATIENCE)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.status() == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()


class Service:
    """An input topic, an output topic, a state folder, and the workers started on them."""

    def __init__(self, broker, folder, partitions, **configs):
        self.broker, self.folder, self.partitions = broker, folder, partitions
        self.input, self.output = broker.topic(partitions, **configs), broker.topic(2)
        self.address, self.state = broker.address(self.input), folder / "state"
        self.group = f"graphtide.{self.input}.{self.output}"
        self.workers = []

    def start(self, *options, **process):
        """Later options override the usual ones."""
        port = free_port()
        usual = [self.address, "--window=1h", "--out", self.broker.address(self.output), "--state", self.state]
        usual += ["--kafka=session_timeout_ms=3000", "--checkpoint-every=500ms", f"--metrics={port}"]
        worker = Process([*usual, *options], self.folder / f"worker-{len(self.workers)}.log", **process)
        worker.port = port
        self.workers.append(worker)
        return worker

    def drained(self):
        """Whether the whole input has been committed."""
        keys = [TopicPartition(self.input, index) for index in range(self.partitions)]
        ends = self._probe.end_offsets(keys)
        return all((self._probe.committed(key) or 0) >= end for key, end in ends.items())

    def kept_letters(self):
        """Those beside the state."""
        files = sorted(self.state.rglob("dead-letters/*.jsonl"))
        return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]

    def events(self):
        return by_graph(self.reader.values())

    def expect(self, worker, expected):
        def count(graphs):
            return sum(map(len, graphs.values()))

        worker.until(lambda: self.drained() and count(self.events()) >= count(expected))
        assert self.events() == expected

    def __enter__(self):
        self._probe = KafkaConsumer(
            bootstrap_servers=self.broker.servers.split(","),
            group_id=self.group,
            enable_auto_commit=False,
            reconnect_backoff_max_ms=1000,
        )
        self.reader = Reader(self.broker.servers, self.output)
        return self

    def __exit__(self, *error):
        for worker in self.workers:
            worker.kill()
        self.reader.close()
        self._probe.close()


def scrape(worker):
    """Each series as `name` or `name:label:label`."""
    with closing(urllib.request.urlopen(f"http://127.0.0.1:{worker.port}/metrics", timeout=60)) as page:
        families = text_string_to_metric_families(page.read().decode())
    return {":".join([s.name, *s.labels.values()]): s.value for family in families for s in family.samples}


def is_ready(worker):
    try:
        urllib.request.urlopen(f"http://127.0.0.1:{worker.port}/readyz", timeout=60).close()
    except urllib.error.HTTPError:
        return False
    return True


@contextmanager
def commit_times(worker):
    """A list that gains the time of each commit while the block lasts."""
    times, over = [], threading.Event()

    def watch():
        while not over.wait(0.25):
            with suppress(OSError):
                if (last := scrape(worker)["graphtide_last_checkpoint_timestamp_seconds"]) and last not in times:
                    times.append(last)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield times
    finally:
        over.set()
        thread.join()


@pytest.fixture
def serve(tmp_path):
    """Call it with a number of partitions."""
    with ExitStack() as stack:
        yield lambda partitions=1, broker=None, **configs: stack.enter_context(
            Service(broker or shared_broker(), tmp_path, partitions, **configs)
        )
