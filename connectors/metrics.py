"""Prometheus metrics and health checks. No label holds a node or a community."""

import socket
import threading
import time
import typing
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

import prometheus_client as prometheus
from prometheus_client.exposition import ThreadingWSGIServer

from graphtide.core.errors import InputError
from graphtide.stream.events import AnyEvent, PhaseChange
from graphtide.stream.outcome import Outcome

LABELLED_GRAPHS = 200
OTHER_GRAPHS = "(other)"  # the label that all further graphs share
STALLED_AFTER = 300.0  # seconds without a heartbeat
SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 5, 15, 60)
EVENT_TYPES = [kind.__struct_config__.tag for kind in typing.get_args(AnyEvent)]

# Field of Figures: metric, help.
FIGURES = {
    "nodes": ("nodes", "Nodes remembered."),
    "communities": ("communities", "Living communities."),
    "rank": ("rank", "Thresholded rank of the current phase."),
    "strength": ("change_strength", "Evidence for a phase change in the last window."),
    "threshold": ("change_threshold", "Strength above which a phase change is reported."),
    "speed": ("manifold_speed", "Distance that the graph of communities moved in the last window."),
}


class Metrics:
    """One worker's metrics. The recording methods are cheap, and work whether or not anything is served."""

    def __init__(self) -> None:
        self.registry = prometheus.CollectorRegistry()
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        prometheus.ProcessCollector(registry=self.registry)
        self._graphs: set[str] = set()
        self._ready = False
        self._beat = time.monotonic()
        self._server: WSGIServer | None = None

        self._records = self._counter("records", "Edge events read, by what became of them.", "outcome")
        self._rejects = self._counter("rejects", "Rejected records, by what was wrong.", "kind")
        self._lag = self._gauge("lag_records", "Kafka records waiting to be read.")
        self._watermark = self._gauge("watermark_timestamp_seconds", "Event time up to which windows are closed.")
        self._heartbeat = self._gauge("heartbeat_timestamp_seconds", "When the main loop last came round.")
        self._gauge("ready", "1 while the worker is at work or standing by.").set_function(lambda: self._ready)
        self._window_time = self._histogram("window_duration_seconds", "From a window's closing to its events.")
        self._checkpoint_time = self._histogram("checkpoint_duration_seconds", "Time taken to write a checkpoint.")
        self._checkpoint_size = self._gauge("checkpoint_size_bytes", "Size of the last checkpoint.")
        self._checkpointed = self._gauge("last_checkpoint_timestamp_seconds", "When it was written.")

        self._windows = self._counter("windows", "Windows closed.", "graph")
        self._events = self._counter("events", "Transitions and other events emitted.", "graph", "type")
        self._length = self._gauge("window_length_seconds", "Event time that the last window spanned.", "graph")
        self._figures = {field: self._gauge(name, text, "graph") for field, (name, text) in FIGURES.items()}
        self._changed = self._gauge(
            "last_phase_change_timestamp_seconds", "Event time of the last phase change.", "graph", "repeat"
        )
        self._reported = self._gauge(
            "last_phase_report_timestamp_seconds", "Clock time at which that change was found.", "graph", "repeat"
        )
        self.records(0, 0, {})
        self.heartbeat()

    def window_closed(self, outcome: Outcome, seconds: float) -> None:
        graph = self._label(outcome.graph)
        self._window_time.observe(seconds)
        self._windows.labels(graph).inc()
        self._length.labels(graph).set((outcome.end - outcome.start) / 1e6)
        if graph != OTHER_GRAPHS:
            for field, gauge in self._figures.items():
                gauge.labels(graph).set(getattr(outcome.figures, field))
        for event in outcome.events:
            self._events.labels(graph, event.type).inc()
            if isinstance(event, PhaseChange):
                repeat = "true" if event.repeats else "false"
                self._changed.labels(graph, repeat).set(event.time.timestamp())
                self._reported.labels(graph, repeat).set_to_current_time()

    def records(self, accepted: int, late: int, rejected_by_kind: Mapping[str, int]) -> None:
        """Count what was read since the last call."""
        self._records.labels("accepted").inc(accepted)
        self._records.labels("late").inc(late)
        self._records.labels("rejected").inc(sum(rejected_by_kind.values()))
        for kind, count in rejected_by_kind.items():
            self._rejects.labels(kind).inc(count)

    def lag(self, records: int) -> None:
        self._lag.set(records)

    def watermark(self, microseconds: int) -> None:
        self._watermark.set(microseconds / 1e6)

    def checkpointed(self, seconds: float, size: int) -> None:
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
        if graph in self._graphs:
            self._graphs.remove(graph)
            labelled = [self._windows, self._events, self._length, self._changed, self._reported]
            for metric in [*labelled, *self._figures.values()]:
                metric.remove_by_labels({"graph": graph})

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
        checks = {"/healthz": time.monotonic() - self._beat < STALLED_AFTER, "/readyz": self._ready}
        passed = checks.get(request["PATH_INFO"])
        status = {True: "200 OK", False: "503 Service Unavailable", None: "404 Not Found"}[passed]
        start(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]

    def _label(self, graph: str) -> str:
        if graph not in self._graphs:
            graph = graph if len(self._graphs) < LABELLED_GRAPHS else OTHER_GRAPHS
        if graph not in self._graphs:
            self._graphs.add(graph)
            # A series that starts at zero lets increase() see its first event.
            for kind in EVENT_TYPES:
                self._events.labels(graph, kind)
            for repeat in ("true", "false"):
                self._changed.labels(graph, repeat)
                self._reported.labels(graph, repeat)
        return graph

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
