"""Files that are not one edge to a row, each held to the plain table that says the same."""

import json
import re
import shlex
import unicodedata
from datetime import UTC, date, datetime, timedelta

import networkx as nx
import numpy as np
import polars as pl
import pytest
import scipy.io
import xlsxwriter

import graphtide
from graphtide.connectors.files import ReadOptions, formats, open_files
from graphtide.core.errors import InputError
from graphtide.stream.batch import ADD, REMOVE
from support.edges import read

START, DAY = 1_709_510_400, 86_400  # Monday 4 March 2024


def contacts():
    """Three groups of 8, numbered from 1, for 12 days. From the seventh, the first two are one."""
    luck, day = np.random.default_rng(3), np.repeat(np.arange(12), 160)
    source = luck.integers(24, size=len(day))
    size = np.where((day >= 6) & (source < 16), 16, 8)
    target = source // size * size + (source + luck.integers(1, size)) % size
    time = START + day * DAY + np.tile(np.arange(160) * 500, 12)
    return pl.DataFrame({"source": source + 1, "target": target + 1, "time": time})


TABLE = contacts()
ROWS = [(str(source), str(target), time, 1) for source, target, time in TABLE.rows()]
STEP = (pl.col("time") - START) // DAY
DATE = pl.from_epoch("time")
SNAPSHOTS = TABLE.group_by(STEP, "source", "target", maintain_order=True).len("weight")


@pytest.fixture
def write(tmp_path):
    def write(content, name="edges"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content if isinstance(content, str) else content.write_csv(), encoding="utf-8")
        return tmp_path / name

    return write


def lines(pattern, table=TABLE):
    return "".join(pattern.format(*row) + "\n" for row in table.rows())


