"""The peer: greedy peeling (Charikar 2000) of the pairs that were first seen lately."""

import heapq

import networkx as nx
import polars as pl

LATELY, WARM_UP = 6, 8  # windows
SIZES = range(4, 41)
LEAST_DENSITY = 2.0  # pairs a member


def densest(graph: nx.Graph) -> tuple[float, set[int]]:
    """Of the sets that are left as the least tied node is taken out again and again, the densest of a ring's size."""
    degrees, pairs, best = dict(graph.degree), graph.number_of_edges(), (0.0, set[int]())
    heapq.heapify(queue := [(degree, node) for node, degree in degrees.items()])
    while queue:
        degree, node = heapq.heappop(queue)
        if degrees.get(node) == degree:
            if len(degrees) in SIZES and pairs / len(degrees) > best[0]:
                best = pairs / len(degrees), set(degrees)
            pairs -= degrees.pop(node)
            for other in degrees.keys() & graph[node]:
                degrees[other] -= 1
                heapq.heappush(queue, (degrees[other], other))
    return best


def reports(rows: pl.DataFrame, window: int) -> list[tuple[str, set[int], float]]:
    """The id, members and score of each window's densest set. One that is mostly an earlier one takes its id."""
    ends = {"low": pl.min_horizontal("source", "target"), "high": pl.max_horizontal("source", "target")}
    first = rows.filter(pl.col("source") != pl.col("target")).group_by(**ends).agg(slot=pl.min("time") // window)
    slots, found = first["slot"].unique().sort().to_list(), list[tuple[str, set[int], float]]()
    for place in range(WARM_UP, len(slots)):
        recent = first.filter(pl.col("slot").is_between(slots[place + 1 - LATELY], slots[place]))
        density, members = densest(nx.Graph(recent.select("low", "high").rows()))
        if density >= LEAST_DENSITY:
            same = (name for name, earlier, _ in found[::-1] if 2 * len(earlier & members) > len(members))
            found.append((next(same, f"r{len(found)}"), members, density))
    return found
