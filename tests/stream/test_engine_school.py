"""Two days of contacts in a primary school (SocioPatterns; Stehlé et al. 2011), through the command line."""

import json

import polars as pl
import pytest

from graphtide.cli.main import main
from support import needs

DAYS = ["2009-10-01", "2009-10-02"]


@pytest.fixture(scope="module")
def school(tmp_path_factory):
    folder, edges = tmp_path_factory.mktemp("school"), needs.public_data("primary-school/edges.csv.gz")
    outputs = ["--out", str(folder / "events.jsonl"), "--memberships", str(folder / "who.csv")]
    assert main(["run", str(edges), "--window", "20m", "--seed", "1558", *outputs]) == 0
    events = [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]
    return events, pl.read_csv(folder / "who.csv", infer_schema=False)


def sets(table, column):
    return {name: set(nodes) for name, nodes in table.group_by(column).agg("node").iter_rows()}


def likeness(first, second):
    return 2 * len(first & second) / (len(first) + len(second))


STILL_ONE = pytest.mark.xfail(strict=True, reason="two classes that shared a break are still one community at 11:40")


@pytest.mark.parametrize("day", [pytest.param(DAYS[0], marks=STILL_ONE), DAYS[1]])
def test_the_classes_are_found_in_lessons(school, day):
    classes = sets(pl.read_csv(needs.public_data("primary-school/labels.csv.gz"), infer_schema=False), "label")
    found = sets(school[1].filter(pl.col("window_start").str.starts_with(f"{day}T11:40")), "community")
    circle = found.pop("seed:1558")
    assert len(classes) == 10
    matches = [max(likeness(pupils, members) for members in found.values()) for pupils in classes.values()]
    assert sum(matches) / len(matches) > 0.9
    assert likeness(circle, next(pupils for pupils in classes.values() if "1558" in pupils)) > 0.9


NO_SPLIT = pytest.mark.xfail(strict=True, reason="the classes come back with no split event")


@pytest.mark.parametrize("day", [DAYS[1], pytest.param(DAYS[0], marks=NO_SPLIT)])
def test_lunch_is_a_new_phase_in_which_classes_merge_and_after_which_they_split(school, day):
    def told(kind, field, first, last):
        return [event for event in school[0] if event["type"] == kind and first <= event[field][:16] <= last]

    assert len(told("phase.change", "changed_at", f"{day}T11:40", f"{day}T12:20")) == 1
    assert told("community.merge", "window_start", f"{day}T12:00", f"{day}T13:40")
    assert told("community.split", "window_start", f"{day}T13:40", f"{day}T15:00")
