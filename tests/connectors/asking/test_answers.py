"""The answers, held to the tables of memberships and events and to the input itself."""

import gzip
import pickle
from datetime import timedelta

import msgspec
import networkx as nx
import polars as pl
import pytest

import graphtide
from graphtide.connectors import simulation
from graphtide.connectors.answers.attributes import Attributes
from graphtide.core.generators.planted import Plan
from graphtide.stream import journal
from support.needs import CHECKOUT
from support.story import HOSTILE, OTHER_GRAPH, first, listed, story, tracked, window_of

HOUR = timedelta(hours=1)


@pytest.fixture(params=["result", "tracker", "restored", "pickled"])
def asked(request):
    if request.param in ("result", "pickled"):
        return story().result if request.param == "result" else pickle.loads(pickle.dumps(story().result))
    tracker = tracked() if request.param == "tracker" else graphtide.Tracker.restore(tracked().save())
    tracker.set_attributes(story().attributes)
    return tracker


def summed(since, until, *conditions):
    edges = story().edges.filter(pl.col("time").is_between(since, until, "left"), *conditions, graph="default")
    edges = edges.filter(pl.col("source") != pl.col("target")).group_by("source", "target")
    return {row[:2]: row[2:] for row in edges.agg(pl.len(), pl.sum("weight")).iter_rows()}


def check_ties(ties, *conditions):
    real = summed(ties.since, ties.until, *conditions)
    assert (ties.pairs, ties.count, ties.amount) == (len(real), *map(sum, zip(*real.values(), strict=True)))
    assert all(real[tie.source, tie.target] == (tie.count, tie.amount) for tie in ties.heaviest)
    assert ties.heaviest[0].count == max(real.values())[0]


def test_every_listing_has_its_members_their_dates_and_its_real_ties(asked):
    kinds = [asked.list_communities(kind, "default") for kind in ("community", "ring", "seed")]
    last = story().result.windows["window_start"].max()
    assert all(kinds)
    for summary in (each for kind in kinds for each in kind):
        found = asked.community(summary.id, "default")
        members = {each.node for each in found.members}
        assert members == listed(summary.id, last) and len(members) == found.size == summary.size
        for start in {each.joined_at for each in found.members}:
            joiners = {each.node for each in found.members if each.joined_at == start}
            assert joiners <= listed(summary.id, start) - listed(summary.id, start - HOUR)
        is_source, is_target = (pl.col(end).is_in(members) for end in ("source", "target"))
        check_ties(found.ties, is_source, is_target)
        outward = summed(found.ties.since, found.ties.until, is_source, ~is_target)
        assert sum(each.count_out for each in found.neighbours) == sum(count for count, _ in outward.values())
    assert {each.node for each in asked.community(first("ring.found").ring, "default").members} == set(story().ring)
    assert {(each.before, each.after) for each in asked.case(first("ring.found")).members} == {(None, "ring:r1")}


def test_a_node_has_its_place_its_moves_and_its_ties(asked):
    found = asked.node(f" {HOSTILE[1]}\n", "default")
    assert HOSTILE[1] in listed(found.community, found.as_of - HOUR)
    assert found.seeds == [f"seed:{HOSTILE[1]}"]
    assert found.attributes == {"team": story().attributes.filter(node=HOSTILE[1])["team"].item()}
    assert all((found.node in listed(move.community, move.window_start)) == move.joined for move in found.moves)
    check_ties(found.ties, (pl.col("source") == found.node) | (pl.col("target") == found.node))
    for ask, message in [(asked.node, "not remember a node"), (asked.community, "has no community")]:
        with pytest.raises(graphtide.InputError, match=message):
            ask("c999", "default")
    with pytest.raises(graphtide.InputError, match="choose a graph"):
        asked.node("n1")


