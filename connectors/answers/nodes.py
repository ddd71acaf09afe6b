"""Nodes: where each is, where it has been, and with whom it deals."""

import unicodedata
from collections import defaultdict
from itertools import islice

import numpy as np
import polars as pl

from graphtide.connectors.answers.history import History, as_ties, by_weight, kind_of, rows
from graphtide.connectors.answers.shapes import Move, Node, Ties
from graphtide.core.arrays import Bools
from graphtide.core.graph import group, totals
from graphtide.stream.batch import to_datetime
from graphtide.stream.lexicon import Lexicon
from graphtide.stream.ties import among, summed

MOVES, TIES = 30, 12  # that an answer lists


def spelled(name: str) -> str:
    """As reading spells names, so that one pasted with a space is found."""
    return unicodedata.normalize("NFC", name.strip())


def search(history: History, text: str) -> pl.Series:
    """The names that hold this text in any case, shortest first."""
    names = known(history)
    found = names.filter(names.str.to_lowercase().str.contains(spelled(text).lower(), literal=True))
    return found.to_frame().sort(pl.col("node").str.len_chars(), "node")["node"]


def known(history: History) -> pl.Series:
    """Those that are remembered, and then those of which only moves are left."""
    names, moved = history.view.listing.names, history.moves["node"]
    return pl.concat([names, moved.filter(~moved.is_in(names.implode())).unique(maintain_order=True)])


def nodes(history: History, names: pl.Series) -> list[Node]:
    """Many at once, since a report holds them all. The names are distinct."""
    listing = history.view.listing
    is_listed = among(listing.names, names)
    places = defaultdict(list, listing.places_of(is_listed))
    moves = defaultdict[str, list[Move]](list)
    for _, start, node, community, joined in rows(history.moves, among(history.moves["node"], names)).iter_rows():
        moves[node].append(Move(community=community, joined=joined, window_start=to_datetime(start)))
    ties, found = _ties(history, names, is_listed), []
    for node, attributes in zip(names.to_list(), history.attributes.of(names), strict=True):
        home = next((each for each in places[node] if kind_of(each) == "community"), None)
        found.append(
            Node(
                graph=history.view.graph,
                as_of=history.as_of,
                node=node,
                community=home,
                joined_at=next((each.window_start for each in reversed(moves[node]) if each.community == home), None),
                rings=[each for each in places[node] if kind_of(each) == "ring"],
                seeds=[each for each in places[node] if kind_of(each) == "seed"],
                attributes=attributes,
                moves=moves[node][-MOVES:],
                ties=ties.get(node),
            )
        )
    return found


def _ties(history: History, names: pl.Series, is_listed: Bools) -> dict[str, Ties]:
    spans, until = history.spans()
    if not spans or names.is_empty():
        return {}
    ties, lexicon = by_weight(summed(history.touching(spans, names, is_listed))), Lexicon()
    lexicon.learn(names)
    ends = np.column_stack([lexicon.find(ties[end]) for end in ("source", "target")]).ravel()
    starts, places = group(ends, len(names))  # each node's ties, heaviest first
    pairs = starts[1:] - starts[:-1]
    counts, amounts = (totals(ends, len(names), ties[each].to_numpy().repeat(2) * 1.0) for each in ("count", "amount"))
    listed = iter(as_ties(ties[places[np.arange(places.size) - starts[:-1].repeat(pairs) < TIES] // 2]))
    since, directed = to_datetime(spans[0].start), history.view.directed
    return {
        name: Ties(
            since=since,
            until=until,
            directed=directed,
            pairs=size,
            count=int(count),
            amount=amount,
            heaviest=list(islice(listed, min(size, TIES))),
        )
        for name, size, count, amount in zip(names, pairs.tolist(), counts.tolist(), amounts.tolist(), strict=True)
    }
