"""The cases by name, and the table of each."""

import sys
import time

from numba.core import event as numba_events

from benchmarks.speed import closing, commands, incremental, interfaces
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.measure import NotRunError

TARGETS = (
    *(commands.large, commands.streams, commands.tiled, incremental.standing, commands.finer, incremental.commits),
    *(commands.graphs, commands.kafka, commands.first_run, commands.huge),
)
OTHERS = (
    commands.framed,
    commands.flink,
    closing.latency,
    closing.seeds,
    commands.scaling,
    commands.startup,
    interfaces.interfaces,
)
CASES = {case.__name__: case for case in (*TARGETS, *OTHERS)}


def tabulate(name: str, inputs: Inputs) -> None:
    began = time.monotonic()
    print(f"\n## {name}\n\n{CASES[name].__doc__}\n")
    print("| Figure | graphtide | Compared with | Ratio | Target | Met |\n" + "|---" * 6 + "|", flush=True)
    with numba_events.install_recorder("numba:compile") as compiled:
        try:
            for row in CASES[name](inputs):
                print(row.markdown(), flush=True)
        except NotRunError as reason:
            print(f"\nNot run: {reason}.")
    if compiled.buffer:
        print("\nThese times include the compiling of a kernel: run the case again.")
    print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
