"""The cases that time whole processes."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from benchmarks.speed.inputs import SMALL, STREAMS, Inputs, count_events, public
from benchmarks.speed.measure import GRAPHTIDE, NotRunError, Row, at_most, duration, launch, race, run, speed_up, within
from graphtide.core.generators.planted import Plan
from graphtide.stream.grid import parse_duration

PEER = Path(__file__).with_name("peer.py")
MEMORY_NOISE = 1.1  # the ratio of two peaks that still counts as no growth


def warm_up(inputs: Inputs) -> None:
    """Fill the caches of kernels and bytecode, for both sides, by way of every kind of change."""
    path = inputs.file(Plan(nodes=400, communities=8, windows=100, change_every=10, weight_spread=0.5))
    launch(run(path, "--seed=n1"))
    launch(run(path, "--seed=n1", "--only-seeds"))
    launch((sys.executable, PEER, inputs.file(SMALL), "3600"))


def _beside_peer(
    name: str, path: Path, window: str, least: float, most_mebibytes: int = 0, after_imports: bool = False
) -> Iterator[Row]:
    peer = (sys.executable, PEER, path, str(parse_duration(window) // 1_000_000))
    ours, theirs = race(run(path, window=window, timed=after_imports), peer)
    times = (each.after_imports if after_imports else each.seconds for each in (ours, theirs))
    yield speed_up(f"{name}, {count_events(path):,} events: time", *times, least)
    row = Row(f"{name}: peak memory", ours.peak, theirs.peak, theirs.mebibytes / ours.mebibytes)
    if most_mebibytes:
        row = row._replace(target=f"≤ {most_mebibytes:,} MiB", met=ours.mebibytes <= most_mebibytes)
    yield row


def large(inputs: Inputs) -> Iterator[Row]:
    """`graphtide run` beside polars and NetworKit's PLM. A ratio is the peer's figure over ours."""
    yield from _beside_peer("large", inputs.stream("large"), "1h", 6, most_mebibytes=512)


def streams(inputs: Inputs) -> Iterator[Row]:
    """Smaller streams beside polars and NetworKit's PLM, after imports. A ratio is the peer's figure over ours."""
    for name in ("lifecycle", "dense"):
        yield from _beside_peer(name, inputs.stream(name), "1h", 2, after_imports=True)
    for window in ("30d",) if inputs.quick else ("7d", "30d"):
        yield from _beside_peer(f"mathoverflow by {window}", public("mathoverflow"), window, 2, after_imports=True)


def tiled(inputs: Inputs) -> Iterator[Row]:
    """Copies of mathoverflow side by side, each with nodes of its own, beside polars and NetworKit's PLM."""
    path = inputs.tiled(public("mathoverflow"), 1 if inputs.quick else 20)
    yield from _beside_peer("mathoverflow tiled, by 30d", path, "30d", 3)


def finer(inputs: Inputs) -> Iterator[Row]:
    """A stream in windows of a minute, compared with the same in windows of an hour. Both after imports."""
    for name in ("lifecycle",) if inputs.quick else ("lifecycle", "large"):
        fine, coarse = race(*(run(inputs.stream(name), window=window, timed=True) for window in ("1m", "1h")))
        yield at_most(name, fine.after_imports, coarse.after_imports, 2)


def huge(inputs: Inputs) -> Iterator[Row]:
    """One graph of five million nodes, in events a second, compared with `large`."""
    plan = replace(STREAMS["large"], nodes=5_000_000, communities=25_000, degree=4, windows=20)
    paths = inputs.file(SMALL if inputs.quick else plan), inputs.stream("large")
    (cost, usual), events = race(*map(run, paths)), count_events(paths[0])
    yield _rates(f"{events:,} events", events / cost.seconds, count_events(paths[1]) / usual.seconds)
    yield Row("Peak memory", cost.peak, target="≤ 8,192 MiB", met=cost.mebibytes <= 8192)


def _rates(figure: str, ours: float, other: float) -> Row:
    return Row(figure, f"{ours:,.0f}", f"{other:,.0f}", ours / other, "≥ 0.5×", 2 * ours >= other)


def _kafka_rate(inputs: Inputs) -> tuple[ModuleType, int, str | None]:
    """The module that measures, the windows of its stream, and the Python that has the peer."""
    if not (shutil.which("java") and shutil.which("mvn")):
        raise NotRunError("the broker needs Java and Maven")
    from benchmarks.speed import kafka_rate

    quix_python = inputs.quix_python or (sys.executable if find_spec("quixstreams") else None)
    return kafka_rate, 2 if inputs.quick else 20, quix_python


