"""What the tracker found, as charts and as one self-contained page."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from graphtide.connectors.report.history import History
from graphtide.core.errors import InputError
from graphtide.stream.grid import find_zone
from graphtide.stream.outcome import Outcome

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from graphtide.connectors.report.charts import Charts

MOST_GRAPHS = 20


class Report:
    """Collects outcomes in bounded memory. Each chart is a plotly figure of one graph, by default the first."""

    def __init__(self, title: str = "Communities through time", timezone: str = "UTC") -> None:
        self.title, self.zone = title, find_zone(timezone)
        self._histories: dict[str, History] = {}
        self._graphs_left_out = False

    def add(self, outcome: Outcome) -> None:
        if outcome.graph not in self._histories:
            if len(self._histories) == MOST_GRAPHS:
                self._graphs_left_out = True
                return
            self._histories[outcome.graph] = History(outcome.graph, self.zone)
        self._histories[outcome.graph].add(outcome)

    def alluvial(self, graph: str | None = None) -> "Figure":
        """The communities through time, with their transitions."""
        return self._charts(graph).alluvial()

    def strength(self, graph: str | None = None) -> "Figure":
        """Change strength against its threshold, the rank, and the phases."""
        return self._charts(graph).strength()

    def seeds(self, graph: str | None = None) -> "Figure":
        """The size of each seed's community."""
        return self._charts(graph).seeds()

    def change(self, index: int, graph: str | None = None) -> "Figure":
        """The communities behind one change, before and after it. The first change is 0."""
        return self._charts(graph).change(index)

    def density(self, graph: str | None = None) -> "Figure":
        """The last windows' spectral embedding, in which communities are peaks."""
        return self._charts(graph).density()

    def html(self, preface: Sequence[str] = ()) -> str:
        """The page, with the sentences of `preface` under its title."""
        from graphtide.connectors.report.page import render

        if self._graphs_left_out:
            preface = [*preface, f"Only the first {MOST_GRAPHS} graphs of the stream are shown."]
        return render(self.title, preface, [self._charts(graph) for graph in self._histories])

    def write(self, path: str | PathLike[str], preface: Sequence[str] = ()) -> None:
        Path(path).write_text(self.html(preface), encoding="utf-8")

    def _charts(self, graph: str | None) -> "Charts":
        from graphtide.connectors.report.charts import Charts

        if not self._histories:
            raise InputError("there is nothing to draw, since no window has closed")
        if graph is not None and graph not in self._histories:
            raise InputError(f"there is no graph {graph!r}: choose from {', '.join(self._histories)}")
        history = self._histories[next(iter(self._histories)) if graph is None else graph]
        history.catch_up()
        return Charts(history)
