"""The communities around seeds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Nodes
from graphtide.core.boundaries import diffusion
from graphtide.core.boundaries.local import Boundary, evolve, measure
from graphtide.core.communities.model import Network
from graphtide.core.communities.survey import Survey
from graphtide.core.graph import NOWHERE

NOBODY: Nodes = np.empty(0, np.int32)
OUTSIDERS = 100  # that are ranked beside the members
LATELY = 8.0  # ties a node
SAME_ANCHOR = 0.7  # the Jaccard index down to which the last boundary is the start of the next
SURE = 0.7  # the confidence for a boundary that the whole graph does not back: half as much gain again as cost


class SeedCommunity(NamedTuple):
    members: Nodes = NOBODY  # as listed
    reported: Nodes = NOBODY  # as of its last event, which is a claim and so leaves out the fringe
    ranked: Nodes = NOBODY  # the members and the nearest outsiders, closest to the seed first
    strengths: Floats = np.empty(0)  # of those, from 1 down
    rings: tuple[str, ...] = ()  # that hold any of the seed's nodes
    is_seen: bool = True

    def mentioned(self) -> tuple[Nodes, Nodes, Nodes]:
        return self.members, self.reported, self.ranked


class SeedMove(NamedTuple):
    seed: str
    nodes: Nodes
    now: SeedCommunity
    before: Nodes
    conductance: float | None
    confidence: float


class Surroundings(NamedTuple):
    survey: Survey
    homes: Nodes  # each node's community
    listing: Nodes  # the same without the members that are absent
    rings: dict[str, Nodes]
    lately: Callable[[], Network]  # the last few ties of each node


Followed = dict[str, SeedCommunity]


def follow(last: Followed, seeds: dict[str, Nodes], around: Surroundings) -> tuple[Followed, list[SeedMove]]:
    """`seeds` has those of each seed's nodes that are known."""
    survey, followed, moves = around.survey, {}, []
    for name, nodes in seeds.items():
        before, nodes = last.get(name, SeedCommunity()), np.unique(nodes)
        near = diffusion.closeness(survey.network, nodes)
        boundary, home = _boundary(nodes, near, before.members, around)
        members = boundary.members
        is_fringe = (around.homes[members] == home) & (survey.labels[members] != home) & (home != NOWHERE)
        rings = tuple(ring for ring, held in around.rings.items() if np.isin(nodes, held).any())
        is_seen = bool(nodes.size) or (name in last and before.is_seen)
        reported = np.union1d(members[~is_fringe], nodes) if nodes.size > 1 else members[~is_fringe]
        followed[name] = now = SeedCommunity(members, reported, *_rank(nodes, members, near), rings, is_seen)
        if name not in last or not np.array_equal(before.reported, reported) or before[-2:] != (rings, is_seen):
            sure = diffusion.confidence(survey.network, reported) if reported.size else 0.0
            moves.append(
                SeedMove(name, nodes, now, before.reported, 1 - boundary.inner if reported.size else None, sure)
            )
    return followed, moves


def _boundary(nodes: Nodes, near: Floats, last: Nodes, around: Surroundings) -> tuple[Boundary, int]:
    """The seed's boundary, and the community to which it is anchored, if any."""
    network, home, kept = around.survey.network, NOWHERE, nodes if nodes.size > 1 else NOBODY
    votes = np.bincount(around.homes[nodes] + 1, minlength=2)[1:]
    if rings := [held for held in around.rings.values() if 2 * np.isin(kept, held).sum() > kept.size]:
        return measure(network, np.union1d(np.concatenate(rings), kept)), home
    if 2 * votes.max() > nodes.size:
        home = int(votes.argmax())
        anchor = np.flatnonzero(around.listing == home).astype(np.int32)
        kept = np.union1d(kept, np.intersect1d(nodes, anchor))
    elif (anchor := _own_anchor(nodes, near, around.survey)).size and _is_alive(anchor, around):
        kept = nodes
    else:
        return measure(network, kept), home
    anchor = np.union1d(anchor, kept)
    shared = np.intersect1d(last, anchor, assume_unique=True).size
    start = last if shared > SAME_ANCHOR * (last.size + anchor.size - shared) else anchor
    is_absent = around.homes != around.listing
    return evolve(network, start, anchor, kept, is_absent, around.survey.rates.dispersion), home


def _own_anchor(nodes: Nodes, near: Floats, survey: Survey) -> Nodes:
    """For a seed that no community holds: the set if it stands by itself, or else with what lies nearest."""
    network, smallest = survey.network, survey.criteria.min_size
    if not near.any():
        return NOBODY
    if nodes.size > 1 and diffusion.confidence(network, nodes) > SURE:
        return nodes
    members = diffusion.first_boundary(network, nodes, near, smallest)
    # Scattered nodes and all around them would always look like a community.
    is_bound = nodes.size == 1 or measure(network, nodes).inner > 2 * network.degree[nodes].sum() / network.total
    return (
        members if is_bound and members.size >= smallest and diffusion.confidence(network, members) > SURE else NOBODY
    )


def _is_alive(members: Nodes, around: Surroundings) -> bool:
    """The memory may be long, and a group in it may have stopped."""
    return 2 * measure(around.lately(), members).inner > measure(around.survey.network, members).inner


def _rank(nodes: Nodes, members: Nodes, near: Floats) -> tuple[Nodes, Floats]:
    others = np.union1d(np.setdiff1d(members, nodes), diffusion.nearest(near, OUTSIDERS, np.union1d(members, nodes)))
    others = others[np.argsort(-near[others], kind="stable")]
    strengths = near[others] / (near[others].max(initial=0.0) or 1.0)
    return np.concatenate([nodes, others]), np.concatenate([np.ones(nodes.size), strengths])


def renumbered(followed: Followed, new_number: Nodes) -> Followed:
    return {
        name: each._replace(
            members=new_number[each.members], reported=new_number[each.reported], ranked=new_number[each.ranked]
        )
        for name, each in followed.items()
    }
