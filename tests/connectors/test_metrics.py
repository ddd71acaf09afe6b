from collections import Counter
from contextlib import closing
from dataclasses import replace
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from graphtide.connectors import metrics as module
from graphtide.connectors.graph_metrics import ALERTING_GRAPHS, LABELLED_GRAPHS, OTHER_GRAPHS, GraphMetrics
from graphtide.connectors.metrics import Metrics
from graphtide.core.errors import InputError
from graphtide.core.generators.planted import Change, Plan
from graphtide.stream.batch import Reject
from graphtide.stream.progress import Progress
from support import oracle

OUTCOMES = list(oracle.outcomes(Plan(nodes=100, windows=3, changes=(Change(1, "merge"), Change(2, "return")))))


@pytest.fixture
def metrics():
    with closing(Metrics()) as metrics:
        yield metrics


def value(metrics, name, **labels):
    return metrics.registry.get_sample_value(f"graphtide_{name}", labels)


def step(outcomes=(), accepted=None, lost=(), kind="time"):
    rejects = [Reject("here", kind, "", "", graph) for graph in lost]
    return Progress(list(outcomes), Counter(accepted), rejects=rejects)


class Watch:
    """The metrics of graphs, with a clock that the test holds."""

    def __init__(self):
        self.now = 6000.0
        self.graphs = GraphMetrics(lambda: self.now)
        self.graphs.window_seconds = 60

    def scrape(self):
        samples = [sample for family in self.graphs.collect() for sample in family.samples]
        self.labels = {sample.labels["graph"] for sample in samples}
        return {(s.name.removeprefix("graphtide_"), *s.labels.values()): s.value for s in samples}


def status(port, path):
    try:
        with urlopen(f"http://127.0.0.1:{port}{path}", timeout=30) as reply:
            return reply.status
    except HTTPError as error:
        return error.code


def test_windows_and_records_are_counted(metrics):
    for outcome in OUTCOMES:
        metrics.observe(step([outcome], {"default": 10}, ["default"]), 0.1)
    assert [value(metrics, "records_total", outcome=each) for each in ("accepted", "late", "rejected")] == [30, 0, 3]
    assert [value(metrics, "rejects_total", kind=kind) for kind in ("time", "syntax", "suspended")] == [3, 0, 0]
    assert value(metrics, "communities", graph="default") == 10
    assert value(metrics, "events_total", graph="default", type="community.merge") == 1
    assert value(metrics, "events_total", graph="default", type="community.death") == 0
    changed = [
        value(metrics, "last_phase_change_timestamp_seconds", graph="default", repeat=r) for r in ("false", "true")
    ]
    assert changed == [outcome.end / 1e6 for outcome in OUTCOMES[1:]]


def test_labels_go_to_the_busiest_graphs_and_to_any_with_news_or_losses():
    watch, names = Watch(), [f"g{number}" for number in range(LABELLED_GRAPHS + 50)]
    watch.graphs.observe(step([replace(OUTCOMES[0], graph=name) for name in names], dict.fromkeys(names, 1000)))
    assert watch.scrape()["windows_total", OTHER_GRAPHS] == 50
    watch.graphs.observe(step([replace(OUTCOMES[1], graph="g201")], {"g202": 5000}, ["g203"] * 9))
    watch.graphs.suspend("g204")
    figures = watch.scrape()
    assert figures["last_phase_report_timestamp_seconds", "g201", "false"] == watch.now
    assert figures["events_total", "g201", "phase.change"] == figures["graph_suspended", "g204"] == 1
    assert [figures["recent_records", "g203", outcome] for outcome in ("accepted", "set_aside")] == [1000, 9]
    assert "g202" in watch.labels
    watch.now += 1000
    watch.graphs.forget("g204")
    watch.graphs.observe(step(accepted={"g249": 1}))
    watch.scrape()
    assert (len(watch.labels), "g249" in watch.labels, "g204" in watch.labels) == (LABELLED_GRAPHS + 1, True, False)


def test_endless_refused_names_get_a_bounded_number_of_labels_for_a_while():
    watch = Watch()
    watch.graphs.observe(step(lost=map(str, range(3 * ALERTING_GRAPHS)), kind="too_many_graphs"))
    assert watch.scrape()["recent_records", OTHER_GRAPHS, "set_aside"] == 2 * ALERTING_GRAPHS
    watch.now += 700
    watch.scrape()
    assert watch.labels == {OTHER_GRAPHS}


def test_a_window_is_overdue_while_rows_come_and_it_does_not_close():
    watch, overdue = Watch(), []
    for minute in range(6):
        watch.graphs.observe(step([OUTCOMES[0]] * (minute == 4), {"default": 50}))
        overdue.append(watch.scrape()["window_overdue_timestamp_seconds", "default"])
        watch.now += 61
    assert overdue == [0, 0, 6120, 6120, 0, 0]


def test_a_worker_whose_commits_fail_is_not_ready(metrics, monkeypatch):
    port = metrics.serve("0")
    metrics.ready(True)
    metrics.committing(True)
    monkeypatch.setattr(module, "COMMIT_PATIENCE", 0)
    assert (status(port, "/readyz"), value(metrics, "ready")) == (503, 0)
    metrics.committing(False)
    assert status(port, "/readyz") == 200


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
