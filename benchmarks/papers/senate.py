"""Agreement between the seats of the US Senate, derived from Voteview's roll calls (Lewis et al.)."""

import os
from pathlib import Path

import numpy as np
import polars as pl

from graphtide.connectors.files import open_files
from graphtide.connectors.series import SeriesBuilder, Snapshots
from graphtide.core.arrays import Ints
from graphtide.stream.grid import Grid

FOLDER = Path(os.environ.get("PUBLIC_DATA", Path(__file__).resolve().parents[3] / "shared" / "data")) / "senate"
FIRST_CONGRESS = 96
ABSENT = "not run: set PUBLIC_DATA to a folder that holds senate/edges.csv.gz and senate/parties.csv"


def load() -> tuple[Snapshots, Ints]:
    """The series, and each seat's party in each Congress: 0 for Democrats, 1 for Republicans, −1 for others."""
    builder = SeriesBuilder(Grid.parse("2y"))
    with open_files([FOLDER / "edges.csv.gz"]) as source:
        for chunk in source.chunks():
            builder.add(chunk.edges)
    ((_, series),) = builder.finish()
    table = pl.read_csv(FOLDER / "parties.csv").sort("time", "node")
    parties = table["label"].replace_strict({"D": 0, "R": 1}, default=-1).to_numpy()
    return series, np.reshape(parties, (len(series), len(series.names)))
