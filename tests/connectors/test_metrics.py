from contextlib import closing
from dataclasses import replace
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from graphtide.connectors import metrics as module
from graphtide.connectors.metrics import LABELLED_GRAPHS, OTHER_GRAPHS, Metrics
from graphtide.core.errors import InputError
from graphtide.core.generators.planted import Change, Plan
from support import oracle

OUTCOMES = list(oracle.outcomes(Plan(nodes=100, windows=3, changes=(Change(1, "merge"), Change(2, "return")))))


@pytest.fixture
def metrics():
    with closing(Metrics()) as metrics:
        yield metrics


def value(metrics, name, **labels):
    return metrics.registry.get_sample_value(f"graphtide_{name}", labels)


def graphs(metrics):
    return {sample.labels.get("graph") for family in metrics.registry.collect() for sample in family.samples} - {None}


def status(port, path):
    try:
        with urlopen(f"http://127.0.0.1:{port}{path}", timeout=30) as reply:
            return reply.status
    except HTTPError as error:
        return error.code


def test_windows_and_records_are_counted(metrics):
    for outcome in OUTCOMES:
        metrics.window_closed(outcome, 0.1)
        metrics.records(10, 2, {"bad_time": 1})
    assert [value(metrics, "records_total", outcome=each) for each in ("accepted", "late", "rejected")] == [30, 6, 3]
    assert value(metrics, "communities", graph="default") == 10
    assert value(metrics, "events_total", graph="default", type="community.merge") == 1
    assert value(metrics, "events_total", graph="default", type="community.death") == 0
    changed = [
        value(metrics, "last_phase_change_timestamp_seconds", graph="default", repeat=r) for r in ("false", "true")
    ]
    assert changed == [outcome.end / 1e6 for outcome in OUTCOMES[1:]]


def test_labels_are_bounded_but_every_graph_can_raise_an_alert(metrics):
    for number in range(LABELLED_GRAPHS + 50):
        metrics.window_closed(replace(OUTCOMES[1], graph=f"g{number}"), 0.1)
    assert len(graphs(metrics)) == LABELLED_GRAPHS + 1
    assert value(metrics, "events_total", graph=OTHER_GRAPHS, type="phase.change") == 50
    assert value(metrics, "last_phase_report_timestamp_seconds", graph=OTHER_GRAPHS, repeat="false") > 0
    for graph in ("g0", "g1", "never seen"):
        metrics.forget(graph)
    metrics.window_closed(replace(OUTCOMES[1], graph="new"), 0.1)
    assert graphs(metrics) & {"g0", "g1", "new"} == {"new"}


def test_health_follows_the_heartbeat_and_readiness_the_worker(metrics, monkeypatch):
    port = metrics.serve("0")
    assert [status(port, path) for path in ("/metrics", "/healthz", "/readyz", "/")] == [200, 200, 503, 404]
    metrics.ready(True)
    monkeypatch.setattr(module, "STALLED_AFTER", 0)
    assert [status(port, path) for path in ("/healthz", "/readyz")] == [503, 200]


@pytest.mark.parametrize("address", ["0", ":0"])
def test_the_server_binds_to_loopback_unless_told_otherwise(metrics, address):
    metrics.serve(address)
    assert metrics._server.server_address[0] == "127.0.0.1"


@pytest.mark.parametrize("address", ["localhost", "127.0.0.1:port", "127.0.0.1:99999", ""])
def test_a_wrong_address_is_refused(metrics, address):
    with pytest.raises(InputError, match="HOST:PORT"):
        metrics.serve(address)


def test_a_port_in_use_is_named(metrics):
    port = metrics.serve("0")
    with pytest.raises(InputError, match=f"127.0.0.1:{port}.*in use"):
        Metrics().serve(f"127.0.0.1:{port}")
