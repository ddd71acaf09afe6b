"""The cost of reading each format, small and large, beside a bare polars parse of the CSV.

python benchmarks/speed/formats.py [--rows 20000 3000000]

A file's figure covers opening it, checking its order and converting every row, and is the best of three runs.
"""

import argparse
import gzip
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from graphtide.connectors.files import open_files
from graphtide.connectors.reading.tables import to_batch

SIZES = (20_000, 3_000_000)
LARGEST_SHEET = 200_000  # rows; writing a workbook takes far longer than reading it
LARGEST_LIST = 200_000  # of dicts


class Figure(NamedTuple):
    case: str
    rows: int
    seconds: float
    cpu_seconds: float


def edges(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    ends = {end: "n" + pl.Series(random.integers(100_000, size=rows)).cast(pl.String) for end in ("source", "target")}
    times = 1_767_225_600 + np.sort(random.integers(30 * 86_400, size=rows))
    return pl.DataFrame(ends | {"time": times, "weight": random.integers(1, 40, size=rows) / 4})


def writers(table: pl.DataFrame) -> dict[str, Callable[[Path], object]]:
    def dated(pattern: str) -> pl.DataFrame:
        return table.with_columns(pl.from_epoch("time").dt.strftime(pattern))

    def with_bad_rows(path: Path) -> None:
        lines = table.write_csv().splitlines()
        lines[1000::1000] = ["a,b,c,d,e"] * len(lines[1000::1000])
        path.write_text("\n".join(lines))

    every_size: dict[str, Callable[[Path], object]] = {
        "CSV": table.write_csv,
        "CSV, gzip": lambda path: path.write_bytes(gzip.compress(table.write_csv().encode(), 1)),
        "CSV, shuffled": table.sample(fraction=1, shuffle=True, seed=0).write_csv,
        "CSV, RFC 3339": dated("%Y-%m-%dT%H:%M:%SZ").write_csv,
        "CSV, 1/31/26 2:56 PM": dated("%-m/%-d/%y %-I:%M %p").write_csv,
        "CSV, decimal commas": partial(table.write_csv, separator=";", decimal_comma=True, line_terminator="\r\n"),
        "CSV, 1 bad row in 1,000": with_bad_rows,
        "spaces, no header": partial(table.write_csv, separator=" ", include_header=False),
        "JSON Lines": table.write_ndjson,
        "Parquet": table.write_parquet,
    }
    if table.height > LARGEST_SHEET:
        return every_size
    return every_size | {"xlsx": lambda path: path.write_bytes(workbook(table, path))}


def workbook(table: pl.DataFrame, path: Path) -> bytes:
    table.write_excel(path.with_suffix(".xlsx"))
    return path.with_suffix(".xlsx").read_bytes()


def read(path: Path) -> int:
    with open_files([path]) as source:
        return sum(chunk.edges.height + len(chunk.rejects) for chunk in source.chunks())


def timed(case: str, rows: int, work: Callable[[], int]) -> Figure:
    runs = []
    for _ in range(3):
        wall, cpu = time.perf_counter(), time.process_time()
        if (found := work()) != rows:
            raise RuntimeError(f"{case}: read {found} rows of {rows}")
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return Figure(case, rows, *min(runs))


def from_files(table: pl.DataFrame) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "edges"
        table.write_csv(path)
        yield timed("CSV, polars alone", table.height, lambda: pl.read_csv(path).height)
        for case, write in writers(table).items():
            write(path)
            yield timed(case, table.height, partial(read, path))


def from_memory(table: pl.DataFrame) -> Iterator[Figure]:
    dicts = table.to_dicts()

    def batches(rows: int, size: int) -> int:
        return sum(to_batch(dicts[at : at + size])[0].height for at in range(0, rows, size))

    for size, rows in ((1, min(2000, len(dicts))), (100, len(dicts)), (100_000, len(dicts))):
        yield timed(f"dicts, {size:,} at a time", rows, partial(batches, rows, size))


def measure(sizes: Sequence[int] = SIZES) -> list[Figure]:
    figures = [figure for rows in sizes for figure in from_files(edges(rows))]
    return figures + list(from_memory(edges(min(max(sizes), LARGEST_LIST))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=SIZES)
    print(f"{'case':28}{'rows':>12}{'seconds':>10}{'CPU µs a row':>14}")
    for case, rows, seconds, cpu_seconds in measure(parser.parse_args().rows):
        print(f"{case:28}{rows:12,}{seconds:10.3f}{cpu_seconds / rows * 1e6:14.2f}")


if __name__ == "__main__":
    main()
