"""Turns what a step found into events, with names in place of numbers."""

import hashlib
import math
from bisect import bisect
from itertools import accumulate
from typing import Any

import numpy as np

from graphtide.core.arrays import Floats, Ints, Nodes
from graphtide.core.changes.history import Segments
from graphtide.core.changes.series import flows
from graphtide.core.communities.survey import Survey
from graphtide.core.graph import NOWHERE, Graph, among, group, totals
from graphtide.core.phases.polarization import polarization_from_totals
from graphtide.stream import events
from graphtide.stream.batch import to_datetime
from graphtide.stream.events import LIST_LIMIT, AnyEvent
from graphtide.stream.model.community_graph import mean_graph
from graphtide.stream.model.forecasts import Forecast
from graphtide.stream.model.lineage import Transition, community_name
from graphtide.stream.model.membership import THRESHOLD
from graphtide.stream.model.names import Names
from graphtide.stream.model.phase_log import phase_name
from graphtide.stream.model.phases import Finding
from graphtide.stream.model.seeds import SeedMove
from graphtide.stream.model.state import Model
from graphtide.stream.model.step import Step
from graphtide.stream.outcome import Window

LEADERS, CORE_LEADERS, TIES_PER_NEWCOMER = 10, 3, 3  # lengths of lists
SPARE_CHARACTERS = 2000  # that a Kafka record has room for when a seed's other lists hold the longest names
MOST_POLARIZED = 1e6  # stands for "no weight between communities at all", which JSON has no number for
PLAIN: dict[str, type[AnyEvent]] = {"birth": events.Birth, "death": events.Death, "resurgence": events.Resurgence}
RESIZES: dict[str, type[AnyEvent]] = {"growth": events.Growth, "contraction": events.Contraction}


