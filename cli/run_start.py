"""Checks the options of `graphtide run`, and starts it on files or on a topic."""

import argparse
import os
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from graphtide.cli import options
from graphtide.cli.loading import announcing_compilation, importing
from graphtide.cli.log import Log
from graphtide.cli.run_session import OUTPUTS, Session, is_kafka
from graphtide.cli.terminal import Terminal
from graphtide.connectors.files import open_files
from graphtide.connectors.memberships import format_of
from graphtide.core.errors import InputError


def run(given: argparse.Namespace, arguments: argparse.Namespace) -> int:
    as_json = arguments.log_format == "json"
    try:
        with ExitStack() as stack:
            from_kafka = any(map(is_kafka, arguments.input))
            console = Log(as_json) if as_json or from_kafka else stack.enter_context(Terminal())
            return _run(Session(given, arguments, console), from_kafka, stack)
    except (InputError, OSError) as error:
        if not as_json or isinstance(error, BrokenPipeError):
            raise
        Log(as_json).note(str(error), "error")
        return 2 if isinstance(error, InputError) else 1


def _run(session: Session, from_kafka: bool, stack: ExitStack) -> int:
    arguments = session.arguments
    _check_outputs(arguments)
    session.check_settings()
    for warning in options.misspelt_variables(arguments.parser):
        session.console.note(warning)
    if arguments.metrics:
        from graphtide.connectors.metrics import Metrics

        session.metrics = Metrics()
        stack.callback(session.metrics.close)
        session.metrics.serve(arguments.metrics)
    if arguments.report or arguments.serve or arguments.nodes:
        from graphtide.cli.run_pages import open_pages

        open_pages(session, stack)
    work = _load_for_kafka() if from_kafka else _load_for_files(session, stack)
    stack.enter_context(announcing_compilation(session.console.note))
    status = work(session)
    if session.report:
        session.report.write(arguments.report)
    session.console.summary()
    if not from_kafka:
        _refuse_mostly_rejected(session)
    if session.server and session.stop_signal is None:
        from graphtide.cli.run_pages import serve_until_stopped

        serve_until_stopped(session, session.server.url)
    return status


def _refuse_mostly_rejected(session: Session) -> None:
    """Results from less than half of the input must not pass for a success."""
    wanted = {"dropped", "negative_weight"} if session.reading.negative_weights == "drop" else {"dropped"}
    faults = Counter({kind: count for kind, count in session.rejected.items() if kind not in wanted})
    if 2 * faults.total() > (total := session.readable + session.rejected.total()):
        reason = session.reasons[faults.most_common(1)[0][0]]
        raise InputError(f"{faults.total():,} of {total:,} records were set aside, most of them because {reason}")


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
    inputs = [*arguments.input, arguments.config, arguments.seed_file, arguments.nodes, arguments.serve_token_file]
    taken = {_identity(place): "an input" for place in inputs if place}
    for name in OUTPUTS:
        option, place = f"--{name.replace('_', '-')}", getattr(arguments, name)
        if place is None or (place == "-" and name == "out") or (is_kafka(place) and name != "report"):
            continue
        if place == "-" or "://" in place:
            raise InputError(f"{option} takes the name of a local file")
        if Path(place).is_dir() or not Path(place).parent.is_dir():
            raise InputError(f"cannot write {place}: {'it is a folder' if Path(place).is_dir() else 'no such folder'}")
        if taken.setdefault(_identity(place), option) != option and not place.startswith("/dev/"):
            raise InputError(f"{option} {place} would overwrite {taken[_identity(place)]}: name another file")
    if arguments.memberships and not is_kafka(arguments.memberships):
        format_of(arguments.memberships)


def _identity(place: str) -> object:
    try:
        status = os.fstat(0) if place == "-" else Path(place).stat()
    except OSError:
        return os.path.realpath(place)
    return status.st_dev, status.st_ino
