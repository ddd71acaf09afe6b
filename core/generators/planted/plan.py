"""What a planted stream should look like."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from graphtide.core.errors import InputError
from graphtide.core.generators.planted.rings import Ring

Kind = Literal["birth", "death", "resurgence", "merge", "split", "growth", "contraction", "reshuffle", "return"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# One round leaves the number of communities as it was, so that it can go on for ever.
ROUND: tuple[Kind, ...] = (
    "merge",
    "death",
    "split",
    "birth",
    "reshuffle",
    "resurgence",
    "growth",
    "death",
    "contraction",
)
SMALLEST_COMMUNITY = 8
MOST_NODES = 10_000_000
MOST_EVENTS = 100_000_000  # in one window


@dataclass(frozen=True, slots=True)
class Change:
    """A change that starts in `window` and takes `fade` further windows to complete.

    A reshuffle moves a quarter of all members to other communities. A return undoes the change before it, so a run
    of returns alternates between two structures.
    """

    window: int
    kind: Kind
    fade: int = 0

    @property
    def midpoint(self) -> int:
        """The first window in which the new structure carries at least half of the events."""
        return self.window + self.fade // 2


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """Every option but the first few makes the stream harder without changing its truth."""

    nodes: int = 1000
    communities: int = 10  # 0 for no structure at all
    windows: int | None = 60  # None for an endless stream
    degree: float = 12.0  # events that touch a node in a window, on average
    mixing: float = 0.15  # share of events whose target is drawn from the whole graph
    changes: tuple[Change, ...] = ()
    change_every: int = 0  # windows between changes that go through every kind in turn, in place of `changes`
    fade: int = 0  # of those changes
    rings: tuple[Ring, ...] = ()
    seed: int = 0

    size_ratio: float = 2.0  # of the largest community to the smallest, with a power law between them
    degree_ratio: float = 3.0  # of the busiest node to the quietest, likewise
    background: float = 0.0  # share of nodes in no community
    bipartite: bool = False  # four nodes in five only send, and the others only receive
    ties: Literal["fresh", "repeated", "lasting"] = "fresh"  # drawn anew; events over fixed ties; added and removed
    churn: float = 0.02  # share of repeated or lasting ties replaced in a window
    turnover: float = 0.0  # share of nodes replaced by strangers in a window
    weight_spread: float = 0.0  # standard deviation of the logarithm of a weight
    hubs: float = 0.0  # share of events that go to a few nodes of no community
    spam: float = 0.0  # share of windows in which a stranger writes to a third of all nodes
    outages: float = 0.0  # share of windows that lose all or nearly all of their events
    day: int = 24  # windows in a day
    daily_swing: float = 0.0  # traffic moves between 1 − swing and 1 + swing times its mean
    staggered: bool = False  # each community has its own time of day
    weekend_dip: float = 0.0  # share of traffic missing on two days in seven

    def __post_init__(self) -> None:
        shares = "mixing background churn turnover hubs spam outages daily_swing weekend_dip"
        ranges = dict.fromkeys(shares.split(), (0.0, 1.0)) | {
            "nodes": (SMALLEST_COMMUNITY, MOST_NODES),
            "degree": (0.01, 2 * MOST_EVENTS // max(self.nodes, 1)),
            "weight_spread": (0, 10),
            **dict.fromkeys(["size_ratio", "degree_ratio"], (1, 10_000)),
            **dict.fromkeys(["communities", "change_every", "fade", "seed"], (0, math.inf)),
            **dict.fromkeys(["day", "windows"], (1, math.inf)),
        }
        for name, (least, most) in ranges.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                allowed = f"at least {least}" if most == math.inf else f"from {least:,} to {most:,}"
                raise InputError(f"{name.replace('_', '-')} must be {allowed}, not {value}")
        if self.communities * SMALLEST_COMMUNITY > self.members:
            raise InputError(
                f"{self.members} members are too few for {self.communities} communities of at least "
                f"{SMALLEST_COMMUNITY}: ask for more nodes or fewer communities"
            )
        if self.rings and (self.ties == "lasting" or max(ring.size for ring in self.rings) > self.nodes):
            raise InputError("a ring needs at least as many nodes as members, and ties that are not lasting")
        self._check_changes()

    def _check_changes(self) -> None:
        if self.change_every and self.changes:
            raise InputError("give either changes or change-every, not both")
        if self.change_every and self.communities < 4:
            raise InputError("change-every needs at least 4 communities")
        free_from = 1
        for change in itertools.islice(self.schedule(), len(self.changes) or 2):
            if change.kind not in KINDS:
                raise InputError(f"there is no change called {change.kind!r}: choose from {', '.join(KINDS)}")
            if change.window < free_from or change.fade < 0:
                raise InputError(f"the {change.kind} in window {change.window} must follow window {free_from - 1}")
            free_from = change.window + change.fade + 1

    @property
    def members(self) -> int:
        """How many nodes start in a community."""
        return round(self.nodes * (1 - self.background)) if self.communities else 0

    def schedule(self) -> Iterator[Change]:
        if not self.change_every:
            return iter(sorted(self.changes, key=lambda change: change.window))
        starts = itertools.count(self.change_every, self.change_every)
        return (Change(window, kind, self.fade) for window, kind in zip(starts, itertools.cycle(ROUND)))
