"""A window for data that came with none."""

from bisect import bisect_left

import numpy as np
import polars as pl

from graphtide.stream.grid import DAY, format_duration, parse_duration

SAMPLE_ROWS = 1_000_000
PARTNERS = 6  # distinct partners of an active node, from which a window shows its communities
FEWEST_WINDOWS = 24  # for the detector to learn what is usual, and then see a change
MOST_WINDOWS = 1000
TIE_WINDOWS = 100  # lasting ties make every window dense, so only their number matters

_ROUND = "1ms 10ms 100ms 1s 2s 5s 10s 20s 30s 1m 2m 5m 10m 20m 30m 1h 2h 3h 6h 12h 1d 7d 14d 1mo 3mo 6mo 1y 2y 5y 10y"


def choose_window(edges: pl.DataFrame, total: int | None = None) -> tuple[str, str]:
    """The shortest round window that shows structure, and why. `edges` are the first of `total`, in time order."""
    edges = edges.head(SAMPLE_ROWS)
    times = edges["time"].to_numpy()
    ticks = np.unique(times)
    if len(ticks) < 2:
        return "1d", "the events share one time"
    scale = max(total or 0, len(times)) / len(times)
    gap = int(np.quantile(np.diff(ticks), 0.5, method="lower"))
    candidates = _candidates(gap, regular=gap == np.gcd.reduce(np.diff(ticks)))
    ends = [pl.struct(end, *edges.columns[5:]).hash() for end in ("source", "target")]
    source, target = (column.to_numpy() for column in edges.select(ends))
    pairs = source + target  # the same either way round

    def count(window: str) -> int:
        return round(len(np.unique(ticks // parse_duration(window))) * scale)

    def partners(window: str) -> float:
        salt = pl.Series(times // parse_duration(window)).hash().to_numpy()
        nodes = pl.Series(np.concatenate([source ^ salt, target ^ salt])).n_unique()
        return 2 * pl.Series(pairs ^ salt).n_unique() / nodes

    if (
        len(ticks) * scale <= MOST_WINDOWS
        and (partners(candidates[0]) >= PARTNERS or count(candidates[0]) < FEWEST_WINDOWS)
        and len(times) >= 10 * len(ticks)
    ):
        return candidates[0], f"the events come as {count(candidates[0]):,} snapshots, that far apart"
    lasting = bool((edges["op"] != 0).any())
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
