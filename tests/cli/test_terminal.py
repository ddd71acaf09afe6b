import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from support.edges import save, stream

RUN = [sys.executable, "-m", "graphtide", "run"]
TABLE = stream()


@pytest.fixture
def edges(tmp_path):
    path = save(TABLE, "csv", tmp_path / "edges.csv")
    path.write_text(path.read_text(encoding="utf-8").replace("José", "[red]\x1b[2J") + "a,b,soon,1\n" * 12)
    return str(path)


def test_a_pipe_gets_json_and_standard_error_the_account(edges):
    done = subprocess.run([*RUN, edges], capture_output=True, text=True, check=True)
    assert "community.merge" in {json.loads(line)["type"] for line in done.stdout.splitlines()}
    assert "Using --window " in done.stderr
    assert f"{edges}:12002: set aside: the time" in done.stderr
    assert done.stderr.count("set aside") == 10
    assert "12,000 accepted, 0 late, 12 rejected (time: 12)" in done.stderr
    assert "3 births" in done.stderr
    assert "\x1b" not in done.stderr


def test_a_terminal_gets_sentences_and_a_bar_but_no_escape_from_a_name(edges):
    screen, terminal = pty.openpty()
    command = [*RUN, edges, "--window", "1h", "--seed", "[red]\x1b[2J", "--timezone", "Asia/Tokyo"]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while piece := os.read(screen, 1 << 16):
                shown += piece
    os.close(screen)
    assert process.returncode == 0
    for wanted in (b"2024-03-12 09:00", b"merged with", rb"around [red]\x1b[2J has", b"12,000 events", b"100%"):
        assert wanted in shown
    assert b"\x1b[2J" not in shown
    assert b'"type"' not in shown


def test_a_reader_that_leaves_causes_no_complaint(tmp_path):
    command = [*RUN, str(save(TABLE, "csv", tmp_path / "edges.csv")), "--window", "1h"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


def test_events_come_out_while_standard_input_is_still_open():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*RUN, "-", "--window", "1h"], text=True, **pipes) as process:
        process.stdin.write(TABLE[:4000].write_ndjson())
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["type"] == "community.birth"
        _, account = process.communicate(json.dumps({"source": "a", "target": "b", "time": "2023-01-01T00:00:00Z"}))
    assert "4,000 accepted, 1 late" in account


def test_an_unsorted_file_on_standard_input_loses_nothing(tmp_path):
    with save(TABLE, "newest first", tmp_path / "edges.csv").open() as file:
        done = subprocess.run([*RUN, "-"], stdin=file, capture_output=True, text=True, check=True)
    assert "12,000 accepted, 0 late, 0 rejected" in done.stderr
