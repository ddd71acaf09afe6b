"""One tracker with its outputs and its checkpoints: the unit that is committed, restored and handed over."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from graphtide.connectors.memberships import MembershipFile
from graphtide.connectors.outputs import OutputFile
from graphtide.connectors.runtime import Runtime
from graphtide.stream.batch import Reject
from graphtide.stream.events import AnyEvent
from graphtide.stream.progress import Progress
from graphtide.stream.tracker import Tracker

if TYPE_CHECKING:
    from graphtide.connectors.checkpoints import Store
    from graphtide.connectors.kafka.ledger import Ledger
    from graphtide.connectors.resume import Resumption

LETTER_LIMIT = 100_000  # characters of a bad record that its dead letter keeps
_WORK_PER_COMMIT = 6  # times a commit's own duration, so that commits take at most a seventh of a busy run
_ENCODER = msgspec.json.Encoder()


class Keeping(NamedTuple):
    """Where a job's checkpoints go, and the one from which it starts."""

    store: "Store"
    resumption: "Resumption"
    source: str


class Job:
    def __init__(self, runtime: Runtime, keeping: Keeping | None, ledger: "Ledger | None", lanes: int = 1) -> None:
        self._runtime, self._keeping, self._ledger = runtime, keeping, ledger
        checkpoint = keeping.resumption.checkpoint if keeping else None
        self._last = keeping.resumption.name if keeping else None
        self._sequence = keeping.resumption.sequence if keeping else 0
        if checkpoint:
            self.tracker = Tracker.restore(checkpoint.tracker)
            self.tracker.retune(runtime.plan(self.tracker.plan, lanes))
        else:
            self.tracker = Tracker(runtime.plan(None, lanes))
        self.positions: Mapping[int, int] = {}
        self._committed_at, self._commit_seconds, self._changed = time.monotonic(), 0.0, False

        outputs, extents = runtime.outputs, checkpoint.extents if checkpoint else {}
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

    def step(self, work: Callable[[], Progress], unread: Sequence[Reject] = (), done: float | None = None) -> None:
        """Run one step of the tracker, and pass on what it brought about. `unread` records never reached it."""
        began = time.monotonic()
        progress = work()
        seconds = time.monotonic() - began
        progress.rejects[:0] = unread
        self._changed |= bool(progress.accepted or progress.outcomes or progress.late or progress.rejects)
        self._emit(progress.events)
        self._write_dead_letters(progress.rejects + progress.late)
        if self._memberships:
            self._memberships.add(progress.outcomes)
        self._runtime.observe(progress, seconds, done)

    def move_to(self, positions: Mapping[int, int]) -> None:
        self._changed |= positions != self.positions
        self.positions = positions

    def commit_if_due(self) -> None:
        waiting = self._ledger is not None and bool(self._ledger.messages)
        patience = max(
            0 if waiting else self._runtime.outputs.checkpoint_seconds, _WORK_PER_COMMIT * self._commit_seconds
        )
        if self._changed and time.monotonic() - self._committed_at >= min(
            patience, self._runtime.outputs.checkpoint_seconds * 12
        ):
            self.commit()

    def commit(self, *, finished: bool = False) -> None:
        """Outputs to disk, then the checkpoint, then the transaction that names it. A crash may come anywhere."""
        began = time.monotonic()
        if self._keeping:
            from graphtide.connectors.checkpoints import Checkpoint

            store, resumption, source = self._keeping
            extents = {name: file.sync() for name, file in self._files.items()}
            if self._memberships:
                extents["memberships"] = self._memberships.sync()
            checkpoint = Checkpoint(
                tracker=self.tracker.save(),
                source=source,
                positions=dict(self.positions),
                finished=finished,
                extents=extents,
            )
            self._sequence += 1
            name, size = store.write(self._sequence, checkpoint)
            if self._ledger:
                self._ledger.commit(resumption.pointer_to(name), self.positions)
            store.prune(name, self._last)
            self._last = name
            if self._runtime.metrics:
                self._runtime.metrics.checkpointed(time.monotonic() - began, size)
        elif self._ledger:
            self._ledger.commit(None, {})
        self._committed_at, self._changed = time.monotonic(), False
        self._commit_seconds = self._committed_at - began

    def end(self, *, finished: bool = False) -> None:
        """A clean end."""
        if self._changed or finished:
            self.commit(finished=finished)
        if self._memberships:
            self._memberships.finish(resumable=self._keeping is not None)

    def close(self) -> None:
        self._opened.close()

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
        if not (rows and ("dead_letters" in self._files or "dead_letters" in self._runtime.outputs.topics)):
            return
        letters = [json.dumps(asdict(row) | {"record": row.record[:LETTER_LIMIT]}).encode() for row in rows]
        if self._ledger and (topic := self._runtime.outputs.topics.get("dead_letters")):
            self._ledger.add_letters(topic, letters)
        else:
            self._files["dead_letters"].write(b"\n".join([*letters, b""]))
