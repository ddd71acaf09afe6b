"""What one `graphtide run` process has, whatever its input: settings, signals, metrics and a console."""

import argparse
import os
import signal
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from graphtide.cli import input_options, options
from graphtide.cli.log import Log
from graphtide.cli.run_seeds import Seeds
from graphtide.cli.terminal import Terminal
from graphtide.connectors.runtime import Outputs
from graphtide.core.errors import InputError
from graphtide.stream.events import AnyEvent
from graphtide.stream.grid import Grid, find_zone, parse_duration
from graphtide.stream.plan import Plan
from graphtide.stream.settings import Seed, Settings

if TYPE_CHECKING:
    from graphtide.connectors.kafka.cluster import Cluster
    from graphtide.connectors.metrics import Metrics
    from graphtide.connectors.report import Report
    from graphtide.connectors.server import Server
    from graphtide.stream.progress import Progress

STOP_SECONDS = 25  # within the 30 that Kubernetes allows
OUTPUTS = ("out", "memberships", "report", "dead_letters")
LIVE_WINDOW = "1m"  # where there is no file to choose one from
_SETTINGS = ("only_seeds", "sensitivity", "min_size", "resolution", "memory")


def is_kafka(place: str | None) -> bool:
    return place is not None and place.startswith("kafka:")


