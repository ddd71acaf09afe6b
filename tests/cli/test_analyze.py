import json

import numpy as np
import polars as pl
import pytest

from graphtide.cli.main import main
from graphtide.core.generators.block_models import weighted_block_model
from graphtide.core.generators.series import blocks
from support import needs

DAY = 86400


@pytest.fixture
def analyze(capsys, tmp_path):
    def run(table, *options, status=0):
        path = tmp_path / "edges.csv"
        table.write_csv(path) if isinstance(table, pl.DataFrame) else (path := table)
        assert main(["analyze", str(path), *options]) == status
        out, err = capsys.readouterr()
        return err if status else out if "text" in options else [json.loads(line) for line in out.splitlines()]

    return run


@pytest.fixture(scope="module")
def merging():
    """Three communities, two of which merge on 7 January 2026."""
    first, second = np.triu_indices(90, 1)
    return pl.concat(
        pl.DataFrame({"source": first, "target": second, "time": (20454 + day) * DAY, "weight": graph[first, second]})
        for day, graph in enumerate(weighted_block_model({0: blocks(30, 30, 30), 6: blocks(60, 30)}, 12))
    )


def outline(found):
    cores = [sorted(sorted(map(int, core["members"])) for core in phase["cores"]) for phase in found["phases"]]
    return [change["changed_at"] for change in found["changes"]], cores


THIRDS = [list(range(start, start + 30)) for start in (0, 30, 60)]
TRUTH = ["2026-01-07T00:00:00Z"], [THIRDS, [THIRDS[0] + THIRDS[1], THIRDS[2]]]


def test_it_needs_nothing_but_the_file(analyze, merging):
    (found,) = analyze(merging)
    assert outline(found) == TRUTH
    assert (found["changes"][0]["rank_before"], found["changes"][0]["rank_after"]) == (3, 2)
    assert found["phases"][1]["ended_at"] == "2026-01-13T00:00:00Z"
    assert found["phases"][0]["cores"][0]["polarization"] == pytest.approx([0.7 / 0.3] * 6, rel=0.1)


def test_units_order_and_repeated_rows_change_nothing(analyze, merging):
    swapped = merging.rename({"source": "target", "target": "source"}).select(merging.columns)
    table = pl.concat([merging, swapped]).with_columns(pl.col("weight") * 500).sample(fraction=1, shuffle=True, seed=0)
    assert outline(*analyze(table, "--window", "1d")) == TRUTH


def test_each_graph_is_its_own_series(analyze, merging):
    still = merging.filter(pl.col("time") < 20460 * DAY).with_columns(graph=pl.lit("a"))
    first, second = analyze(pl.concat([merging.with_columns(graph=pl.lit("b")), still]), "--window", "1d")
    assert (first["graph"], outline(first), outline(second)) == ("a", ([], [THIRDS]), TRUTH)


def test_lasting_ties_stand_until_removed(analyze):
    pairs = [(a, b) for a in range(90) for b in range(a)]
    rows = [(a, b, 20454 * DAY, "add") for a, b in pairs if a // 60 == b // 60]
    rows += [(a, b, 20460 * DAY, "remove") for a, b in pairs if b < 30 <= a < 60]
    rows += [(0, 1, day * DAY, "add") for day in range(20454, 20466)]
    (found,) = analyze(pl.DataFrame(rows, ["source", "target", "time", "op"], orient="row"), "--window", "1d")
    assert outline(found) == (TRUTH[0], TRUTH[1][::-1])


def test_text_tells_the_story_and_keeps_names_harmless(analyze, merging):
    table = merging.with_columns(pl.format("\x1b[2J{}", column).alias(column) for column in ("source", "target"))
    text = analyze(table, "--window", "1d", "--format", "text")
    assert "Change at 2026-01-07\nPhase 2, 2026-01-07 to 2026-01-13: rank 2, 2 cores, 0 outliers" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("sources", "targets", "times", "options", "cause"),
    [
        (range(6000), range(1, 6001), 0, [], "limit of 5,000: use `graphtide run`"),
        (range(900), range(1, 901), 0, [], "too sparse"),
        (0, 1, range(0, 11_000 * DAY, DAY), [], "more than 10,000 snapshots"),
        ([1, 2], [1, 2], 0, [], "two different nodes"),
        ([1, 2], [2, 3], 0, ["--alpha", "nan"], "positive number"),
    ],
)
def test_unsuitable_input_is_refused_in_one_line(analyze, sources, targets, times, options, cause):
    table = pl.DataFrame({"source": sources, "target": targets, "time": times}).with_columns(
        pl.col("time") + 20454 * DAY
    )
    last = analyze(table, "--window", "1d", *options, status=2).splitlines()[-1]
    assert last.startswith("graphtide: ")
    assert cause in last


def test_the_senate_changes_at_congress_103_or_104(analyze):
    (found,) = analyze(needs.public_data("senate/edges.csv.gz"), "--window", "2y", "--origin", "1979-01-01")
    assert [change["changed_at"][:4] for change in found["changes"]] in (["1993"], ["1995"])
    assert [len(phase["cores"]) for phase in found["phases"]] == [2, 2]
