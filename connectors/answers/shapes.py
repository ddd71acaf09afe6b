"""The answers. `msgspec.json.encode` gives what the API serves, and its OpenAPI description is made from these."""

from datetime import datetime
from typing import Generic, Literal, TypeVar

import msgspec

from graphtide.core.errors import InputError
from graphtide.stream.events import AnyEvent

Item = TypeVar("Item")
Kind = Literal["community", "ring", "seed"]


class NotFoundError(InputError):
    """No such graph, community, node or event is known."""


class Answer(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Page(Answer, Generic[Item], frozen=True, kw_only=True):
    """Part of a list. `next` is the offset of the following page."""

    items: list[Item]
    total: int
    next: int | None


class Problem(Answer, frozen=True, kw_only=True):
    """Why there is no answer. `url` is that of the worker to ask instead."""

    detail: str
    url: str | None = None


class Trait(Answer, frozen=True, kw_only=True):
    """The commonest value of an attribute among some nodes, and the share of them that have it."""

    attribute: str
    value: str
    share: float


class Graph(Answer, frozen=True, kw_only=True):
    """`windows`, `edge_events` and `event_counts` are since `since`. `as_of` is the end of the last closed window."""

    graph: str
    window: str
    timezone: str
    since: datetime | None
    as_of: datetime | None
    windows: int
    edge_events: int
    event_counts: dict[str, int]
    events_kept: int
    phase: str
    nodes: int
    members: int
    communities: int
    rings: int
    seeds: int
    attributes: list[str]


class Summary(Answer, frozen=True, kw_only=True):
    """A community, a ring or a seed's community. One that has ended has size 0."""

    id: str
    kind: Kind
    size: int
    confidence: float | None
    score: float | None
    shared: list[Trait]


class Member(Answer, frozen=True, kw_only=True):
    """`joined_at` is the start of the window since which it has been listed, or null if that is not known."""

    node: str
    joined_at: datetime | None
    attributes: dict[str, str]


class Tie(Answer, frozen=True, kw_only=True):
    """The events from one node to another, and the sum of their weights."""

    source: str
    target: str
    count: int
    amount: float


class Ties(Answer, frozen=True, kw_only=True):
    """The totals are of all `pairs` between `since` and `until`, and `heaviest` are those with the most events."""

    since: datetime
    until: datetime
    directed: bool
    pairs: int
    count: int
    amount: float
    heaviest: list[Tie]


class Neighbour(Answer, frozen=True, kw_only=True):
    """Traffic with another community, or with nodes in none, over the same time as the ties."""

    community: str | None
    count_out: int
    count_in: int
    amount_out: float
    amount_in: float


class Link(Answer, frozen=True, kw_only=True):
    """A step in a lineage: `community` was born, died or came back, or split from or merged into `other`."""

    kind: Literal["birth", "death", "resurgence", "split", "merge"]
    community: str
    other: str | None
    window_start: datetime
    event: str


class Entry(Answer, frozen=True, kw_only=True):
    """An event in words. `score` ranks changes among changes and rings among rings, and is null for other events.

    `transitions` counts those of a phase change's window, by kind.
    """

    event: AnyEvent
    description: str
    communities: list[str]
    score: float | None
    transitions: dict[str, int]


class Community(Summary, frozen=True, kw_only=True):
    """If it has ended, the members are its last ones, as far as they are still known."""

    graph: str
    as_of: datetime | None
    born_at: datetime | None
    ended_at: datetime | None
    members: list[Member]
    lineage: list[Link]
    ties: Ties | None
    neighbours: list[Neighbour]
    events: list[Entry]


class Move(Answer, frozen=True, kw_only=True):
    community: str
    joined: bool
    window_start: datetime


class Node(Answer, frozen=True, kw_only=True):
    """`moves` are its latest, oldest first."""

    graph: str
    as_of: datetime | None
    node: str
    community: str | None
    joined_at: datetime | None
    rings: list[str]
    seeds: list[str]
    attributes: dict[str, str]
    moves: list[Move]
    ties: Ties | None


class Phase(Answer, frozen=True, kw_only=True):
    """`event` is the id of the change with which it began."""

    phase: str
    started_at: datetime
    ended_at: datetime | None
    repeats: str | None
    event: str | None


class Party(Answer, frozen=True, kw_only=True):
    """One community's part in a case."""

    community: str
    size_before: int
    size_after: int
    joined: int
    left: int
    shared_before: list[Trait]
    shared_after: list[Trait]


class Placement(Answer, frozen=True, kw_only=True):
    """Where a node was on each side of an event."""

    node: str
    before: str | None
    after: str | None
    attributes: dict[str, str]


class Case(Entry, frozen=True, kw_only=True):
    """An event with everyone concerned. `members` is null if the moves of that time are no longer kept."""

    before_at: datetime
    parties: list[Party]
    members: list[Placement] | None
    ties_before: Ties | None
    ties_after: Ties | None


class Band(Answer, frozen=True, kw_only=True):
    """A community's size from each of `times` on."""

    community: str
    row: int
    times: list[datetime]
    sizes: list[int]
    shared: list[Trait]


class Ribbon(Answer, frozen=True, kw_only=True):
    window_start: datetime
    source: str
    target: str
    nodes: int


class Mark(Answer, frozen=True, kw_only=True):
    """An event on a community's band."""

    event: str
    type: str
    community: str
    window_start: datetime
    description: str


class Level(Answer, frozen=True, kw_only=True):
    """The figures of one window, or of the strongest of several. `strength` is in thresholds.

    Above 1 it is `reported` as a phase change, unless the phase was too young to compare with.
    """

    start: datetime
    end: datetime
    strength: float
    reported: bool
    rank: int
    communities: int


class Timeline(Answer, frozen=True, kw_only=True):
    """What the charts show. `gaps` are long stretches without events, and `left_out` counts those without a band."""

    start: datetime
    end: datetime
    gaps: list[tuple[datetime, datetime]]
    bands: list[Band]
    left_out: int
    ribbons: list[Ribbon]
    marks: list[Mark]
    phases: list[Phase]
    levels: list[Level]


class Point(Answer, frozen=True, kw_only=True):
    """A few members of one community, placed by the second and third eigenvectors of the Laplacian."""

    community: str
    x: float
    y: float


def paged(items: list[Item], offset: int, limit: int | None) -> Page[Item]:
    end = len(items) if limit is None else offset + limit
    return Page(items=items[offset:end], total=len(items), next=end if end < len(items) else None)
