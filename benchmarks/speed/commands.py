"""The cases that time whole processes."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from benchmarks.speed.inputs import PUBLIC, SMALL, STREAMS, Inputs, count_events
from benchmarks.speed.measure import GRAPHTIDE, NotRunError, Row, duration, launch, race, run, speed_up, within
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


def _beside_peer(name: str, path: Path, window: str, least: float, most_mebibytes: int = 0) -> Iterator[Row]:
    peer = (sys.executable, PEER, path, str(parse_duration(window) // 1_000_000))
    ours, theirs = race(run(path, window=window), peer)
    yield speed_up(f"{name}, {count_events(path):,} events: time", ours.seconds, theirs.seconds, least)
    row = Row(f"{name}: peak memory", ours.peak, theirs.peak, theirs.mebibytes / ours.mebibytes)
    if most_mebibytes:
        row = row._replace(target=f"≤ {most_mebibytes:,} MiB", met=ours.mebibytes <= most_mebibytes)
    yield row


def large(inputs: Inputs) -> Iterator[Row]:
    """`graphtide run` beside polars and NetworKit's PLM. A ratio is the peer's figure over ours."""
    yield from _beside_peer("large", inputs.stream("large"), "1h", 3, most_mebibytes=1024)


def streams(inputs: Inputs) -> Iterator[Row]:
    """Smaller streams beside polars and NetworKit's PLM. A ratio is the peer's figure over ours."""
    for name in ("lifecycle", "dense"):
        yield from _beside_peer(name, inputs.stream(name), "1h", 2)
    if not (path := PUBLIC / "mathoverflow" / "edges.csv.gz").exists():
        raise NotRunError("mathoverflow, since no mathoverflow/edges.csv.gz is in the folder that PUBLIC_DATA names")
    for window in ("30d",) if inputs.quick else ("7d", "30d"):
        yield from _beside_peer(f"mathoverflow by {window}", path, window, 2)


def kafka(inputs: Inputs) -> Iterator[Row]:
    """Events per CPU second from a real broker, exactly once, beside Quix Streams' windowed count."""
    if not (shutil.which("java") and shutil.which("mvn")):
        raise NotRunError("the broker needs Java and Maven")
    from benchmarks.speed import kafka_rate

    quix_python = inputs.quix_python or (sys.executable if find_spec("quixstreams") else None)
    rates = kafka_rate.measure(2 if inputs.quick else 20, quix_python)
    one, hundred = rates["one_per_record"], rates["hundred_per_record"]
    yield Row("1 edge a record", f"{one:,.0f}", target="≥ 150,000", met=one >= 150_000)
    yield Row("100 edges a record", f"{hundred:,.0f}", target="≥ 700,000", met=hundred >= 700_000)
    framed = kafka_rate.measure_framed(2 if inputs.quick else 20, quix_python)
    for kind in kafka_rate.FRAMED:
        rate = framed[kind]
        yield Row(kind.capitalize(), f"{rate:,.0f}", target="≥ 200,000", met=rate >= 200_000)
        if peer := framed.get(f"quix_{kind}"):
            yield Row(
                f"{kind.capitalize()}, beside Quix",
                f"{rate:,.0f}",
                f"{peer:,.0f}",
                rate / peer,
                "≥ 2×",
                rate >= 2 * peer,
            )
    if not (quix := rates.get("quix")):
        raise NotRunError("Quix Streams, which is not installed: install the group `peers`, or pass --quix-python")
    yield Row("1 edge a record, beside Quix", f"{one:,.0f}", f"{quix:,.0f}", one / quix, "≥ 2×", one >= 2 * quix)


def graphs(inputs: Inputs) -> Iterator[Row]:
    """Events a second of many small graphs in one process, compared with one graph of as many nodes and events."""
    count = 20 if inputs.quick else 1000
    small = replace(STREAMS["large"], nodes=100, communities=4, windows=14)
    paths = inputs.file(small, count), inputs.file(replace(small, nodes=100 * count, communities=max(count // 2, 4)))
    costs = race(*map(run, paths))
    many, one = (count_events(path) / cost.seconds for path, cost in zip(paths, costs, strict=True))
    yield Row(f"{count:,} graphs of 100 nodes", f"{many:,.0f}", f"{one:,.0f}", many / one, "≥ 0.33×", 3 * many >= one)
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
    if inputs.quick:
        raise NotRunError("the first run, which cannot be made quick")
    with tempfile.TemporaryDirectory() as empty:
        first = launch(("env", f"NUMBA_CACHE_DIR={empty}", *run(path)))
    yield Row("The same, on the first run", duration(first.seconds), target="says it compiles", met=first.compiled)
