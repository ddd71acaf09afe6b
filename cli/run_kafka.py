"""`graphtide run` on a topic: a worker that holds the units of state which the consumer group deals to it."""

import hashlib
import math
import os
import re
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kafka import errors

from graphtide.cli.log import Log
from graphtide.cli.run_job import Job, Keeping
from graphtide.cli.run_session import OUTPUTS, Session, is_kafka, stopping_on_signals
from graphtide.connectors import resume
from graphtide.connectors.checkpoints import Store
from graphtide.connectors.kafka.cluster import Address, UnreachableError
from graphtide.connectors.kafka.group import Membership
from graphtide.connectors.kafka.ledger import Ledger
from graphtide.connectors.kafka.pacing import Pacer, Patience
from graphtide.connectors.kafka.source import Source
from graphtide.connectors.outputs import BusyError
from graphtide.core.errors import InputError
from graphtide.stream.grid import parse_duration

_POLL_SECONDS = 0.2
_SURVEY_SECONDS = 0.5  # between looks at where the partitions end
_LONGEST_BACKOFF = 15
_PERMANENT = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.MessageSizeTooLargeError,
    errors.KafkaConfigurationError,
    errors.InvalidSessionTimeoutError,
    errors.InconsistentGroupProtocolError,
    errors.UnsupportedVersionError,
    errors.InvalidRecordError,
)


@dataclass(slots=True)
class Unit:
    name: str
    partitions: list[int]
    job: Job
    pacer: Pacer
    opened: ExitStack


def run_kafka(session: Session) -> int:
    arguments = session.arguments
    if len(arguments.input) > 1:
        raise InputError("a topic must be the only input")
    if not arguments.window:
        raise InputError("a topic needs --window, such as --window 1m")
    places = {name: getattr(arguments, name) for name in OUTPUTS}
    if arguments.scale_out and any(place not in (None, "-") and not is_kafka(place) for place in places.values()):
        raise InputError("with --scale-out graphs move between workers, so outputs must be topics and not files")
    try:
        worker = Worker(session)
        with stopping_on_signals(session), closing(worker):
            worker.run()
    except _PERMANENT as error:
        raise InputError(f"Kafka refuses: {error}") from None
    except errors.KafkaError as error:
        raise OSError(f"Kafka failed: {error}") from None
    return 0


