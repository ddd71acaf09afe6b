"""What a user may tell the tracker about communities."""

import math

import msgspec

from graphtide.core.errors import InputError


class Seed(msgspec.Struct, frozen=True):
    """A node, or a named set of nodes, whose community is followed."""

    name: str
    nodes: tuple[str, ...]


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    seeds: tuple[Seed, ...] = ()
    only_seeds: bool = False  # report no other communities, and no rings
    sensitivity: float = 1.0  # 2 asks for half the evidence before a report, 0.5 for twice as much
    min_size: int = 5  # the smallest community worth reporting
    resolution: float = 1.0  # 2 asks for finer communities than the stream suggests, 0.5 for coarser ones
    memory: int | None = None  # the most windows that are remembered; within that, the look-back is learned

    def __post_init__(self) -> None:
        if not (math.isfinite(self.sensitivity) and self.sensitivity > 0):
            raise InputError(f"sensitivity must be a number above 0, not {self.sensitivity}")
        if not (math.isfinite(self.resolution) and self.resolution > 0):
            raise InputError(f"resolution must be a number above 0, not {self.resolution}")
        if self.min_size < 2:
            raise InputError(f"min-size must be at least 2, not {self.min_size}")
        if self.memory is not None and self.memory < 2:
            raise InputError(f"memory must be at least 2 windows, not {self.memory}")
        if len({seed.name for seed in self.seeds}) < len(self.seeds):
            raise InputError("two seeds have the same name")
