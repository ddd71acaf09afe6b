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

from graphtide.core.arrays import Nodes
from graphtide.core.graph import group
from graphtide.stream import codec
from graphtide.stream.batch import DEFAULT_GRAPH, EXPIRE, REMOVE, SCHEMA, alike
from graphtide.stream.codec import Packed, Packer, Parts, Unpacker
from graphtide.stream.engine import Engine
from graphtide.stream.events import AnyEvent
from graphtide.stream.grid import Grid
from graphtide.stream.lexicon import Lexicon, longest
from graphtide.stream.outcome import Outcome, Window
from graphtide.stream.plan import DORMANT_WINDOWS, NAME_LIMIT, Plan, Seeds, as_seeds
from graphtide.stream.progress import Progress, Suspension
from graphtide.stream.settings import Settings
from graphtide.stream.stored import Saved, StoredTracker, decode_tracker, restore_timeline, store_timeline
from graphtide.stream.timeline import Intake, Timeline
from graphtide.stream.watermark import MARK, NEVER, TIME, WINDOW
from graphtide.stream.windows import Rows, Trace, reordered, stacked

Where = Callable[[int], str]

# A slice keeps its whole batch alive, so open windows are copied out this often. Rows that are set aside count
# several times, since a flood of them would otherwise be kept by the few rows between.
_REPACK_ROWS, _SET_ASIDE_WEIGHT = 4_000_000, 4
_DEFAULTS = Settings()


