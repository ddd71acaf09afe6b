"""Small steps cannot undo a poor beginning, so now and then a partition is held against one made from nothing."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints, Nodes
from graphtide.core.communities.model import count_of
from graphtide.core.communities.network import TINY
from graphtide.core.communities.proposals import with_fringe
from graphtide.core.communities.refinement import UNDATED, refine
from graphtide.core.communities.survey import Survey
from graphtide.core.graph import NOWHERE, compact, overlaps, per_node, totals

CLEARLY = 0.03  # of their gain, by which new communities must beat those that users already know
RELATED = 0.25  # of either's members, which two communities share if they stand or fall together


class Adoption(NamedTuple):
    labels: Nodes
    adopted: Bools  # by node


def from_nothing(survey: Survey) -> Nodes:
    nobody = np.full(survey.labels.size, NOWHERE, np.int32)
    return refine(survey.of(nobody), np.zeros(nobody.size, np.bool_)).labels


def adopt_better(present: Survey, rival: Nodes, in_doubt: Bools) -> Adoption:
    """Take the rival's communities in each part of the graph where they explain it clearly better.

    A part is open to that only if enough of its nodes are `in_doubt`.
    """
    parts = _parts(present.labels, present.count, rival, count_of(rival))
    mine, theirs, count = parts[: present.count], parts[present.count :], parts.size
    unit = present.rates.dispersion * present.network.squares.sum() / present.network.total + TINY
    (gain, worth), (_, rival_worth) = (_worth(each, unit) for each in (present, present.of(rival)))
    lead = np.bincount(theirs, rival_worth, count) - np.bincount(mine, worth + CLEARLY * gain, count)
    is_better = lead > present.criteria.margin
    part_of = np.where(rival == NOWHERE, per_node(mine, present.labels, NOWHERE), per_node(theirs, rival, NOWHERE))
    part_of = part_of.astype(np.int32)
    is_better &= totals(part_of[in_doubt], count) >= RELATED * totals(part_of, count)
    is_better[mine[_wrongly_merged(present, rival)]] = False
    joins, leaves = per_node(is_better[theirs], rival, False), per_node(is_better[mine], present.labels, False)
    labels = np.where(joins, rival + present.count, np.where(leaves, np.int32(NOWHERE), present.labels))
    return Adoption(compact(labels)[0], joins | leaves)


def _wrongly_merged(present: Survey, rival: Nodes) -> Nodes:
    """Communities that the rival joins with a neighbour though the two are surely apart."""
    pairs, (one, other, shared) = present.neighbours, overlaps(present.labels, rival)
    order, target = shared.argsort(kind="stable"), np.full(present.count, NOWHERE)
    target[one[order]] = other[order]
    is_joined = (target[pairs.first] == target[pairs.second]) & (target[pairs.first] != NOWHERE)
    wrong: Nodes = pairs.first[
        is_joined & (pairs.closeness < present.criteria.merge_above) & (pairs.gain > UNDATED * pairs.cost)
    ]
    return wrong


def _worth(survey: Survey, unit: float) -> tuple[Floats, Floats]:
    """Each community's gain, and that less its cost, at one dispersion for all."""
    model = survey.of(with_fringe(survey)).model
    gain = model.gain * model.dispersion / unit
    return gain, gain - model.cost


def _parts(first: Nodes, first_count: int, second: Nodes, second_count: int) -> Ints:
    """For each community of either partition, the lowest-numbered one that it is related to through any chain."""
    one, other, shared = overlaps(first, second)
    related = shared >= RELATED * np.minimum(totals(first, first_count)[one], totals(second, second_count)[other])
    ends, parts = (one[related], other[related] + first_count), np.arange(first_count + second_count)
    while not np.array_equal(parts[ends[0]], parts[ends[1]]):
        lowest = np.minimum(parts[ends[0]], parts[ends[1]])
        for end in ends:
            np.minimum.at(parts, end, lowest)
    return parts
