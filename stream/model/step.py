"""One step, from model to model: hear, detect, fit, match, forecast and judge the phase."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Nodes
from graphtide.core.changes.detection import Changes, Past
from graphtide.core.changes.history import Segment, spans_since
from graphtide.core.changes.series import flows
from graphtide.core.communities.network import TINY
from graphtide.core.communities.survey import Survey
from graphtide.core.graph import NOWHERE, compact, per_node, totals
from graphtide.core.pairs import mark_ends
from graphtide.stream.model.activity import GONE, Clock, find_endings
from graphtide.stream.model.fitting import fit_frontier, fit_memory, is_stale, is_within_budget, memory_of
from graphtide.stream.model.forecasts import Forecast, find_forecasts
from graphtide.stream.model.lineage import Community, Transition, succeed
from graphtide.stream.model.membership import SPANS, THRESHOLD, Findings, Surveyor, due_spans, find_changes
from graphtide.stream.model.phases import Comparison, Verdict, judge
from graphtide.stream.model.quantiles import with_value
from graphtide.stream.model.state import Model
from graphtide.stream.settings import Settings


class Step(NamedTuple):
    model: Model
    listing: Nodes
    changes: Changes
    transitions: list[Transition]
    forecasts: list[Forecast]
    verdict: Verdict
    survey: Survey | None  # of the whole memory, if that was fitted again


def step(model: Model, late: Segment, end: int, settings: Settings, is_lasting: bool, must_fit: bool) -> Step:
    """Take the store's newest segment, which ends at `end`. `late` has what came for earlier ones meanwhile."""
    store, before, setting = model.store, model.membership, model.selection.setting
    surveyor = Surveyor.of(setting, settings, model.last_fit.background)
    newest = surveyor.survey(store.segments[:1], np.zeros_like(before.onsets), before.labels)
    unit = float(np.square(store.segments[0].evidence, dtype=np.float64).sum() + TINY) / (
        store.segments[0].weight + TINY
    )
    threshold = THRESHOLD * max(2 * model.detector.burstiness, 1.0) / settings.sensitivity
    past = Past(store.segments, spans_since(store.segments, before.onsets), unit * newest.rates.dispersion, threshold)
    clock = Clock(store.traffic - store.segments[0].weight, store.traffic)
    model, spans = _hear(model, newest, late, unit, clock, is_lasting), due_spans(store)

    found = _with_endings(find_changes(store, before, newest, spans, past, surveyor), model, past)
    changes, survey, memory = found.changes, None, memory_of(model, is_lasting)
    is_due = changes.span.any() or is_stale(model, memory, newest.network)
    if must_fit or found.is_reshaped or (is_due and is_within_budget(model)):
        is_silent = np.array(
            [each.activity.heard_at < clock.now and not is_lasting for each in model.lineage.living], np.bool_
        )
        asleep = per_node(is_silent, before.labels, False)
        model, found = _without_departed(model, found)
        model, changes, survey = fit_memory(model, memory, found, past, asleep, settings)
    elif is_due:
        model = fit_frontier(model, found, newest)

    after, listing = model.membership.labels, model.listing(settings.min_size)
    lineage, transitions = succeed(model.lineage, before.labels, after, listing, changes.span > 0, clock)
    if survey:
        survey = survey.of(after)
        lineage = lineage.with_fit(survey.model)
    reshaped = {each for told in transitions if not told.is_resize for each in (told.community, *told.others)}
    standing = [each for each in model.forecasts if each.expires_at > end and reshaped.isdisjoint(each.communities)]
    forecasts: list[Forecast] = []
    for recent in () if reshaped else found.surveys:
        present = recent.of(after)
        for forecast in find_forecasts(recent if recent.stands_for(present) else present, lineage.ids, past, end):
            if all(forecast.communities != other.communities for other in standing + forecasts):
                forecasts.append(forecast)

    length = sum(segment.first_window >= model.phases.first_window for segment in store.segments)
    comparison = Comparison(past, length, model.last_fit.contrast, store.weight_of(1))
    brief = [span for span in spans if span <= len(store.covering(SPANS[1]))]  # longer ones would add up drift
    detector, verdict = judge(model.detector, comparison, brief, before.labels, after, changes, settings.sensitivity)
    model = model._replace(lineage=lineage, detector=detector, forecasts=(*standing, *forecasts))
    return Step(model, listing, changes, transitions, forecasts, verdict, survey)


def _hear(model: Model, newest: Survey, late: Segment, unit: float, clock: Clock, is_lasting: bool) -> Model:
    """Note who has taken part since the last step. `unit` is the evidence of a typical tie."""
    membership, segment, living = model.membership, model.store.segments[0], model.lineage.living
    series = flows([segment, late], membership.labels, len(living))
    volume, is_behind = series.volume.sum(axis=0), series.inside[1] > series.inside[0]
    inner = series.inside.sum(axis=0)
    if is_lasting:  # every tie is at hand, and a few stray ones do not hold a community together
        inner[2 * inner < unit * totals(membership.labels, len(living))] = 0
    heard = zip(living, inner.tolist(), volume.tolist(), is_behind.tolist(), strict=True)
    living = tuple(
        Community(each.id, each.members, each.activity.after(inside, ends, behind, clock), each.confidence)
        for each, inside, ends, behind in heard
    )
    # A member is expected to keep its share of its community's ties, so it is not absent while that is inactive.
    pace = volume / unit / (totals(membership.labels, len(living), membership.shares) + TINY)
    is_active = newest.network.degree > 0
    mark_ends(late.pairs.keys, is_active)
    missed = np.where(is_active, 0.0, membership.missed + membership.shares * per_node(pace, membership.homes, 0.0))
    return model._replace(
        membership=membership._replace(missed=missed),
        lineage=model.lineage._replace(living=living),
        absences=with_value(model.absences, membership.missed.max(initial=0.0, where=is_active)),
    )


def _with_endings(found: Findings, model: Model, past: Past) -> Findings:
    labels = model.membership.labels
    endings = find_endings([each.activity for each in model.lineage.living], labels, past, model.store.traffic)
    if not endings.span.any():
        return found
    is_unexplained = found.changes.span == 0  # a community that has merged is silent by itself
    ended = Changes(*(per_node(column, labels, 0) * is_unexplained for column in endings))
    labels = compact(np.where(ended.span > 0, np.int32(NOWHERE), found.labels))[0]
    return found._replace(labels=labels, changes=found.changes.over(ended), is_reshaped=True)


def _without_departed(model: Model, found: Findings) -> tuple[Model, Findings]:
    """Those who left long ago are forgotten, or they would make a community of their own with their contemporaries."""
    has_left = (model.absence() > GONE) & (found.labels != NOWHERE)
    if not has_left.any():
        return model, found
    onsets = np.where(has_left, model.store.segments[0].first_window, model.membership.onsets)
    labels = compact(np.where(has_left, np.int32(NOWHERE), found.labels))[0]
    return model._replace(membership=model.membership._replace(onsets=onsets)), found._replace(labels=labels)
