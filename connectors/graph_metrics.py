"""The metrics of single graphs. Every graph is followed, and each scrape labels those that matter now."""

import heapq
import threading
import time
import typing
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from graphtide.stream.events import AnyEvent, PhaseChange
from graphtide.stream.outcome import Figures, Outcome
from graphtide.stream.plan import NAME_LIMIT
from graphtide.stream.progress import Progress

LABELLED_GRAPHS = 200  # the busiest
ALERTING_GRAPHS = 1000  # further ones that have news or are in trouble, the busiest first
OTHER_GRAPHS = "(other)"  # the label under which the rest are counted
UNKNOWN_GRAPH = "(unknown)"  # of records that could not be read far enough to tell
RECENT_MINUTES = 10
NEWS_SECONDS = 900  # for which a phase change or a ring keeps its graph labelled
WAITING_ROWS = 100  # fewer than these may not be enough to close a window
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


@dataclass(slots=True)
class _GraphRecord:
    minutes: deque[list[int]] = field(default_factory=lambda: deque(maxlen=RECENT_MINUTES))  # minute, accepted, lost
    windows: int = 0
    events: Counter[str] = field(default_factory=Counter)
    figures: Figures | None = None
    window_seconds: float = 0.0
    changes: dict[str, tuple[float, float]] = field(
        default_factory=dict
    )  # by `repeat`: its time, and when it was found
    ring_found_at: float = 0.0
    news_at: float = 0.0
    waiting_since: float = 0.0  # when the first row came after the last window closed
    waiting_rows: int = 0
    suspended: bool = False

    def count(self, now: float, accepted: int, lost: int) -> None:
        if not self.minutes or self.minutes[-1][0] != now // 60:
            self.minutes.append([int(now // 60), 0, 0])
        self.minutes[-1][1] += accepted
        self.minutes[-1][2] += lost

    def recent(self, now: float) -> tuple[int, int]:
        minutes = [each for each in self.minutes if each[0] > now // 60 - RECENT_MINUTES]
        return sum(each[1] for each in minutes), sum(each[2] for each in minutes)


class GraphMetrics(Collector):
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self.window_seconds = self.lateness_seconds = 0.0
        self._clock, self._lock = clock, threading.Lock()
        self._graphs: dict[str, _GraphRecord] = {}
        self._labelled: set[str] = set()
        self._untracked: set[str] = set()  # known only from rows that were set aside
        self._others = _GraphRecord()

    def observe(self, progress: Progress) -> None:
        now = self._clock()
        lost = Counter(row.graph or UNKNOWN_GRAPH for row in progress.rejects + progress.late if row.kind != "dropped")
        with self._lock:
            for graph, rows in progress.accepted_by_graph.items():
                record = self._record(graph)
                self._untracked.discard(graph)
                record.count(now, rows, 0)
                record.waiting_since, record.waiting_rows = record.waiting_since or now, record.waiting_rows + rows
            for graph, rows in lost.items():
                # Names that the tracker refuses must not fill the memory here instead.
                if graph not in self._graphs and graph != OTHER_GRAPHS:
                    if len(graph) > NAME_LIMIT or len(self._untracked) >= ALERTING_GRAPHS:
                        graph = OTHER_GRAPHS
                    else:
                        self._untracked.add(graph)
                self._record(graph).count(now, 0, rows)
            for outcome in progress.outcomes:
                self._window_closed(outcome, now)
        for graph in progress.forgotten:
            self.forget(graph)

    def suspend(self, graph: str) -> None:
        with self._lock:
            self._record(graph).suspended = True
            self._untracked.discard(graph)

    def forget(self, graph: str) -> None:
        with self._lock:
            self._graphs.pop(graph, None)
            self._untracked.discard(graph)

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            return iter(list(self._families(self._clock())))

    def _record(self, graph: str) -> _GraphRecord:
        if graph == OTHER_GRAPHS:
            return self._others
        if graph not in self._graphs:
            self._graphs[graph] = _GraphRecord()
            if len(self._labelled) < LABELLED_GRAPHS:
                self._labelled.add(graph)
        return self._graphs[graph]

    def _window_closed(self, outcome: Outcome, now: float) -> None:
        record = self._record(outcome.graph)
        record.figures, record.window_seconds = outcome.figures, (outcome.end - outcome.start) / 1e6
        record.waiting_since, record.waiting_rows = 0.0, 0
        self._untracked.discard(outcome.graph)
        for event in outcome.events:
            if isinstance(event, PhaseChange):
                record.changes["true" if event.repeats else "false"] = event.time.timestamp(), now
            if event.type == "ring.found":
                record.ring_found_at = now
            if event.type in ("phase.change", "ring.found"):
                record.news_at = now
                self._labelled.add(outcome.graph)
        counted = record if outcome.graph in self._labelled else self._others
        counted.windows += 1
        counted.events.update(event.type for event in outcome.events)

    def _overdue_since(self, record: _GraphRecord, now: float) -> float:
        """When a window should have closed, if rows keep coming and none has; else 0."""
        due = record.waiting_since + 2 * self.window_seconds + self.lateness_seconds
        return due if due < now and record.waiting_rows >= WAITING_ROWS and record.recent(now)[0] else 0.0

    def _choose(self, now: float) -> dict[str, _GraphRecord]:
        recent = {graph: record.recent(now) for graph, record in self._graphs.items()}
        for graph in [graph for graph in self._untracked if not any(recent[graph])]:
            self._untracked.remove(graph)
            del self._graphs[graph], recent[graph]

        def traffic(graph: str) -> int:
            return sum(recent[graph]) * (2 if graph in self._labelled else 1)  # or labels would flap between equals

        def urgency(graph: str) -> tuple[bool, float, int]:
            record, (accepted, lost) = self._graphs[graph], recent[graph]
            alerting = record.suspended or now - record.news_at < NEWS_SECONDS or self._overdue_since(record, now) > 0
            return alerting, lost / max(accepted + lost, 1), traffic(graph)

        pressing = heapq.nlargest(ALERTING_GRAPHS, (graph for graph in recent if any(urgency(graph)[:2])), key=urgency)
        busiest = heapq.nlargest(LABELLED_GRAPHS, recent, key=lambda graph: (traffic(graph), graph in self._labelled))
        self._labelled = {*pressing, *busiest}
        chosen = {graph: self._graphs[graph] for graph in sorted(self._labelled)}
        return chosen | ({OTHER_GRAPHS: self._others} if self._others.windows or self._others.minutes else {})

    def _families(self, now: float) -> Iterator[Metric]:
        def gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"graphtide_{name}", text, labels=["graph", *labels])

        windows = CounterMetricFamily("graphtide_windows", "Windows closed.", labels=["graph"])
        events = CounterMetricFamily("graphtide_events", "Events emitted.", labels=["graph", "type"])
        length = gauge("window_length_seconds", "Event time that the last window spanned.")
        figures = {name: gauge(*described) for name, described in FIGURES.items()}
        changed = gauge("last_phase_change_timestamp_seconds", "Event time of the last phase change.", "repeat")
        reported = gauge("last_phase_report_timestamp_seconds", "Clock time at which that change was found.", "repeat")
        recent = gauge("recent_records", f"Records of the last {RECENT_MINUTES} minutes, by their fate.", "outcome")
        overdue = gauge("window_overdue_timestamp_seconds", "When a window should have closed, if rows wait for it.")
        suspended = gauge("graph_suspended", "1 for a graph that is suspended.")
        ring = gauge("last_ring_report_timestamp_seconds", "Clock time at which the last ring was found.")
        for graph, record in self._choose(now).items():
            for outcome, rows in zip(("accepted", "set_aside"), record.recent(now), strict=True):
                recent.add_metric([graph, outcome], rows)
            overdue.add_metric([graph], self._overdue_since(record, now))
            suspended.add_metric([graph], record.suspended)
            windows.add_metric([graph], record.windows)
            for kind in EVENT_TYPES:
                events.add_metric([graph, kind], record.events[kind])
            if record.figures:
                length.add_metric([graph], record.window_seconds)
                ring.add_metric([graph], record.ring_found_at)
                for name, family in figures.items():
                    family.add_metric([graph], getattr(record.figures, name))
                for repeat in ("false", "true"):
                    happened, found = record.changes.get(repeat, (0, 0))
                    changed.add_metric([graph, repeat], happened)
                    reported.add_metric([graph, repeat], found)
        yield from (windows, events, length, *figures.values(), changed, reported, ring, recent, overdue, suspended)
