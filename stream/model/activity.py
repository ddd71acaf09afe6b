"""Who has fallen silent: communities that have ended, and members that are no longer listed."""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Nodes
from graphtide.core.changes.detection import Past
from graphtide.core.changes.history import DATING
from graphtide.core.changes.scan import scatter
from graphtide.core.changes.series import flows
from graphtide.core.communities.network import TINY
from graphtide.core.graph import only

AWAKE = 0.25  # of its usual cohesion, below which a community's ties no longer speak for it
PAUSE = 1.5  # times the longest silence from which it came back, that a community is granted
ABSENT = 7.0  # missed ties after which a member is no longer listed, unless members often come back from more
GONE = 4.0  # times that, after which it is forgotten


class Clock(NamedTuple):
    """The weight of all the stream's traffic, without the newest step and with it."""

    before: float
    now: float


class Activity(NamedTuple):
    """Of one community. Silence is measured in the weight of the stream's traffic, so a quiet night costs nothing."""

    heard_at: float = math.inf  # the stream's traffic when it was last active
    longest_silence: float = 0.0  # that ended
    cohesion: float = 0.0  # as remembered

    def after(self, inside: float, volume: float, is_behind: bool, clock: Clock) -> "Activity":
        """One whose rows mostly come late, and so unevenly, is granted a few steps of silence."""
        granted = is_behind * DATING * (clock.now - clock.before)
        return self.heard(clock, granted) if inside > AWAKE * self.cohesion * volume else self

    def heard(self, clock: Clock, granted: float = 0.0) -> "Activity":
        return Activity(clock.now, max(self.longest_silence, granted, clock.before - self.heard_at), self.cohesion)


class Endings(NamedTuple):
    """By community; 0 for one that goes on."""

    span: Nodes
    evidence: Floats


def find_endings(activities: list[Activity], labels: Nodes, past: Past, now: float) -> Endings:
    """The communities whose silence is longer than any pause of theirs, and than their own burstiness explains."""
    endings = Endings(np.zeros(len(activities), np.int32), np.zeros(len(activities)))
    silent = np.array([now - each.heard_at > PAUSE * each.longest_silence for each in activities], np.bool_)
    if not silent.any():
        return endings
    sets, count = only(labels, silent), int(np.count_nonzero(silent))
    inner, lengths = flows(past.segments, sets, count).inside / 2, past.lengths(sets, count)
    traffic = np.array([segment.weight for segment in past.segments])
    for column, label in enumerate(np.flatnonzero(silent).tolist()):
        silence = now - activities[label].heard_at
        span = min(int(traffic.cumsum().searchsorted(silence * (1 - 1e-9))) + 1, traffic.size)
        hits, trials = inner[span : lengths[column], column], traffic[span : lengths[column]]
        evidence = past.threshold  # if it has been silent for as long as is remembered
        if hits.sum() > 0:
            # The chance of no event under a negative binomial, whose events come in bursts.
            burst = scatter(hits, trials, past.dispersion) / past.dispersion + TINY
            evidence = silence * hits.sum() / trials.sum() / past.dispersion * math.log(burst) / (burst - 1)
        if evidence >= past.threshold:
            endings.span[label], endings.evidence[label] = span, evidence
    return endings
