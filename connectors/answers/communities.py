"""Communities, rings and seeds' communities: the lists, and each one in full."""

from collections import defaultdict
from datetime import datetime

import msgspec
import polars as pl

from graphtide.connectors.answers.history import IS_COMMUNITY, History, kind_of
from graphtide.connectors.answers.shapes import Community, Kind, Link, Member, Neighbour, NotFoundError, Summary, Trait
from graphtide.stream import events
from graphtide.stream.batch import to_datetime
from graphtide.stream.model.lineage import community_name
from graphtide.stream.ties import ties_of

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
    listing, is_it = history.view.listing, pl.col("community") == name
    confidences = dict(zip(map(community_name, listing.ids.tolist()), listing.confidence, strict=True))
    milestones = [each for each in history.journal.milestones if name in (each.community, each.other)]
    records, moves = history.records_of.get(name, []), history.moves.filter(is_it)
    is_living = name in confidences or name in listing.overlapping
    if not (is_living or milestones or records):
        raise NotFoundError(f"the graph {history.view.graph!r} has no community, ring or seed {name!r}")

    origins = [each.window_start for each in milestones if each.community == name and each.kind in ("birth", "split")]
    origins += [event.window_start for _, event in records if isinstance(event, events.RingFound)]
    ends = [each.window_start for each in milestones if each.community == name and each.kind in ("death", "merge")]
    ends += [event.window_start for _, event in records if isinstance(event, events.RingEnd)]
    ended_at = None if is_living or not ends else ends[-1]
    if is_living:
        members = history.members.filter(is_it)
    elif moves.height and moves["window"][-1] >= history.journal.horizon[0]:
        members = history.members_at(moves["window"][-1] - 1, is_it)
    else:
        members = history.members.clear()
    nodes = members["node"].sort(multithreaded=False)
    joins = dict(moves.filter("joined").select("node", "start").iter_rows())
    times = {start: to_datetime(start) for start in set(joins.values())}

    # Its ties since it last took a new shape: earlier ones speak of another set of nodes.
    onsets: list[datetime] = [each.onset for each in milestones if each.onset and each.window_start != ended_at]
    onsets += [event.started_at for _, event in records if isinstance(event, events.RingEvent)]
    spans, until = history.spans(onsets[-1] if onsets else None, ended_at)
    totals, neighbours = None, list[Neighbour]()
    if spans and len(nodes):
        ties = ties_of(spans, nodes)
        is_source, is_target = (ties[end].is_in(nodes.implode()) for end in ("source", "target"))
        totals = history.totals(ties.filter(is_source & is_target), spans, until)
        neighbours = _neighbours(history, ties.filter(~is_target), ties.filter(~is_source)) if is_living else []

    shared = history.attributes.shared(members).get(name, [])
    return Community(
        **msgspec.structs.asdict(_summary(history, name, len(nodes) * is_living, confidences.get(name), shared)),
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
        neighbours=neighbours,
        events=[history.entry(record) for record in reversed(records[-EVENTS:])],
    )


def _neighbours(history: History, outward: pl.DataFrame, inward: pl.DataFrame) -> list[Neighbour]:
    others = pl.concat([outward["target"], inward["source"].alias("target")])
    homes = history.members.filter(history.members["node"].is_in(others.implode())).filter(IS_COMMUNITY)
    sums = defaultdict[str | None, list[tuple[int, float]]](lambda: [(0, 0.0), (0, 0.0)])
    for way, (ties, end) in enumerate([(outward, "target"), (inward, "source")]):
        placed = ties.join(homes, left_on=end, right_on="node", how="left")
        for name, count, amount in placed.group_by("community").agg(pl.sum("count", "amount")).iter_rows():
            sums[name][way] = count, float(f"{amount:.12g}")  # the order of a parallel sum must not show
    found = [
        Neighbour(community=name, count_out=out[0], amount_out=out[1], count_in=back[0], amount_in=back[1])
        for name, (out, back) in sums.items()
    ]
    return sorted(found, key=lambda each: (-each.count_out - each.count_in, each.community or ""))[:NEIGHBOURS]
