from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.reading.tables import to_batch
from graphtide.connectors.reading.times import UNREADABLE, read_times, settle_time_format
from graphtide.connectors.reading.weights import read_weights, settle_decimal
from graphtide.core.errors import InputError
from graphtide.stream.batch import SCHEMA, to_datetime

MOMENT = "2004-04-15 14:56:07"
SPELLINGS = {
    **dict.fromkeys(
        ["1082040967", " 1082040967000", "1082040967000000", "1082040967000000000", "1.082040967e9"], MOMENT
    ),
    "1082040967,5": f"{MOMENT}.500000",
    "2004-04-15T14:56:07.123456789Z": f"{MOMENT}.123456",
    "2004-04-15t14:56:07.123456789z": f"{MOMENT}.123456",
    "2004-04-15 20:26:07+0530": MOMENT,
    "2004-04-16T14:55:07+23:59": MOMENT,
    "2004-04-15T14:55:60Z": "2004-04-15 14:56:00",
    "2004-04-15 14:55:60.500": "2004-04-15 14:56:00.500000",
    **dict.fromkeys(["2004-04-15T14:56:07+24:00", "2004-04-15T14:56:61Z", "2004-04-15T14:56:07+05:60"]),
    "2004-04-15 14:56:07 UTC": MOMENT,
    "2004/04/15 14:56:07": MOMENT,
    **dict.fromkeys(["20040415T145607Z", "2004-04-15T14:56:07Z", "2004-04-15T14:56:07.000Z", MOMENT], MOMENT),
    "2004-04-15T14:56:07.25Z": f"{MOMENT}.250000",
    "2004-04-15T14:56:07.000025Z": f"{MOMENT}.000025",
    "2004-04-15T14:56:07.1234567Z": f"{MOMENT}.123456",
    "2004-04-15 14:56:07.125": f"{MOMENT}.125000",
    **dict.fromkeys(["2004-04-15 14:56:07 junk", "2004-04-15T14:56:07Zjunk", "2004-04-31T14:56:07Z"]),
    "Thu, 15 Apr 2004 07:56:07 -0700 (PDT)": MOMENT,
    "Thu Apr 15 14:56:07 +0000 2004": MOMENT,
    "15/Apr/2004:16:56:07 +0200": MOMENT,
    "April 15th, 2004 at 2:56:07 p.m.": MOMENT,
    "4/15/04 12:05 AM": "2004-04-15 00:05:00",
    "03.04.2004": "2004-04-03 00:00:00",
    "2004-04": "2004-04-01 00:00:00",
    "1504-04-15": "1504-04-15 00:00:00",
    "-1": "1969-12-31 23:59:59",
    "-631152000000": "1950-01-01 00:00:00",
    "0": "1970-01-01 00:00:00",
    **dict.fromkeys(["03/04/2004", "04-05-06 10:00:00", "2004-02-30", "2004-04-15 25:00", "10:15:00", "1.08204E+09"]),
    **dict.fromkeys(["2004-04-15 14:56:07 EST", "nan", "inf", "1e30", "0001-01-01", "9999-12-31", "", "soon"]),
}


def spelled(times):
    return [None if time == UNREADABLE else str(to_datetime(int(time)).replace(tzinfo=None)) for time in times]


@pytest.mark.parametrize("first", SPELLINGS)
def test_times_read_the_same_alone_and_together(first):
    assert spelled(read_times(pl.Series([first]), ReadOptions())) == [SPELLINGS[first]]
    assert spelled(read_times(pl.Series([first, *SPELLINGS]), ReadOptions()))[1:] == list(SPELLINGS.values())


def test_the_time_zone_applies_only_to_times_that_state_none():
    texts = ["2024-07-01T12:00:00", "1 July 2024 12:00", "2024-07-01T10:00:00Z", "2024-07-01T11:00:00+01", "1719828000"]
    for first in texts:
        times = read_times(pl.Series([first, *texts]), ReadOptions(timezone="Europe/Paris"))
        assert set(spelled(times)) == {"2024-07-01 10:00:00"}


