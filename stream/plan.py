"""Everything that a tracker is told: its windows, its settings and its limits."""

import unicodedata
from collections.abc import Iterable, Mapping
from datetime import timedelta

import msgspec

from graphtide.core.errors import InputError
from graphtide.stream.batch import to_datetime
from graphtide.stream.grid import MEAN_MONTH, Grid, format_duration, parse_duration
from graphtide.stream.settings import Seed, Settings

NAME_LIMIT = 1024  # bytes in the name of a node or a graph
GRAPH_LIMIT = 10_000
DORMANT_WINDOWS = 1000  # of silence, after which a graph may make room for a new one
LATENESS_LIMIT = 1000  # windows

Name = str | int
Seeds = Name | Iterable[Name | Seed] | Mapping[str, Iterable[Name]]


def as_seeds(seeds: Seeds) -> tuple[Seed, ...]:
    """One node, several nodes, or a mapping from names to sets of nodes."""
    if isinstance(seeds, str | int):
        seeds = [seeds]
    if isinstance(seeds, Mapping):
        found = [
            Seed(str(name), (_node(nodes),) if isinstance(nodes, str | int) else tuple(sorted(set(map(_node, nodes)))))
            for name, nodes in seeds.items()
        ]
    else:
        found = [seed if isinstance(seed, Seed) else Seed(str(seed), (_node(seed),)) for seed in seeds]
    if not all(seed.name and seed.nodes and all(seed.nodes) for seed in found):
        raise InputError("a seed is empty: give it a name and at least one node")
    return tuple(sorted(set(found), key=lambda seed: seed.name))


def _node(name: Name) -> str:
    """As it would be read from the input."""
    return unicodedata.normalize("NFC", str(name).strip())


class Plan(msgspec.Struct, frozen=True):
    grid: Grid
    settings: Settings
    lateness: int  # microseconds
    max_graphs: int = GRAPH_LIMIT
    lanes: int = 1  # the partitions over which one graph's events may be spread

    def __post_init__(self) -> None:
        if self.settings.only_seeds and not self.settings.seeds:
            raise InputError("only-seeds needs at least one seed")
        if self.max_graphs < 1:
            raise InputError(f"max-graphs must be at least 1, not {self.max_graphs}")

    @classmethod
    def make(
        cls,
        grid: Grid,
        settings: Settings,
        lateness: str | timedelta | None = None,
        max_graphs: int | None = None,
        lanes: int = 1,
    ) -> "Plan":
        length = grid.length or grid.months * MEAN_MONTH
        allowed = length // 10 if lateness is None else 0 if lateness in (0, "0") else parse_duration(lateness)
        if not 0 <= allowed <= LATENESS_LIMIT * length:
            raise InputError(f"lateness must be from 0 to {LATENESS_LIMIT:,} windows of {grid}, not {lateness}")
        return cls(grid, settings, allowed, GRAPH_LIMIT if max_graphs is None else max_graphs, lanes)

    def check_fits(self, other: "Plan") -> None:
        """Refuse, by name, a setting that state built under this plan cannot take."""
        for (name, stored), wanted in zip(self._fixed().items(), other._fixed().values(), strict=True):
            if stored != wanted:
                raise InputError(
                    f"the stored state was built with {name} {stored}, not {wanted}: go back to that, or start anew"
                )

    def _fixed(self) -> dict[str, object]:
        return {
            "window": str(self.grid),
            "timezone": self.grid.timezone,
            "origin": to_datetime(self.grid.origin).replace(tzinfo=None).isoformat(),
            "only-seeds": "on" if self.settings.only_seeds else "off",
        }

    def __str__(self) -> str:
        return f"windows of {self.grid}, lateness {format_duration(self.lateness)}"
