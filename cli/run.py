"""`graphtide run`: its options. The work begins in run_start."""

import argparse
import os

from graphtide.cli import input_options, options
from graphtide.cli.loading import importing, share_one_heap

EXAMPLES = """\
examples:
  graphtide run edges.csv --window 1h --seed alice
  graphtide run logs/*.csv.gz --window 1d --timezone Europe/Paris --memberships who.csv --report report.html
  graphtide run payments.parquet --seed-set ring=a17,a23,a58 --only-seeds
  tail -f edges.jsonl | graphtide run -
  graphtide run kafka://localhost:9092/edges --out kafka://localhost:9092/graph-events \\
      --state state/ --metrics 127.0.0.1:9464

Each option can also be a key in the --config file (min-size = 8) or a variable (GRAPHTIDE_MIN_SIZE=8).
"""


def seed_set(text: str) -> tuple[str, list[str]]:
    name, _, nodes = text.partition("=")
    if not (name and nodes):
        raise argparse.ArgumentTypeError(f"write NAME=a,b,c, not {text!r}")
    return name, [node.strip() for node in nodes.split(",")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """No option has a default here, so that `options.complete` can tell which were left out."""
    parser.epilog, parser.usage = EXAMPLES, "graphtide run INPUT... [options]"
    parser.set_defaults(parser=parser)
    parser.add_argument(
        "input", nargs="*", metavar="INPUT", help="files, - for standard input, or kafka://HOST:PORT/TOPIC"
    )
    parser.add_argument("--config", metavar="FILE", help="a TOML file of options")

    add = parser.add_argument_group("windows").add_argument
    add("--window", metavar="LENGTH", help="how often to report: 30s, 1h, 7d, 1mo (default: chosen for files, else 1m)")
    add("--origin", metavar="TIME", help="a time at which a window starts (default: the Unix epoch)")
    add("--lateness", metavar="LENGTH", help="how far out of order events may come (default: a tenth of a window)")

    add = parser.add_argument_group("communities").add_argument
    add("--seed", action="append", metavar="NODE", help="follow the community around this node; may be repeated")
    add("--seed-set", action="append", type=seed_set, metavar="NAME=a,b,c", help="the same, around several nodes")
    add("--seed-file", metavar="FILE", help="seeds, one a line; edits take effect without a restart")
    add("--only-seeds", action="store_true", default=None, help="follow the seeds and skip the rest of the graph")
    add("--sensitivity", type=float, metavar="X", help="2 reports on half the evidence, 0.5 on twice (default: 1)")
    add("--min-size", type=int, metavar="N", help="the smallest community worth reporting (default: 5)")
    add("--resolution", type=float, metavar="X", help="2 asks for finer communities, 0.5 for coarser (default: 1)")
    add("--memory", type=int, metavar="N", help="the most windows to look back (default: as many as help)")
    add("--max-graphs", type=int, metavar="N", help="the limit on values of `graph` (default: 10000)")

    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="FILE|TOPIC", help="where events go: a file or a kafka:// address (default: standard output)")
    add("--memberships", metavar="FILE|TOPIC", help="who is where: a .csv, .parquet or .jsonl file, or a changelog")
    add("--report", metavar="FILE", help="a self-contained HTML report")
    add("--dead-letters", metavar="FILE|TOPIC", help="where records that are set aside go (default: beside the state)")
    add("--metrics", metavar="HOST:PORT", help="serve /metrics, /healthz and /readyz")
    add("--log-format", choices=["text", "json"], help="of standard error (default: text)")

    add = parser.add_argument_group("asking").add_argument
    add("--serve", metavar="HOST:PORT", help="serve the live page and the read-only API")
    add("--serve-url", metavar="URL", help="the address at which others reach them, for alerts and other workers")
    add("--serve-token-file", metavar="FILE", help="holds the token that any address but loopback needs")
    add("--nodes", metavar="FILE", help="a table of node attributes, by which communities are described")

    input_options.add_arguments(parser)

    add = parser.add_argument_group("state").add_argument
    add("--state", metavar="DIR", help="keep checkpoints here, or at an fsspec URL, and resume from them")
    add("--checkpoint-every", metavar="LENGTH", help="the time between checkpoints (default: 5s)")
    add(
        "--recover", action="store_true", default=None, help="go on from what is left of damaged state or deleted input"
    )

    add = parser.add_argument_group("Kafka").add_argument
    add("--group", metavar="NAME", help="the consumer group (default: named after the input and the output)")
    add("--start-at", choices=["earliest", "latest"], help="where a new group begins (default: earliest)")
    add("--scale-out", action="store_true", default=None, help="share out partitions; records must be keyed by graph")
    add("--partitioner", choices=["murmur2", "crc32"], help="the producers': murmur2 (default) or librdkafka's crc32")
    add("--partition-wait", metavar="LENGTH", help="how long a window waits for a silent partition (default: 3s)")
    add("--idle", metavar="LENGTH", help="the silence after which the clock closes windows, or never (default: 30s)")
    add("--max-memory", metavar="SIZE", help="the memory that a worker may use: 2GiB (default: its container's limit)")
    add("--kafka", action="append", metavar="NAME=VALUE", help="a kafka-python setting: security_protocol=SSL")
    input_options.add_registry_arguments(parser)


def execute(given: argparse.Namespace) -> int:
    arguments = options.complete(given, given.parser)
    if not arguments.input:
        given.parser.error("name a file, - for standard input, or kafka://HOST:PORT/TOPIC")

    # The matrices are tiny, and OpenBLAS's idle threads would spin on the core that reads and weighs windows.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    share_one_heap()
    with importing():
        from graphtide.cli.run_start import run

    return run(given, arguments)
