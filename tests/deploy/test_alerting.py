"""From a planted change in a Kafka topic to a webhook call, through real Prometheus and Alertmanager on loopback."""

import json
import math
import re
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import urlencode
from urllib.request import urlopen

import polars as pl
import pytest
import yaml

import graphtide
from graphtide.connectors.kafka import publish_edges
from graphtide.connectors.simulation import batches
from graphtide.core.generators.planted import Change, Plan
from support import needs
from support.broker import free_port, shared_broker, wait_until
from support.browser import browser, names, opened  # noqa: F401
from support.service import Service

SHIPPED = needs.CHECKOUT / "deploy" / "prometheus"
PANELS = json.loads((SHIPPED.parent / "grafana/dashboard.json").read_text())["panels"]
WINDOW, WINDOWS, MONTH = 300_000_000, 60, 30 * 86_400_000_000


def planted(graph, changes, ago=0):
    """Five hours of five-minute windows that ended `ago` microseconds ago."""
    start = ((time.time_ns() // 1000 - ago) // WINDOW - WINDOWS) * WINDOW
    plan = Plan(nodes=600, communities=8, windows=WINDOWS, changes=changes)
    return pl.concat(batches(plan, start=start, window=WINDOW)).with_columns(graph=pl.lit(graph))


@contextmanager
def webhook():
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", calls
        server.shutdown()


@contextmanager
def running(program, config, folder, *options):
    address, file = f"127.0.0.1:{free_port()}", folder / f"{free_port()}.yml"
    file.write_text(yaml.safe_dump(config))
    command = [program, f"--config.file={file}", f"--web.listen-address={address}", *options]
    with subprocess.Popen(command, cwd=folder) as process:

        def ready():
            assert process.poll() is None
            with suppress(OSError), urlopen(f"http://{address}/-/ready", timeout=10):
                return True

        try:
            wait_until(ready)
            yield address
        finally:
            process.kill()


def alertmanager(program, folder, url):
    config = yaml.safe_load((SHIPPED / "alertmanager.yml").read_text())
    config["route"]["group_wait"] = "1s"
    for receiver in config["receivers"]:
        receiver["webhook_configs"] = [{"url": f"{url}/{receiver['name']}"}]
    return running(program, config, folder, "--storage.path=silences", "--cluster.listen-address=")


def prometheus(program, folder, alerts_to, worker):
    config = yaml.safe_load((SHIPPED / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(SHIPPED / name) for name in config["rule_files"]]
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [alerts_to]}]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [worker]}]
    return running(program, config, folder, "--storage.tsdb.path=series", "--rules.alert.resend-delay=1s")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    programs = needs.program("prometheus-alertmanager", "alertmanager"), needs.program("prometheus")
    folder = tmp_path_factory.mktemp("alerting")
    with ExitStack() as started:
        service = started.enter_context(Service(shared_broker(), folder, 1))
        worker = service.start("--window=5m", "--idle=never", "--serve=127.0.0.1:0")
        url, calls = started.enter_context(webhook())
        alerts_to = started.enter_context(alertmanager(programs[0], folder, url))
        server = started.enter_context(prometheus(programs[1], folder, alerts_to, f"127.0.0.1:{worker.port}"))

        def query(expression):
            with urlopen(f"http://{server}/api/v1/query?{urlencode({'query': expression})}", timeout=30) as reply:
                return [(each["metric"], float(each["value"][1])) for each in json.load(reply)["data"]["result"]]

        worker.until(lambda: query("graphtide_ready == 1"))
        with service.broker.producer() as producer:
            producer.send(service.input, b"not an edge").get()
        lately = Change(WINDOWS - 6, "merge")
        streams = [
            planted("replay", (lately,), ago=MONTH),
            planted("lunch", (Change(15, "merge"), Change(30, "return"), Change(WINDOWS - 6, "return"))),
            planted("live", (lately,)),
        ]
        publish_edges(service.address, streams, edges_per_record=500)
        worker.until(lambda: calls)
        yield SimpleNamespace(calls=calls, query=query, worker=worker, live=streams[-1])


def test_a_planted_change_pages_but_a_replay_and_a_repeat_do_not(stack):
    ((path, call), *_) = stack.calls
    assert path == "/pager"
    assert [(alert["status"], alert["labels"]["alertname"], alert["labels"]["graph"]) for alert in call["alerts"]] == [
        ("firing", "GraphtidePhaseChange", "live")
    ]
    # The other two graphs came first in the topic, and their changes were found too.
    found = stack.query("time() - graphtide_last_phase_report_timestamp_seconds < 600")
    assert {(labels["graph"], labels["repeat"]) for labels, _ in found} == {
        ("live", "false"),
        ("replay", "false"),
        ("lunch", "false"),
        ("lunch", "true"),
    }
    assert [labels["graph"] for labels, _ in stack.query('ALERTS{alertstate="firing"}')] == ["live"]


def test_the_link_of_the_alert_leads_to_the_full_member_list(stack, browser):  # noqa: F811
    result = graphtide.track(stack.live.cast({"time": pl.Datetime("us", "UTC")}), "5m")
    (change,) = (event for event in result.event_objects if event.type == "phase.change")
    (merge,) = (event for event in result.event_objects if event.type == "community.merge")
    expected = result.memberships.filter(community=merge.community, window_start=change.window_start)["node"]
    with opened(browser, stack.calls[0][1]["alerts"][0]["annotations"]["link"]) as page:
        assert sorted(names(page, f"after {merge.community}")) == sorted(expected) and len(expected) > 100
        assert page.url.endswith(f"#graph=live&event={change.id}")


def test_promtool_accepts_the_metrics(stack):
    with urlopen(f"http://127.0.0.1:{stack.worker.port}/metrics", timeout=30) as page:
        done = subprocess.run([needs.program("promtool"), "check", "metrics"], input=page.read(), capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("panel", [panel for panel in PANELS if panel["type"] != "row"], ids=lambda each: each["title"])
def test_every_dashboard_query_returns_data(stack, panel):
    assert panel["targets"]
    for target in panel["targets"]:
        asked = target["expr"].replace("$job", "graphtide").replace("$graph", ".*")
        asked = re.sub(r"\$__(rate_)?interval", "1m", asked)
        wait_until(lambda asked=asked: any(math.isfinite(value) for _, value in stack.query(asked)), 20)
