"""`graphtide run` on files."""

import csv
import gzip
import json
import os
import signal
import subprocess
import sys

import jsonschema
import polars as pl
import pytest

from graphtide.cli.main import main
from graphtide.connectors.simulation import batches
from graphtide.core.generators.planted import Change, Plan
from graphtide.core.generators.planted.rings import Ring
from graphtide.stream.progress import as_json_lines
from support import needs
from support.broker import wait_until
from support.service import COMMAND, by_graph, stream, undisturbed


@pytest.fixture(scope="module")
def edges():
    return stream(40)


@pytest.fixture
def path(edges, tmp_path):
    return write(edges, tmp_path / "edges.jsonl")


def write(edges, path):
    path.write_text("\n".join(as_json_lines(edges)) + "\n")
    return path


@pytest.fixture
def run(capsys):
    def call(*arguments, status=0):
        assert main(["run", *map(str, arguments)]) == status
        out, call.err = capsys.readouterr()
        if status:
            assert call.err.splitlines()[-1].startswith("graphtide: ")
        return by_graph(map(json.loads, out.splitlines()))

    return call


def test_events_go_to_standard_output_and_the_rest_to_standard_error(run, path, edges):
    events = run(path, "--window=1h", "--seed=n1", "--seed-set=ring=n2,n3", "--sensitivity=1.5", "--min-size=6")
    seeds = {"n1": ["n1"], "ring": ["n2", "n3"]}
    assert events == undisturbed(edges, flush=True, seeds=seeds, sensitivity=1.5, min_size=6)
    assert f"{edges.height:,} accepted" in run.err


def test_a_window_is_chosen_if_none_is_given(run, path):
    chosen = run(path)
    assert chosen == run(path, "--window", run.err.split("Using --window ")[1].split(":")[0])


def test_the_command_line_beats_variables_which_beat_the_config_file(run, path, edges, tmp_path, monkeypatch):
    config = tmp_path / "config.toml"
    config.write_text(
        f"input = '{path}'\nwindow = '3h'\nmin-size = 50\nseeds = [7, 'n9']\norigin = 2024-01-01T01:00:00\n"
        "[seed-set]\nring = ['n2', 'n3']\n",
        encoding="utf-8-sig",
    )
    monkeypatch.setenv("GRAPHTIDE_CONFIG", str(config))
    monkeypatch.setenv("GRAPHTIDE_WINDOW", "4h")
    monkeypatch.setenv("GRAPHTIDE_MIN_SIZE", "6")
    monkeypatch.setenv("GRAPHTIDE_SENSITIVTY", "3")
    seeds = {"7": ["7"], "n9": ["n9"], "ring": ["n2", "n3"]}
    assert run("--window=2h") == undisturbed(edges, "2h", True, seeds=seeds, min_size=6, origin="2024-01-01T01:00")
    assert "did you mean GRAPHTIDE_SENSITIVITY" in run.err


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--window=soon"], "cannot read 'soon'"),
        (["--memory=1"], "memory must be"),
        (["--resolution=0"], "resolution must be"),
        (["--min-size=many"], "--min-size"),
        (["--only-seeds"], "at least one seed"),
        (["--seed-set=ring"], "NAME=a,b,c"),
        (["--seed=a", "--seed-set=a=b,c"], "same name"),
        (["--window=1s", "--lateness=1d"], "1,000 windows"),
        (["--config=absent.toml"], "absent.toml"),
        (["--config=typo.toml"], "did you mean window"),
        (["--out=edges.jsonl"], "would overwrite an input"),
        (["--out=a.csv", "--memberships=./a.csv"], "would overwrite --out"),
        (["--report=absent/report.html"], "no such folder"),
        (["--memberships=who.xlsx"], ".parquet"),
        (["--state=edges.jsonl"], "cannot keep state"),
        (["--out=kafka://localhost"], "kafka://HOST:PORT/TOPIC"),
        (["--out=kafka://me:hunter2@localhost/t"], "no credentials"),
        (["--out=kafka://localhost/t", "--kafka=sasl_plain_password=hunter2"], "GRAPHTIDE_KAFKA_SASL_PLAIN_PASSWORD"),
        (["--out=kafka://localhost/t", "--kafka=acks=0"], "sets the Kafka setting acks itself"),
        (["--out=kafka://localhost/t", "--kafka=linger=1"], "did you mean linger_ms"),
    ],
)
def test_a_wrong_call_gets_one_line(run, path, monkeypatch, options, complaint):
    monkeypatch.chdir(path.parent)
    (path.parent / "typo.toml").write_text("windw = '1h'")
    before = path.read_bytes()
    run(path, *options, status=2)
    assert complaint in run.err.splitlines()[-1]
    assert "hunter2" not in run.err
    assert path.read_bytes() == before


