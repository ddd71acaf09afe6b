"""Communities, rings and seeds' communities: the lists, and each one in full."""

from datetime import datetime

import msgspec
import numpy as np
import polars as pl

from graphtide.connectors.answers.history import History, kind_of, rows
from graphtide.connectors.answers.shapes import (
    Community,
    Kind,
    Link,
    Member,
    Neighbour,
    NotFoundError,
    Summary,
    Ties,
    Trait,
)
from graphtide.core.arrays import Bools
from graphtide.core.pairs import directed_ends
from graphtide.stream import events
from graphtide.stream.batch import to_datetime
from graphtide.stream.model.lineage import community_name
from graphtide.stream.ties import summed

NEIGHBOURS, EVENTS = 20, 20  # that an answer lists


def summaries(history: History, kind: Kind) -> list[Summary]:
    """Those that there are now: rings by score, and the others by size."""
    listing = history.view.listing
    sizes = dict(listing.communities().select("community", "size").iter_rows())
    sizes |= {name: nodes.size for name, nodes in listing.overlapping.items()}
    shared = history.attributes.shared(history.members)
    confidences = dict(zip(map(community_name, listing.ids.tolist()), listing.confidence, strict=True))
    found = [
        _summary(history, name, size, confidences.get(name), shared.get(name, []))
        for name, size in sizes.items()
        if kind_of(name) == kind
    ]
    return sorted(found, key=lambda each: (-(each.score or 0), -each.size))


def _summary(history: History, name: str, size: int, confidence: float | None, shared: list[Trait]) -> Summary:
    score = None
    for _, event in history.records_of.get(name, []) if kind_of(name) != "community" else ():
        if isinstance(event, events.RingEvent):
            score = event.score
        elif isinstance(event, events.SeedChange):
            confidence = event.confidence
    rounded = None if confidence is None else round(confidence, 4)
    return Summary(id=name, kind=kind_of(name), size=size, confidence=rounded, score=score, shared=shared)


def community(history: History, name: str) -> Community:
    listing = history.view.listing
    milestones = [each for each in history.journal.milestones if each.community == name or each.other == name]
    records, moves = (
        history.records_of.get(name, []),
        rows(history.moves, (history.moves["community"] == name).to_numpy()),
    )
    is_listed = listing.is_in(name)
    nodes = None if is_listed is None else listing.names[np.flatnonzero(is_listed)]
    is_living = nodes is not None
    if not (is_living or milestones or records):
        raise NotFoundError(f"the graph {history.view.graph!r} has no community, ring or seed {name!r}")

    origins = [each.window_start for each in milestones if each.community == name and each.kind in ("birth", "split")]
    origins += [event.window_start for _, event in records if isinstance(event, events.RingFound)]
    ends = [each.window_start for each in milestones if each.community == name and each.kind in ("death", "merge")]
    ends += [event.window_start for _, event in records if isinstance(event, events.RingEnd)]
    ended_at = None if is_living or not ends else ends[-1]
    if nodes is None and moves.height and moves["window"][-1] >= history.journal.horizon[0]:
        nodes = history.members_at(moves["window"][-1] - 1, pl.col("community") == name)["node"]
    nodes = listing.names.clear() if nodes is None else nodes.sort(multithreaded=False)
    joins = {node: start for _, start, node, _, joined in moves.iter_rows() if joined}
    times = {start: to_datetime(start) for start in set(joins.values())}

    # Its ties since it last took a new shape: earlier ones speak of another set of nodes.
    onsets: list[datetime] = [each.onset for each in milestones if each.onset and each.window_start != ended_at]
    onsets += [event.started_at for _, event in records if isinstance(event, events.RingEvent)]
    totals, neighbours = _ties(history, nodes, is_listed, onsets[-1] if onsets else None, ended_at)

    shared = (
        history.attributes.shared(pl.DataFrame({"node": nodes, "community": name}))
        if history.attributes.columns and len(nodes)
        else {}
    )
    confidence = None if (label := listing.label_of(name)) is None else listing.confidence[label]
    return Community(
        **msgspec.structs.asdict(_summary(history, name, len(nodes) * is_living, confidence, shared.get(name, []))),
        graph=history.view.graph,
        as_of=history.as_of,
        born_at=origins[0] if origins else None,
        ended_at=ended_at,
        members=[
            Member(node=node, joined_at=times.get(joins.get(node)), attributes=attributes)
            for node, attributes in zip(nodes.to_list(), history.attributes.of(nodes), strict=True)
        ],
        lineage=[
            Link(kind=kind, community=subject, other=other, window_start=start, event=event)
            for kind, subject, other, start, _, event in milestones
        ],
        ties=totals,
        neighbours=neighbours if is_living else [],
        events=[history.entry(record) for record in reversed(records[-EVENTS:])],
    )


def _ties(
    history: History, nodes: pl.Series, is_listed: Bools | None, since: datetime | None, until: datetime | None
) -> tuple[Ties | None, list[Neighbour]]:
    """Those among the nodes, and the sums of the rest by the community at the other end."""
    spans, end = history.spans(since, until)
    if not spans or nodes.is_empty():
        return None, []
    ids, inside = history.view.listing.ids, []
    sums = np.zeros((4, ids.size + 1))  # counts and amounts, out and then in; the first column is for nodes in none
    for selection in history.touching(spans, nodes, is_listed):
        pairs, labels = selection.pairs, history.labels(selection.last)
        sources, targets = directed_ends(pairs.keys)
        is_source, is_target = selection.is_wanted[sources], selection.is_wanted[targets]
        inside.append(selection.where(is_source & is_target))
        for row, others, crosses in (0, targets, ~is_target), (2, sources, ~is_source):
            homes = labels[others[crosses]] + 1
            sums[row] += np.bincount(homes, pairs.counts[crosses], ids.size + 1)
            sums[row + 1] += np.bincount(homes, pairs.amounts[crosses], ids.size + 1)
    neighbours = [
        Neighbour(
            community=community_name(ids[column - 1]) if column else None,
            count_out=int(sums[0, column]),
            amount_out=float(sums[1, column]),
            count_in=int(sums[2, column]),
            amount_in=float(sums[3, column]),
        )
        for column in np.argsort(-sums[0] - sums[2], kind="stable")[:NEIGHBOURS]
        if sums[0, column] + sums[2, column]
    ]
    return history.totals(summed(inside), spans, end), neighbours
