import json
import time

import polars as pl
import pytest

from graphtide.cli.main import main
from graphtide.connectors import simulation
from graphtide.core.generators.planted import Plan
from support.broker import shared_broker

SMALL = ["--nodes=200", "--communities=5", "--windows=16"]


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize(("name", "options"), [("e.csv", []), ("e.jsonl.gz", ["--ties=lasting"])])
def test_run_finds_what_the_truth_file_says_was_planted(tmp_path, capfd, name, options):
    edges, truth = str(tmp_path / name), tmp_path / "truth.jsonl"
    assert main(["simulate", *SMALL, *options, "--change=10:merge", "--out", edges, f"--truth={truth}"]) == 0
    planted = lines(truth.read_text())
    assert [len(window["communities"]) for window in planted] == [5] * 10 + [4] * 6
    (changed,) = (window for window in planted if window["phase_change"])
    assert changed["transition"]["type"] == "merge"

    assert main(["run", edges, "--window=1h"]) == 0
    (merge,) = (event for event in lines(capfd.readouterr().out) if event["type"] == "community.merge")
    assert merge["window_start"] == changed["window_start"]
    assert set(merge["members"]) <= set(changed["communities"][str(changed["transition"]["communities"][0])])


def test_standard_output_depends_on_the_seed_alone(capfd):
    def output(seed):
        assert main(["simulate", *SMALL, "--graphs=2", "--start=2030-05-01", f"--random-seed={seed}"]) == 0
        return capfd.readouterr().out

    assert output(1) == output(1) != output(2)
    table = pl.read_csv(output(1).encode(), try_parse_dates=True)
    assert table["time"].is_sorted()
    assert str(table["time"].dt.date().unique().item()) == "2030-05-01"
    assert table.group_by("graph").len()["len"].n_unique() == 2


def test_a_model_from_the_papers_has_its_truth_too(tmp_path):
    edges, truth = tmp_path / "e.csv", tmp_path / "truth.jsonl"
    assert main(["simulate", "--model=merge-split", f"--out={edges}", f"--truth={truth}"]) == 0
    planted = lines(truth.read_text())
    assert any(window["phase_change"] for window in planted)
    assert pl.read_csv(edges)["time"].str.slice(0, 13).n_unique() == len(planted)


def test_a_topic_gets_every_event():
    broker = shared_broker()
    topic = broker.topic(3)
    assert main(["simulate", "--nodes=100", "--windows=2", "--out", broker.address(topic)]) == 0
    with broker.reader(topic) as reader:
        sent = sorted((edge["source"], edge["target"]) for edge in reader.values())
    planted = pl.concat(simulation.batches(Plan(nodes=100, windows=2, change_every=12)))
    assert sent == sorted(planted.select("source", "target").rows())


def test_a_paced_stream_is_whole_and_never_early():
    whole = list(simulation.batches(Plan(nodes=100, windows=2), start=time.time_ns() // 1000, window=400_000))
    parts = []
    for part in simulation.paced(whole):
        assert part["time"].max() <= time.time_ns() // 1000
        parts.append(part)
    assert pl.concat(parts).equals(pl.concat(whole))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--change=merge", "20:merge"),
        ("--change=5:merge --change-every=3", "not both"),
        ("--change=70:merge", "after the last window"),
        ("--mixing=3", "mixing must be"),
        ("--graphs=0", "--graphs"),
        ("--model=sbm --nodes=5", "is fixed"),
        ("--out=edges.xlsx", "--format"),
        ("--window=1mo", "fixed length"),
        ("--out=same.csv --truth=same.csv", "same.csv"),
    ],
)
def test_a_wrong_call_gets_one_line(options, message, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["simulate", *options.split()]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line


def test_a_planted_ring_is_in_the_truth_and_in_the_stream(tmp_path):
    edges, truth = tmp_path / "edges.csv", tmp_path / "truth.jsonl"
    assert main(["simulate", *SMALL, "--ring=3:cycle:5:2:1", f"--out={edges}", f"--truth={truth}"]) == 0
    planted = [window["rings"] for window in lines(truth.read_text())]
    assert [place for place, rings in enumerate(planted) if rings] == [3, 4]
    members, pairs = planted[3][0]["members"], pl.read_csv(edges).select("source", "target").rows()
    assert all(pairs.count((members[place - 1], members[place])) >= 2 for place in range(5))


@pytest.mark.parametrize("ring", ["soon", "3:square", "3:cycle:2", "99:cycle", "3:cycle:5:2:1:1"])
def test_an_impossible_ring_is_refused(ring, capfd):
    assert main(["simulate", *SMALL, f"--ring={ring}"]) == 2
    assert "ring" in capfd.readouterr().err
