"""`graphtide show`: the API's answers, from the newest checkpoint of a stored state."""

import argparse
import os
import sys
from typing import TYPE_CHECKING

from graphtide.cli import options
from graphtide.cli.graph import newest_state, units_of
from graphtide.cli.terminal import printable
from graphtide.core.errors import InputError

if TYPE_CHECKING:
    from graphtide.connectors.answers.questions import Answers

EXAMPLES = """\
examples:
  graphtide show --state state/                 the communities, rings and seeds
  graphtide show --state state/ c7              one of them: c7, ring:r3 or seed:alice
  graphtide show --state state/ --graph tenant-7 --node alice | jq .community
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_mutually_exclusive_group().add_argument
    add("id", nargs="?", metavar="ID", help="a community, a ring, or seed:NAME (default: list them)")
    add("--node", metavar="NAME", help="show this node")
    add("--event", metavar="ID", help="show this event, with everyone whom it concerns")
    add = parser.add_argument
    add("--state", metavar="DIR", help="the --state of the run (default: that of a run on a topic)")
    add("--graph", help="which graph, if the state holds several")
    add("--group", metavar="NAME", help="the run's consumer group, if the state holds several")
    add("--nodes", metavar="FILE", help="a table of node attributes")
    add("--format", choices=["text", "json"], help="default: text on a terminal, and json in a pipe")


def execute(arguments: argparse.Namespace) -> int:
    import msgspec

    from graphtide.connectors.answers import shapes
    from graphtide.connectors.answers.words import Told, tell

    answers = _open(arguments)
    answer: Told
    if arguments.node is not None:
        answer = answers.node(arguments.node)
    elif arguments.event is not None:
        answer = answers.case(arguments.event)
    elif arguments.id is not None:
        answer = answers.community(arguments.id)
    else:
        answer = shapes.paged(
            [*answers.communities(), *answers.communities("ring"), *answers.communities("seed")], 0, None
        )
    if arguments.format == "text" or (arguments.format is None and sys.stdout.isatty()):
        print(*map(printable, tell(answer, answers.history.zone)), sep="\n")
    else:
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
    return 0


def _open(arguments: argparse.Namespace) -> "Answers":
    from graphtide.connectors.answers.attributes import Attributes
    from graphtide.connectors.answers.questions import Answers
    from graphtide.connectors.sentences import listed
    from graphtide.stream.codec import Unpacker
    from graphtide.stream.engine import Engine

    state = arguments.state or os.environ.get(f"{options.PREFIX}STATE") or str(options.default_state())
    units = units_of(state, arguments.group or os.environ.get(f"{options.PREFIX}GROUP"))
    names, found = list[str](), None
    for stored, parts in map(newest_state, units):
        if status := stored.excluded.get(arguments.graph):
            raise InputError(f"the graph {arguments.graph!r} is {status[0]}: {status[1]}")
        for name, _, engine in stored.graphs:
            names.append(name)
            if arguments.graph in (None, name):
                found = engine, stored.plan.grid, parts
    if names and (found is None or (arguments.graph is None and len(names) > 1)):
        raise InputError(f"give --graph with one of this state's graphs: {listed(sorted(names))}")
    if found is None or found[0] is None:
        raise InputError(f"no window has closed yet in the state in {state}")
    view = Engine.restore(found[0], Unpacker(found[2])).view
    return Answers(view, found[1], Attributes.read(arguments.nodes).of_graph(view.graph))
