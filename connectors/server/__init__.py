"""The live page and the read-only API."""

import sys
import threading
from collections.abc import Callable

import uvicorn

from graphtide.connectors.answers.attributes import Attributes
from graphtide.connectors.answers.graphs import Graphs
from graphtide.connectors.server.access import Access
from graphtide.connectors.server.routes import application

_SWITCH_SECONDS = 0.0005  # a look-up takes the interpreter's lock many times, and by default may wait 5 ms for each


class Server:
    """It answers in a thread of its own, for the trackers that are added to `graphs`."""

    def __init__(self, access: Access, attributes: Attributes, title: str) -> None:
        self.graphs = Graphs(attributes)
        self.locate: Callable[[str], str | None] = lambda graph: None  # the URL of the worker that holds a graph
        listener, self.url = access.listen()
        app = application(self.graphs, access, title, self._elsewhere)
        config = uvicorn.Config(
            app, log_config=None, log_level="error", lifespan="off", ws="none", timeout_graceful_shutdown=1
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], name="server", daemon=True)
        self._switch_seconds = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        self._thread.start()

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join(3)
        sys.setswitchinterval(self._switch_seconds)

    def _elsewhere(self, graph: str) -> str | None:
        return None if (url := self.locate(graph)) == self.url else url
