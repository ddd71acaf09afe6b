"""The report's page. Jinja escapes its text, and its script reads the charts as data."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from graphtide.connectors.report.alluvial import NUMBERED_CHANGES
from graphtide.connectors.report.charts import Charts
from graphtide.connectors.report.history import TRANSITIONS, Change
from graphtide.connectors.sentences import counted, joined, listed

MANY_MOVED = 0.05  # of the nodes in a change's picture


def render(title: str, preface: Sequence[str], graphs: Sequence[Charts]) -> str:
    loader = jinja2.PackageLoader("graphtide.connectors.report", ".")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates.get_template("page.html").render(
        title=title,
        preface=preface,
        graphs=graphs,
        data=[_data(charts) for charts in graphs],
        plotly=get_plotlyjs(),
        counted=counted,
        numbered=NUMBERED_CHANGES,
        headline=_headline,
        tally=_tally,
    )


def _data(charts: Charts) -> dict[str, Any]:
    history = charts.history
    figures = {name: getattr(charts, name)() for name in ("alluvial", "strength", "seeds", "density")}
    figures |= {f"change-{index}": charts.change(index) for index in range(len(history.changes))}
    log = history.moves.log()
    times = log["time"].unique().sort()
    return {
        "figures": {name: json.loads(figure.to_json()) for name, figure in figures.items()},
        "lanes": charts.lanes.centres,
        "end": charts.axis.dates([charts.axis.end])[0],
        "dates": charts.axis.dates(times),
        "words": [charts.axis.words(time) for time in times],
        "moves": log.with_columns(time=log["time"].rank("dense") - 1).to_dict(as_series=False),
    }


def _tally(counts: Counter[str]) -> str:
    """Such as "2 merges and 1 split"."""
    return joined([counted(counts[kind], kind.removeprefix("community.")) for kind in TRANSITIONS if counts[kind]])


def _headline(change: Change) -> str:
    """A change in a few words."""
    scene = change.picture()
    if not change.tally:
        moved = scene.moved >= MANY_MOVED * max(sum(scene.counts), 1)
        return f"{counted(scene.moved, 'node')} changed community" if moved else "Ties shifted"
    if change.tally.total() > 1:
        before, after = scene.before.total, scene.after.total
        effect = f" ({before:,} → {after:,} communities)" if before != after else ""
        return _tally(change.tally) + effect
    (note,) = change.transitions
    first = note.communities[0]
    return {
        "community.birth": f"{first} appeared",
        "community.death": f"{first} ended",
        "community.resurgence": f"{first} came back",
        "community.merge": f"{listed(note.communities)} merged",
        "community.split": f"{first} split in {len(note.communities)}",
    }[note.type]
