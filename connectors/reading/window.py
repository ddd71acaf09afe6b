"""A window for data that came with none."""

from bisect import bisect_left
from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from graphtide.core.arrays import Ints
from graphtide.stream.batch import ADD, REMOVE, to_datetime
from graphtide.stream.grid import DAY, HOUR, LONGEST, MEAN_MONTH, Grid, find_zone, format_duration, parse_duration

SAMPLE_ROWS = 1_000_000
PARTNERS = 6  # distinct partners of an active node, from which a window shows its communities
FEWEST_WINDOWS = 24  # for the detector to learn what is usual, and then see a change
MOST_WINDOWS = 1000
TIE_WINDOWS = 100  # lasting ties make every window dense, so only their number matters

_FURTHEST_ZONE = 14 * HOUR
_ROUND = "1ms 10ms 100ms 1s 2s 5s 10s 20s 30s 1m 2m 5m 10m 20m 30m 1h 2h 3h 6h 12h 1d 7d 14d 1mo 3mo 6mo 1y 2y 5y 10y"


class Sample(NamedTuple):
    """What the choice of windows goes by."""

    head: Callable[[], pl.DataFrame]  # the first rows, in time order
    rows: int
    ticks: Ints | None  # every distinct time, unless there are more than MOST_WINDOWS
    are_snapshots: bool = False  # whatever their density

    @classmethod
    def of(cls, edges: pl.DataFrame, are_snapshots: bool = False) -> "Sample":
        ticks = edges["time"].unique().to_numpy()
        return cls(
            lambda: edges, edges.height, ticks if are_snapshots or len(ticks) <= MOST_WINDOWS else None, are_snapshots
        )


