"""Prints the figures for rings and seed rankings. PUBLIC_DATA is the folder of the public data sets."""

import argparse
import os
from pathlib import Path

from benchmarks.rings import labelled, planted

PARTS = {"planted": planted.run, "amlsim": labelled.amlsim, "bitcoin": labelled.bitcoin}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rings", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--random-seed", type=int, default=0, metavar="N")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    if not (folder := os.environ.get("PUBLIC_DATA")):
        print("Skipped, since PUBLIC_DATA is not set.")
        return
    for part in arguments.parts or PARTS:
        print(f"## {part}\n")
        PARTS[part](Path(folder), arguments.random_seed)


if __name__ == "__main__":
    main()
