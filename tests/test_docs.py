"""The manual's examples. Each page's blocks run in order, in a folder that holds an edges.csv.

`sh` and `python` blocks must succeed. `pycon` blocks are doctests. In a `console` block, each line under a `$` command
must be among what it prints, with `...` for any text. A block is not run if it needs a broker or a program other than
those below, or follows a line `<!-- not run: why -->`; its graphtide commands must still have valid options.
"""

import doctest
import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig

import pytest

from graphtide.cli import main
from support.broker import shared_broker
from support.needs import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
PROGRAMS = {"graphtide", "cat", "grep", "gzip", "head", "printf"}
ENVIRONMENT = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    """Whether it is marked as not run, its language and its code."""
    return re.findall(r"(?ms)^(<!-- not run[^\n]*\n+)?```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"))


def commands(language, code):
    """Each command with the lines that it should print."""
    code = code.replace("\\\n", " ")
    if language == "console":
        return [(entry.splitlines()[0], entry.splitlines()[1:]) for entry in re.split(r"(?m)^\$ ", code)[1:]]
    return [(line, []) for line in code.splitlines() if language == "sh" and shlex.split(line, comments=True)]


def calls(command):
    """The words of each program in a pipeline, without redirections."""
    return [shlex.split(re.split(r" \d?[<>]", part)[0], comments=True) for part in command.split(" | ")]


def shell(command, folder):
    return subprocess.run(
        command, shell=True, cwd=folder, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


@pytest.fixture(scope="module")
def edges(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edges")
    shell("graphtide simulate --out edges.csv --nodes 200 --communities 4 --windows 30 --change 20:merge", folder)
    return re.sub(r"\bn0,", "alice,", (folder / "edges.csv").read_text())


@each_page
def test_examples_run(page, edges, tmp_path, monkeypatch):
    (tmp_path / "edges.csv").write_text(edges)
    monkeypatch.chdir(tmp_path)
    names = {}
    for not_run, language, code in blocks(page):
        script = commands(language, code)
        programs = {words[0] for command, _ in script for words in calls(command)}
        if not_run or "kafka://" in code or not programs <= PROGRAMS:
            continue
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0)
            assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test, clear_globs=False).failed
            names = test.globs
        for command, wanted in script:
            done = shell(command, tmp_path)
            assert done.returncode == 0 or (wanted and done.returncode == 2), f"{command}\n{done.stdout}"
            for line in wanted:
                pattern = ".*".join(map(re.escape, line.split("...")))
                assert re.search(f"(?m)^{pattern}$", done.stdout), f"{command}\nlacks {line}\n{done.stdout}"


@each_page
def test_commands_have_valid_options(page):
    script = [command for _, language, code in blocks(page) for command, _ in commands(language, code)]
    for words in (words for command in script for words in calls(command) if words[0] == "graphtide"):
        if not {"--help", "--version"} & set(words):
            main.build_parser(words[1]).parse_args(words[1:])


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_kafka_quick_start(tmp_path):
    broker = shared_broker()
    (code,) = (code for _, _, code in blocks(PAGES[0]) if "kafka://" in code)
    code = code.replace("kafka://localhost:9092/edges", broker.address(broker.topic(1))).replace(":9464", ":0")
    (simulate, _), (run, _) = commands("sh", code)
    assert shell(simulate, tmp_path).returncode == 0
    command = [sys.executable, "-m", *shlex.split(run)]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert json.loads(process.stdout.readline())["type"] == "community.birth"
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == 0