def choose_grid(
    sample: Sample, window: str | timedelta | None, timezone: str, origin: str | date | None
) -> tuple[Grid, str]:
    """The windows, and the reason for whatever was not given."""
    ticks = np.sort(sample.ticks) if sample.ticks is not None else np.empty(0, np.int64)
    crowded = len(ticks) > 1 and (sample.are_snapshots or sample.rows >= 10 * len(ticks))
    if window is not None:
        grid = Grid.parse(window, timezone, origin)
        if crowded and origin is None and _misdates(grid, ticks):
            return _dated(grid, ticks), "the events come as snapshots, so each window starts at its own"
        return grid, ""
    if len(ticks) == 1:
        grid = Grid.parse("1d" if ticks[0] // DAY else "1s", timezone, origin)
        return grid, "the events share one time"
    edges = sample.head().head(SAMPLE_ROWS)
    if (
        crowded
        and origin is None
        and (
            sample.are_snapshots
            or len(ticks) < FEWEST_WINDOWS
            or _partners(edges)(edges["time"].to_numpy()) >= PARTNERS
        )
    ):
        return _snapshot_grid(ticks, timezone), f"the events come as {len(ticks):,} snapshots"
    chosen, reason = _choose_window(edges, sample.rows)
    return Grid.parse(chosen, timezone, origin), reason


def announce(grid: Grid, reason: str) -> str:
    """The choice in the words of the options that would repeat it."""
    if grid.starts:
        return f"Using one window for each time: {reason}"
    origin = to_datetime(grid.origin).replace(tzinfo=None).isoformat().removesuffix("T00:00:00")
    return f"Using --window {grid}{f' --origin {origin}' * bool(grid.origin)}: {reason}"


def _fits(grid: Grid, ticks: Ints) -> bool:
    return all(
        grid.start(index) == tick for index, tick in zip(grid.index(ticks).tolist(), ticks.tolist(), strict=True)
    )


def _misdates(grid: Grid, ticks: Ints) -> bool:
    """Whether windows of some weeks hold one snapshot each but start on another day, or months in another zone."""
    gaps, indices = np.diff(ticks), grid.index(ticks).tolist()
    past = ticks - [grid.start(index) for index in indices]
    if grid.months:
        short = [grid.start(index + 1) for index in indices] - ticks
        near = np.minimum(past, short) <= _FURTHEST_ZONE
        return bool(gaps.min() > 27 * DAY * grid.months and near.all() and (short <= _FURTHEST_ZONE).any())
    whole = np.abs((gaps + HOUR) % grid.length - HOUR) <= HOUR  # but for a change of the clocks
    return bool(grid.length > DAY and gaps.min() > HOUR and whole.all() and (past >= DAY).any())


def _dated(grid: Grid, ticks: Ints) -> Grid:
    """`grid` moved to start at the snapshots or, if it cannot be, windows that do."""
    first = to_datetime(int(ticks[0])).astimezone(find_zone(grid.timezone))
    if not (grid.months and first.day > 28) and _fits(moved := Grid.parse(str(grid), grid.timezone, first), ticks):
        return moved
    return _listed(ticks, grid.timezone)


def _listed(ticks: Ints, timezone: str) -> Grid:
    shortest = min(int(np.diff(ticks).min()), LONGEST)
    return Grid(shortest, 0, str(find_zone(timezone)), int(ticks[0]), tuple(ticks.tolist()))


def _snapshot_grid(ticks: Ints, timezone: str) -> Grid:
    """Even windows if the snapshots mostly are, so that later ones fit them too."""
    gap = int(np.quantile(np.diff(ticks), 0.5, method="lower"))
    months, days = round(gap / MEAN_MONTH), round(gap / DAY)
    for window in [f"{months}mo"] * bool(months) + [f"{days}d"] * bool(days) + [format_duration(gap)]:
        if parse_duration(window) <= LONGEST:
            grid = Grid.parse(window, timezone)
            if not (grid := grid if _fits(grid, ticks) else _dated(grid, ticks)).starts:
                return grid
    return _listed(ticks, timezone)


def _partners(edges: pl.DataFrame) -> Callable[[Ints], float]:
    """Given each row's window, the distinct partners that an active node has in one, on average."""
    ends = [pl.struct(end, *edges.columns[5:]).hash() for end in ("source", "target")]
    source, target = (column.to_numpy() for column in edges.select(ends))
    pairs = source + target  # the same either way round

    def partners(windows: Ints) -> float:
        salt = pl.Series(windows).hash().to_numpy()
        nodes = pl.Series(np.concatenate([source ^ salt, target ^ salt])).n_unique()
        return 2 * pl.Series(pairs ^ salt).n_unique() / nodes

    return partners


def _choose_window(edges: pl.DataFrame, total: int) -> tuple[str, str]:
    """The shortest round window that shows structure, and why. `edges` are the first of `total`, in time order."""
    ops = edges["op"].to_numpy().clip(REMOVE)
    lasting = bool(
        ops.cumsum().mean() * FEWEST_WINDOWS > (ops == ADD).sum()
    )  # or they end within a window, as calls do
    if not lasting and (ops == ADD).any():
        edges, total = edges.filter(ops != REMOVE), round(total * (ops != REMOVE).mean())
    times = edges["time"].to_numpy()
    ticks = np.unique(times)
    if len(ticks) < 2:
        return "1d", "the events share one time"
    scale = max(total, len(times)) / len(times)
    gap = int(np.quantile(np.diff(ticks), 0.5, method="lower"))
    candidates = _candidates(gap, regular=gap == np.gcd.reduce(np.diff(ticks)))
    partners_in = _partners(edges)

    def count(window: str) -> int:
        return round(len(np.unique(ticks // parse_duration(window))) * scale)

    def partners(window: str) -> float:
        return partners_in(times // parse_duration(window))

    shortest = bisect_left(
        candidates[:-1], True, key=lambda window: count(window) <= (TIE_WINDOWS if lasting else MOST_WINDOWS)
    )
    longest = max(shortest, bisect_left(candidates, True, key=lambda window: count(window) < FEWEST_WINDOWS) - 1)
    if lasting:
        return candidates[
            shortest
        ], f"it divides the history of these lasting ties into {count(candidates[shortest]):,} windows"
    window = candidates[
        bisect_left(candidates, True, shortest, longest, key=lambda window: partners(window) >= PARTNERS)
    ]
    density = partners(window)
    gives = f"it gives about {count(window):,} windows, in which an active node has {density:.1f} partners on average"
    return window, gives + ("" if density >= PARTNERS else "; a longer one would leave too few windows to compare")


def _candidates(gap: int, regular: bool) -> list[str]:
    """Round lengths that no usual gap between events exceeds. Each holds a whole number of a regular clock's ticks."""
    lengths = {window: parse_duration(window) for window in _ROUND.split()}
    if not regular:
        return [window for window, length in lengths.items() if length >= 0.9 * gap] or ["100y"]
    fitting = [
        window
        for window, length in lengths.items()
        if length > gap and (DAY if window.endswith(("mo", "y")) else length) % gap == 0
    ]
    multiples = [gap * factor for factor in (2, 5, 10, 20, 50, 100, 1000, 10_000) if gap * factor <= lengths["10y"]]
    return [format_duration(min(gap, 10 * lengths["10y"])), *(fitting or map(format_duration, multiples))]
