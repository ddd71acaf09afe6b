"""The cache of kernels, and the second thread."""

import multiprocessing
import os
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
from app.stream import middle

@{kind}
def ask():
    return middle.answer()

print(ask(), ask.stats.cache_hits.total())
"""
CALLEE = """
from app.core.compiled import inline_kernel

@inline_kernel
def answer():
    return {answer}
"""


class App:
    """A package whose kernel calls a function two imports away."""

    def __init__(self, folder, kind="kernel"):
        self.folder = folder
        for name in ("core", "stream"):
            (folder / "app" / name).mkdir(parents=True)
        shutil.copy(compiled.__file__, folder / "app/core")
        (folder / "app/core/caller.py").write_text(CALLER.format(kind=kind))
        (folder / "app/stream/middle.py").write_text("from app.stream.callee import (\n    answer,\n)")

    def run(self, answer, before=""):
        """The kernel's answer, and whether it came from the cache."""
        (self.folder / "app/stream/callee.py").write_text(CALLEE.format(answer=answer))
        command = [sys.executable, "-B", "-c", f"{before}\nimport app.core.caller"]
        variables = os.environ | {"XDG_CACHE_HOME": str(self.folder / "cache"), "NUMBA_CACHE_DIR": ""}
        printed = subprocess.check_output(command, cwd=self.folder, env=variables).split()
        return int(printed[0]), bool(int(printed[1]))


@pytest.mark.parametrize("kind", ["kernel", "no_alloc_kernel"])
def test_a_cached_kernel_is_used_until_a_file_that_it_imports_changes(tmp_path, kind):
    app = App(tmp_path, kind)
    assert app.run(1) == (1, False)
    (tmp_path / "app/core/unrelated.py").write_text("changed = True")
    assert [app.run(1), app.run(2)] == [(1, True), (2, False)]
    assert len(list(tmp_path.rglob("*.kernel"))) == 1


def test_a_full_disk_or_a_torn_file_never_leaves_an_old_kernel_in_use(tmp_path):
    app = App(tmp_path)
    app.run(1)
    assert app.run(2, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))") == (2, False)
    assert app.run(2) == (2, False)
    (stored,) = tmp_path.rglob("*.kernel*")
    stored.write_bytes(stored.read_bytes()[:-100])
    assert [app.run(2), app.run(2)] == [(2, False), (2, True)]


def test_an_install_that_cannot_be_written_runs(tmp_path):
    """A file in a folder's place stops root too."""
    app = App(tmp_path)
    (tmp_path / "app/core/__pycache__").touch()
    assert [app.run(1), app.run(1)] == [(1, False), (1, True)]
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").touch()
    assert app.run(1) == (1, False)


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
