import polars as pl
import pytest

from graphtide.connectors.memory_limit import MemoryBudget, memory_limit, parse_size
from graphtide.core.errors import InputError
from graphtide.stream.batch import SCHEMA
from graphtide.stream.tracker import Tracker

STATUS = "VmSize:\t 3000 kB\nVmData:\t 1100 kB\nVmRSS:\t 1000 kB\n"


@pytest.mark.parametrize(
    ("files", "limit"),
    [
        ({"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "1000\n"}, 1000),
        (
            {"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "max", "sys/fs/cgroup/a/memory.max": "7"},
            7,
        ),
        ({"proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/f\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "9"}, 9),
        ({"proc/self/limits": "Max data size    202400    unlimited    bytes\n", "proc/self/status": STATUS}, 100_000),
    ],
)
def test_the_limit_is_the_containers(tmp_path, files, limit):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory_limit(tmp_path) == limit


def test_sizes():
    assert list(map(parse_size, ["800MB", "1.5 GiB", "2Gi", "17"])) == [800_000_000, 3 << 29, 2 << 30, 17]
    with pytest.raises(InputError, match="2GiB"):
        parse_size("much")


def test_the_largest_graph_of_any_tracker_goes_first():
    trackers, budget = {"one": Tracker("1h"), "two": Tracker("1h")}, MemoryBudget(40 << 20)
    for key, graph, rows in [("one", "small", 100), ("two", "middling", 5000), ("two", "large", 50_000)]:
        assert budget.excess(trackers) is None
        edges = pl.DataFrame([("a", "b", 0, 1.0, 0)] * rows, SCHEMA, orient="row")
        trackers[key].feed(edges.with_columns(graph=pl.lit(graph)))
    key, graph, reason = budget.excess(trackers)
    assert (key, graph, "limit of 40 MiB" in reason) == ("two", "large", True)
    trackers[key].suspend(graph, reason)
    assert budget.excess(trackers) is None
