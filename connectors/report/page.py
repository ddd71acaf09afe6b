"""The report's page. Jinja escapes its text, and its script reads the charts as data."""

import json
from collections.abc import Sequence
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from graphtide.connectors.report.charts import Charts
from graphtide.connectors.report.history import Change
from graphtide.connectors.sentences import counted, listed

TRANSITION_WORDS = ("birth", "death", "resurgence", "merge", "split")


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


def _tally(charts: Charts) -> str:
    """Such as "2 merges and 1 split"."""
    counts = {word: charts.history.counts[f"community.{word}"] for word in TRANSITION_WORDS}
    found = [counted(count, word) for word, count in counts.items() if count]
    return " and ".join(filter(None, [", ".join(found[:-1]), *found[-1:]])) or "no births, deaths, merges or splits"


def _headline(change: Change) -> str:
    """A change in a few words."""
    transitions = [note for note in change.notes if note.type != "phase.change"]
    if not transitions:
        return "Ties shifted, but the communities remain"
    if len(transitions) > 1:
        kinds = [note.type.removeprefix("community.") for note in transitions]
        return ", ".join(counted(kinds.count(kind), kind) for kind in dict.fromkeys(kinds))
    first, *_ = communities = transitions[0].communities
    return {
        "community.birth": f"{first} appeared",
        "community.death": f"{first} ended",
        "community.resurgence": f"{first} came back",
        "community.merge": f"{listed(communities)} merged",
        "community.split": f"{first} split in {len(communities)}",
    }[transitions[0].type]
