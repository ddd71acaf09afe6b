"""What `graphtide analyze` found, as data and as text."""

from collections.abc import Iterator
from datetime import datetime, tzinfo

import msgspec
import numpy as np

from graphtide.connectors.sentences import counted, listed, moment
from graphtide.connectors.series import Snapshots
from graphtide.core.arrays import Floats, Ints
from graphtide.core.errors import InputError
from graphtide.core.phases.analysis import Analysis, Phase, least_degree
from graphtide.stream.batch import DEFAULT_GRAPH, to_datetime
from graphtide.stream.grid import Grid


class FoundCore(msgspec.Struct):
    members: list[str]  # by falling variation, so the most partisan come first
    polarization: list[float]  # in each window of the phase; null in JSON where it is not finite


class FoundPhase(msgspec.Struct):
    started_at: datetime
    ended_at: datetime
    windows: int
    rank: int
    cores: list[FoundCore]
    outliers: list[str]
    second_level: list[list[str]]
    variation: dict[str, float]  # each node's mean over the phase


class FoundChange(msgspec.Struct):
    changed_at: datetime  # the start of the first window that differs
    settled_at: datetime  # the start of the new phase
    rank_before: int
    rank_after: int


class Findings(msgspec.Struct, kw_only=True):
    schema: int = 1
    graph: str
    nodes: int
    alpha: float
    threshold: float
    window_starts: list[datetime]
    ranks: list[int]  # of each window's low-rank part
    changes: list[FoundChange]
    phases: list[FoundPhase]


def _phase(phase: Phase, series: Snapshots, grid: Grid) -> FoundPhase:
    seen = np.isfinite(phase.variation).sum(axis=0)
    variation: Floats = np.nansum(phase.variation, axis=0) / np.maximum(seen, 1)
    order = np.lexsort((-variation.round(4), seen == 0))[: np.count_nonzero(seen)]

    def members(labels: Ints, label: int) -> list[str]:
        return [series.names[node] for node in order[labels[order] == label]]

    return FoundPhase(
        started_at=to_datetime(grid.start(series.windows[phase.steps[0]])),
        ended_at=to_datetime(grid.start(series.windows[phase.steps[-1]] + 1)),
        windows=len(phase.steps),
        rank=phase.rank,
        cores=[FoundCore(members(phase.cores, k), row.round(4).tolist()) for k, row in enumerate(phase.polarization.T)],
        outliers=members(phase.cores, -1),
        second_level=[members(phase.second_level, label) for label in range(phase.second_level.max() + 1)],
        variation={series.names[node]: round(float(variation[node]), 4) for node in order},
    )


def require_dense(subject: str, series: Snapshots, grid: Grid) -> None:
    if series.mean_degree() < (needed := least_degree(len(series.names))):
        raise InputError(
            f"{subject} is too sparse to decompose: in a window of {grid} a node averages {series.mean_degree():.1f}"
            f" ties, and {needed:.1f} are needed. Lengthen --window, or use `graphtide run`"
        )


def gather(graph: str, series: Snapshots, grid: Grid, analysis: Analysis) -> Findings:
    starts = [to_datetime(grid.start(window)) for window in series.windows]
    return Findings(
        graph=graph,
        nodes=len(series.names),
        alpha=analysis.alpha,
        threshold=round(analysis.profile.threshold, 4),
        window_starts=starts,
        ranks=[part.rank for part in analysis.parts],
        changes=[
            FoundChange(starts[change.first], starts[change.last], before.rank, after.rank)
            for change, before, after in zip(analysis.changes, analysis.phases, analysis.phases[1:], strict=False)
        ],
        phases=[_phase(phase, series, grid) for phase in analysis.phases],
    )


def tell(findings: Findings, zone: tzinfo) -> Iterator[str]:
    """The findings as lines for a person."""

    def at(when: datetime) -> str:
        return moment(when, zone, findings.phases[0].ended_at - findings.window_starts[findings.phases[0].windows - 1])

    yield (
        ("" if findings.graph == DEFAULT_GRAPH else f"[{findings.graph}] ")
        + f"{counted(findings.nodes, 'node')} in {counted(len(findings.ranks), 'window')}: "
        f"{counted(len(findings.changes), 'change')} (alpha {findings.alpha:.3g}, threshold {findings.threshold:.3g})"
    )
    for number, (change, phase) in enumerate(zip([None, *findings.changes], findings.phases, strict=True), start=1):
        yield ""
        if change:
            settling = "" if change.settled_at == change.changed_at else f", settled by {at(change.settled_at)}"
            yield f"Change at {at(change.changed_at)}{settling}"
        yield (
            f"Phase {number}, {at(phase.started_at)} to {at(phase.ended_at)}: rank {phase.rank}, "
            f"{counted(len(phase.cores), 'core')}, {counted(len(phase.outliers), 'outlier')}"
        )
        for core in phase.cores:
            polarization = f"polarization {core.polarization[0]:.2f} to {core.polarization[-1]:.2f}"
            yield f"  {counted(len(core.members), 'node')}, {polarization}: {listed(core.members)}"
        if phase.second_level:
            sizes = ", ".join(str(len(members)) for members in phase.second_level)
            yield f"  Within these, finer communities of {sizes} nodes"
