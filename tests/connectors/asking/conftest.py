from contextlib import ExitStack, closing

import pytest

from graphtide.connectors.answers.attributes import Attributes
from graphtide.connectors.server import Server
from graphtide.connectors.server.access import Access
from support.story import HOSTILE, story


@pytest.fixture
def served():
    """Call it with a tracker, and any other arguments of `Access`."""
    with ExitStack() as stack:

        def serve(tracker, **access):
            server = Server(Access("127.0.0.1:0", **access), Attributes.read(story().attributes), HOSTILE[0])
            stack.enter_context(closing(server)).graphs.add(tracker)
            return server

        yield serve
