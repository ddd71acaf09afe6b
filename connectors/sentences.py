"""Events in plain words. The result is text: whoever shows it escapes it for the page or the terminal."""

from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import assert_never

from graphtide.stream import events

NAMED = 3  # entries of a list that a sentence spells out
LONG_WINDOW = timedelta(hours=23)  # the shortest day
RING_ENDINGS: dict[events.Reason, str] = {
    "stopped": "stopped",
    "community": "became a community",
    "ordinary": "has lasted long enough to be ordinary traffic",
    "merged": "merged with another ring",
    "displaced": "made room for a ring with a higher score",
}


def describe(event: events.AnyEvent, zone: tzinfo = UTC) -> str:
    """What happened, without the event's own time or graph."""
    match event:
        case events.Birth():
            return f"Community {event.community} appeared, with {_members(event)}."
        case events.Death():
            return f"Community {event.community} is gone. It had {_members(event)}."
        case events.Resurgence():
            return f"Community {event.community} is back, with {_members(event)}."
        case events.Merge():
            absorbed = listed(event.absorbed, event.absorbed_count)
            return f"Community {event.community} merged with {absorbed} and has {_size(event)}."
        case events.Split():
            return f"Community {event.community} split into {listed(event.parts, event.part_count)}."
        case events.Growth():
            return f"Community {event.community} grew to {_size(event)}: {_traffic(event)}."
        case events.Contraction():
            return f"Community {event.community} shrank to {_size(event)}: {_traffic(event)}."
        case events.SeedChange():
            return _seed_change(event)
        case events.RingFound():
            since = moment(event.started_at, zone, event.time - event.window_start)
            return f"Ring {event.ring} found: a {event.shape} of {_members(event)}, {_excess(event)} since {since}."
        case events.RingChange():
            moves = _moves((event.joined, len(event.joined)), (event.left, len(event.left)))
            return f"Ring {event.ring} has {_size(event)}, {_excess(event)}: {moves}."
        case events.RingEnd():
            return f"Ring {event.ring} {RING_ENDINGS[event.reason]}. It had {_members(event)}."
        case events.PhaseChange():
            return _phase_change(event, zone)
        case events.PhaseSummary():
            cores = counted(event.core_count, "core community", "core communities")
            return f"Phase {event.phase} lasted {counted(event.windows, 'window')} and had {cores}."
        case events.MergeForecast():
            when = moment(event.expected_at, zone, event.time - event.window_start)
            return f"Communities {listed(event.communities)} are on course to merge by {when}."
        case events.SplitForecast():
            when = moment(event.expected_at, zone, event.time - event.window_start)
            return f"Community {listed(event.communities)} is on course to split by {when}."
    assert_never(event)


def moment(when: datetime, zone: tzinfo = UTC, window: timedelta = LONG_WINDOW) -> str:
    """A time with no more digits than it needs. Midnight is a plain date, unless windows are shorter than a day."""
    when = when.astimezone(zone)
    if when.time() == time() and window >= LONG_WINDOW:
        return when.date().isoformat()
    precision = "auto" if when.second or when.microsecond else "minutes"
    return when.replace(tzinfo=None).isoformat(" ", precision)


def counted(count: int, one: str, many: str = "") -> str:
    return f"1 {one}" if count == 1 else f"{count:,} {many or one + 's'}"


def listed(names: Sequence[str], total: int = 0) -> str:
    """
    >>> listed(["a", "b"]), listed(["a", "b", "c", "d"], 90)
    ('a and b', 'a, b, c and 87 more')
    """
    total = max(total, len(names))
    shown = list(names if total <= NAMED + 1 else names[:NAMED])
    if total > len(shown):
        shown.append(f"{total - len(shown):,} more")
    return joined(shown)


def joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _size(event: events.CommunityEvent | events.SeedChange | events.RingEvent) -> str:
    return counted(event.size, "member")


def _members(event: events.CommunityEvent | events.RingEvent) -> str:
    return f"{_size(event)} ({listed(event.members, event.size)})" if event.members else _size(event)


def _traffic(event: events.Resize | events.SeedChange) -> str:
    return _moves((event.joined, event.joined_count), (event.left, event.left_count))


def _excess(event: events.RingReport) -> str:
    return f"with {counted(event.observed, 'tie')} where {event.expected:g} were expected"


def _moves(comers: tuple[Sequence[str], int], leavers: tuple[Sequence[str], int]) -> str:
    moves = [(*comers, "joined"), (*leavers, "left")]
    return "; ".join(f"{listed(who, count)} {verb}" for who, count, verb in moves if count) or "no one moved"


def _seed_change(event: events.SeedChange) -> str:
    if not event.seen:
        return f"Seed {event.seed} has never been seen in the stream."
    rings = f" It is in {'ring' if len(event.rings) == 1 else 'rings'} {listed(event.rings)}." if event.rings else ""
    if not event.found:
        return f"Seed {event.seed} is in no community.{rings}"
    return f"The community around {event.seed} has {_size(event)}: {_traffic(event)}.{rings}"


def _phase_change(event: events.PhaseChange, zone: tzinfo) -> str:
    around = f" around {listed(event.communities, event.community_count)}" if event.communities else ""
    if event.rank_before == event.rank_after:
        rank = f"the rank stayed at {event.rank_after}"
    else:
        rank = f"the rank went from {event.rank_before} to {event.rank_after}"
    repeats = f" It repeats phase {event.repeats}." if event.repeats else ""
    when = moment(event.changed_at, zone, event.time - event.window_start)
    return f"Phase {event.phase} began at {when}: ties shifted{around}, and {rank}.{repeats}"
