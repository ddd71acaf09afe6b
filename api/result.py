"""What `track` returns: tables, charts and NetworkX graphs."""

from collections.abc import Sequence
from dataclasses import astuple
from datetime import date, datetime
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import polars as pl

from graphtide.asking import Asking
from graphtide.connectors.answers.attributes import Attributes
from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.reading.times import UNREADABLE, read_times
from graphtide.core.errors import InputError
from graphtide.stream.batch import Reject, to_datetime
from graphtide.stream.events import AnyEvent, SeedChange
from graphtide.stream.grid import Grid, find_zone
from graphtide.stream.outcome import Outcome
from graphtide.stream.ties import ties_of

if TYPE_CHECKING:
    import networkx as nx
    from plotly.graph_objects import Figure

    from graphtide.connectors.answers.questions import Answers

Moment = int | str | date  # a step, counted from the end if negative, or any time within a window
Table = Any  # a pandas DataFrame if `track` was given one, else a polars DataFrame

_CHANGES = "phase.change,community.birth,community.death,community.resurgence,community.merge,community.split"
_TIME = pl.Datetime("us", "UTC")
_EVENT_COLUMNS: dict[str, Any] = {
    "graph": pl.String,
    "step": pl.Int64,
    "window_start": _TIME,
    "type": pl.String,
    "community": pl.String,
    "size": pl.Int64,
    "description": pl.String,
    "id": pl.String,
    "time": _TIME,
}


