from contextlib import closing

import pytest

from graphtide.connectors import checkpoints
from graphtide.connectors.checkpoints import Checkpoint, DamagedError, Store
from graphtide.connectors.outputs import BusyError, OutputFile
from graphtide.core.errors import InputError

CHECKPOINT = Checkpoint(tracker=b"state", source="edges", positions={0: 7}, extents={})


def test_a_change_to_any_byte_is_noticed(tmp_path):
    store = Store(str(tmp_path / "odd [name]::*"))
    name, size = store.write(1, CHECKPOINT)
    assert store.read(name) == CHECKPOINT
    (path,) = tmp_path.glob("*/*")
    intact = path.read_bytes()
    assert len(intact) == size
    for place in range(size):
        for damaged in (intact[:place], intact[:place] + bytes([intact[place] ^ 1]) + intact[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(DamagedError):
                store.read(name)


def test_a_later_version_is_refused_and_not_skipped(tmp_path, monkeypatch):
    store = Store(str(tmp_path))
    store.write(1, CHECKPOINT)
    with monkeypatch.context() as later:
        later.setattr(checkpoints, "VERSION", checkpoints.VERSION + 1)
        store.write(2, CHECKPOINT)
    with pytest.raises(InputError, match="later release"):
        store.newest_intact()


def test_pruning_spares_the_last_two_and_a_successors(tmp_path):
    store = Store(str(tmp_path))
    _, previous, _orphan, committed, successor = (store.write(number, CHECKPOINT)[0] for number in (1, 2, 3, 3, 4))
    store.prune(committed, previous)
    assert store.names() == [successor, committed, previous]


def test_two_runs_share_neither_state_nor_a_file(tmp_path):
    first, second = Store(str(tmp_path)), Store(str(tmp_path))
    first.claim()
    with pytest.raises(InputError, match="another run"):
        second.claim()
    first.release()
    second.release()
    with closing(OutputFile(str(tmp_path / "out"))) as file:
        file.write(b"kept")
        with pytest.raises(BusyError):
            OutputFile(str(tmp_path / "out"))
    assert (tmp_path / "out").read_bytes() == b"kept"
