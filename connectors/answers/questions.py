"""Every question that can be asked of one graph."""

from datetime import datetime
from functools import cached_property
from typing import Literal

import polars as pl

from graphtide.connectors.answers import cases, communities, embedding, nodes, shapes, timeline
from graphtide.connectors.answers.attributes import Attributes
from graphtide.connectors.answers.entries import score
from graphtide.connectors.answers.history import History, kind_of
from graphtide.connectors.answers.shapes import NotFoundError, Page, paged
from graphtide.stream.batch import to_datetime
from graphtide.stream.grid import Grid
from graphtide.stream.view import View

Order = Literal["time", "score"]


class Answers:
    def __init__(self, view: View, grid: Grid, attributes: Attributes) -> None:
        """`attributes` are those of this graph."""
        self.view, self.history = view, History(view, grid, attributes)

    def graph(self) -> shapes.Graph:
        view, journal, history = self.view, self.view.journal, self.history
        kinds = [kind_of(name) for name in view.listing.overlapping]
        return shapes.Graph(
            graph=view.graph,
            window=str(history.grid),
            timezone=history.grid.timezone,
            since=to_datetime(journal.start) if journal.windows else None,
            as_of=history.as_of,
            windows=journal.windows,
            edge_events=journal.edge_events,
            event_counts=journal.counts,
            events_kept=len(journal.records),
            phase=view.phase,
            nodes=view.nodes,
            members=int((view.listing.labels >= 0).sum()),
            communities=view.listing.ids.size,
            rings=kinds.count("ring"),
            seeds=kinds.count("seed"),
            attributes=history.attributes.columns,
        )

    def communities(self, kind: shapes.Kind = "community") -> list[shapes.Summary]:
        return communities.summaries(self.history, kind)

    def community(self, name: str) -> shapes.Community:
        """A ring may be called `r3`, as its events call it, or `ring:r3`."""
        name = name if name in self.view.listing.overlapping else name.strip()
        is_ring = name.startswith("r") and name[1:].isdigit()
        return communities.community(self.history, f"ring:{name}" if is_ring else name)

    def node(self, name: str) -> shapes.Node:
        name = nodes.spelled(name)
        (found,) = nodes.nodes(self.history, pl.Series("node", [name]))
        if not (found.moves or (self.view.listing.names == name).any()):
            raise NotFoundError(f"the graph {self.view.graph!r} does not remember a node {name!r}")
        return found

    def search(self, text: str, offset: int, limit: int) -> Page[str]:
        found, end = nodes.search(self.history, text), offset + limit
        return Page(items=found[offset:end].to_list(), total=len(found), next=end if end < len(found) else None)

    def phases(self) -> list[shapes.Phase]:
        return self.history.phases()

    def events(
        self,
        types: str = "",
        order: Order = "time",
        until: datetime | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> Page[shapes.Entry]:
        """Newest first, or by score with each ring once. `types` lists types or their beginnings, with commas."""
        journal, beginnings = self.view.journal, tuple(types.split(","))
        records = [each for each in reversed(journal.records) if each.event.type.startswith(beginnings)]
        if until:
            records = [each for each in records if each.event.time <= until]
        if order == "score":
            records = [each for each in records if score(each, journal) is not None]
            records.sort(key=lambda each: -(score(each, journal) or 0))
            best = {getattr(each.event, "ring", each.event.id): each.event.id for each in reversed(records)}
            records = [each for each in records if best[getattr(each.event, "ring", each.event.id)] == each.event.id]
        page = paged(records, offset, limit)
        return Page(items=list(map(self.history.entry, page.items)), total=page.total, next=page.next)

    def case(self, event: str) -> shapes.Case:
        for record in self.view.journal.records:
            if record.event.id == event:
                return cases.case(self.history, record)
        raise NotFoundError(f"no event {event!r} is among the last {len(self.view.journal.records):,} of this graph")

    @cached_property
    def timeline(self) -> shapes.Timeline:
        return timeline.timeline(self.history)

    @cached_property
    def embedding(self) -> list[shapes.Point]:
        return embedding.embedding(self.history)
