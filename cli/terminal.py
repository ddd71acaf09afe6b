"""What a person sees of a run: progress, notes, readable events and the closing summary."""

import sys
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, tzinfo
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

    from graphtide.stream.batch import Reject
    from graphtide.stream.events import AnyEvent
    from graphtide.stream.outcome import Outcome

REJECTS_SHOWN = 10

_NOUNS = {
    "phase.change": "phase change",
    "seed.change": "seed change",
    "ring.found": "ring",
    "ring.change": "ring change",
    "ring.end": "ring end",
    "forecast.merge": "merge forecast",
    "forecast.split": "split forecast",
}
_STYLES = {"phase": "bold red", "seed": "cyan", "ring": "bold magenta", "forecast": "yellow"}


def printable(text: str) -> str:
    """Names come from the data, and must not move the cursor or break a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class Terminal:
    """Everything but `show` goes to standard error. The bar appears only where that is a terminal."""

    def __init__(self, progress: bool = True) -> None:
        self._bar = _progress_bar() if progress and sys.stderr.isatty() else None
        self.zone: tzinfo = UTC  # in which times are shown
        self._began = time.monotonic()
        self._accepted = self._late = self._windows = 0
        self._rejected: Counter[str] = Counter()
        self._events: Counter[str] = Counter()
        self._communities: dict[str, int] = {}
        self._span: tuple[int, int] | None = None

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar:
            self._bar.stop()

    def note(self, text: str) -> None:
        if self._bar:
            self._bar.console.out(printable(text), highlight=False)
        else:
            print(printable(text), file=sys.stderr, flush=True)

    def read(self, accepted: int, late: int, rejects: Sequence["Reject"], done: float | None = None) -> None:
        """Count one batch. `done` is the share of the whole input, if known."""
        before = self._rejected.total()
        for reject in rejects[: max(0, REJECTS_SHOWN - before)]:
            self.note(f"{reject.where}: set aside: {reject.reason}")
        if before <= REJECTS_SHOWN < before + len(rejects):
            self.note("Further bad records are counted, but not listed here.")
        self._accepted, self._late = self._accepted + accepted, self._late + late
        self._rejected.update(reject.kind for reject in rejects)
        if self._bar:
            rate = self._accepted / max(time.monotonic() - self._began, 1e-3)
            status = f"{self._accepted:,} events, {rate:,.0f}/s"
            self._bar.update(
                self._bar.task_ids[0], description=status, total=None if done is None else 1, completed=done
            )

    def closed(self, outcome: "Outcome") -> None:
        first, last = self._span or (outcome.start, outcome.end)
        self._span = min(first, outcome.start), max(last, outcome.end)
        self._windows += 1
        self._events.update(event.type for event in outcome.events)
        if len(self._communities) < 10_000 or outcome.graph in self._communities:  # a service may see endless graphs
            self._communities[outcome.graph] = outcome.figures.communities

    def show(self, events: Iterable["AnyEvent"]) -> None:
        """One sentence for each event, on standard output."""
        from rich.console import Console
        from rich.text import Text

        from graphtide.connectors.sentences import describe
        from graphtide.stream.batch import DEFAULT_GRAPH

        lines = []
        for event in events:
            when = f"{event.window_start.astimezone(self.zone):%Y-%m-%d %H:%M:%S}".removesuffix(":00")
            graph = "" if event.graph == DEFAULT_GRAPH else f"[{event.graph}] "
            style = "" if event.type == "phase.summary" else _STYLES.get(event.type.partition(".")[0], "")
            lines.append(Text.assemble((f"{when}  ", "dim"), (printable(graph + describe(event, self.zone)), style)))
        if lines:
            # The bar's own console prints above the bar, and on a terminal both streams are the same screen.
            console = self._bar.console if self._bar and sys.stdout.isatty() else Console()
            console.print(*lines, sep="\n", soft_wrap=True)

    def summary(self) -> None:
        from graphtide.connectors.sentences import counted, moment
        from graphtide.stream.batch import to_datetime

        if self._bar:
            self._bar.stop()
        rejected, seconds = self._rejected.total(), time.monotonic() - self._began
        kinds = ", ".join(f"{kind.replace('_', ' ')}: {count:,}" for kind, count in self._rejected.most_common())
        self.note(
            f"Read {counted(self._accepted + self._late + rejected, 'record')} in {seconds:.1f} s:"
            f" {self._accepted:,} accepted, {self._late:,} late, {rejected:,} rejected{f' ({kinds})' if kinds else ''}."
        )
        if self._span is None:
            self.note("No window closed.")
            return
        first, last = (moment(to_datetime(end), self.zone) for end in self._span)
        graphs = f" of {len(self._communities):,} graphs" if len(self._communities) > 1 else ""
        communities = counted(sum(self._communities.values()), "community", "communities")
        windows = counted(self._windows, "window") + graphs
        self.note(f"Tracked {windows} from {first} to {last} {self.zone}, ending with {communities}.")
        kinds_found = (kind for kind in self._events.most_common() if kind[0] != "phase.summary")
        found = [counted(count, _NOUNS.get(kind) or kind.removeprefix("community.")) for kind, count in kinds_found]
        self.note(f"Found {', '.join(found) or 'no community and no change'}.")


def _progress_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    bar = Progress(
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.description}"),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    bar.add_task("reading", total=None)
    return bar
