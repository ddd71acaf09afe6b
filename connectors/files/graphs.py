"""Files that hold a whole graph: GEXF, GraphML and others through NetworkX, and Matrix Market through SciPy."""

import io
import re
import warnings
from itertools import pairwise
from typing import Any

import polars as pl

from graphtide.connectors.reading.graphs import graph_edges, matrix_edges
from graphtide.core.errors import InputError

NODE_LIMIT = 10_000_000

_STARTS = {
    "GEXF": rb"(?s)<.*<gexf\b|<gexf\b",
    "GraphML": rb"(?s)<.*<graphml\b|<graphml\b",
    "GML": rb"((Creator|Version|#).*\s+)*graph\s*\[",
    "Pajek": rb"(?i)(%.*\s+)*\*(network|vertices)\b",
    "NetworkX's edge list": rb"(#.*\s+)*[^\s,;]+ \S+ \{('.*)?\}\r?\n",
    "Matrix Market": rb"(?i)%%MatrixMarket\b",
}
_BOM = b"\xef\xbb\xbf"


def graph_format(start: bytes) -> str | None:
    return next((kind for kind, mark in _STARTS.items() if re.match(mark, start.removeprefix(_BOM).lstrip())), None)


def read_graph_file(kind: str, content: bytes, encoding: str | None) -> tuple[pl.DataFrame, str | None]:
    """The edges, and the kinds of node if there are two."""
    content = content.removeprefix(_BOM).lstrip()
    try:
        with warnings.catch_warnings(action="ignore"):
            return _read(kind, content, encoding or "utf-8")
    except (InputError, UnicodeError):
        raise
    except Exception as error:  # these readers raise whatever a damaged file leads them to
        cause = str(error).partition("\n")[0] or "it is damaged"
        raise InputError(f"cannot read the file as {kind}: {cause}") from None


def _read(kind: str, content: bytes, encoding: str) -> tuple[pl.DataFrame, str | None]:
    if kind == "Matrix Market":
        from scipy.io import mmread

        matrix = mmread(io.BytesIO(content))
        edges = matrix_edges(matrix).with_columns(pl.col("source", "target") + 1)
        return edges, None if matrix.shape[0] == matrix.shape[1] else "row,column"
    import networkx as nx

    if kind == "GEXF":
        graph = nx.read_gexf(io.BytesIO(_as_gexf_1_2(content)))
    elif kind == "GraphML":
        graph = nx.read_graphml(io.BytesIO(content))
    elif kind == "NetworkX's edge list":
        graph = nx.parse_edgelist(content.decode(encoding).splitlines(), create_using=nx.MultiDiGraph)
    elif kind == "GML":
        graph = nx.parse_gml(content.decode(encoding), label=None)
    else:
        lines = [line.strip() for line in content.decode(encoding).splitlines()]
        graph = _pajek([line for line in lines if line and not line.startswith("%")])
    for attribute in ("label", "name"):  # ids such as n0 differ from one file to the next
        labels = nx.get_node_attributes(graph, attribute)
        if len(set(labels.values()) - {None, ""}) == len(graph):
            return graph_edges(nx.relabel_nodes(graph, labels)), None
    return graph_edges(graph), None


def _as_gexf_1_2(content: bytes) -> bytes:
    """In the one dialect that NetworkX reads in full. Times stay text, and a timestamp is a span of no length."""
    for pattern, replacement in (
        (rb"https?://(?:www\.)?gexf\.net/1\.[123](?:draft)?", rb"http://www.gexf.net/1.2draft"),
        (rb"""(<graph\b[^<>]*?)\stimeformat=("[^"]*"|'[^']*')""", rb"\1"),
        (rb"<graph\b", rb'<graph timeformat="string"'),
        (rb"""(<(?:edge|spell|attvalue)\b[^<>]*\s)timestamp=("[^"]*"|'[^']*')""", rb"\1start=\2 end=\2"),
        (rb"(<(?:edge|spell|attvalue)\b[^<>]*\sstart)open=", rb"\1="),
        (rb"(<(?:edge|spell|attvalue)\b[^<>]*\send)open=", rb"\1="),
    ):
        content = re.sub(pattern, replacement, content)
    # It takes the attribute with the id `weight` for a fixed one, whatever the file says.
    declared = rb'<attribute id="over time" title="weight" type="double"'
    content, count = re.subn(rb'<attribute\b[^<>]*\sid="weight"[^<>]*?(?=/?>)', declared, content)
    if count:
        content = re.sub(rb'(<edge\b[^<>]*)\sweight="[^"]*"([^<>]*>\s*<attvalues>)', rb"\1\2", content)
        content = content.replace(b'for="weight"', b'for="over time"')
    return content


def _pajek(lines: list[str]) -> Any:
    """NetworkX reads one section of edges, expects a line for every vertex, and takes `[1-5]` for no weight."""
    import networkx as nx

    sections = [at for at, line in enumerate(lines) if line.startswith("*")] + [len(lines)]
    first = next(at for at in sections if lines[at].lower().startswith("*vertices"))
    edges = [at for at in sections if at > first]
    if any(re.search(r"\[[\d,*-]+\]$", line) for line in lines[edges[0] :]):
        raise InputError("Pajek's time intervals are not read: save one file for each step, or a table with times")
    count, listed = int(lines[first].split()[1]), {line.split()[0]: line for line in lines[first + 1 : edges[0]]}
    if count > NODE_LIMIT:
        raise InputError(f"a Pajek file may have {NODE_LIMIT:,} vertices")
    vertices = [f"*vertices {count}", *(listed.get(str(at), f"{at} {at}") for at in range(1, count + 1))]
    graph = nx.MultiGraph()
    for start, stop in pairwise(edges):
        rows = lines[start + 1 : stop]
        if (section := lines[start].lower().split()[0]).endswith("list"):
            section, rows = "*edges", [f"{row.split()[0]} {other}" for row in rows for other in row.split()[1:]]
        graph.add_edges_from(nx.parse_pajek([*vertices, section, *rows]).edges(data=True))
    return graph
