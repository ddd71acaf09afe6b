"""Finds where the newest segments contradict a partition, and since when.

Spans of several lengths propose merges, splits, births and moves. One scan dates each, on its whole series.
"""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.changes.history import Segments
from graphtide.core.changes.scan import Steps, find_rises
from graphtide.core.changes.series import Flows, flows, ties_towards
from graphtide.core.communities import births, proposals
from graphtide.core.communities.model import count_of, fit
from graphtide.core.communities.separation import mixed_weight
from graphtide.core.communities.survey import Survey
from graphtide.core.graph import NOWHERE, compact, only, per_node, totals


class Changes(NamedTuple):
    """By node. Where nothing changed, both are 0."""

    span: Nodes  # segments since the change
    evidence: Floats

    @classmethod
    def none(cls, nodes: int) -> "Changes":
        return cls(np.zeros(nodes, np.int32), np.zeros(nodes))

    @classmethod
    def of(cls, sets: Nodes, steps: Steps, accepted: Bools) -> "Changes":
        return cls(per_node(steps.span * accepted, sets, 0), per_node(steps.evidence * accepted, sets, 0))

    def over(self, earlier: "Changes") -> "Changes":
        if not self.span.any():
            return earlier
        is_new = self.span > 0
        return Changes(np.where(is_new, self.span, earlier.span), np.where(is_new, self.evidence, earlier.evidence))


class Past(NamedTuple):
    """What a proposal is dated on."""

    segments: Segments
    spans: Nodes  # by node: the segments since it last changed
    dispersion: float  # of the evidence, if events were independent
    threshold: float  # nats that a change needs

    def after(self, changes: Changes) -> "Past":
        return self._replace(spans=np.where(changes.span > 0, changes.span, self.spans)) if changes.span.any() else self

    def lengths(self, sets: Nodes, count: int) -> Nodes:
        """The segments that speak for each set: as many as for its average member."""
        spans = totals(sets, count, self.spans.astype(np.float64)) / np.maximum(totals(sets, count), 1)
        return np.rint(spans).astype(np.int32)

    def mixing_steps(self, sides: Nodes, count: int, rising: bool) -> Steps:
        """Steps in the mixing of the sets 2i and 2i + 1."""
        between, trials = mixing_series(flows(self.segments, sides, 2 * count))
        lengths = self.lengths(sides, 2 * count).reshape(-1, 2).min(axis=1)
        return find_rises(between if rising else trials - between, trials, lengths, self.dispersion)

    def formation_steps(self, sets: Nodes, count: int) -> Steps:
        """Rises in each set's inner ties: as a share of all traffic or of its own, whichever is surer."""
        (volume, inside, _), lengths = flows(self.segments, sets, count), self.lengths(sets, count)
        traffic = np.array([[segment.weight] for segment in self.segments]).repeat(count, axis=1)
        busier, closer = (find_rises(inside / 2, each, lengths, self.dispersion) for each in (traffic, volume / 2))
        both = zip(map(np.asarray, closer), map(np.asarray, busier), strict=True)
        return Steps._make(np.where(closer.evidence > busier.evidence, *columns) for columns in both)


def mixing_series(series: Flows) -> tuple[Floats, Floats]:
    """The weight between two sets, and trials of which it is half when they are fully mixed."""
    return series.between, 2 * mixed_weight(series.between, series.inside[:, ::2], series.inside[:, 1::2])


class Detection(NamedTuple):
    survey: Survey
    changes: Changes
    is_reshaped: bool  # whether communities changed, and not only some of their members


def detect(recent: Survey, past: Past, overfit: float) -> Detection:
    """The partition with the changes that the `recent` graph proposes and the past bears out.

    A boundary that was fitted to the newest segments alone earns about its cost there for nothing. `overfit` is the
    share of the cost that is held against it.
    """
    changes, is_reshaped = Changes.none(recent.labels.size), False
    for stage in (_merges, _splits, _births, _moves):
        if found := stage(recent, past, overfit):
            labels, count = compact(found[0])
            is_reshaped |= stage is not _moves or count != recent.count
            recent, changes, past = recent.of(labels), found[1].over(changes), past.after(found[1])
    return Detection(recent, changes, is_reshaped)


def newborn(before: Nodes, after: Nodes) -> Bools:
    """The communities in `after` whose members were mostly in none `before`."""
    count = count_of(after)
    return 2 * totals(after[before == NOWHERE], count) > totals(after, count)


