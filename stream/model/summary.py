"""What is said of a phase when it ends."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Ints, Nodes
from graphtide.core.changes.rank import thresholded_rank
from graphtide.core.graph import Graph, group, totals
from graphtide.core.phases.polarization import polarization_from_totals
from graphtide.stream import events
from graphtide.stream.events import LIST_LIMIT
from graphtide.stream.model.lineage import community_name
from graphtide.stream.model.memory import Memory
from graphtide.stream.model.narrator import LEADERS, Narrator

MOST_POLARIZED = 1e6  # stands for "no weight between communities at all", which JSON has no number for
DENSE_LIMIT = 1000  # communities up to which the rank comes from an eigensolver; beyond, each counts as one


class Standing(NamedTuple):
    """The communities at the close of a window."""

    labels: Nodes
    ids: Ints


def rank_of(between: Graph) -> int:
    count = between.starts.size - 1
    if count > DENSE_LIMIT:
        return count
    table = np.zeros((count, count))
    table[between.sources, between.neighbours] = between.weights
    return thresholded_rank(table)


def cores_of(
    memory: Memory, standing: Standing, since: int, narrator: Narrator
) -> tuple[tuple[events.Core, ...], float]:
    """The largest communities, and the mean polarization of all, on the windows older than `since`."""
    labels, count = standing.labels, standing.ids.size
    series = memory.survey(labels, count, memory.nodes.kept)
    windows = np.maximum(np.count_nonzero(series.total[:, since:], axis=1), 1)
    inside, total = (column[:, since:].sum(axis=1) / windows for column in (series.inside, series.total))
    sizes = totals(labels, count).astype(np.int64)
    polarization = polarization_from_totals(inside, sizes, total.sum(), int(sizes.sum()))
    polarization = np.minimum(np.nan_to_num(polarization, nan=1.0), MOST_POLARIZED).round(3)
    members = group(labels, count)
    cores = tuple(
        events.Core(
            community_name(standing.ids[label]),
            int(sizes[label]),
            narrator.spell(members.members(label), LEADERS // 2),
            float(polarization[label]),
        )
        for label in np.argsort(-sizes, kind="stable")[:LIST_LIMIT]
    )
    return cores, round(float(polarization.mean()), 3) if count else 1.0


def heaviest_ties(ids: Ints, graph: Floats) -> tuple[events.Tie, ...]:
    first, second = np.triu_indices(ids.size, 1)
    weights = graph[first, second].round(3)
    return tuple(
        events.Tie(community_name(ids[first[at]]), community_name(ids[second[at]]), float(weights[at]))
        for at in np.argsort(-weights, kind="stable")[:LIST_LIMIT]
        if weights[at] > 0
    )
