"""One graph's time: which window each row joins, and when that window closes.

A lane is a sequence whose order is fixed: a file, or one partition of a topic. A row is judged by the watermark of its
own lane, so the verdict does not depend on how lanes interleave. A window closes once every lane has passed it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import msgspec
import numpy as np
import polars as pl

from graphtide.core.arrays import Ints
from graphtide.stream import watermark
from graphtide.stream.batch import DEFAULT_GRAPH, REMOVE
from graphtide.stream.progress import Origin, Progress
from graphtide.stream.watermark import (
    AHEAD_WINDOWS,
    FLUSH,
    GAP_WINDOWS,
    HELD,
    JUMP_ROWS,
    LATE,
    LATE_WINDOWS,
    MARK,
    NEVER,
    REWIND,
    START_WINDOWS,
    STAY,
    STEP,
    STEP_SHARE,
    TIME,
    WINDOW,
)
from graphtide.stream.windows import HeldRows, Rows, WindowBuffer, reordered, stacked

LATE_ROWS, LATE_MULTIPLE = 500_000, 4  # a window takes this many late rows, or this many times a window's usual rows
SHORTEST_GAP = 3  # windows; time catches up with a shorter jump sooner than it could go back
FAR, FAR_ROWS = 10 * 365 * 86_400_000_000, 3  # fewer rows than this, ten years after the rest, are a mistake


class Gap(msgspec.Struct):
    """Windows that the graph's time has skipped, and to which it may still go back."""

    start: int
    end: int
    windows_left: int  # until it is final
    rows_before: int  # in the last window before it


@dataclass(slots=True)
class Intake:
    """Where the verdicts on a graph's rows are reported."""

    graph: str
    progress: Progress
    remembered_since: Callable[[], int]

    def accept(self, rows: int) -> None:
        self.progress.accepted_by_graph[self.graph] += rows

    def refuse(self, kind: str, rows: Rows, reason: str = "") -> None:
        if len(rows):
            named = rows.edges if self.graph == DEFAULT_GRAPH else rows.edges.with_columns(graph=pl.lit(self.graph))
            self.progress.set_aside(kind, named, rows.origins(), reason)


