import gzip
import json

import polars as pl
import pytest
import xlsxwriter

import graphtide
from graphtide.connectors.files import formats, open_files
from graphtide.core.errors import InputError
from support import needs
from support.edges import WAYS, read, save, stream

TABLE = stream()


@pytest.fixture
def write(tmp_path):
    def write(content, name="edges.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture(scope="module")
def expected():
    result = graphtide.track(TABLE, "1h", seeds=["007"])
    assert {"community.birth", "community.merge", "seed.change"} <= set(result.events["type"])
    return result


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_saving_gives_the_same_events_and_memberships(way, tmp_path, monkeypatch, expected):
    path = save(TABLE, way, tmp_path / "edges")
    result = graphtide.track(path, "1h", seeds=["007"])
    assert result.event_objects == expected.event_objects
    assert result.memberships.equals(expected.memberships)

    monkeypatch.setattr(formats, "BLOCK_BYTES", 40_001)
    monkeypatch.setattr(formats, "BLOCK_ROWS", 1001)
    rows, rejects = read(path)
    assert (sorted(rows), rejects) == (sorted(TABLE.rows()), [])
    assert rows == sorted(rows, key=lambda row: row[2])


def test_several_files_in_any_order_and_format_are_one_stream(tmp_path, expected):
    parts = {"parquet": TABLE[8000:], "gzip": TABLE[:8000:2], "json lines": TABLE[1:8000:2]}
    paths = [save(part, way, tmp_path / way) for way, part in parts.items()]
    assert graphtide.track(paths, "1h", seeds=["007"]).event_objects == expected.event_objects


def test_a_file_without_graphs_joins_one_with(write):
    paths = [write("source,target,time\na,b,2\n"), write("source,target,time,graph\na,b,1,eu\na,b,3,\n", "more.csv")]
    assert graphtide.track(paths, "1s").windows["graph"].to_list() == ["eu", "default", "default"]


BAD_ROWS = [
    (b"a,b,soon,1", "time"),
    (b"a,b", "time"),
    (b",b,5,1", "node"),
    (b"a,b,5,heavy", "weight"),
    (b"a,b,5,nan", "weight"),
    (b"a,b,5,-1", "negative_weight"),
    (b"a,b,5,1,surplus", "syntax"),
    (b'"a,b,5,1', "syntax"),
    (b"\xff,b,5,1", "encoding"),
    (b"source,target,time,weight", "time"),
]


@pytest.mark.parametrize(("row", "kind"), BAD_ROWS)
@pytest.mark.parametrize("line", [2, 5, 9])
@pytest.mark.parametrize("block", [16, 1000])
def test_a_bad_row_is_set_aside_with_its_line(row, kind, line, block, write, monkeypatch):
    lines = [b"source,target,time,weight", b"a,b,1,1", b"", b"# later", b"c,d,2,1", b"e,f,3,1", b"g,h,4,1", b"i,j,5,1"]
    lines.insert(line - 1, row)
    monkeypatch.setattr(formats, "BLOCK_BYTES", block + 44)
    rows, rejects = read(path := write(b"\r\n".join(lines)))
    assert [row[0] for row in rows] == list("acegi")
    assert [(reject.where, reject.kind) for reject in rejects] == [(f"{path}:{line}", kind)]
    assert rejects[0].record == row.decode(errors="backslashreplace")


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(write):
    rows, rejects = read(write('source,target,time\n"a,b,1\nc,d,2\ne,f,3\ng",h,4\n'))
    assert [row[2] for row in rows] == [2, 3, 4]
    assert len(rejects) == 1


def test_a_bad_json_line_is_set_aside_with_its_line(write):
    good = '{"source": 7, "target": "7", "time": 1}'
    rows, rejects = read(write(f'{good}\n\n{{"source": 7, "tar\n[1]\n{{}}\n{good}'))
    assert rows == [("7", "7", 1, 1)] * 2
    assert [reject.where.rpartition(":")[2] for reject in rejects] == ["3", "4", "5"]


@pytest.mark.parametrize(
    ("content", "named", "options", "first"),
    [
        (
            "source,target,time\na,b,03/04/1970\n",
            "--time-format day-first",
            {"time_format": "day-first"},
            ("a", "b", 92 * 86400, 1),
        ),
        ("source,target,date\na,b,25570.5\n", "--time-format excel", {"time_format": "excel"}, ("a", "b", 129600, 1)),
        ("source,target,time\na,b,1970w02-1\n", "--time-format", {"time_format": "%Gw%V-%u"}, ("a", "b", 4 * 86400, 1)),
        ("1700000000,5,a,b\n", "--columns", {"columns": "time,weight,source,target"}, ("a", "b", 1.7e9, 5)),
        ("1 2 3\n2 3 4\n", "--columns source,target,time", {"columns": "source,target,time"}, ("1", "2", 3, 1)),
        (
            "5551230001,5551230002,1700000000\n",
            "--columns",
            {"columns": "source=2,target=1,time=3"},
            ("5551230002", "5551230001", 1.7e9, 1),
        ),
        (
            "payer,payee,paid\na,b,5\n",
            "--columns source=NAME",
            {"columns": "source=Payer,target=payee,time=paid"},
            ("a", "b", 5, 1),
        ),
        ("payer,payee,sum,paid\na,b,2,5\n", "'payer'", {"columns": "source,target,-,time"}, ("a", "b", 5, 1)),
        (
            "from,to,created_at,updated_at\na,b,1,2\n",
            "--columns time=NAME",
            {"columns": "time=updated_at"},
            ("a", "b", 2, 1),
        ),
        ("source,from,to,time\nweb,a,b,1\n", "--columns source=NAME", {"columns": "source=from"}, ("a", "b", 1, 1)),
        (
            "u,v,t,w\na,b,1,-2\na,b,2,3\na,b,3,-1\n",
            "--negative-weights",
            {"negative_weights": "absolute"},
            ("a", "b", 1, 2),
        ),
        (
            "u,v,t,w\na,b,1,-2\na,b,2,3\na,b,3,-1\n",
            "--negative-weights",
            {"negative_weights": "drop"},
            ("a", "b", 2, 3),
        ),
        ("u;v;t;w\na;b;1;1.234\n", "--decimal", {"decimal": "comma"}, ("a", "b", 1, 1234)),
        (b"u,v,t\nJos\xe9,b,1\na,Zo\xeb,2\na,b,3\n", "--encoding", {"encoding": "cp1252"}, ("José", "b", 1, 1)),
        (
            '{"a": {"id": 1}, "b": [{"id": 2}], "ts": 5}',
            "--columns",
            {"columns": "source=a.id,target=b.0.id"},
            ("1", "2", 5, 1),
        ),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(content, named, options, first, write):
    with pytest.raises(InputError, match=named):
        read(write(content))
    assert read(write(content), **options)[0][0] == first


def test_the_order_of_day_and_month_may_show_only_at_the_end(write, monkeypatch):
    monkeypatch.setattr(formats, "BLOCK_BYTES", 1000)
    rows, _ = read(write("source,target,time\n" + "a,b,01/02/1970\n" * 500 + "a,b,13/01/1970\n"))
    assert [row[2] / 86400 for row in rows] == [12] + [31] * 500


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ('"source" "target" "time"\n"1" "a" "b" 5\n"2" "a" "b" 6\n"3" "a" "b" 7\n', ("a", "b", 5, 1)),
        ("0,1,2\na,b,1700000000\na,b,1700000001\n", ("a", "b", 1.7e9, 1)),
        ("u v 1700000000\ni j 1700000001\n", ("u", "v", 1.7e9, 1)),
        ("x^2,b,1700000000\n", ("x^2", "b", 1.7e9, 1)),
        ("a b 1970-01-02 00:01\n", ("a", "b", 86460, 1)),
        ("source,target,time (ms)\na,b,1500\n", ("a", "b", 1.5, 1)),
        ("source,target,year\na,b,1971\n", ("a", "b", 365 * 86400, 1)),
        ("source,target,month\na,b,197002\n", ("a", "b", 31 * 86400, 1)),
        ("source,target,time\na,b,-86400\n", ("a", "b", -86400, 1)),
        ('source,target,time,weight\na,b,1,"$1,200"\n', ("a", "b", 1, 1200)),
        ("source,target,time,tags\na,b,1,x|y|z\n", ("a", "b", 1, 1)),
    ],
)
def test_small_oddities(content, first, write):
    rows, rejects = read(write(content))
    assert (rows[0], rejects) == (first, [])


def test_a_workbook_with_two_tables_needs_a_sheet(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "edges.xlsx") as book:
        for title in ("May", "June"):
            sheet = book.add_worksheet(title)
            for row, cells in enumerate([[], ["from", "to", "step"], [title, 123456789012345, 1], ["a", "b", "?"]]):
                sheet.write_row(row, 0, cells)
    with pytest.raises(InputError, match="--sheet"):
        read(path)
    rows, rejects = read(path, sheet="June")
    assert (rows, rejects[0].where) == ([("June", "123456789012345", 1, 1)], f"{path}:4")


def test_nested_parquet_fields_can_be_named(tmp_path):
    pl.DataFrame([{"payer": {"id": 1}, "target": 2, "time": 3}]).write_parquet(path := tmp_path / "[x].parquet")
    assert read(path, columns="source=payer.id")[0] == [("1", "2", 3, 1)]


def test_guesses_and_empty_weights_are_noted(write):
    with open_files([write("from,to,time,weight,amount\na,b,1,2,5\na,b,2,,5\n")]) as source:
        assert "not using 'amount'" in source.notes[0]
        assert "edges.csv:3, count as weight 1" in source.notes[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no edge events"),
        ("source,target,time\n", "no edge events"),
        ("source,target,round\na,b,1\n", "is the time"),
        ("a\nb\n", "a source and a target"),
        (gzip.compress(TABLE.write_csv().encode())[:5000], "ended before"),
        (b"PAR1 and no more", "cannot read the file"),
        (b"PK\x03\x04 and no more", "cannot read the file"),
        (b"\x28\xb5\x2f\xfd and no more", "cannot read the file"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "not CSV"),
        (json.dumps({"edges": [{"source": 1}]}, indent=1), "JSON object on one line"),
        (b"x" * (17 << 20), "limit"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_an_unusable_file_gives_one_line_that_names_it(content, message, write):
    with pytest.raises(InputError, match=message) as caught:
        read(path := write(content))
    assert str(caught.value).startswith(str(path))
    assert "\n" not in str(caught.value)


def test_a_truncated_zstd_file_is_not_taken_for_a_short_one(tmp_path):
    path = save(TABLE, "zstd", tmp_path / "edges.zst")
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match="cannot read the file"):
        read(path)


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match=str(path)):
            read(path)


@pytest.mark.parametrize(
    ("name", "count", "first", "options"),
    [
        ("CollegeMsg.txt.gz", 59_835, ("1", "2", 1082040961, 1), {}),
        ("collegemsg.csv.gz", 59_835, ("1", "2", 1082040960, 1), {}),
        ("out.opsahl-ucsocial.gz", 59_835, ("1", "2", 1082008561, 1), {}),
        ("soc-sign-bitcoinotc.csv.gz", 35_592, ("6", "2", 1289241911.72836, 4), {"negative_weights": "absolute"}),
        ("fb-forum.edges", 33_720, ("428", "538", 1084585996, 1), {}),
        ("Primary_School.csv.gz", 125_773, ("1558", "1567", 1254386420, 1), {}),
        ("ml_enron.csv.gz", 125_235, ("115", "170", 0, 1), {}),
        ("toy_data.csv", 6, ("1", "2", 0, 1), {}),
    ],
)
def test_published_edge_lists(name, count, first, options):
    rows, rejects = read(needs.public_data(f"formats/{name}"), **options)
    assert (len(rows), rows[0], rejects) == (count, first, [])


def test_three_publications_of_the_same_messages_agree():
    names = ("CollegeMsg.txt.gz", "collegemsg.csv.gz", "out.opsahl-ucsocial.gz")
    first, *others = (sorted(row[:2] for row in read(needs.public_data(f"formats/{name}"))[0]) for name in names)
    assert others == [first, first]
