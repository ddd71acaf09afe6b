"""Docker, Kubernetes and Grafana are not started here. Their files are held to schemas and to the product."""

import os
import re
import subprocess
import sys
import tomllib

import kubernetes_validate
import pytest
import yaml

from graphtide.cli import options
from graphtide.cli.main import build_parser
from support import needs

DEPLOY = needs.CHECKOUT / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
MANIFESTS = {each["kind"]: each for each in yaml.safe_load_all((DEPLOY / "kubernetes/graphtide.yaml").read_text())}
RULES = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]


@pytest.mark.parametrize(
    "command",
    [
        "promtool check config prometheus.yml",
        "promtool test rules alerts.test.yml",
        "amtool check-config alertmanager.yml",
    ],
)
def test_prometheus_tools_accept_the_files(command):
    program, *words = command.split()
    done = subprocess.run([needs.program(program), *words], cwd=DEPLOY / "prometheus", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_every_alert_has_a_runbook_and_a_unit_test(rule):
    page, anchor = rule["annotations"]["runbook"].split("#")
    assert anchor == rule["alert"].lower()
    assert f"\n## {rule['alert']}\n" in (needs.CHECKOUT / page).read_text()
    assert f"alertname: {rule['alert']}\n" in (DEPLOY / "prometheus/alerts.test.yml").read_text()


@pytest.mark.parametrize("kind", MANIFESTS)
def test_manifests_fit_the_kubernetes_schema(kind):
    assert kubernetes_validate.validate(MANIFESTS[kind], kubernetes_validate.latest_version(), strict=True)


def test_the_pod_runs_with_options_that_exist(tmp_path):
    (tmp_path / "graphtide.toml").write_text(MANIFESTS["ConfigMap"]["data"]["graphtide.toml"])
    (container,) = MANIFESTS["Deployment"]["spec"]["template"]["spec"]["containers"]
    given = build_parser("run").parse_args(
        [word.replace("/etc/graphtide", str(tmp_path)) for word in container["args"]]
    )
    arguments = options.complete(given, given.parser)
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    assert arguments.input == ["kafka://kafka:9092/edges"]
    assert arguments.metrics.endswith(f":{container['ports'][0]['containerPort']}")
    assert arguments.state.startswith(mounts["state"])
    assert arguments.seed_file.removeprefix(f"{mounts['config']}/") in MANIFESTS["ConfigMap"]["data"]


def test_the_services_of_the_compose_file_fit_together():
    simulator, tracker = (
        build_parser(COMPOSE[name]["command"][0]).parse_args(COMPOSE[name]["command"])
        for name in ("simulator", "tracker")
    )
    assert ([simulator.out], simulator.window) == (tracker.input, tracker.window)
    scraped = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"][0]
    assert scraped["static_configs"][0]["targets"] == [tracker.metrics.replace("0.0.0.0", "tracker")]
    for service in COMPOSE.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        files = [volume.split(":")[0] for volume in service.get("volumes", ()) if volume.startswith(".")]
        assert all((DEPLOY / file).is_file() for file in files)


def test_the_image_copies_all_that_the_wheel_needs_and_is_not_root():
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    copied = {source for line in re.findall(r"^COPY (\w.*) \S+$", dockerfile, re.M) for source in line.split()}
    project = tomllib.loads((needs.CHECKOUT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert copied >= {*wheel["only-include"], wheel["hooks"]["custom"]["path"], project["project"]["readme"]}
    assert all((needs.CHECKOUT / source).exists() for source in copied)
    user = MANIFESTS["Deployment"]["spec"]["template"]["spec"]["securityContext"]["runAsUser"]
    assert user > 0
    assert f"\nUSER {user}:" in dockerfile


def test_the_images_warm_up_leaves_nothing_to_compile(tmp_path):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CPU_NAME": "generic"}
    assert (DEPLOY / "Dockerfile").read_text().count("NUMBA_CPU_NAME=generic") == 2
    subprocess.run([sys.executable, DEPLOY / "warm_up.py"], check=True, env=variables)
    declared = {
        f"{file.stem}.{name}"
        for folder in ("core", "stream", "connectors")
        for file in (needs.CHECKOUT / folder).rglob("*.py")
        for name in re.findall(r"^@(?:no_alloc_)?kernel\ndef (\w+)", file.read_text(), re.M)
    }
    compiled = set(tmp_path.rglob("*.kernel"))
    assert {file.name.partition(".cpython")[0] for file in compiled} == declared
    graphtide = [sys.executable, "-m", "graphtide"]
    subprocess.run([*graphtide, "simulate", "--out", "edges.jsonl"], check=True, cwd=tmp_path, env=variables)
    for command in (["demo"], ["run", "edges.jsonl", "--seed=n3", "--state=state", "--memberships=who.csv"]):
        subprocess.run([*graphtide, *command], check=True, cwd=tmp_path, env=variables, capture_output=True)
    assert set(tmp_path.rglob("*.kernel")) == compiled
