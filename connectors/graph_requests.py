"""An operator's requests about single graphs, and the state of suspended ones: files beside the checkpoints."""

import secrets
import time
from collections.abc import Iterator
from typing import Literal

import msgspec

from graphtide.connectors.checkpoints import Checkpoint, new_name, sequence_of
from graphtide.connectors.storage import Folder
from graphtide.core.errors import InputError
from graphtide.stream.progress import Suspension
from graphtide.stream.tracker import Tracker

Action = Literal["reset", "drop", "resume"]
_DONE = {"reset": "has been reset", "drop": "has been dropped", "resume": "has been resumed"}


class Request(msgspec.Struct, frozen=True):
    action: Action
    graph: str


def submit(unit: Folder, request: Request) -> None:
    folder = unit / "requests"
    folder.make()
    folder.write(f"{time.time_ns():020}-{secrets.token_hex(4)}.json", msgspec.json.encode(request), what="a request")


def pending(unit: Folder) -> Iterator[tuple[str, Request | None]]:
    """Oldest first. A file that is no request comes as None."""
    folder = unit / "requests"
    for name in sorted(name for name in folder.sizes() if name.endswith(".json")):
        try:
            yield name, msgspec.json.decode(folder.read(name), type=Request)
        except msgspec.DecodeError:
            yield name, None
        except FileNotFoundError:
            continue


class GraphControl:
    """One unit's side of both. A request is carried out once, because the checkpoint names it until it is removed."""

    def __init__(self, unit: Folder, checkpoint: Checkpoint | None) -> None:
        self._unit, self._states = unit, unit / "suspended"
        self.suspended = dict(checkpoint.suspended) if checkpoint else {}
        self.done = list(checkpoint.requests) if checkpoint else []
        self._unwritten: dict[str, bytes] = {}
        self._untidy = True

    def keep(self, suspension: Suspension) -> None:
        self._unwritten[suspension.graph] = suspension.state

    def carry_out(self, tracker: Tracker) -> Iterator[tuple[str | None, str]]:
        """Yields the graph of each new request, and what to tell the operator."""
        for name, request in pending(self._unit):
            if name not in self.done:
                told = self._apply(request, tracker) if request else f"{name} is no request, and is ignored."
                self.done.append(name)
                yield request.graph if request else None, told

    def _apply(self, request: Request, tracker: Tracker) -> str:
        graph = request.graph
        if request.action != "resume":
            (tracker.reset if request.action == "reset" else tracker.drop)(graph)
        elif graph not in self._unwritten and graph not in self.suspended:
            return f"The graph {graph!r} is not suspended, so it cannot be resumed."
        else:
            try:
                tracker.resume(self._unwritten.get(graph) or self._states.read(self.suspended[graph]))
            except (FileNotFoundError, InputError):
                return f"The stored state of the graph {graph!r} is missing or damaged: reset it."
        self._unwritten.pop(graph, None)
        self.suspended.pop(graph, None)
        self._untidy = True
        return f"The graph {graph!r} {_DONE[request.action]}."

    def sync(self, sequence: int) -> None:
        """Before the checkpoint with this number is written."""
        for graph in list(self._unwritten):
            name = new_name(sequence, "state")
            self._states.make()
            self._states.write(name, self._unwritten[graph], what="a suspended graph")
            self.suspended[graph] = name
            del self._unwritten[graph]

    def prune(self, sequence: int) -> None:
        """After it has been committed."""
        while self.done:
            (self._unit / "requests").remove(self.done[-1])
            self.done.pop()
        if self._untidy:
            for name in self._states.sizes().keys() - self.suspended.values():
                if name[:12].isdigit() and sequence_of(name) <= sequence:
                    self._states.remove(name)
            self._untidy = False
