"""How much memory the process may use, and which graph has to go when the graphs need more."""

import os
import re
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from graphtide.core.errors import InputError
from graphtide.stream.tracker import TrackedGraph, Tracker

RESERVE = 500 << 20  # for the interpreter, the compiler, the clients and the batch in hand
HELD_COPIES = 3  # state is held, encoded, and then written as a checkpoint
CLOSING_ROWS, CLOSING_STATE = 10, 2  # closing a window takes this many times its rows and its engine, for a moment
CHECK_ROWS, CHECK_SECONDS = 50_000, 1.0  # the graphs are measured again after either

Owner = TypeVar("Owner")
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}


def parse_size(text: str) -> int:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) *((?:[kmg]i?)?)b?", text.strip().lower())):
        raise InputError(f"cannot read {text!r} as a size: write a number and a unit, such as 800MB or 2GiB")
    return int(float(match[1]) * _UNITS[match[2]])


def memory_limit(root: Path = Path("/")) -> int:
    """The least of the machine's memory, the limits of the process's cgroups, and its resource limits."""
    return min([*_machine_memory(), *_cgroup_limits(root), *_resource_limits(root)], default=sys.maxsize)


def _machine_memory() -> Iterator[int]:
    with suppress(AttributeError, ValueError, OSError):
        yield os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _cgroup_limits(root: Path) -> Iterator[int]:
    """A container sees its own cgroup as the top one, and a service on a host finds its limit further down."""
    for controllers, place in re.findall(r"(?m)^\d+:([^:]*):/(.*)$", _text(root / "proc/self/cgroup")):
        if controllers and "memory" not in controllers.split(","):
            continue
        top, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        for folder in (Path(place), *Path(place).parents):
            if (limit := _text(root / "sys/fs/cgroup" / top / folder / name).strip()).isdigit():
                yield int(limit)


def _resource_limits(root: Path) -> Iterator[int]:
    """These count memory that is mapped and never touched, so that much is taken off."""
    limits = dict(re.findall(r"(?m)^Max (data size|address space) +(\d+)", _text(root / "proc/self/limits")))
    used = {name: int(size) << 10 for name, size in re.findall(r"(\w+):\s+(\d+) kB", _text(root / "proc/self/status"))}
    for name, limit in limits.items():
        yield int(limit) - max(used["VmData" if name == "data size" else "VmSize"] - used["VmRSS"], 0)


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


class MemoryBudget:
    """What the graphs of one process may take together."""

    def __init__(self, stated: int | None = None) -> None:
        self.limit = min(stated or sys.maxsize, memory_limit())
        self.available = max(self.limit - RESERVE, self.limit // 4)
        self.needed = 0
        self._rows, self._checked = 0, -CHECK_SECONDS

    def due(self, rows: int) -> bool:
        """Whether, after these further rows, it is time to look for an `excess`."""
        self._rows += rows
        return self._rows >= CHECK_ROWS or time.monotonic() - self._checked >= CHECK_SECONDS

    def excess(self, trackers: Mapping[Owner, Tracker]) -> tuple[Owner, str, str] | None:
        """If the graphs need more than is available: the largest, with its tracker's key and the reason."""
        self._rows, self._checked = 0, time.monotonic()
        needs = {(key, name): _needs(graph) for key, each in trackers.items() for name, graph in each.graphs.items()}
        self.needed = sum(held for held, _ in needs.values()) + max((peak for _, peak in needs.values()), default=0)
        if self.needed <= self.available:
            return None
        key, name = max(needs, key=lambda graph: sum(needs[graph]))
        reason = (
            f"it needs {sum(needs[key, name]) >> 20:,} MiB, and a memory limit of {self.limit >> 20:,} MiB leaves"
            f" {self.available >> 20:,} MiB for all graphs"
        )
        return key, name, reason


def _needs(graph: TrackedGraph) -> tuple[int, int]:
    """The bytes that a graph takes all the time, and those that its next window takes on top."""
    timeline, state = graph.timeline, graph.engine.nbytes if graph.engine else 0
    window = max((buffer.nbytes for buffer in timeline.open.values()), default=0)
    window += sum(buffer.nbytes for buffer in timeline.late.values())
    return HELD_COPIES * (timeline.nbytes + state), CLOSING_ROWS * window + CLOSING_STATE * state
