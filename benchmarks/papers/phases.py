"""The experiments of Bao and Michailidis, with α and the threshold chosen automatically unless it says otherwise."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.papers import senate as votes
from benchmarks.papers.results import Result, figure, misplaced
from graphtide.core.generators.block_models import split_plan, weighted_block_model
from graphtide.core.generators.papers import MODELS
from graphtide.core.generators.series import Series
from graphtide.core.phases.analysis import Analysis, analyze
from graphtide.core.phases.cores import core_communities
from graphtide.core.phases.tuning import choose_alpha


def _dates(found: Analysis, first: int = 0) -> str:
    spans = (f"{first + start}" + f" to {first + end}" * (end > start) for start, end in found.changes)
    return ", ".join(spans) or "none"


def _errors(series: Series, found: Analysis) -> int:
    return sum(misplaced(series.labels[phase.steps[-1]], phase.cores) for phase in found.phases)


def _draw_ranks(axes: Any, found: Analysis, title: str, first: int = 0) -> None:
    seen = found.profile
    axes.plot(first + np.arange(len(found.parts)), [part.rank for part in found.parts], label="L(t)")
    axes.plot(first + seen.starts + (seen.length - 1) / 2, seen.ranks, ".", label="window average")
    for change in found.changes:
        axes.axvspan(first + change.first - 1, first + change.last, color="0.8")
    axes.set(title=title, ylabel="rank", xlabel="Congress" if first else "step")
    axes.locator_params(integer=True)
    axes.legend(fontsize=8)


def _draw_members(axes: Any, found: Analysis) -> None:
    table = np.full((len(found.parts), found.phases[0].cores.size), np.nan)
    for phase in found.phases:
        table[phase.steps] = np.where(phase.cores < 0, np.nan, phase.cores)
    axes.imshow(table.T, aspect="auto", cmap="tab20", interpolation="nearest")
    axes.set(title="Cores of each phase", xlabel="step", ylabel="node")


def _draw_polarization(axes: Any, found: Analysis, first: int = 0) -> None:
    for phase in found.phases:
        axes.set_prop_cycle(None)
        axes.plot(first + np.array(phase.steps), phase.polarization, linewidth=1)
    axes.set(title="Polarization of each core", xlabel="Congress" if first else "step")
    axes.locator_params(axis="x", integer=True)


def factor(plots: Path) -> Iterator[Result]:
    series = MODELS["factor-long"](0)
    tuning = choose_alpha(series)
    found = analyze(series, tuning.alpha)
    expected, errors = "31, 61 to 65, 131 to 135", _errors(series, found)
    yield Result("200-step factor model: changes", expected, _dates(found), _dates(found) == expected)
    cores = [int(phase.cores.max()) + 1 for phase in found.phases]
    yield Result("Its cores", "11, 11, 7, 12", ", ".join(map(str, cores)), cores == [11, 11, 7, 12])
    yield Result("Core nodes misplaced, from phase averages", "0", str(errors), errors == 0)
    steps = range(0, len(series), 10)
    single = sum(misplaced(series.labels[t], core_communities(found.parts[t])) for t in steps)
    yield Result("The same from single L(t)", "0.24%", f"{single / (series.labels[steps] >= 0).sum():.2%}")
    yield Result("Its α", "0.1", f"{found.alpha:.3f}")
    with figure(plots / "factor.png", 3) as (left, middle, right):
        left.semilogx(tuning.candidates, tuning.ranks, color="tab:blue", linewidth=1)
        left.axvline(tuning.alpha, color="0.5")
        left.set(title="Rank of ten snapshots", xlabel="α", ylabel="rank", ylim=(0, 30))
        left.set_xticks([0.02, 0.05, 0.1], ["0.02", "0.05", "0.1"])
        left.minorticks_off()
        _draw_ranks(middle, found, "Ranks and changes")
        _draw_members(right, found)


def models(plots: Path) -> Iterator[Result]:
    with figure(plots / "models.png", 3) as panels:
        for axes, name in zip(panels, ["factor", "sbm", "weighted-sbm"], strict=True):
            series = MODELS[name](0)
            found = analyze(series)
            ours, expected = f"{_dates(found)}; {_errors(series, found)}", "10, 20; 0"
            yield Result(f"30 steps, `{name}`: changes; nodes misplaced", expected, ours, ours == expected)
            _draw_ranks(axes, found, name)


def split(plots: Path) -> Iterator[Result]:
    """The edges of the paper's three sweeps, each also without the split, where a change would be a false alarm."""
    settings = [(0.7, 0.1, 0.0), (0.7, 0.5, 0.0), (0.7, 0.5, 0.5), (0.8, 0.5, 0.5), (0.85, 0.5, 0.5), (0.9, 0.5, 0.5)]
    false_alarms = 0
    for spread, dense, sparse in settings:
        series = weighted_block_model(split_plan(), 40, 0, spread, sparse, dense)
        found = analyze(series)
        cores = " and ".join(str(phase.cores.max() + 1) for phase in found.phases)
        yield Result(
            f"500-node split, ub {spread}, r {dense}, pₛ {sparse}: change; cores of 4 and 5",
            "20" if spread < 0.9 else "fails; none",
            f"{_dates(found)}; {cores}",
            _dates(found) == "20" if spread < 0.9 else None,
        )
        false_alarms += len(analyze(weighted_block_model({0: split_plan()[0]}, 40, 1, spread, sparse, dense)).changes)
    yield Result("The same six without the split: changes", "not tried", str(false_alarms), false_alarms == 0)