class Worker:
    def __init__(self, session: Session) -> None:
        arguments = session.arguments
        assert isinstance(session.voice, Log)
        self._session, self._log = session, session.voice
        self._patience = Patience(
            parse_duration(arguments.partition_wait or "3s") / 1e6,
            math.inf if arguments.idle == "never" else parse_duration(arguments.idle or "30s") / 1e6,
        )
        self._topic = Address.parse(arguments.input[0]).topic
        self._cluster, identity, topics = session.connect()
        if self._topic not in topics:
            raise InputError(f"the topic {self._topic} does not exist at {self._cluster.servers}, or may not be read")
        output = session.topics.get("out") or Path(arguments.out or "-").name.strip("-")
        self._group = arguments.group or ".".join(filter(None, ["graphtide", self._topic, output]))
        home = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
        self._state = arguments.state or str(home.expanduser() / "graphtide" / _folder_name(identity))
        self._units: dict[str, Unit] = {}
        self._source: Source | None = None
        self._partition_count = 0
        self._surveyed = -math.inf
        self._standing_by, self._answering = False, True
        store = Store(self._state, _folder_name(self._group))
        self._log.note(f"Joining the group {self._group}, with state in {store.folder}.")
        self._membership = Membership(self._cluster, self._group, self._topic)

    def run(self) -> None:
        """After any failure, all that was not committed is dropped and read again."""
        failures, failed_at = 0, -math.inf
        while self._session.stop_signal is None:
            self._session.beat()
            try:
                self._turn()
            except _PERMANENT:
                raise
            except (errors.KafkaError, UnreachableError, BusyError) as error:
                self._drop_everything()
                failures = failures + 1 if time.monotonic() - failed_at < 4 * _LONGEST_BACKOFF else 1
                failed_at = time.monotonic()
                pause = min(failures / 2, _LONGEST_BACKOFF)
                self._log.note(f"{error}. Going back to the last commit in {pause:g} s.", "warning")
                while time.monotonic() < failed_at + pause and self._session.stop_signal is None:
                    time.sleep(0.1)
        for name in list(self._units):
            self._hand_over(name)

    def close(self) -> None:
        self._drop_everything()
        self._membership.close()

    def _turn(self) -> None:
        source = self._source = self._source or Source(self._cluster, self._topic, self._session.reading)
        if not self._settle(source):
            return
        if self._session.seeds.changed():
            for unit in self._units.values():
                unit.job.follow_seeds()
        if not self._units:
            time.sleep(_POLL_SECONDS)
            return
        owners = {partition: unit for unit in self._units.values() for partition in unit.partitions}
        try:
            for delivery in source.poll(_POLL_SECONDS):
                unit = owners[delivery.partition]
                if self._session.arguments.scale_out:
                    delivery.refuse_strangers(self._session.arguments.partitioner or "murmur2", self._partition_count)
                lane = unit.partitions.index(delivery.partition)
                unit.job.step(
                    partial(unit.job.tracker.feed, delivery.edges, lane=lane, where=delivery.where), delivery.rejects
                )
                unit.pacer.read(delivery.partition, delivery.edges)
                self._session.beat()
        except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
            raise errors.KafkaError(f"the topic no longer holds what comes next ({error})") from None
        self._survey(source)
        for unit in self._units.values():
            unit.job.move_to({partition: source.positions[partition] for partition in unit.partitions})
            unit.job.step(partial(unit.pacer.advance, source.positions, time.monotonic()))
            unit.job.commit_if_due()
        source.hold({partition for unit in self._units.values() for partition in unit.pacer.held})

    def _survey(self, source: Source) -> None:
        now = time.monotonic()
        if now - self._surveyed < min(_SURVEY_SECONDS, self._patience.partition):
            return
        try:
            ends = source.ends(source.positions)
        except errors.RetriableError as error:
            if self._answering:
                self._log.note(f"Kafka does not answer ({error}). Waiting for it.", "warning")
            self._answering, self._surveyed = False, time.monotonic()
            return
        if not self._answering:
            self._log.note("Kafka answers again.")
        self._answering, self._surveyed = True, now
        for unit in self._units.values():
            unit.pacer.measured(ends, now)
        if self._session.metrics:
            self._session.metrics.lag(sum(max(ends[key] - source.positions[key], 0) for key in ends))

    def _settle(self, source: Source) -> bool:
        """Take one step towards holding the units that the group has dealt. True once they are all held."""
        owned = self._membership.owned()
        count = source.partition_count()
        if count < max(owned or [0]) + 1:
            time.sleep(_POLL_SECONDS)  # the group has heard of new partitions first
            return False
        if self._session.arguments.scale_out:
            wanted = {str(partition): [partition] for partition in sorted(owned or ())}
        else:
            wanted = {resume.WHOLE: list(range(count))} if owned and 0 in owned else {}
        leaving = [name for name in self._units if name not in wanted or count != self._partition_count]
        self._partition_count = count
        for name in leaving:
            self._hand_over(name)
        arriving = next((name for name in wanted if name not in self._units), None)
        if arriving is not None:
            self._units[arriving] = self._open(arriving, wanted[arriving], source)
        if leaving or arriving is not None:
            source.follow({key: at for unit in self._units.values() for key, at in unit.job.positions.items()})
            return False
        if (standing_by := owned is not None and not wanted) and not self._standing_by:
            self._log.note("Standing by: other workers of the group hold all of the work.")
            if self._session.metrics:
                self._session.metrics.lag(0)
        self._standing_by = standing_by
        self._session.ready(owned is not None and (self._answering or not wanted))
        return True

    def _open(self, name: str, partitions: list[int], source: Source) -> Unit:
        session, arguments = self._session, self._session.arguments
        with ExitStack() as stack:
            ledger = stack.enter_context(closing(Ledger(self._cluster, self._group, self._topic, partitions)))
            store = Store(self._state, _folder_name(self._group), name)
            pointer, offsets = ledger.committed()
            try:
                resumption = resume.from_pointer(store, name, pointer, arguments.recover, self._log.note)
            except InputError:
                if ledger.committed()[0] != pointer:  # a successor has moved on, and pruned that checkpoint
                    raise errors.KafkaError("another worker has taken over") from None
                raise
            checkpoint = resumption.checkpoint
            layout = f"the topic {self._topic}"
            if arguments.scale_out:
                layout += f" on {self._partition_count} partitions by {arguments.partitioner or 'murmur2'}"
            if checkpoint and checkpoint.source != layout:
                raise InputError(f"the stored state is of {checkpoint.source}, not {layout}: start a new --group")
            positions = self._check_positions(source, partitions, checkpoint.positions if checkpoint else offsets)
            plan = session.plan(arguments.window, len(partitions))
            job = stack.enter_context(closing(Job(session, plan, Keeping(store, resumption, layout), ledger)))
            job.positions = positions
            if pointer != (current := resumption.pointer_to(resumption.name or resume.START)):
                ledger.commit(current, positions)
            origin = f"checkpoint {resumption.name[:12].lstrip('0')}" if resumption.name else "the start"
            self._log.note(f"Reading {_describe(name)} of {self._topic} from {origin}, with {plan}.")
            return Unit(
                name, partitions, job, Pacer(job.tracker, partitions, self._patience, time.monotonic()), stack.pop_all()
            )

    def _check_positions(self, source: Source, partitions: list[int], known: dict[int, int]) -> dict[int, int]:
        arguments = self._session.arguments
        first, last = source.beginnings(partitions), source.ends(partitions)
        positions = (last if arguments.start_at == "latest" and not known else first) | known
        for partition, position in positions.items():
            if not first[partition] <= position <= last[partition]:
                problem = (
                    f"{self._topic}/{partition} holds offsets {first[partition]} to {last[partition]}, but the state"
                    f" goes on from {position}, so input has been deleted"
                )
                if not arguments.recover:
                    raise InputError(f"{problem}: pass --recover to go on with what is left, or start a new --group")
                self._log.note(f"{problem}: going on with what is left.", "warning")
                positions[partition] = min(max(position, first[partition]), last[partition])
        return positions

    def _hand_over(self, name: str) -> None:
        """The last commit is a courtesy: if the next owner has fenced it, that owner redoes the work."""
        with suppress(errors.KafkaError):
            self._units[name].job.end()
        self._drop(name)
        self._log.note(f"Released {_describe(name)} of {self._topic}.")

    def _drop(self, name: str) -> None:
        unit = self._units.pop(name)
        if self._session.metrics:
            for graph in unit.job.tracker.graphs:
                self._session.metrics.forget(graph)
        unit.opened.close()

    def _drop_everything(self) -> None:
        self._session.ready(False)
        for name in list(self._units):
            self._drop(name)
        if self._source:
            self._source.close()
            self._source = None


def _describe(unit: str) -> str:
    return "all partitions" if unit == resume.WHOLE else f"partition {unit}"


def _folder_name(name: str) -> str:
    if re.fullmatch(r"\w[\w.-]{0,199}", name, re.ASCII):
        return name
    return hashlib.sha256(name.encode()).hexdigest()[:16]
