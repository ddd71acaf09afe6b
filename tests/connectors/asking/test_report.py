import base64
import gzip
import json
import re

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from graphtide.connectors import report as module
from graphtide.connectors import simulation
from graphtide.connectors.answers import timeline
from graphtide.connectors.report import Report, collection, title_of
from graphtide.core.generators.planted import Change, Plan
from graphtide.stream.journal import Limits
from graphtide.stream.tracker import Tracker

MERGE = Plan(nodes=120, communities=4, windows=14, changes=(Change(6, "merge"),))


def outcomes_of(plan, window="1h", batches=None, **options):
    tracker = Tracker(window, **options)
    found = [each for batch in batches or simulation.batches(plan) for each in tracker.feed(batch).outcomes]
    return found + tracker.finish().outcomes


def report_of(outcomes):
    report = Report("A test")
    for outcome in outcomes:
        report.add(outcome)
    return report


def contents(report):
    return json.loads(gzip.decompress(base64.b64decode(re.search('application/gzip">(.*?)<', report.html())[1])))


def test_bands_have_the_sizes_of_the_memberships_and_a_merge_has_a_ribbon(monkeypatch):
    outcomes = outcomes_of(MERGE)
    drawn = report_of(outcomes).answers("default").timeline
    for outcome in outcomes:
        sizes = {
            band.community: size
            for band in drawn.bands
            for time, size in zip(band.times, band.sizes, strict=True)
            if time.timestamp() * 1e6 <= outcome.start
        }
        assert {name: size for name, size in sizes.items() if size} == dict(outcome.communities()[:, :2].rows())
    (merge,) = (event for outcome in outcomes for event in outcome.events if event.type == "community.merge")
    assert (drawn.ribbons[0].source, drawn.ribbons[0].target) == (*merge.absorbed, merge.community)

    changes = [event for outcome in outcomes for event in outcome.events if event.type == "phase.change"]
    assert [level.start for level in drawn.levels if level.reported] == [event.window_start for event in changes] != []

    monkeypatch.setattr(timeline, "BANDS", 2)
    monkeypatch.setattr(timeline, "QUIET_BANDS", 0)
    crowded = report_of(outcomes).answers("default").timeline
    assert ({band.community for band in crowded.bands}, crowded.left_out) == ({*merge.absorbed, merge.community}, 2)


def test_windows_that_a_worker_goes_through_again_count_once():
    outcomes = outcomes_of(MERGE)
    assert contents(report_of(outcomes[:9] + outcomes[5:])) == contents(report_of(outcomes))


def test_what_is_kept_of_a_long_run_is_bounded(monkeypatch):
    monkeypatch.setattr(collection, "LIMITS", Limits(events=16, moves=200, readings=16))
    monkeypatch.setattr(collection, "MOST_SPANS", 16)
    outcomes = outcomes_of(Plan(nodes=120, communities=4, windows=100, change_every=8, turnover=0.03))
    answers = report_of(outcomes).answers("default")
    assert max(len(answers.view.spans), len(answers.timeline.levels)) <= 16 and answers.graph().events_kept <= 20
    strongest = max(each.figures.strength / each.figures.threshold for each in outcomes[50:])
    assert max(level.strength for level in answers.timeline.levels) >= round(strongest, 3)


def test_seeds_have_rows_of_their_own():
    def rows(**options):
        return {
            band.community: band.row
            for band in report_of(outcomes_of(MERGE, **options)).answers("default").timeline.bands
        }

    assert rows(seeds=["n1"]) == rows() | {"seed:n1": 4}
    assert rows(seeds=["n1"], only_seeds=True) == {"seed:n1": 0}


def test_graphs_past_the_limit_are_left_out_and_the_page_says_so(monkeypatch):
    monkeypatch.setattr(module, "MOST_GRAPHS", 2)
    report = report_of(outcomes_of(MERGE, batches=[pl.concat(simulation.batches(MERGE, graphs=3))]))
    assert "Only the first 2 graphs" in report.html() and len(contents(report)) == 2
    assert title_of(["data/mail/edges.csv.gz", "more.csv"]) == "mail/edges.csv.gz and 1 more"


@settings(max_examples=10, deadline=None, derandomize=True)
@given(
    plan=st.builds(
        Plan,
        nodes=st.just(80),
        communities=st.just(4),
        windows=st.integers(1, 25),
        change_every=st.integers(1, 4),
        degree=st.sampled_from([0.3, 4, 25]),
        mixing=st.sampled_from([0, 0.3, 1]),
        ties=st.sampled_from(["fresh", "lasting"]),
        outages=st.sampled_from([0, 0.6]),
    ),
    start=st.sampled_from([0, -(10**15), simulation.START]),
    window=st.sampled_from([("1s", 10**6), ("30d", 30 * 86_400 * 10**6)]),
)
def test_whatever_the_tracker_finds_has_a_case_that_agrees_with_its_event(plan, start, window):
    batches = simulation.batches(plan, start=start, window=window[1])
    outcomes = outcomes_of(plan, window[0], batches, seeds=["n1", "absent"])
    graphs = contents(report_of(outcomes))
    assert sum(len(graph["events"]) for graph in graphs) == sum(len(each.events) for each in outcomes)
    for case in (case for graph in graphs for case in graph["events"].values()):
        event = case["event"]
        if event["type"].startswith("community.") and event["type"] != "community.death":
            assert case["parties"][0]["size_after"] == event["size"]
        if event["type"] in ("community.growth", "community.contraction"):
            assert (case["parties"][0]["joined"], case["parties"][0]["left"]) == (
                event["joined_count"],
                event["left_count"],
            )
