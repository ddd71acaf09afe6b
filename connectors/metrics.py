"""Prometheus metrics and health checks. No label holds a node or a community."""

import socket
import threading
import time
from collections import Counter
from collections.abc import Iterable
from urllib.parse import urlsplit
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

import prometheus_client as prometheus
from prometheus_client.exposition import ThreadingWSGIServer

from graphtide.connectors.graph_metrics import GraphMetrics
from graphtide.connectors.reading.options import KINDS
from graphtide.core.errors import InputError
from graphtide.stream.grid import MEAN_MONTH
from graphtide.stream.plan import Plan
from graphtide.stream.progress import REASONS, Progress

STALLED_AFTER = 300.0  # seconds without a heartbeat
COMMIT_PATIENCE = 10.0  # seconds without an answer to a commit, after which the worker is not ready
SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 5, 15, 60)
REJECT_KINDS = sorted({*KINDS, *REASONS, "too_large", "misplaced"} - {"late"})


class Metrics:
    """One worker's metrics. The recording methods are cheap, and work whether or not anything is served."""

    def __init__(self) -> None:
        self.registry = prometheus.CollectorRegistry()
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        prometheus.ProcessCollector(registry=self.registry)
        self._graphs = GraphMetrics()
        self.registry.register(self._graphs)
        self._committing_since: float | None = None
        self._ready = False
        self._beat = time.monotonic()
        self._server: WSGIServer | None = None

        self._records = self._counter("records", "Edge events read, by what became of them.", "outcome")
        self._rejects = self._counter("rejects", "Rejected records, by what was wrong.", "kind")
        self._lag = self._gauge("lag_records", "Kafka records waiting to be read.")
        self._watermark = self._gauge("watermark_timestamp_seconds", "Event time up to which windows are closed.")
        self._heartbeat = self._gauge("heartbeat_timestamp_seconds", "When the main loop last came round.")
        self._gauge("ready", "1 while the worker is at work or standing by.").set_function(self._is_ready)
        self._window_time = self._histogram("window_duration_seconds", "From a window's closing to its events.")
        self._checkpoint_time = self._histogram("checkpoint_duration_seconds", "Time taken to write a checkpoint.")
        self._checkpoint_size = self._gauge("checkpoint_size_bytes", "Size of the last checkpoint, with its packs.")
        self._written = self._counter("checkpoint_written_bytes", "Written for checkpoints.")
        self._checkpointed = self._gauge("last_checkpoint_timestamp_seconds", "When it was written.")
        self._needed = self._gauge("memory_needed_bytes", "What the graphs may take at their next windows.")
        self._available = self._gauge("memory_available_bytes", "What the memory limit leaves for the graphs.")
        self._discarded = self._counter("dead_letters_discarded_bytes", "Old dead letters removed to make room.")
        # A series that starts at zero lets rate() see its first burst.
        for outcome in ("accepted", "late", "rejected"):
            self._records.labels(outcome)
        for kind in REJECT_KINDS:
            self._rejects.labels(kind)
        self.heartbeat()

    def page(self, url: str) -> None:
        self._gauge("page_info", "1, with the address of the live page, for alerts to link to.", "url").labels(url).set(
            1
        )

    def follow(self, plan: Plan) -> None:
        self._graphs.window_seconds = (plan.grid.length or plan.grid.months * MEAN_MONTH) / 1e6
        self._graphs.lateness_seconds = plan.lateness / 1e6

    def observe(self, progress: Progress, seconds: float) -> None:
        """Count one step of the tracker, which took this long."""
        self._records.labels("accepted").inc(max(progress.accepted, 0))
        self._records.labels("late").inc(len(progress.late))
        self._records.labels("rejected").inc(len(progress.rejects))
        for kind, count in Counter(row.kind for row in progress.rejects).items():
            self._rejects.labels(kind).inc(count)
        for _ in progress.outcomes:
            self._window_time.observe(seconds / len(progress.outcomes))
        if progress.outcomes:
            self._watermark.set(max(outcome.end for outcome in progress.outcomes) / 1e6)
        self._graphs.observe(progress)

    def suspended(self, graph: str) -> None:
        self._graphs.suspend(graph)

    def memory(self, needed: int, available: int) -> None:
        self._needed.set(needed)
        self._available.set(available)

    def letters_discarded(self, size: int) -> None:
        self._discarded.inc(size)

    def committing(self, under_way: bool) -> None:
        """A commit that fails stays under way until another succeeds."""
        self._committing_since = (self._committing_since or time.monotonic()) if under_way else None

    def lag(self, records: int) -> None:
        self._lag.set(records)

    def checkpointed(self, seconds: float, size: int, written: int) -> None:
        self._written.inc(written)
        self._checkpoint_time.observe(seconds)
        self._checkpoint_size.set(size)
        self._checkpointed.set_to_current_time()

    def heartbeat(self) -> None:
        """Call on every turn of the main loop, idle or not: /healthz fails without it."""
        self._beat = time.monotonic()
        self._heartbeat.set_to_current_time()

    def ready(self, ready: bool) -> None:
        self._ready = ready

    def forget(self, graph: str) -> None:
        """Drop the series of a graph that has expired or moved to another worker."""
        self._graphs.forget(graph)

    def serve(self, address: str) -> int:
        """Serve /metrics, /healthz and /readyz at HOST:PORT, or on loopback given only a port. Returns the port."""
        try:
            parts = urlsplit(f"//:{address}" if address.isdigit() else f"//{address}")
            host, port = parts.hostname or "127.0.0.1", parts.port
        except ValueError:
            port = None
        if port is None:
            raise InputError(f"--metrics takes HOST:PORT, such as 127.0.0.1:9464, not {address!r}")
        server_class = _ServerV6 if ":" in host else ThreadingWSGIServer
        try:
            self._server = server = make_server(host, port, self._respond, server_class, _QuietHandler)
        except OSError as error:
            raise InputError(f"cannot serve metrics on {address}: {error.strerror}") from error
        threading.Thread(target=server.serve_forever, args=[0.1], name="metrics", daemon=True).start()
        return server.server_port

    def close(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def _respond(self, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if request["PATH_INFO"] == "/metrics":
            page: Iterable[bytes] = prometheus.make_wsgi_app(self.registry)(request, start)
            return page
        checks = {"/healthz": time.monotonic() - self._beat < STALLED_AFTER, "/readyz": self._is_ready()}
        passed = checks.get(request["PATH_INFO"])
        status = {True: "200 OK", False: "503 Service Unavailable", None: "404 Not Found"}[passed]
        start(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]

    def _is_ready(self) -> bool:
        since = self._committing_since
        return self._ready and (since is None or time.monotonic() - since < COMMIT_PATIENCE)

    def _counter(self, name: str, text: str, *labels: str) -> prometheus.Counter:
        return prometheus.Counter(f"graphtide_{name}", text, labels, registry=self.registry)

    def _gauge(self, name: str, text: str, *labels: str) -> prometheus.Gauge:
        return prometheus.Gauge(f"graphtide_{name}", text, labels, registry=self.registry)

    def _histogram(self, name: str, text: str) -> prometheus.Histogram:
        return prometheus.Histogram(f"graphtide_{name}", text, buckets=SECONDS, registry=self.registry)


class _ServerV6(ThreadingWSGIServer):
    address_family = socket.AF_INET6


class _QuietHandler(WSGIRequestHandler):
    timeout = 30  # so that a silent client does not hold a thread for ever

    def log_message(self, format: str, *args: object) -> None:
        """Scrapes are not news."""
