"""The quick decoder either declines or agrees with the general one."""

import json
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphtide.connectors import uniform as uniform_module
from graphtide.connectors.files import formats
from graphtide.connectors.reading.rows import convert
from graphtide.connectors.records import ReadOptions, json_rows
from graphtide.connectors.uniform import read_uniform
from support.edges import dated, read, stream

WRITTEN = 1_767_225_600_000_000
LINES = [
    b'{"source":"a","target":"b","time":"2024-02-29T23:59:59.123456789Z","weight":1.5,"graph":"g"}',
    b'{"source": 7, "target": -12, "time": 1767225600, "weight": 2, "op": "remove", "note": "x"}',
    '{"from":" é#,","to":"NA","timestamp":1767225600.25}'.encode(),
    b'{"source":"a","target":"b","time":1.7095E9,"weight":1e-05,"size":2E+3}',
    b'{"source":"007","target":"b"}',
    b'{"source":"a","target":"b","time":"2024-01-01 10:00:00+02:00"}\r',
    b'{"time":1767225600000000000,"source":"a","target":"b","weight":"3"}',
]


class Fates(NamedTuple):
    rows: list
    record: list
    rejects: list


def fates(rows, record, options):
    edges, kept, rejects = convert(rows, options, record + WRITTEN)
    return Fates(edges.rows(), record[kept].tolist(), [(reject.where, reject.kind) for reject in rejects])


def quick(payloads, options=ReadOptions()):  # noqa: B008
    sizes = np.array([len(payload) for payload in payloads])
    uniform = read_uniform(
        b"".join(payloads),
        sizes.cumsum() - sizes,
        sizes.cumsum(),
        options,
        lambda record: lambda row: (str(record[row]), "?"),
    )
    if uniform is None:
        return None
    found, general = (fates(*rows, options) for rows in (uniform, json_rows(payloads, str, options)))
    assert found == general
    return found


@pytest.mark.parametrize("line", LINES)
def test_ordinary_records_take_the_quick_way(line):
    assert quick([line, line + b"\n" + line + b"\n"], ReadOptions(timezone="Asia/Tokyo")).record == [0, 1, 1]
    assert quick([line, b""]) is None


@pytest.mark.parametrize("line", LINES)
def test_no_damage_to_a_record_makes_them_disagree(line):
    luck = np.random.default_rng(0)
    bytes_to_try = [b"", *(bytes([byte]) for byte in b'"\\0139+-.eEZ \t\n,}\xff\x00'), b"\xef\xbb\xbf", b"\\n"]
    taken = 0
    for _ in range(400):
        place, new = luck.integers(len(line)), bytes_to_try[luck.integers(len(bytes_to_try))]
        damaged = line[:place] + new + line[place + luck.integers(2) :]
        taken += sum(quick(payloads) is not None for payloads in ([line, damaged], [damaged, line], [damaged]))
    assert taken > 50


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.datetimes(datetime(1970, 1, 1), datetime(2200, 1, 1)), st.floats(1e-30, 1e12))
def test_times_and_weights_are_read_exactly(moment, weight):
    line = json.dumps({"source": "a", "target": "b", "time": f"{moment.isoformat()}Z", "weight": weight})
    assert quick([line.encode()]).rows[0][3] == weight


NUMBERS = st.from_regex(r"-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,20})?([eE][-+]?[0-9]{1,3})?", fullmatch=True)
TEXTS = st.one_of(st.text(max_size=4), NUMBERS, st.sampled_from(["add", "2024-02-29T23:59:59Z", "10:30", "0:01:30"]))
KINDS = [NUMBERS, st.integers(-(2**64), 2**64).map(str), TEXTS.map(lambda text: json.dumps(text, ensure_ascii=False))]
KEYS = ["time", "weight", "graph", "op", "action", "end", "duration", "date", "timestamp", "note"]


@st.composite
def alike_objects(draw):
    """Each key keeps one kind of value, in any spelling that JSON allows."""
    keys = draw(st.permutations(["source", "target", *draw(st.lists(st.sampled_from(KEYS), max_size=4, unique=True))]))
    kinds = {key: draw(st.sampled_from(KINDS)) for key in keys}
    pairs = [[f'"{key}":{draw(kind)}' for key, kind in kinds.items()] for _ in range(draw(st.integers(1, 3)))]
    return [("{" + ",".join(each) + "}").encode() for each in pairs]


@settings(max_examples=300)
@given(alike_objects())
def test_any_objects_are_read_as_msgspec_reads_them(payloads):
    quick(payloads)


@pytest.mark.parametrize("pattern", [None, "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M"])
def test_a_file_reads_the_same_whichever_blocks_take_the_quick_way(pattern, tmp_path, monkeypatch):
    table = stream().with_columns(source=pl.col("source").replace("n9", ""))
    lines = (dated(table, pattern) if pattern else table).write_ndjson().splitlines()
    lines[3000], lines[7000], lines[9000] = "", lines[7000].replace('"n', '"\\u006e'), "{oops"
    (path := tmp_path / "edges.jsonl").write_text("\n".join(lines), encoding="utf-8")
    monkeypatch.setattr(formats, "BLOCK_BYTES", 50_000)
    found, read_uniform = [], uniform_module.read_uniform
    monkeypatch.setattr(uniform_module, "read_uniform", lambda *given: found.append(read_uniform(*given)) or found[-1])
    quickly = read(path)
    assert {each is None for each in found} == {True, False}
    assert {reject.kind for reject in quickly[1]} == {"node", "syntax"}
    monkeypatch.setattr(uniform_module, "read_uniform", lambda *given: None)
    assert quickly == read(path)
