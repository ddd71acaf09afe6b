"""Nodes: where each is, where it has been, and with whom it deals."""

import unicodedata
from collections import defaultdict

import polars as pl

from graphtide.connectors.answers.history import History, by_weight, kind_of, rows
from graphtide.connectors.answers.shapes import Move, Node, Tie, Ties
from graphtide.core.arrays import Bools
from graphtide.stream.batch import to_datetime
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
    """Many at once, since a report holds them all."""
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
    heaviest: dict[str, list[Tie]] = {name: [] for name in names.to_list()}
    sums = {name: [0, 0, 0.0] for name in heaviest}
    for source, target, count, amount in by_weight(summed(history.touching(spans, names, is_listed))).iter_rows():
        for end in source, target:
            if (total := sums.get(end)) is not None:
                total[:] = total[0] + 1, total[1] + count, total[2] + amount
                if total[0] <= TIES:
                    heaviest[end].append(Tie(source=source, target=target, count=count, amount=amount))
    since, directed = to_datetime(spans[0].start), history.view.directed
    return {
        name: Ties(
            since=since,
            until=until,
            directed=directed,
            pairs=int(pairs),
            count=int(count),
            amount=amount,
            heaviest=heaviest[name],
        )
        for name, (pairs, count, amount) in sums.items()
    }