class Session:
    def __init__(self, given: argparse.Namespace, arguments: argparse.Namespace, console: Terminal | Log) -> None:
        self.arguments, self.console = arguments, console
        self.reading = input_options.read_options(arguments)
        if isinstance(console, Terminal):
            console.zone = find_zone(self.reading.timezone)
        self.seeds = Seeds(given, console.note)
        self.grid: Grid | None = None  # if it was chosen from the input
        self.readable, self.rejected = 0, Counter[str]()
        self.reasons: dict[str, str] = {}  # one for each kind of reject
        self._late_noted = False
        self.stop_signal: int | None = None
        self.metrics: Metrics | None = None
        self.report: Report | None = None
        self.server: Server | None = None

    def plan(self, stored: Plan | None, lanes: int = 1) -> Plan:
        window, grid = self.arguments.window, self.grid
        # The stored grid may have an origin or dates that were chosen from the input.
        if stored and not self.arguments.origin and stored.grid.timezone == str(find_zone(self.reading.timezone)):
            grid = stored.grid if window is None or _length(self._parse_grid(window)) == _length(stored.grid) else None
        plan = self._plan(grid or self._parse_grid(window or (_length(stored.grid) if stored else LIVE_WINDOW)), lanes)
        if self.metrics:
            self.metrics.follow(plan)
        if self.report:
            self.report.grid = plan.grid
        return plan

    def check_settings(self) -> None:
        """Refuse a wrong setting before any input is read."""
        self._plan(self._parse_grid(self.arguments.window or "100y"), 1)

    def _parse_grid(self, window: str) -> Grid:
        return Grid.parse(window, self.reading.timezone, self.arguments.origin)

    def _plan(self, grid: Grid, lanes: int) -> Plan:
        arguments = self.arguments
        chosen = {name: getattr(arguments, name) for name in _SETTINGS}
        settings = Settings(seeds=self.seeds.current, **{name: v for name, v in chosen.items() if v is not None})
        return Plan.make(grid, settings, arguments.lateness, arguments.max_graphs, lanes)

    @cached_property
    def outputs(self) -> Outputs:
        places = {name: getattr(self.arguments, name) for name in ("out", "dead_letters", "memberships")}
        return Outputs(
            files={name: place for name, place in places.items() if place not in (None, "-") and not is_kafka(place)},
            topics=self.topics,
            checkpoint_seconds=parse_duration(self.arguments.checkpoint_every or "5s") / 1e6,
            recover=bool(self.arguments.recover),
        )

    @cached_property
    def topics(self) -> dict[str, str]:
        """The outputs that are topics."""
        places = {name: getattr(self.arguments, name) for name in ("out", "dead_letters", "memberships")}
        if not any(map(is_kafka, places.values())):
            return {}
        from graphtide.connectors.kafka.cluster import Address

        return {name: Address.parse(place).topic for name, place in places.items() if is_kafka(place)}

    def connect(self) -> tuple["Cluster", str, set[str]]:
        """The one cluster of this run, with its id and its topics."""
        from graphtide.connectors.kafka.cluster import Address, Cluster, client_settings

        arguments = self.arguments

        def read_settings() -> dict[str, Any]:
            return client_settings(options.read_config(arguments.config).get("kafka", {}), arguments.kafka or [])

        settings = read_settings()
        places = filter(is_kafka, [*arguments.input, arguments.out, arguments.dead_letters, arguments.memberships])
        addresses = [Address.parse(place) for place in places]
        if len({address.topic for address in addresses}) < len(addresses):
            raise InputError(
                "the input, the events, the memberships and the dead letters each need a topic of their own"
            )
        cluster = Cluster(addresses[0].servers, settings, read_settings)
        identity, topics = cluster.survey()
        for servers in {address.servers for address in addresses} - {cluster.servers}:
            if Cluster(servers, settings).survey()[0] != identity:
                raise InputError(f"{servers} and {cluster.servers} are different clusters, which no transaction spans")
        for topic in set(self.topics.values()) - topics:
            cluster.require(topic)
        return cluster, identity, topics

    def new_seeds(self) -> tuple[Seed, ...] | None:
        return self.seeds.current if self.seeds.changed() else None

    def note(self, text: str, level: str = "info") -> None:
        if isinstance(self.console, Log):
            self.console.note(text, level)
        else:
            self.console.note(text)

    def show(self, events: list[AnyEvent]) -> None:
        if sys.stdout.isatty() and isinstance(self.console, Terminal) and self.arguments.out is None:
            self.console.show(events)
        else:
            sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(events))
            sys.stdout.buffer.flush()

    def observe(self, progress: "Progress", seconds: float, done: float | None) -> None:
        self.readable += progress.accepted + len(progress.late)
        self.rejected.update(row.kind for row in progress.rejects)
        if self.rejected.keys() - self.reasons.keys():
            self.reasons = {row.kind: row.reason for row in reversed(progress.rejects)} | self.reasons
        self.console.read(progress.accepted, len(progress.late), progress.rejects, done)
        if isinstance(self.console, Log):
            self.console.set_aside(progress.late)
        elif progress.late and not self._late_noted:
            self._late_noted = True
            self.console.note(f"{progress.late[0].where}: set aside, as others may be: {progress.late[0].reason}")
        for outcome in progress.outcomes:
            self.console.closed(outcome)
            if self.report:
                self.report.add(outcome)
        if self.metrics:
            self.metrics.observe(progress, seconds)

    def beat(self) -> None:
        if self.metrics:
            self.metrics.heartbeat()

    def ready(self, ready: bool) -> None:
        if self.metrics:
            self.metrics.ready(ready)


def _length(grid: Grid) -> str:
    return str(Grid(grid.length, grid.months))


@contextmanager
def stopping_on_signals(session: Session) -> Iterator[None]:
    """SIGTERM and Ctrl-C ask for a clean stop. A second signal, or a stop that hangs, ends the process at once."""

    def give_up() -> None:
        print("graphtide: stopped without a last checkpoint; a restart resumes from the one before", file=sys.stderr)
        os._exit(1)

    watchdog = threading.Timer(STOP_SECONDS, give_up)
    watchdog.daemon = True

    def stop(number: int, frame: object) -> None:
        if session.stop_signal is not None:
            os._exit(128 + number)
        session.stop_signal = number
        watchdog.start()

    handlers: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():
        handlers = {number: signal.signal(number, stop) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield
    finally:
        watchdog.cancel()
        for number, handler in handlers.items():
            signal.signal(number, handler)
