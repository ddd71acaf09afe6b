"""Chains: ties that each happen once, and are known by counts or amounts that few new ties have.

Such a tie is a link. It gains the log of the rarity of its marks, and costs the log of the number of ties among which
it was picked. A chain is a connected set of links, and pays for the name of its first node too.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints, Nodes, Weights
from graphtide.core.pairs import directed_ends
from graphtide.core.rings.boundary import CHAIN, LARGEST, SMALLEST
from graphtide.core.rings.evidence import Fit, lasting_share

MOST_LINKS = 4096  # that are kept; the oldest go
MOST_STARTS = 16  # links of one step from which a chain is looked for
DENSEST = 2  # links for each member. A denser group has one of the other shapes


class Links(NamedTuple):
    """Oldest first, and within a step the strongest last."""

    keys: Ints = np.empty(0, np.int64)
    steps: Ints = np.empty(0, np.int64)
    gains: Floats = np.empty(0)

    def after(self, keys: Ints, marks: Weights, ties: Floats, step: int, oldest: int) -> "Links":
        """With a step's. `marks` are its pairs' rarities in nats. A node has so many `ties` in a chain's time."""
        unusual = np.flatnonzero(marks > 0)
        unusual = unusual[~np.isin(keys[unusual], self.keys)] if unusual.size else unusual
        if not unusual.size:
            return self if not self.steps.size or self.steps[0] >= oldest else self.where(self.steps >= oldest)
        gains = marks[unusual] - np.log1p(np.maximum(*(ties[end] for end in directed_ends(keys[unusual])))) - 1
        order = np.flatnonzero(gains > 0)
        order = order[gains[order].argsort(kind="stable")]
        new = Links(keys[unusual[order]], np.full(order.size, step), gains[order].astype(np.float64))
        both = Links._make(np.concatenate(columns)[-MOST_LINKS:] for columns in zip(self, new, strict=True))
        return both.where(both.steps >= oldest)

    def where(self, is_kept: Bools) -> "Links":
        return Links(self.keys[is_kept], self.steps[is_kept], self.gains[is_kept])

    def among(self, members: Nodes) -> Bools:
        sources, targets = directed_ends(self.keys)
        return np.isin(sources, members) & np.isin(targets, members)

    def chains(self, now: int, population: int) -> Iterator[Fit]:
        """Those that this step's links belong to."""
        first = int(self.steps.searchsorted(now))
        if first in (0, self.steps.size):
            return
        nodes, places = np.unique(directed_ends(self.keys), return_inverse=True)
        ends = places.reshape(2, -1)
        degree, seen = np.bincount(ends.ravel()), np.zeros(nodes.size, np.bool_)
        joins = first + np.flatnonzero(degree[ends[:, first:]].max(axis=0) > 1)
        for link in joins[::-1][:MOST_STARTS].tolist():
            if not seen[ends[0, link]]:
                is_member = _connected(ends, link, nodes.size)
                seen |= is_member
                links, members = self.where(is_member[ends[0]] & is_member[ends[1]]), nodes[is_member]
                if SMALLEST <= members.size <= LARGEST and links.keys.size <= DENSEST * members.size:
                    yield _fit(links, members, population)


def _connected(ends: Ints, link: int, nodes: int) -> Bools:
    """The nodes that a link is connected with, or more than the largest ring has."""
    is_member, size = np.zeros(nodes, np.bool_), 0
    is_member[ends[:, link]] = True
    while size < (size := int(np.count_nonzero(is_member))) <= LARGEST:
        is_member[ends[:, is_member[ends].any(axis=0)]] = True
    return is_member


def _fit(links: Links, members: Nodes, population: int) -> Fit:
    first, gain = links.steps.item(0), float(links.gains.sum()) - math.log(population)
    score = max(gain, 0.0) * lasting_share(np.bincount(links.steps - first, links.gains).astype(np.float64))
    return Fit(2 * members, CHAIN, first, 1.0, gain, score, links.keys.size, float(np.exp(-links.gains).sum()))
