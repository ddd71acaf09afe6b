"""Types that pandas, Arrow and Parquet have."""

import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import graphtide
from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.reading.tables import to_batch
from graphtide.core.phases.analysis import analyze
from graphtide.stream.batch import ADD, EXPIRE
from support.edges import read


def each_way(frame, path):
    """The seconds of each row: from pandas, from Arrow and from Parquet."""
    frame.to_parquet(path)
    batches = [to_batch(data)[0] for data in (frame, pa.table(frame))]
    return [*((edges["time"] / 1e6).to_list() for edges in batches), [row[2] for row in read(path)[0]]]


def test_a_zone_may_be_an_offset(tmp_path, capfd):
    frame = pd.DataFrame({"u": [1], "v": [2], "time": pd.to_datetime(["1970-01-02T05:30+05:30"])})
    assert each_way(frame, tmp_path / "edges") == [[86_400]] * 3
    local = {"u": [1], "v": [2], "time": ["1970-01-02 05:30"]}
    assert to_batch(local, ReadOptions(timezone="+05:30"))[0]["time"][0] == 86_400 * 10**6
    assert (
        str(graphtide.track(local, "1d", timezone="+05:30").windows["window_start"][0]) == "1970-01-01 18:30:00+00:00"
    )
    assert not capfd.readouterr().err


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "W-MON", "W-WED", "W-SAT", "D", "h", "min"])
def test_a_period_is_its_start(frequency, tmp_path):
    periods = pd.period_range("2021-05-06 07:08", periods=3, freq=frequency)
    starts = [start.timestamp() for start in periods.start_time]
    assert each_way(pd.DataFrame({"u": 1, "v": 2, "time": periods}), tmp_path / "edges") == [starts] * 3


def test_uuids_and_bytes_are_names(tmp_path):
    name = uuid.UUID("f47ac10b-58cc-4372-a567-0e02b2c3d479")
    pq.write_table(pa.table({"u": pa.array([name.bytes], pa.uuid()), "v": [b"bob"], "t": [1]}), tmp_path / "edges")
    assert read(tmp_path / "edges")[0] == [(str(name), "bob", 1, 1)]
    assert to_batch(pd.DataFrame({"u": [name], "v": ["bob"], "t": [1]}))[0]["source"][0] == str(name)


@pytest.mark.parametrize("window", [None, "1mo"])
def test_month_starts_in_another_zone_keep_their_month(window):
    months = pd.date_range("2021-01-01", periods=12, freq="MS", tz="Europe/Berlin")
    ends = np.random.default_rng(0).integers(20, size=(2, 1200))
    result = graphtide.track(pd.DataFrame({"u": ends[0], "v": ends[1], "date": months.repeat(100)}), window)
    assert result.windows["window_start"].tolist() == months.tolist()


def test_ids_that_a_float_has_rounded_are_refused():
    frame = pd.DataFrame({"u": [1234567890123456789, 1234567890123456790, None], "v": 5, "t": 1})
    with pytest.raises(graphtide.InputError, match="lost digits"):
        graphtide.track(frame)
    assert to_batch([{"u": 1.2345678901234568e18, "v": 5, "t": 1}, {"u": "a", "v": 5, "t": 1}])[0].height == 1


def test_lists_and_spans_in_pandas():
    frame = pd.DataFrame({"from": "a", "to": [["b", "c"], "d"], "t": 1, "duration": pd.to_timedelta([0, 2], "s")})
    assert to_batch(frame)[0].drop("source").rows() == [
        *[("b", 10**6, 0.5, 0), ("c", 10**6, 0.5, 0)],
        *[("d", 10**6, 1, ADD), ("d", 3 * 10**6, 1, EXPIRE)],
    ]


def test_the_tracker_tidies_the_names_of_a_ready_batch():
    batch = to_batch({"u": ["a"], "v": ["b"], "t": [1]})[0].with_columns(source=pl.lit(" Zoe\u0301"))
    assert to_batch(batch)[0]["source"][0] == "Zo\u00e9"


def test_the_analysis_refuses_a_sparse_series_as_the_command_does():
    with pytest.raises(graphtide.InputError, match="too sparse"):
        analyze([np.eye(100, k=1) + np.eye(100, k=-1)] * 3)