def _at_least(figure: str, rate: float, least: int, quix: float | None = None) -> Iterator[Row]:
    yield Row(figure, f"{rate:,.0f}", target=f"≥ {least:,}", met=rate >= least)
    if quix:
        yield Row(f"{figure}, beside Quix", f"{rate:,.0f}", f"{quix:,.0f}", rate / quix, "≥ 2×", rate >= 2 * quix)


def kafka(inputs: Inputs) -> Iterator[Row]:
    """JSON events per CPU second from a real broker, exactly once and with the changelog, beside Quix Streams."""
    kafka_rate, windows, quix_python = _kafka_rate(inputs)
    rates = kafka_rate.measure(windows, quix_python)
    yield from _at_least("1 edge a record", rates["one_per_record"], 1_000_000, rates.get("quix"))
    yield from _at_least("100 edges a record", rates["hundred_per_record"], 1_000_000)
    if not quix_python:
        raise NotRunError("Quix Streams, which is not installed: install the group `peers`, or pass --quix-python")


def framed(inputs: Inputs) -> Iterator[Row]:
    """The same for Avro and Protobuf."""
    kafka_rate, windows, quix_python = _kafka_rate(inputs)
    rates = kafka_rate.measure_framed(windows, quix_python)
    for kind in kafka_rate.FRAMED:
        yield from _at_least(kind.capitalize(), rates[kind], 200_000, rates.get(f"quix_{kind}"))


def flink(inputs: Inputs) -> Iterator[Row]:
    """JSON events per CPU second of the Flink job's whole process, start-up included."""
    kafka_rate, windows, _ = _kafka_rate(inputs)
    yield Row("1 edge a record", f"{kafka_rate.measure_flink(windows):,.0f}")


def graphs(inputs: Inputs) -> Iterator[Row]:
    """Events a second of many small graphs in one process, compared with one graph of as many nodes and events."""
    count = 20 if inputs.quick else 1000
    small = replace(STREAMS["large"], nodes=100, communities=4, windows=14)
    paths = inputs.file(small, count), inputs.file(replace(small, nodes=100 * count, communities=max(count // 2, 4)))
    costs = race(*map(run, paths))
    many, one = (count_events(path) / cost.seconds for path, cost in zip(paths, costs, strict=True))
    yield _rates(f"{count:,} graphs of 100 nodes", many, one)
    yield Row("Peak memory", costs[0].peak, costs[1].peak)


def scaling(inputs: Inputs) -> Iterator[Row]:
    """Ten times the input, compared with the input itself. Start-up is taken off both times."""
    plan = inputs.sized(Plan(nodes=10_000, communities=50, degree=6, windows=40, change_every=15))
    assert plan.windows
    larger = {
        "events": replace(plan, degree=10 * plan.degree),
        "nodes": replace(plan, nodes=10 * plan.nodes, communities=10 * plan.communities),
        "windows": replace(plan, windows=10 * plan.windows),
    }
    idle, base = race(run(inputs.file(replace(SMALL, windows=2))), run(inputs.file(plan)))
    before = base.seconds - idle.seconds
    for name, grown in larger.items():
        (cost,) = race(run(inputs.file(grown)))
        after = cost.seconds - idle.seconds
        row = Row(f"10 times the {name}: time", duration(after), "lost in the noise", target="≤ 12×")
        if before > 0:
            row = row._replace(other=duration(before), ratio=after / before, met=after <= 12 * before)
        yield row
        growth = cost.mebibytes / base.mebibytes
        row = Row(f"10 times the {name}: peak memory", cost.peak, base.peak, growth)
        yield row._replace(target=f"≤ {MEMORY_NOISE}×", met=growth <= MEMORY_NOISE) if name == "windows" else row


def startup(inputs: Inputs) -> Iterator[Row]:
    """Whole processes with next to nothing to do."""
    path = inputs.file(SMALL)
    helped, small = race((*GRAPHTIDE, "--help"), run(path))
    yield within("`--help`", helped.seconds, 0.3)
    yield within(f"A file of {count_events(path):,} events", small.seconds, 3)


def first_run(inputs: Inputs) -> Iterator[Row]:
    """primary-school with no kernel compiled, compared with release 0.1.1."""
    if inputs.quick:
        raise NotRunError("the first run, which cannot be made quick")
    command, times = run(public("primary-school"), window="20m"), []
    for source in ("", inputs.release()):
        with tempfile.TemporaryDirectory() as empty:
            first, later = (launch(("env", f"NUMBA_CACHE_DIR={empty}", f"PYTHONPATH={source}", *command)) for _ in "12")
        times.append(first.seconds - later.seconds)
    yield at_most("Compiling", *times, 1 / 3)
