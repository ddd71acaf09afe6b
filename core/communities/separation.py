"""Whether two sets of nodes are one community or two. Merges and splits are both decided by it."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.communities.model import LEAST_BACKGROUND, Fit
from graphtide.core.communities.network import TINY, Network
from graphtide.core.edges import contract

NEGLIGIBLE = 0.01  # of the weight inside either of two communities, below which that between them is not looked at


class Separation(NamedTuple):
    """An entry for each pair of sets."""

    first: Nodes
    second: Nodes
    affinity: Floats  # the weight between them, over what their degrees alone would give
    closeness: Floats  # 0 if they are tied to each other as communities usually are, 1 if as they are within
    gain: Floats  # the evidence that they are two
    excess: Floats  # the evidence that they are tied more than communities usually are
    is_mutual: Bools  # whether each keeps at least half as much of its ties within the pair as the other does
    cost: Floats  # of naming each member's side


_NONE, _NO_SETS = np.empty(0), np.empty(0, np.int32)
NO_SEPARATION = Separation(_NO_SETS, _NO_SETS, _NONE, _NONE, _NONE, _NONE, np.empty(0, np.bool_), _NONE)


def _log_ratio(seen: Floats, expected: Floats) -> Floats:
    """seen·ln(seen / expected). SciPy has it, but importing that would add a third to a small file's run."""
    return seen * np.log(np.maximum(seen, TINY) / expected)


def mixed_weight(between: Floats, first_inside: Floats, second_inside: Floats) -> Floats:
    """The weight between two sets if their ties among themselves ignored the difference."""
    first, second = first_inside + between, second_inside + between
    return first * second / (first + second + TINY)


def separate(
    network: Network, model: Fit, first: Nodes, second: Nodes, between: Floats, whole: Fit, usual: float = np.inf
) -> Separation:
    """`whole` gives the background. It is `model` itself, or that with each pair as one community.

    Where a pair is nearly all of the graph, the background is its own affinity, or the `usual` one if that is lower.
    """
    inside, volume, size, dispersion = (
        (column[first], column[second]) for column in (model.inside, model.volume, model.size, model.dispersion)
    )
    chance = volume[0] * volume[1] / network.total
    # A small set has fewer pairs than its volume suggests, as no node is tied to itself.
    pairs = [model.chance[side] * network.total / (model.volume[side] ** 2 + TINY) for side in (first, second)]
    ends = [weight + between for weight in inside]
    room = ends[0] ** 2 * pairs[0] + ends[1] ** 2 * pairs[1] + 2 * ends[0] * ends[1] + TINY
    within = ends[0] + ends[1]
    mixed = within * ends[0] * ends[1] / room
    counted = 2.0 * (whole is model)
    elsewhere, elsewhere_chance = whole.between - counted * between, whole.between_chance - counted * chance
    own = np.minimum(between / (chance + TINY), usual)
    background = np.where(elsewhere_chance < chance / 4, own, elsewhere / np.maximum(elsewhere_chance, TINY))
    apart = np.minimum(np.maximum(background, LEAST_BACKGROUND) * chance, mixed)
    gain = _log_ratio(between, mixed + TINY) + _log_ratio(
        np.maximum(within / 2 - between, 0), np.maximum(within / 2 - mixed, TINY)
    )
    unit = (dispersion[0] * volume[0] + dispersion[1] * volume[1]) / (volume[0] + volume[1] + TINY) + TINY
    kept = ends[0] * volume[1], ends[1] * volume[0]
    members = size[0] + size[1] + TINY
    return Separation(
        first,
        second,
        affinity=between / (chance + TINY),
        closeness=(between - apart + TINY) / (mixed - apart + TINY),
        gain=np.where(between < mixed, gain / unit, 0.0),
        excess=np.where(between > apart, (_log_ratio(between, apart + TINY) - between + apart) / unit, 0.0),
        is_mutual=2 * np.minimum(*kept) >= np.maximum(*kept),
        cost=-_log_ratio(size[0], members) - _log_ratio(size[1], members),
    )


def neighbours(network: Network, labels: Nodes, model: Fit, usual: float) -> Separation:
    """Of each two communities that are tied more than the background explains."""
    if model.size.size < 2:
        return NO_SEPARATION
    lows, highs, between = contract(network.edges, labels, model.size.size)
    chosen = between >= NEGLIGIBLE * np.minimum(model.inside.take(lows), model.inside.take(highs))
    first, second, between = lows[chosen].view(np.int32), highs[chosen].view(np.int32), between[chosen]
    chosen = between >= (1 - 1e-6) * model.background * model.volume[first] * model.volume[second] / network.total
    if not chosen.any():
        return NO_SEPARATION
    return separate(network, model, first[chosen], second[chosen], between[chosen].astype(np.float64), model, usual)