def kuramoto(plots: Path) -> Iterator[Result]:
    series = MODELS["kuramoto"](0)
    found = analyze(series)
    near = all(any(abs(change.first - step) <= 2 for change in found.changes) for step in series.changes)
    yield Result("Kuramoto: changes", "71 to 73, 141, 211", _dates(found), near)
    errors = sum(misplaced(series.labels[phase.steps[-1]], phase.cores) for phase in found.phases[-4:])
    yield Result("Nodes misplaced in its four periods", "few (a plot)", str(errors), errors == 0)
    nested = MODELS["kuramoto-nested"](0)
    inner = analyze(nested)
    last, truth = inner.phases[-1], nested.labels[0]
    yield Result("Nested Kuramoto: communities form at", "16 to 20", _dates(inner))
    yield Result(
        "Its levels",
        "4 from L, 16 from E",
        f"{last.cores.max() + 1} from L, {last.second_level.max() + 1} from E",
        misplaced(truth // 4, last.cores) == misplaced(truth, last.second_level) == 0,
    )
    with figure(plots / "kuramoto.png", 3, 2) as (upper, lower):
        _draw_ranks(upper[0], found, "Merging oscillators")
        _draw_members(upper[1], found)
        _draw_polarization(upper[2], found)
        _draw_ranks(lower[0], inner, "Nested oscillators")
        for axes, labels, title in zip(lower[1:], [last.cores, last.second_level], ["L", "E"], strict=True):
            axes.imshow((labels[:, None] == labels) & (labels >= 0), cmap="Greys", interpolation="nearest")
            axes.set(title=f"Communities from {title}", xlabel="node")


def senate(plots: Path) -> Iterator[Result]:
    if not votes.FOLDER.is_dir():
        yield Result("Senate", "", votes.ABSENT)
        return
    (series, parties), first = votes.load(), votes.FIRST_CONGRESS
    found = analyze(series)
    date = _dates(found, first)
    yield Result("Senate: change at Congress", "103 (others: 104)", date, date in ("103", "104"))
    yield Result("Its α", "0.4", f"{found.alpha:.2f}")
    dates = (f"{alpha}: {_dates(analyze(series, alpha), first)}" for alpha in (0.25, 0.3, 0.35, 0.4, 0.45, 0.6))
    yield Result("The change at other α", "not tried", "; ".join(dates))
    for phase in found.phases:
        democratic = [(parties[phase.steps][:, phase.cores == k] == 0).mean() for k in range(phase.cores.max() + 1)]
        cores = (f"{(phase.cores == k).sum()} seats, {share:.0%} Democratic" for k, share in enumerate(democratic))
        yield Result(
            f"Cores of Congresses {first + phase.steps[0]} to {first + phase.steps[-1]}",
            "two parties, and outliers",
            "; ".join(cores),
            len(democratic) == 2 and min(democratic) < 0.2 < 0.8 < max(democratic),
        )
    means = [float(phase.polarization.mean()) for phase in found.phases]
    yield Result("Their polarization", "rises", " to ".join(f"{mean:.2f}" for mean in means), means[-1] > means[0])
    with figure(plots / "senate.png", 3) as (left, middle, right):
        _draw_ranks(left, found, "Ranks and changes", first)
        _draw_polarization(middle, found, first)
        variation = np.concatenate([phase.variation for phase in found.phases]).T
        extent = (first - 0.5, first + variation.shape[1] - 0.5, 0, len(variation))
        right.figure.colorbar(right.imshow(variation, aspect="auto", cmap="Blues", extent=extent))
        right.set(title="Variation of each seat", xlabel="Congress", xticks=[100, 105, 110])
