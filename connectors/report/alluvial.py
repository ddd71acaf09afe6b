"""Communities as bands through time, with ribbons where members moved and marks where something happened."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from plotly.graph_objects import Figure

from graphtide.connectors.report.canvas import ALARM, INK, MUTED, Spec, TimeAxis, safe, strokes, translucent
from graphtide.connectors.report.history import History
from graphtide.connectors.report.lanes import OTHERS, Lanes
from graphtide.connectors.sentences import counted

SYMBOLS = {
    "community.birth": "circle",
    "community.death": "x",
    "community.resurgence": "star",
    "community.merge": "diamond",
    "community.split": "bowtie",
    "community.growth": "triangle-up",
    "community.contraction": "triangle-down",
    "forecast.merge": "diamond-open",
    "forecast.split": "bowtie-open",
}
MOST_RIBBONS = 300
LEAST_RIBBON = 0.12  # share of a community that has to move
RIBBON_WIDTH = 0.014  # of the axis, to each side of the move
NUMBERED_CHANGES = 36
HOVER_POINTS = 60  # along a band
HEADROOM = 30  # pixels above the lanes, for the changes' numbers


def draw(history: History, axis: TimeAxis, lanes: Lanes) -> Figure:
    # A frame stands for the windows since the one before it.
    starts = [history.start, *(frame.end for frame in lanes.frames[:-1])]
    traces = [
        *_ribbons(history, axis, lanes),
        *(trace for name in lanes.sizes for trace in _band(name, starts, axis, lanes)),
        *_changes(history, axis, lanes),
        *_marks(history, axis, lanes),
    ]
    titles = [f"{lanes.left_out:,} {OTHERS}" if row == [OTHERS] else safe(", ".join(row), 14) for row in lanes.rows]
    centres = [lanes.centres[row[0]] for row in lanes.rows]
    rows = {"range": [lanes.height, -HEADROOM], "tickvals": centres, "ticktext": titles}
    return axis.figure(
        traces,
        top=36,
        height=round(lanes.height) + HEADROOM + 36 + 48,
        yaxis=rows | {"fixedrange": True, "showgrid": False, "zeroline": False, "ticklabelstandoff": 6},
        showlegend=True,
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemsizing": "constant"},
    )


def _area(xs: list[list[float]], ys: list[list[float]], colour: str) -> Spec:
    style = {"mode": "none", "line": {"simplify": False}, "fill": "toself", "fillcolor": colour, "showlegend": False}
    return {"x": strokes(xs), "y": strokes([round(y, 1) for y in outline] for outline in ys)} | style


def _band(name: str, starts: list[int], axis: TimeAxis, lanes: Lanes) -> Iterator[Spec]:
    centre, sizes, frames = lanes.centres[name], lanes.sizes[name], lanes.frames
    xs, ys = [], []
    for alive, run in itertools.groupby(range(len(frames)), key=lambda place: sizes[place] > 0):
        if alive:
            times: list[float] = []
            halves: list[float] = []
            for half, group in itertools.groupby(run, key=lambda place: round(lanes.thickness(sizes[place]) / 2, 1)):
                places = list(group)
                times += [starts[places[0]], frames[places[-1]].end]
                halves += [half, half]
            xs.append(times + times[::-1])
            ys.append([centre - half for half in halves] + [centre + half for half in halves[::-1]])
    yield _area(xs, ys, translucent(lanes.colours[name], 0.35) if name == OTHERS else lanes.colours[name])
    living = [place for place, size in enumerate(sizes) if size]
    sampled = living[:: len(living) // HOVER_POINTS + 1]
    yield {
        "x": [(frames[place].start + frames[place].end) / 2 for place in sampled],
        "y": [round(centre, 1)] * len(sampled),
        "hovertext": [f"{safe(name)}: {counted(sizes[place], 'member')}" for place in sampled],
        "hoverinfo": "x+text",
        "mode": "markers",
        "marker": {"opacity": 0, "color": lanes.colours[name]},
        "showlegend": False,
    }


def _ribbons(history: History, axis: TimeAxis, lanes: Lanes) -> Iterator[Spec]:
    ends = [frame.end for frame in lanes.frames]
    along = np.linspace(-1, 1, 13)
    eased = (1 + np.sin(along * np.pi / 2)) / 2
    xs: dict[str, list[list[float]]] = defaultdict(list)
    ys: dict[str, list[list[float]]] = defaultdict(list)
    between_lanes = [flow for flow in history.moves.flows() if flow[1] in lanes.sizes and flow[2] in lanes.sizes]
    for time, origin, destination, count in sorted(between_lanes, key=lambda flow: -flow[3])[:MOST_RIBBONS]:
        place = bisect.bisect(ends, time)
        sizes = [max(lanes.sizes[origin][max(place - 1, 0)], count), max(lanes.sizes[destination][place], count)]
        if count >= LEAST_RIBBON * min(sizes):
            # The ribbon leaves and arrives by the sides of the bands that face each other.
            facing = np.sign(lanes.centres[destination] - lanes.centres[origin]) * np.array([1, -1])
            bands = np.array([lanes.thickness(size) for size in sizes]) / 2
            halves = bands * np.sqrt(count / np.array(sizes))
            centres = [lanes.centres[origin], lanes.centres[destination]] + facing * (bands - halves)
            centre, half = np.interp(eased, [0, 1], centres), np.interp(eased, [0, 1], halves)
            times = axis.along(time, along * RIBBON_WIDTH).tolist()
            xs[origin].append(times + times[::-1])
            ys[origin].append((centre - half).tolist() + (centre + half).tolist()[::-1])
    return (_area(xs[origin], ys[origin], translucent(lanes.colours[origin], 0.5)) for origin in xs)


def _changes(history: History, axis: TimeAxis, lanes: Lanes) -> Iterator[Spec]:
    """A line for each phase change, and the number by which each change is listed."""
    starts = [phase.start for phase in axis.phases if phase.start > history.start]
    if starts:
        # A great many lines would hide the bands.
        reach = lanes.height if len(starts) <= NUMBERED_CHANGES else 0
        yield {
            "x": strokes([start, start] for start in starts),
            "y": strokes([-HEADROOM / 2, reach] for _ in starts),
            "mode": "lines",
            "line": {"color": ALARM, "width": 1.2},
            "name": "phase change",
        }
    colours = [ALARM if change.phase else MUTED for change in history.changes]
    numbered = len(history.changes) <= NUMBERED_CHANGES
    yield {
        "x": [change.time for change in history.changes],
        "y": [-HEADROOM / 2] * len(history.changes),
        "text": [str(number + 1) for number in range(len(history.changes))],
        "customdata": list(range(len(history.changes))),
        "hovertext": [
            "<br>".join([axis.words(change.time), *(safe(note.sentence, 140) for note in change.notes[:6])])
            for change in history.changes
        ],
        "hoverinfo": "text",
        "mode": "markers+text" if numbered else "markers",
        "marker": {
            "size": 19 if numbered else 7,
            "color": colours,
        },
        "textfont": {"color": "white", "size": 11},
        "showlegend": False,
    }


def _marks(history: History, axis: TimeAxis, lanes: Lanes) -> Iterator[Spec]:
    for kind, symbol in SYMBOLS.items():
        notes = [(note, lanes.lane(note.communities[0])) for note in history.notes if note.type == kind]
        if marked := [(note, lane) for note, lane in notes if lane]:
            minor = symbol.startswith("triangle")
            outline = INK if symbol.endswith("open") else "white"
            yield {
                "x": [note.time for note, _ in marked],
                "y": [round(lanes.centres[lane], 1) for _, lane in marked],
                "hovertext": [f"{axis.words(note.time)}<br>{safe(note.sentence, 140)}" for note, _ in marked],
                "hoverinfo": "text",
                "mode": "markers",
                "marker": {
                    "symbol": symbol,
                    "size": [6 if lane == OTHERS else 9 if minor else 13 for _, lane in marked],
                    "color": INK,
                    "opacity": 0.65 if minor else 1,
                    "line": {"color": outline, "width": 1},
                },
                "name": kind.removeprefix("community.").replace("forecast.", "forecast of a "),
            }
