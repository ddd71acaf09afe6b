"""The evidence of each segment, summed over sets of nodes. Every series has a row for each segment, newest first."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Ints, Nodes, Weights
from graphtide.core.changes.history import Segments
from graphtide.core.compiled import no_alloc_kernel
from graphtide.core.graph import NOWHERE
from graphtide.core.pairs import ends


class Flows(NamedTuple):
    """Of sets that come in twos: 2i and 2i + 1. The first two count both ends of a tie."""

    volume: Floats  # (segments, sets)
    inside: Floats  # (segments, sets)
    between: Floats  # (segments, sets / 2): from 2i to 2i + 1


def flows(segments: Segments, labels: Nodes, count: int) -> Flows:
    sums = np.zeros((len(segments), count + 1, 3))
    for table, segment in zip(sums, segments, strict=True):
        _add_flows(segment.pairs.keys, segment.evidence, labels, table)
    return Flows(sums[:, :-1].sum(axis=2), sums[:, :-1, 0], sums[:, : count - count % 2 : 2, 1])


def block_tables(segments: Segments, blocks: Nodes, count: int) -> Floats:
    """Symmetric, of shape (segments, count + 1, count + 1), with NOWHERE last. The diagonal counts both ends."""
    tables = np.zeros((len(segments), count + 1, count + 1))
    for table, segment in zip(tables, segments, strict=True):
        _add_to_table(segment.pairs.keys, segment.evidence, blocks, table)
    return tables + tables.mT


def ties_towards(segments: Segments, labels: Nodes, nodes: Ints, targets: Nodes) -> tuple[Floats, Floats]:
    """For each of the `nodes`, the weight of its ties to its target community, and of all its ties."""
    place = np.full(labels.size, NOWHERE, np.int32)
    place[nodes] = np.arange(nodes.size)
    towards, degree = np.zeros((2, len(segments), nodes.size))
    for age, segment in enumerate(segments):
        _add_towards(segment.pairs.keys, segment.evidence, labels, place, targets, towards[age], degree[age])
    return towards, degree


@no_alloc_kernel
def _add_flows(keys: Ints, evidence: Weights, labels: Nodes, sums: Floats) -> None:
    """By set: the weight to itself, to its twin, and to everyone else."""
    for place in range(keys.size):
        low, high = ends(keys[place])
        one, other = labels[low], labels[high]
        if one & other != NOWHERE:
            kind = 0 if one == other else 1 if one ^ other == 1 else 2
            sums[one, kind] += evidence[place]
            sums[other, kind] += evidence[place]


@no_alloc_kernel
def _add_to_table(keys: Ints, evidence: Weights, blocks: Nodes, table: Floats) -> None:
    for place in range(keys.size):
        low, high = ends(keys[place])
        table[blocks[low], blocks[high]] += evidence[place]


@no_alloc_kernel
def _add_towards(
    keys: Ints, evidence: Weights, labels: Nodes, place: Nodes, targets: Nodes, towards: Floats, degree: Floats
) -> None:
    for tie in range(keys.size):
        low, high = ends(keys[tie])
        for node, other in ((low, high), (high, low)):
            if place[node] != NOWHERE:
                degree[place[node]] += evidence[tie]
                towards[place[node]] += evidence[tie] * (labels[other] == targets[place[node]])
