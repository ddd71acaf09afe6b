"""One tracker with its outputs and its checkpoints: the unit that is committed, restored and handed over."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import msgspec

from graphtide.connectors.letters import LetterFolder, encode_letters
from graphtide.connectors.memberships import MembershipFile
from graphtide.connectors.outputs import OutputFile, StoreUnavailableError
from graphtide.connectors.runtime import Runtime
from graphtide.stream.batch import Reject
from graphtide.stream.events import AnyEvent
from graphtide.stream.progress import Progress
from graphtide.stream.tracker import Tracker

if TYPE_CHECKING:
    from graphtide.connectors.checkpoints import Store
    from graphtide.connectors.graph_requests import GraphControl
    from graphtide.connectors.kafka.changelog import Changelog
    from graphtide.connectors.kafka.ledger import Ledger
    from graphtide.connectors.resume import Resumption

# This much output for topics, or of dead letters for the state's folder, brings a commit forward.
TRANSACTION_BYTES, LETTER_BYTES = 1 << 20, 16 << 20
_WORK_PER_COMMIT = 6  # times a commit's own duration, so that commits take at most a seventh of a busy run
_LONGEST_SPACING = 5.0, 60.0  # seconds to which that may space commits, with and without a topic that waits for them
_LONGEST_PAUSE = 5  # seconds between attempts to reach a store
_ENCODER = msgspec.json.Encoder()

Result = TypeVar("Result")


class StateHome(NamedTuple):
    """Where a job's checkpoints go, and the one from which it starts."""

    store: "Store"
    resumption: "Resumption"
    source: str
    keep_letters: bool = False  # beside the checkpoints, unless they have another place


