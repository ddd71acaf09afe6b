"""The speed benchmark in its tiny form. Its figures mean nothing there, and are not looked at."""

import os
import subprocess
import sys

import polars as pl

from benchmarks.speed.cases import TARGETS
from graphtide.connectors.simulation import START, batches
from graphtide.core.generators.planted import Plan
from support import needs


def test_every_case_of_the_table_runs(tmp_path):
    for program in ("java", "mvn"):
        needs.program(program)
    # A generated stream stands in for the public one.
    edges = (
        pl.concat(batches(Plan(nodes=200, windows=10)))
        .with_columns((pl.col("time") - START) // 1000 + START // 10**6)
        .drop("op")
    )
    (tmp_path / "mathoverflow").mkdir()
    edges.write_csv(tmp_path / "mathoverflow" / "edges.csv.gz", compression="gzip")
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.speed", "targets", "--quick", "--scratch", tmp_path],
        cwd=needs.CHECKOUT,
        env=os.environ | {"PUBLIC_DATA": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    tables = {part.partition("\n")[0]: part for part in done.stdout.split("\n## ")[1:]}
    assert list(tables) == [case.__name__ for case in TARGETS]
    assert [name for name, table in tables.items() if "× |" not in table] in (["first_run"], ["kafka", "first_run"])
