"""The charts that have a time axis."""

import math
from collections.abc import Iterator
from datetime import tzinfo

from plotly.graph_objects import Figure

from graphtide.connectors.answers.shapes import Timeline
from graphtide.connectors.figures import canvas
from graphtide.connectors.figures.canvas import ALARM, FAINT, INK, PALETTE, Spec, blank, safe, strokes, through_time

SYMBOLS = {
    "birth": "circle",
    "death": "x",
    "resurgence": "star",
    "merge": "diamond",
    "split": "bowtie",
    "growth": "triangle-up",
    "contraction": "triangle-down",
}
ROW = 28  # pixels
CEILING = 6  # thresholds, above which strength is drawn at the top edge
RIBBON_WIDTH = 0.012  # of the axis, to each side of the move


def alluvial(timeline: Timeline, zone: tzinfo) -> Figure:
    if not timeline.bands:
        return blank("No communities were found.")
    rows = {band.community: band.row for band in timeline.bands}
    titles = [", ".join(name for name in rows if rows[name] == row) for row in range(max(rows.values()) + 1)]
    traces = [*_bands(timeline, rows), *_marks(timeline, rows)]
    if starts := [phase.started_at for phase in timeline.phases if phase.event]:
        lines = {"x": strokes([start, start] for start in starts), "y": strokes([-1, len(titles)] for _ in starts)}
        traces.append(lines | {"mode": "lines", "line": {"color": ALARM, "width": 1.2}, "name": "phase change"})
    ticks = {"tickvals": list(range(len(titles))), "ticktext": [safe(title, 14) for title in titles]}
    scale = ticks | {"range": [len(titles) - 0.4, -0.6], "fixedrange": True, "showgrid": False, "zeroline": False}
    return through_time(timeline, zone, traces, height=ROW * len(titles) + 120, yaxis=scale)


def _bands(timeline: Timeline, rows: dict[str, int]) -> Iterator[Spec]:
    colours, largest = canvas.colours(timeline, ()), max(size for band in timeline.bands for size in band.sizes) or 1
    reach = (timeline.end - timeline.start) * RIBBON_WIDTH
    for ribbon in timeline.ribbons:
        line = {
            "color": canvas.translucent(colours[ribbon.source], 0.45),
            "width": 0.6 * ROW * math.sqrt(ribbon.nodes / largest),
        }
        ends = {
            "x": [ribbon.window_start - reach, ribbon.window_start + reach],
            "y": [rows[ribbon.source], rows[ribbon.target]],
        }
        yield ends | {"mode": "lines", "line": line, "showlegend": False}
    for band in timeline.bands:
        times = [time for span in zip(band.times, [*band.times[1:], timeline.end], strict=True) for time in span]
        halves = [0.42 * math.sqrt(size / largest) for size in band.sizes for _ in "ab"]
        outline = [band.row - half for half in halves] + [band.row + half for half in reversed(halves)]
        style = {"mode": "none", "fill": "toself", "fillcolor": colours[band.community], "showlegend": False}
        words = f"{safe(band.community)}: up to {max(band.sizes):,} members"
        yield {
            "x": times + times[::-1],
            "y": outline,
            "name": safe(band.community),
            "text": words,
            "hoverinfo": "text",
        } | style


def _marks(timeline: Timeline, rows: dict[str, int]) -> Iterator[Spec]:
    for kind, symbol in SYMBOLS.items():
        if marks := [mark for mark in timeline.marks if mark.type == f"community.{kind}"]:
            yield {
                "x": [mark.window_start for mark in marks],
                "y": [rows[mark.community] for mark in marks],
                "hovertext": [safe(mark.description, 140) for mark in marks],
                "hoverinfo": "x+text",
                "mode": "markers",
                "marker": {"symbol": symbol, "size": 11, "color": INK, "line": {"color": "white", "width": 1}},
                "name": kind,
            }


def strength(timeline: Timeline, zone: tzinfo) -> Figure:
    times, levels = [*(each.start for each in timeline.levels), timeline.end], [*timeline.levels, timeline.levels[-1]]
    series = [
        ("change strength", [min(each.strength, CEILING) for each in levels], "y", INK, "solid"),
        ("threshold", [1] * len(levels), "y", ALARM, "dash"),
        ("rank", [each.rank for each in levels], "y2", PALETTE[0], "solid"),
        ("communities", [each.communities for each in levels], "y2", PALETTE[1], "dot"),
    ]
    traces = [
        {"x": times, "y": values, "yaxis": axis, "name": name, "mode": "lines", "hoverinfo": "x+y+name"}
        | {"line": {"color": colour, "width": 1.5, "shape": "hv", "dash": dash}}
        for name, values, axis, colour, dash in series
    ]
    names = [
        canvas.label(
            phase.phase, canvas.wall_clock(phase.started_at, zone), 1, yref="paper", xanchor="left", yanchor="top"
        )
        for phase in timeline.phases
        if ((phase.ended_at or timeline.end) - phase.started_at) * 30 >= timeline.end - timeline.start
    ]
    scale = {"fixedrange": True, "gridcolor": FAINT, "zeroline": False, "nticks": 5, "rangemode": "tozero"}
    upper, lower = {"domain": [0.42, 0.92], "title": "× threshold"}, {"domain": [0, 0.34], "title": "count"}
    chart = through_time(
        timeline, zone, traces, height=350, annotations=names, yaxis=scale | upper, yaxis2=scale | lower
    )
    return chart.update_xaxes(anchor="y2")


def seeds(timeline: Timeline, zone: tzinfo, sizes: dict[str, list[tuple[object, int]]]) -> Figure:
    """`sizes` has each seed's changes, as times and sizes."""
    if not sizes:
        return blank("No seed was followed.")
    traces = [
        {
            "x": [*(time for time, _ in steps), timeline.end],
            "y": [size for _, size in [*steps, steps[-1]]],
            "hoverinfo": "x+y+name",
            "mode": "lines",
            "line": {"color": PALETTE[place % len(PALETTE)], "shape": "hv", "width": 1.8},
            "name": safe(seed, 24),
        }
        for place, (seed, steps) in enumerate(sizes.items())
    ]
    scale = {"title": "members", "rangemode": "tozero", "gridcolor": FAINT, "fixedrange": True}
    return through_time(timeline, zone, traces, height=280, yaxis=scale)