def test_memberships_agree_in_every_format_and_csv_defuses_formulas(run, edges, tmp_path):
    awkward = {"n0": "=1+1", "n1": "-2", "n2": "@home", "n3": 'a,"b"\nc', "n4": "007", "n5": "NA", "n6": "+x"}
    path = write(edges.with_columns(pl.col("source", "target").replace(awkward)), tmp_path / "edges.jsonl")
    for name in ("who.csv.gz", "who.jsonl", "who.parquet"):
        run(path, "--window=1h", "--seed=n9", "--memberships", tmp_path / name)
    assert sorted(file.name for file in tmp_path.glob("who*")) == ["who.csv.gz", "who.jsonl", "who.parquet"]
    exact = pl.read_ndjson(tmp_path / "who.jsonl")
    assert set(awkward.values()) <= set(exact["node"])
    assert exact["window_start"].n_unique() == 40
    assert "seed:n9" in exact["community"]
    stamp = pl.col("window_start").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    assert pl.read_parquet(tmp_path / "who.parquet").with_columns(stamp).equals(exact)
    with gzip.open(tmp_path / "who.csv.gz", "rt", newline="") as file:
        header, *rows = map(tuple, csv.reader(file))
    assert header == ("graph", "window_start", "node", "community")
    defused = {name: f"'{name}" for name in ("=1+1", "-2", "@home", "+x")}
    assert rows == exact.with_columns(pl.col("node").replace(defused)).rows()


