"""Telling a ring from a community, and from a change in one."""

import numpy as np

from graphtide.core.arrays import Bools, Nodes
from graphtide.core.graph import NOWHERE
from graphtide.core.rings.boundary import LARGEST
from graphtide.core.rings.evidence import LEAST_EXCESS, Fit, pair_count, shape_ties
from graphtide.core.rings.log import Log, among

SAME_MEMBERS = 0.8  # the F1 at which a ring is a community
SILENT = 0.02  # of a community's later traffic
STEPS_BEFORE = 2  # a ring, in which its community is looked at


def home_of(members: Nodes, labels: Nodes) -> Nodes:
    """The nodes of the community that holds most of the members, if one does."""
    votes = np.bincount(labels[members] + 1)
    label = int(votes.argmax()) - 1
    is_held = label != NOWHERE and 2 * votes.max() > members.size
    return np.flatnonzero(labels == label if is_held else ()).astype(np.int32)


def is_community(members: Nodes, labels: Nodes) -> bool:
    home = home_of(members, labels)
    return bool(
        home.size and 2 * np.sum(labels[members] == labels[home[0]]) >= SAME_MEMBERS * (members.size + home.size)
    )


def is_part_of(ring: Fit, log: Log, now: int, has_changed: Bools) -> bool:
    """Whether most of its ties have an end among the nodes of a wider change, who all make new ties."""
    found = shape_ties(log, ring.slots, ring.shape, ring.first, now)[0]
    return bool(2 * np.count_nonzero(has_changed[ring.members][found[:, 1:]].any(axis=1)) > len(found))


def is_community_change(ring: Fit, log: Log, now: int, labels: Nodes) -> bool:
    """Whether its community was silent until it began, or its members deal with the rest of it nearly as much.

    Births, merges and members who change sides all make new ties, and are reported as what they are.
    """
    home, size = home_of(ring.members, labels), ring.slots.size
    if not home.size:
        return False
    others = np.setdiff1d(home, ring.members, assume_unique=True)
    others = others[:: 1 + others.size // (2 * LARGEST)]
    found, ties = among(log, np.concatenate([ring.members, others]), ring.first - STEPS_BEFORE, now)
    entries = log.entries[found[:, 0]]
    ties += np.bincount(entries["step"] - ring.first + STEPS_BEFORE, minlength=ties.size)
    if ties[:STEPS_BEFORE].min() < SILENT * ties[STEPS_BEFORE:].mean():
        return True
    across = (
        (entries["step"] >= ring.first) & (entries["rarity"][:, 0] > 0) & ((found[:, 1] < size) != (found[:, 2] < size))
    )
    return bool(ring.observed * size * others.size < LEAST_EXCESS * across.sum() * pair_count(ring.slots, ring.shape))
