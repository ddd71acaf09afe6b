"""The quick decoder either declines or agrees with the general one."""

import json
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphtide.connectors import uniform as uniform_module
from graphtide.connectors.files import formats
from graphtide.connectors.records import ReadOptions, decode
from graphtide.connectors.uniform import read_uniform
from support.edges import dated, read, stream

WRITTEN = 1_767_225_600_000_000
LINES = [
    b'{"source":"a","target":"b","time":"2024-02-29T23:59:59.123456789Z","weight":1.5,"graph":"g"}',
    b'{"source": 7, "target": -12, "time": 1767225600, "weight": 2, "op": "remove", "note": "x"}',
    '{"from":" é#,","to":"NA","timestamp":1767225600.25}'.encode(),
    b'{"source":"007","target":"b"}',
    b'{"source":"a","target":"b","time":"2024-01-01 10:00:00+02:00"}\r',
    b'{"time":1767225600000000000,"source":"a","target":"b","weight":"3"}',
]


def quick(payloads, options=ReadOptions()):  # noqa: B008
    sizes = np.array([len(payload) for payload in payloads])
    count = np.arange(len(payloads))
    uniform = read_uniform(b"".join(payloads), sizes.cumsum() - sizes, sizes.cumsum(), options)
    found = uniform and uniform.decoded(options, count + WRITTEN)
    if found is not None:
        general = decode(payloads, (count + WRITTEN).tolist(), str, options)
        assert not general.rejects
        assert found.edges.equals(general.edges)
        assert found.record.tolist() == general.record.tolist()
    return found


@pytest.mark.parametrize("line", LINES)
def test_ordinary_records_take_the_quick_way(line):
    assert quick([line, line + b"\n" + line + b"\n"], ReadOptions(timezone="Asia/Tokyo")).record.tolist() == [0, 1, 1]
    assert quick([line, b""]) is None


@pytest.mark.parametrize("line", LINES)
def test_no_damage_to_a_record_makes_them_disagree(line):
    luck = np.random.default_rng(0)
    bytes_to_try = [b"", *(bytes([byte]) for byte in b'"\\0139-.eZ \t\n,}\xff\x00'), b"\xef\xbb\xbf", b"\\n"]
    taken = 0
    for _ in range(400):
        place, new = luck.integers(len(line)), bytes_to_try[luck.integers(len(bytes_to_try))]
        damaged = line[:place] + new + line[place + luck.integers(2) :]
        taken += sum(quick(payloads) is not None for payloads in ([line, damaged], [damaged, line], [damaged]))
    assert taken > 50


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.datetimes(datetime(1970, 1, 1), datetime(2200, 1, 1)), st.floats(0.001, 1e12))
def test_times_and_weights_are_read_exactly(moment, weight):
    line = json.dumps({"source": "a", "target": "b", "time": f"{moment.isoformat()}Z", "weight": weight})
    assert quick([line.encode()]).edges["weight"][0] == weight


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
