"""Decides when a silent partition, or a silent topic, has been waited for long enough."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from graphtide.stream.progress import Progress
from graphtide.stream.silence import Round, laggards, let_time_pass
from graphtide.stream.tracker import Tracker

HELD_ROWS = 2_000_000  # in open windows; beyond this, partitions that run ahead are made to wait
BACKLOG_ROWS = 200_000  # rows of other graphs after which a partition with a backlog counts as silent about a graph


@dataclass(frozen=True, slots=True)
class Patience:
    partition: float  # seconds that a window waits for a partition that has nothing to say
    topic: float  # seconds of silence after which the clock stands in for event time


class Pacer:
    """Works in rounds. A round notes how far each graph has come, waits, and then looks up where each partition ends.

    A partition that has been read to that end without mentioning a graph is not hiding earlier events of it. Neither
    a backlog, nor a slow worker, nor a broker that is down can pass for silence.
    """

    def __init__(
        self, tracker: Tracker, partitions: list[int], patience: Patience, now: float, held_rows: int = HELD_ROWS
    ) -> None:
        self._tracker, self._partitions, self._patience = tracker, partitions, patience
        self._held_rows = held_rows
        self._let_through: set[int] = set()
        self._silence: dict[str, float] = {}
        self.held: set[int] = set()  # partitions that are too far ahead to be read
        self._begin(now)

    def _begin(self, now: float) -> None:
        self._round, self._began = Round(self._tracker, time.time_ns() // 1000), now
        self._goals: Mapping[int, int] | None = None
        self._waiting = set(self._partitions)
        self._caught_up: set[int] = set()
        self._rows = dict.fromkeys(self._partitions, 0)
        self._earliest: dict[int, int] = {}

    def read(self, partition: int, edges: pl.DataFrame) -> None:
        if edges.height:
            earliest = int(edges.get_column("time").to_numpy().min())
            self._rows[partition] += edges.height
            self._earliest[partition] = min(earliest, self._earliest.get(partition, earliest))

    def measured(self, ends: Mapping[int, int], asked_at: float) -> None:
        if self._goals is None and asked_at >= self._began + self._patience.partition:
            self._goals = ends

    def advance(self, positions: Mapping[int, int], now: float) -> Progress:
        progress = Progress()
        needed = laggards(self._tracker, self._held_rows)
        for lane, partition in enumerate(self._partitions):
            if partition not in self._waiting:
                continue
            if self._goals is not None and positions[partition] >= self._goals[partition]:
                self._round.vouch(lane, progress)
                self._caught_up.add(partition)
            elif needed is not None and self._rows[partition] >= BACKLOG_ROWS:
                self._round.vouch(lane, progress, until=self._earliest[partition])
            else:
                continue
            self._waiting.remove(partition)
        self.held = {partition for lane, partition in enumerate(self._partitions) if needed and lane not in needed}
        self.held -= self._let_through
        if self._waiting <= self.held:
            # If those that are waited for have no backlog, holding the others any longer would stop other graphs.
            free = set(self._partitions) - (self.held | self._let_through)
            level = needed is not None and free <= self._caught_up and not progress.outcomes
            self._let_through = set(self._partitions) - free if level else set()
            self._end_round(now, progress)
        return progress

    def _end_round(self, now: float, progress: Progress) -> None:
        complete = len(self._caught_up) == len(self._partitions)
        # A round that dragged on was an outage, during which producers could not write either.
        elapsed = min(now - self._began, self._patience.partition + 2) if complete else 0
        self._silence = {name: self._silence.get(name, 0) + elapsed for name in self._round.silent()}
        for name, silence in self._silence.items():
            if complete and silence > self._patience.topic:
                let_time_pass(self._tracker, name, int((silence - self._patience.topic) * 1e6), progress)
        self._begin(now)