class Job:
    def __init__(self, runtime: Runtime, home: StateHome | None, ledger: "Ledger | None", lanes: int = 1) -> None:
        self._runtime, self._ledger = runtime, ledger
        checkpoint = home.resumption.checkpoint if home else None
        if checkpoint:
            self.tracker = Tracker.restore(checkpoint.tracker, checkpoint.parts)
            self.tracker.retune(runtime.plan(self.tracker.plan, lanes))
        else:
            self.tracker = Tracker(runtime.plan(None, lanes))
        self.positions: Mapping[int, int] = {}
        self.changed = False  # since the last commit
        self._committed_at, self._commit_seconds, self._asked_at = time.monotonic(), 0.0, -float("inf")

        outputs, extents = runtime.outputs, checkpoint.extents if checkpoint else {}
        self._home = home and home._replace(resumption=home.resumption.without_checkpoint())
        self._last, self._sequence = (home.resumption.name, home.resumption.sequence) if home else (None, 0)
        self._control: GraphControl | None = None
        self.letters: LetterFolder | None = None
        self._old_letters = checkpoint.letters if checkpoint else None
        if home:
            from graphtide.connectors import graph_requests

            self._control = graph_requests.GraphControl(home.store.files, checkpoint)
            if home.keep_letters and "dead_letters" not in {*outputs.files, *outputs.topics}:
                self.letters = LetterFolder(home.store.files / "dead-letters", self._old_letters)
        self._changelog: Changelog | None = None
        if ledger and (topic := outputs.topics.get("memberships")):
            from graphtide.connectors.kafka import changelog

            in_step = checkpoint is not None and checkpoint.changelog == topic and not outputs.recover
            self._changelog = changelog.Changelog(ledger, topic, self.tracker, in_step=in_step)
            self.changed = not in_step
        self._files: dict[str, OutputFile] = {}
        self._memberships: MembershipFile | None = None
        with ExitStack() as opened:
            for name in ("out", "dead_letters"):
                if path := outputs.files.get(name):
                    file = OutputFile(path, extents.get(name), recover=outputs.recover)
                    self._files[name] = opened.enter_context(closing(file))
            if path := outputs.files.get("memberships"):
                members = MembershipFile(path, extents.get("memberships"), recover=outputs.recover)
                self._memberships = opened.enter_context(closing(members))
            self._opened = opened.pop_all()
        for graph, (status, reason) in self.tracker.excluded.items():
            if status == "suspended":
                self._report_suspension(graph, reason)
        if runtime.server:
            runtime.server.graphs.add(self.tracker)

    def step(self, work: Callable[[], Progress], unread: Sequence[Reject] = (), done: float | None = None) -> None:
        """Run one step of the tracker, and pass on what it brought about. `unread` records never reached it."""
        began = time.monotonic()
        progress = work()
        seconds = time.monotonic() - began
        progress.rejects[:0] = unread
        self.changed |= bool(progress.accepted or progress.outcomes or progress.late or progress.rejects)
        self._emit(progress.events)
        self._write_dead_letters([row for row in progress.rejects + progress.late if row.kind != "dropped"])
        if self._memberships:
            self._memberships.add(progress.outcomes)
        self._runtime.observe(progress, seconds, done)
        for suspension in progress.suspensions:
            assert self._control is not None
            self._control.keep(suspension)
            self._report_suspension(suspension.graph, suspension.reason)
            self.changed = True

    def suspend(self, graph: str, reason: str) -> None:
        self.step(lambda: Progress(suspensions=[self.tracker.suspend(graph, reason)]))
        self.commit()

    def serve_requests(self) -> None:
        """Carry out what `graphtide graph` has asked for, looking as often as checkpoints are written."""
        runtime = self._runtime
        if self._control and time.monotonic() - self._asked_at >= min(max(runtime.outputs.checkpoint_seconds, 1), 10):
            with suppress(StoreUnavailableError):  # the next commit will tell
                for graph, told in self._control.carry_out(self.tracker):
                    self.changed = True
                    runtime.note(told)
                    if runtime.metrics and graph and self.tracker.excluded.get(graph, ("",))[0] != "suspended":
                        runtime.metrics.forget(graph)
            self._asked_at = time.monotonic()

    def move_to(self, positions: Mapping[int, int]) -> None:
        self.changed |= positions != self.positions
        self.positions = positions

    @property
    def has_full_transaction(self) -> bool:
        return self._ledger is not None and self._ledger.waiting_bytes >= TRANSACTION_BYTES

    def commit_if_due(self) -> None:
        waiting = self._ledger.waiting_bytes if self._ledger else 0
        spacing = min(_WORK_PER_COMMIT * self._commit_seconds, _LONGEST_SPACING[self._ledger is None])
        patience = max(0 if waiting else self._runtime.outputs.checkpoint_seconds, spacing, self._commit_seconds)
        full = self.has_full_transaction or bool(self.letters and self.letters.waiting_bytes >= LETTER_BYTES)
        if self.changed and (full or time.monotonic() - self._committed_at >= patience):
            self.commit()

    def commit(self, *, finished: bool = False) -> None:
        """Outputs to disk, then the checkpoint, then the transaction that names it. A crash may come anywhere."""
        began, metrics = time.monotonic(), self._runtime.metrics
        if metrics:
            metrics.committing(True)
        if self._changelog:
            self._changelog.catch_up()
        if self._memberships:
            self._memberships.follow_rotation()
        if self._home:
            self._sequence += 1
            name, written, size = self._with_retries(partial(self._write_checkpoint, self._home, finished))
            if self._ledger:
                self._ledger.commit(self._home.resumption.pointer_to(name), self.positions)
            with suppress(StoreUnavailableError):  # the next commit removes them
                self._prune(self._home, name)
            self._last = name
            if metrics:
                metrics.checkpointed(time.monotonic() - began, size, written)
        elif self._ledger:
            self._ledger.commit(None, {})
        if metrics:
            metrics.committing(False)
        self._committed_at, self.changed = time.monotonic(), False
        # After an outage the next commit is not put off for as long again.
        self._commit_seconds = min(self._committed_at - began, 2 * self._commit_seconds + 1)

    def end(self, *, finished: bool = False) -> None:
        """A clean end."""
        if self.changed or finished:
            self.commit(finished=finished)
        if self._memberships:
            self._memberships.finish(resumable=self._home is not None)

    def close(self) -> None:
        self._opened.close()

    def _write_checkpoint(self, home: StateHome, finished: bool) -> tuple[str, int, int]:
        """Returns its name, the bytes that were written, and those of the whole state."""
        from graphtide.connectors.checkpoints import Checkpoint

        assert self._control is not None
        extents = {name: file.sync() for name, file in self._files.items()}
        if self._memberships:
            extents["memberships"] = self._memberships.sync()
        self._control.sync(self._sequence)
        saved = self.tracker.save_in_parts()
        checkpoint = Checkpoint(
            tracker=saved.body,
            parts=saved.parts,
            source=home.source,
            positions=dict(self.positions),
            finished=finished,
            extents=extents,
            letters=self.letters.sync(self._sequence) if self.letters else self._old_letters,
            suspended=self._control.suspended,
            requests=self._control.done,
            changelog=self._changelog.topic if self._changelog else None,
        )
        name, written = home.store.write(self._sequence, checkpoint, self._last)
        return name, written, len(saved.body) + sum(map(len, saved.parts.values()))

    def _prune(self, home: StateHome, committed: str) -> None:
        assert self._control is not None
        home.store.prune(committed, self._last)
        self._control.prune(self._sequence)
        if self.letters and (size := self.letters.prune()) and self._runtime.metrics:
            self._runtime.metrics.letters_discarded(size)

    def _with_retries(self, work: Callable[[], Result]) -> Result:
        """Wait out a store's outage, unless the process is asked to stop."""
        runtime, failures = self._runtime, 0
        while True:
            try:
                result = work()
            except StoreUnavailableError as error:
                if runtime.stop_signal is not None:
                    raise
                if failures % 12 == 0:
                    runtime.note(f"{error}. Waiting for the store.", "warning")
                failures += 1
                runtime.beat()
                time.sleep(min(failures / 2, _LONGEST_PAUSE))
                continue
            if failures:
                runtime.note("The store answers again.")
            return result

    def _report_suspension(self, graph: str, reason: str) -> None:
        self._runtime.note(
            f"The graph {graph!r} is suspended: {reason}. Its rows are set aside until `graphtide graph` resumes,"
            " resets or drops it.",
            "error",
        )
        if self._runtime.metrics:
            self._runtime.metrics.suspended(graph)

    def _emit(self, events: list[AnyEvent]) -> None:
        if not events:
            return
        if self._ledger and (topic := self._runtime.outputs.topics.get("out")):
            self._ledger.add_events(topic, events)
        elif "out" in self._files:
            self._files["out"].write(_ENCODER.encode_lines(events))
        else:
            self._runtime.show(events)

    def _write_dead_letters(self, rows: list[Reject]) -> None:
        if not rows:
            return
        if self._ledger and (topic := self._runtime.outputs.topics.get("dead_letters")):
            self._ledger.add_letters(topic, list(encode_letters(rows, for_topic=True)))
        elif file := self._files.get("dead_letters") or self.letters:
            file.write(b"\n".join([*encode_letters(rows, for_topic=False), b""]))
