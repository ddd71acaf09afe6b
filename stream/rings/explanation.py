"""A ring's evidence, in terms that a person can check against the stream."""

import numpy as np

from graphtide.core.rings.boundary import BLOCK, CYCLE
from graphtide.core.rings.evidence import Fit
from graphtide.core.rings.log import Log, among
from graphtide.stream.events import LIST_LIMIT, Shape
from graphtide.stream.rings.values import Flow, Ring


def explain(ring_id: str, fit: Fit, score: float, started_at: int, log: Log, now: int) -> Ring:
    members, size = fit.members, fit.slots.size
    found, _ = among(log, members, fit.first, now)
    entries, cells = log.entries[found[:, 0]], found[:, 1] * size + found[:, 2]
    events, amounts = (np.bincount(cells, entries[name], size * size) for name in ("count", "amount"))
    heaviest = np.lexsort((-events, -amounts))[: min(LIST_LIMIT, np.count_nonzero(events))].tolist()
    flows = tuple(
        Flow(members.item(cell // size), members.item(cell % size), int(events[cell]), amounts.item(cell))
        for cell in heaviest
    )
    targets = fit.slots & 1
    shape: Shape = "cycle" if fit.shape == CYCLE else "clique"
    if fit.shape == BLOCK:
        shape = "fan-in" if targets.sum() == 1 else "block"
    if fit.shape != CYCLE:
        members = members[np.lexsort((members, -np.bincount(found[:, 1:].ravel(), minlength=size), -targets))]
    totals = int(events.sum()), float(amounts.sum())
    return Ring(ring_id, members, shape, score, started_at, fit.observed, fit.expected, *totals, flows)
