"""One graph as it stood when a window closed."""

from typing import NamedTuple

from graphtide.stream.journal import Journal
from graphtide.stream.listing import Listing
from graphtide.stream.ties import Span


class View(NamedTuple):
    """Nothing in it ever changes, so any thread may read it while the tracker goes on."""

    graph: str
    listing: Listing
    journal: Journal
    spans: tuple[Span, ...]  # oldest first
    phase: str
    phase_start: int
    nodes: int  # remembered
    directed: bool  # lasting ties have no direction
