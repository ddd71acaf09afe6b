"""Turns what was found in a window into events, with names in place of numbers."""

import hashlib
from typing import Any

import numpy as np

from graphtide.core.arrays import Bools, Ends, Floats, Nodes
from graphtide.core.boundaries.evidence import Evidence
from graphtide.stream import events
from graphtide.stream.batch import to_datetime
from graphtide.stream.events import LIST_LIMIT, AnyEvent
from graphtide.stream.model.course import Prediction
from graphtide.stream.model.lineage import Transition, community_name
from graphtide.stream.model.names import Names
from graphtide.stream.model.seeds import SeedMove
from graphtide.stream.outcome import Window

LEADERS = 10
TIES_PER_NEWCOMER = 3
PLAIN: dict[str, type[AnyEvent]] = {"birth": events.Birth, "death": events.Death, "resurgence": events.Resurgence}
RESIZES: dict[str, type[AnyEvent]] = {"growth": events.Growth, "contraction": events.Contraction}


class Narrator:
    def __init__(self, graph: str, window: Window, names: Names, inside: Floats, usual: Floats) -> None:
        """Lists begin with the nodes that have most weight `inside` their community, then the `usual`ly busiest."""
        self.graph, self.window, self.names, self.inside, self.usual = graph, window, names, inside, usual
        self.events: list[AnyEvent] = []

    def tell(self, kind: type[AnyEvent], **fields: Any) -> None:
        key = f"{self.window.start}/{len(self.events)}/{self.graph}"
        self.events.append(
            kind(
                id=hashlib.blake2b(key.encode(), digest_size=12).hexdigest(),
                graph=self.graph,
                window_start=to_datetime(self.window.start),
                time=to_datetime(self.window.end),
                **fields,
            )
        )

    def leading(self, nodes: Nodes, limit: int = LIST_LIMIT) -> Nodes:
        return nodes[np.argsort(-self.inside[nodes] - self.usual[nodes], kind="stable")[:limit]]

    def spell(self, nodes: Nodes, limit: int = LIST_LIMIT) -> tuple[str, ...]:
        return self.names.spell(self.leading(nodes, limit))

    def transition(self, transition: Transition) -> None:
        kind, identity, members, others, before = transition
        fields: dict[str, Any] = {
            "community": community_name(identity),
            "size": members.size,
            "members": self.spell(members, LEADERS),
        }
        if kind == "merge":
            self.tell(
                events.Merge,
                absorbed=tuple(map(community_name, others[:LIST_LIMIT])),
                absorbed_count=len(others),
                **fields,
            )
        elif kind == "split":
            self.tell(
                events.Split,
                parts=tuple(map(community_name, (identity, *others)[:LIST_LIMIT])),
                part_count=len(others) + 1,
                **fields,
            )
        elif kind in RESIZES:
            self.tell(RESIZES[kind], **fields, **self._comings_and_goings(before, members))
        else:
            self.tell(PLAIN[kind], **fields)

    def forecast(self, prediction: Prediction) -> None:
        self.tell(
            events.MergeForecast if prediction.kind == "merge" else events.SplitForecast,
            communities=tuple(map(community_name, prediction.communities)),
            expected_at=to_datetime(self.window.end + prediction.ahead * (self.window.end - self.window.start)),
        )

    def seed_move(self, move: SeedMove, evidence: Evidence) -> None:
        self.tell(
            events.SeedChange,
            seed=move.seed,
            found=bool(move.circle.members.size),
            size=move.circle.members.size,
            conductance=None if move.circle.conductance is None else round(max(move.circle.conductance, 0.0), 4),
            confidence=round(move.circle.confidence, 4),
            ties=self._ties_that_drew(move, evidence),
            **self._comings_and_goings(move.before, move.circle.members),
        )

    def _comings_and_goings(self, before: Nodes, after: Nodes) -> dict[str, Any]:
        joined, left = without(after, before), without(before, after)
        return {
            "joined": self.spell(joined),
            "joined_count": joined.size,
            "left": self.spell(left),
            "left_count": left.size,
        }

    def _ties_that_drew(self, move: SeedMove, evidence: Evidence) -> tuple[events.Tie, ...]:
        """Each listed newcomer's heaviest ties to members, as many as the list has room for."""
        newcomers = self.leading(without(move.circle.members, move.before))
        if not newcomers.size:
            return ()
        _, neighbours, weights = evidence.graph
        owner, ties = evidence.graph.ties_of(newcomers)
        inward = among(neighbours[ties], move.circle.members)
        owner, ties = owner[inward], ties[inward]
        ties = ties[np.lexsort((-weights[ties], owner))]
        shown = np.arange(owner.size) - np.searchsorted(owner, owner) < min(
            TIES_PER_NEWCOMER, LIST_LIMIT // newcomers.size
        )
        sources, targets = self.names.spell(newcomers[owner[shown]]), self.names.spell(neighbours[ties[shown]])
        return tuple(map(events.Tie, sources, targets, weights[ties[shown]].astype(np.float64).round(3).tolist()))


def among(nodes: Nodes | Ends, members: Nodes) -> Bools:
    """Which of the nodes are among the members, which are in rising order."""
    return np.append(members, -1)[np.searchsorted(members, nodes)] == nodes  # type: ignore[no-any-return]


def without(nodes: Nodes, members: Nodes) -> Nodes:
    return nodes[~among(nodes, members)]
