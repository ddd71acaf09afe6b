"""`graphtide analyze`: the phases and core communities of a finished, dense series."""

import argparse
import math
import sys
from collections import Counter

from graphtide.cli import input_options
from graphtide.core.errors import InputError

EXAMPLES = """\
For graphs in which many pairs are tied in every window, such as votes, correlations and other similarities, with up
to 5,000 nodes. For sparse or larger ones, use `graphtide run`.

examples:
  graphtide analyze votes.csv --window 2y
  graphtide simulate --model kuramoto-nested | graphtide analyze - --window 1h --format text
"""


def _positive(text: str) -> float:
    if not 0 < (number := float(text)) < math.inf:
        raise ValueError(text)
    return number


_positive.__name__ = "positive number"  # argparse quotes it in its message


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="edge events, or - for standard input")
    add("--window", help="length of a snapshot, such as 1h, 7d or 1y (default: chosen from the data)")
    add("--origin", metavar="TIME", help="a time at which a window starts (default: the Unix epoch)")
    add("--alpha", type=_positive, metavar="N", help="a larger one admits fainter communities (default: chosen)")
    add("--threshold", type=_positive, metavar="N", help="the least singular value that counts (default: chosen)")
    add("--format", choices=["text", "json"], help="json is one object for each graph (default: text on a terminal)")
    input_options.add_arguments(parser)


def execute(arguments: argparse.Namespace) -> int:
    import msgspec

    from graphtide.cli.terminal import Terminal, printable
    from graphtide.connectors.files import open_files
    from graphtide.connectors.findings import gather, require_dense, tell
    from graphtide.connectors.reading.window import announce
    from graphtide.connectors.series import SeriesBuilder
    from graphtide.core.phases.analysis import analyze
    from graphtide.stream.grid import find_zone

    options, terminal = input_options.read_options(arguments), Terminal(progress=False)
    with open_files(arguments.files, options) as source:
        grid, reason = source.choose_grid(arguments.window, arguments.origin)
        if reason:
            terminal.note(announce(grid, reason))
        builder, accepted, rejected = SeriesBuilder(grid), 0, Counter[str]()
        for note in source.notes:
            terminal.note(note)
        for chunk in source.chunks():
            terminal.read(chunk.edges.height, 0, chunk.rejects)
            builder.add(chunk.edges)
            accepted += chunk.edges.height
            rejected.update(reject.kind for reject in chunk.rejects)
    if rejected:
        terminal.note(f"Records set aside: {rejected.total():,}.")
    if options.negative_weights:
        del rejected["negative_weight"]
    if rejected.total() > accepted:
        raise InputError(f"most records were set aside, chiefly as `{rejected.most_common(1)[0][0]}`: see above")
    graphs = dict(builder.finish())
    for name, series in graphs.items():
        require_dense(f"graph {name!r}" if len(graphs) > 1 else "the graph", series, grid)
    for name, series in graphs.items():
        analysis = analyze(series, arguments.alpha, arguments.threshold, lambda stage: terminal.note(f"Now {stage}."))
        findings = gather(name, series, grid, analysis)
        if not any(phase.cores for phase in findings.phases):
            terminal.note("No community is dense enough to stand out. `graphtide run` finds sparser ones.")
        if arguments.format == "text" or (arguments.format is None and sys.stdout.isatty()):
            print(*map(printable, tell(findings, find_zone(options.timezone))), sep="\n")
        else:
            sys.stdout.buffer.write(msgspec.json.encode(findings) + b"\n")
    return 0
