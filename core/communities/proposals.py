"""The partitions that a merge, a split or a birth would give."""

import numpy as np

from graphtide.core.arrays import Bools, Nodes
from graphtide.core.communities.model import count_of
from graphtide.core.communities.separation import Separation
from graphtide.core.communities.survey import Survey
from graphtide.core.graph import NOWHERE, only, per_node


def with_fringe(survey: Survey) -> Nodes:
    """The labels, and for a node in no community the likeliest, unless its ties speak against it."""
    leaning = survey.preferences
    return np.where(
        (survey.labels == NOWHERE) & (leaning.for_best > -survey.criteria.margin), leaning.best, survey.labels
    )


def closest_pairs(pairs: Separation, is_one: Bools) -> Bools:
    """Of the pairs that are one, the closest, with no community twice."""
    chosen, taken = np.zeros(is_one.size, np.bool_), set[int]()
    for pair in sorted(np.flatnonzero(is_one).tolist(), key=lambda pair: -pairs.closeness[pair]):
        both = {pairs.first.item(pair), pairs.second.item(pair)}
        if taken.isdisjoint(both):
            chosen[pair] = True
            taken |= both
    return chosen


def merged(labels: Nodes, first: Nodes, second: Nodes) -> Nodes:
    target = np.arange(count_of(labels), dtype=np.int32)
    target[second] = first
    return only(per_node(target, labels, NOWHERE), target == np.arange(target.size))


def split(survey: Survey, chosen: Bools) -> Nodes:
    second_halves = np.where(survey.halves.labels % 2 == 1, only(survey.labels, chosen), np.int32(NOWHERE))
    return founded(survey.labels, second_halves)


def founded(labels: Nodes, groups: Nodes) -> Nodes:
    return np.where(groups == NOWHERE, labels, groups + count_of(labels))