def test_a_merge_shows_both_sides_and_stays_in_the_lineage(asked):
    merge = first("community.merge")
    case, (absorbed,) = asked.case(merge), merge.absorbed
    for community in merge.community, absorbed:
        assert {m.node for m in case.members if m.before == community} == listed(community, case.before_at - HOUR)
        assert {m.node for m in case.members if m.after == community} == listed(community, merge.window_start)
    assert [party.size_after for party in case.parties] == [merge.size, 0]
    assert [party.shared_before[0].share for party in case.parties] == [pytest.approx(1, abs=0.05)] * 2
    assert case.ties_before.until == case.ties_after.since <= merge.changed_at
    for ties in case.ties_before, case.ties_after:
        check_ties(ties, *(pl.col(end).is_in([m.node for m in case.members]) for end in ("source", "target")))
    gone = asked.community(absorbed, "default")
    assert (gone.size, gone.ended_at) == (0, merge.window_start)
    assert {each.node for each in gone.members} == listed(absorbed, merge.window_start - HOUR)
    assert list(asked.lineage("default").edges(data="kind")) == [(absorbed, merge.community, "merge")]
    assert asked.phases("default")[1].started_at == first("phase.change").changed_at


def test_a_view_holds_still_while_the_tracker_goes_on():
    tracker = tracked(until=8)
    answers = tracker._answers("default")
    expected = [tracked(until=8).community(each.id, "default") for each in answers.communities()]
    tracker.update(story().edges.filter(window_of() > 8))
    assert [answers.community(each.id) for each in answers.communities()] == expected
    assert tracker.summary("default").windows > answers.graph().windows


def test_the_journal_is_bounded_and_says_what_it_has_forgotten(monkeypatch):
    monkeypatch.setattr(journal.Limits, "of", lambda nodes: journal.Limits(events=20, moves=150, readings=16))
    monkeypatch.setattr(journal, "_PIECES", 2)
    edges = pl.concat(simulation.batches(Plan(nodes=120, communities=4, windows=70, change_every=6, turnover=0.03)))
    passing = pl.format("a{}", pl.int_range(pl.len()))  # loops, whose names are soon dropped
    edges = pl.concat([edges, edges.gather_every(50).with_columns(source=passing, target=passing)]).sort("time")
    tracker, whole = graphtide.Tracker("1h"), graphtide.track(edges, "1h")
    tracker.update(edges)
    tracker.flush()
    kept = tracker.graphs["default"].engine.view.journal
    assert len(kept.records) <= 25 < len(whole.event_objects) and len(kept.readings) <= 16 and kept.moves().height < 500
    assert tracker.summary().event_counts == dict(whole.events["type"].value_counts().rows())
    for each in tracker.list_communities():
        assert tracker.community(each.id).members == whole.community(each.id).members
    assert len({span.numbering for span in whole._answers(None).view.spans}) > 1  # names were dropped on the way
    found = whole.community(whole.list_communities()[0].id)
    members = [each.node for each in found.members]
    placed = whole.memberships.filter(pl.col("community").str.starts_with("c"), step=69)["node"].to_list()
    outward = whole.ties(found.ties.since).filter(pl.col("source").is_in(members), ~pl.col("target").is_in(members))
    to_none = outward.filter(~pl.col("target").is_in(placed))["count"].sum()
    assert [each.count_out for each in found.neighbours if each.community is None] == [to_none]
    cases = [tracker.case(entry.event) for entry in tracker.list_events("community")]
    recent = [case for case in cases if case.members is not None]
    assert 0 < len(recent) < len(cases) and recent == cases[: len(recent)]
    for case in recent:
        assert [each.size_after for each in case.parties] == [
            each.size_after for each in whole.case(case.event).parties
        ]


def test_state_from_format_1_does_not_make_up_dates_or_ties():
    stored = (CHECKOUT / "tests/stream/stored/format-1-trackers/pooled.msgpack.gz").read_bytes()
    tracker = graphtide.Tracker.restore(gzip.decompress(stored))
    found = tracker.community(tracker.list_communities()[0].id)
    assert {each.joined_at for each in found.members} == {None}
    assert (found.born_at, found.ties, found.as_of) == (None, None, None)
    tracker.flush()
    assert None in {each.joined_at for each in tracker.community(found.id).members}


