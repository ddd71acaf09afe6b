"""Streams written as scenes of who talks with whom, and a tracker's run laid open for assertions."""

import os
from datetime import timedelta
from itertools import combinations

import numpy as np
import polars as pl
from hypothesis import HealthCheck, settings

from graphtide import Tracker
from graphtide.connectors.simulation import HOUR, START
from graphtide.stream.batch import INTERACTION, SCHEMA, to_datetime

TRANSITIONS = ("birth", "death", "resurgence", "merge", "split", "growth", "contraction")


def examples(count):
    """Settings for a property test that draws the same cases on every run. EXAMPLES=2000 gives the long form."""
    count = int(os.environ.get("EXAMPLES", count))
    return settings(max_examples=count, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


def people(prefix, count=30):
    return [f"{prefix}{number}" for number in range(count)]


A, B, C, D, E, F = map(people, "abcdef")


def rows(window, pairs, *, weight=1.0, op=INTERACTION, minute=0):
    time = START + window * HOUR + minute * HOUR // 60
    return pl.DataFrame([(*pair, time, weight, op) for pair in pairs], SCHEMA, orient="row")


def clique(members):
    return list(combinations(members, 2))


def chatter(groups, random, *, degree=12, mixing=0.05):
    """One window's pairs. A share `mixing` of them go to anyone."""
    everyone, pairs = [name for members in groups for name in members], []
    for members in groups:
        count = len(members) * degree // 2
        near, far = random.choice(members, count), random.choice(everyone, count)
        targets = np.where(random.random(count) < mixing, far, near)
        pairs += zip(random.choice(members, count).tolist(), targets.tolist(), strict=True)
    return pairs


def play(*scenes, seed=0, **manner):
    """One batch a window. A scene is a number of windows and the groups that talk in them."""
    random = np.random.default_rng(seed)
    casts = [groups for windows, groups in scenes for _ in range(windows)]
    return [rows(window, chatter(groups, random, **manner)) for window, groups in enumerate(casts)]


def window_of(moment):
    return (moment - to_datetime(START)) // timedelta(hours=1)


def kind(event):
    return event.type.removeprefix("community.")


def communities(outcome):
    return {name: set(nodes) for name, nodes in outcome.memberships().group_by("community").agg("node").iter_rows()}


class Run:
    def __init__(self, batches, **options):
        tracker = Tracker("1h", **options)
        outcomes = [outcome for batch in batches for outcome in tracker.feed(batch).outcomes]
        outcomes += tracker.finish().outcomes
        self.tracker = tracker
        self.outcomes = {window_of(to_datetime(outcome.start)): outcome for outcome in outcomes}
        self.events = [event for outcome in outcomes for event in outcome.events]

    def told(self, *kinds, since=0):
        return [event for event in self.events if kind(event) in kinds and window_of(event.window_start) >= since]

    def transitions(self, since=0):
        return self.told(*TRANSITIONS, since=since)

    def communities(self, window=None):
        """Members by community when a window closed, by default the last."""
        return communities(self.outcomes[max(self.outcomes) if window is None else window])

    def groups(self, window=None):
        return sorted(sorted(nodes) for name, nodes in self.communities(window).items() if ":" not in name)

    def id_of(self, members, window=None):
        """The community that is exactly these members."""
        found = self.communities(window).items()
        (name,) = [name for name, nodes in found if nodes == set(members) and ":" not in name]
        return name


def as_groups(*groups):
    return sorted(map(sorted, groups))
