"""The answers that a report carries with it, under the paths at which the live page asks for them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import polars as pl

from graphtide.connectors.answers import nodes
from graphtide.connectors.answers.questions import Answers

# Of all graphs together. What deserves attention most comes first.
MOST_CASES, MOST_COMMUNITIES, MOST_NODES = 400, 400, 30_000
MOST_MEMBERS = 500_000  # in the lists of the cases, and again in those of the communities
RANKINGS = ("community,phase", "ring")


def contents(graphs: Sequence[Answers]) -> list[dict[str, Any]]:
    return [_of_graph(answers, len(graphs)) for answers in graphs]


def _of_graph(answers: Answers, graphs: int) -> dict[str, Any]:
    def first(keys: Iterable[str], ask: Callable[[str], Any], most: int) -> dict[str, Any]:
        found: dict[str, Any] = {}
        room = MOST_MEMBERS // graphs
        for key in list(dict.fromkeys(keys))[: most // graphs]:
            if room > 0:
                found[key] = ask(key)
                room -= len(found[key].members or ())
        return found

    ranked = {types: answers.events(types, "score").items for types in RANKINGS}
    entries = answers.events().items
    leading = [each for _, each in sorted((pair for each in ranked.values() for pair in enumerate(each)), key=_place)]
    lists = {
        "communities": answers.communities(),
        "rings": answers.communities("ring"),
        "seeds": answers.communities("seed"),
    }
    wanted = [band.community for band in answers.timeline.bands]
    wanted += [each.id for _, each in sorted((pair for each in lists.values() for pair in enumerate(each)), key=_place)]
    wanted += [name for each in leading + entries for name in each.communities]
    history = answers.history
    names = pl.concat([history.members["node"].reverse(), history.moves["node"].reverse(), history.view.listing.names])
    names = names.unique(maintain_order=True)
    return {
        "graph": answers.graph(),
        "timeline": answers.timeline,
        "embedding": answers.embedding,
        "lists": lists | {"events": entries},
        "ranked": {types: [each.event.id for each in found] for types, found in ranked.items()},
        "events": first((each.event.id for each in leading + entries), answers.case, MOST_CASES),
        "communities": first(wanted, answers.community, MOST_COMMUNITIES),
        "nodes": nodes.nodes(history, names.head(MOST_NODES // graphs)),
        "nodes_left_out": max(len(names) - MOST_NODES // graphs, 0),
    }


def _place(numbered: tuple[int, Any]) -> int:
    return numbered[0]
