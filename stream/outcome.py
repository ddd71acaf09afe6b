"""What goes into the engine when a window closes, and what comes out."""

from dataclasses import dataclass

import msgspec
import polars as pl

from graphtide.stream.events import AnyEvent
from graphtide.stream.lasting import LastingTies
from graphtide.stream.listing import Listing, Moves
from graphtide.stream.ties import Span


@dataclass(frozen=True, slots=True)
class Window:
    """One graph's events up to `end`, in microseconds and in any order. Those before `start` came late."""

    start: int
    end: int
    edges: pl.DataFrame


class Figures(msgspec.Struct, frozen=True, kw_only=True):
    """One window in numbers."""

    edge_events: int
    nodes: int  # remembered, whether or not active in this window
    communities: int
    rank: int
    strength: float  # of the evidence for a phase change
    threshold: float  # the strength above which one is reported
    speed: float  # of the community-level graph on the manifold, per step
    phase: str


@dataclass(frozen=True, slots=True)
class Outcome:
    """The tracker's belief when a window closed. The tables are built on request, and never change afterwards."""

    graph: str
    start: int
    end: int
    events: tuple[AnyEvent, ...]
    figures: Figures
    number: int  # counted from 1 among the graph's windows that had rows
    listing: Listing
    moves: Moves  # since the window before
    interactions: Span
    lasting: LastingTies

    @property
    def ties(self) -> Span:
        return self.interactions._replace(pairs=self.lasting.added_to(self.interactions.pairs))

    @property
    def directed(self) -> bool:
        """Lasting ties have no direction."""
        return not self.lasting.size

    def memberships(self) -> pl.DataFrame:
        """node, community. A seed's community is under "seed:NAME", and a ring under "ring:ID"."""
        return self.listing.memberships()

    def communities(self) -> pl.DataFrame:
        """community, size, confidence"""
        return self.listing.communities()

    def snapshot(self) -> pl.DataFrame:
        """source, target, weight: each undirected pair of the window once."""
        return self.ties.undirected()
