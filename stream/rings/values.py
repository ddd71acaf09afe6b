"""What the ring stage hands on. Nodes are numbers and times are microseconds."""

from typing import NamedTuple

from graphtide.core.arrays import Nodes
from graphtide.stream.events import Reason, Shape


class Flow(NamedTuple):
    source: int
    target: int
    events: int
    amount: float


class Ring(NamedTuple):
    """A ring with its evidence, all of it since `started_at`."""

    id: str
    members: Nodes  # a cycle's in its order, a block's targets first, and otherwise the most tied first
    shape: Shape
    score: float
    started_at: int
    observed: int  # ties of its shape, each counted once a step
    expected: float
    events: int
    amount: float
    flows: tuple[Flow, ...]  # the heaviest


class RingMove(NamedTuple):
    ring: Ring
    before: Nodes | None = None  # the members last reported, or None for a new ring
    ended: Reason | None = None
