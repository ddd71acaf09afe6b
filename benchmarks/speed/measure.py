"""Clocks, and the rows in which their readings are shown."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]

ROUNDS = 3
PATIENCE = 10  # seconds after which no further round begins
GRAPHTIDE = (sys.executable, "-m", "graphtide")
# The same command, which also says how long it took after its imports. Loading the kernels is part of that.
_AFTER_IMPORTS = """
import sys, time
from graphtide.cli import loading, main
with loading.importing():
    from graphtide.cli import run_files, run_start
began = time.perf_counter()
status = main.main()
print("after imports:", time.perf_counter() - began, file=sys.stderr)
sys.exit(status)
"""

# A child's peak memory starts from its parent's, so a process that holds nothing has to be the parent.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - began, peak / 2**20)
sys.exit(status)
"""


class NotRunError(Exception):
    """The machine lacks something that a case needs."""


class Row(NamedTuple):
    figure: str
    ours: str
    other: str = ""
    ratio: float | None = None
    target: str = ""
    met: bool | None = None

    def markdown(self) -> str:
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}×"
        verdict = "" if self.met is None else "yes" if self.met else "NO"
        return f"| {self.figure} | {self.ours} | {self.other} | {ratio} | {self.target} | {verdict} |"


class Cost(NamedTuple):
    seconds: float
    mebibytes: float
    said: str  # on standard error

    @property
    def peak(self) -> str:
        return f"{self.mebibytes:,.0f} MiB"

    @property
    def after_imports(self) -> float:
        return float(self.said.rpartition("after imports:")[2])

    @property
    def compiled(self) -> bool:
        return "compiling" in self.said


def at_most(figure: str, ours: float, other: float, most: float) -> Row:
    return Row(figure, duration(ours), duration(other), ours / other, f"≤ {most:.2g}×", ours <= most * other)


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.1f} ms"


def within(figure: str, seconds: float, limit: float) -> Row:
    return Row(figure, duration(seconds), target=f"≤ {limit:g} s", met=seconds <= limit)


def speed_up(figure: str, ours: float, theirs: float, least: float | None = None) -> Row:
    row = Row(figure, duration(ours), duration(theirs), theirs / ours)
    return row if least is None else row._replace(target=f"≥ {least:g}×", met=theirs / ours >= least)


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def best_of(work: Callable[[], object]) -> float:
    runs = [seconds_of(work)]
    while len(runs) < ROUNDS and sum(runs) < PATIENCE / ROUNDS:
        runs.append(seconds_of(work))
    return min(runs)


def run(path: Path, *options: str | Path, window: str = "1h", timed: bool = False) -> Command:
    program = (sys.executable, "-c", _AFTER_IMPORTS) if timed else GRAPHTIDE
    return (*program, "run", path, "--window", window, *options)


def launch(command: Command) -> Cost:
    done = subprocess.run([sys.executable, "-S", "-c", _LAUNCHER, *command], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    seconds, mebibytes = map(float, done.stdout.split())
    return Cost(seconds, mebibytes, done.stderr)


def race(*commands: Command) -> list[Cost]:
    """Each command's fastest run. They take turns, and all get the same number of runs."""
    rounds: list[list[Cost]] = []
    while (
        len(rounds) < int(os.environ.get("ROUNDS", ROUNDS))
        and sum(cost.seconds for costs in rounds for cost in costs) < PATIENCE
    ):
        rounds.append([launch(command) if (cost := launch(command)).compiled else cost for command in commands])
    return [min(costs) for costs in zip(*rounds, strict=True)]
