"""What the tracker reports. Every event is frozen, and `msgspec.json.encode` gives its published form."""

from datetime import datetime
from typing import Literal

import msgspec

LIST_LIMIT = 40  # entries in any list, so that an event always fits a Kafka record


class Event(msgspec.Struct, frozen=True, kw_only=True, tag_field="type"):
    id: str
    schema: int = 1
    graph: str
    window_start: datetime
    time: datetime  # the end of the window whose closing produced the event

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class CommunityEvent(Event, frozen=True, kw_only=True):
    community: str
    size: int
    members: tuple[str, ...]  # the leading ones, best connected first
    confidence: float  # from 0 to 1, that these nodes are a community
    changed_at: datetime  # the onset
    evidence: float  # in nats, that the stream changed then; 0 if only more evidence has redrawn the boundary
    score: float  # higher for a transition that deserves a look sooner


class Birth(CommunityEvent, frozen=True, kw_only=True, tag="community.birth"):
    """A community that was not there before."""


class Death(CommunityEvent, frozen=True, kw_only=True, tag="community.death"):
    """A community fell silent or came apart. `size` and `members` are as they last were."""


class Resurgence(CommunityEvent, frozen=True, kw_only=True, tag="community.resurgence"):
    """A dead community is back, under its old id."""


class Merge(CommunityEvent, frozen=True, kw_only=True, tag="community.merge"):
    """`community` goes on, and now holds the `absorbed` ones."""

    absorbed: tuple[str, ...]
    absorbed_count: int


class Split(CommunityEvent, frozen=True, kw_only=True, tag="community.split"):
    """`community` fell into `parts`, of which the first keeps its id."""

    parts: tuple[str, ...]
    part_count: int


class Resize(CommunityEvent, frozen=True, kw_only=True):
    joined: tuple[str, ...]
    joined_count: int
    left: tuple[str, ...]
    left_count: int


class Growth(Resize, frozen=True, kw_only=True, tag="community.growth"):
    """A community is markedly larger than at its last event."""


class Contraction(Resize, frozen=True, kw_only=True, tag="community.contraction"):
    """A community is markedly smaller than at its last event."""


class Tie(msgspec.Struct, frozen=True):
    source: str
    target: str
    weight: float


class SeedChange(Event, frozen=True, kw_only=True, tag="seed.change"):
    """The community around a seed changed."""

    seed: str
    found: bool  # false if the seed is in no community
    size: int
    conductance: float | None
    confidence: float  # from 0 to 1
    joined: tuple[str, ...]
    joined_count: int
    left: tuple[str, ...]
    left_count: int
    ties: tuple[Tie, ...]  # from newcomers to the members that drew them in
    seen: bool = True  # false if none of the seed's names has been seen
    rings: tuple[str, ...] = ()  # that hold any of them
    closest: tuple[str, ...] = ()  # other nodes, members or not, closest to the seed first


Shape = Literal["clique", "block", "fan-in", "cycle", "chain"]
Reason = Literal["stopped", "community", "ordinary", "merged", "displaced"]


class Flow(msgspec.Struct, frozen=True):
    """The events from one node to another, and the sum of their weights."""

    source: str
    target: str
    events: int
    amount: float


class RingEvent(Event, frozen=True, kw_only=True):
    ring: str
    size: int
    members: tuple[str, ...]  # all: a cycle's in its order, a block's targets first, otherwise the most tied first
    score: float  # higher for a ring that deserves a look sooner; 1 is just enough to be reported
    started_at: datetime
    shape: Shape


class RingReport(RingEvent, frozen=True, kw_only=True):
    observed: int  # ties of the shape since `started_at`, each counted once a step
    expected: float  # of those, by the group's own past
    events: int  # between members since `started_at`
    amount: float  # the sum of their weights
    ties: tuple[Flow, ...]  # the heaviest


class RingFound(RingReport, frozen=True, kw_only=True, tag="ring.found"):
    """A small group has begun to deal with itself far more than its past explains."""


class RingChange(RingReport, frozen=True, kw_only=True, tag="ring.change"):
    """A ring's members changed, or its score rose markedly."""

    joined: tuple[str, ...]
    left: tuple[str, ...]


class RingEnd(RingEvent, frozen=True, kw_only=True, tag="ring.end"):
    """A ring is followed no further."""

    reason: Reason


class PhaseChange(Event, frozen=True, kw_only=True, tag="phase.change"):
    """The structure of the graph changed."""

    phase: str  # the phase that begins
    repeats: str | None  # an earlier phase with the same structure
    changed_at: datetime  # the start of the new phase's first window
    rank_before: int
    rank_after: int
    change_rank: int  # the thresholded rank of the difference between the two phases
    strength: float
    threshold: float
    communities: tuple[str, ...]
    community_count: int
    nodes: tuple[str, ...]
    node_count: int


class Core(msgspec.Struct, frozen=True):
    community: str
    size: int
    members: tuple[str, ...]
    polarization: float


class PhaseSummary(Event, frozen=True, kw_only=True, tag="phase.summary"):
    """The phase that has just ended."""

    phase: str
    started_at: datetime
    ended_at: datetime
    windows: int
    cores: tuple[Core, ...]  # largest first
    core_count: int
    polarization: float
    mean_graph: tuple[Tie, ...]  # the heaviest ties between cores in the phase's log-Euclidean mean


class Forecast(Event, frozen=True, kw_only=True):
    communities: tuple[str, ...]
    expected_at: datetime


class MergeForecast(Forecast, frozen=True, kw_only=True, tag="forecast.merge"):
    """Two communities are on course to merge."""


class SplitForecast(Forecast, frozen=True, kw_only=True, tag="forecast.split"):
    """A community is on course to split."""


AnyEvent = (
    Birth
    | Death
    | Resurgence
    | Merge
    | Split
    | Growth
    | Contraction
    | SeedChange
    | RingFound
    | RingChange
    | RingEnd
    | PhaseChange
    | PhaseSummary
    | MergeForecast
    | SplitForecast
)