def date_births(before: Nodes, after: Nodes, past: Past) -> Changes:
    """The onset of each newborn community, however it was found."""
    if not (is_new := newborn(before, after)).any():
        return Changes.none(after.size)
    born = only(after, is_new)
    steps = past.formation_steps(born, int(np.count_nonzero(is_new)))
    return Changes.of(born, steps, steps.evidence > past.threshold)


def sides_of_pairs(survey: Survey, chosen: Bools) -> Nodes:
    """The labels 2i and 2i + 1 for the communities of each chosen pair of neighbours."""
    side = np.full(survey.count, NOWHERE, np.int32)
    first, second = survey.neighbours.first[chosen], survey.neighbours.second[chosen]
    side[first], side[second] = np.arange(2 * first.size).reshape(-1, 2).T
    return per_node(side, survey.labels, NOWHERE)


def sides_of_cuts(survey: Survey, chosen: Bools) -> Nodes:
    """The labels 2i and 2i + 1 for the halves of each chosen community."""
    return only(np.where(survey.network.degree > 0, survey.halves.labels, np.int32(NOWHERE)), chosen.repeat(2))


Found = tuple[Nodes, Changes] | None


def _merges(recent: Survey, past: Past, overfit: float) -> Found:
    pairs, least = recent.neighbours, recent.criteria.merge_above
    chosen = proposals.closest_pairs(
        pairs, (pairs.closeness > least) & (pairs.excess > past.threshold) & pairs.is_mutual
    )
    if not chosen.any():
        return None
    sides = sides_of_pairs(recent, chosen)
    steps = past.mixing_steps(sides, int(np.count_nonzero(chosen)), rising=True)
    chosen[chosen] = accepted = (steps.evidence > past.threshold) & (2 * steps.after > least)
    if not accepted.any():
        return None
    labels = proposals.merged(recent.labels, pairs.first[chosen], pairs.second[chosen])
    return labels, Changes.of(sides >> 1, steps, accepted)


def _splits(recent: Survey, past: Past, overfit: float) -> Found:
    if not (chosen := recent.parting).any():
        return None
    steps = past.mixing_steps(sides_of_cuts(recent, chosen), int(np.count_nonzero(chosen)), rising=False)
    accepted = steps.evidence > past.threshold + overfit * recent.halves.separation.cost[chosen]
    if not accepted.any():
        return None
    changes = Changes.of(only(recent.labels, chosen), steps, accepted)
    chosen[chosen] = accepted
    return proposals.split(recent, chosen), changes


def _births(recent: Survey, past: Past, overfit: float) -> Found:
    astray = np.maximum(recent.preferences.for_own, recent.preferences.for_best) < 0
    groups = births.new_groups(recent, (recent.labels == NOWHERE) | astray)
    if not (count := count_of(groups)):
        return None
    steps = past.formation_steps(groups, count)
    accepted = steps.evidence > past.threshold + overfit * fit(recent.network, groups, count).cost
    if not accepted.any():
        return None
    return proposals.founded(recent.labels, only(groups, accepted)), Changes.of(groups, steps, accepted)


def _moves(recent: Survey, past: Past, overfit: float) -> Found:
    labels, (best, for_best, for_own) = recent.labels, recent.preferences
    may_leave = per_node(totals(labels, recent.count) > recent.criteria.min_size, labels, False)
    leads = np.where(may_leave & (for_best > 0), for_best - for_own, 0.0)
    if not (nodes := np.flatnonzero(_discoveries(leads, recent))).size:
        return None
    steps = find_rises(*ties_towards(past.segments, labels, nodes, best[nodes]), past.spans[nodes], past.dispersion)
    if not (accepted := _discoveries(steps.evidence, recent)).any():
        return None
    movers = np.full(labels.size, NOWHERE, np.int32)
    movers[nodes] = np.arange(nodes.size)
    changes = Changes.of(movers, steps, accepted)
    return np.where(changes.span > 0, best, labels), changes


def _discoveries(evidence: Floats, recent: Survey) -> Bools:
    """By Benjamini and Hochberg's rule, with e^−margin of them false: the more move at once, the less each needs."""
    tests, margin = recent.network.population, recent.criteria.margin
    ranked = -np.sort(-evidence[evidence > margin])
    bars = np.log(tests / np.arange(1, ranked.size + 1)) + margin
    passed = np.flatnonzero(ranked > bars)
    return evidence > (bars[passed[-1]] if passed.size else np.inf)
