"""Which communities get a lane of the alluvial chart, in what order, how thick and in what colour."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

from graphtide.connectors.report.canvas import MUTED, PALETTE
from graphtide.connectors.report.history import History

MOST_LANES = 40
QUIET_LANES = 6  # kept for the largest communities, whether or not anything happened to them
ALIKE = 0.6  # Jaccard index
OTHERS = "others"
THINNEST, THICKEST, SPACING = 5.0, 38.0, 9.0  # pixels
ROOM = 520.0  # pixels that all lanes together would like to fit in


class Lanes:
    def __init__(self, history: History) -> None:
        self.frames = history.frames.items()
        parts = [frame.sizes.with_columns(frame=place) for place, frame in enumerate(self.frames)]
        table = pl.concat(parts)
        totals = table.group_by("community").agg(pl.col("size").cast(pl.Int64).sum())
        by_size: list[str] = totals.sort("size", "community", descending=[True, False])["community"].to_list()
        self.names = _choose(by_size, history)
        self.left_out = len(by_size) - len(self.names)

        self.sizes = {name: [0] * len(self.frames) for name in self.names}
        for name, size, place in table.filter(pl.col("community").is_in(self.names)).iter_rows():
            self.sizes[name][place] = size
        self.rows = _order(_share_rows(self.sizes, history), history)
        self.shared = len(self.rows) < len(self.names)
        peaks = [max(max(self.sizes[name]) for name in row) for row in self.rows]
        self._largest = max(peaks, default=1)
        roots = sum(math.sqrt(peak / self._largest) for peak in peaks)
        self._thickest = min(max((ROOM - SPACING * len(peaks)) / max(roots, 1), 3 * THINNEST), THICKEST)
        self.colours = {name: colour for row, colour in zip(self.rows, itertools.cycle(PALETTE)) for name in row}
        if self.left_out:
            shown = zip(self.frames, zip(*self.sizes.values(), strict=True), strict=True)
            self.sizes[OTHERS] = [frame.members - sum(sizes) for frame, sizes in shown]
            self.colours[OTHERS] = MUTED
            self.rows.append([OTHERS])
            peaks.append(max(self.sizes[OTHERS]))

        self.centres: dict[str, float] = {}
        self.height = SPACING
        for row, peak in zip(self.rows, peaks, strict=True):
            self.centres |= dict.fromkeys(row, self.height + self.thickness(peak) / 2)
            self.height += self.thickness(peak) + SPACING

    def lane(self, community: str) -> str | None:
        return community if community in self.centres else OTHERS if self.left_out else None

    def thickness(self, size: float) -> float:
        """By the square root of size, so that a group of ten shows beside one of a thousand."""
        return max(self._thickest * math.sqrt(min(size / self._largest, 2)), THINNEST)

    def palette(self, communities: Iterable[str | None]) -> dict[str, str]:
        """Colours for one picture: each community's own if it is free, so that no two look alike."""
        chosen: dict[str, str] = {}
        for name in sorted(set(filter(None, communities)), key=lambda name: (name not in self.colours, name)):
            liked = [self.colours.get(name, PALETTE[0]), *PALETTE]
            chosen[name] = next((colour for colour in liked if colour not in chosen.values()), liked[0])
        return chosen


def _choose(by_size: list[str], history: History) -> list[str]:
    """All if they fit. Otherwise whole transitions, the largest leading, and then the largest communities."""
    if len(by_size) <= MOST_LANES:
        return by_size
    known = set(by_size)
    transitions = sorted((note for change in history.changes for note in change.transitions), key=lambda n: -n.size)
    eventful = dict.fromkeys(name for note in transitions for name in note.communities if name in known)
    first = list(eventful)[: MOST_LANES - QUIET_LANES]
    return list(dict.fromkeys(first + by_size))[: max(len(first) + QUIET_LANES, MOST_LANES // 2)]


def _share_rows(sizes: dict[str, list[int]], history: History) -> list[list[str]]:
    """A group that forms again under a new id, as after a merge and a split, goes back to its old row."""
    lives = {name: np.flatnonzero(counts) for name, counts in sizes.items()}
    likeness = history.moves.likeness(list(sizes), history.recent[-1].end)
    rows: list[list[str]] = []
    for name in sorted(sizes, key=lambda name: lives[name][0]):
        free = (row for row in rows if lives[row[-1]][-1] < lives[name][0])
        if home := next((row for row in free if any(likeness.get((each, name), 0) >= ALIKE for each in row)), None):
            home.append(name)
        else:
            rows.append([name])
    return rows


def _order(rows: list[list[str]], history: History) -> list[list[str]]:
    """Join rows into chains, the largest exchange of members first, so that ribbons stay short."""
    row_of = {name: place for place, row in enumerate(rows) for name in row}
    chain = {place: [place] for place in range(len(rows))}
    exchanged: Counter[tuple[int, ...]] = Counter()
    for _, origin, destination, count in history.moves.flows():
        if origin in row_of and destination in row_of:
            exchanged[tuple(sorted([row_of[origin], row_of[destination]]))] += count
    for (one, other), _ in exchanged.most_common():
        upper, lower = chain[one], chain[other]
        if upper is not lower:
            upper = upper if 2 * upper.index(one) >= len(upper) - 1 else upper[::-1]
            lower = lower if 2 * lower.index(other) < len(lower) else lower[::-1]
            joined = upper + lower
            chain |= dict.fromkeys(joined, joined)
    return [rows[place] for place in dict.fromkeys(itertools.chain(*chain.values()))]
