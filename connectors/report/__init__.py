"""What the tracker found, as one self-contained page."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from graphtide.connectors.answers.attributes import Attributes
from graphtide.connectors.answers.questions import Answers
from graphtide.connectors.report.collection import Collection
from graphtide.stream.grid import Grid
from graphtide.stream.outcome import Outcome

MOST_GRAPHS = 20


class Report:
    """Collects outcomes in bounded memory. `grid` is the tracker's, and may be set until the page is made."""

    def __init__(self, title: str, grid: Grid | None = None, attributes: Attributes | None = None) -> None:
        self.title, self.grid, self._attributes = title, grid, attributes or Attributes()
        self._graphs: dict[str, Collection] = {}
        self._graphs_left_out = False

    def add(self, outcome: Outcome) -> None:
        known = self._graphs.get(outcome.graph)
        if known is None and len(self._graphs) == MOST_GRAPHS:
            self._graphs_left_out = True
        elif known is None or outcome.number == 1:
            self._graphs[outcome.graph] = Collection(outcome)
        elif outcome.number > known.last.number:  # or a worker has gone back to its last commit
            known.add(outcome)

    def answers(self, graph: str) -> Answers:
        collection = self._graphs[graph]
        grid = self.grid or Grid(collection.last.end - collection.last.start, 0)
        return Answers(collection.view(), grid, self._attributes.of_graph(graph))

    def html(self, preface: Sequence[str] = ()) -> str:
        """The page, with the sentences of `preface` under its title."""
        from graphtide.connectors.report.contents import contents
        from graphtide.connectors.report.page import render

        if self._graphs_left_out:
            preface = [*preface, f"Only the first {MOST_GRAPHS} graphs of the stream are shown."]
        return render(self.title, preface, contents([self.answers(graph) for graph in sorted(self._graphs)]))

    def write(self, path: str | PathLike[str], preface: Sequence[str] = ()) -> None:
        Path(path).write_text(self.html(preface), encoding="utf-8")


def title_of(inputs: Sequence[str]) -> str:
    """With its folder, since so many files are called edges.csv."""
    if inputs[0] == "-":
        return "Standard input"
    path = Path(inputs[0]) if "://" in inputs[0] else Path(inputs[0]).absolute()
    name = path.name if "://" in inputs[0] else f"{path.parent.name}/{path.name}"
    return name + f" and {len(inputs) - 1:,} more" * (len(inputs) > 1)
