"""What one `graphtide run` process has, whatever its input: settings, signals, metrics and a voice."""

import argparse
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphtide.cli import input_options, options
from graphtide.cli.loading import announcing_compilation, importing
from graphtide.cli.log import Log
from graphtide.cli.run_seeds import Seeds
from graphtide.cli.terminal import Terminal
from graphtide.connectors.files import open_files
from graphtide.connectors.memberships import format_of
from graphtide.core.errors import InputError
from graphtide.stream.grid import Grid, find_zone, parse_duration
from graphtide.stream.plan import Plan
from graphtide.stream.settings import Settings

if TYPE_CHECKING:
    from graphtide.connectors.kafka.cluster import Cluster
    from graphtide.connectors.metrics import Metrics
    from graphtide.connectors.report import Report

STOP_SECONDS = 25  # within the 30 that Kubernetes allows
OUTPUTS = ("out", "memberships", "report", "dead_letters")


def is_kafka(place: str | None) -> bool:
    return place is not None and place.startswith("kafka:")


class Session:
    def __init__(self, given: argparse.Namespace, arguments: argparse.Namespace, voice: Terminal | Log) -> None:
        self.arguments, self.voice = arguments, voice
        self.reading = input_options.read_options(arguments)
        if isinstance(voice, Terminal):
            voice.zone = find_zone(self.reading.timezone)
        self.seeds = Seeds(given, voice.note)
        self.checkpoint_seconds = parse_duration(arguments.checkpoint_every or "5s") / 1e6
        self.stop_signal: int | None = None
        self.metrics: Metrics | None = None
        self.report: Report | None = None

    def plan(self, window: str, lanes: int = 1) -> Plan:
        arguments = self.arguments
        chosen = {name: getattr(arguments, name) for name in ("only_seeds", "sensitivity", "min_size", "memory")}
        settings = Settings(seeds=self.seeds.current, **{name: v for name, v in chosen.items() if v is not None})
        grid = Grid.parse(window, self.reading.timezone, arguments.origin)
        return Plan.make(grid, settings, arguments.lateness, arguments.max_graphs, lanes)

    @cached_property
    def topics(self) -> dict[str, str]:
        """The outputs that are topics."""
        places = {name: getattr(self.arguments, name) for name in ("out", "dead_letters")}
        if not any(map(is_kafka, places.values())):
            return {}
        from graphtide.connectors.kafka.cluster import Address

        return {name: Address.parse(place).topic for name, place in places.items() if is_kafka(place)}

    def connect(self) -> tuple["Cluster", str, set[str]]:
        """The one cluster of this run, with its id and its topics."""
        from graphtide.connectors.kafka.cluster import Address, Cluster, client_settings

        arguments = self.arguments
        settings = client_settings(options.read_config(arguments.config).get("kafka", {}), arguments.kafka or [])
        places = filter(is_kafka, [*arguments.input, arguments.out, arguments.dead_letters])
        addresses = [Address.parse(place) for place in places]
        if len({address.topic for address in addresses}) < len(addresses):
            raise InputError("the input, the events and the dead letters each need a topic of their own")
        cluster = Cluster(addresses[0].servers, settings)
        identity, topics = cluster.survey()
        for servers in {address.servers for address in addresses} - {cluster.servers}:
            if Cluster(servers, settings).survey()[0] != identity:
                raise InputError(f"{servers} and {cluster.servers} are different clusters, which no transaction spans")
        for topic in set(self.topics.values()) - topics:
            cluster.require(topic)
        return cluster, identity, topics

    def beat(self) -> None:
        if self.metrics:
            self.metrics.heartbeat()

    def ready(self, ready: bool) -> None:
        if self.metrics:
            self.metrics.ready(ready)


def run(given: argparse.Namespace, arguments: argparse.Namespace) -> int:
    as_json = arguments.log_format == "json"
    try:
        with ExitStack() as stack:
            from_kafka = any(map(is_kafka, arguments.input))
            voice = Log(as_json) if as_json or from_kafka else stack.enter_context(Terminal())
            return _run(Session(given, arguments, voice), from_kafka, stack)
    except (InputError, OSError) as error:
        if not as_json or isinstance(error, BrokenPipeError):
            raise
        Log(as_json).note(str(error), "error")
        return 2 if isinstance(error, InputError) else 1


def _run(session: Session, from_kafka: bool, stack: ExitStack) -> int:
    arguments = session.arguments
    _check_outputs(arguments)
    session.plan(arguments.window or "100y")  # a wrong setting is refused before any input is read
    for warning in options.misspelt_variables(arguments.parser):
        session.voice.note(warning)
    if arguments.metrics:
        from graphtide.connectors.metrics import Metrics

        session.metrics = Metrics()
        stack.callback(session.metrics.close)
        session.metrics.serve(arguments.metrics)
    if arguments.report:
        from graphtide.connectors.report import Report

        session.report = Report(title=Path(arguments.input[0]).name, timezone=session.reading.timezone)
    work = _load_for_kafka() if from_kafka else _load_for_files(session, stack)
    stack.enter_context(announcing_compilation(session.voice.note))
    status = work(session)
    if session.report:
        session.report.write(arguments.report)
    session.voice.summary()
    return status


def _load_for_kafka() -> Callable[[Session], int]:
    with importing():
        from graphtide.cli.run_kafka import run_kafka

    return run_kafka


def _load_for_files(session: Session, stack: ExitStack) -> Callable[[Session], int]:
    """Import the engine in one thread while polars looks the files over in another."""

    def load() -> Callable[..., int]:
        with importing():
            from graphtide.cli.run_files import run_files

        return run_files

    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(load)
        source = stack.enter_context(open_files(session.arguments.input, session.reading))
    return partial(loading.result(), source=source)


def _check_outputs(arguments: argparse.Namespace) -> None:
    """No output may overwrite an input, or another output."""
    inputs = [*arguments.input, arguments.config, arguments.seed_file]
    taken = {_identity(place): "an input" for place in inputs if place}
    for name in OUTPUTS:
        option, place = f"--{name.replace('_', '-')}", getattr(arguments, name)
        if place is None or (place == "-" and name == "out") or (is_kafka(place) and name in ("out", "dead_letters")):
            continue
        if place == "-" or "://" in place:
            raise InputError(f"{option} takes the name of a local file")
        if Path(place).is_dir() or not Path(place).parent.is_dir():
            raise InputError(f"cannot write {place}: {'it is a folder' if Path(place).is_dir() else 'no such folder'}")
        if taken.setdefault(_identity(place), option) != option and not place.startswith("/dev/"):
            raise InputError(f"{option} {place} would overwrite {taken[_identity(place)]}: name another file")
    if arguments.memberships:
        format_of(arguments.memberships)


def _identity(place: str) -> object:
    try:
        status = os.fstat(0) if place == "-" else Path(place).stat()
    except OSError:
        return os.path.realpath(place)
    return status.st_dev, status.st_ino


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
