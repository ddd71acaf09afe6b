"""A worker, which holds the units of state which the consumer group deals to it."""

import math
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial

from kafka import errors

from graphtide.connectors import resume
from graphtide.connectors.checkpoints import Store, folder_name
from graphtide.connectors.job import Job, StateHome
from graphtide.connectors.kafka.cluster import Cluster, UnreachableError
from graphtide.connectors.kafka.decoding import RecordDecoder
from graphtide.connectors.kafka.group import Membership
from graphtide.connectors.kafka.ledger import Ledger
from graphtide.connectors.kafka.pacing import HELD_ROWS, Pacer, Patience
from graphtide.connectors.kafka.registry import RegistryUnavailableError
from graphtide.connectors.kafka.source import SLICE_BYTES, Delivery, Source, home_of
from graphtide.connectors.memory_limit import MemoryBudget
from graphtide.connectors.outputs import BusyError, StoreUnavailableError
from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.runtime import Runtime
from graphtide.core.errors import InputError

_URL_FILE = "server.url"  # beside a unit's checkpoints: where its worker answers
_POLL_SECONDS = 0.2
_SURVEY_SECONDS = 0.5  # between looks at where the partitions end
_LONGEST_BACKOFF = 5  # seconds
_CALM_SECONDS = 60  # without a failure, after which the next is retried at once
_HELD_ROW_BYTES = 600  # of the budget for each row that a backlog may hold, which leaves most of it to the graphs
_PASSING = (errors.KafkaError, UnreachableError, BusyError, StoreUnavailableError, RegistryUnavailableError)
PERMANENT = (
    errors.AuthorizationError,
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


@dataclass(frozen=True, slots=True, kw_only=True)
class Subscription:
    """What a worker reads, and how."""

    topic: str
    group: str
    state: str
    reading: ReadOptions
    patience: Patience
    scale_out: bool
    partitioner: str
    start_at: str
    max_memory: int | None


class Worker:
    def __init__(self, runtime: Runtime, cluster: Cluster, subscription: Subscription) -> None:
        self._runtime, self._cluster, self._subscription = runtime, cluster, subscription
        self._topic, self._group, self._state = subscription.topic, subscription.group, subscription.state
        self._units: dict[str, Unit] = {}
        self._source: Source | None = None
        self._partition_count = 0
        self._lag: int | None = None
        self._surveyed = -math.inf
        self._standing_by, self._answering = False, True
        self._connected_at, self._interrupted = time.monotonic(), False
        self._decoder = RecordDecoder(subscription.reading, runtime.note)
        self._budget = MemoryBudget(subscription.max_memory)
        self._store = Store(self._state, folder_name(self._group))
        self._store.names()  # a store that refuses the credentials ends the run now, and is not waited for
        self._runtime.note(
            f"Joining the group {self._group}, with state in {self._store.folder}"
            f" and {self._budget.limit >> 20:,} MiB of memory."
        )
        self._membership: Membership | None = Membership(self._cluster, self._group, self._topic)
        if runtime.server:
            runtime.server.locate = self._locate

    def run(self) -> None:
        """After any failure, all that was not committed is dropped and read again."""
        failures, failed_at = 0, -math.inf
        while self._runtime.stop_signal is None:
            self._runtime.beat()
            try:
                self._turn()
            except PERMANENT:
                raise
            except _PASSING as error:
                if self._runtime.metrics:
                    self._runtime.metrics.committing(True)  # not ready until a commit has gone through
                self._drop_everything()
                self._interrupted, self._lag = True, None
                if self._cluster.refresh():
                    self._runtime.note("The Kafka settings have changed in their files: connecting anew.")
                    self._leave_group()
                failures = failures + 1 if time.monotonic() - failed_at < _CALM_SECONDS else 1
                failed_at = time.monotonic()
                pause = min(failures / 2, _LONGEST_BACKOFF)
                self._runtime.note(f"{error}. Going back to the last commit in {pause:g} s.", "warning")
                while time.monotonic() < failed_at + pause and self._runtime.stop_signal is None:
                    time.sleep(0.1)
        for name in list(self._units):
            self._hand_over(name)

    def close(self) -> None:
        self._drop_everything()
        self._leave_group()

    def _locate(self, graph: str) -> str | None:
        """The URL of the last worker that took on this graph's unit. Called from the server's threads."""
        subscription, unit = self._subscription, resume.WHOLE
        if subscription.scale_out:
            unit = str(home_of(graph, subscription.partitioner, self._partition_count or 1))
        try:
            return None if unit in self._units else (self._store.files / unit).read(_URL_FILE).decode() or None
        except OSError:
            return None

    def _leave_group(self) -> None:
        if self._membership:
            self._membership.close()
            self._membership = None

    def _turn(self) -> None:
        if self._cluster.refused_since(self._connected_at):  # the clients would go on trying the old password
            self._connected_at = math.inf
            self._leave_group()
            raise UnreachableError("Kafka refuses the password")
        if self._source is None:
            self._connected_at = math.inf
        source = self._source = self._source or Source(self._cluster, self._topic, self._decoder)
        self._membership = self._membership or Membership(self._cluster, self._group, self._topic)
        self._connected_at = min(self._connected_at, time.monotonic())
        if not self._settle(source, self._membership.owned()):
            return
        if (seeds := self._runtime.new_seeds()) is not None:
            for unit in self._units.values():
                unit.job.tracker.set_seeds(seeds)
        if not self._units:
            time.sleep(_POLL_SECONDS)
            return
        owners = {partition: unit for unit in self._units.values() for partition in unit.partitions}
        try:
            for delivery in source.poll(_POLL_SECONDS):
                self._track(owners[delivery.partition], delivery, source)
                if self._runtime.stop_signal is not None:
                    return
        except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
            raise errors.KafkaError(f"the topic no longer holds what comes next ({error})") from None
        self._survey(source)
        for unit in self._units.values():
            unit.job.move_to({partition: source.positions[partition] for partition in unit.partitions})
            unit.job.step(partial(unit.pacer.advance, source.positions, time.monotonic()))
            unit.job.serve_requests()
            # With input waiting, the commit that shows recovery has to be one that gets past it.
            unit.job.changed |= self._interrupted and self._lag == 0
            unit.job.commit_if_due()
        self._interrupted &= self._lag != 0
        self._enforce_budget(0)
        source.hold({partition for unit in self._units.values() for partition in unit.pacer.held})

    def _track(self, unit: Unit, delivery: Delivery, source: Source) -> None:
        if self._subscription.scale_out:
            delivery.refuse_strangers(self._subscription.partitioner, self._partition_count)
        job, lane = unit.job, unit.partitions.index(delivery.partition)
        job.step(partial(job.tracker.feed_traced, delivery.edges, lane, delivery.trace), delivery.rejects)
        job.move_to({partition: source.positions[partition] for partition in unit.partitions})
        unit.pacer.read(delivery.partition, delivery.edges)
        # Sending a dead letter takes fifty times as long as reading its row, so a flood of them goes in smaller steps.
        source.slice_bytes = SLICE_BYTES // 4 if job.has_full_transaction else SLICE_BYTES
        self._enforce_budget(delivery.edges.height)
        job.commit_if_due()
        self._runtime.beat()

    def _enforce_budget(self, rows: int) -> None:
        if self._budget.due(rows):
            while excess := self._budget.excess({name: unit.job.tracker for name, unit in self._units.items()}):
                name, graph, reason = excess
                self._units[name].job.suspend(graph, reason)
            if self._runtime.metrics:
                self._runtime.metrics.memory(self._budget.needed, self._budget.available)

    def _survey(self, source: Source) -> None:
        now = time.monotonic()
        if now - self._surveyed < min(_SURVEY_SECONDS, self._subscription.patience.partition):
            return
        try:
            ends = source.ends(source.positions)
        except errors.RetriableError as error:
            if self._answering:
                self._runtime.note(f"Kafka does not answer ({error}). Waiting for it.", "warning")
            self._answering, self._surveyed = False, time.monotonic()
            return
        if not self._answering:
            self._runtime.note("Kafka answers again.")
        self._answering, self._surveyed = True, now
        for unit in self._units.values():
            unit.pacer.measured(ends, now)
        self._lag = sum(max(ends[key] - source.positions[key], 0) for key in ends)
        if self._runtime.metrics:
            self._runtime.metrics.lag(self._lag)

    def _settle(self, source: Source, owned: frozenset[int] | None) -> bool:
        """Take one step towards holding the units that the group has dealt. True once they are all held."""
        count = source.partition_count()
        if count < max(owned or [0]) + 1:
            time.sleep(_POLL_SECONDS)  # the group has heard of new partitions first
            return False
        if self._subscription.scale_out:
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
            self._runtime.note("Standing by: other workers of the group hold all of the work.")
        if standing_by and self._runtime.metrics:
            self._runtime.metrics.lag(0)
            self._runtime.metrics.committing(False)
        self._standing_by = standing_by
        self._runtime.ready(owned is not None and (self._answering or not wanted))
        return True

    def _open(self, name: str, partitions: list[int], source: Source) -> Unit:
        with ExitStack() as stack:
            ledger = stack.enter_context(closing(Ledger(self._cluster, self._group, self._topic, partitions)))
            store = Store(self._store.files, name)
            pointer, offsets = ledger.committed()
            try:
                resumption = resume.from_pointer(
                    store, name, pointer, self._runtime.outputs.recover, self._runtime.note
                )
            except InputError:
                if ledger.committed()[0] != pointer:  # a successor has moved on, and pruned that checkpoint
                    raise errors.KafkaError("another worker has taken over") from None
                raise
            checkpoint = resumption.checkpoint
            self._decoder.resumed |= checkpoint is not None
            layout = f"the topic {self._topic}"
            if self._subscription.scale_out:
                layout += f" on {self._partition_count} partitions by {self._subscription.partitioner}"
            if checkpoint and checkpoint.source != layout:
                raise InputError(f"the stored state is of {checkpoint.source}, not {layout}: start a new --group")
            positions = self._check_positions(source, partitions, checkpoint.positions if checkpoint else offsets)
            job = stack.enter_context(
                closing(
                    Job(self._runtime, StateHome(store, resumption, layout, keep_letters=True), ledger, len(partitions))
                )
            )
            if server := self._runtime.server:
                stack.callback(server.graphs.remove, job.tracker)
                store.files.write(_URL_FILE, server.url.encode())
            job.positions, job.tracker.isolate_failures = positions, True
            if pointer != (current := resumption.pointer_to(resumption.name or resume.START)):
                ledger.commit(current, positions)
            origin = f"checkpoint {resumption.name[:12].lstrip('0')}" if resumption.name else "the start"
            self._runtime.note(f"Reading {_describe(name)} of {self._topic} from {origin}, with {job.tracker.plan}.")
            if job.letters:
                self._runtime.note(f"Records that are set aside are kept in {job.letters.folder.path}.")
            held_rows = min(HELD_ROWS, self._budget.available // _HELD_ROW_BYTES)
            pacer = Pacer(job.tracker, partitions, self._subscription.patience, time.monotonic(), held_rows)
            return Unit(name, partitions, job, pacer, stack.pop_all())

    def _check_positions(self, source: Source, partitions: list[int], known: dict[int, int]) -> dict[int, int]:
        first, last = source.beginnings(partitions), source.ends(partitions)
        positions = (last if self._subscription.start_at == "latest" and not known else first) | known
        for partition, position in positions.items():
            if not first[partition] <= position <= last[partition]:
                problem = (
                    f"{self._topic}/{partition} holds offsets {first[partition]} to {last[partition]}, but the state"
                    f" goes on from {position}, so input has been deleted"
                )
                if not self._runtime.outputs.recover:
                    raise InputError(f"{problem}: pass --recover to go on with what is left, or start a new --group")
                self._runtime.note(f"{problem}: going on with what is left.", "warning")
                positions[partition] = min(max(position, first[partition]), last[partition])
        return positions

    def _hand_over(self, name: str) -> None:
        """The last commit is a courtesy: if the next owner has fenced it, that owner redoes the work."""
        with suppress(errors.KafkaError, StoreUnavailableError):
            self._units[name].job.end()
        self._drop(name)
        self._runtime.note(f"Released {_describe(name)} of {self._topic}.")

    def _drop(self, name: str) -> None:
        unit = self._units.pop(name)
        if self._runtime.metrics:
            for graph in [*unit.job.tracker.graphs, *unit.job.tracker.excluded]:
                self._runtime.metrics.forget(graph)
        unit.opened.close()

    def _drop_everything(self) -> None:
        self._runtime.ready(False)
        for name in list(self._units):
            self._drop(name)
        if self._source:
            self._source.close()
            self._source = None


def _describe(unit: str) -> str:
    return "all partitions" if unit == resume.WHOLE else f"partition {unit}"
