"""Networks of coupled oscillators, in the two settings of Bao and Michailidis (equations 5 and 6).

dθᵢ/dt = ωᵢ + κ·Σⱼ Cᵢⱼ·sin(θⱼ − θᵢ), and a snapshot is Aᵢⱼ = ⟨|cos(θᵢ − θⱼ)|⟩ over independent runs.
"""

from collections.abc import Callable, Sequence

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints
from graphtide.core.dense import require_small
from graphtide.core.generators.series import Series, blocks, hold, relabel

COUPLING = 0.25
RUNS = 40


def oscillate(periods: Sequence[tuple[Floats, float, int]], rng: np.random.Generator) -> Callable[[int], Floats]:
    """Run through periods of (coupling matrix C, time step, steps), and return the snapshot of each step on request.

    Each run draws its own starting phases and its own ω from the standard normal distribution.

    >>> oscillate([(np.ones((30, 30)), 0.1, 50)], np.random.default_rng(0))(49).min().item() > 0.9
    True
    """
    require_small(len(periods[0][0]))
    shape = (RUNS, len(periods[0][0]))
    frequency, angle, history = rng.normal(size=shape), rng.uniform(0, 2 * np.pi, shape), []
    for coupled, time_step, steps in periods:
        # Euler steps of a twentieth of the fastest relaxation, as the paper's own time step would be unstable.
        parts = int(np.ceil(20 * time_step * COUPLING * coupled.sum(axis=1).max())) or 1
        for _ in range(steps):
            for _ in range(parts):
                sine, cosine = np.sin(angle), np.cos(angle)
                pull = cosine * (sine @ coupled) - sine * (cosine @ coupled)
                angle = angle + time_step / parts * (frequency + COUPLING * pull)
            history.append(angle)

    def snapshot(step: int) -> Floats:
        arrows = np.stack([np.cos(history[step]), np.sin(history[step])], axis=-1)
        return np.asarray(np.minimum(sum(np.abs(run @ run.T) for run in arrows) / RUNS, 1))

    return snapshot


def _matching(allowed: Bools, rng: np.random.Generator) -> Floats:
    """One random tie for each node, among the `allowed` pairs: pair off at random, then swap partners to mend."""
    pairs = rng.permutation(len(allowed)).reshape(-1, 2)
    while (wrong := np.flatnonzero(~allowed[pairs[:, 0], pairs[:, 1]])).size:
        row, other = rng.choice(wrong), rng.integers(len(pairs))
        (first, second), (third, fourth) = pairs[row], rng.permutation(pairs[other])
        if row != other and allowed[first, third]:  # mends one pair and spoils at most one
            pairs[[row, other]] = (first, third), (second, fourth)
    ties = np.zeros(allowed.shape)
    ties[pairs, pairs[:, ::-1]] = 1
    return ties


def _coupling(labels: Ints, rng: np.random.Generator) -> Floats:
    """Each node has exactly 14/16 of its community's size in ties inside it, and one outside."""
    ties = _matching(labels[:, None] != labels, rng)
    for label in np.unique(labels):
        ring = rng.permutation(np.flatnonzero(labels == label))
        for reach in range(1, 7 * ring.size // 16 + 1):
            ties[ring, np.roll(ring, reach)] = ties[np.roll(ring, reach), ring] = 1
    return ties


def merging_oscillators(seed: int = 0) -> Series:
    """256 oscillators over 280 steps, whose 16 communities merge into 7, 4 and 2 at steps 71, 141 and 211.

    >>> merging_oscillators().changes
    (71, 141, 211)
    """
    plan = {0: blocks(*[16] * 16)}
    plan[71] = relabel(plan[0], {1: 0, 2: 0, 3: 0, 5: 4, 6: 4, 8: 7, 9: 7, 11: 10, 13: 12})
    plan[141] = relabel(plan[71], {14: 0, 15: 0, 10: 4})
    plan[211] = relabel(plan[141], {12: 0, 7: 4})
    rng = np.random.default_rng(seed)
    couplings = [_coupling(labels, rng) for labels in plan.values()]
    periods = zip(couplings, (0.1, 0.08, 0.05, 0.02), np.diff([*plan, 280]).tolist(), strict=True)
    return Series(oscillate(list(periods), rng), hold(plan, 280), tuple(plan)[1:])


def nested_oscillators(seed: int = 0) -> Series:
    """256 oscillators over 100 steps, in 16 communities that make up 4 larger ones, `labels // 4`.

    A node has 15 ties in its community, 3 in the rest of its larger one, and 1 outside that.

    >>> nested_oscillators()[99].shape
    (256, 256)
    """
    labels, rng = blocks(*[16] * 16), np.random.default_rng(seed)
    small, large = labels[:, None] == labels, labels[:, None] // 4 == labels // 4
    ties = small - np.eye(labels.size) + _matching(~large, rng)
    for _ in range(3):
        ties += _matching(large & ~small & (ties == 0), rng)
    return Series(oscillate([(ties, 0.1, 100)], rng), hold({0: labels}, 100), ())
