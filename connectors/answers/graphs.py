"""The graphs of some trackers, each as it stood when its last window closed."""

import threading
from collections import OrderedDict

from graphtide.connectors.answers.attributes import Attributes
from graphtide.connectors.answers.questions import Answers
from graphtide.connectors.answers.shapes import Graph, NotFoundError
from graphtide.connectors.sentences import listed
from graphtide.core.errors import InputError
from graphtide.stream.grid import Grid
from graphtide.stream.tracker import Tracker
from graphtide.stream.view import View

_CACHED = 8  # graphs whose tables are kept between questions


class Graphs:
    """Any thread may ask. Of a tracker it reads only the views, which are replaced whole."""

    def __init__(self, attributes: Attributes, *trackers: Tracker) -> None:
        self.trackers, self._attributes = trackers, attributes
        self._cache = OrderedDict[str, Answers]()
        self._lock = threading.Lock()

    def add(self, tracker: Tracker) -> None:
        self.trackers += (tracker,)

    def remove(self, tracker: Tracker) -> None:
        self.trackers = tuple(each for each in self.trackers if each is not tracker)

    def names(self) -> list[str]:
        return sorted(name for each in self.trackers for name, graph in each.graphs.copy().items() if graph.engine)

    def holds(self, name: str) -> bool:
        return any(name in each.graphs or name in each.excluded for each in self.trackers)

    def answers(self, name: str | None) -> Answers:
        """With only one graph, its name may be left out."""
        if name is None:
            if len(names := self.names()) > 1:
                raise InputError(f"choose a graph from {listed(names)}")
            if not names:
                raise NotFoundError("no window has closed yet")
            name = names[0]
        view, grid = self._find(name)
        with self._lock:
            answers = self._cache.pop(name, None)
            if answers is None or answers.view is not view:
                answers = Answers(
                    view, grid, answers.history.attributes if answers else self._attributes.of_graph(name)
                )
            self._cache[name] = answers
            if len(self._cache) > _CACHED:
                self._cache.popitem(last=False)
        return answers

    def summary(self, name: str) -> Graph:
        """Cheap enough for a list of thousands, and it pushes nothing out of the cache."""
        return Answers(*self._find(name), self._attributes).graph()

    def _find(self, name: str) -> tuple[View, Grid]:
        for tracker in self.trackers:
            if (graph := tracker.graphs.get(name)) and (engine := graph.engine):
                return engine.view, tracker.grid
            if graph:
                raise NotFoundError(f"no window of the graph {name!r} has closed yet")
            if status := tracker.excluded.get(name):
                raise NotFoundError(f"the graph {name!r} is {status[0]}: {status[1]}")
        raise NotFoundError(f"there is no graph {name!r}")
