"""The tracker: batches of edge events in, transition events out. It has no clock and does no I/O."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from operator import itemgetter
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl

from graphtide.core.arrays import Ints, Nodes
from graphtide.core.errors import InputError
from graphtide.core.graph import group
from graphtide.stream import codec
from graphtide.stream.batch import DEFAULT_GRAPH, SCHEMA
from graphtide.stream.engine import Engine
from graphtide.stream.events import AnyEvent
from graphtide.stream.grid import Grid
from graphtide.stream.lexicon import Lexicon, longest
from graphtide.stream.outcome import Outcome, Window
from graphtide.stream.plan import DORMANT_WINDOWS, NAME_LIMIT, Plan, Seeds, as_seeds
from graphtide.stream.progress import Progress
from graphtide.stream.settings import Settings
from graphtide.stream.watermark import LATE, MARK, NEVER, TIME, WINDOW
from graphtide.stream.windows import SavedTimeline, Timeline, doubted_rows, reordered

STATE_VERSION = 1
Where = Callable[[int], str]

_REPACK_ROWS = 4_000_000  # a slice keeps its whole batch alive, so open windows are copied out this often
_DEFAULTS = Settings()


@dataclass(slots=True)
class Graph:
    timeline: Timeline
    engine: Engine | None = None  # made when the first window closes
    saved_engine: bytes | None = None  # kept while the engine does not change, so that a checkpoint skips it


class _Saved(msgspec.Struct, frozen=True, kw_only=True):
    version: int
    plan: Plan
    rows: int
    graphs: list[tuple[str, SavedTimeline, bytes | None]]
    edges: pl.DataFrame  # the rows of every open window, in the order of `graphs`


class _Version(msgspec.Struct):
    version: int


class Tracker:
    """Follows the communities in batches of `SCHEMA`. `graphtide.Tracker` adds the reading of other tables."""

    def __init__(
        self,
        window: str | timedelta | Grid | Plan,
        *,
        seeds: Seeds = (),
        only_seeds: bool = False,
        sensitivity: float = _DEFAULTS.sensitivity,
        min_size: int = _DEFAULTS.min_size,
        resolution: float = _DEFAULTS.resolution,
        memory: int | None = _DEFAULTS.memory,
        lateness: str | timedelta | None = None,
        timezone: str = "UTC",
        origin: str | date | None = None,
        max_graphs: int | None = None,
    ) -> None:
        if not isinstance(window, Plan):
            grid = window if isinstance(window, Grid) else Grid.parse(window, timezone, origin)
            settings = Settings(
                seeds=as_seeds(seeds),
                only_seeds=only_seeds,
                sensitivity=sensitivity,
                min_size=min_size,
                resolution=resolution,
                memory=memory,
            )
            window = Plan.make(grid, settings, lateness, max_graphs)
        self.plan = window
        self.graphs: dict[str, Graph] = {}
        self._rows = self._repacked = 0

    @property
    def grid(self) -> Grid:
        return self.plan.grid

    @property
    def settings(self) -> Settings:
        return self.plan.settings

    def update(self, batch: Any) -> list[AnyEvent]:
        """Take edge events, and return the events that they brought about. Warns of rows that were set aside."""
        return _events_of(self.feed(batch))

    def flush(self) -> list[AnyEvent]:
        """Close the windows that are still open, and return their events."""
        return _events_of(self.finish())

    def feed(self, batch: pl.DataFrame, *, lane: int = 0, where: Where | None = None) -> Progress:
        """`update`, with each closed window's outcome and the rows set aside. `where` names a row's origin."""
        progress = Progress()
        before, self._rows = self._rows, self._rows + batch.height
        edges, where = _drop_long_names(batch, where or (lambda row: f"event {before + row + 1}"), progress)
        due: list[tuple[int, str, int]] = []
        refused: list[int] = []
        sleepers = self._sleepers()
        for name, part, stamps, rows in self._split(edges):
            origin = where if rows is None else _through(rows, where)
            if name not in self.graphs and not self._welcome(name, int(stamps[0, WINDOW]), sleepers, progress):
                refused += range(part.height) if rows is None else rows.tolist()
                continue
            for row, window in self.admit(name, part, stamps, lane, origin, progress):
                due.append((row if rows is None else rows[row], name, window))
        if refused:
            refused.sort()
            progress.set_aside("too_many_graphs", edges[refused], map(where, refused))
        for _, name, window in sorted(due, key=itemgetter(0)):
            if name in self.graphs:
                progress.outcomes.append(self.close(name, window))
        if self._rows - self._repacked > _REPACK_ROWS and len(self.graphs) > 1:
            self._repack()
        return progress

    def finish(self) -> Progress:
        """Close every open window, earliest first."""
        progress = Progress()
        due: list[tuple[int, str]] = []
        for name, graph in sorted(self.graphs.items()):
            timeline = graph.timeline
            for doubts in timeline.doubts.values():
                progress.set_aside("future", _named(doubted_rows(doubts), name), [doubt.where for doubt in doubts])
            timeline.doubts = {}
            due += [(window, name) for window in timeline.due(max(timeline.open, default=NEVER - 1) + 1)]
        progress.outcomes = [self.close(name, window) for window, name in sorted(due)]
        return progress

    def set_seeds(self, seeds: Seeds) -> None:
        """Follow other seeds from the next window on. Nothing else is forgotten."""
        settings = msgspec.structs.replace(self.settings, seeds=as_seeds(seeds))
        self.retune(msgspec.structs.replace(self.plan, settings=settings))

    def retune(self, plan: Plan) -> None:
        """Go on under another plan. Raises InputError, naming the setting, if the state does not fit it."""
        self.plan.check_fits(plan)
        if plan.settings != self.settings:
            for graph in self.graphs.values():
                if graph.engine is not None:
                    graph.engine.retune(plan.settings)
                    graph.saved_engine = None
        if plan.lanes > self.plan.lanes:
            for graph in self.graphs.values():
                graph.timeline.widen(plan.lanes)
        self.plan = plan

    def save(self) -> bytes:
        graphs, pieces = [], [SCHEMA.to_frame()]
        for name, graph in self.graphs.items():
            timeline, edges = graph.timeline.save()
            pieces += edges
            if graph.engine is not None and graph.saved_engine is None:
                graph.saved_engine = graph.engine.save()
            graphs.append((name, timeline, graph.saved_engine))
        table = pl.concat(pieces, rechunk=True)
        return codec.encode(_Saved(version=STATE_VERSION, plan=self.plan, rows=self._rows, graphs=graphs, edges=table))

    @classmethod
    def restore(cls, stored: bytes) -> Self:
        try:
            if (version := codec.decode(stored, _Version).version) > STATE_VERSION:
                raise InputError(f"this state has version {version}, from a later release: upgrade graphtide")
            saved = codec.decode(stored, _Saved)
        except msgspec.DecodeError as error:
            raise InputError(f"these bytes are not a saved tracker ({error})") from None
        tracker = cls(saved.plan)
        tracker._rows = tracker._repacked = saved.rows
        start = 0
        for name, timeline, engine in saved.graphs:
            graph = Graph(Timeline.restore(timeline, saved.edges.slice(start)))
            if engine is not None:
                graph.engine, graph.saved_engine = Engine.restore(engine), engine
            tracker.graphs[name] = graph
            start += graph.timeline.rows
        return tracker

    def admit(
        self, name: str, edges: pl.DataFrame, stamps: Ints, lane: int, where: Where, progress: Progress
    ) -> list[tuple[int, int]]:
        admission = self.graphs[name].timeline.admit(edges, stamps, lane, where)
        progress.accepted += admission.accepted
        for verdict, rows, origins in admission.refused:
            progress.set_aside("late" if verdict == LATE else "future", _named(rows, name), origins)
        return admission.due

    def close(self, name: str, window: int) -> Outcome:
        graph = self.graphs[name]
        graph.engine, graph.saved_engine = graph.engine or Engine(name, self.settings), None
        edges = graph.timeline.open.pop(window).table()
        return graph.engine.close(Window(self.grid.start(window), self.grid.start(window + 1), edges))

    def _split(self, edges: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame, Ints, Nodes | None]]:
        """Each graph's rows in order of first appearance, with their stamps and their places in the batch."""
        if not edges.height:
            return
        times = edges.get_column("time").to_numpy()
        stamps = np.empty((len(times), 3), np.int64)
        stamps[:, TIME] = times
        stamps[:, WINDOW] = self.grid.index(times)
        stamps[:, MARK] = self.grid.index(times - self.plan.lateness)
        if edges.width == len(SCHEMA):
            yield DEFAULT_GRAPH, edges, stamps, None
            return
        edges = edges.clone()
        column = edges.drop_in_place("graph")
        codes, firsts = Lexicon().learn(column)
        if firsts.size == 1:
            yield column[0], edges, stamps, None
            return
        starts, order = group(codes, firsts.size)
        edges, stamps = reordered(edges, order), stamps.take(order, axis=0)
        for first, (start, end) in zip(firsts.tolist(), pairwise(starts.tolist()), strict=True):
            yield column[first], edges.slice(start, end - start), stamps[start:end], order[start:end]

    def _sleepers(self) -> Iterator[tuple[int, str]]:
        """The last window of each graph, oldest first. Sorted only if the limit on graphs is reached."""
        yield from sorted((_last_window(graph.timeline), name) for name, graph in self.graphs.items())

    def _welcome(self, name: str, window: int, sleepers: Iterator[tuple[int, str]], progress: Progress) -> bool:
        """Start a graph. At the limit, one that has been silent for long makes room."""
        if len(self.graphs) >= self.plan.max_graphs:
            last, oldest = next(sleepers, (window, name))
            if last + DORMANT_WINDOWS >= window or _last_window(self.graphs[oldest].timeline) != last:
                return False
            progress.outcomes += [self.close(oldest, index) for index in sorted(self.graphs[oldest].timeline.open)]
            progress.forgotten.append(oldest)
            for doubts in self.graphs.pop(oldest).timeline.doubts.values():
                progress.set_aside("future", _named(doubted_rows(doubts), oldest), [doubt.where for doubt in doubts])
        self.graphs[name] = Graph(Timeline(self.plan.lanes))
        return True

    def _repack(self) -> None:
        self._repacked = self._rows
        timelines = [(graph.timeline, *graph.timeline.save()) for graph in self.graphs.values()]
        table = pl.concat([SCHEMA.to_frame(), *(piece for _, _, pieces in timelines for piece in pieces)], rechunk=True)
        table, start = codec.decode(codec.encode(table), pl.DataFrame), 0  # only this drops the names that no row uses
        for timeline, saved, _ in timelines:
            timeline.refill(saved.windows, table.slice(start))
            start += timeline.rows


