"""Who is where, as it is published."""

from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import polars as pl

from graphtide.core.arrays import Bools, Ints, Nodes
from graphtide.core.graph import NOWHERE, group, totals
from graphtide.stream.model.lineage import community_name

_NOBODY: Nodes = np.empty(0, np.int32)


class Moves(NamedTuple):
    """An entry for each node that joined or left a community, a ring or a seed's community."""

    nodes: Nodes
    communities: list[str]
    joined: list[bool]


class Listing(NamedTuple):
    """It holds no ties, so one can be kept for every window."""

    names: pl.Series
    labels: Nodes  # each node's place in `ids`
    ids: Ints
    confidence: tuple[float, ...]
    overlapping: dict[str, Nodes]  # seeds' communities and rings, by their listed names

    def memberships(self) -> pl.DataFrame:
        members = group(self.labels, self.ids.size)
        titles = [*map(community_name, self.ids.tolist()), *self.overlapping]
        sizes = np.append(np.diff(members.starts), [nodes.size for nodes in self.overlapping.values()]).astype(np.int64)
        community = pl.Series(titles, dtype=pl.String).gather(np.repeat(np.arange(sizes.size), sizes))
        nodes = np.concatenate([members.nodes, *self.overlapping.values()])
        return pl.DataFrame({"node": self.names.rechunk().gather(nodes), "community": community})

    def communities(self) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "community": list(map(community_name, self.ids.tolist())),
                "size": totals(self.labels, self.ids.size).astype(np.int64),
                "confidence": [round(each, 4) for each in self.confidence],
            },
            schema={"community": pl.String, "size": pl.Int64, "confidence": pl.Float64},
        )

    def label_of(self, community: str) -> int | None:
        number = community.removeprefix("c")
        is_id = number.isascii() and number.isdigit() and len(number) < 18 and community_name(int(number)) == community
        return next(iter(np.flatnonzero(self.ids == int(number)).tolist()), None) if is_id else None

    def is_in(self, community: str) -> Bools | None:
        """By name. None if there is no such community, ring or seed now."""
        is_member = np.zeros(len(self.names), np.bool_)
        if (label := self.label_of(community)) is not None:
            is_member[: self.labels.size] = self.labels == label
        elif community in self.overlapping:
            is_member[self.overlapping[community]] = True
        else:
            return None
        return is_member

    def places_of(self, is_wanted: Bools) -> dict[str, list[str]]:
        """Where each of these nodes is listed, its community first."""
        nodes = np.flatnonzero(is_wanted)
        labels = self.labels[nodes[: nodes.searchsorted(self.labels.size)]].tolist()  # newcomers have none yet
        places = {
            node: [] if label == NOWHERE else [community_name(self.ids[label])]
            for node, label in zip_longest(nodes.tolist(), labels, fillvalue=NOWHERE)
        }
        for name, members in self.overlapping.items():
            for node in members[is_wanted[members]].tolist():
                places[node].append(name)
        return dict(zip(self.names[nodes].to_list(), places.values(), strict=True))

    def moves_since(self, before: "Listing") -> Moves:
        """`before` numbers its nodes in the same way, though it may know fewer."""
        if self is before:
            return Moves(_NOBODY, [], [])
        nodes, communities, joined = [_NOBODY], list[str](), list[bool]()
        if self.labels is not before.labels:
            size = max(self.labels.size, before.labels.size)
            old, new = before._identities(size), self._identities(size)
            moved = np.flatnonzero(old != new).astype(np.int32)
            for identities, has_joined in ((old, False), (new, True)) if moved.size else ():
                nodes.append(moved[identities[moved] != NOWHERE])
                communities += map(community_name, identities[nodes[-1]].tolist())
                joined += [has_joined] * nodes[-1].size
        for name in {**before.overlapping, **self.overlapping}:
            then, now = before.overlapping.get(name, _NOBODY), self.overlapping.get(name, _NOBODY)
            if then is not now and not np.array_equal(then, now):
                for one, other, has_joined in ((then, now, False), (now, then, True)):
                    changed = np.setdiff1d(one, other, assume_unique=True)
                    nodes.append(changed)
                    communities += [name] * changed.size
                    joined += [has_joined] * changed.size
        return Moves(np.concatenate(nodes), communities, joined)

    def _identities(self, size: int) -> Ints:
        identities = np.full(size, NOWHERE, np.int64)
        identities[: self.labels.size] = np.append(self.ids, NOWHERE)[self.labels]
        return identities
