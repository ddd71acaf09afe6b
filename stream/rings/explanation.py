"""A ring's evidence, in terms that a person can check against the stream."""

import numpy as np

from graphtide.core.pairs import keys_of
from graphtide.core.rings.boundary import BLOCK, CHAIN, CYCLE
from graphtide.core.rings.evidence import Fit
from graphtide.stream.events import LIST_LIMIT, Shape
from graphtide.stream.rings.history import History
from graphtide.stream.rings.values import Flow, Ring


def explain(ring_id: str, fit: Fit, score: float, started_at: int, history: History) -> Ring:
    members, size = fit.members, fit.slots.size
    keys = keys_of(members.repeat(size), np.tile(members, size))
    events, amounts, ties = np.zeros((3, keys.size))
    for pairs in history.steps[max(fit.first - history.oldest, 0) :]:
        places = np.minimum(pairs.keys.searchsorted(keys), pairs.keys.size - 1)
        dealt = pairs.keys[places] == keys
        events, amounts, ties = (
            events + dealt * pairs.counts[places],
            amounts + dealt * pairs.amounts[places],
            ties + dealt,
        )
    heaviest = np.lexsort((-events, -amounts))[: min(LIST_LIMIT, np.count_nonzero(events))].tolist()
    flows = tuple(
        Flow(members.item(cell // size), members.item(cell % size), int(events[cell]), amounts.item(cell))
        for cell in heaviest
    )
    targets = fit.slots & 1
    shape: Shape = "cycle" if fit.shape == CYCLE else "chain" if fit.shape == CHAIN else "clique"
    if fit.shape == BLOCK:
        shape = "fan-in" if targets.sum() == 1 else "block"
    if fit.shape != CYCLE:
        table = ties.reshape(size, size)
        members = members[np.lexsort((members, -(table + table.T).sum(axis=0), -targets))]
    totals = int(events.sum()), float(amounts.sum())
    return Ring(ring_id, members, shape, score, started_at, fit.observed, fit.expected, *totals, flows)
