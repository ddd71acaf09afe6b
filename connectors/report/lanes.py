"""Which communities get a lane of the alluvial chart, in what order, how thick and in what colour."""

import itertools
import math
import zlib
from collections import Counter

import polars as pl

from graphtide.connectors.report.canvas import MUTED, PALETTE
from graphtide.connectors.report.history import History

MOST_LANES = 40
EVENTFUL_LANES = 28  # of those, how many go first to communities that something happened to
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
        self.names = _order(_choose(by_size, history), history)
        self.left_out = len(by_size) - len(self.names)

        self.sizes = {name: [0] * len(self.frames) for name in self.names}
        for name, size, place in table.filter(pl.col("community").is_in(self.names)).iter_rows():
            self.sizes[name][place] = size
        self._largest = max((max(sizes) for sizes in self.sizes.values()), default=1)
        roots = sum(math.sqrt(max(sizes) / self._largest) for sizes in self.sizes.values())
        self._thickest = min(max((ROOM - SPACING * len(self.names)) / max(roots, 1), 2 * THINNEST), THICKEST)
        self._colours = dict(zip(self.names, itertools.cycle(PALETTE))) | {OTHERS: MUTED}
        if self.left_out:
            shown = zip(self.frames, zip(*self.sizes.values(), strict=True), strict=True)
            self.sizes[OTHERS] = [frame.members - sum(sizes) for frame, sizes in shown]

        self.centres: dict[str, float] = {}
        self.height = SPACING
        for name, sizes in self.sizes.items():
            self.centres[name] = self.height + self.thickness(max(sizes)) / 2
            self.height += self.thickness(max(sizes)) + SPACING

    def lane(self, community: str) -> str | None:
        return community if community in self.centres else OTHERS if self.left_out else None

    def thickness(self, size: float) -> float:
        """By the square root of size, so that a group of ten shows beside one of a thousand."""
        return max(self._thickest * math.sqrt(min(size / self._largest, 2)), THINNEST)

    def colour(self, community: str) -> str:
        return self._colours.get(community) or PALETTE[zlib.crc32(community.encode()) % len(PALETTE)]


def _choose(by_size: list[str], history: History) -> list[str]:
    """Whole transitions first, the largest leading, and then the largest communities."""
    known = set(by_size)
    transitions = [note for change in history.changes for note in change.notes if note.type != "phase.change"]
    eventful = (name for note in sorted(transitions, key=lambda note: -note.size) for name in note.communities)
    first = [name for name in dict.fromkeys(eventful) if name in known][:EVENTFUL_LANES]
    chosen = set(list(dict.fromkeys(first + by_size))[:MOST_LANES])
    return [name for name in by_size if name in chosen]


def _order(names: list[str], history: History) -> list[str]:
    """Join lanes into chains, the largest exchange of members first, so that ribbons stay short."""
    chain = {name: [name] for name in names}
    exchanged: Counter[tuple[str, str]] = Counter()
    for _, origin, destination, count in history.moves.flows():
        if origin in chain and destination in chain:
            exchanged[min(origin, destination), max(origin, destination)] += count
    for (one, other), _ in exchanged.most_common():
        upper, lower = chain[one], chain[other]
        if upper is not lower:
            upper = upper if 2 * upper.index(one) >= len(upper) - 1 else upper[::-1]
            lower = lower if 2 * lower.index(other) < len(lower) else lower[::-1]
            joined = upper + lower
            chain |= dict.fromkeys(joined, joined)
    return list(dict.fromkeys(member for name in names for member in chain[name]))
