"""The streams that are timed, generated once and kept as CSV files."""

import hashlib
import io
import os
import shutil
import subprocess
import tarfile
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from benchmarks.speed.measure import NotRunError
from graphtide.connectors.simulation import batches
from graphtide.core.generators.planted import Plan
from graphtide.stream.batch import ADD, REMOVE

PUBLIC = Path(os.environ.get("PUBLIC_DATA", Path(__file__).resolve().parents[3] / "shared" / "data"))
STREAMS = {
    "large": Plan(nodes=100_000, communities=500, degree=10, windows=30, change_every=10),
    "lifecycle": Plan(nodes=2000, communities=20, degree=12, windows=150, change_every=18),
    "dense": Plan(nodes=320, communities=6, degree=300, windows=90, change_every=12, weight_spread=0.5),
}
SMALL = Plan(nodes=200, communities=4, degree=10, windows=20, change_every=12)
RELEASE = "2d02972"
QUICK_SHRINKS = 20  # times


@dataclass(frozen=True)
class Inputs:
    scratch: Path
    streams: Path | None
    quick: bool
    quix_python: str | None

    def sized(self, plan: Plan) -> Plan:
        """For a quick run, fewer communities of the same size, and fewer windows."""
        if not self.quick:
            return plan
        communities = max(plan.communities // QUICK_SHRINKS, 4)
        nodes = plan.nodes * communities // plan.communities
        return replace(plan, nodes=nodes, communities=communities, windows=min(plan.windows or 14, 14))

    def stream(self, name: str) -> Path:
        if self.streams is None:
            return self.file(self.sized(STREAMS[name]))
        if not (path := self.streams / name / "edges.csv").exists():
            raise NotRunError(f"{path} is absent")
        return path

    def file(self, plan: Plan, graphs: int = 1) -> Path:
        """Hourly windows, with times in Unix seconds."""
        path = self.scratch / f"{hashlib.sha256(repr((plan, graphs)).encode()).hexdigest()[:16]}.csv"
        if path.exists():
            return path
        op = pl.col("op").replace_strict({ADD: "add", REMOVE: "remove"}, default=None)
        unfinished = path.with_suffix(".partial")
        with unfinished.open("wb") as file:
            for window, batch in enumerate(batches(plan, graphs=graphs)):
                table = batch.with_columns(pl.col("time") // 1_000_000, pl.col("weight").round(3))
                table = table.with_columns(op) if plan.ties == "lasting" else table.drop("op")
                table.write_csv(file, include_header=window == 0)
        return unfinished.replace(path)

    def tiled(self, original: Path, copies: int) -> Path:
        path = self.scratch / f"{original.parent.name}-{copies}.csv"
        if not path.exists():
            edges, ends = pl.read_csv(original), pl.col("source", "target").cast(pl.String)
            tiles = pl.concat(edges.with_columns(ends + f"-{copy}") for copy in range(copies))
            tiles.sort("time", maintain_order=True).write_csv(path)
        return path

    def release(self) -> Path:
        """A folder from which release 0.1.1 is imported."""
        package = self.scratch / RELEASE / "graphtide"
        if not package.exists():
            archive = subprocess.run(["git", "archive", RELEASE], capture_output=True)
            if archive.returncode:
                raise NotRunError("release 0.1.1, which is not in this checkout's history")
            with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
                files.extractall(package, filter="data")
            shutil.copytree(package / "api", package, dirs_exist_ok=True)
        return package.parent


def public(name: str) -> Path:
    if not (path := PUBLIC / name / "edges.csv.gz").exists():
        raise NotRunError(f"{name}, since no {name}/edges.csv.gz is in the folder that PUBLIC_DATA names")
    return path


def count_events(path: Path) -> int:
    return int(pl.scan_csv(path).select(pl.len()).collect().item())
