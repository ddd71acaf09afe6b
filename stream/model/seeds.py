"""The communities around seeds."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Nodes
from graphtide.core.communities.survey import Survey
from graphtide.core.graph import NOWHERE, group

NOBODY: Nodes = np.empty(0, np.int32)


class SeedCommunity(NamedTuple):
    members: Nodes = NOBODY  # as listed
    reported: Nodes = NOBODY  # as of its last event, which is a claim and so leaves out the fringe


class SeedMove(NamedTuple):
    seed: str
    members: Nodes
    before: Nodes
    conductance: float | None
    confidence: float


Followed = dict[str, SeedCommunity]


def follow(
    last: Followed, seeds: dict[str, Nodes], survey: Survey, homes: Nodes, listing: Nodes
) -> tuple[Followed, list[SeedMove]]:
    """`homes` are the nodes' communities, and `listing` the same without the members that are absent."""
    listed = group(listing, survey.count)
    firm = group(np.where(listing == NOWHERE, listing, survey.labels), survey.count)
    cohesion, confidence = survey.model.cohesion, survey.model.confidence
    followed, moves = {}, []
    for name, nodes in seeds.items():
        votes = Counter(label for label in homes[nodes[survey.network.degree[nodes] > 0]].tolist() if label != NOWHERE)
        chosen = [label for label, count in votes.items() if 2 * count > max(votes.values())]
        followed[name] = now = SeedCommunity(listed.union(chosen), firm.union(chosen)) if chosen else SeedCommunity()
        if name not in last or not np.array_equal(last[name].reported, now.reported):
            sure = sum(confidence[label] * votes[label] for label in chosen) / max(nodes.size, 1)
            conductance = float(1 - cohesion[chosen].mean()) if chosen else None
            moves.append(
                SeedMove(name, now.reported, last.get(name, SeedCommunity()).reported, conductance, float(sure))
            )
    return followed, moves


def renumbered(followed: Followed, new_number: Nodes) -> Followed:
    return {name: SeedCommunity(*(new_number[nodes] for nodes in each)) for name, each in followed.items()}
