"""Times graphtide beside its peers, and prints each figure with its target in Markdown. Run it on a quiet machine."""

import argparse
import multiprocessing
import os
import platform
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed.cases import CASES, TARGETS, tabulate
from benchmarks.speed.commands import warm_up
from benchmarks.speed.inputs import Inputs


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}, or targets (default: all)")
    add("--quick", action="store_true", help="tiny inputs, to see that it works; the figures mean nothing")
    add("--streams", type=Path, metavar="FOLDER", help="take large, lifecycle and dense from FOLDER/NAME/edges.csv")
    add("--scratch", type=Path, default=Path(tempfile.gettempdir(), "graphtide-speed"), help="where inputs are kept")
    add("--quix-python", metavar="PYTHON", help="a Python that has quixstreams, if this one has not")
    arguments = parser.parse_args()
    if arguments.cases == ["targets"]:
        arguments.cases = [case.__name__ for case in TARGETS]
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"there is no case called {min(unknown)}")
    if arguments.streams and not arguments.streams.is_dir():
        parser.error(f"{arguments.streams} is not a folder")
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):  # or every run would parse its libraries anew
        os.environ["PYTHONPYCACHEPREFIX"] = str(arguments.scratch.resolve() / "bytecode")
    inputs = Inputs(arguments.scratch, arguments.streams, arguments.quick, arguments.quix_python)

    software = ", ".join(f"{name} {version(name)}" for name in ("graphtide", "polars", "numba", "networkit"))
    print(f"{os.cpu_count()} {platform.machine()} cores; Python {platform.python_version()}, {software}.", flush=True)
    if inputs.quick:
        os.environ["ROUNDS"] = "1"
        print("\nA quick run: the inputs are tiny, and the figures mean nothing.", flush=True)
    warm_up(inputs)
    failed = False
    for name in arguments.cases or CASES:
        # A process each, so that no case inherits the heap or the loaded kernels of another.
        case = multiprocessing.get_context("spawn").Process(target=tabulate, args=(name, inputs))
        case.start()
        case.join()
        failed |= case.exitcode != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