def test_milliseconds_that_cross_1970_keep_their_unit():
    assert settle_time_format(pl.Series(np.arange(-40, 40) * 2_600_000_000), "time") == "ms"
    assert settle_time_format(pl.Series([1_700_000_000, 1_700_000_000_000]), "time") is None
    assert settle_time_format(pl.Series(np.arange(0, 50_000_000, 86_400)), "time") is None


@pytest.mark.parametrize(
    ("texts", "separator", "weights"),
    [
        (["1,5", "1.234", "1.234,5", "2"], "\t", [1.5, 1234, 1234.5, 2]),
        (["1.5", "1,234", "$1,234.50", " 2 ", ""], ";", [1.5, 1234, 1234.5, 2, 1]),
        (["1,234", "1 234,000 €"], ";", [1.234, 1234]),
        (["(5)", "−5", "5-", "1'000", "1e3"], ",", [-5, -5, -5, 1000, 1000]),
    ],
)
def test_a_table_settles_its_decimal_mark(texts, separator, weights):
    column = pl.Series(texts)
    assert read_weights(column, settle_decimal(column, separator)).tolist() == weights


COLUMNS = {"From": [7, 8], "To": ["007", "NA"], "Date": [datetime(1970, 1, 2), datetime(1970, 1, 3)]}


@pytest.mark.parametrize(
    "data",
    [
        COLUMNS,
        {name: np.array(values) for name, values in COLUMNS.items()},
        COLUMNS | {"Date": np.array(["1970-01-02", "1970-01-03"], "datetime64[s]")},
        pl.DataFrame(COLUMNS).to_dicts(),
        pl.LazyFrame(COLUMNS | {"Date": [date(1970, 1, 2), date(1970, 1, 3)]}),
        pa.table(COLUMNS),
        pa.record_batch(COLUMNS),
        pd.DataFrame(COLUMNS).astype({"From": float, "To": "category"}),
        pd.DataFrame(COLUMNS | {"From": [7, "8"], "other": [object(), 1]}),
        pd.DataFrame(COLUMNS).set_index("Date").tz_localize("UTC").tz_convert("Asia/Tokyo"),
    ],
    ids=lambda data: type(data).__name__,
)
def test_any_table_gives_the_same_batch(data):
    edges, rejects = to_batch(data)
    assert (edges.schema, rejects) == (SCHEMA, [])
    assert edges.rows() == [("7", "007", 86_400_000_000, 1, 0), ("8", "NA", 172_800_000_000, 1, 0)]


def test_missing_values_in_pandas_are_not_names():
    edges, rejects = to_batch(
        pd.DataFrame({"u": [1, None, 3, None], "v": ["a", "b", None, None], "t": [1, 2, 3, None]})
    )
    assert edges["source"].to_list() == ["1"]
    assert [reject.where for reject in rejects] == ["row 1", "row 2"]


def test_a_batch_is_left_as_it_is():
    batch = pl.DataFrame([("a", "b", 5, 2.0, -1)], SCHEMA, orient="row")
    assert to_batch(batch)[0].equals(batch)


@pytest.mark.parametrize("data", [[], {}, pl.DataFrame(COLUMNS).clear(), pd.DataFrame(columns=list(COLUMNS))])
def test_nothing_is_an_empty_batch(data):
    assert to_batch(data)[0].equals(SCHEMA.to_frame())


@pytest.mark.parametrize("data", [5, "edges.csv", [("a", "b", 1)], {"u": [1], "v": [2]}, {"u": [1], "v": [2], "t": []}])
def test_what_is_no_table_is_refused(data):
    with pytest.raises(InputError):
        to_batch(data)


@pytest.mark.parametrize(
    "options",
    [{"columns": "sauce=a"}, {"time_format": "hours"}, {"timezone": "Mars"}, {"encoding": "?"}, {"decimal": ";"}],
)
def test_unusable_options_are_refused(options):
    with pytest.raises(InputError):
        ReadOptions(**options)
