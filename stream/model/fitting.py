"""Fits the partition to the whole memory, and lets rival settings and rival partitions challenge it."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Nodes
from graphtide.core.changes.detection import Changes, Past, date_births, detect, newborn
from graphtide.core.changes.history import DATING, Segments, spans_since
from graphtide.core.communities.births import falls_short
from graphtide.core.communities.model import count_of
from graphtide.core.communities.network import TINY, Network
from graphtide.core.communities.proposals import with_fringe
from graphtide.core.communities.refinement import refine
from graphtide.core.communities.restart import adopt_better, from_nothing
from graphtide.core.communities.survey import Survey
from graphtide.core.graph import NOWHERE, only, overlaps, per_node
from graphtide.stream.model.membership import SPANS, Findings, Surveyor, forgetting
from graphtide.stream.model.selection import (
    AMOUNT_POWER,
    LOOK_BACK,
    RESOLUTION,
    Selection,
    Setting,
    select,
)
from graphtide.stream.model.state import LastFit, Model
from graphtide.stream.model.store import breadth_of
from graphtide.stream.settings import Settings

# With no change found, the memory is fitted again when a share of it is new. That share follows what fits bring.
RENEWED = 1 / 32, 1 / 2  # the least and the most
DRIFT = 0.003  # the share of members that may come or move between two fits
# A fit goes through all remembered ties, so in a large graph it waits until the steps since the last have paid for it.
TIES_PER_STEP, TIES_PER_PAIR = 20_000, 2
RESTART_COST = 6  # in fits
MOST_RESTART_BUDGET = 200_000  # ties, from one fit: in a large graph a new start is also a long stall
LONGEST_RESTART_INTERVAL = 4.0


class Fitted(NamedTuple):
    model: Model
    changes: Changes
    survey: Survey


def memory_of(model: Model, is_lasting: bool) -> Segments:
    """Lasting ties are all in the newest segment, so older ones serve only to date a change."""
    return model.store.covering(0 if is_lasting else model.selection.setting.value(LOOK_BACK))


def is_stale(model: Model, memory: Segments, newest: Network) -> bool:
    newcomers = int(np.count_nonzero((model.membership.shares == 0) & (newest.degree > 0)))
    return (
        model.last_fit.is_overdue
        or newcomers > DRIFT * model.last_fit.population
        or _renewed(model, memory) >= model.last_fit.interval
        or not memory[0].weight
    )


def is_within_budget(model: Model) -> bool:
    stored = sum(each.evidence.size for each in model.store.segments)  # fewer, if the graph has shrunk
    return _budget(model) >= min(model.last_fit.ties, stored)


def _budget(model: Model) -> int:
    return sum(TIES_PER_STEP + TIES_PER_PAIR * each.evidence.size for each in _unfitted(model))


def fit_frontier(model: Model, found: Findings, newest: Survey) -> Model:
    """Until the next fit, only dated moves are made, and newcomers are placed by their first ties."""
    before = model.membership
    homes = np.where(found.changes.span > 0, found.labels, before.homes)
    if (is_new := (before.shares == 0) & (newest.network.degree > 0) & (homes == NOWHERE)).any():
        homes = np.where(is_new, with_fringe(newest.of(found.labels)), homes)
    onsets = forgetting(before.onsets, found.changes, model.store)
    return model._replace(
        membership=before._replace(labels=found.labels, homes=homes, onsets=onsets),
        last_fit=model.last_fit._replace(is_overdue=True),
    )


def fit_memory(
    model: Model, memory: Segments, found: Findings, past: Past, asleep: Bools, settings: Settings
) -> Fitted:
    """The memory is the longest span, and the only one whose proposals need no date to be accepted."""
    store, changes = model.store, found.changes
    surveyor = Surveyor.of(model.selection.setting, settings, model.last_fit.background)
    onsets = forgetting(model.membership.onsets, changes, store)
    survey, more, _ = detect(surveyor.survey(memory, onsets, found.labels), past.after(changes), overfit=0.0)
    if more.span.any():
        changes, onsets = more.over(changes), forgetting(onsets, more, store)
        survey = surveyor.survey(memory, onsets, survey.labels)
    unrefined, survey, last = survey, refine(survey, asleep), model.last_fit
    restarted_at, restart_interval = last.restarted_at, 1.0 if found.is_reshaped else last.restart_interval
    ties, budget = (
        survey.network.edges.weights.size,
        last.restart_budget + min(_budget(model), MOST_RESTART_BUDGET),
    )

    exposure = np.cumsum([0.0, *(segment.weight for segment in memory)])
    by_node = exposure[spans_since(memory, onsets)]
    remembered = (by_node * survey.network.degree).sum() / survey.network.total  # `@` would set BLAS's threads spinning
    overdue = DATING * (store.traffic - restarted_at) / (remembered + TINY)
    if not last.window:  # this fit began from nothing itself
        restarted_at, budget = store.traffic, MOST_RESTART_BUDGET
    elif overdue >= restart_interval and budget >= (cost := int(restart_interval * RESTART_COST * ties)):
        refined, restarted_at, budget = survey, store.traffic, min(budget - cost, MOST_RESTART_BUDGET)
        survey, onsets = _recur(model, memory, _restart(survey, asleep), onsets, asleep, surveyor)
        restart_interval = min(2 * restart_interval, LONGEST_RESTART_INTERVAL) if survey is refined else 1.0

    # A group that one span proposed must still pay for itself once its boundary has settled.
    if (is_unsure := falls_short(survey, newborn(model.membership.labels, survey.labels))).any():
        stands = ~per_node(is_unsure, survey.labels, False)
        changes, survey = (
            Changes(changes.span * stands, changes.evidence * stands),
            survey.of(only(survey.labels, ~is_unsure)),
        )

    network, fit = survey.network, survey.model
    # A node with no tie left keeps its last share, so that its absence still counts.
    shares = np.where(network.degree > 0, network.degree / network.total, model.membership.shares)
    affinity = fit.inside.sum() / (fit.chance.sum() + TINY)
    homes = with_fringe(survey)
    changes = changes.over(date_births(model.membership.labels, homes, past))
    drift = _moved(model.membership.homes, homes) / (network.population + TINY)
    interval = _renewed(model, memory) * DRIFT / (drift + TINY)
    ranked = unrefined if unrefined.stands_for(survey) else survey
    last_fit = LastFit(
        interval=max(min(interval, 2 * last.interval, RENEWED[1]), RENEWED[0]),
        window=memory[0].first_window,
        restarted_at=restarted_at,
        population=network.population,
        rank=max(survey.count + int(np.count_nonzero(ranked.parting)), min(network.population, 1)),
        background=fit.background if survey.count > 1 else np.inf,
        contrast=float(1 - fit.background / max(affinity, fit.background)) if survey.count else 1.0,
        ties=ties,
        restart_interval=restart_interval,
        restart_budget=budget,
    )
    fitted = model._replace(
        store=store._replace(breadth=breadth_of(network.degree)),
        membership=model.membership._replace(labels=survey.labels, homes=homes, onsets=onsets, shares=shares),
        selection=_select(model, 2 * ties, settings),
        last_fit=last_fit,
    )
    return Fitted(fitted, changes, survey)


def _renewed(model: Model, memory: Segments) -> float:
    return sum(each.weight for each in _unfitted(model)) / (sum(each.weight for each in memory) + TINY)


def _unfitted(model: Model) -> Segments:
    return [segment for segment in model.store.segments if segment.first_window > model.last_fit.window]


def _moved(before: Nodes, after: Nodes) -> int:
    """The nodes that are not with most of those that they were with."""
    _, second, shared = overlaps(before, after)
    staying = np.zeros(count_of(after), np.int64)
    np.maximum.at(staying, second, shared)
    return int(np.count_nonzero(after != NOWHERE) - staying.sum())


def _restart(survey: Survey, asleep: Bools) -> Survey:
    labels, adopted = adopt_better(survey, from_nothing(survey), np.ones(asleep.size, np.bool_))
    return refine(survey.of(labels), asleep) if adopted.any() else survey


def _recur(
    model: Model, memory: Segments, survey: Survey, onsets: Nodes, asleep: Bools, surveyor: Surveyor
) -> tuple[Survey, Nodes]:
    """Where a change has passed, such as a lunch break, the ties before it speak for their nodes again."""
    has_forgotten = onsets > memory[-1].first_window
    if np.count_nonzero(has_forgotten) < surveyor.criteria.min_size:
        return survey, onsets
    never = np.zeros_like(onsets)
    earlier = from_nothing(surveyor.survey(memory, never, survey.labels))
    lately = surveyor.survey(model.store.covering(SPANS[1]), onsets, survey.labels)
    labels, adopted = adopt_better(lately, earlier, has_forgotten)
    if not adopted.any():
        return survey, onsets
    onsets = np.where(adopted, never, onsets)
    return refine(surveyor.survey(memory, onsets, labels), asleep), onsets


def _select(model: Model, ties: int, settings: Settings) -> Selection:
    """Rivals start from the last fit, and are scored on the segments that have come since."""
    membership, setting, held_out = model.membership, model.selection.setting, _unfitted(model)
    earlier = model.store._replace(segments=model.store.segments[len(held_out) :])
    if not (held_out and earlier.segments):
        return model.selection

    (_, counts, amounts), typical = earlier.segments[0].pairs, earlier.segments[0].typical_amount
    has_amounts = bool((np.abs(amounts / counts - typical) > 1e-5 * typical).any())

    def refit(rival: Setting) -> Nodes:
        survey = Surveyor.of(rival, settings, model.last_fit.background).survey(
            earlier.covering(rival.value(LOOK_BACK)), membership.onsets, membership.labels
        )
        survey = refine(survey, nobody := np.zeros(membership.labels.size, np.bool_))
        return with_fringe(_restart(survey, nobody))

    def differs(ladder: int, rival: Setting) -> bool:
        if ladder == LOOK_BACK:
            return len(earlier.covering(rival.value(LOOK_BACK))) != len(earlier.covering(setting.value(LOOK_BACK)))
        if ladder == AMOUNT_POWER:
            return has_amounts
        return ladder != RESOLUTION or settings.resolution == 1  # learning would undo what the user asked for

    return select(model.selection, held_out, ties, refit, differs, finds_nothing=not model.lineage.living)
