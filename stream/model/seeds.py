"""The communities around seeds."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Nodes
from graphtide.core.boundaries import diffusion
from graphtide.core.boundaries.local import Boundary, evolve, measure
from graphtide.core.boundaries.spreading import Local, Sparse
from graphtide.core.communities.network import Network
from graphtide.core.communities.survey import Survey
from graphtide.core.graph import NOWHERE, among, group, totals, united

NOBODY: Nodes = np.empty(0, np.int32)
OUTSIDERS = 100  # that are ranked beside the members
LATELY = 8.0  # ties a node
SAME_ANCHOR = 0.7  # the Jaccard index down to which the last boundary is the start of the next
SURE = 0.7  # the confidence for a boundary that the whole graph does not back: half as much gain again as cost


class SeedCommunity(NamedTuple):
    members: Nodes = NOBODY  # as listed
    reported: Nodes = NOBODY  # as of its last event, which is a claim and so leaves out the fringe
    ranked: Nodes = NOBODY  # the members and the nearest outsiders at its last event, closest first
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


class Surroundings:
    def __init__(
        self, survey: Survey, homes: Nodes, listing: Nodes, rings: dict[str, Nodes], lately: Callable[[], Network]
    ) -> None:
        """`listing` is `homes` without the members that are absent. `lately` gives the last few ties of each node."""
        self.survey, self.homes, self.rings, self.local = survey, homes, rings, Local.of(survey.network)
        self.listed, self.is_absent = group(listing, survey.count), homes != listing
        self.lately = cache(lambda: self.local._replace(network=lately()))


Followed = dict[str, SeedCommunity]
Closeness = Callable[[], Sparse]  # a walk from the seed, which is taken only if it is needed


def are_affected(followed: Followed, seeds: list[Nodes], before: Nodes, after: Nodes) -> bool:
    """Whether the listing has changed for a seed, for a member of its boundary or for its community."""
    has_moved = np.ones(after.size, np.bool_)
    has_moved[: before.size] = before != after[: before.size]
    nodes = np.concatenate([NOBODY, *seeds])
    homes = after[nodes]
    members = np.concatenate([nodes, *(each.members for each in followed.values())])
    return bool(has_moved[members].any() or np.isin(homes[homes != NOWHERE], after[has_moved]).any())


def follow(last: Followed, seeds: dict[str, Nodes], around: Surroundings) -> tuple[Followed, list[SeedMove]]:
    """`seeds` has those of each seed's nodes that are known."""
    survey, followed, moves = around.survey, {}, []
    for name, nodes in seeds.items():
        before, nodes = last.get(name, SeedCommunity()), united(nodes)
        near = cache(partial(diffusion.closeness, around.local, nodes))
        boundary, home = _boundary(nodes, near, before.members, around)
        members = boundary.members
        is_fringe = (around.homes[members] == home) & (survey.labels[members] != home) & (home != NOWHERE)
        rings = tuple(ring for ring, held in around.rings.items() if among(nodes, held).any())
        is_seen = bool(nodes.size) or (name in last and before.is_seen)
        reported = united(members[~is_fringe], nodes) if nodes.size > 1 else members[~is_fringe]
        if name in last and np.array_equal(before.reported, reported) and before[-2:] == (rings, is_seen):
            followed[name] = before._replace(members=members)
            continue
        followed[name] = now = SeedCommunity(members, reported, *_rank(nodes, members, near()), rings, is_seen)
        sure = diffusion.confidence(around.local, reported) if reported.size else 0.0
        moves.append(SeedMove(name, nodes, now, before.reported, 1 - boundary.inner if reported.size else None, sure))
    return followed, moves


def _boundary(nodes: Nodes, near: Closeness, last: Nodes, around: Surroundings) -> tuple[Boundary, int]:
    """The seed's boundary, and the community to which it is anchored, if any."""
    local, home, kept = around.local, NOWHERE, nodes if nodes.size > 1 else NOBODY
    votes = np.bincount(around.homes[nodes] + 1, minlength=2)[1:]
    if kept.size and (rings := [held for held in around.rings.values() if 2 * among(kept, held).sum() > kept.size]):
        return measure(local, united(*rings, kept)), home
    if 2 * votes.max() > nodes.size:
        home = int(votes.argmax())
        anchor = around.listed.members(home)
        kept = united(kept, nodes[among(nodes, anchor)])
    elif (anchor := _own_anchor(nodes, near(), around)).size and _is_alive(anchor, around):
        kept = nodes
    else:
        return measure(local, kept), home
    anchor = united(anchor, kept)
    shared = np.count_nonzero(among(last, anchor))
    start = last if shared > SAME_ANCHOR * (last.size + anchor.size - shared) else anchor
    return evolve(local, start, anchor, kept, around.is_absent, around.survey.rates.dispersion), home


def _own_anchor(nodes: Nodes, near: Sparse, around: Surroundings) -> Nodes:
    """For a seed that no community holds: the set if it stands by itself, or else with what lies nearest."""
    local, network, smallest = around.local, around.survey.network, around.survey.criteria.min_size
    if not near.nodes.size:
        return NOBODY
    if nodes.size > 1 and diffusion.confidence(local, nodes) > SURE:
        return nodes
    members = diffusion.first_boundary(local, nodes, near, smallest)
    # Scattered nodes and all around them would always look like a community.
    is_bound = nodes.size == 1 or measure(local, nodes).inner > 2 * network.degree[nodes].sum() / network.total
    held = totals(around.homes[members], around.survey.count)
    is_one = np.count_nonzero(2 * held > np.diff(around.listed.starts)) < 2  # and not the communities of its members
    is_sure = is_bound and is_one and members.size >= smallest and diffusion.confidence(local, members) > SURE
    return members if is_sure else NOBODY


def _is_alive(members: Nodes, around: Surroundings) -> bool:
    """The memory may be long, and a group in it may have stopped."""
    return 2 * measure(around.lately(), members).inner > measure(around.local, members).inner


def _rank(nodes: Nodes, members: Nodes, near: Sparse) -> tuple[Nodes, Floats]:
    others = united(members[~among(members, nodes)], diffusion.nearest(near, OUTSIDERS, united(members, nodes)))
    closeness = near.at(others)
    order = np.argsort(-closeness, kind="stable")
    strengths = closeness[order] / (closeness.max(initial=0.0) or 1.0)
    return np.concatenate([nodes, others[order]]), np.concatenate([np.ones(nodes.size), strengths])


def renumbered(followed: Followed, new_number: Nodes) -> Followed:
    return {
        name: each._replace(
            members=new_number[each.members], reported=new_number[each.reported], ranked=new_number[each.ranked]
        )
        for name, each in followed.items()
    }
