"""What the charts share: colours, safe text and the time axis."""

import html
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta, tzinfo
from typing import Any

from plotly.graph_objects import Figure

from graphtide.connectors.answers.shapes import Timeline

Spec = dict[str, Any]  # a trace, shape or annotation, as plotly takes it

INK, MUTED, FAINT, SHADE, ALARM = "#1f2933", "#6b7785", "#d9dee4", "#f1f4f8", "#c62828"
PALETTE = (
    *("#4e79a7", "#f28e2b", "#59a14f", "#b07aa1", "#e15759", "#39a8a0", "#d4ac1e"),
    *("#9c755f", "#ff8fa3", "#6b6ecf", "#8ca252", "#3fb0e0", "#c2559c"),
)


def safe(text: str, longest: int = 1000) -> str:
    """Plotly reads some HTML in labels, so names are escaped."""
    return html.escape(text if len(text) <= longest else f"{text[: longest - 1]}…", quote=False)


def translucent(colour: str, opacity: float) -> str:
    return "rgba({},{},{},{})".format(*bytes.fromhex(colour[1:]), opacity)


def strokes(parts: Iterable[Sequence[Any]]) -> list[Any]:
    """Many lines or outlines as one trace's coordinates."""
    return [value for part in parts for value in (*part, None)]


def label(text: str, x: object, y: object, **options: Any) -> Spec:
    return {"text": text, "x": x, "y": y, "showarrow": False, **options}


def figure(traces: Sequence[Spec], **layout: Any) -> Figure:
    font = {"family": "system-ui, 'Liberation Sans', sans-serif", "size": 12, "color": INK}
    plain = {"template": "none", "font": font, "showlegend": False, "hovermode": "closest"}
    return Figure([{"type": "scatter", "hoverinfo": "skip"} | trace for trace in traces], plain | layout)


def blank(reason: str) -> Figure:
    note = label(reason, 0.5, 0.5, xref="paper", yref="paper", font={"color": MUTED, "size": 14})
    hidden = {"visible": False}
    return figure([], height=90, margin={"t": 0, "b": 0}, xaxis=hidden, yaxis=hidden, annotations=[note])


def colours(timeline: Timeline, communities: Iterable[str | None]) -> dict[str | None, str]:
    """A community has the colour of its row. Those without a band take the colours that follow."""
    rows: dict[str | None, int] = {band.community: band.row for band in timeline.bands}
    others = sorted({name for name in communities if name and name not in rows})
    rows |= {name: row for row, name in enumerate(others, max(rows.values(), default=-1) + 1)}
    return {name: PALETTE[row % len(PALETTE)] for name, row in rows.items()} | {None: MUTED}


def wall_clock(time: datetime, zone: tzinfo) -> str:
    """As text, which plotly leaves alone whatever the reader's time zone."""
    return time.astimezone(zone).replace(tzinfo=None).isoformat(" ", "milliseconds")


def through_time(timeline: Timeline, zone: tzinfo, traces: Sequence[Spec], **layout: Any) -> Figure:
    """A chart with every other phase shaded, and without the long gaps. The traces' x are datetimes."""

    def dates(times: Iterable[datetime | None]) -> list[str | None]:
        return [wall_clock(time, zone) if time else None for time in times]

    shade = {"type": "rect", "layer": "below", "yref": "paper", "y0": 0, "y1": 1, "fillcolor": SHADE, "line_width": 0}
    spans = [dates([phase.started_at, phase.ended_at or timeline.end]) for phase in timeline.phases[1::2]]
    margin = timedelta(milliseconds=1)  # plotly would drop a point on the edge of a cut
    axis = {
        "type": "date",
        "range": dates([timeline.start, timeline.end]),
        "rangebreaks": [{"bounds": dates([start + margin, end - margin])} for start, end in timeline.gaps],
        "showgrid": False,
        "ticks": "outside",
        "linecolor": MUTED,
    }
    return figure(
        [trace | {"x": dates(trace["x"])} for trace in traces],
        xaxis=axis,
        margin={"l": 96, "r": 24, "t": 36, "b": 48},
        shapes=[shade | {"x0": start, "x1": end} for start, end in spans],
        showlegend=True,
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        **layout,
    )
