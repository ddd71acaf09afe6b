import subprocess
import sys

import networkx as nx
import pandas as pd
import polars as pl
import pytest

import graphtide
from support.edges import stream

TABLE = stream()


@pytest.fixture(scope="module")
def result():
    return graphtide.track(TABLE, "1h", seeds=["007"])


def test_importing_the_package_loads_nothing_heavy():
    code = "import graphtide, sys; print(graphtide.__version__, {'numpy', 'polars', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{graphtide.__version__} set()\n"
    assert all(getattr(graphtide, name) for name in dir(graphtide))


def test_the_tables_tell_the_planted_story(result):
    (merge,) = result.events.filter(type="community.merge").to_dicts()
    assert 20 <= merge["step"] <= 24
    assert (merge["size"], len(merge["absorbed"])) == (40, 1)
    assert result.windows["communities"].gather([10, -1]).to_list() == [3, 2]
    assert result.windows["edge_events"].sum() == TABLE.height
    assert result.memberships.filter(step=10, community="seed:007").height == 20


def test_track_and_tracker_agree(result):
    tracker = graphtide.Tracker("1h", seeds=["007"])
    found = [event for part in TABLE.iter_slices(777) for event in tracker.update(part.to_dicts())]
    assert found + tracker.flush() == result.event_objects


def test_pandas_in_gives_pandas_out(result):
    other = graphtide.track(TABLE.reverse().to_pandas(), "1h", seeds=["007"])
    assert other.event_objects == result.event_objects
    pd.testing.assert_frame_equal(other.memberships, result.memberships.to_pandas())
    assert other.events["description"].tolist() == result.events["description"].to_list()


def test_a_window_is_chosen_and_explained():
    chosen = graphtide.track(TABLE.to_arrow())
    assert f"The window is {chosen.window}: it gives" in repr(chosen)


def test_windows_and_communities_as_networkx_graphs(result, tmp_path):
    whole = result.to_networkx(10)
    assert nx.utils.graphs_equal(whole, result.to_networkx("2024-03-12 10:30"))
    assert nx.utils.graphs_equal(whole, result.to_networkx(-20))
    assert whole.size("weight") == TABLE[4000:4400].filter(pl.col("source") != pl.col("target"))["weight"].sum()
    community = whole.nodes["007"]["community"]
    assert (
        set(result.to_networkx(10, community))
        == set(result.to_networkx(10, "seed:007"))
        == nx.node_connected_component(whole, "007")
    )
    nx.write_gexf(whole, tmp_path / "window.gexf")
    assert nx.read_gexf(tmp_path / "window.gexf").nodes["007"]["community"] == community
    for wrong in ({"at": 99}, {"at": "soon"}, {"community": "c99"}, {"graph": "eu"}):
        with pytest.raises(graphtide.InputError):
            result.to_networkx(**wrong)


def test_charts_and_the_report(result, tmp_path):
    for plot in (result.plot, result.plot_strength, result.plot_seeds, result.plot_change, result.plot_density):
        assert plot().data
    result.write_report(tmp_path / "report.html", "José's")
    assert "<title>José&#39;s" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_graphs_and_matrices_give_the_same_result():
    graphs = [nx.empty_graph(60)] + [nx.planted_partition_graph(3, 20, 0.5, 0.01, seed=step) for step in range(8)]
    expected = graphtide.track(graphs)
    assert expected.windows["step"].to_list() == list(range(1, 9))
    assert expected.events["type"].to_list() == ["community.birth"] * 3
    for convert in (nx.to_scipy_sparse_array, nx.to_numpy_array, nx.to_pandas_adjacency):
        assert graphtide.track(map(convert, graphs)).event_objects == expected.event_objects
    named = graphtide.track([nx.to_scipy_sparse_array(graph) for graph in graphs], nodes=[f"n{at}" for at in range(60)])
    assert set(named.memberships["node"]) == {f"n{at}" for at in range(60)}
    yearly = graphtide.track(dict(enumerate(graphs, 2000)))
    assert (yearly.window, yearly.windows["window_start"][0].year) == ("1y", 2001)


def test_bad_rows_warn_and_are_listed():
    with pytest.warns(UserWarning, match="row 1: the time") as caught:
        result = graphtide.track(
            {"a": ["x", "y"], "b": ["y", "z"], "c": [1, None]}, columns=["source", "target", "time"]
        )
    assert caught[0].filename == __file__
    assert result.rejects["kind"].to_list() == ["time"]
    assert (result.events.height, result.memberships.height) == (0, 0)


def test_errors_name_arguments_rather_than_options():
    table = {"payer": ["a"], "to": ["b"], "date": ["03/04/2024"]}
    with pytest.raises(graphtide.InputError, match='columns="source=NAME"'):
        graphtide.track(table)
    with pytest.raises(graphtide.InputError, match='time_format="day-first"'):
        graphtide.track(table, columns={"source": "payer"})
    for nothing in ([], nx.empty_graph(3), TABLE.clear()):
        with pytest.raises(graphtide.InputError):
            graphtide.track(nothing)