class Timeline:
    __slots__ = ("closed", "gap", "heard", "held", "last", "late", "open", "passed", "vouched", "watermarks")

    def __init__(self, lanes: int) -> None:
        # With several lanes a further watermark takes all their rows, and says how far silent lanes may be moved.
        self.watermarks = watermark.new_watermarks(lanes + (lanes > 1))
        self.passed = [NEVER] * lanes  # each lane's, from `watermarks`
        self.vouched = [NEVER] * lanes  # no row for an earlier window is still to come in that lane
        self.heard = [0] * lanes  # counts the batches that had a vote on this graph, so that silence can be noticed
        self.closed = NEVER  # every earlier window is closed
        self.last = (NEVER, 0)  # the last window that closed with rows, and their number
        self.gap: Gap | None = None
        self.open: defaultdict[int, WindowBuffer] = defaultdict(WindowBuffer)
        self.late: defaultdict[int, WindowBuffer] = defaultdict(WindowBuffer)  # by the first window that may take them
        self.held: defaultdict[int, HeldRows] = defaultdict(HeldRows)  # by lane

    @property
    def marks(self) -> list[int]:
        """For each lane, the first window that it keeps open."""
        return list(map(max, self.passed, self.vouched))

    @property
    def majority(self) -> int:
        """The first window that the rows of all lanes together keep open."""
        return int(self.watermarks["passed"][-1])

    @property
    def rows(self) -> int:
        return sum(buffer.rows for buffer in self.buffers())

    @property
    def nbytes(self) -> int:
        return sum(buffer.nbytes for buffer in self.buffers()) + sum(held.record_bytes for held in self.held.values())

    def buffers(self) -> list[WindowBuffer]:
        return [*self.open.values(), *self.late.values(), *(held.edges for held in self.held.values())]

    def admit(self, rows: Rows, lane: int, intake: Intake) -> Iterator[tuple[int, int]]:
        """File rows. Yields each window that is due, with the row that made it so: `take` it before going on."""
        count, start = len(rows.stamps), 0
        verdicts = np.empty(count, np.int64)
        if self.passed[lane] < self.closed:
            self._catch_up(lane, intake)
        if len(self.passed) > 1:
            self._vote_together(rows.stamps, verdicts)
        while start < count:
            stop, move, before, runs, voted = watermark.vote(rows.stamps, start, self.watermarks, lane, verdicts)
            if voted:
                self.heard[lane] += 1
                self.vouched[lane] = NEVER
            if runs == 1 and (window := verdicts.item(start)) > HELD:
                self.open[window].add(rows.edges if stop - start == count else rows.edges.slice(start, stop - start))
                intake.accept(stop - start)
            else:
                part, judged = rows.slice(start, stop), verdicts[start:stop]
                self._file(part.edges, judged, intake)
                if np.count_nonzero(judged <= HELD):
                    self._file_late(part.filter(judged == LATE), before, intake)
                    if len(held := part.filter(judged == HELD)):
                        self.held[lane].fresh.append(held)
            if move != STAY:
                state = self.watermarks[lane]
                if move == REWIND:
                    self._rewind(lane, before)
                self._release(lane, before, intake, wait=move != FLUSH and (move != STEP or state["jump_score"] > 0))
                self.passed[lane] = state["passed"].item()
                yield from ((stop - 1, window) for window in self.due(min(self.marks)))
            start = stop
        if lane in self.held:
            self.held[lane].detach()

    def due(self, mark: int) -> list[int]:
        """Close the windows before `mark`, and return those of them that hold rows."""
        if mark <= self.closed:
            return []
        self.closed = mark
        return sorted(window for window in self.open if window < mark)

    def take(self, window: int) -> list[pl.DataFrame]:
        """The rows of a window that is due, and the late rows that go with it."""
        buffer = self.open.pop(window)
        self._note_gap(window, buffer.rows)
        late = [self.late.pop(first) for first in sorted(self.late) if first <= window]
        return [piece for each in (buffer, *late) for piece in each.pieces]

    def vouch(self, lane: int, mark: int, intake: Intake) -> list[int]:
        """Take it that the lane holds no more rows for windows before `mark`, and return the windows now due."""
        self.vouched[lane] = max(self.vouched[lane], mark)
        if lane in self.held and mark > (before := self.watermarks["mark"].item(lane)):
            self._release(lane, before, intake, wait=True, mark=mark)  # other lanes may have borne them out
        return self.due(min(self.marks))

    def trust_the_last_rows(self, intake: Intake, *, at_the_end: bool) -> int:
        """No more rows are coming to decide the vote, so let those that came last stand. Returns the latest time.

        Before the end of the input, they must still be more than a few strays among a window's rows.
        """
        together = self.watermarks[-1]
        believed = at_the_end or together["trailing"] * STEP_SHARE >= max(together["usual"], together["current"], 1)
        for lane in list(self.held):
            state = self.watermarks[lane]
            before = state["mark"].item()
            earlier = max(state["rewind_mark"], state["gap_start"])
            if state["rewind_score"] > 0 and earlier >= self.closed:
                state["mark"], state["rewind_score"] = earlier, 0
                state["passed"] = self.passed[lane] = min(self.passed[lane], int(earlier))
                self._rewind(lane, before)
            self._release(lane, before, intake, wait=not at_the_end, trailing=int(state["trailing"]) * bool(believed))
        reached = self.watermarks["mark"] <= max(self.closed, together["mark"]) + 1
        latest = int(self.watermarks["latest"][reached].max())
        return max(latest, int(together["last_time"])) if believed and together["trailing"] else latest

    def refuse_outvoted(self, intake: Intake) -> None:
        """At the end of the input, take back rows that wait beyond the stream's end although it went on after them.

        Only windows that look like a wrong clock's go: nearly empty ones, or a minority's after a gap.
        """
        state = self.watermarks[-1]
        end = int(state["top"])
        beyond = sorted(window for window in self.open if window > end)
        if sum(self.open[window].rows for window in beyond) <= state["trailing"]:
            return
        usual = max([self.last[1], *(buffer.rows for window, buffer in self.open.items() if window <= end)])
        if usual < JUMP_ROWS:  # too few to have outvoted any
            return
        for window in beyond:
            rows = self.open[window].rows
            minority = window - end > LATE_WINDOWS and rows * watermark.HEAVY < usual * watermark.LIGHT
            edges = stacked(self.open[window].pieces)
            if (minority or rows * STEP_SHARE < usual) and REMOVE not in edges.get_column("op"):
                del self.open[window]
                intake.accept(-rows)
                origins: list[Origin] = [("the end of the input", None)] * rows
                intake.refuse("future", Rows.with_origins(edges, np.empty((rows, 3), np.int64), origins))
            else:
                end = window

    def widen(self, lanes: int) -> None:
        """Make room for partitions that were added to the topic."""
        known = len(self.passed)
        added = watermark.new_watermarks(lanes - known)
        self.watermarks = np.concatenate([self.watermarks[:known], added, self.watermarks[-1:]], dtype=watermark.STATE)
        self.passed += [NEVER] * len(added)
        self.vouched += [NEVER] * len(added)
        self.heard += [0] * len(added)

    def _file(self, edges: pl.DataFrame, windows: Ints, intake: Intake) -> None:
        """Put rows in their windows, but for those with another verdict. Rows that are in order are not copied."""
        if np.count_nonzero(windows[1:] < windows[:-1]):
            order = np.argsort(windows, kind="stable")
            edges, windows = reordered(edges, order), windows[order]
        cuts = (np.flatnonzero(windows[1:] != windows[:-1]) + 1).tolist()
        for start, stop in pairwise([0, *cuts, windows.size] if windows.size else ()):
            if (window := windows.item(start)) > HELD:
                self.open[window].add(edges.slice(start, stop - start))
                intake.accept(stop - start)

    def _file_late(self, rows: Rows, mark: int, intake: Intake) -> None:
        """Rows that missed their windows go with the first window from `mark` on."""
        if not len(rows):
            return
        mark = max(mark, self.closed)
        wanted = (rows.stamps[:, WINDOW] >= mark - LATE_WINDOWS) | (rows.stamps[:, TIME] >= intake.remembered_since())
        intake.refuse("late", rows.filter(~wanted))
        if len(rows := rows.filter(wanted)):
            limit = max(LATE_ROWS, LATE_MULTIPLE * self.last[1])
            room = min(max(limit - self.late[mark].rows, 0), len(rows))
            intake.refuse("late", rows.slice(room, len(rows)), "more rows are late than one window can take in")
            if room:
                self.late[mark].add(rows.edges.head(room))
                intake.accept(room)

    def _release(
        self, lane: int, before: int, intake: Intake, *, wait: bool, mark: int | None = None, trailing: int = 0
    ) -> None:
        """Decide on the rows that a lane held while its mark was `before`.

        Those that are still far ahead `wait`, or else are set aside, but for the `trailing` last ones.
        """
        state = self.watermarks[lane]
        state["held"] = 0
        if lane not in self.held:
            return
        own = state["mark"].item()
        first, reach = max(min(before, own), self.closed), (own if mark is None else mark) + AHEAD_WINDOWS
        parts = self.held.pop(lane).parts()
        trusted = np.zeros(sum(map(len, parts)), np.bool_)
        if trailing:
            times = np.append(state["latest"], np.concatenate([part.stamps[:, TIME] for part in parts])[-trailing:])
            leaps = np.flatnonzero(np.diff(times)[::-1][: FAR_ROWS - 1] > FAR)
            trusted[-trailing : len(trusted) - (leaps[0] + 1 if leaps.size else 0)] = True
        for rows, believed in zip(parts, np.split(trusted, np.cumsum(list(map(len, parts)))), strict=False):
            windows = rows.stamps[:, WINDOW]
            behind, ahead = windows < first, (rows.stamps[:, MARK] > reach) & ~believed
            self._file(rows.edges, np.where(behind | ahead, HELD, windows), intake)
            self._file_late(rows.filter(behind), first, intake)
            if not wait:
                intake.refuse("future", rows.filter(ahead))
            elif ahead.any():
                self.held[lane].fresh.append(rows.filter(ahead))
                state["held"] += np.count_nonzero(ahead)
        if lane in self.held:
            self.held[lane].detach()

    def _catch_up(self, which: int, intake: Intake | None = None) -> None:
        """Bring a watermark up to the windows that were closed while it was silent."""
        state = self.watermarks[which]
        if (before := state["mark"].item()) < self.closed:
            state["mark"] = state["passed"] = self.closed
            state["step_score"] = state["rewind_score"] = 0
            state["usual"], state["votes"], state["current"] = min(state["votes"], self.last[1]), 0, 0
            gap = self.gap or Gap(NEVER, NEVER, 0, 0)
            state["gap_start"], state["gap_end"], state["gap_moves"] = gap.start, gap.end, gap.windows_left
            if intake:
                self.passed[which] = self.closed
                self._release(which, before, intake, wait=True)

    def _vote_together(self, stamps: Ints, verdicts: Ints) -> None:
        which, row = len(self.passed), 0
        if self.watermarks["mark"].item(which) < self.closed:
            self._catch_up(which)
        while row < len(stamps):
            row, move, *_ = watermark.vote(stamps, row, self.watermarks, which, verdicts)
            if move != STAY:
                self.watermarks["held"][which] = 0

    def _rewind(self, lane: int, before: int) -> None:
        """Follow a lane back into the windows that it skipped, unless the graph has been through them meanwhile."""
        state = self.watermarks[lane]
        mark = state["mark"].item()
        if self.last[0] < mark < self.closed:
            self.closed, self.vouched = mark, [NEVER] * len(self.vouched)
        elif mark < self.closed:
            if self.gap is None or not self.gap.start - LATE_WINDOWS <= mark < self.gap.end:
                state["mark"], state["passed"] = before, max(self.passed[lane], self.closed)
                return
            mark = state["mark"] = state["passed"] = max(mark, self.gap.start)
            self.closed, self.last, self.gap = mark, (mark - 1, self.gap.rows_before), None
            self.vouched = [NEVER] * len(self.vouched)
        if len(self.passed) > 1 and mark == self.closed < self.majority:
            self.watermarks[-1] = state
        if before in self.late:
            for piece in self.late.pop(before).pieces:
                self.late[mark].add(piece)

    def _note_gap(self, window: int, rows: int) -> None:
        """Remember the widest recent gap. The time before the first window is one, and strays do not end one."""
        (last, last_rows), gap = self.last, self.gap
        self.last, skipped = (window, rows), window - last - 1
        if last == NEVER or (gap and gap.start == NEVER and last_rows < JUMP_ROWS):
            self.gap = gap = Gap(NEVER, window, gap.windows_left - 1 if gap else START_WINDOWS, 0)
        elif gap and gap.end == last and last_rows * STEP_SHARE < gap.rows_before:
            gap.end, gap.windows_left = window, min(window - gap.start, GAP_WINDOWS)
        elif skipped >= SHORTEST_GAP and (not gap or gap.start == NEVER or skipped > gap.end - gap.start):
            self.gap = gap = Gap(last + 1, window, min(skipped, GAP_WINDOWS), last_rows)
        elif gap:
            gap.windows_left -= 1
        if gap and gap.windows_left <= 0:
            self.gap = None