class EventBuilder:
    def __init__(self, graph: str, window: Window, number: int, names: Names, shares: Floats) -> None:
        """`number` counts the graph's windows. Lists of nodes begin with those that have the largest `shares`."""
        self._graph, self._window, self._number, self._names, self._shares = graph, window, number, names, shares
        self.events: list[AnyEvent] = []
        self._confidences: dict[int, float] = {}

    def add(self, kind: type[AnyEvent], **fields: Any) -> None:
        key = f"{self._window.start}/{self._number}/{len(self.events)}/{self._graph}"
        self.events.append(
            kind(
                id=hashlib.blake2b(key.encode(), digest_size=12).hexdigest(),
                graph=self._graph,
                window_start=to_datetime(self._window.start),
                time=to_datetime(self._window.end),
                **fields,
            )
        )

    def leading(self, nodes: Nodes, limit: int = LIST_LIMIT) -> Nodes:
        return nodes[np.argsort(-self._shares[nodes], kind="stable")[:limit]]

    def spell(self, nodes: Nodes, limit: int = LIST_LIMIT) -> tuple[str, ...]:
        return self._names.spell(self.leading(nodes, limit))

    def transition(self, transition: Transition, step: Step, before: Model) -> None:
        kind, identity, members, concerned, others, earlier = transition
        if not self._confidences:
            self._confidences = {
                each.id: each.confidence for each in (*before.lineage.living, *step.model.lineage.living)
            }
        fields: dict[str, Any] = {
            "community": community_name(identity),
            "size": members.size,
            "members": self.spell(members, LEADERS),
            "confidence": round(self._confidences[identity], 4),
            **self._grounds(concerned, step),
        }
        if kind == "merge":
            self.add(events.Merge, absorbed=_names_of(others), absorbed_count=len(others), **fields)
        elif kind == "split":
            self.add(events.Split, parts=_names_of((identity, *others)), part_count=len(others) + 1, **fields)
        elif kind in RESIZES:
            self.add(RESIZES[kind], **fields, **self._comings_and_goings(earlier, members))
        else:
            self.add(PLAIN[kind], **fields)

    def _grounds(self, concerned: Nodes, step: Step) -> dict[str, Any]:
        """When the nodes changed, and how surely. Without such a moment, it is only the boundary that was redrawn."""
        spans, evidence = (column[concerned] for column in step.changes)
        dated = spans > 0
        is_dated = 2 * np.count_nonzero(dated) >= dated.size > 0
        span, nats = (int(np.median(spans[dated])), float(np.median(evidence[dated]))) if is_dated else (1, 0.0)
        return {
            "changed_at": to_datetime(min(step.model.store.segments[span - 1].start, self._window.start)),
            "evidence": round(nats, 1),
            "score": round(math.log2(1 + concerned.size) * math.log2(2 + nats / THRESHOLD), 2),
        }

    def forecast(self, forecast: Forecast) -> None:
        self.add(
            events.MergeForecast if forecast.kind == "merge" else events.SplitForecast,
            communities=_names_of(forecast.communities),
            expected_at=to_datetime(forecast.expected_at),
        )

    def seed_move(self, move: SeedMove, survey: Survey) -> None:
        self.add(
            events.SeedChange,
            seed=move.seed,
            found=bool(move.now.reported.size),
            size=move.now.reported.size,
            conductance=None if move.conductance is None else round(max(move.conductance, 0.0), 4),
            confidence=round(move.confidence, 4),
            seen=move.now.is_seen,
            rings=move.now.rings[:LIST_LIMIT],
            closest=_fitting(self._names.spell(move.now.ranked[move.nodes.size :][:LIST_LIMIT])),
            ties=self._ties_that_drew(move, survey.network.graph),
            **self._comings_and_goings(move.before, move.now.reported),
        )

    def _comings_and_goings(self, before: Nodes, after: Nodes) -> dict[str, Any]:
        joined, left = without(after, before), without(before, after)
        return {
            "joined": self.spell(joined),
            "joined_count": joined.size,
            "left": self.spell(left),
            "left_count": left.size,
        }

    def _ties_that_drew(self, move: SeedMove, graph: Graph) -> tuple[events.Tie, ...]:
        """Each listed newcomer's heaviest ties to members, as many as the list has room for."""
        newcomers = self.leading(without(move.now.reported, move.before))
        if not newcomers.size:
            return ()
        owner, ties = graph.ties_of(newcomers)
        inward = among(graph.neighbours[ties], move.now.reported)
        owner, ties = owner[inward], ties[inward]
        ties = ties[np.lexsort((-graph.weights[ties], owner))]
        room = min(TIES_PER_NEWCOMER, LIST_LIMIT // newcomers.size)
        shown = np.arange(owner.size) - np.searchsorted(owner, owner) < room
        sources, targets = self._names.spell(newcomers[owner[shown]]), self._names.spell(graph.neighbours[ties[shown]])
        weights = graph.weights[ties[shown]].astype(np.float64).round(3)
        return tuple(map(events.Tie, sources, targets, weights.tolist()))

    def phase_summary(self, ended: Model, segments: Segments, following: Model) -> None:
        """`segments` are what is stored of the phase that ended."""
        labels, ids, log, next_log = ended.membership.labels, ended.lineage.ids, ended.phases, following.phases
        volume, inside, _ = (column.sum(axis=0) for column in flows(segments, labels, ids.size))
        sizes, members = totals(labels, ids.size).astype(np.int64), group(labels, ids.size)
        polarization = polarization_from_totals(inside, sizes, volume.sum(), int(sizes.sum()))
        polarization = np.minimum(np.nan_to_num(polarization, nan=1.0), MOST_POLARIZED).round(3)
        cores = tuple(
            events.Core(
                community=community_name(ids[label]),
                size=int(sizes[label]),
                members=self.spell(members.members(label), CORE_LEADERS),
                polarization=float(polarization[label]),
            )
            for label in np.argsort(-sizes, kind="stable")[:LIST_LIMIT]
        )
        chosen, mean = mean_graph(segments, labels, next_log.first_window - segments[-1].first_window)
        self.add(
            events.PhaseSummary,
            phase=phase_name(log.number),
            started_at=to_datetime(log.started_at),
            ended_at=to_datetime(next_log.started_at),
            windows=next_log.first_window - log.first_window,
            cores=cores,
            core_count=ids.size,
            polarization=round(float(polarization.mean()), 3) if ids.size else 1.0,
            mean_graph=_heaviest_ties(ids[chosen], mean),
        )

    def phase_change(self, change: Finding, before: Model, after: Model, repeats: int | None) -> None:
        nodes = change.nodes()
        homes = [(side.lineage.ids, side.membership.labels[nodes]) for side in (before, after)]
        ids, counts = np.unique(np.concatenate([ids[at[at != NOWHERE]] for ids, at in homes]), return_counts=True)
        self.add(
            events.PhaseChange,
            phase=phase_name(after.phases.number),
            repeats=None if repeats is None else phase_name(repeats),
            changed_at=to_datetime(after.phases.started_at),
            rank_before=before.last_fit.rank,
            rank_after=after.last_fit.rank,
            change_rank=change.difference.rank,
            strength=round(change.strength, 3),
            threshold=round(change.threshold, 3),
            communities=_names_of(tuple(ids[np.argsort(-counts, kind="stable")])),
            community_count=ids.size,
            nodes=self.spell(nodes),
            node_count=nodes.size,
        )


def _fitting(names: tuple[str, ...]) -> tuple[str, ...]:
    return names[: bisect(list(accumulate(map(len, names))), SPARE_CHARACTERS)]


def _names_of(ids: tuple[int, ...]) -> tuple[str, ...]:
    return tuple(map(community_name, ids[:LIST_LIMIT]))


def _heaviest_ties(ids: Ints, graph: Floats) -> tuple[events.Tie, ...]:
    first, second = np.triu_indices(ids.size, 1)
    weights = graph[first, second].round(3)
    return tuple(
        events.Tie(community_name(ids[first[at]]), community_name(ids[second[at]]), float(weights[at]))
        for at in np.argsort(-weights, kind="stable")[:LIST_LIMIT]
        if weights[at] > 0
    )


def without(nodes: Nodes, members: Nodes) -> Nodes:
    return nodes[~among(nodes, members)]
