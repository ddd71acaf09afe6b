import os
import tempfile
import threading

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphtide.connectors.files import ReadOptions, formats, open_files, ordering, pipes
from graphtide.connectors.files.blocks import to_blocks
from graphtide.core.errors import InputError
from support.edges import read, save, stream

TABLE = stream()


@pytest.fixture
def spills(monkeypatch):
    """Little memory, and the temporary files that this leads to."""
    made, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(formats, "BLOCK_BYTES", 10_000)
    monkeypatch.setattr(ordering, "ROWS_IN_MEMORY", 2048)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: made.append(make(**options)) or made[-1])
    return made


@pytest.mark.parametrize("way", ["newest first", "shuffled"])
def test_a_file_larger_than_memory_is_sorted_in_pieces(way, spills, tmp_path):
    path = save(TABLE, way, tmp_path / "edges.csv")
    with open_files([path]) as source:
        chunks = list(source.chunks())
    written = pl.read_csv(path, schema=TABLE.schema).sort("time", maintain_order=True)
    assert pl.concat(chunk.edges for chunk in chunks)["source", "target"].equals(written["source", "target"])
    assert max(chunk.edges.height for chunk in chunks) < TABLE.height / 3
    assert [file.closed for file in spills] == [True]
    assert (chunks[-1].position, chunks[-1].done) == (TABLE.height, 1)


def test_a_nearly_sorted_file_needs_no_temporary_file(spills, tmp_path):
    jittered = TABLE.sort(pl.int_range(pl.len()) + pl.int_range(pl.len()).shuffle(0) % 700)
    rows, _ = read(save(jittered, "csv", tmp_path / "edges.csv"))
    assert ([row[2] for row in rows], spills) == (TABLE["time"].to_list(), [])


@pytest.mark.parametrize("way", ["csv", "shuffled"])
def test_reading_resumes_after_any_chunk(way, spills, tmp_path):
    path = save(TABLE[:5000], way, tmp_path / "edges.csv")
    path.write_text(path.read_text().replace("\nn9,n1", "\n,n1"))
    with open_files([path]) as source:
        chunks = list(source.chunks())
        assert sum(len(chunk.rejects) for chunk in chunks) > 10
        for at, chunk in enumerate(chunks):
            rest = [(later.edges.rows(), later.rejects) for later in source.chunks(chunk.position)]
            assert rest == [(later.edges.rows(), later.rejects) for later in chunks[at + 1 :]]


def test_a_file_of_several_graphs_comes_in_larger_chunks_and_resumes_after_any(spills, tmp_path, monkeypatch):
    monkeypatch.setattr("graphtide.connectors.files.source.MIXED_ROWS", 2000)
    path = save(TABLE.with_columns(graph="target"), "csv", tmp_path / "edges.csv")
    path.write_text(path.read_text().replace("\nn9,n1", "\n,n1"))
    with open_files([path]) as source:
        chunks = list(source.chunks())
        assert {chunk.edges.height // 1000 for chunk in chunks[:-1]} == {2}
        assert sum(chunk.edges.height + len(chunk.rejects) for chunk in chunks) == chunks[-1].position == TABLE.height
        for at, chunk in enumerate(chunks):
            rest = [(later.edges.rows(), later.rejects) for later in source.chunks(chunk.position)]
            assert rest == [(later.edges.rows(), later.rejects) for later in chunks[at + 1 :]]


def test_the_fingerprint_follows_content_and_options_but_not_the_name(tmp_path):
    def fingerprint(table, name, **options):
        with open_files([save(table, "csv", tmp_path / name)], ReadOptions(**options)) as source:
            return source.fingerprint

    same = fingerprint(TABLE, "a")
    assert fingerprint(TABLE, "b") == same
    assert same not in (fingerprint(TABLE[1:], "a"), fingerprint(TABLE, "a", time_format="ms"))


def test_rows_added_after_opening_are_left_for_the_next_run(tmp_path):
    with open_files([path := save(TABLE, "csv", tmp_path / "edges.csv")]) as source:
        path.write_text(path.read_text() + "a,b,5,1\n")
        assert sum(chunk.edges.height for chunk in source.chunks()) == TABLE.height


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([b"a", b"\r", b"\n", b'"', b"\xc3\xa9"]), min_size=1), st.data())
def test_blocks_hold_the_same_lines_however_the_bytes_arrive(characters, data):
    text = b"".join(characters)
    cuts = sorted(data.draw(st.sets(st.integers(1, len(text)))) | {len(text)})
    blocks = list(to_blocks(iter(text[a:b] for a, b in zip([0, *cuts], cuts, strict=False)), None))
    numbered = [(block.line + at, line) for block in blocks for at, line in enumerate(block.lines())]
    assert numbered == list(enumerate(text.splitlines(), 1))


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    return tmp_path / "pipe"


@pytest.mark.parametrize("way", ["shuffled", "gzip", "parquet", "xlsx"])
def test_a_piped_file_is_read_like_any_other(way, fifo, tmp_path):
    content = save(TABLE, way, tmp_path / "edges").read_bytes()
    threading.Thread(target=fifo.write_bytes, args=(content,), daemon=True).start()
    rows, rejects = read(fifo)
    assert ([row[2] for row in rows], rejects) == (TABLE["time"].to_list(), [])


def test_a_live_pipe_is_read_as_it_arrives(fifo, monkeypatch):
    monkeypatch.setattr(pipes, "GRACE", 0.05)
    monkeypatch.setattr(pipes, "PAUSE", 0.02)
    with os.fdopen(os.open(fifo, os.O_RDWR), "wb", buffering=0) as writer:
        writer.write(b"from,to,time\n")
        with open_files([fifo]) as source:
            chunks = source.chunks()
            assert source.live
            assert next(chunks).edges.is_empty()
            writer.write(b"a,b,2\nc,d,")
            assert next(chunk for chunk in chunks if chunk.edges.height).edges["source"].to_list() == ["a"]
            writer.write(b"1\ne,f,never\ng,h,3")
            chunk = next(chunk for chunk in chunks if chunk.edges.height)
            assert (chunk.edges["source"].to_list(), chunk.rejects[0].where) == (["c"], f"{fifo}:4")
            with pytest.raises(InputError, match="--window"):
                source.choose_grid(None, None)
            writer.close()
            assert [name for chunk in chunks for name in chunk.edges["source"]] == ["g"]
