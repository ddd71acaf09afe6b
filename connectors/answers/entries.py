"""Events as a reader meets them: whom they concern, and how soon they deserve a look."""

import math

from graphtide.stream import events
from graphtide.stream.journal import Journal, Record

REPEAT = 0.5  # of its score, for a phase that has been seen before


def concerned(event: events.AnyEvent) -> list[str]:
    """By the names under which memberships list them."""
    match event:
        case events.Merge():
            return [event.community, *event.absorbed]
        case events.Split():
            return list(event.parts)
        case events.CommunityEvent():
            return [event.community]
        case events.PhaseChange() | events.Forecast():
            return list(event.communities)
        case events.SeedChange():
            return [f"seed:{event.seed}"]
        case events.RingEvent():
            return [f"ring:{event.ring}"]
    return []


def score(record: Record, journal: Journal) -> float | None:
    """A phase change is scored as transitions are, by its nodes and by its evidence over the threshold."""
    match event := record.event:
        case events.Birth() if record.window == journal.opened:
            return None
        case events.CommunityEvent() | events.RingReport():
            return event.score
        case events.PhaseChange():
            size = math.log2(2 + event.node_count) * math.log2(2 + event.strength / (event.threshold or 1))
            return round(size * (REPEAT if event.repeats else 1), 2)
    return None
