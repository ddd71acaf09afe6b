"""Merging, splitting and founding communities, and all of these in turn until a partition fits its graph."""

import math

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.communities.louvain import louvain
from graphtide.core.communities.model import TINY, Fit, Network, count_of, divergence, fit
from graphtide.core.communities.moves import MOST_SWEEPS, Inertia
from graphtide.core.communities.separation import Separation
from graphtide.core.communities.survey import Survey
from graphtide.core.graph import NOWHERE, only, per_node, totals

TO_LAST = 0.5  # of its naming cost, which a boundary must go on gaining to be kept
UNDATED = 2.0  # times its cost that a cut must gain where no change speaks for it: cliques of friends gain less
TO_LEAVE = 1.0  # nats, so that a node on a boundary does not flicker
LOOSE = 1.5  # times its cost that a new community must gain if it is not cohesive: a few heavy ties gain less
ALIKE = 0.05  # of a community's members
LEAST_TIES = 1.25  # per member of a new community that is no clique: stars and trees are no communities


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
        has_faded = (pairs.affinity > _resolution(survey)) & (pairs.gain < pairs.cost)
        if (chosen := closest_pairs(pairs, has_faded | (pairs.closeness > criteria.merge_above))).any():
            survey = survey.of(merged(survey.labels, pairs.first[chosen], pairs.second[chosen]))
            continue
        kept = _lasts(survey) | (totals(survey.labels[asleep], survey.count) > 0)
        survey = survey.of(
            only(survey.labels, kept := kept & (totals(survey.labels, survey.count) >= criteria.min_size))
        )
        may_found |= not kept.all()
        if not may_found and _is_like(survey, start) and not start.parting.any():
            break
        chosen, cuts = survey.parting, survey.halves.separation
        if chosen.any() and (chosen := chosen & (cuts.gain > UNDATED * cuts.cost)).any():
            survey = survey.of(split(survey, chosen))
        elif not may_found:
            break
    return survey.of(only(survey.labels, totals(survey.labels, survey.count) >= criteria.min_size))


def _is_like(survey: Survey, other: Survey) -> bool:
    """Whether no community differs by enough members to have another rank."""
    moved = np.concatenate([side.labels[survey.labels != other.labels] for side in (survey, other)])
    return survey.count == other.count and bool((totals(moved, survey.count) <= ALIKE * survey.model.size).all())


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


def new_groups(survey: Survey, among: Bools) -> Nodes:
    """Labels from 0 for the communities that the nodes `among` form by themselves, and NOWHERE for all other nodes."""
    network, criteria = survey.network, survey.criteria
    among, nobody = among & (network.degree > 0), np.full(among.size, NOWHERE, np.int32)
    if np.count_nonzero(among) < criteria.min_size:
        return nobody
    groups = louvain(network, among, _resolution(survey))
    for _ in range(0 if survey.count else 2):  # with no community to learn the resolution from, the guesses teach it
        groups = louvain(network, among, _resolution(survey.of(groups)))
    groups = only(groups, totals(groups, count_of(groups)) >= criteria.min_size)
    if not count_of(groups):
        return nobody
    both = survey.of(np.where(groups == NOWHERE, np.where(among, nobody, survey.labels), groups + survey.count))
    for _ in range(MOST_SWEEPS):  # the pieces of one community may each be too faint
        pairs, is_faint = both.neighbours, both.model.gain < both.model.cost + criteria.margin
        is_one = (is_faint[pairs.first] | is_faint[pairs.second]) & (pairs.gain < np.minimum(pairs.cost, pairs.excess))
        chosen = closest_pairs(
            pairs, (pairs.first >= survey.count) & (is_one | (pairs.closeness > criteria.merge_above))
        )
        if not chosen.any():
            break
        both = both.of(merged(both.labels, pairs.first[chosen], pairs.second[chosen]))
    groups = np.maximum(both.relaxed(among, Inertia()) - survey.count, NOWHERE)
    model = fit(network, groups, count_of(groups))
    has_cycles = model.ties >= np.minimum(LEAST_TIES, (model.size - 1) / 2) * model.size
    is_real = (model.size >= criteria.min_size) & has_cycles & (model.gain > model.cost + criteria.margin)
    if is_real.any():
        cohesions = np.append(survey.model.excess_cohesion, model.excess_cohesion[is_real])
        is_cohesive = is_real & _is_cohesive(model, cohesions, 1.0)
        if (is_loose := is_real & ~is_cohesive & _is_dense(model)).any():
            rest = among & ~per_node(is_cohesive, groups, False)
            is_loose &= _gain_over(network, model, rest) > model.cost + criteria.margin
        is_real = is_cohesive | is_loose
    return only(groups, is_real)


def falls_short(survey: Survey, is_new: Bools) -> Bools:
    """The new communities that do not gain their cost. A loose one is held against all who are in no cohesive one."""
    if not is_new.any():
        return is_new
    model = survey.model
    is_cohesive = _is_cohesive(model, model.excess_cohesion, 1.0)
    among_the_rest = _gain_over(survey.network, model, ~per_node(is_cohesive, survey.labels, False))
    return is_new & (np.where(is_cohesive, model.gain, among_the_rest / LOOSE) < model.cost)


def _gain_over(network: Network, model: Fit, rest: Bools) -> Floats:
    """Each group's gain if chance were the affinity of all other pairs of the `rest`, of which it is a part."""
    whole = fit(network, np.where(rest, 0, NOWHERE).astype(np.int32), 1)
    usual = (whole.inside - model.inside + model.dispersion) / np.maximum(
        whole.chance - model.chance + model.dispersion, TINY
    )
    loose = model.chance * np.maximum(usual, 1.0) / (model.volume + TINY)
    surprise = np.array(
        [divergence(*shares) * (shares[0] > shares[1]) for shares in zip(model.cohesion, loose, strict=True)]
    )
    gain: Floats = model.volume / 2 * surprise / model.dispersion
    return gain


def _lasts(survey: Survey) -> Bools:
    model = survey.model
    pays = (model.ties > 0) & (model.gain + survey.criteria.margin > TO_LAST * model.cost)
    return pays & (_is_cohesive(model, model.excess_cohesion, TO_LAST) | _is_dense(model)) if survey.count else pays


def _is_cohesive(model: Fit, cohesions: Floats, strictness: float) -> Bools:
    """Those whom no community talks to are left with each other, and in time that is significant. They are none."""
    is_cohesive: Bools = 2 * model.excess_cohesion >= strictness * np.median(cohesions)
    return is_cohesive


def _is_dense(model: Fit) -> Bools:
    return model.inside >= 3 * model.chance


def _resolution(survey: Survey) -> float:
    """The γ at which modularity is the likelihood of the fitted model (Newman 2016), shifted by the resolution."""
    model, resolution = survey.model, survey.criteria.resolution
    affinity, background = model.inside.sum() / (model.chance.sum() + TINY), model.background
    if affinity < 1.001 * background:
        return 1.0
    # A partition that barely pays for itself is mostly fitted to noise, and so overstates the affinity.
    sure = max(1 - model.cost.sum() / (model.gain.sum() + TINY), 0.0)
    above = max((affinity - background) / math.log(affinity / background), 1.0) - background
    below = max(affinity - background - above, 0.0)
    gamma = background + (above + below) * above * resolution / (above * resolution + below + TINY)
    return min(gamma, 1 + sure * (gamma - 1))
