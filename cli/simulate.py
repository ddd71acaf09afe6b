"""`graphtide simulate`: a stream with planted changes, to a file, standard output or a topic."""

import argparse
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphtide.core.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from graphtide.core.generators.planted import Change, Plan, Ring
    from graphtide.core.generators.series import Series

EXAMPLES = """\
examples:
  graphtide simulate | graphtide run - --window 1h
  graphtide simulate --out edges.csv --truth truth.jsonl --change 20:merge --change 40:split:8
  graphtide simulate --out kafka://localhost:9092/edges --window 10s --realtime --endless
  graphtide simulate --out payments.csv --change-every 0 --ring 20:cycle:6 --weight-spread 1
  graphtide simulate --model kuramoto --out oscillators.csv.gz
"""
CHANGE_EVERY = 12
MOST_GRAPHS = 10_000
FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}

# The fields of Plan that are plain numbers.
NUMBERS = {
    "nodes": "how many nodes",
    "communities": "how many communities; 0 for no structure at all",
    "windows": "how many windows",
    "degree": "events that touch a node in a window, on average",
    "mixing": "share of events that ignore communities",
    "size_ratio": "of the largest community to the smallest",
    "degree_ratio": "of the busiest node to the quietest",
    "background": "share of nodes in no community",
    "churn": "share of repeated or lasting ties replaced in a window",
    "turnover": "share of nodes replaced by strangers in a window",
    "weight_spread": "standard deviation of the logarithm of a weight",
    "hubs": "share of events that go to a few nodes of no community",
    "spam": "share of windows in which a stranger writes to a third of all nodes",
    "outages": "share of windows that lose all or nearly all events",
    "day": "windows in a day",
    "daily_swing": "share by which traffic rises and falls in a day",
    "weekend_dip": "share of traffic missing on two days in seven",
    "fade": "windows over which each change of --change-every fades in",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from graphtide.core.generators.papers import MODELS
    from graphtide.core.generators.planted import KINDS, SHAPES, Plan

    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("--out", default="-", help="a .csv or .jsonl file, which may end in .gz, or kafka://HOST:PORT/TOPIC")
    add("--format", choices=["csv", "jsonl"], help="for standard output, or a file of another name (default: csv)")
    add("--truth", metavar="FILE", help="write what was planted, one JSON object for each window")
    add("--model", choices=["planted", *MODELS], default="planted", help="our own, or one from the papers")
    add("--window", default="1h", help="length of a window (default: 1h)")
    add("--start", metavar="TIME", help="of the first window (default: 2024-01-01, or now with --realtime)")
    add("--realtime", action="store_true", help="send each event when the clock reaches its time")
    add("--graphs", type=int, default=1, metavar="N", help="independent graphs in the one stream")
    add("--edges-per-record", type=int, default=1, metavar="N", help="events in each Kafka record")
    add("--random-seed", type=int, default=0, metavar="N", help="the same seed gives the same stream")

    add = parser.add_argument_group("the planted model", argument_default=argparse.SUPPRESS).add_argument
    add("--change", action="append", dest="changes", metavar="WINDOW:KIND[:FADE]", help=f"one of {', '.join(KINDS)}")
    add("--change-every", type=int, metavar="N", help=f"each kind in turn; 0 for none (default: {CHANGE_EVERY})")
    add(
        "--ring",
        action="append",
        dest="rings",
        metavar="WINDOW:SHAPE[:SIZE[:LENGTH[:CHANCE]]]",
        help=f"plant one of {', '.join(SHAPES)} (default: 8 members for 8 windows, each pair with chance 0.8)",
    )
    add("--endless", action="store_const", const=None, dest="windows", help="never stop")
    for name, text in NUMBERS.items():
        default = getattr(Plan(), name)
        add(f"--{name.replace('_', '-')}", type=type(default), metavar="N", help=f"{text} (default: {default:g})")
    add("--ties", choices=["fresh", "repeated", "lasting"], help="drawn anew, reused, or added and removed")
    add("--bipartite", action="store_true", help="some nodes only send, and the others only receive")
    add("--staggered", action="store_true", help="each community has its own time of day")


def execute(arguments: argparse.Namespace) -> int:
    import msgspec

    from graphtide.connectors import simulation
    from graphtide.connectors.outputs import OutputFile

    if not 1 <= arguments.graphs <= MOST_GRAPHS:
        raise InputError(f"--graphs must be from 1 to {MOST_GRAPHS:,}, not {arguments.graphs}")
    if arguments.edges_per_record < 1 or arguments.random_seed < 0:
        raise InputError("--edges-per-record must be at least 1, and --random-seed at least 0")
    model, (start, window), form = _model(arguments), _clock(arguments), _format(arguments)
    steps = simulation.steps(model, arguments.graphs, arguments.random_seed)

    with ExitStack() as files:
        truth = arguments.truth and files.enter_context(closing(OutputFile(arguments.truth)))

        def batches() -> Iterator["pl.DataFrame"]:
            for together in steps:
                if truth:
                    planted = [simulation.truth(graph, step, start, window) for graph, step in together.items()]
                    truth.write(msgspec.json.Encoder().encode_lines(planted))
                yield simulation.batch(together, start, window)

        stream = simulation.paced(batches()) if arguments.realtime else batches()
        if form == "kafka":
            from graphtide.connectors.kafka import publish_edges

            publish_edges(arguments.out, stream, edges_per_record=arguments.edges_per_record)
        else:
            write = _print if arguments.out == "-" else files.enter_context(closing(OutputFile(arguments.out))).write
            for text in _texts(stream, form, lasting=getattr(model, "ties", None) == "lasting"):
                write(text.encode())
    return 0


def _model(arguments: argparse.Namespace) -> "Plan | Callable[[int], Series]":
    from graphtide.core.generators.papers import MODELS
    from graphtide.core.generators.planted import Plan

    given: dict[str, Any] = {name: value for name, value in vars(arguments).items() if name in Plan.__slots__}
    if arguments.model != "planted":
        if given:
            raise InputError(f"the model {arguments.model} is fixed, so {next(iter(given))} cannot be set")
        return MODELS[arguments.model]
    if "changes" in given:
        given["changes"] = tuple(map(_change, given["changes"]))
    elif given.get("communities", 4) >= 4:
        given.setdefault("change_every", CHANGE_EVERY)
    given["rings"] = tuple(map(_ring, given.get("rings", ())))
    plan = Plan(**given)
    if plan.windows and any(ring.window >= plan.windows for ring in plan.rings):
        raise InputError("a ring begins after the last window: raise --windows")
    if late := next((change for change in plan.changes if plan.windows and change.window >= plan.windows), None):
        raise InputError(f"the {late.kind} in window {late.window} comes after the last window: raise --windows")
    return plan


def _change(text: str) -> "Change":
    from graphtide.core.generators.planted import Change

    try:
        parts: list[Any] = text.split(":")
        return Change(int(parts[0]), parts[1], *map(int, parts[2:]))
    except (ValueError, IndexError, TypeError):
        raise InputError(f"cannot read --change {text}: write 20:merge, or 20:merge:8 for a fade") from None


def _ring(text: str) -> "Ring":
    from graphtide.core.generators.planted import Ring

    kinds: tuple[Callable[[str], Any], ...] = (int, str, int, int, float)
    try:
        values = [kinds[place](part) for place, part in enumerate(text.split(":"))]
    except (ValueError, IndexError):
        raise InputError(f"cannot read --ring {text}: write 20:cycle, or 20:clique:10:16:0.2 for a slow one") from None
    return Ring(*values)


def _clock(arguments: argparse.Namespace) -> tuple[int, int]:
    """The start of the first window and the length of each, in microseconds."""
    from graphtide.connectors.simulation import START
    from graphtide.stream.grid import Grid

    grid = Grid.parse(arguments.window, origin=arguments.start)
    if grid.months:
        raise InputError("simulated windows have a fixed length: write 30d, not 1mo")
    if arguments.start:
        return grid.origin, grid.length
    start = time.time_ns() // 1000 if arguments.realtime else START
    return start - start % grid.length, grid.length


def _format(arguments: argparse.Namespace) -> str:
    if arguments.out.startswith("kafka://"):
        return "kafka"
    suffix = Path(arguments.out.lower().removesuffix(".gz")).suffix
    if not (form := arguments.format or FORMATS.get(suffix or ".csv")):
        raise InputError(f"cannot tell how to write {arguments.out}: name it .csv or .jsonl, or give --format")
    return str(form)


def _texts(stream: Iterable["pl.DataFrame"], form: str, *, lasting: bool) -> Iterator[str]:
    import polars as pl

    from graphtide.stream.batch import ADD

    for number, batch in enumerate(stream):
        table = batch.with_columns(
            pl.col("time").cast(pl.Datetime("us")).dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ"),
            op=pl.when(pl.col("op") == ADD).then(pl.lit("add")).otherwise(pl.lit("remove")),
        ).drop([] if lasting else ["op"])
        yield table.write_csv(include_header=number == 0) if form == "csv" else table.write_ndjson()


def _print(content: bytes) -> None:
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()
