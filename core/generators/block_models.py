"""The network models of Bao and Michailidis, the series that they build from them, and that of Bakker et al.

A `plan` maps step 0, and each step at which the communities change, to the labels from then on.
"""

from collections.abc import Callable

import numpy as np

from graphtide.core.arrays import Floats, Ints
from graphtide.core.dense import require_small
from graphtide.core.generators.series import ABSENT, OUTLIER, Series, blocks, hold, mirror, relabel, split_off

Plan = dict[int, Ints]


def _together(labels: Ints) -> Floats:
    return np.asarray((labels[:, None] == labels) & (labels >= 0), np.float64)


def _series(plan: Plan, steps: int, seed: int, draw: Callable[[int, np.random.Generator], Floats]) -> Series:
    """`draw` gets the step at which the current phase began, and the current step's own random numbers."""
    require_small(len(plan[0]))

    def snapshot(step: int) -> Floats:
        start = max(change for change in plan if change <= step)
        present = plan[start] != ABSENT
        weights = np.clip(draw(start, np.random.default_rng([seed, 0, step])), 0, 1)
        return mirror(weights * np.outer(present, present))

    return Series(snapshot, hold(plan, steps), tuple(plan)[1:])


def _noise(rng: np.random.Generator, nodes: int, sparse: float, dense: float) -> Floats:
    noise = rng.uniform(-dense, dense, (nodes, nodes))
    spikes = rng.random((nodes, nodes), np.float32) < sparse
    noise[spikes] += rng.uniform(-1, 1, np.count_nonzero(spikes))
    return noise


def factor_model(plan: Plan, steps: int, seed: int = 0, sparse: float = 0.1, dense: float = 0.1) -> Series:
    """A = UUᵀ + S + E, clipped to [0, 1], with U drawn afresh for each phase.

    U has a column for each community: uniform on (0.6, 1) for its members and on (0, 0.4) for everyone else. A
    share `sparse` of S is uniform on (−1, 1), and E is uniform on (−`dense`, `dense`).

    >>> factor_model({0: blocks(3, 3)}, steps=4)[0].shape
    (6, 6)
    """

    def draw(start: int, rng: np.random.Generator) -> Floats:
        labels = plan[start]
        member = labels[:, None] == np.unique(labels[labels >= 0])
        factors = np.random.default_rng([seed, 1, start]).uniform(0, 0.4, member.shape) + 0.6 * member
        return np.asarray(factors @ factors.T + _noise(rng, labels.size, sparse, dense))

    return _series(plan, steps, seed, draw)


def block_model(plan: Plan, steps: int, seed: int = 0, inside: float = 0.6) -> Series:
    """The stochastic block model: a pair within a community is tied with chance `inside`, then 5% of all pairs
    are switched on and 5% off.

    >>> np.unique(block_model({0: blocks(9, 9)}, steps=4)[0]).tolist()
    [0.0, 1.0]
    """

    def draw(start: int, rng: np.random.Generator) -> Floats:
        ties, flips = rng.random((2, plan[start].size, plan[start].size))
        return np.asarray(_together(plan[start]) * (ties < inside) + (flips < 0.05) - (flips > 0.95))

    return _series(plan, steps, seed, draw)


def weighted_block_model(
    plan: Plan, steps: int, seed: int = 0, spread: float = 0.6, sparse: float = 0.1, dense: float = 0.1
) -> Series:
    """Weights uniform on (1 − `spread`, 1) within a community and on (0, `spread`) elsewhere, plus the noise of
    `factor_model`. `spread` is the paper's ub.

    >>> weighted_block_model({0: blocks(2, 1)}, 1, spread=0, sparse=0, dense=0)[0].tolist()
    [[1.0, 1.0, 0.0], [1.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """

    def draw(start: int, rng: np.random.Generator) -> Floats:
        together = _together(plan[start])
        weights = rng.uniform(0, spread, together.shape) + (1 - spread) * together
        return weights + _noise(rng, len(together), sparse, dense)

    return _series(plan, steps, seed, draw)


def long_plan() -> Plan:
    """The paper's 200-step example on 1,000 nodes: 11, 11, 7 and 12 communities.

    The paper lists what happens during steps 61 to 65 and 131 to 135, but not in which order. We do one part a step.

    >>> list(long_plan())
    [0, 31, 61, 62, 63, 64, 65, 131, 132, 133, 134, 135]
    """
    plan = {0: blocks(100, 100, 90, 90, 80, 80, 70, 70, 60, 60, 50, outliers=50, absent=100)}
    plan[31] = relabel(plan[0], {ABSENT: OUTLIER})
    plan[61] = plan[0]
    for step, move in enumerate([{10: 0}, {9: 1}, {7: 6}, {8: 6}], start=62):
        plan[step] = relabel(plan[step - 1], move)
    plan[131] = relabel(plan[65], {ABSENT: OUTLIER})
    plan[132] = relabel(plan[31], {7: 6, 8: 6})
    plan[133] = relabel(plan[31], {8: OUTLIER})
    plan[134] = split_off(plan[133], 1, 50)
    plan[135] = split_off(plan[134], 2, 45)
    return plan


def short_plan() -> Plan:
    """The paper's 30-step series on 1,000 nodes: 11 communities, then 9 from step 10, then 7 from step 20.

    >>> block_model(short_plan(), steps=30).changes
    (10, 20)
    """
    first = blocks(120, 100, 100, 100, 80, 80, 70, 70, 70, 60, 60, outliers=90)
    second = relabel(first, {10: 0, 9: 1})
    return {0: first, 10: second, 20: relabel(second, {7: 6, 8: 6})}


def split_plan() -> Plan:
    """The paper's 40-step series on 500 nodes, in which the largest of four communities splits after 20 steps.

    >>> np.bincount(split_plan()[20]).tolist()
    [125, 150, 100, 50, 75]
    """
    first = blocks(200, 150, 100, 50)
    return {0: first, 20: split_off(first, 0, 75)}


def merge_and_split(seed: int = 0, size: int = 100, inside: float = 0.15) -> Series:
    """Two Erdős-Rényi graphs that merge by the fourth of seven snapshots and then part (Bakker et al.).

    Ties between the two are added until they are as likely as those `inside`, and then taken away. The paper does
    not give the steps; ours are 5%, 10%, 20% and 100% of `inside`.

    >>> merge_and_split().changes
    (3, 4)
    """
    require_small(2 * size)
    apart = blocks(size, size)
    together, rng = _together(apart), np.random.default_rng(seed)
    # A pair keeps its draw, so that ties only come while merging and only go while parting.
    draws = mirror(rng.random(together.shape)) + np.eye(2 * size)
    between = [0.05, 0.1, 0.2, 1.0, 0.2, 0.1, 0.05]
    return Series(
        lambda step: (draws < inside * np.maximum(together, between[step])).astype(np.float64),
        hold({0: apart, 3: 0 * apart, 4: apart}, len(between)),
        (3, 4),
    )
