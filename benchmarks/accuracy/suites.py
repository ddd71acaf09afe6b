"""The streams. Each is a plan for the generator, and every contender meets all of them with one setting."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphtide.core.generators.planted import NO_COMMUNITY, Change, Kind, Plan, Step, generate

LIFE: tuple[Kind, ...] = ("birth", "merge", "death", "split", "resurgence", "reshuffle")
SEEDS = 5


@dataclass(frozen=True)
class Case:
    plan: Plan
    tolerance: int = 3  # windows after a change within which a report counts
    lfr: bool = False

    def steps(self) -> Iterator[Step]:
        if self.lfr:
            from benchmarks.accuracy import lfr

            return lfr.stream(self.plan)
        return generate(self.plan)

    def seeds(self) -> list[int]:
        first = next(self.steps())
        members = first.nodes[first.communities != NO_COMMUNITY]
        return list(map(int, np.random.default_rng(0).permutation(members)[:SEEDS]))

    def reseeded(self, offset: int) -> "Case":
        return replace(self, plan=replace(self.plan, seed=self.plan.seed + offset))


def _changing(kinds: tuple[Kind, ...] = LIFE, every: int = 14, fade: int = 0, **options: Any) -> Plan:
    changes = tuple(Change(6 + every * (place + 1), kind, fade) for place, kind in enumerate(kinds))
    return Plan(changes=changes, windows=changes[-1].window + every, **options)


def _still(**options: Any) -> Case:
    return Case(Plan(windows=308, **options))  # 300 after the warm-up


PLANTED = {
    "plain": Case(_changing((*LIFE, "growth", "contraction"), seed=1)),
    "small": Case(_changing(nodes=200, communities=4, degree=20, seed=12)),
    "noisy": Case(_changing(mixing=0.6, degree=20, seed=2), tolerance=5),
    "thin": Case(_changing(every=24, degree=2, seed=3), tolerance=8),
    "uneven": Case(_changing(nodes=3000, communities=40, size_ratio=40, degree_ratio=30, seed=4)),
    "cycles": Case(_changing(daily_swing=0.7, staggered=True, weekend_dip=0.5, day=12, outages=0.03, seed=5), 5),
    "polluted": Case(_changing(spam=0.1, hubs=0.15, turnover=0.005, weight_spread=2, background=0.2, seed=6), 5),
    "bipartite": Case(_changing(nodes=2000, bipartite=True, degree=6, weight_spread=1.5, background=0.3, seed=7), 5),
    "habits": Case(_changing(ties="repeated", seed=8), tolerance=5),
    "lasting": Case(_changing(ties="lasting", degree=16, seed=9), tolerance=5),
    "gradual": Case(_changing(("merge", "split", "birth", "death"), every=24, fade=10, seed=10), tolerance=5),
    "returning": Case(_changing(("merge", "return", "return", "return", "return"), every=8, seed=11)),
}

# Held out: the defaults are never tuned on these.
FRESH = {
    "village": Case(_changing(nodes=100, communities=4, degree=10, seed=101), tolerance=5),
    "whisper": Case(_changing(every=24, nodes=2500, communities=14, degree=2, mixing=0.1, seed=102), tolerance=8),
    "crowd": Case(_changing(nodes=800, communities=7, degree=100, mixing=0.55, weight_spread=0.7, seed=103)),
    "lfr": Case(
        _changing(("merge", "split", "reshuffle", "split", "merge"), nodes=5000, degree=20, mixing=0.4, seed=104),
        lfr=True,
    ),
    "market": Case(
        _changing(nodes=8000, communities=30, degree=8, bipartite=True, hubs=0.1, daily_swing=0.5, seed=105), 5
    ),
    "friends": Case(_changing(nodes=4000, communities=25, degree=24, ties="lasting", degree_ratio=20, seed=106), 5),
    "city": Case(_changing(every=10, nodes=50_000, communities=200, size_ratio=10, turnover=0.002, seed=107), 5),
}

STILL = {
    "small": _still(nodes=200, communities=4, degree=20, seed=201),
    "thin": _still(degree=2, seed=202),
    "cycles": _still(daily_swing=0.8, staggered=True, weekend_dip=0.6, outages=0.04, seed=203),
    "polluted": _still(spam=0.1, hubs=0.2, turnover=0.01, weight_spread=2, background=0.3, seed=204),
    "habits": _still(ties="repeated", degree_ratio=20, seed=205),
    "lasting": _still(ties="lasting", degree=16, seed=206),
    "uneven": _still(communities=25, size_ratio=20, bipartite=True, seed=207),
    "formless": _still(communities=0, seed=208),
    "formless-thin": _still(communities=0, degree=2, degree_ratio=50, weight_spread=1.5, seed=209),
    "formless-ties": _still(communities=0, degree=8, ties="repeated", seed=210),
}

SUITES = {"planted": PLANTED, "fresh": FRESH, "still": STILL}
