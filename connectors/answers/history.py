"""One view, read backwards: who was where at an earlier window, and the ties of that time."""

from bisect import bisect_left, bisect_right
from collections import Counter
from datetime import datetime, timedelta
from functools import cached_property
from operator import itemgetter

import numpy as np
import polars as pl

from graphtide.connectors.answers.attributes import Attributes
from graphtide.connectors.answers.entries import concerned, score
from graphtide.connectors.answers.shapes import Entry, Kind, Phase, Tie, Ties
from graphtide.connectors.sentences import describe
from graphtide.core.arrays import Bools, Nodes
from graphtide.core.graph import NOWHERE
from graphtide.stream import events
from graphtide.stream.batch import EPOCH, to_datetime
from graphtide.stream.grid import Grid, find_zone
from graphtide.stream.journal import Record
from graphtide.stream.ties import Selection, Span, among, select
from graphtide.stream.view import View

HEAVIEST = 150  # ties that an answer lists
_GOLDEN = (5**0.5 - 1) / 2
IS_COMMUNITY = ~pl.col("community").str.contains(":", literal=True)


def microseconds(time: datetime) -> int:
    return (time - EPOCH) // timedelta(microseconds=1)


def kind_of(community: str) -> Kind:
    return "ring" if community.startswith("ring:") else "seed" if community.startswith("seed:") else "community"


def rows(table: pl.DataFrame, is_kept: Bools) -> pl.DataFrame:
    """`filter`, which for a few rows spends most of its time on planning a query."""
    return table[np.flatnonzero(is_kept)]


def by_weight(ties: pl.DataFrame, most: int | None = None) -> pl.DataFrame:
    """Equal ties are shuffled, always alike, so that the first few are a fair sample."""
    counts, amounts, order = ties["count"].to_numpy(), ties["amount"].to_numpy(), np.arange(ties.height)
    if most and ties.height > most:
        order = np.flatnonzero(counts >= np.sort(counts)[-most])
    return ties[order[np.lexsort((order * _GOLDEN % 1, -amounts[order], -counts[order]))[:most]]]


def as_ties(ties: pl.DataFrame) -> list[Tie]:
    return [Tie(source=one, target=other, count=count, amount=amount) for one, other, count, amount in ties.iter_rows()]


class History:
    def __init__(self, view: View, grid: Grid, attributes: Attributes) -> None:
        """`attributes` are those of this graph."""
        self.view, self.journal, self.grid, self.attributes = view, view.journal, grid, attributes
        self.zone = find_zone(grid.timezone)
        self.as_of = to_datetime(view.journal.readings[-1].end) if view.journal.readings else None

    @cached_property
    def members(self) -> pl.DataFrame:
        return self.view.listing.memberships()

    @cached_property
    def moves(self) -> pl.DataFrame:
        return self.journal.moves().rechunk()

    @cached_property
    def records_of(self) -> dict[str, list[Record]]:
        """Of each community, oldest first."""
        found: dict[str, list[Record]] = {}
        for record in self.journal.records:
            for community in concerned(record.event):
                found.setdefault(community, []).append(record)
        return found

    def accompanying(self, record: Record) -> list[events.AnyEvent]:
        """The transitions that came with a phase change."""
        if not isinstance(record.event, events.PhaseChange):
            return []
        records = self.journal.records
        first, last = (find(records, record.window, key=itemgetter(0)) for find in (bisect_left, bisect_right))
        return [event for _, event in records[first:last] if isinstance(event, events.CommunityEvent)]

    def entry(self, record: Record) -> Entry:
        return Entry(
            event=record.event,
            description=describe(record.event, self.zone),
            communities=concerned(record.event),
            score=score(record, self.journal),
            transitions=dict(Counter(each.type.removeprefix("community.") for each in self.accompanying(record))),
        )

    def phases(self) -> list[Phase]:
        """Oldest first, as far back as their events are kept."""
        known: dict[str, tuple[datetime, str | None, str | None]] = {}
        for _, event in self.journal.records:
            if isinstance(event, events.PhaseSummary):
                known.setdefault(event.phase, (event.started_at, None, None))
            elif isinstance(event, events.PhaseChange):
                known[event.phase] = event.changed_at, event.repeats, event.id
        known.setdefault(self.view.phase, (to_datetime(self.view.phase_start), None, None))
        ends = [*(start for start, _, _ in list(known.values())[1:]), None]
        return [
            Phase(phase=phase, started_at=start, ended_at=end, repeats=repeats, event=event)
            for (phase, (start, repeats, event)), end in zip(known.items(), ends, strict=True)
        ]

    def members_at(self, window: int, wanted: pl.Expr) -> pl.DataFrame:
        """The `wanted` memberships when this window had closed, which is no earlier than the one before the horizon."""
        later = self.moves.slice(self.moves["window"].search_sorted(window, "right")).filter(wanted)
        if later.is_empty():
            return self.members.filter(wanted)
        undone = later.unique(["node", "community"], keep="first", maintain_order=True)
        stayed = self.members.filter(wanted).join(undone, on=["node", "community"], how="anti", maintain_order="left")
        return pl.concat([stayed, undone.filter(~pl.col("joined")).select("node", "community")])

    def spans(self, since: datetime | None = None, until: datetime | None = None) -> tuple[list[Span], datetime]:
        """The spans that hold this time, which may be somewhat more of it, and their end."""
        spans, assured = self.view.spans, self.as_of or EPOCH
        last = sum(span.start < microseconds(until) for span in spans) if until else len(spans)
        first = max(sum(span.start <= microseconds(since) for span in spans) - 1, 0) if since else 0
        return list(spans[first:last]), to_datetime(spans[last].start) if last < len(spans) else assured

    def touching(self, spans: list[Span], nodes: pl.Series, is_listed: Bools | None = None) -> list[Selection]:
        """The ties of these nodes. `is_listed` marks them among the present names, if the caller knows."""
        present = self.view.listing.names
        return select(
            spans,
            lambda names: is_listed if names is present and is_listed is not None else among(names, nodes),
            indexed=True,
        )

    def labels(self, span: Span) -> Nodes:
        """Each node's community now, by this span's numbering."""
        listing = self.view.listing
        labels = np.pad(listing.labels, (0, len(listing.names) - listing.labels.size), constant_values=NOWHERE)
        if span.numbering is self.view.spans[-1].numbering:
            return labels
        return span.names.replace_strict(listing.names, labels, default=NOWHERE).to_numpy()

    def totals(self, ties: pl.DataFrame, spans: list[Span], until: datetime) -> Ties:
        return Ties(
            since=to_datetime(spans[0].start),
            until=until,
            directed=self.view.directed,
            pairs=ties.height,
            count=int(ties["count"].sum()),
            amount=float(ties["amount"].sum()),
            heaviest=as_ties(by_weight(ties, HEAVIEST)),
        )