def test_ties_over_a_span_and_a_dynamic_graph_for_gephi(tmp_path):
    result, starts = story().result, story().result.windows.filter(graph="default")["window_start"]
    ties = result.ties(3, starts[5], graph="default")
    assert {row[:2]: row[2:] for row in ties.iter_rows()} == summed(starts[3], starts[6])
    ring = result.ties(24, community=f"ring:{first('ring.found').ring}", graph="default")
    assert {*ring["source"], *ring["target"]} == set(story().ring)

    result.write_gexf(tmp_path / "run.gexf", OTHER_GRAPH)
    graph = nx.read_gexf(tmp_path / "run.gexf")
    assert graph.graph["mode"] == "dynamic" and set(graph.edges) == set(summed(starts[0], starts[8]))
    community, _, end = graph.nodes[HOSTILE[0]]["community"][-1]
    assert (community, end) == (result.node(HOSTILE[0], OTHER_GRAPH).community, 7.99)


def test_figures_agree_with_the_events():
    result, merge = story().result, first("community.merge")
    (mark,) = result.plot("default").select_traces({"name": "merge"})
    assert mark.x == (f"{merge.window_start + 9 * HOUR:%Y-%m-%d %H:%M}:00.000",)
    captions = [note.text for note in result.plot_change(0, "default").layout.annotations if note.xref == "x2"]
    assert f"<b>{merge.community}</b> ({merge.size})" in captions
    (rank,) = result.plot_strength("default").select_traces({"name": "rank"})
    assert list(rank.y[:-1]) == result.windows.filter(graph="default")["rank"].to_list()
    assert result.plot_seeds("default").data[0].name == "&lt;img src=x&gt;"
    assert result.communities.filter(graph="default", community=merge.community, step=29)["size"].item() > 60


def test_communities_are_separate_peaks_of_the_density():
    edges = pl.concat(simulation.batches(Plan(nodes=150, communities=3, degree=20, windows=4)))
    figure = graphtide.track(edges, "1h").plot_density()
    spots = [[complex(x, y) for x, y in zip(dots.x, dots.y, strict=True)] for dots in figure.data[1:]]
    centres = [sum(spot) / len(spot) for spot in spots]
    assert len(centres) == 3
    for spot, own in zip(spots, centres, strict=True):
        assert all(min(centres, key=lambda centre: abs(centre - dot)) == own for dot in spot)


def test_attributes_come_from_files_and_tables(tmp_path):
    import pandas as pd

    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"class;Id\n1A;007\n2B; 007\n;8\n"))
    pl.DataFrame({"who": ["007"], "class": ["2B"]}).write_parquet(tmp_path / "a.parquet")
    frame = pd.DataFrame({"class": ["2B", None]}, pd.Index(["007", "8"], name="node"))
    for source in tmp_path / "a.csv.gz", tmp_path / "a.parquet", frame, {"007": {"class": "2B"}}:
        assert Attributes.read(source).of_graph("g").of(pl.Series(["8", "007"])) == [{}, {"class": "2B"}]
    for source, message in [(tmp_path / "none.csv", "No such file"), ({"node": ["a"]}, "at least one more")]:
        with pytest.raises(graphtide.InputError, match=message):
            Attributes.read(source)


def test_analyze_finds_a_merge_in_a_dense_series():
    apart, joined = nx.ring_of_cliques(3, 20), nx.ring_of_cliques(3, 20)
    joined.add_edges_from(nx.complete_graph(40).edges)
    findings = graphtide.analyze([apart] * 8 + [joined] * 8)
    assert [len(phase.cores) for phase in findings.phases] == [3, 2]
    assert msgspec.to_builtins(findings)["changes"][0]["changed_at"] == "1970-01-01T00:00:08Z"
    with pytest.raises(graphtide.InputError, match="too sparse"):
        graphtide.analyze([nx.path_graph(500)] * 3)
