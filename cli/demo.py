"""`graphtide demo`: track a simulated stream, and set what was planted beside what was found."""

import argparse
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from graphtide.core.errors import InputError

if TYPE_CHECKING:
    from rich.table import Table

    from graphtide.core.generators.planted import Plan, Step
    from graphtide.stream.events import AnyEvent

PLANTED = {
    "birth": "a new group of {} appears",
    "merge": "two groups become one of {}",
    "split": "a group of {} splits",
    "death": "a group of {} falls silent",
    "resurgence": "the silent group is back",
    "reshuffle": "a quarter switch groups",
}
TOLD = ("birth", "death", "resurgence", "merge", "split", "ring.found", "phase.change")
PATIENCE = 4  # windows after a change is complete within which a report of it counts
STYLES = {"phase": "red", "forecast": "yellow", "seed": "cyan", "ring": "magenta"}


@dataclass
class Plant:
    """A planted change, and the reports that match it."""

    kind: str
    text: str
    reach: range  # of windows
    found: dict[str, int] = field(default_factory=dict)  # the window in which each kind of report came

    @property
    def wanted(self) -> tuple[str, ...]:
        return (self.kind,) if self.kind == "ring.found" else (self.kind, "phase.change")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--report", default="graphtide-demo.html", metavar="FILE", help="default: %(default)s")
    parser.add_argument("--random-seed", type=int, default=0, metavar="N", help="another number, another stream")


def story(seed: int) -> "Plan":
    from graphtide.core.generators.planted import Change, Plan, Ring

    changes = (
        Change(12, "birth"),
        Change(24, "merge"),
        Change(36, "death"),
        Change(46, "split", fade=9),
        Change(66, "resurgence"),
        Change(78, "reshuffle"),
    )
    return Plan(
        nodes=600,
        communities=6,
        windows=90,
        degree=16,
        changes=changes,
        rings=(Ring(17, "cycle", size=6, length=6, chance=0.9),),
        seed=seed,
        daily_swing=0.4,
        spam=0.05,
        turnover=0.001,
    )


def execute(arguments: argparse.Namespace) -> int:
    from rich.console import Console

    from graphtide.connectors import simulation
    from graphtide.connectors.report import Report
    from graphtide.connectors.sentences import counted, describe
    from graphtide.core.generators.planted import generate
    from graphtide.stream.tracker import Tracker

    try:
        Path(arguments.report).touch()
    except OSError as error:
        raise InputError(f"cannot write {arguments.report}: {error.strerror}; name another with --report") from None
    plan = story(arguments.random_seed)
    steps = list(generate(plan))
    plants = {plant.reach.start: plant for step in steps if (plant := _plant(step))}
    seed = _witness(steps)
    setting = (
        f"{plan.nodes} simulated people in {plan.communities} groups message each other for {plan.windows} hours, "
        f"with busy days, quiet nights, newcomers and spam. {len(plants)} changes are planted. The tracker sees only "
        f"the messages, an hour at a time, and also follows the group around {seed}."
    )
    console = Console(highlight=False, markup=False)
    console.print(setting, end="\n\n")

    tracker = Tracker("1h", seeds=[seed])
    report, unplanted = Report("The graphtide demo", tracker.grid), 0
    opened = False
    with console.status("Tracking (the first run also compiles)"):
        for step in steps:
            if plant := plants.get(step.window):
                console.print(_line(step.window, "planted", plant.text.capitalize() + ".", "bold"))
            for outcome in tracker.feed(simulation.edges(step)).outcomes + tracker.finish().outcomes:
                report.add(outcome)
                if not opened:
                    if opened := outcome.figures.communities > 0:
                        found = counted(outcome.figures.communities, "community", "communities")
                        console.print(_line(step.window, "found", f"{found} to begin with."))
                    continue
                for event in filter(_is_news, outcome.events):
                    style = STYLES.get(event.type.partition(".")[0], "green")
                    console.print(_line(step.window, "found", describe(event), style))
                    unplanted += not _match(event, step.window, list(plants.values()))

    console.print(_scoreboard(list(plants.values())))
    console.print(f"False reports: {unplanted}.")
    report.write(arguments.report, [setting])
    console.print(f"\nFor the pictures, open {Path(arguments.report).resolve()}", soft_wrap=True)
    console.print("For your own data: graphtide run edges.csv --report report.html")
    return 0


def _plant(step: "Step") -> Plant | None:
    for ring, _ in step.rings:
        if ring.window == step.window:
            text = f"{ring.size} people start a {ring.shape}"
            return Plant("ring.found", text, range(ring.window, ring.window + ring.length))
    if not (transition := step.transition):
        return None
    first = step.window - transition.fade // 2
    text = PLANTED[transition.kind].format(len(transition.members))
    fading = f" over {transition.fade + 1} h" if transition.fade else ""
    return Plant(transition.kind, text + fading, range(first, first + transition.fade + PATIENCE))


def _witness(steps: list["Step"]) -> str:
    """A node that takes part in the merge, and is still there at the end."""
    merge = next(step.transition for step in steps if step.transition and step.transition.kind == "merge")
    return f"n{min(set(merge.members.tolist()) & set(steps[-1].nodes.tolist()))}"


def _is_news(event: "AnyEvent") -> bool:
    from graphtide.stream.events import PhaseSummary, RingChange, SeedChange

    if isinstance(event, SeedChange):
        return event.joined_count + event.left_count > event.size / 5
    return not isinstance(event, PhaseSummary | RingChange)


def _match(event: "AnyEvent", window: int, plants: list[Plant]) -> bool:
    """Credit a report to the change that it fits. False if it claims a change and fits none."""
    kind = event.type.removeprefix("community.")
    for plant in plants:
        if window in plant.reach and kind in plant.wanted and kind not in plant.found:
            plant.found[kind] = window
            return True
    return kind not in TOLD


def _clock(window: int) -> str:
    from graphtide.connectors.simulation import HOUR, START
    from graphtide.stream.batch import to_datetime

    return f"{to_datetime(START + window * HOUR):%m-%d %H:%M}"


def _line(window: int, source: str, text: str, style: str = "") -> "Table":
    from rich.table import Table

    line = Table.grid(padding=(0, 2))
    line.add_column(style="dim", no_wrap=True)
    line.add_column(style=style, no_wrap=True)
    line.add_column(style=style)
    line.add_row(_clock(window), f"{source:7}", text)
    return line


def _scoreboard(plants: list[Plant]) -> "Table":
    from rich import box
    from rich.table import Table

    table = Table("When", "Planted", "Reported", "Phase change", box=box.SIMPLE_HEAD)
    for plant in plants:
        delays = {kind: window - plant.reach.start for kind, window in plant.found.items()}
        seen = {kind: f"{delay} h later" if delay else "at once" for kind, delay in delays.items()}
        named = seen.get(plant.kind, "missed") if plant.kind in TOLD else "–"
        phase = seen.get("phase.change", "missed") if "phase.change" in plant.wanted else "–"
        table.add_row(_clock(plant.reach.start), plant.text, named, phase)
    return table
