"""Groups among the nodes that are in no community, and whether they are real."""

import math
import statistics

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.communities.louvain import Louvain
from graphtide.core.communities.model import Fit, count_of, divergence, fit
from graphtide.core.communities.moves import MOST_SWEEPS, Inertia
from graphtide.core.communities.network import TINY, Network
from graphtide.core.communities.proposals import closest_pairs, merged
from graphtide.core.communities.survey import Survey
from graphtide.core.graph import NOWHERE, only, per_node, totals

LOOSE = 1.5  # times its cost that a new community must gain if it is not cohesive: a few heavy ties gain less
BARELY = 2.0  # times its cost, below which a new community must be more than a crowd around a core
LEAST_TIES = 1.25  # per member of a new community that is no clique: stars and trees are no communities


def new_groups(survey: Survey, among: Bools) -> Nodes:
    """Labels from 0 for the communities that the nodes `among` form by themselves, and NOWHERE for all other nodes."""
    network, criteria = survey.network, survey.criteria
    among, nobody = among & (network.degree > 0), np.full(among.size, NOWHERE, np.int32)
    if np.count_nonzero(among) < criteria.min_size:
        return nobody
    louvain = Louvain(network, among)
    groups = louvain.groups(modularity_resolution(survey))
    for _ in range(0 if survey.count else 2):  # with no community to learn the resolution from, the guesses teach it
        groups = louvain.groups(modularity_resolution(survey.of(groups)))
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
        is_cohesive = is_real & are_cohesive(model, cohesions, 1.0)
        if (is_loose := is_real & ~is_cohesive & are_dense(model)).any():
            rest = among & ~per_node(is_cohesive, groups, False)
            is_loose &= _gain_over(network, model, rest) > model.cost + criteria.margin
        is_real = is_cohesive | is_loose
    return only(groups, is_real)


def falls_short(survey: Survey, is_new: Bools) -> Bools:
    """The new communities that do not gain their cost. A loose one is held against all who are in no cohesive one."""
    if not is_new.any():
        return is_new
    model = survey.model
    is_cohesive = are_cohesive(model, model.excess_cohesion, 1.0)
    among_the_rest = _gain_over(survey.network, model, ~per_node(is_cohesive, survey.labels, False))
    is_short = is_new & (np.where(is_cohesive, model.gain, among_the_rest / LOOSE) < model.cost)
    return is_short | _rests_on_a_core(survey, is_new & ~is_short & (model.gain < BARELY * model.cost))


def _rests_on_a_core(survey: Survey, is_open: Bools) -> Bools:
    """Whether some of its busier members pay more than all. A tight core lends its gain to any crowd around it."""
    part, cores, min_size = survey.model, survey.labels, survey.criteria.min_size
    worth, rests = part.gain - part.cost, np.zeros(survey.count, np.bool_)
    while (is_open := is_open & ~rests & (part.size > min_size)).any():
        mean = np.where(is_open, (1 + 1e-6) * part.inside / (part.size + TINY), np.inf)
        cores = np.where(part.inside_by_node > per_node(mean, cores, np.inf), cores, np.int32(NOWHERE))
        part = fit(survey.network, cores, survey.count)
        rests |= is_open & (part.gain - part.cost > worth + survey.criteria.margin)
    return rests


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


def are_cohesive(model: Fit, cohesions: Floats, strictness: float) -> Bools:
    """Those whom no community talks to are left with each other, and in time that is significant. They are none."""
    is_cohesive: Bools = 2 * model.excess_cohesion >= strictness * statistics.median(cohesions.tolist())
    return is_cohesive


def are_dense(model: Fit) -> Bools:
    return model.inside >= 3 * model.chance


def modularity_resolution(survey: Survey) -> float:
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
