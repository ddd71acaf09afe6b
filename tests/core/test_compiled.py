"""The cache of kernels, and the second thread."""

import multiprocessing
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest

from graphtide.core import compiled
from graphtide.core.parallel import WORTHWHILE, in_halves

CALLER = """
from app.core.compiled import {kind}
from app.stream.callee import answer

@{kind}
def ask():
    return answer()

print(ask(), ask.stats.cache_hits.total())
"""
CALLEE = """
from app.core.compiled import inner

@inner
def answer():
    return {answer}
"""


@pytest.mark.parametrize("kind", ["kernel", "tight"])
def test_a_cached_kernel_is_used_until_another_file_changes(tmp_path, kind):
    for folder in ("core", "stream"):
        (tmp_path / "app" / folder).mkdir(parents=True)
    shutil.copy(compiled.__file__, tmp_path / "app/core")
    (tmp_path / "app/core/caller.py").write_text(CALLER.format(kind=kind))

    def run(answer):
        (tmp_path / "app/stream/callee.py").write_text(CALLEE.format(answer=answer))
        command = [sys.executable, "-B", "-c", "import app.core.caller"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.split()

    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def halves_meet():
    """Passes only if the two halves run at once."""
    barrier, done = threading.Barrier(2), []
    in_halves(lambda *rows: (barrier.wait(30), done.append(rows)), np.arange(11), WORTHWHILE)
    assert sorted(done) == [(0, 5), (5, 10)]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_a_second_thread_of_its_own():
    halves_meet()
    child = multiprocessing.get_context("fork").Process(target=halves_meet)
    child.start()
    child.join()
    assert child.exitcode == 0