@dataclass(slots=True)
class TrackedGraph:
    timeline: Timeline
    engine: Engine | None = None  # made when the first window closes
    saved_engine: Packed | None = None  # as of the last checkpoint
    changed: bool = False  # since then; a checkpoint skips the engines that have not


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
        self.graphs: dict[str, TrackedGraph] = {}
        self.excluded: dict[str, tuple[str, str]] = {}  # graphs that take no rows: "suspended" or "dropped", and why
        self.isolate_failures = False  # suspend a graph whose engine raises, so that the others go on
        self._rows = self._unpacked = 0
        self._packer = Packer()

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
        before = self._rows
        name = where or (lambda row: f"event {before + row + 1}")
        return self.feed_traced(batch, lane, lambda rows: [(name(row), None) for row in rows.tolist()])

    def feed_traced(self, batch: pl.DataFrame, lane: int, trace: Trace) -> Progress:
        """`feed`, for a source that can give back the bytes of the rows that are set aside."""
        progress = Progress()
        self._rows += batch.height
        closed: list[tuple[int, Outcome]] = []
        dormant = self._dormant()
        for name, rows, places in self._split(_without_long_names(self._stamp(batch, trace), progress)):
            intake = self.intake(name, progress)
            if name in self.excluded:
                intake.refuse(self.excluded[name][0], rows)
            elif name in self.graphs or self._start_graph(name, int(rows.stamps[0, WINDOW]), dormant, progress):
                for row, window in self.graphs[name].timeline.admit(rows, lane, intake):
                    if outcome := self._close(name, window):
                        closed.append((row if places is None else places[row], outcome))
            else:
                intake.refuse("too_many_graphs", rows)
        progress.outcomes += [outcome for _, outcome in sorted(closed, key=itemgetter(0))]
        self._suspend_failed(progress)
        self._unpacked += batch.height * (len(self.graphs) > 1)
        self._unpacked += _SET_ASIDE_WEIGHT * (len(progress.late) + len(progress.rejects))
        if self._unpacked > _REPACK_ROWS:
            self._repack()
        return progress

    def finish(self) -> Progress:
        """Close every open window, earliest first."""
        progress = Progress()
        due = [(window, name) for name in sorted(self.graphs) for window in self._all_due(name, progress)]
        for window, name in sorted(due):
            self.close(name, [window], progress)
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
                    graph.changed = True
        if plan.lanes > self.plan.lanes:
            for graph in self.graphs.values():
                graph.timeline.widen(plan.lanes)
        self.plan = plan

    def save(self) -> bytes:
        return self.save_in_parts().whole()

    def save_in_parts(self) -> Saved:
        """Most of the parts are those of the last time."""
        return self._saved(self.graphs, self.excluded, self._packer)

    @classmethod
    def restore(cls, stored: bytes, parts: Parts | None = None) -> Self:
        state, parts = decode_tracker(stored, parts or {})
        tracker = cls(state.plan)
        tracker._rows = state.rows
        tracker.excluded, start = state.excluded, 0
        for name, stored_timeline, root in state.graphs:
            timeline, start = restore_timeline(stored_timeline, state.edges, start)
            graph = tracker.graphs[name] = TrackedGraph(timeline)
            if root is not None:
                graph.engine = Engine.restore(root, unpacker := Unpacker(parts))
                graph.saved_engine = Packed(root, unpacker.used)
        return tracker

    def suspend(self, name: str, reason: str) -> Suspension:
        """Hand a graph's state over, and set its rows aside from now on."""
        graph = self.graphs.pop(name)
        self.excluded[name] = "suspended", reason
        self._unpacked += _REPACK_ROWS
        return Suspension(name, reason, self._saved({name: graph}, {}, Packer()).whole())

    def resume(self, state: bytes) -> None:
        """Take a suspended graph back."""
        alone = Tracker.restore(state)
        alone.retune(self.plan)
        for name, graph in alone.graphs.items():
            graph.timeline.closed = min([graph.timeline.closed, *graph.timeline.open])  # any that failed is due again
            self.graphs[name] = graph
            self.excluded.pop(name, None)

    def reset(self, name: str) -> None:
        """Forget a graph. Its next row starts it anew."""
        self.graphs.pop(name, None)
        self.excluded.pop(name, None)

    def drop(self, name: str) -> None:
        """Forget a graph, and refuse its rows until it is reset."""
        self.reset(name)
        self.excluded[name] = "dropped", "by an operator"

    def intake(self, name: str, progress: Progress) -> Intake:
        def remembered_since() -> int:
            graph = self.graphs[name]
            since = graph.engine.remembered_since if graph.engine else None
            if since is None and graph.timeline.open:
                return self.grid.start(min(graph.timeline.open))
            return -NEVER if since is None else since

        return Intake(name, progress, remembered_since)

    def close(self, name: str, windows: list[int], progress: Progress) -> None:
        """Close windows that the graph's timeline says are due."""
        if name in self.graphs:
            progress.outcomes += filter(None, [self._close(name, window) for window in windows])
            self._suspend_failed(progress)

    def _close(self, name: str, window: int) -> Outcome | None:
        graph = self.graphs[name]
        if name in self.excluded:
            return None
        edges = stacked(graph.timeline.take(window))
        graph.engine, graph.changed = graph.engine or Engine(name, self.settings), True
        try:
            return graph.engine.close(Window(self.grid.start(window), self.grid.start(window + 1), edges))
        except Exception as error:
            if not self.isolate_failures:
                raise
            # The engine may be half changed, so the graph falls back on the one of the last checkpoint.
            graph.engine = None
            graph.timeline.open[window].add(edges)
            self.excluded[name] = "suspended", f"closing a window failed ({type(error).__name__}: {error})"
            return None

    def _suspend_failed(self, progress: Progress) -> None:
        for name in sorted(self.excluded.keys() & self.graphs.keys()):
            progress.suspensions.append(self.suspend(name, self.excluded[name][1]))

    def _all_due(self, name: str, progress: Progress) -> list[int]:
        timeline = self.graphs[name].timeline
        timeline.trust_the_last_rows(self.intake(name, progress), at_the_end=True)
        timeline.refuse_outvoted(self.intake(name, progress))
        return timeline.due(max(timeline.open, default=NEVER - 1) + 1)

    def _saved(self, graphs: dict[str, TrackedGraph], excluded: dict[str, tuple[str, str]], packer: Packer) -> Saved:
        entries, pieces, parts = [], [SCHEMA.to_frame()], Parts()
        for name, graph in graphs.items():
            if graph.engine is not None and graph.changed:
                graph.saved_engine, graph.changed = graph.engine.save(), False
            timeline, edges = store_timeline(graph.timeline)
            entries.append((name, timeline, graph.saved_engine.root if graph.saved_engine else None))
            pieces += edges
            parts |= graph.saved_engine.parts if graph.saved_engine else {}
        table = pl.concat(alike(pieces), rechunk=True)
        stored = StoredTracker(plan=self.plan, rows=self._rows, graphs=entries, edges=table, excluded=excluded)
        body, sealed = packer.encode(stored)
        return Saved(body, parts | sealed)

    def _stamp(self, edges: pl.DataFrame, trace: Trace) -> Rows:
        times = edges.get_column("time").to_numpy()
        stamps = np.empty((len(times), 3), np.int64)
        stamps[:, TIME] = times
        stamps[:, WINDOW] = self.grid.index(times)
        stamps[:, MARK] = self.grid.index(times - self.plan.lateness)
        if (expiries := edges.get_column("op").to_numpy() == EXPIRE).any():
            stamps[expiries, MARK] = NEVER
            edges = edges.with_columns(pl.col("op").replace(EXPIRE, REMOVE))
        return Rows(edges, stamps, trace)

    def _split(self, rows: Rows) -> Iterator[tuple[str, Rows, Nodes | None]]:
        """Each graph's rows in order of first appearance, with their places in the batch."""
        if not len(rows):
            return
        if rows.edges.columns[-1] != "graph":
            yield DEFAULT_GRAPH, rows, None
            return
        edges = rows.edges.clone()
        column = edges.drop_in_place("graph")
        codes, firsts = Lexicon().learn(column)
        if firsts.size == 1:
            yield column[0], Rows(edges, rows.stamps, rows.trace), None
            return
        starts, order = group(codes, firsts.size)
        grouped = Rows(
            reordered(edges, order), rows.stamps.take(order, axis=0), lambda at: rows.trace(order[at].astype(np.int64))
        )
        for first, (start, end) in zip(firsts.tolist(), pairwise(starts.tolist()), strict=True):
            yield column[first], grouped.slice(start, end), order[start:end]

    def _dormant(self) -> Iterator[tuple[int, str]]:
        """The last window of each graph, oldest first. Sorted only if the limit on graphs is reached."""
        yield from sorted((_last_window(graph.timeline), name) for name, graph in self.graphs.items())

    def _start_graph(self, name: str, window: int, dormant: Iterator[tuple[int, str]], progress: Progress) -> bool:
        """At the limit, a graph that has long been silent makes room."""
        if len(self.graphs) >= self.plan.max_graphs:
            last, oldest = next(dormant, (window, name))
            if last + DORMANT_WINDOWS >= window or _last_window(self.graphs[oldest].timeline) != last:
                return False
            self.close(oldest, self._all_due(oldest, progress), progress)
            progress.forgotten.append(oldest)
            self.graphs.pop(oldest, None)
        self.graphs[name] = TrackedGraph(Timeline(self.plan.lanes))
        return True

    def _repack(self) -> None:
        buffers = [buffer for graph in self.graphs.values() for buffer in graph.timeline.buffers()]
        pieces = [piece for buffer in buffers for piece in buffer.pieces]
        table = pl.concat(alike([SCHEMA.to_frame(), *pieces]), rechunk=True)
        table, start = codec.decode(codec.encode(table), pl.DataFrame), 0  # only this drops the names that no row uses
        for buffer in buffers:
            buffer.replace(table.slice(start, buffer.rows))
            start += buffer.rows
        self._unpacked = 0


def _last_window(timeline: Timeline) -> int:
    return max(timeline.closed, int(timeline.watermarks["top"].max()))


def _without_long_names(rows: Rows, progress: Progress) -> Rows:
    edges = rows.edges
    if edges.estimated_size() <= NAME_LIMIT:  # spares the smallest batches a look
        return rows
    if max(longest(column) for column in edges.get_columns() if column.dtype == pl.String) <= NAME_LIMIT:
        return rows
    too_long = edges.select(pl.any_horizontal(pl.col(pl.String).str.len_bytes() > NAME_LIMIT)).to_series().to_numpy()
    refused = rows.filter(too_long)
    progress.set_aside("name_too_long", refused.edges, refused.origins())
    return rows.filter(~too_long)


def _events_of(progress: Progress) -> list[AnyEvent]:
    if aside := progress.rejects + progress.late:
        message = f"rows set aside: {len(aside)} (`feed` returns them). {aside[0].where}: {aside[0].reason}"
        warnings.warn(message, stacklevel=3)
    return progress.events
