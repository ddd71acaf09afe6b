"""What happened lately in one graph: events, moves, lineage and figures. Every part is bounded."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from graphtide.stream import events
from graphtide.stream.outcome import Figures, Outcome

MOVES = pl.Schema(
    {"window": pl.Int64, "start": pl.Int64, "node": pl.String, "community": pl.String, "joined": pl.Boolean}
)
MILESTONES_EACH = 20  # that a living community keeps, however old
_PIECES = 32  # batches of moves, beyond which they are copied into the table
_EVENT_BYTES, _MOVE_BYTES = 1200, 50


class Limits(NamedTuple):
    events: int
    moves: int  # besides the one by which each present member joined
    readings: int

    @classmethod
    def of(cls, nodes: int) -> "Limits":
        """In step with the graph, since a worker may hold thousands of small ones."""
        return cls(events=min(100 + nodes // 2, 2000), moves=2000 + 2 * nodes, readings=min(100 + nodes // 2, 500))


class Reading(NamedTuple):
    """One window, or the strongest of several."""

    start: int
    end: int
    figures: Figures


class Record(NamedTuple):
    window: int
    event: events.AnyEvent


class Milestone(NamedTuple):
    kind: Literal["birth", "death", "resurgence", "split", "merge"]
    community: str
    other: str | None  # that `community` split from, or merged into
    window_start: datetime
    onset: datetime | None  # if the stream is known to have changed then
    event: str


class MoveBatch(NamedTuple):
    window: int
    start: int
    nodes: list[str]
    communities: list[str]
    joined: list[bool]


class Journal(NamedTuple):
    """Immutable. Windows are counted among those that had rows."""

    first_window: int = 0  # above 1 if the state is older than its journal
    start: int = 0
    windows: int = 0
    edge_events: int = 0
    counts: dict[str, int] = {}  # noqa: RUF012  # of all events, by type
    opened: int = 0  # the first window with a community, whose births are no news
    records: tuple[Record, ...] = ()
    milestones: tuple[Milestone, ...] = ()
    readings: tuple[Reading, ...] = ()
    stride: int = 1  # windows to a reading
    table: pl.DataFrame = MOVES.to_frame()
    batches: tuple[MoveBatch, ...] = ()  # newer than the table, since a query for each window would slow small graphs
    horizon: tuple[int, int] = (0, 0)  # the window, and its start, from which on every move is kept

    @property
    def nbytes(self) -> int:
        moves = self.table.height + sum(len(batch.nodes) for batch in self.batches)
        return moves * _MOVE_BYTES + len(self.records) * _EVENT_BYTES

    def moves(self) -> pl.DataFrame:
        """In order."""
        if not self.batches:
            return self.table
        windows, starts, *lists = zip(*self.batches, strict=True)
        sizes = [len(nodes) for nodes in lists[0]]
        columns = [np.repeat(windows, sizes), np.repeat(starts, sizes)]
        columns += [[value for part in parts for value in part] for parts in lists]  # type: ignore[misc]
        return pl.concat([self.table, pl.DataFrame(columns, MOVES, orient="col")], rechunk=False)

    def after(self, outcome: Outcome, limits: Limits) -> "Journal":
        journal, window = self, outcome.number
        if not self.windows:
            journal = Journal(window, outcome.start, horizon=(window, outcome.start))
        journal = journal._with_reading(Reading(outcome.start, outcome.end, outcome.figures), limits.readings)
        if not journal.opened and journal.first_window == 1 and outcome.figures.communities:
            journal = journal._replace(opened=window)
        if outcome.events:
            journal = journal._with_events(outcome, limits.events)
        if outcome.moves.nodes.size:
            journal = journal._with_moves(outcome, limits.moves)
        return journal

    def _with_reading(self, reading: Reading, limit: int) -> "Journal":
        readings, stride = self.readings, self.stride
        if self.windows % stride:
            readings = (*readings[:-1], _joined(readings[-1], reading))
        elif len(readings) >= limit and not len(readings) % 2:
            readings, stride = (*map(_joined, readings[::2], readings[1::2]), reading), 2 * stride
        else:
            readings = (*readings, reading)
        total = self.edge_events + reading.figures.edge_events
        return self._replace(readings=readings, stride=stride, windows=self.windows + 1, edge_events=total)

    def _with_events(self, outcome: Outcome, limit: int) -> "Journal":
        records = (*self.records, *(Record(outcome.number, event) for event in outcome.events))
        if len(records) > 1.25 * max(limit, len(outcome.events)):
            # Seeds change far more often than the rest, and must not push out the event behind an alert.
            of_seeds = [place for place, each in enumerate(records) if isinstance(each.event, events.SeedChange)]
            dropped = set(of_seeds[: min(len(records) - limit, max(len(of_seeds) - limit // 4, 0))])
            kept = tuple(each for place, each in enumerate(records) if place not in dropped)
            records = kept[-max(limit, len(outcome.events)) :]
        milestones = (*self.milestones, *(each for event in outcome.events for each in _milestones(event)))
        if len(milestones) // limit > len(self.milestones) // limit:
            milestones = _trimmed(milestones, set(outcome.communities()["community"]), limit)
        counts = Counter(self.counts) + Counter(event.type for event in outcome.events)
        return self._replace(records=records, milestones=milestones, counts=dict(counts))

    def _with_moves(self, outcome: Outcome, limit: int) -> "Journal":
        nodes, communities, joined = outcome.moves
        names = outcome.listing.names
        spelled = list(map(names.item, nodes.tolist())) if nodes.size < 50 else names.gather(nodes).to_list()
        batches = (*self.batches, MoveBatch(outcome.number, outcome.start, spelled, communities, joined))
        journal = self._replace(batches=batches)
        if len(batches) < _PIECES and sum(len(batch.nodes) for batch in batches) < 2000:
            return journal
        table, horizon = journal.moves(), self.horizon
        table = table.rechunk() if table.n_chunks() > _PIECES else table
        if table.height - table["window"].search_sorted(horizon[0]) > 1.5 * limit:
            horizon = table.row(-limit)[:2]
            is_standing = pl.col("joined") & pl.struct("node", "community").is_last_distinct()
            table = table.filter((pl.col("window") >= horizon[0]) | is_standing)
            table = table.with_columns(pl.col("node", "community") + "")  # a copy frees the names that were dropped
        return self._replace(table=table, batches=(), horizon=horizon)


def _joined(first: Reading, second: Reading) -> Reading:
    strongest = max(second.figures, first.figures, key=lambda each: each.strength / (each.threshold or 1))
    return Reading(first.start, second.end, strongest)


def _milestones(event: events.AnyEvent) -> Iterator[Milestone]:
    if not isinstance(event, events.CommunityEvent):
        return
    when = event.window_start, event.changed_at if event.evidence else None, event.id
    match event:
        case events.Birth():
            yield Milestone("birth", event.community, None, *when)
        case events.Death():
            yield Milestone("death", event.community, None, *when)
        case events.Resurgence():
            yield Milestone("resurgence", event.community, None, *when)
        case events.Split():
            yield from (Milestone("split", part, event.community, *when) for part in event.parts[1:])
        case events.Merge():
            yield from (Milestone("merge", part, event.community, *when) for part in event.absorbed)


def _trimmed(milestones: tuple[Milestone, ...], living: set[str], limit: int) -> tuple[Milestone, ...]:
    """The newest, and of each living community its origin and its last few."""
    seen, kept = Counter[str](), []
    for age, each in enumerate(reversed(milestones)):
        concerned = living & {each.community, each.other}
        seen.update(concerned)
        is_origin = each.kind in ("birth", "split") and each.community in living
        if age < limit or is_origin or any(seen[name] <= MILESTONES_EACH for name in concerned):
            kept.append(each)
    return tuple(reversed(kept))
