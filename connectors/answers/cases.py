"""One event in full: everyone concerned, before and after it, and the ties on both sides."""

from datetime import datetime

import msgspec
import polars as pl

from graphtide.connectors.answers.entries import concerned
from graphtide.connectors.answers.history import IS_COMMUNITY, History, microseconds
from graphtide.connectors.answers.shapes import Case, Party, Placement, Ties
from graphtide.stream import events
from graphtide.stream.batch import to_datetime
from graphtide.stream.journal import Record
from graphtide.stream.ties import ties_of


def case(history: History, record: Record) -> Case:
    event = record.event
    # A phase change's own list misses, say, a community that fell silent.
    parties = list(dict.fromkeys(name for each in (event, *history.accompanying(record)) for name in concerned(each)))
    onset = _onset(event)
    window, before_at = _before(history, record, onset)
    entry = msgspec.structs.asdict(history.entry(record))
    if window + 1 < history.journal.horizon[0]:
        return Case(**entry, before_at=before_at, parties=[], members=None, ties_before=None, ties_after=None)

    is_party = pl.col("community").is_in(parties)
    sides = [history.members_at(at, is_party) for at in (window, record.window)]
    nodes = pl.concat(sides)["node"].unique().sort()
    # Those who join or leave a ring, or a seed's community, stay in their own.
    is_move = not isinstance(event, events.RingEvent | events.SeedChange)
    before, after = (
        _places(history, at, nodes if is_move else nodes.clear(), side)
        for at, side in zip((window, record.window), sides, strict=True)
    )
    members = [
        Placement(node=node, before=before.get(node), after=after.get(node), attributes=attributes)
        for node, attributes in zip(nodes.to_list(), history.attributes.of(nodes), strict=True)
    ]
    ties_after = _ties(history, nodes, onset, event.time)
    ties_before = None
    if onset and ties_after:
        earlier, _ = history.spans(None, ties_after.since)
        count = len(history.spans(onset, event.time)[0])
        since = to_datetime(earlier[-count:][0].start) if earlier else None
        ties_before = _ties(history, nodes, since, ties_after.since)
    return Case(
        **entry,
        before_at=before_at,
        parties=_parties(history, parties, *sides),
        members=members,
        ties_before=ties_before,
        ties_after=ties_after,
    )


def _places(history: History, window: int, nodes: pl.Series, known: pl.DataFrame) -> dict[str, str]:
    """The `known` memberships, and the communities in which the other nodes then were."""
    places: dict[str, str] = dict(known.iter_rows())
    if others := [node for node in nodes if node not in places]:
        places |= history.members_at(window, pl.col("node").is_in(others)).filter(IS_COMMUNITY).iter_rows()
    return places


def _onset(event: events.AnyEvent) -> datetime | None:
    """When the stream changed, if it is known to have."""
    if isinstance(event, events.PhaseChange) or (isinstance(event, events.CommunityEvent) and event.evidence):
        return event.changed_at
    return event.started_at if isinstance(event, events.RingEvent) else None


def _before(history: History, record: Record, onset: datetime | None) -> tuple[int, datetime]:
    """The window with which an event is compared, and a time at which the memberships were those of that window."""
    event = record.event
    if isinstance(event, events.Resize):  # it counts from the community's last event
        for each in reversed(history.records_of[event.community]):
            if history.journal.horizon[0] <= each.window + 1 <= record.window and isinstance(
                each.event, events.CommunityEvent
            ):
                return each.window, each.event.time
    elif onset and not isinstance(event, events.RingEvent):
        since = microseconds(onset)  # members drift before a change is confirmed
        if history.journal.horizon[1] <= since < microseconds(event.window_start):
            moved = history.moves.filter(pl.col("start") >= since, pl.col("window") <= record.window)
            return (moved["window"][0] if moved.height else record.window) - 1, onset
    return record.window - 1, event.window_start


def _parties(history: History, names: list[str], before: pl.DataFrame, after: pl.DataFrame) -> list[Party]:
    shared = [history.attributes.shared(side) for side in (before, after)]
    stayed = before.join(after, on=["node", "community"])
    then, now, both = (dict(side["community"].value_counts().iter_rows()) for side in (before, after, stayed))
    return [
        Party(
            community=name,
            size_before=then.get(name, 0),
            size_after=now.get(name, 0),
            joined=now.get(name, 0) - both.get(name, 0),
            left=then.get(name, 0) - both.get(name, 0),
            shared_before=shared[0].get(name, []),
            shared_after=shared[1].get(name, []),
        )
        for name in names
    ]


def _ties(history: History, nodes: pl.Series, since: datetime | None, until: datetime) -> Ties | None:
    spans, end = history.spans(since, until)
    return history.totals(ties_of(spans, nodes, both_ends=True), spans, end) if spans and len(nodes) else None
