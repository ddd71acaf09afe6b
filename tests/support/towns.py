"""1,000 accounts in towns of 100. Each makes one contact a day, 80% of them inside its town."""

import numpy as np
import polars as pl

from graphtide import Tracker
from graphtide.connectors.simulation import HOUR, START
from graphtide.stream.batch import INTERACTION, SCHEMA, to_datetime
from support.scenes import clique, communities

DAY = 24 * HOUR
SIX = [f"t{town}07" for town in range(6)]


def with_clique(members, days, *, length=30, inside=0.8, seed=0):
    """One batch a day. The members all contact each other on the given days."""
    random, accounts = np.random.default_rng(seed), np.arange(1000)
    for day in range(length):
        near, far = accounts // 100 * 100 + random.integers(0, 100, 1000), random.integers(0, 1000, 1000)
        targets = np.where(random.random(1000) < inside, near, far)
        pairs = [(f"t{source:03}", f"t{target:03}") for source, target in enumerate(targets)]
        pairs += clique(members) if day in days else []
        yield pl.DataFrame([(*pair, START + day * DAY, 1.0, INTERACTION) for pair in pairs], SCHEMA, orient="row")


def by_day(batches, **options):
    """The events, and the last listing."""
    tracker = Tracker("1d", **options)
    outcomes = [outcome for batch in batches for outcome in tracker.feed(batch).outcomes] + [*tracker.finish().outcomes]
    return [event for outcome in outcomes for event in outcome.events], communities(outcomes[-1])


def day_of(moment):
    return (moment - to_datetime(START)).days
