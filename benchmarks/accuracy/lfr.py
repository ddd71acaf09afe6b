"""Graphs and streams from NetworKit's LFR generator."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import networkit
import numpy as np

from graphtide.core.generators.planted import Plan, Step
from graphtide.core.generators.planted.layout import Director, Layout

MOST_DEGREE = 50
DEGREE_EXPONENT, SIZE_EXPONENT = -2, -1


def generator(nodes: int, degree: float, mixing: float, sizes: tuple[int, int], seed: int) -> Any:
    """A generator that has run once, so that it has a graph and a partition."""
    networkit.setNumberOfThreads(1)
    networkit.setSeed(seed, False)
    lfr = networkit.generators.LFRGenerator(nodes)
    lfr.generatePowerlawDegreeSequence(round(degree), MOST_DEGREE, DEGREE_EXPONENT)
    lfr.generatePowerlawCommunitySizeSequence(*sizes, SIZE_EXPONENT)
    lfr.setMu(mixing)
    return lfr.run()


def stream(plan: Plan, sizes: tuple[int, int] = (60, 200)) -> Iterator[Step]:
    """A new LFR graph in each window, with fixed degrees. Only merges, splits and reshuffles may be planned."""
    lfr = generator(plan.nodes, plan.degree, plan.mixing, sizes, plan.seed)
    communities = np.unique(lfr.getPartition().getVector(), return_inverse=True)[1]
    director = Director(replace(plan, communities=int(communities.max()) + 1), np.random.default_rng(plan.seed))
    director.layout = Layout(communities, np.ones(plan.nodes, bool))
    changes = {change.window: change for change in plan.changes}
    for window in range(plan.windows or 0):
        transition = director.apply(changes[window]) if window in changes else None
        compact = np.unique(director.layout.community, return_inverse=True)[1]
        partition = networkit.Partition(data=compact.tolist())
        partition.setUpperBound(int(compact.max()) + 1)
        lfr.setPartition(partition)
        source, target = np.array(list(lfr.generate().iterEdges())).T
        yield Step(
            window=window,
            source=source,
            target=target,
            moment=np.zeros(len(source)),
            weight=np.ones(len(source)),
            op=np.zeros_like(source),
            nodes=np.arange(plan.nodes),
            communities=director.layout.community,
            transition=transition,
            phase_change=transition is not None,
        )
