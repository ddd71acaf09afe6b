"""`graphtide graph`: looks after single graphs of a stored state, whether or not a worker is running on it."""

import argparse
import os
from typing import TYPE_CHECKING

from graphtide.cli import options
from graphtide.cli.terminal import printable
from graphtide.core.errors import InputError

if TYPE_CHECKING:
    from graphtide.connectors.storage import Folder
    from graphtide.stream.codec import Parts
    from graphtide.stream.stored import StoredTracker

EXAMPLES = """\
actions:
  list    each graph, whether it is tracked, and the size of its state
  resume  go on with a suspended graph from where it stopped
  reset   forget a graph, so that its next row starts it anew
  drop    forget a graph, and discard its rows until it is reset

examples:
  graphtide graph list --state /var/lib/graphtide
  graphtide graph reset tenant-7 --state s3://bucket/graphtide --group graphtide.edges.graph-events
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("action", choices=["list", "resume", "reset", "drop"])
    parser.add_argument("graph", nargs="?", metavar="GRAPH")
    parser.add_argument("--state", metavar="DIR", help="the --state of the run (default: that of a run on a topic)")
    parser.add_argument("--group", metavar="NAME", help="the run's consumer group, if the state holds several")


def execute(arguments: argparse.Namespace) -> int:
    from graphtide.connectors.graph_requests import Request, submit

    if (arguments.action == "list") != (arguments.graph is None):
        raise InputError("list takes no graph" if arguments.graph else f"name the graph to {arguments.action}")
    state = arguments.state or os.environ.get(f"{options.PREFIX}STATE") or str(options.default_state())
    units = units_of(state, arguments.group or os.environ.get(f"{options.PREFIX}GROUP"))
    found = [(unit, _statuses(unit)) for unit in units]
    if arguments.action == "list":
        for graph, status in sorted(entry for _, statuses in found for entry in statuses.items()):
            print(f"{printable(graph)}\t{printable(status)}")
        return 0
    holders = [(unit, statuses[arguments.graph]) for unit, statuses in found if arguments.graph in statuses]
    if not holders:
        raise InputError(f"the state in {state} has no graph {arguments.graph!r}: see `graphtide graph list`")
    for unit, status in holders:
        if arguments.action == "resume" and not status.startswith("suspended"):
            raise InputError(f"the graph {arguments.graph!r} is not suspended")
        submit(unit, Request(arguments.action, arguments.graph))
    print(f"Asked to {arguments.action} {arguments.graph!r}. A running worker does so within seconds, and logs it.")
    return 0


def units_of(state: str, group: str | None) -> list["Folder"]:
    """The folders of one job's units of state."""
    from graphtide.connectors.checkpoints import folder_name
    from graphtide.connectors.storage import Folder

    units = Folder(state).folders_with(".checkpoint")
    jobs = {unit.path: unit.path.rpartition("/")[0] for unit in units}
    if group:
        units = [unit for unit in units if jobs[unit.path].rpartition("/")[2] == folder_name(group)]
    if not units:
        raise InputError(f"there is no checkpoint in {state}" + (f" of the group {group}" if group else ""))
    if len(places := sorted({jobs[unit.path] for unit in units})) > 1:
        raise InputError(f"{state} holds several jobs ({', '.join(places)}): give --group, or one of these as --state")
    return units


def _statuses(unit: "Folder") -> dict[str, str]:
    stored, _ = newest_state(unit)
    statuses = {graph: f"{status}: {reason}" for graph, (status, reason) in stored.excluded.items()}
    for graph, timeline, _ in stored.graphs:
        rows = sum(rows for _, rows in timeline.open + timeline.late)
        statuses[graph] = f"tracked: {rows:,} rows in open windows"
    return statuses


def newest_state(unit: "Folder") -> "tuple[StoredTracker, Parts]":
    from graphtide.connectors.checkpoints import Store
    from graphtide.stream.stored import decode_tracker

    store = Store(unit)
    if (newest := store.newest_intact() or store.newest_intact()) is None:  # a worker may prune during the first look
        raise InputError(f"every checkpoint in {unit.path} is damaged")
    return decode_tracker(newest[1].tracker, newest[1].parts)
