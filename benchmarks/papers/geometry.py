"""The experiments of Bakker et al. on two random graphs that merge and split, and agreement with pyRiemann."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.papers.results import Result, figure
from graphtide.core.arrays import Floats
from graphtide.core.generators.block_models import merge_and_split
from graphtide.core.geometry import affine_invariant, linear, log_euclidean, spectral
from graphtide.core.geometry.graphs import threshold, to_point
from graphtide.core.geometry.measures import energy, log_connectivity, louvain, rand_index
from graphtide.core.geometry.series import Geometry, interpolate, mean_graph, speeds

GEOMETRIES: dict[str, Geometry] = {
    "affine-invariant": affine_invariant,
    "log-Euclidean": log_euclidean,
    "linear": linear,
}
LEAST_PEAK = 10  # nodes; the paper too sets outliers aside


def _peaks(graph: Floats) -> int:
    return int((np.bincount(spectral.peaks(spectral.embedding(graph)).labels) >= LEAST_PEAK).sum())


def _draw_density(axes: Any, graph: Floats, title: str) -> None:
    nodes, ticks = spectral.embedding(graph), np.linspace(-0.2, 0.2, 80)
    axes.contour(ticks, ticks, spectral.density(nodes, np.stack(np.meshgrid(ticks, ticks), axis=-1)), linewidths=0.8)
    axes.plot(*nodes.T, "k.", markersize=2)
    axes.set(title=title, xlim=(-0.2, 0.2), ylim=(-0.2, 0.2), xticks=[], yticks=[])


def interpolation(plots: Path) -> Iterator[Result]:
    graphs, when = np.array(list(merge_and_split())), np.linspace(0, 3, 31)
    # Two draws of the first graph, so that edges both come and go.
    ends, along = np.array([graphs[0], merge_and_split(seed=1)[0]]), np.linspace(0, 1, 40)
    with figure(plots / "interpolation.png", 3) as (left, middle, right):
        for (name, geometry), style in zip(GEOMETRIES.items(), ["-", "--", "-"], strict=True):
            path = interpolate(graphs[[0, 3]], when[[0, -1]], when, geometry, bias=0)
            connectivity = np.array([log_connectivity(graph) for graph in path])
            above = connectivity - np.linspace(connectivity[0], connectivity[-1], when.size)
            if geometry is linear:
                concave = bool((np.diff(connectivity, 2) < 0).all())
                yield Result("Log connectivity, linear", "concave", f"up to {above.max():.1f} above the chord", concave)
            else:
                off = np.abs(above).max()
                yield Result(f"Log connectivity, {name}", "linear", f"within {off:.0e} of the chord", off < 1e-8)
            left.plot(when, connectivity, style, label=name)
            middle.plot(when[1:], speeds(path, when, affine_invariant), style)
            cut = threshold(interpolate(ends, along[[0, -1]], along, geometry), 0.25)
            right.plot(along, list(map(energy, cut)), style)
            phases = len({graph.tobytes() for graph in cut})
            if geometry is linear:
                yield Result("Distinct graphs of 40 on the line, thresholded at 0.25", "3", str(phases), phases == 3)
            else:
                yield Result(f"Distinct graphs of 40 on the {name} geodesic, thresholded", "not counted", str(phases))
        left.set(title="Log connectivity", xlabel="snapshot")
        left.legend(fontsize=8)
        middle.set(title="Affine-invariant speed", xlabel="snapshot")
        right.set(title="Energy, thresholded at 0.25", xlabel="t")


def means(plots: Path) -> Iterator[Result]:
    series = merge_and_split()
    graphs = np.array(list(series))
    counts = [_peaks(graph) for graph in graphs]
    expected = [2, 2, 2, 1, 2, 2, 2]
    yield Result("Density peaks of the seven snapshots", str(expected)[1:-1], str(counts)[1:-1], counts == expected)
    yield Result("Louvain communities of the merged snapshot", "4", str(louvain(graphs[3]).max() + 1))
    with figure(plots / "spectral.png", 5, 2) as panels:
        for step, (axes, graph) in enumerate(zip(panels.flat, graphs, strict=False)):
            _draw_density(axes, graph, f"Snapshot {step}")
        for axes, (name, geometry) in zip(panels.flat[7:], GEOMETRIES.items(), strict=True):
            mean = mean_graph(graphs, geometry)
            labels = louvain(mean)
            ours = f"{_peaks(mean)}; {labels.max() + 1}; {rand_index(labels, series.labels[0]):.2f}"
            subject = f"The {name} mean: peaks; Louvain communities; Rand index"
            yield Result(subject, "two communities", ours, ours.startswith("2; 2;"))
            _draw_density(axes, mean, f"Mean, {name}")


def pyriemann(plots: Path) -> Iterator[Result]:
    from pyriemann.geometry import distance, geodesic, mean

    points = to_point(np.array(list(merge_and_split())))
    start, end = points[0], points[3]
    for name, suffix in zip(GEOMETRIES, ["riemann", "logeuclid", "euclid"], strict=True):
        ours = GEOMETRIES[name]
        pairs = [
            (ours.distance(start, end), getattr(distance, f"distance_{suffix}")(start, end)),
            (ours.geodesic(start, end, np.array([0.3]))[0], getattr(geodesic, f"geodesic_{suffix}")(start, end, 0.3)),
            (ours.mean(points), getattr(mean, f"mean_{suffix}")(points)),
        ]
        errors = [float(np.linalg.norm(mine - theirs) / np.linalg.norm(theirs)) for mine, theirs in pairs]
        subject = f"Relative difference from pyRiemann, {name}: distance, geodesic, mean"
        yield Result(subject, "at most 1e-08", ", ".join(f"{error:.0e}" for error in errors), max(errors) <= 1e-8)
