"""Births, moves, merges, endings and splits in turn, until a partition fits its graph."""

import numpy as np

from graphtide.core.arrays import Bools
from graphtide.core.communities.births import are_cohesive, are_dense, modularity_resolution, new_groups
from graphtide.core.communities.model import count_of
from graphtide.core.communities.moves import MOST_SWEEPS, Inertia
from graphtide.core.communities.proposals import closest_pairs, founded, merged, split
from graphtide.core.communities.survey import Survey
from graphtide.core.graph import NOWHERE, only, totals

TO_LAST = 0.5  # of its naming cost, which a boundary must go on gaining to be kept
UNDATED = 2.0  # times its cost that a cut must gain where no change speaks for it: cliques of friends gain less
TO_LEAVE = 1.0  # nats, so that a node on a boundary does not flicker


def refine(survey: Survey, asleep: Bools) -> Survey:
    """Found, move, merge, dissolve and split. A community with a node that is `asleep` is not dissolved."""
    criteria, everyone = survey.criteria, np.ones(asleep.size, np.bool_)
    inertia = Inertia(criteria.margin, TO_LEAVE, criteria.min_size)
    may_found, start = True, survey
    for _ in range(MOST_SWEEPS):
        if may_found:
            groups = new_groups(survey, survey.labels == NOWHERE)
            survey, may_found = survey.of(founded(survey.labels, groups)), count_of(groups) > 0
        survey = survey.of(survey.relaxed(everyone, inertia))
        pairs = survey.neighbours
        has_faded = (pairs.affinity > modularity_resolution(survey)) & (pairs.gain < pairs.cost)
        if (chosen := closest_pairs(pairs, has_faded | (pairs.closeness > criteria.merge_above))).any():
            survey = survey.of(merged(survey.labels, pairs.first[chosen], pairs.second[chosen]))
            continue
        kept = _lasts(survey) | (totals(survey.labels[asleep], survey.count) > 0)
        survey = survey.of(
            only(survey.labels, kept := kept & (totals(survey.labels, survey.count) >= criteria.min_size))
        )
        may_found |= not kept.all()
        is_settled = not may_found and start.stands_for(survey) and not _undated_cuts(start).any()
        if not is_settled and (chosen := _undated_cuts(survey)).any():
            survey = survey.of(split(survey, chosen))
        elif not may_found:
            break
    return survey.of(only(survey.labels, totals(survey.labels, survey.count) >= criteria.min_size))


def _undated_cuts(survey: Survey) -> Bools:
    chosen, cuts = survey.parting, survey.halves.separation
    return chosen & (cuts.gain > UNDATED * cuts.cost) if chosen.any() else chosen


def _lasts(survey: Survey) -> Bools:
    model = survey.model
    pays = (model.ties > 0) & (model.gain + survey.criteria.margin > TO_LAST * model.cost)
    return pays & (are_cohesive(model, model.excess_cohesion, TO_LAST) | are_dense(model)) if survey.count else pays