class Result(Asking):
    """Everything that the tracker believed, window by window. `step` counts windows from the first."""

    def __init__(
        self,
        outcomes: Sequence[Outcome],
        grid: Grid,
        rejects: Sequence[Reject],
        notes: Sequence[str],
        *,
        first_window: int | None,
        as_pandas: bool,
        attributes: Attributes,
    ) -> None:
        self.window = str(grid)
        self.notes = list(notes)
        self._outcomes = sorted(outcomes, key=lambda outcome: (outcome.start, outcome.graph))
        self._grid, self._rejects, self._as_pandas = grid, rejects, as_pandas
        self._attributes, self._asked = attributes, dict[str | None, "Answers"]()
        starts = np.array([outcome.start for outcome in self._outcomes], np.int64)
        indices = grid.index(starts)
        self._keys = pl.DataFrame(
            {
                "graph": pl.Series([outcome.graph for outcome in self._outcomes], dtype=pl.String),
                "step": indices - (indices[:1] if first_window is None else first_window),
                "window_start": pl.Series(starts).cast(_TIME),
            }
        )

    @cached_property
    def event_objects(self) -> list[AnyEvent]:
        """The events as `Tracker.update` returns them."""
        return [event for outcome in self._outcomes for event in outcome.events]

    @cached_property
    def events(self) -> Table:
        """One row for each event. A field that its type lacks is null."""
        from graphtide.connectors.sentences import describe

        rows = [
            msgspec.to_builtins(event, builtin_types=(datetime,)) | {"step": step, "description": describe(event)}
            for outcome, step in zip(self._outcomes, self._keys["step"], strict=True)
            for event in outcome.events
        ]
        found = pl.DataFrame(rows, infer_schema_length=None).drop("schema", strict=False)
        return self._table(pl.concat([pl.DataFrame(schema=_EVENT_COLUMNS), found], how="diagonal_relaxed"))

    @cached_property
    def memberships(self) -> Table:
        """graph, step, window_start, node, community. The community around seed `alice` is `seed:alice`."""
        return self._by_window([outcome.memberships() for outcome in self._outcomes])

    @cached_property
    def communities(self) -> Table:
        """graph, step, window_start, community, size, confidence."""
        return self._by_window([outcome.communities() for outcome in self._outcomes])

    def _by_window(self, tables: list[pl.DataFrame]) -> Table:
        keys = self._keys[np.repeat(np.arange(len(tables)), [table.height for table in tables])]
        return self._table(keys.hstack(pl.concat(tables)))

    @cached_property
    def windows(self) -> Table:
        """One row of figures for each window that held events."""
        figures = pl.DataFrame([msgspec.structs.asdict(outcome.figures) for outcome in self._outcomes])
        return self._table(self._keys.hstack(figures))

    @cached_property
    def rejects(self) -> Table:
        """The rows that were set aside: where, kind, reason, record."""
        schema = dict.fromkeys(Reject.__dataclass_fields__, pl.String)
        return self._table(pl.DataFrame([astuple(reject) for reject in self._rejects], schema, orient="row"))

    def to_networkx(self, at: Moment = -1, community: str | None = None, graph: str | None = None) -> "nx.Graph":
        """One window's weighted ties, or those within one of its communities. Members carry their `community`.

        `at` is a step, counted from the end if negative, or any time within the window.
        """
        import networkx as nx

        outcome = self._find(at, graph)
        ties, members = outcome.snapshot(), outcome.memberships()
        overlaps = pl.col("community").str.contains(":")
        labels = members.sort(overlaps, maintain_order=True).unique("node", keep="first", maintain_order=True)
        if community is not None:
            labels = _members_of(community, members)
            ties = ties.filter(pl.all_horizontal(pl.col("source", "target").is_in(labels["node"].implode())))
        view = nx.Graph(name=f"{outcome.graph} {to_datetime(outcome.start).isoformat()}")
        view.add_nodes_from(
            (node, {"community": label}) for node, label in labels.select("node", "community").iter_rows()
        )
        view.add_weighted_edges_from(ties.iter_rows())
        return view

    def ties(
        self, start: Moment = 0, end: Moment = -1, community: str | None = None, graph: str | None = None
    ) -> Table:
        """source, target, count, amount: the directed ties from one window to another, both included.

        `start` and `end` are steps or times. With `community`, only the ties among its members at `end` are given.
        """
        windows = self._windows_of(graph)
        first, last = (self._step_of(at, windows[-1][0]) for at in (start, end))
        outcomes, members = [outcome for step, outcome in windows if first <= step <= last], None
        if community is not None and outcomes:
            members = _members_of(community, outcomes[-1].memberships())["node"]
        return self._table(ties_of([outcome.ties for outcome in outcomes], members, both_ends=True))

    def write_gexf(self, path: str | PathLike[str], graph: str | None = None) -> None:
        """The whole run as a dynamic graph for Gephi, whose time is the step."""
        from graphtide.connectors.gexf import write_gexf

        windows = self._windows_of(graph)
        write_gexf(path, windows, self._attributes.of_graph(windows[0][1].graph))

    def plot(self, graph: str | None = None) -> "Figure":
        """The communities through time, with their transitions."""
        from graphtide.connectors.figures import charts

        return charts.alluvial(self._drawn(graph).timeline, find_zone(self._grid.timezone))

    def plot_strength(self, graph: str | None = None) -> "Figure":
        """Change strength against its threshold, the rank, and the phases."""
        from graphtide.connectors.figures import charts

        return charts.strength(self._drawn(graph).timeline, find_zone(self._grid.timezone))

    def plot_seeds(self, graph: str | None = None) -> "Figure":
        """The size of each seed's community."""
        from graphtide.connectors.figures import charts

        answers, sizes = self._drawn(graph), dict[str, list[tuple[object, int]]]()
        for event in self.event_objects:
            if isinstance(event, SeedChange) and event.graph == answers.view.graph:
                sizes.setdefault(event.seed, []).append((event.window_start, event.size))
        return charts.seeds(answers.timeline, answers.history.zone, sizes)

    def plot_change(self, index: int = 0, graph: str | None = None) -> "Figure":
        """The communities behind one change, before and after it. The first change is 0."""
        from graphtide.connectors.figures import pictures

        answers = self._drawn(graph)
        entries = [entry for entry in reversed(answers.events(_CHANGES).items) if entry.score is not None]
        changes = list({entry.event.window_start: entry.event.id for entry in entries}.values())
        if not -len(changes) <= index < len(changes):
            raise InputError(f"there is no change {index}: this graph has {len(changes)}")
        return pictures.before_and_after(answers.case(changes[index]), answers.timeline)

    def plot_density(self, graph: str | None = None) -> "Figure":
        """The last phase's spectral embedding, in which communities are peaks."""
        from graphtide.connectors.figures import pictures

        return pictures.density(self._drawn(graph).embedding, self._drawn(graph).timeline)

    def write_report(self, path: str | PathLike[str], title: str = "Communities through time") -> None:
        """One page that works offline."""
        from graphtide.connectors.report import Report

        report = Report(title, self._grid, self._attributes)
        for outcome in self._outcomes:
            report.add(outcome)
        report.write(path, self.notes)

    def __getstate__(self) -> dict[str, Any]:
        """Without what is built on request."""
        kept = {name: value for name, value in vars(self).items() if not hasattr(Result, name)}
        return kept | {"_asked": {}}

    def __repr__(self) -> str:
        changes = sum(event.type == "phase.change" for event in self.event_objects)
        counts = f"windows: {len(self._outcomes):,} of {self.window}, events: {len(self.event_objects):,}"
        return "\n".join(
            [f"<Result {counts}, phase changes: {changes:,}, rejects: {len(self._rejects):,}>", *self.notes]
        )

    def _answers(self, graph: str | None) -> "Answers":
        from graphtide.connectors.report import Report

        if graph not in self._asked:
            report = Report("", self._grid, self._attributes)
            for _, outcome in self._windows_of(graph):
                report.add(outcome)
            self._asked[graph] = report.answers(outcome.graph)
        return self._asked[graph]

    def _drawn(self, graph: str | None) -> "Answers":
        """A chart is of the first graph unless another is named."""
        return self._answers(self._outcomes[0].graph if graph is None else graph)

    def _windows_of(self, graph: str | None) -> list[tuple[int, Outcome]]:
        graphs = self._keys["graph"].unique(maintain_order=True)
        if graph not in graphs and (graph is not None or len(graphs) > 1):
            raise InputError(f"choose a graph from {', '.join(graphs.head(20))}")
        windows = zip(self._keys["step"], self._outcomes, strict=True)
        return [(step, outcome) for step, outcome in windows if graph in (None, outcome.graph)]

    def _step_of(self, at: Moment, last: int) -> int:
        if isinstance(at, int | np.integer):
            return int(at if at >= 0 else last + 1 + at)
        times = read_times(pl.Series([str(at)]), ReadOptions(timezone=self._grid.timezone))
        if times[0] == UNREADABLE:
            raise InputError(f"no window with events is at {at!r}, which is neither a step nor a time")
        index, first = self._grid.index(np.array([times[0], self._outcomes[0].start]))
        return int(index - first + self._keys["step"][0])

    def _find(self, at: Moment, graph: str | None) -> Outcome:
        windows = dict(self._windows_of(graph))
        if (found := windows.get(self._step_of(at, max(windows)))) is None:
            raise InputError(f"no window with events is at {at!r}: `windows` lists their steps and times")
        return found

    def _table(self, table: pl.DataFrame) -> Table:
        if not self._as_pandas:
            return table
        import pandas as pd

        # Column by column, since `to_pandas` needs pyarrow, which pandas does not.
        def values(column: pl.Series) -> Any:
            if column.dtype == _TIME:
                return pd.to_datetime(column.to_numpy(), utc=True)
            return pd.Series(column.to_list(), dtype=object) if column.dtype.is_nested() else column.to_numpy()

        return pd.DataFrame({column.name: values(column) for column in table})


def _members_of(community: str, members: pl.DataFrame) -> pl.DataFrame:
    if (found := members.filter(community=community)).is_empty():
        known = ", ".join(members["community"].unique(maintain_order=True).head(20)) or "none"
        raise InputError(f"this window has no community {community!r}; it has {known}")
    return found
