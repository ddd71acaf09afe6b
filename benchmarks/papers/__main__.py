"""Reproduces the papers, prints each result beside theirs in Markdown, and redraws the plots of docs/papers.md."""

import argparse
import sys
from pathlib import Path

from benchmarks.papers import geometry, phases, stream

PARTS = {
    part.__name__: part
    for part in (
        *(phases.factor, phases.models, phases.split, phases.kuramoto, phases.senate),
        *(geometry.interpolation, geometry.means, geometry.pyriemann),
        *(stream.forecasts, stream.filtering),
    )
}
VERDICTS = {True: "yes", False: "NO", None: ""}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--plots", type=Path, default=Path(__file__).resolve().parents[2] / "docs" / "plots")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part called {min(unknown)}")
    print("| Result | Paper or target | Ours | Holds |\n|---|---|---|---|")
    failed = False
    for name in arguments.parts or PARTS:
        for subject, expected, ours, holds in PARTS[name](arguments.plots):
            verdict = None if holds is None else bool(holds)
            print(f"| {subject} | {expected} | {ours} | {VERDICTS[verdict]} |", flush=True)
            failed |= verdict is False
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
