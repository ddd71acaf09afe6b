"""The graphs of some trackers, each as it stood when its last window closed."""

import threading
from collections import OrderedDict

from graphtide.connectors.answers.attributes import Attributes
from graphtide.connectors.answers.questions import Answers
from graphtide.connectors.answers.shapes import NotFoundError
from graphtide.connectors.sentences import listed
from graphtide.core.errors import InputError
from graphtide.stream.tracker import Tracker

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
        for tracker in self.trackers:
            if (graph := tracker.graphs.get(name)) and (engine := graph.engine):
                with self._lock:
                    view, last = engine.view, self._cache.pop(name, None)
                    attributes = last.history.attributes if last else self._attributes.of_graph(name)
                    self._cache[name] = answers = (
                        last if last and last.view is view else Answers(view, tracker.grid, attributes)
                    )
                    if len(self._cache) > _CACHED:
                        self._cache.popitem(last=False)
                return answers
            if graph:
                raise NotFoundError(f"no window of the graph {name!r} has closed yet")
            if status := tracker.excluded.get(name):
                raise NotFoundError(f"the graph {name!r} is {status[0]}: {status[1]}")
        raise NotFoundError(f"there is no graph {name!r}")
