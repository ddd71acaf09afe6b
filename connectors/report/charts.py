"""Every chart of one graph."""

import itertools
from functools import cached_property

from plotly.graph_objects import Figure

from graphtide.connectors.report import alluvial, pictures
from graphtide.connectors.report.canvas import ALARM, FAINT, INK, MUTED, PALETTE, Spec, TimeAxis, blank, label, safe
from graphtide.connectors.report.history import History
from graphtide.connectors.report.lanes import Lanes
from graphtide.connectors.report.scenes import miniature
from graphtide.connectors.sentences import counted
from graphtide.core.errors import InputError

SHOWN_SEEDS = 8  # the rest are a click away in the legend
CEILING = 6  # thresholds, above which strength is drawn at the top edge
LEAST_NAMED_PHASE = 0.035  # share of the axis
LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}


class Charts:
    def __init__(self, history: History) -> None:
        self.history, self.axis = history, TimeAxis(history)

    @cached_property
    def lanes(self) -> Lanes:
        return Lanes(self.history)

    def alluvial(self) -> Figure:
        if not self.lanes.names:
            return blank("No communities were found.")
        return alluvial.draw(self.history, self.axis, self.lanes)

    def strength(self) -> Figure:
        readings = self.history.readings.items()
        times = [*(reading.start for reading in readings), readings[-1].end]
        figures = [reading.figures for reading in [*readings, readings[-1]]]
        # In thresholds, since the threshold moves as it learns the stream.
        ratios = [each.strength / each.threshold if each.threshold > 0 else 0 for each in figures]
        top = min(max(*ratios, 1.5), CEILING)
        steps = {"x": times, "mode": "lines", "hoverinfo": "x+text"}
        traces: list[Spec] = [
            steps
            | {
                "y": [round(min(ratio, top), 3) for ratio in ratios],
                "hovertext": [f"strength {each.strength:.3g}, threshold {each.threshold:.3g}" for each in figures],
                "line": {"color": INK, "width": 1.3, "shape": "hv"},
                "name": "change strength",
            },
            {
                "x": [times[0], times[-1]],
                "y": [1, 1],
                "mode": "lines",
                "line": {"color": ALARM, "width": 1.3, "dash": "dash"},
                "name": "threshold",
            },
        ]
        for field, colour, dash in (("rank", PALETTE[0], "solid"), ("communities", PALETTE[1], "dot")):
            values = [getattr(each, field) for each in figures]
            line = {"color": colour, "width": 1.8, "shape": "hv", "dash": dash}
            traces.append(steps | {"y": values, "yaxis": "y2", "line": line, "name": field, "hoverinfo": "x+y+name"})
        scale = {"fixedrange": True, "gridcolor": FAINT, "zeroline": False, "nticks": 5}
        counts = [count for each in figures for count in (each.rank, each.communities)]
        whole = {"dtick": 1} if max(counts) - min(counts) < 5 else {}
        chart = self.axis.figure(
            traces,
            top=36,
            height=350,
            showlegend=True,
            legend=LEGEND,
            annotations=self._phase_names(),
            yaxis=scale | {"domain": [0.42, 0.92], "title": {"text": "× threshold"}, "rangemode": "tozero"},
            yaxis2=scale | {"domain": [0, 0.34], "title": {"text": "count"}, "tickformat": ",~r"} | whole,
        )
        return chart.update_xaxes(anchor="y2")

    def _phase_names(self) -> list[Spec]:
        return [
            label(
                safe(phase.name + (f" = {phase.repeats}" if phase.repeats else "")),
                self.axis.dates([phase.start])[0],
                1,
                yref="paper",
                xanchor="left",
                yanchor="top",
                font={"color": MUTED, "size": 11},
            )
            for phase, end in self.axis.phase_spans()
            if self.axis.share(phase.start, end) >= LEAST_NAMED_PHASE * (1.5 if phase.repeats else 0.7)
        ]

    def seeds(self) -> Figure:
        if not self.history.seeds:
            return blank("No seed was followed.")
        traces = [
            {
                "x": [*(note.time for note in notes), self.axis.end],
                "y": [note.size for note in [*notes, notes[-1]]],
                "hovertext": [*(safe(note.sentence, 160) for note in notes), counted(notes[-1].size, "member")],
                "hoverinfo": "x+text",
                "mode": "lines+markers",
                "marker": {"size": [5] * len(notes) + [0], "opacity": 1, "line": {"width": 0}},
                "line": {"color": colour, "shape": "hv", "width": 1.8},
                "name": safe(seed, 24),
                "visible": place < SHOWN_SEEDS or "legendonly",
            }
            for place, ((seed, notes), colour) in enumerate(zip(self.history.seeds.items(), itertools.cycle(PALETTE)))
        ]
        scale = {"title": {"text": "members"}, "rangemode": "tozero", "gridcolor": FAINT, "fixedrange": True}
        legend = LEGEND | {"maxheight": 34}
        return self.axis.figure(traces, top=36, height=260, yaxis=scale, showlegend=True, legend=legend)

    def change(self, index: int) -> Figure:
        changes = self.history.changes
        if not -len(changes) <= index < len(changes):
            raise InputError(f"there is no change {index}: this graph has {counted(len(changes), 'change')}")
        scene = changes[index].picture()
        colours = self.lanes.palette(scene.before.communities + scene.after.communities)
        return pictures.before_and_after(scene, self.axis, colours)

    def density(self) -> Figure:
        ties, communities = miniature(self.history.recent)
        return pictures.density(ties, communities, self.lanes.palette(communities))
