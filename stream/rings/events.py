"""Turns what the ring stage found into events."""

import numpy as np

from graphtide.stream import events
from graphtide.stream.batch import to_datetime
from graphtide.stream.model.event_builder import EventBuilder, without
from graphtide.stream.model.names import Names
from graphtide.stream.rings.values import RingMove


def report_ring(move: RingMove, builder: EventBuilder, names: Names) -> None:
    ring, before, reason = move
    members = names.spell(ring.members)
    name_of = dict(zip(ring.members.tolist(), members, strict=True))
    fields = {
        "ring": ring.id,
        "size": len(members),
        "members": members,
        "score": round(ring.score, 2),
        "started_at": to_datetime(ring.started_at),
        "shape": ring.shape,
    }
    if reason:
        builder.add(events.RingEnd, reason=reason, **fields)
        return
    fields |= {
        "observed": ring.observed,
        "expected": round(ring.expected, 1),
        "events": ring.events,
        "amount": _tidy(ring.amount),
        "ties": tuple(
            events.Flow(name_of[flow.source], name_of[flow.target], flow.events, _tidy(flow.amount))
            for flow in ring.flows
        ),
    }
    if before is None:
        builder.add(events.RingFound, **fields)
    else:
        joined, left = without(ring.members, np.sort(before)), without(before, np.sort(ring.members))
        builder.add(events.RingChange, joined=names.spell(joined), left=names.spell(left), **fields)


def _tidy(amount: float) -> float:
    """Without the rounding error of a sum."""
    return float(f"{amount:.13g}")
