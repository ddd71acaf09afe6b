"""All that is known about one graph."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.communities.model import count_of
from graphtide.core.graph import NOWHERE, per_node, totals
from graphtide.stream.journal import Journal
from graphtide.stream.lasting import LastingTies
from graphtide.stream.model.activity import ABSENT
from graphtide.stream.model.forecasts import Forecast
from graphtide.stream.model.lineage import Lineage
from graphtide.stream.model.membership import Membership
from graphtide.stream.model.names import Names
from graphtide.stream.model.phase_log import PhaseLog
from graphtide.stream.model.phases import LEAST_STRENGTH, Detector
from graphtide.stream.model.quantiles import Recent, quantile
from graphtide.stream.model.seeds import Followed
from graphtide.stream.model.selection import Selection
from graphtide.stream.model.store import Store
from graphtide.stream.rings.tracker import RingTracker


class LastFit(NamedTuple):
    """Of the whole memory."""

    window: int = 0  # the first of the newest segment that it saw
    restarted_at: float = 0.0  # the store's traffic when a partition was last made from nothing
    population: int = 0  # nodes with a tie
    rank: int = 0
    interval: float = 0.0  # the share of the memory that may be renewed before the next
    background: float = np.inf
    contrast: float = 1.0  # how far communities stand out: 1 − background / affinity
    ties: int = 0
    restart_interval: float = 1.0  # grows while new starts bring nothing
    restart_budget: int = 0  # ties that new starts may go through
    is_overdue: bool = False  # the next was called for, and waits for its budget


class Model(NamedTuple):
    """Immutable, arrays included, so whoever holds one has a consistent view of one step."""

    store: Store = Store()
    membership: Membership = Membership()
    selection: Selection = Selection()
    lineage: Lineage = Lineage()
    detector: Detector = Detector()
    phases: PhaseLog = PhaseLog()
    forecasts: tuple[Forecast, ...] = ()  # that still stand
    absences: Recent = ()  # for each step, the most missed ties after which a member came back
    last_fit: LastFit = LastFit()

    def absence(self) -> Floats:
        """Each node's missed ties, over those after which it is no longer listed."""
        return self.membership.missed / max(ABSENT, quantile(self.absences, 0.75))

    def listing(self, min_size: int) -> Nodes:
        """Each node's community as it is published: without the absent, unless too few would be left."""
        homes = self.membership.homes
        present = np.where(self.absence() > 1, np.int32(NOWHERE), homes)
        return np.where(per_node(totals(present, count_of(homes)) < min_size, homes, False), homes, present)

    def changed_since(self, most: int, time: int) -> Bools:
        """The nodes that have changed since about this time, together with more than `most` others."""
        onsets = self.membership.onsets
        first = next((each.first_window for each in self.store.segments if each.start < time), 1)
        windows, counts = np.unique(onsets[onsets >= first], return_counts=True)
        return np.isin(onsets, windows[counts > most])

    def mentioned(self) -> Bools:
        found: Bools = self.store.mentioned(self.membership.labels.size) | (self.membership.homes != NOWHERE)
        for members in self.lineage.mentioned():
            found[members] = True
        return found

    def renumbered(self, wanted: Bools, new_number: Nodes) -> "Model":
        return self._replace(
            store=self.store.renumbered(new_number),
            membership=self.membership.of(wanted),
            lineage=self.lineage.renumbered(new_number),
            detector=self.detector.of(wanted),
            phases=self.phases.of(wanted),
        )


@dataclass
class EngineState:
    names: Names = field(default_factory=Names)
    names_kept: int = 0  # when those that nothing refers to were last dropped
    lasting: LastingTies = field(default_factory=LastingTies)
    model: Model = field(default_factory=Model)
    followed: Followed = field(default_factory=dict)
    windows: int = 0  # that had rows
    follow_until: int = 0  # the window up to which lasting ties take a step in any case
    strength: float = 0.0  # at the last look for a phase change
    threshold: float = LEAST_STRENGTH
    speed: float = 0.0
    rings: RingTracker = field(default_factory=RingTracker)
    listing: Nodes = field(default_factory=lambda: np.empty(0, np.int32))  # as published at the last step
    journal: Journal = field(default_factory=Journal)
