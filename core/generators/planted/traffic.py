"""Who writes to whom: a degree-corrected block model, sampled without a loop over events."""

import numpy as np

from graphtide.core.arrays import Floats, Ints
from graphtide.core.generators.planted.layout import NO_COMMUNITY, Layout
from graphtide.core.generators.planted.plan import Plan

DEGREE_EXPONENT = 2.5  # the usual choice for LFR graphs is from 2 to 3
GOLDEN = 0.6180339887  # its multiples spread any number of communities evenly round the clock


class Traffic:
    def __init__(self, plan: Plan, seats: int, random: np.random.Generator) -> None:
        self._plan, self._random = plan, random
        tail = DEGREE_EXPONENT - 1
        activity = (1 - random.random(seats) * (1 - plan.degree_ratio**-tail)) ** (-1 / tail)
        receives = np.arange(seats) % 5 == 0
        self._appeal = activity * receives if plan.bipartite else activity
        sending = activity * ~receives if plan.bipartite else activity
        self._rate = sending / sending.mean() * plan.degree / 2

    def draw(self, layout: Layout, volume: Floats | float) -> Ints:
        """Pairs of seats, shape (2, events). Each seat sends `volume` times its usual number, on average."""
        random = self._random
        order = np.argsort(layout.community, kind="stable")
        sent = random.poisson((self._rate * layout.awake * volume)[order])
        # With the seats laid end to end by community, a target is a point in its stretch of the line.
        line = np.concatenate([[0], np.cumsum((self._appeal * layout.awake)[order])])
        community = layout.community[order]
        low, high = (np.repeat(line[np.searchsorted(community, community, side)], sent) for side in ("left", "right"))
        anywhere = random.random(len(low)) < self._plan.mixing
        anywhere |= np.repeat(community == NO_COMMUNITY, sent) | (low == high)
        low[anywhere], high[anywhere] = 0, line[-1]
        target = np.searchsorted(line[1:-1], random.uniform(low, high), "right")
        pairs = np.stack([np.repeat(order, sent), order[target]])
        return pairs.compress(pairs[0] != pairs[1], axis=1)

    def rhythm(self, layout: Layout, window: int) -> Floats:
        """Each seat's volume in this window, given the time of day and the day of the week."""
        plan = self._plan
        hour = window / plan.day + layout.community * (GOLDEN if plan.staggered else 0.0)
        weekend = window // plan.day % 7 >= 5
        return (1 + plan.daily_swing * np.sin(2 * np.pi * hour)) * (1 - plan.weekend_dip * weekend)
