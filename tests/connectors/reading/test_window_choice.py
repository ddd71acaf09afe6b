import numpy as np
import polars as pl
import pytest

from graphtide.connectors.reading.tables import to_batch
from graphtide.connectors.reading.window import Sample, choose_grid

YEAR_2020 = 1_577_836_800


def chosen(times, nodes=200, **more):
    ends = np.random.default_rng(0).integers(nodes, size=(2, len(times)))
    edges, _ = to_batch(pl.DataFrame({"source": ends[0], "target": ends[1], "time": times}).with_columns(**more))
    grid, reason = choose_grid(Sample.of(edges), None, "UTC", None)
    return str(grid), reason


def spread(rows, seconds):
    return YEAR_2020 + np.sort(np.random.default_rng(1).integers(seconds, size=rows))


def test_the_window_is_the_shortest_in_which_nodes_have_several_partners():
    window, reason = chosen(spread(72_000, 100 * 3600))  # 720 events an hour, or 7 partners each
    assert (window, "100 windows" in reason) == ("1h", True)
    assert chosen(spread(72_000, 100 * 3600), nodes=600)[0] == "3h"


def test_sparse_data_keeps_enough_windows_and_dense_data_not_too_many():
    assert chosen(spread(500, 30 * 86_400), nodes=5000)[0] == "1d"
    assert chosen(spread(300_000, 3000 * 3600), nodes=10)[0] == "3h"


@pytest.mark.parametrize(
    ("ticks", "window"),
    [
        (np.arange(40), "1s"),
        (YEAR_2020 + np.arange(12) * 4 * 86_400, "4d"),
        (np.arange("2020-01", "2022-01", dtype="datetime64[M]").astype("datetime64[s]").astype(int), "1mo"),
        (np.arange("1950", "1960", dtype="datetime64[Y]").astype("datetime64[s]").astype(int), "1y"),
    ],
)
def test_snapshots_get_a_window_each(ticks, window):
    assert chosen(np.repeat(ticks, 1000))[0] == window


def test_lasting_ties_and_a_single_time():
    assert chosen(spread(5000, 90 * 86_400), op=pl.lit("add"))[0] == "1d"
    assert "one time" in chosen(np.zeros(10, int))[1]
