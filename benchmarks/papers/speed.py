"""The dense methods side by side with textbook ASALM and pyRiemann. Run it on a quiet machine."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from pyriemann.geometry.geodesic import geodesic_logeuclid, geodesic_riemann
from pyriemann.geometry.mean import mean_riemann

from benchmarks.papers.textbook import asalm
from graphtide.core.generators.block_models import factor_model, merge_and_split
from graphtide.core.generators.series import blocks, relabel
from graphtide.core.geometry import affine_invariant, log_euclidean
from graphtide.core.geometry.graphs import to_point
from graphtide.core.phases.decomposition import low_rank_part, low_rank_parts
from graphtide.core.phases.tuning import alpha_range


def _race(subject: str, target: float, ours: Callable[[], Any], theirs: Callable[[], Any]) -> tuple[Any, Any]:
    results, wall, cpu = [], [], []
    for contender in (ours, theirs):
        began = time.perf_counter(), time.process_time()
        results.append(contender())
        wall.append(time.perf_counter() - began[0])
        cpu.append(time.process_time() - began[1])
    ratios = f"{wall[1] / wall[0]:.1f}× | {cpu[1] / cpu[0]:.1f}×"
    print(f"| {subject} | {wall[0]:.2f} s | {wall[1]:.2f} s | {ratios} | {target:g}× | ", end="")
    return results[0], results[1]


def _difference(ours: Any, theirs: Any) -> float:
    return max(float(np.linalg.norm(a - b) / np.linalg.norm(b)) for a, b in zip(ours, theirs, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers.speed", description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    nodes = parser.parse_args().nodes
    print("| Task | Ours | Peer | Speed-up | In CPU time | Target | Largest difference |\n|" + "---|" * 7)

    labels = blocks(*[nodes // 10] * 10)
    graphs = list(factor_model({0: labels, 2: relabel(labels, {1: 0})}, steps=4))
    alpha = 3 * alpha_range(nodes)[0]
    low_rank_part(np.eye(3), alpha)  # loads the kernel
    ours, theirs = _race(
        "Decompose 4 snapshots, against a full SVD",
        10,
        lambda: low_rank_parts(graphs, alpha),
        lambda: [asalm(graph, alpha) for graph in graphs],
    )
    difference = _difference([part.dense() for part in ours], [low for low, _ in theirs])
    print(f"{difference:.3%}; ranks {[part.rank for part in ours]} and {[rank for _, rank in theirs]} |", flush=True)

    points, times = to_point(np.array(list(merge_and_split(size=nodes // 2)))), np.linspace(0, 1, 22)[1:-1]
    start, end = points[0], points[3]
    races: dict[str, tuple[float, Callable[[], Any], Callable[[], Any]]] = {
        "20 points of an affine-invariant geodesic": (
            2,
            lambda: affine_invariant.geodesic(start, end, times),
            lambda: [geodesic_riemann(start, end, float(t)) for t in times],
        ),
        "20 points of a log-Euclidean geodesic": (
            2,
            lambda: log_euclidean.geodesic(start, end, times),
            lambda: [geodesic_logeuclid(start, end, float(t)) for t in times],
        ),
        "Karcher mean of 7 graphs": (1, lambda: [affine_invariant.mean(points)], lambda: [mean_riemann(points)]),
    }
    for subject, race in races.items():
        print(f"{_difference(*_race(f'{subject}, against pyRiemann', *race)):.0e} |", flush=True)


if __name__ == "__main__":
    main()
