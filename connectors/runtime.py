"""What a job and a worker need from the process that runs them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from graphtide.stream.events import AnyEvent
from graphtide.stream.plan import Plan
from graphtide.stream.settings import Seed

if TYPE_CHECKING:
    from graphtide.connectors.metrics import Metrics
    from graphtide.connectors.server import Server
    from graphtide.stream.progress import Progress


@dataclass(frozen=True, slots=True, kw_only=True)
class Outputs:
    """Where a run's results go. The keys are `out`, `dead_letters` and `memberships`."""

    files: Mapping[str, str]
    topics: Mapping[str, str]
    checkpoint_seconds: float
    recover: bool  # go on from what is left of damaged state or deleted input


class Runtime(Protocol):
    metrics: "Metrics | None"
    server: "Server | None"
    stop_signal: int | None

    @property
    def outputs(self) -> Outputs: ...

    def plan(self, stored: Plan | None, lanes: int = 1) -> Plan:
        """The plan to go on with, given the one under which the stored state was built."""

    def new_seeds(self) -> tuple[Seed, ...] | None:
        """The seeds, if they have changed since the last call."""

    def note(self, text: str, level: str = "info") -> None: ...

    def show(self, events: list[AnyEvent]) -> None:
        """Take the events that go to neither a file nor a topic."""

    def observe(self, progress: "Progress", seconds: float, done: float | None) -> None:
        """Hear of one step of the tracker. `done` is the share of the input that has been read, if known."""

    def beat(self) -> None: ...

    def ready(self, ready: bool) -> None: ...
