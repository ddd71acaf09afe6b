"""The phases and core communities of a finished, dense series."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from graphtide.connectors.findings import Findings, gather, require_dense
from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.sentences import listed
from graphtide.connectors.series import SeriesBuilder
from graphtide.core.errors import InputError
from graphtide.core.phases import analysis
from graphtide.tracking import naming_arguments, opened, spelled, warn_of


@naming_arguments()
def analyze(
    data: Any,
    window: str | timedelta | None = None,
    *,
    alpha: float | None = None,
    threshold: float | None = None,
    graph: str | None = None,
    origin: str | date | None = None,
    nodes: Sequence[Any] | None = None,
    **reading: Any,
) -> Findings:
    """What `graphtide analyze` prints, for votes, correlations and other graphs in which many pairs are tied.

    `data` is anything that `track` takes, and `reading` its arguments for that, such as `columns` or `timezone`.

    >>> import networkx as nx
    >>> findings = analyze([nx.ring_of_cliques(2, 20)] * 6)
    >>> [len(core.members) for core in findings.phases[0].cores]
    [20, 20]
    """
    if not all(value is None or 0 < value < float("inf") for value in (alpha, threshold)):
        raise InputError("alpha and threshold must be positive numbers")
    reading.update((name, spelled(reading.get(name))) for name in ("columns", "kinds"))
    options = ReadOptions(**reading)
    with opened(data, window, origin, nodes, options) as source:
        builder, rejects = SeriesBuilder(source.grid), []
        for batch, unreadable in source.batches:
            builder.add(batch)
            rejects += unreadable
    warn_of(rejects)
    graphs = dict(builder.finish())
    if graph not in graphs and (graph is not None or len(graphs) > 1):
        raise InputError(f"choose a graph from {listed(list(graphs))}")
    name = next(iter(graphs)) if graph is None else graph
    require_dense("the graph", graphs[name], source.grid)
    return gather(name, graphs[name], source.grid, analysis.analyze(graphs[name], alpha, threshold))
