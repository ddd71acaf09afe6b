"""`graphtide run` on files and standard input."""

import hashlib
import os
import secrets
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from graphtide.cli.run_session import Session, stopping_on_signals
from graphtide.connectors.files import FileSource, read_ahead
from graphtide.connectors.job import Job, StateHome
from graphtide.connectors.reading.window import announce
from graphtide.core.errors import InputError

if TYPE_CHECKING:
    from graphtide.connectors.kafka.ledger import Ledger

UNIT = "files"


def run_files(session: Session, source: FileSource) -> int:
    if not session.topics:
        return _run(session, source)
    from kafka.errors import KafkaError

    try:
        return _run(session, source)
    except KafkaError as error:
        raise OSError(f"cannot write to Kafka: {error}") from error


def _run(session: Session, source: FileSource) -> int:
    arguments = session.arguments
    with ExitStack() as stack:
        for note in source.notes:
            session.note(note)
        home, ledger = _open_state(session, source, stack)
        checkpoint = home.resumption.checkpoint if home else None
        resuming = checkpoint is not None and checkpoint.source == source.fingerprint and not source.live
        if checkpoint and not (resuming or checkpoint.finished or source.live or arguments.recover):
            raise InputError(
                f"the state in {arguments.state} stopped part-way through other input, or the input has changed: finish"
                " that run, use a new --state, or pass --recover to go on with this input from its start"
            )
        if not checkpoint and (arguments.window or not source.live):
            session.grid, reason = source.choose_grid(arguments.window, arguments.origin)
            if reason:
                session.note(announce(session.grid, reason))
        job = stack.enter_context(closing(Job(session, home, ledger)))
        job.positions = checkpoint.positions if checkpoint and resuming else {0: 0}
        stack.enter_context(stopping_on_signals(session))
        session.ready(True)
        if checkpoint and resuming and checkpoint.finished:
            session.note(f"The state in {arguments.state} has read all of this input already.")
            job.end()
            return 0
        if checkpoint:
            session.note(f"Resuming from the checkpoint in {arguments.state}.")
        return _track(session, source, job)


def _track(session: Session, source: FileSource, job: Job) -> int:
    with read_ahead(source.chunks(job.positions[0])) as chunks:
        for chunk in chunks:
            if (seeds := session.new_seeds()) is not None:
                job.tracker.set_seeds(seeds)
            job.serve_requests()
            job.step(partial(job.tracker.feed, chunk.edges), chunk.rejects, chunk.done)
            job.move_to({0: chunk.position})
            session.beat()
            if session.stop_signal is not None:
                break
            job.commit_if_due()
    if session.stop_signal is not None and session.arguments.state:
        job.end()
        session.note("Stopped at a checkpoint: the same command resumes from it.")
        return 0
    if session.stop_signal is None or source.live:
        job.step(job.tracker.finish)
    job.end(finished=True)
    return 0 if session.stop_signal is None or source.live else 128 + session.stop_signal


def _open_state(session: Session, source: FileSource, stack: ExitStack) -> tuple[StateHome | None, "Ledger | None"]:
    arguments, ledger = session.arguments, None
    if arguments.state:
        from graphtide.connectors import resume
        from graphtide.connectors.checkpoints import Store

        store = Store(arguments.state, UNIT)
        store.claim()
        stack.callback(store.release)
    if session.topics:
        from graphtide.connectors.kafka.ledger import Ledger

        # Files have no offsets, so the pointer to the checkpoint is kept as an offset on the output topic.
        topic = next(iter(session.topics.values()))
        place = arguments.state and _real_path(arguments.state)
        token = hashlib.sha256(place.encode()).hexdigest()[:12] if place else secrets.token_hex(6)
        group = arguments.group or f"graphtide.files.{topic}.{token}"
        ledger = stack.enter_context(closing(Ledger(session.connect()[0], group, topic, [0])))
    if not arguments.state:
        return None, ledger
    if ledger is None:
        resumption = resume.from_store(store, UNIT, arguments.recover, session.note)
    else:
        pointer, _ = ledger.committed()
        resumption = resume.from_pointer(store, UNIT, pointer, arguments.recover, session.note)
        if pointer is None:
            ledger.commit(resumption.pointer_to(resumption.name or resume.START), {0: 0})
    return StateHome(store, resumption, source.fingerprint), ledger


def _real_path(state: str) -> str:
    return state if "://" in state else os.path.realpath(Path(state).expanduser())
