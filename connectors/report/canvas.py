"""What the charts share: colours, safe text and the time axis."""

import html
import itertools
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from plotly.graph_objects import Figure

from graphtide.connectors.report.history import History, Phase
from graphtide.connectors.sentences import moment
from graphtide.core.arrays import Floats
from graphtide.stream.batch import to_datetime

Spec = dict[str, Any]  # a trace, shape or annotation, as plotly takes it

INK, MUTED, FAINT, SHADE, ALARM = "#1f2933", "#6b7785", "#d9dee4", "#f1f4f8", "#c62828"
PALETTE = (
    *("#4e79a7", "#f28e2b", "#59a14f", "#b07aa1", "#e15759", "#39a8a0", "#d4ac1e"),
    *("#9c755f", "#ff8fa3", "#6b6ecf", "#8ca252", "#3fb0e0", "#c2559c"),
)
LONG_GAP = 0.04  # share of the whole span from which a stretch without events is cut out
MOST_PHASES = 300
TICKS = 12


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


class TimeAxis:
    """Event time from left to right, less any long stretches without events."""

    def __init__(self, history: History) -> None:
        self.zone = history.zone
        self.start, self.end = history.start, history.recent[-1].end
        readings = history.readings.items()
        self.window = min(reading.end - reading.start for reading in readings)
        least = max(LONG_GAP * (self.end - self.start), 6 * history.readings.stride * self.window)
        self.gaps = [(a.end, b.start) for a, b in itertools.pairwise(readings) if b.start - a.end > least]
        self._times = np.array([self.start, *itertools.chain(*self.gaps), self.end], float)
        steps = np.diff(self._times)
        steps[1::2] = self.window  # what is left of a gap
        self._shown = steps.sum()
        self._places = np.concatenate([[0], np.cumsum(steps)]) / self._shown
        self.phases = list(history.phases)[-MOST_PHASES:]

    def along(self, time: int, shares: Floats) -> Floats:
        """The times that lie `shares` of the axis's width to the right of `time`."""
        return np.asarray(np.interp(np.interp(time, self._times, self._places) + shares, self._places, self._times))

    def share(self, start: int, end: int) -> float:
        """How much of the axis's width a span takes up."""
        return float(np.ptp(np.interp([start, end], self._times, self._places)))

    def dates(self, times: Iterable[float | None]) -> list[str | None]:
        """Clock times as text, which plotly leaves alone whatever the reader's time zone."""
        instants = pl.Series(list(times), dtype=pl.Float64).cast(pl.Int64).cast(pl.Datetime("us", "UTC"))
        return instants.dt.convert_time_zone(str(self.zone)).dt.strftime("%Y-%m-%d %H:%M:%S%.3f").to_list()

    def words(self, time: int) -> str:
        return moment(to_datetime(time), self.zone, timedelta(microseconds=self.window))

    def phase_spans(self) -> list[tuple[Phase, int]]:
        return list(zip(self.phases, [*(phase.start for phase in self.phases[1:]), self.end], strict=True))

    def figure(self, traces: Sequence[Spec], top: int = 10, **layout: Any) -> Figure:
        """A chart on this axis, with every other phase shaded. The traces' x are microseconds."""
        shade: Spec = {"fillcolor": SHADE, "line": {"width": 0}}
        spans = [(phase.start, end, shade) for phase, end in self.phase_spans()]
        cut: Spec = {"line": {"color": MUTED, "width": 1, "dash": "dash"}}
        shapes = [
            {"type": "rect", "layer": "below", "yref": "paper", "y0": 0, "y1": 1}
            | dict(zip(("x0", "x1"), self.dates([start, end]), strict=True))
            | style
            for start, end, style in [*spans[1::2], *((end, end, cut) for _, end in self.gaps)]
        ]
        axis = {
            "type": "date",
            "range": self.dates([self.start, self.end]),
            "rangebreaks": [{"bounds": self.dates([start + self.window, end])} for start, end in self.gaps],
            "nticks": round(TICKS * (self.end - self.start) / self._shown),
            "showgrid": False,
            "ticks": "outside",
            "linecolor": MUTED,
            "tickcolor": MUTED,
        }
        margin = {"l": 96, "r": 24, "t": top, "b": 48, "autoexpand": False}
        dated = [trace | {"x": self.dates(map(self._uncut, trace["x"]))} for trace in traces]
        return figure(dated, xaxis=axis, margin=margin, shapes=shapes, **layout)

    def _uncut(self, time: float | None) -> float | None:
        """Plotly would drop a point that lies in a cut, and so break its outline."""
        return next((end for start, end in self.gaps if time is not None and start < time < end), time)
