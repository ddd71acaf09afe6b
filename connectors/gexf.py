"""A whole run as one dynamic graph, which Gephi plays on its timeline."""

import re
from collections import defaultdict
from collections.abc import Sequence
from os import PathLike
from typing import Any

import networkx as nx
import polars as pl

from graphtide.connectors.answers.attributes import Attributes
from graphtide.connectors.answers.history import IS_COMMUNITY
from graphtide.stream.outcome import Outcome
from graphtide.stream.ties import ties_of

Spells = list[tuple[Any, float, float]]  # a value, from when and until when
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_RESERVED = {"id", "label", "pid", "start", "end", "spells", "slices", "parents", "viz", "community"}


def write_gexf(path: str | PathLike[str], windows: Sequence[tuple[int, Outcome]], attributes: Attributes) -> None:
    """`windows` are one graph's outcomes, each with its step, which is the file's unit of time."""
    communities, present, ties = (
        defaultdict[str, Spells](list),
        defaultdict[str, Spells](list),
        defaultdict[Any, Spells](list),
    )
    for step, outcome in windows:
        members, pairs = outcome.memberships(), ties_of([outcome.ties])
        for node, community in members.filter(IS_COMMUNITY).iter_rows():
            _extend(communities[node], community, step)
        for node in pl.concat([members["node"], pairs["source"], pairs["target"]]).unique(maintain_order=True):
            _extend(present[node], None, step)
        for source, target, _, amount in pairs.iter_rows():
            _extend(ties[source, target], amount, step)
    graph = nx.DiGraph(mode="dynamic")
    for node, known in zip(present, attributes.of(pl.Series(list(present), dtype=pl.String)), strict=True):
        columns = {_text(f"{name}_" if name in _RESERVED else name): _text(value) for name, value in known.items()}
        dynamic = {"community": communities[node]} if communities[node] else {}
        graph.add_nodes_from([(_text(node), columns | dynamic | {"spells": [each[1:] for each in present[node]]})])
    for (source, target), spells in ties.items():
        graph.add_edge(_text(source), _text(target), amount=spells, spells=[each[1:] for each in spells])
    nx.write_gexf(graph, path)


def _extend(spells: Spells, value: object, step: int) -> None:
    """Intervals are closed, so each ends just short of the next step."""
    is_same = spells and spells[-1][0] == value and spells[-1][2] > step - 1
    spells.append((value, spells.pop()[1] if is_same else float(step), step + 0.99))


def _text(name: str) -> str:
    return _NOT_XML.sub(lambda found: repr(found[0])[1:-1], name)
