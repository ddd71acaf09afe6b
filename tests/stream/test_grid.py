from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphtide.core.errors import InputError
from graphtide.stream.batch import to_datetime
from graphtide.stream.grid import DAY, HOUR, SECOND, Grid


def window_at(grid, moment):
    (index,) = grid.index(np.array([int(datetime.fromisoformat(moment).timestamp()) * SECOND]))
    return [f"{to_datetime(grid.start(at)):%Y-%m-%d %H:%M}" for at in (index, index + 1)]


@pytest.mark.parametrize("window", ["5400s", "90m", "1.5h", "1h30m", "90 minutes", timedelta(minutes=90)])
def test_spellings_of_one_length(window):
    assert str(Grid.parse(window)) == "90m"


@pytest.mark.parametrize("window", ["", "60", "0s", "-1h", "1M", "1.5mo", "1mo1d", "101y", "soon", 60, timedelta(0)])
def test_unusable_windows(window):
    with pytest.raises(InputError):
        Grid.parse(window)


@pytest.mark.parametrize(
    ("grid", "moment", "bounds"),
    [
        (("1h",), "1969-12-31T23:59Z", ["1969-12-31 23:00", "1970-01-01 00:00"]),
        (("1mo",), "2024-02-29T12:00Z", ["2024-02-01 00:00", "2024-03-01 00:00"]),
        (("1y", "UTC", "2000-04-06"), "1950-01-01T00:00Z", ["1949-04-06 00:00", "1950-04-06 00:00"]),
        (("1w", "UTC", "2024-01-01"), "2024-03-07T00:00Z", ["2024-03-04 00:00", "2024-03-11 00:00"]),
        (("1d", "Europe/Paris"), "2024-03-31T12:00Z", ["2024-03-30 23:00", "2024-03-31 22:00"]),
        (("1h", "Europe/Paris"), "2024-10-27T01:30Z", ["2024-10-27 01:00", "2024-10-27 02:00"]),
        (("1h", "Asia/Kathmandu"), "2024-01-01T00:00Z", ["2023-12-31 23:15", "2024-01-01 00:15"]),
        (("1d", "Asia/Tokyo", "2024-01-01T00:00Z"), "2024-05-05T05:00Z", ["2024-05-05 00:00", "2024-05-06 00:00"]),
    ],
)
def test_bounds(grid, moment, bounds):
    assert window_at(Grid.parse(*grid), moment) == bounds


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from(["7m", "1h", "90m", "6h", "1d", "7d", "1mo", "3mo", "1y"]),
    st.sampled_from(["UTC", "America/Sao_Paulo", "Pacific/Apia", "Australia/Lord_Howe", "Europe/Paris"]),
    st.sampled_from([None, "2001-02-03T02:30"]),
    st.sampled_from([-30_000, 0, 15_337, 17_818, 19_812, 20_022]),  # the last four are beside changes of the clocks
)
def test_every_time_lies_within_its_window(window, zone, origin, day):
    grid, times = Grid.parse(window, zone, origin), day * DAY + np.arange(0, 2 * DAY, HOUR // 2)
    indices = grid.index(times)
    assert all(grid.start(index) <= time < grid.start(index + 1) for time, index in zip(times, indices, strict=True))
    assert grid.index(times[::-7]).tolist() == indices[::-7].tolist()
