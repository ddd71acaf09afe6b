"""Who is where, and how one step changes that: look for changes, forget what came before them, and fit again."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.changes.detection import Changes, Past, detect
from graphtide.core.changes.history import Segments, Weighting
from graphtide.core.changes.recall import recall
from graphtide.core.communities.network import TINY, Network
from graphtide.core.communities.survey import Criteria, Survey
from graphtide.core.graph import NOWHERE
from graphtide.stream.model.selection import RESOLUTION, Setting
from graphtide.stream.model.store import Store
from graphtide.stream.settings import Settings

SPANS = (4.0, 16.0, 64.0)  # in ties a node, over which changes are looked for: abrupt ones show soon, faint ones late
SPAN_LOOKS = 3  # in the length of a span
THRESHOLD = 14.0  # nats for a change, which chance gives once in a million tests; up to twice that in a bursty stream
MARGIN = 3.0  # nats for a new boundary or member, beyond its cost


class Membership(NamedTuple):
    """An entry for each node."""

    labels: Nodes = np.empty(0, np.int32)  # its community, if it is a firm member
    homes: Nodes = np.empty(0, np.int32)  # the same, or the community that it leans to
    onsets: Nodes = np.empty(0, np.int32)  # the window of its last change; earlier ties no longer speak for it
    shares: Floats = np.empty(0)  # of the remembered weight
    missed: Floats = np.empty(0)  # ties that were expected of it since its last

    def grown(self, nodes: int) -> "Membership":
        added, fills = nodes - self.labels.size, (NOWHERE, NOWHERE, 0, 0, 0)
        if not added:
            return self
        columns = zip(map(np.asarray, self), fills, strict=True)
        return Membership._make(np.append(old, np.full(added, fill, old.dtype)) for old, fill in columns)

    def of(self, wanted: Bools) -> "Membership":
        return Membership._make(np.asarray(column)[wanted] for column in self)


class Surveyor(NamedTuple):
    """How segments are weighed and judged, under one setting."""

    weighting: Weighting
    criteria: Criteria

    @classmethod
    def of(cls, setting: Setting, settings: Settings, background: float) -> "Surveyor":
        resolution, margin = setting.value(RESOLUTION) * settings.resolution, MARGIN / settings.sensitivity
        return cls(setting.weighting, Criteria(resolution, settings.min_size, margin, background))

    def survey(self, segments: Segments, onsets: Nodes, labels: Nodes) -> Survey:
        network = Network.of(recall(segments, onsets, self.weighting), onsets.size)
        return Survey(network, labels, self.criteria, seed=segments[0].first_window << 20)


def due_spans(store: Store) -> list[int]:
    """In segments. A span is looked at whenever a part of it is new, so thin steps cost no more than thick ones."""
    newest, spans = store.segments[0].weight, [0]
    for ties_per_node in SPANS:
        period = store.weight_of(ties_per_node) / SPAN_LOOKS + TINY
        span = len(store.covering(ties_per_node))
        if store.traffic // period != (store.traffic - newest) // period and 2 * spans[-1] < span < len(store.segments):
            spans.append(span)
    return spans[1:]


def forgetting(onsets: Nodes, changes: Changes, store: Store) -> Nodes:
    if not changes.span.any():
        return onsets
    firsts = np.array([0, *(segment.first_window for segment in store.segments)], np.int32)
    return np.maximum(onsets, firsts[changes.span])


class Findings(NamedTuple):
    labels: Nodes
    changes: Changes
    surveys: list[Survey]  # of the spans, shortest first
    is_reshaped: bool  # whether communities changed, and not only some of their members


def find_changes(
    store: Store, membership: Membership, newest: Survey, spans: list[int], past: Past, surveyor: Surveyor
) -> Findings:
    labels, onsets, changes, surveys = membership.labels, membership.onsets, Changes.none(membership.labels.size), []
    is_reshaped = False
    for span in spans:
        recent = newest if span == 1 else surveyor.survey(store.segments[:span], onsets, labels)
        survey, found, reshapes = detect(recent, past.after(changes), overfit=1.0)
        labels, onsets, changes = survey.labels, forgetting(onsets, found, store), found.over(changes)
        surveys.append(survey)
        is_reshaped |= reshapes
    return Findings(labels, changes, surveys, is_reshaped)