def test_state_carries_on_into_the_next_file(run, edges, tmp_path):
    cut = edges["time"].search_sorted(edges["time"].min() // 3_600_000_000 * 3_600_000_000 + 20 * 3_600_000_000)
    first, second = write(edges[:cut], tmp_path / "1.jsonl"), write(edges[cut:], tmp_path / "2.jsonl")
    out, members = tmp_path / "events.jsonl", tmp_path / "who.parquet"
    options = ["--state", tmp_path / "state", "--out", out, "--memberships", members]
    run(first, "--window=1h", *options)
    run(second, "--window=2h", *options, status=2)
    assert "built with window 1h, not 2h" in run.err
    for _ in range(2):
        run(second, *options)
        assert by_graph(map(json.loads, out.read_text().splitlines())) == undisturbed(edges, flush=True)
        assert pl.read_parquet(members)["window_start"].n_unique() == 40
    assert "all of this input already" in run.err

    out.write_text("something else")
    run(second, *options, status=2)
    assert "not the file that the checkpoint was written with" in run.err
    assert out.read_text() == "something else"


def test_a_damaged_checkpoint_falls_back_to_the_one_before(run, path, edges, tmp_path):
    later = write(edges.with_columns(pl.col("time") + 40 * 3_600_000_000), tmp_path / "later.jsonl")
    options = ["--window=1h", "--state", tmp_path / "state", "--out", tmp_path / "events.jsonl"]
    run(path, *options)
    run(later, *options)
    expected = (tmp_path / "events.jsonl").read_bytes()
    max((tmp_path / "state").rglob("*.checkpoint")).write_bytes(b"torn")
    run(later, *options)
    assert "is damaged: going back to 0" in run.err
    assert (tmp_path / "events.jsonl").read_bytes() == expected
    for checkpoint in (tmp_path / "state").rglob("*.checkpoint"):
        checkpoint.write_bytes(checkpoint.read_bytes()[:-1])
    run(later, *options, status=2)
    assert "every checkpoint" in run.err


def test_state_can_live_in_an_fsspec_store(run, path):
    assert run(path, "--window=1h", "--state=memory://bucket/tracker")
    assert not run(path, "--window=1h", "--state=memory://bucket/tracker")


def test_state_may_be_under_the_home_folder(run, path, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    run(path, "--window=1h", "--state=~/st")
    assert list((tmp_path / "st").rglob("*.checkpoint"))


def test_an_operator_drops_one_graph_and_the_other_goes_on(run, edges, tmp_path, capsys):
    both = pl.concat([edges.with_columns(graph=pl.lit(name)) for name in "xy"])
    early = pl.col("time") < (edges["time"].min() // 3_600_000_000 + 20) * 3_600_000_000
    state = ["--state", str(tmp_path / "state")]
    first = run(write(both.filter(early), tmp_path / "1.jsonl"), "--window=1h", *state)
    for words, complaint in [
        (["drop", "z"], "no graph 'z'"),
        (["resume", "x"], "not suspended"),
        (["drop"], "name the"),
    ]:
        assert main(["graph", *words, *state]) == 2
        assert complaint in capsys.readouterr().err
    assert main(["graph", "drop", "x", *state]) == 0
    capsys.readouterr()
    second = run(write(both.remove(early), tmp_path / "2.jsonl"), *state)
    assert ("x" in second, first["y"] + second["y"]) == (False, undisturbed(both, flush=True)["y"])
    assert main(["graph", "list", *state]) == 0
    assert capsys.readouterr().out.startswith("x\tdropped: by an operator\ny\ttracked")


def test_a_run_that_sets_most_records_aside_does_not_succeed(run, path):
    path.write_text(path.read_text() + '{"source":"a","target":"b","time":"soon"}\n' * 100_000)
    run(path, "--window=1h", status=2)
    assert "100,000 of " in run.err.splitlines()[-1]


def test_logs_can_be_json(path, capsys):
    path.write_text(path.read_text() + "{\n")
    assert main(["run", str(path), "--window=1h", "--log-format=json"]) == 0
    assert main(["run", "absent.csv", "--log-format=json"]) == 2
    *_, reject, summary, error = map(json.loads, capsys.readouterr().err.splitlines())
    assert (reject["kind"], summary["rejected"], error["level"]) == ("syntax", 1, "error")


def test_a_report_is_written(run, path, tmp_path):
    run(path, "--window=1h", "--report", tmp_path / "report.html")
    assert "edges.jsonl" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_published_schema_is_current_and_holds_every_event(run, tmp_path, capsys):
    published = json.loads((needs.CHECKOUT / "docs" / "events.schema.json").read_text())
    assert main(["schema"]) == 0
    assert json.loads(capsys.readouterr().out) == published, "run: graphtide schema > docs/events.schema.json"
    jsonschema.Draft202012Validator.check_schema(published)
    validator = jsonschema.Draft202012Validator(published)
    plans = [
        Plan(windows=130, change_every=12),
        Plan(windows=70, changes=(Change(15, "merge", 12), Change(45, "split", 12))),
        Plan(windows=60, rings=(Ring(20, size=12, length=12, chance=0.4),)),
    ]
    parts = [pl.concat(batches(plan)).with_columns(graph=pl.lit(str(index))) for index, plan in enumerate(plans)]
    graphs = run(write(pl.concat(parts), tmp_path / "edges.jsonl"), "--window=1h", "--seed=n1", "--seed=nobody")
    events = [event for graph in graphs.values() for event in graph]
    for event in events:
        validator.validate(event)
    kinds = {
        kind for shape in published["$defs"].values() for kind in shape["properties"].get("type", {}).get("enum", [])
    }
    assert {event["type"] for event in events} == kinds
    assert not validator.is_valid(events[0] | {"time": 0})


def test_the_hash_seed_changes_nothing_and_head_ends_a_run_quietly(path, edges):
    for seed in "12":
        command = [*COMMAND, path, "--window=1h", "--seed=n1", "--seed=n2"]
        done = subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True, check=True)
        assert by_graph(map(json.loads, done.stdout.splitlines())) == undisturbed(edges, flush=True, seeds=["n1", "n2"])
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_live_pipe_is_tracked_as_it_comes_and_sigterm_ends_it(path, edges, tmp_path):
    out, letters = tmp_path / "events.jsonl", tmp_path / "letters.jsonl"
    command = [*COMMAND, "-", "--window=1h", "--out", out, "--dead-letters", letters]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(path.read_bytes())
        process.stdin.flush()
        wait_until(lambda: out.exists() and out.stat().st_size)
        process.stdin.write(path.read_bytes().splitlines(keepends=True)[0].replace(b"2024-", b"2023-"))
        process.stdin.flush()
        wait_until(lambda: letters.stat().st_size)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
    assert json.loads(letters.read_text())["kind"] == "late"
    assert by_graph(map(json.loads, out.read_text().splitlines())) == undisturbed(edges, flush=True)


def test_a_plain_run_imports_nothing_that_it_does_not_use(path):
    script = "import sys; from graphtide.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "run", path, "--window=1h", "--out=/dev/null"]
    modules = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert not modules & {"fsspec", "kafka", "networkx", "pandas", "plotly", "prometheus_client", "rich"}
    again = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "scipy.linalg" not in again  # which numba's compiler brings


def test_the_engine_is_not_imported_before_the_files_are_looked_over():
    script = "import sys, graphtide.cli.run_start; print(*sys.modules)"
    assert "numba" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_the_first_run_says_that_it_is_compiling(path, tmp_path):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "empty")}
    with subprocess.Popen([*COMMAND, path, "--window=1h"], env=variables, stderr=subprocess.PIPE, text=True) as process:
        assert "compiling" in process.stderr.readline()
        process.kill()
