"""The `graphtide` command."""

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from graphtide.core.errors import InputError

COMMANDS = {
    "run": "track communities in files, standard input or a Kafka topic",
    "demo": "track a simulated stream and tell its story; needs no broker or file",
    "simulate": "write a stream with planted changes to a file or a topic",
    "analyze": "find the phases and core communities of a finished series",
    "show": "print a community, a ring or a node from a stored state",
    "graph": "list the graphs of a stored state, or reset, drop or resume one",
    "schema": "print the JSON Schema of the events",
}
EXAMPLES = """\
examples:
  graphtide demo
  graphtide run edges.csv --window 1h --seed alice
  graphtide run kafka://localhost:9092/edges --out kafka://localhost:9092/graph-events
"""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def build_parser(command: str | None) -> Parser:
    """Only the module of the command in hand is imported, which keeps start-up short."""
    parser = Parser(
        prog="graphtide",
        description="Tracks communities and phase changes in a stream of edge events.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        subparser = commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            formatter_class=parser.formatter_class,
            allow_abbrev=False,  # or a new option could break an old script
        )
        if name == command:
            module = importlib.import_module(f"graphtide.cli.{name}")
            module.add_arguments(subparser)
            subparser.set_defaults(execute=module.execute)
    return parser


def _dispatch(words: Sequence[str]) -> int:
    parser = build_parser(words[0] if words else None)
    arguments = parser.parse_args(words)
    if arguments.version:
        from importlib.metadata import version

        print(f"graphtide {version('graphtide')}")
        return 0
    if arguments.command is None:
        parser.print_help(sys.stderr)
        return 2
    status: int = arguments.execute(arguments)
    sys.stdout.flush()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    # The interpreter's last collections would spend a quarter of a second walking numba's and polars' objects.
    atexit.register(gc.freeze)
    try:
        return _dispatch(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:
        # The reader has what it wanted, as with `| head`. Python flushes once more on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    except (InputError, OSError) as error:
        print(f"graphtide: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