def _last_window(timeline: Timeline) -> int:
    return max(timeline.open, default=timeline.closed)


def _through(rows: Ints | Nodes, where: Where) -> Where:
    return lambda row: where(int(rows[row]))


def _named(edges: pl.DataFrame, graph: str) -> pl.DataFrame:
    return edges if graph == DEFAULT_GRAPH else edges.with_columns(graph=pl.lit(graph))


def _drop_long_names(edges: pl.DataFrame, where: Where, progress: Progress) -> tuple[pl.DataFrame, Where]:
    if edges.estimated_size() <= NAME_LIMIT:  # spares the smallest batches a look
        return edges, where
    if max(longest(column) for column in edges.get_columns() if column.dtype == pl.String) <= NAME_LIMIT:
        return edges, where
    too_long = edges.select(pl.any_horizontal(pl.col(pl.String).str.len_bytes() > NAME_LIMIT)).to_series()
    progress.set_aside("name_too_long", edges.filter(too_long), map(where, too_long.arg_true()))
    return edges.filter(~too_long), _through((~too_long).arg_true().to_numpy(), where)


def _events_of(progress: Progress) -> list[AnyEvent]:
    if aside := progress.rejects + progress.late:
        message = f"rows set aside: {len(aside)} (`feed` returns them). {aside[0].where}: {aside[0].reason}"
        warnings.warn(message, stacklevel=3)
    return progress.events