def batch(*paths, **options):
    with open_files(paths, ReadOptions(**options)) as source:
        chunks = list(source.chunks())
    assert not [reject for chunk in chunks for reject in chunk.rejects]
    return pl.concat(chunk.edges for chunk in chunks).with_columns(pl.col("time") // 10**6)


def merge_date(result):
    (merge,) = (event for event in result.event_objects if event.type == "community.merge")
    assert merge.size == 16
    return merge.window_start


ZEEK = "#separator \\x09\n#set_separator\t,\n#fields\tts\tuid\tid.orig_h\tid.resp_h\n#types\ttime\tstring\taddr\taddr\n"
SAME = {
    "exponents": lambda: "".join(f'{{"source":"{a}","target":"{b}","time":{t / 1e9:.9f}E9}}\n' for a, b, t, _ in ROWS),
    "a space, then tabs": lambda: lines("{} {}\t1\t{}"),
    "konect": lambda: "% sym positive\n% 1920 24 24\n" + lines("{} {}\t1\t{}"),
    "floats in one column": lambda: ",source,target,time\n" + lines("0,{},{}.0,{}"),
    "floats from numpy": lambda: "source,target,time\n" + lines("{:.18e},{:.18e},{}"),
    "spaces in json": lambda: lines('{{"source":"{}","target":" {}\\t","time":{}}}'),
    "no-break spaces": lambda: "source,target,time\n" + lines("{}\u00a0,{},{}"),
    "two times": lambda: TABLE.with_columns(timestamp=DATE, time=pl.col("time") - START + 690_000),
    "ids with exponents": lambda: "source,target,time\n" + lines("{:.1E},{},{}"),
    "thousands in the time": lambda: "source;target;time\n" + lines("{};{};{:,}").replace(",", "."),
    "zeek": lambda: ZEEK + lines("{2}.000000\tC1\t{0}\t{1}") + "#close\t2024-03-16-00-00-00\n",
    "other actions": lambda: TABLE.with_columns(action=pl.Series(["create", "like", "comment"] * 640)),
}


@pytest.mark.parametrize("way", SAME)
def test_the_same_contacts(way, write, monkeypatch):
    monkeypatch.setattr(formats, "BLOCK_BYTES", 20_000)
    assert batch(write(SAME[way]())).rows() == [(*row, 0) for row in ROWS]


def test_names_that_only_look_like_floats_stay_as_they_are(write):
    assert read(write("source,target,time\n1.0,1,5\n1.10,1.1,6\n"))[0] == [("1.0", "1", 5, 1), ("1.10", "1.1", 6, 1)]
    for lost in ("1.2345678901234568e+18", "4.47701E+11"):
        with pytest.raises(InputError, match="lost digits"):
            read(write(f"source,target,time\n7,{lost},5\n"))


@pytest.mark.parametrize("form", ["csv", "ndjson", "parquet"])
def test_composed_and_decomposed_accents_are_one_name(form, tmp_path):
    table = pl.DataFrame({"source": ["Zoé"], "target": [unicodedata.normalize("NFD", " Zoé")], "time": [1]})
    getattr(table, f"write_{form}")(path := tmp_path / "edges")
    assert read(path)[0] == [("Zoé", "Zoé", 1, 1)]


MAIL = TABLE.group_by("source", pl.col("time") // 20_000 * 20_000, maintain_order=True).agg(pl.col("target").unique())
SHARED = sorted((f"p{a}", f"p{b}", time, 1 / len(ends)) for a, time, ends in MAIL.rows() for b in ends)


@pytest.mark.parametrize("spell", [", ".join, ";".join, "|".join, " ".join, str, json.dumps, list])
def test_a_list_of_recipients_shares_one_weight(spell, write):
    mail = [{"Date": time, "From": f"p{a}", "To": spell([f"p{b}" for b in ends])} for a, time, ends in MAIL.rows()]
    rows, rejects = read(write("\n".join(map(json.dumps, mail)) if spell is list else pl.DataFrame(mail)))
    assert (sorted(rows), rejects) == (SHARED, [])


def test_one_message_to_500_people_weighs_one(write, tmp_path):
    posts = [{"from": 0, "mentions": [{"id": end} for end in range(size)], "ts": size} for size in (500, 0, 1)]
    pl.DataFrame(posts).write_parquet(parquet := tmp_path / "posts")
    for path in (write(json.dumps(posts)), parquet):
        edges = batch(path, columns="target=mentions.id")
        assert edges.group_by("time").agg(pl.len(), pl.sum("weight").round(9)).sort("time").rows() == [
            (1, 1, 1),
            (500, 500, 1),
        ]
    with pytest.raises(InputError, match="100,000 ties"):
        read(write(json.dumps({"source": list(range(5000)), "target": list(range(5000)), "time": 1})))


def test_fields_of_one_list_belong_together(write, tmp_path):
    legs = [{"a": "x", "b": "y", "sum": 2}, {"a": "y", "b": "z", "sum": 3}]
    orders = [{"order": {"legs": legs}, "ts": 1}, {"order": {"legs": []}, "ts": 2}]
    pl.DataFrame(orders).write_parquet(parquet := tmp_path / "orders")
    for path in (write(json.dumps(orders)), parquet):
        found = read(path, columns="source=order.legs.a,target=order.legs.b,weight=order.legs.sum")
        assert found == ([("x", "y", 1, 2), ("y", "z", 1, 3)], [])


def test_a_matrix_in_a_table_is_named_as_one(write):
    matrix = nx.to_pandas_adjacency(plain_graph())
    for text in (matrix.to_csv(), matrix.to_csv(header=False, index=False, sep=" ")):
        with pytest.raises(InputError, match="this is a matrix"):
            read(write(text))


def test_a_comma_may_be_part_of_a_name(write):
    names = TABLE.with_columns(pl.format("Lee{}, Ann Mary", end).alias(end) for end in ("source", "target"))
    assert read(write(names))[0] == [(*row, 1) for row in names.rows()]
    addresses = write(pl.DataFrame({"from": ["c@x.org"], "to": ['"Lee, Ann" <a@x.org>, b@x.org'], "time": [1]}))
    assert [row[1] for row in read(addresses)[0]] == ['"Lee, Ann" <a@x.org>', "b@x.org"]
    doubtful = write('source,target,time\nann,"Paris, France",1\nbob,France,2\n')
    with pytest.raises(InputError, match="--list-separator ',' or --list-separator none"):
        read(doubtful)
    assert [len(read(doubtful, list_separator=mark)[0]) for mark in (",", "none")] == [3, 2]


@pytest.mark.parametrize(
    ("content", "options", "kinds"),
    [
        ("% bip positive\n" + lines("{} {} 1 {}"), {}, ("left", "right")),
        ("source,target,time\n" + lines("{},{},{}"), {"kinds": "wolf,site"}, ("wolf", "site")),
        *(
            (
                "user_id,item_id,timestamp,state,features\n" + lines("{},{},{}.0,0,0.1,-0.2,3"),
                {"columns": names},
                ("user", "item"),
            )
            for names in ("source=user_id,target=item_id", "source,target,time")
        ),
    ],
    ids=["konect", "by option", "a short header by name", "a short header in order"],
)
def test_two_kinds_of_node_stay_apart(content, options, kinds, write):
    assert read(write(content), **options) == (
        [(f"{kinds[0]}:{a}", f"{kinds[1]}:{b}", *rest) for a, b, *rest in ROWS],
        [],
    )


def test_members_show_their_kind(write):
    early = pl.concat(
        [TABLE.filter(STEP < 6), TABLE.filter(STEP < 6).select(source="target", target="source", time="time")]
    )
    result = graphtide.track(write("% bip unweighted\n" + lines("{} {} 1 {}", early)), "1d")
    groups = result.memberships.filter(step=5).group_by("community").agg("node")["node"]
    expected = [{f"{kind}:{first + at}" for kind in ("left", "right") for at in range(8)} for first in (1, 9, 17)]
    assert sorted(map(sorted, groups)) == sorted(map(sorted, expected))


YEARS = [1990, 1991, 1994, 1996, 1997, 2000, 2003, 2004, 2008, 2010, 2011, 2015]
MONDAYS = [date(2021, 1, 4) + timedelta(weeks=week) for week in range(12)]
UNEVEN = [datetime(2024, 1, 3, 9) + timedelta(days=step * step, minutes=step) for step in range(12)]


@pytest.mark.parametrize(
    ("header", "times", "window"),
    [
        ("year", YEARS, None),
        ("Timestamp", list(range(1901, 1913)), None),
        ("date", MONDAYS, None),
        ("date", MONDAYS, "1w"),
        ("date", [date(2020, month, 15) for month in range(1, 13)], None),
        ("date", [date(year, 12, 31) for year in range(2001, 2013)], None),
        ("time", UNEVEN, None),
    ],
)
def test_each_snapshot_is_one_window_with_its_own_date(header, times, window, write):
    table = TABLE.select("source", "target", pl.Series(header, times).gather(TABLE.select(STEP).to_series()))
    starts = [datetime.fromisoformat(f"{time}-01-01" if isinstance(time, int) else str(time)) for time in times]
    result = graphtide.track(write(table), window)
    assert result.windows["window_start"].to_list() == [start.replace(tzinfo=UTC) for start in starts]
    assert merge_date(result) == starts[6].replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("name", "seventh"),
    [
        (lambda step: f"net.t{step + 1}.edges", datetime(1970, 1, 1, 0, 0, 7)),
        (lambda step: f"v2_{MONDAYS[step]}.txt", datetime(2021, 2, 15)),
        (lambda step: f"wave{YEARS[step]}.txt", datetime(2003, 1, 1)),
    ],
)
def test_one_file_for_each_snapshot(name, seventh, write, tmp_path):
    paths = [
        write(lines("{1} {2} {3}", part), f"all/{name(step)}")
        for step, part in enumerate(SNAPSHOTS.partition_by("time"))
    ]
    assert [(a, b, weight) for a, b, _, weight in read(*paths[::-1])[0]] == [
        (str(a), str(b), w) for _, a, b, w in SNAPSHOTS.rows()
    ]
    result = graphtide.track(tmp_path / "all")
    assert (result.windows.height, merge_date(result)) == (12, seventh.replace(tzinfo=UTC))
    with pytest.raises(InputError, match="every snapshot"):
        graphtide.track(paths, "100y")


def test_files_whose_third_column_goes_on_rising_are_not_taken_for_weighted_snapshots(write):
    paths = [write(f"a b {first}\nb c {first + 1}\n", f"part{first}") for first in (0, 2, 4)]
    with pytest.raises(InputError, match="--columns source,target,time"):
        read(*paths)


def plain_graph():
    graph = nx.relabel_nodes(nx.ring_of_cliques(3, 8), lambda node: str(node + 1))
    nx.set_edge_attributes(graph, {edge: 1 + at % 3 for at, edge in enumerate(graph.edges)}, "weight")
    return graph


@pytest.mark.parametrize(
    "save",
    [
        nx.write_gexf,
        nx.write_graphml,
        nx.write_gml,
        nx.write_pajek,
        nx.write_edgelist,
        lambda graph, path: scipy.io.mmwrite(path, nx.to_scipy_sparse_array(graph), symmetry="symmetric"),
        lambda graph, path: nx.to_pandas_edgelist(graph).to_csv(path),
        lambda graph, path: path.write_text(nx.to_pandas_edgelist(graph).to_json(orient="records")),
    ],
    ids=["gexf", "graphml", "gml", "pajek", "edge list", "matrix market", "csv", "json"],
)
def test_a_graph_with_no_time_is_one_snapshot(save, tmp_path):
    save(graph := plain_graph(), path := tmp_path / "graph.mtx")
    result = graphtide.track(path)
    assert (result.windows.height, any("no time" in note for note in result.notes)) == (1, True)
    assert sorted((*sorted(row[:2]), row[3]) for row in read(path)[0]) == sorted(
        (*sorted(ends), weight) for *ends, weight in graph.edges(data="weight")
    )
    assert result.memberships.equals(graphtide.track(graph).memberships)


def test_pairs_alone_and_pajek_in_several_sections(write):
    assert read(write("# Nodes: 3\nAnn Lee,Bob Ray\nBob Ray,Cy Fox\n"))[0][0] == ("Ann Lee", "Bob Ray", 0, 1)
    assert read(write("1\t2\n2\t3\n"))[0] == [("1", "2", 0, 1), ("2", "3", 0, 1)]
    pajek = write('% a note\n*Vertices 3\n1 "Ann Lee"\n*Arcs\n1 2 2.5\n\n*Edgeslist\n3 1 2\n')
    assert sorted(read(pajek)[0]) == [("2", "3", 0, 1), ("Ann Lee", "2", 0, 2.5), ("Ann Lee", "3", 0, 1)]
    with pytest.raises(InputError, match="cannot read the file as GraphML"):
        read(write("<graphml><graph>"))


def test_gexf_as_gephi_writes_it(write):
    path = write("""<?xml version='1.0' encoding='UTF-8'?>
    <gexf xmlns="http://gexf.net/1.3" version="1.3" xmlns:viz="http://gexf.net/1.3/viz">
      <graph defaultedgetype="directed" timeformat="datetime" timerepresentation="timestamp" mode="dynamic">
        <attributes class="edge" mode="dynamic"><attribute id="weight" title="Weight" type="double"/></attributes>
        <nodes><node id="0" label="Ann"/><node id="1" label="Bob"/><node id="2" label="Cy"/></nodes>
        <edges>
          <edge id="0" source="0" target="1">
            <spells><spell timestamp="1970-01-01T00:00:01Z"/><spell timestamp="1970-01-01T00:00:03Z"/></spells>
          </edge>
          <edge id="1" source="1" target="2">
            <attvalues><attvalue for="weight" value="2.5" timestamp="1970-01-01T00:00:02Z"/></attvalues>
          </edge>
        </edges>
      </graph>
    </gexf>""")
    assert batch(path).rows() == [("Ann", "Bob", 1, 1, 0), ("Bob", "Cy", 2, 2.5, 0), ("Ann", "Bob", 3, 1, 0)]


TIES = [("a", "b", 0, 4), ("b", "c", 1, 2), ("a", "c", 2, None), ("b", "c", 3, 5)]
CHANGES = sorted(
    [
        (a, b, START + day * DAY, 1, op)
        for a, b, *days in TIES
        for day, op in zip(days, (ADD, REMOVE), strict=True)
        if day is not None
    ],
    key=str,
)


def day(number, otherwise=""):
    return otherwise if number is None else str(date(2024, 3, 4) + timedelta(number))


def spells(header, pattern):
    return header + "".join(f"{a},{b},{pattern(start, end)}\n" for a, b, start, end in TIES if pattern(start, end))


def changes(pattern, add, remove):
    return "".join(pattern.format(a, b, add if op == ADD else remove, time) + "\n" for a, b, time, _, op in CHANGES)


def dynamic_gexf():
    graph = nx.Graph(mode="dynamic")
    graph.add_edge("a", "b", start=day(0), end=day(4))
    graph.add_edge("a", "c", start=day(2))
    graph.add_edge("b", "c", spells=[(day(1), day(2)), (day(3), day(5))])
    return "\n".join(nx.generate_gexf(graph))


LASTING = {
    "start and end": lambda: spells("source,target,start,end\n", lambda start, end: f"{day(start)},{day(end)}"),
    "the year 9999": lambda: spells("u,v,valid_from,valid_to\n", lambda a, b: f"{day(a)},{day(b, '9999-12-31')}"),
    "action": lambda: "source,target,action,time\n" + changes("{},{},{},{}", "add", "remove"),
    "events": lambda: "source,target,event,time\n" + changes("{},{},{},{}", "Follow", "unfollow"),
    "signs": lambda: "source,target,op,time\n" + changes("{},{},{},{}", "+", "-"),
    "constants": lambda: changes('{{"source":"{}","target":"{}","op":"{}","time":{}}}', "EDGE_CREATED", "DELETE_EDGE"),
    "konect": lambda: "% asym dynamic\n" + changes("{} {} {} {}", "+1", "-1"),
    "gexf": dynamic_gexf,
    "gephi": lambda: (
        f'Source,Target,timeset\na,b,"<[{day(0)}, {day(4)}]>"\na,c,"<[{day(2)}, Infinity]>"\n'
        f'b,c,"<[{day(1)}, {day(2)}]; [{day(3)}, {day(5)}]>"\n'
    ),
}


@pytest.mark.parametrize("way", LASTING)
def test_the_same_lasting_ties(way, write):
    assert sorted(batch(write(LASTING[way]())).rows(), key=str) == CHANGES


@pytest.mark.parametrize(
    ("header", "length"),
    [
        ("duration", "5400"),
        ("duration", '"5,400"'),
        ("Duration (min)", "90"),
        ("duration_ms", "5400000"),
        ("duration", "1:30:00"),
        ("duration", "PT1H30M"),
    ],
)
def test_a_duration_ends_a_tie_and_one_of_zero_is_an_interaction(header, length, write):
    edges = batch(write(f"source,target,time,{header}\na,b,{START + 1},{length}\na,c,{START + 2},0\n"))
    assert edges.select(pl.col("time") - START, "op").rows() == [(1, ADD), (2, 0), (5401, REMOVE)]


def test_a_duration_beside_whole_days_needs_its_unit(write):
    path = write("source,target,date,duration\na,b,2024-03-04,3\n")
    with pytest.raises(InputError, match="--duration-unit"):
        read(path)
    assert batch(path, duration_unit="d")["time"].to_list() == [START, START + 3 * DAY]
    assert batch(path, columns="duration=-")["op"].to_list() == [0]


def test_a_tie_stands_while_any_of_its_intervals_does(write, monkeypatch):
    luck = np.random.default_rng(0)
    ends, starts = luck.integers(6, size=(2, 400)), np.sort(luck.integers(3000, size=400))
    table = pl.DataFrame({"u": ends[0], "v": ends[1], "start": starts, "end": starts + luck.integers(1, 200, 400)})
    monkeypatch.setattr(formats, "BLOCK_BYTES", 1000)
    edges = batch(write(table))
    assert edges["time"].is_sorted()
    removed = {(frozenset((a, b)), time) for a, b, time, _, op in edges.rows() if op == REMOVE}
    spans = [(frozenset(map(str, pair)), start, end) for *pair, start, end in table.rows()]
    last = {(pair, end) for pair, _, end in spans if not any(pair == other and a <= end < b for other, a, b in spans)}
    assert last <= removed
    assert not any(pair == other and a < time < b for pair, time in removed for other, a, b in spans)


@pytest.mark.parametrize("way", ["op", "duration"])
def test_calls_that_end_inside_a_window_count(way, write):
    calls = TABLE.with_columns(duration=300)
    if way == "op":
        calls = pl.concat(
            [TABLE.with_columns(op=pl.lit("add")), TABLE.with_columns(pl.col("time") + 300, op=pl.lit("remove"))]
        )
    assert merge_date(graphtide.track(write(calls), "1d")) == datetime(2024, 3, 10, tzinfo=UTC)
    assert graphtide.track(write(calls)).window == graphtide.track(TABLE).window


def test_a_cell_may_list_the_dates_of_a_tie(write):
    daily = TABLE.select("source", "target", DATE.dt.date().cast(pl.String)).unique(maintain_order=True)
    listed = daily.group_by("source", "target").agg(
        timeset=pl.format("<[{}]>", pl.col("time").str.join(", ")), Weight=pl.len()
    )
    expected = sorted(read(write(daily))[0])
    for table in (listed, listed.drop("Weight"), listed.with_columns(Weight=1)):
        rows, rejects = read(write(table))
        assert ([(*row[:3], round(row[3], 9)) for row in sorted(rows)], rejects) == (expected, [])


@pytest.mark.parametrize(
    ("pattern", "rows"),
    [
        ("{2} {0} {1}", [(a, b, time - START, 1) for a, b, time, _ in ROWS]),
        ("{2}\t{0}\t{1}\t3A\t3B", [(a, b, time - START, 1) for a, b, time, _ in ROWS]),
        ("{0} {1} {2}", [(a, b, time - START, 1) for a, b, time, _ in ROWS]),
        ("{0},{1},2,{2}", [(a, b, time - START, 2) for a, b, time, _ in ROWS]),
        ("{0} {1} 2", [(a, b, 0, 2) for a, b, *_ in ROWS]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_suggested_columns_are_the_right_ones(pattern, rows, write):
    path = write(lines(pattern, TABLE.with_columns(pl.col("time") - START)))
    with pytest.raises(InputError, match="no header") as refusal:
        read(path)
    assert read(path, columns=shlex.split(re.search("--columns (.*)", str(refusal.value))[1])[0].rstrip(",")) == (
        rows,
        [],
    )


def test_a_year_may_be_a_float(write):
    assert read(write("u,v,year\na,b,1971.0\n"))[0] == [("a", "b", 365 * DAY, 1)]


def test_a_word_that_is_no_op_among_ops_is_set_aside_and_an_unfamiliar_pair_is_asked_about(write):
    rows, rejects = read(write("u,v,t,action\n" + "a,b,1,add\n" * 20 + "a,b,2,remvoe\n"))
    assert (len(rows), [reject.kind for reject in rejects]) == (20, ["op"])
    with pytest.raises(InputError, match="--columns op=type"):
        read(path := write("u,v,t,type\na,b,1,up\na,b,2,down\n"))
    assert batch(path, columns="op=type")["op"].to_list() == [ADD, REMOVE]


def test_a_measured_time_is_not_taken_for_the_clock(write):
    with pytest.raises(InputError, match="'response_time' holds no dates"):
        read(write("source,target,response_time\na,b,35\n"))
    assert read(write(f"source,target,call_time\na,b,{START}\n"))[0] == [("a", "b", START, 1)]
    with pytest.raises(InputError, match="--columns names 'tenant'"):
        read(write('{"source":"a","target":"b","time":1}'), columns="graph=tenant")


def test_a_workbook_keeps_every_digit(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "edges.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["u", "v", "t", "w"], [1, 2, 3, 1e-12], [1, 2, 4, 0.12345678901234]]):
            sheet.write_row(row, 0, cells)
    assert read(path)[0] == [("1", "2", 3, 1e-12), ("1", "2", 4, 0.12345678901234)]
