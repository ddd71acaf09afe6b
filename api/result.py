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

from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.reading.times import UNREADABLE, read_times
from graphtide.core.errors import InputError
from graphtide.stream.batch import Reject, to_datetime
from graphtide.stream.events import AnyEvent
from graphtide.stream.grid import Grid
from graphtide.stream.outcome import Outcome

if TYPE_CHECKING:
    import networkx as nx
    from plotly.graph_objects import Figure

    from graphtide.connectors.report import Report

Table = Any  # a pandas DataFrame if `track` was given one, else a polars DataFrame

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


class Result:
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
    ) -> None:
        self.window = str(grid)
        self.notes = list(notes)
        self._outcomes = sorted(outcomes, key=lambda outcome: (outcome.start, outcome.graph))
        self._grid, self._rejects, self._as_pandas = grid, rejects, as_pandas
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
        tables = [outcome.memberships() for outcome in self._outcomes]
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

    def to_networkx(
        self, at: int | str | date = -1, community: str | None = None, graph: str | None = None
    ) -> "nx.Graph":
        """One window's weighted ties, or those within one of its communities. Members carry their `community`.

        `at` is a step, counted from the end if negative, or any time within the window.
        """
        import networkx as nx

        outcome = self._find(at, graph)
        ties, members = outcome.snapshot(), outcome.memberships()
        overlaps = pl.col("community").str.contains(":")
        labels = members.sort(overlaps, maintain_order=True).unique("node", keep="first", maintain_order=True)
        if community is not None:
            labels = members.filter(pl.col("community") == community)
            if labels.is_empty():
                known = ", ".join(members["community"].unique(maintain_order=True).head(20)) or "none"
                raise InputError(f"this window has no community {community!r}; it has {known}")
            ties = ties.filter(pl.all_horizontal(pl.col("source", "target").is_in(labels["node"].implode())))
        view = nx.Graph(name=f"{outcome.graph} {to_datetime(outcome.start).isoformat()}")
        view.add_nodes_from(
            (node, {"community": label}) for node, label in labels.select("node", "community").iter_rows()
        )
        view.add_weighted_edges_from(ties.iter_rows())
        return view

    def plot(self, graph: str | None = None) -> "Figure":
        """The communities through time, with their transitions."""
        return self._report.alluvial(graph)

    def plot_strength(self, graph: str | None = None) -> "Figure":
        """Change strength against its threshold, the rank, and the phases."""
        return self._report.strength(graph)

    def plot_seeds(self, graph: str | None = None) -> "Figure":
        """The size of each seed's community."""
        return self._report.seeds(graph)

    def plot_change(self, index: int = 0, graph: str | None = None) -> "Figure":
        """The communities behind one change, before and after it."""
        return self._report.change(index, graph)

    def plot_density(self, graph: str | None = None) -> "Figure":
        """The last windows' spectral embedding, in which communities are peaks."""
        return self._report.density(graph)

    def write_report(self, path: str | PathLike[str]) -> None:
        """All of the charts, as one page that works offline."""
        self._report.write(path, self.notes)

    def __repr__(self) -> str:
        changes = sum(event.type == "phase.change" for event in self.event_objects)
        counts = f"windows: {len(self._outcomes):,} of {self.window}, events: {len(self.event_objects):,}"
        return "\n".join(
            [f"<Result {counts}, phase changes: {changes:,}, rejects: {len(self._rejects):,}>", *self.notes]
        )

    @cached_property
    def _report(self) -> "Report":
        from graphtide.connectors.report import Report

        report = Report(timezone=self._grid.timezone)
        for outcome in self._outcomes:
            report.add(outcome)
        return report

    def _find(self, at: int | str | date, graph: str | None) -> Outcome:
        graphs = self._keys["graph"].unique(maintain_order=True)
        if graph not in graphs and (graph is not None or len(graphs) > 1):
            raise InputError(f"choose a graph from {', '.join(graphs.head(20))}")
        keys = self._keys.with_row_index().filter(pl.col("graph") == (graph or graphs[0]))
        if isinstance(at, int | np.integer):
            found = keys.filter(pl.col("step") == (at if at >= 0 else pl.col("step").max() + 1 + at))
        else:
            times = read_times(pl.Series([str(at)]), ReadOptions(timezone=self._grid.timezone))
            start = None if times[0] == UNREADABLE else self._grid.start(self._grid.index(times)[0])
            found = keys.filter(pl.col("window_start").dt.epoch("us").eq_missing(start))
        if found.is_empty():
            raise InputError(f"no window with events is at {at!r}: `windows` lists their steps and times")
        return self._outcomes[int(found["index"][0])]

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
