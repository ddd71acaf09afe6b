"""A ring's boundary moves while that makes the ring likelier.

A ring adds a chance of dealing, in each step, to every pair of its shape. A tie that took place then gains
ln(1 + odds × rarity), and each pair of the shape costs ln(1 + odds) a step whether it dealt or not. A node is drawn
in by the gains of its ties to members, and held back by the pairs that it would add and by the cost of naming it.

A member is given as a slot: twice its number, plus 1 if it is a target of a block.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphtide.core.arrays import Bools, Floats, Ints, Nodes
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.rings.log import SOURCE, Log, follow, is_since

CLIQUE, BLOCK, CYCLE = SHAPES = range(3)
CHAIN = 3  # has no pairs that deal again and again, and so no boundary that moves
SMALLEST, LARGEST = 4, 40  # members
PATIENCE = 2  # nodes taken in at a loss, as a slow ring pays only once most of it is there
HOPELESS = 0.4  # of its naming cost: a node that would lose more is not taken in even so
LONGEST_READ = 4096  # entries of one node, so that a hub costs no more than this
PATHS, PATH_STEPS = 400, 24  # held, and extended, in the search for a cycle
PATH_DEBT = 1.0  # nats by which a path may fall short before it is given up
OUTSIDE = -1


class Model(NamedTuple):
    shape: int
    first: int  # the step in which the ring began
    odds: float  # of a pair dealing in one step because of the ring
    pair_cost: float  # since `first`
    naming_cost: float  # of one node


class Scratch(NamedTuple):
    """Arrays that are allocated once, and left as they were found."""

    owner: Nodes  # the open ring that a node is in. Ties inside one are no evidence for another
    ratio: Floats  # the likelihood ratio of the ties between each node and the one being read
    met: Nodes
    gains: Floats
    side: NDArray[np.int8]
    pull: Floats  # by slot: the gain of its ties to members
    is_listed: Bools
    front: Nodes  # the slots with any pull
    counts: Ints  # members on each side, and slots in the front
    reads: Ints  # one number
    paths: Nodes  # a tree, in rows of a node, its parent's row and its depth
    path_gains: Floats
    best: Nodes  # the answer


def new_scratch(nodes: int) -> Scratch:
    return Scratch(
        owner=np.full(nodes, OUTSIDE, np.int32),
        ratio=np.zeros(nodes),
        met=np.empty(LONGEST_READ, np.int32),
        gains=np.empty(LONGEST_READ),
        side=np.full(nodes, OUTSIDE, np.int8),
        pull=np.zeros(2 * nodes),
        is_listed=np.zeros(2 * nodes, np.bool_),
        front=np.empty(2 * nodes, np.int32),
        counts=np.zeros(3, np.int64),
        reads=np.zeros(1, np.int64),
        paths=np.empty((PATHS, 3), np.int32),
        path_gains=np.empty(PATHS),
        best=np.empty(LARGEST + 1, np.int32),
    )


@no_alloc_kernel
def move_each(
    log: Log, starts: Nodes, model: Model, reads: int, scratch: Scratch, found: Nodes, sizes: Ints, gains: Floats
) -> None:
    """From each row of slots in `starts`, the best ring nearby: its slots, their number and its gain in nats.

    The rows that remain once it has read this many entries are left.
    """
    scratch.reads[0] = 0
    for row in range(len(starts)):
        if scratch.reads[0] > reads:
            sizes[row], gains[row] = 0, -math.inf
        elif model.shape == CYCLE:
            sizes[row], gains[row] = _close_cycle(log, starts[row, 0] >> 1, model, scratch)
        else:
            sizes[row], gains[row] = _evolve(log, starts[row], model, scratch)
        for place in range(sizes[row]):
            found[row, place] = scratch.best[place]


@no_alloc_kernel
def _read_gains(log: Log, slot: int, model: Model, scratch: Scratch) -> int:
    """List the nodes that a slot has ties of the shape with, in `met`, and what those ties gain, in `gains`."""
    node, directed = slot >> 1, int(model.shape != CLIQUE)
    count, place, owner = 0, log.newest[node], scratch.owner[node]
    for _ in range(LONGEST_READ):
        if not is_since(log, place, model.first):
            break
        end, other, earlier = follow(log, place, node)
        scratch.reads[0] += 1
        if (not directed or end == slot & 1) and (owner == OUTSIDE or scratch.owner[other] != owner):
            if scratch.ratio[other] == 0:
                scratch.ratio[other], scratch.met[count] = 1.0, other
                count += 1
            ratio = scratch.ratio[other] * (1 + model.odds * log.entries[place]["rarity"][directed])
            scratch.ratio[other] = min(ratio, 1e250)
        place = earlier
    for index in range(count):
        scratch.gains[index] = math.log(scratch.ratio[scratch.met[index]])
        scratch.ratio[scratch.met[index]] = 0
    return count


@inline_kernel
def _list(slot: int, scratch: Scratch) -> None:
    if not scratch.is_listed[slot]:
        scratch.is_listed[slot], scratch.front[scratch.counts[2]] = True, slot
        scratch.counts[2] += 1


@no_alloc_kernel
def _flip(log: Log, slot: int, model: Model, scratch: Scratch) -> None:
    node, side = slot >> 1, slot & 1
    sign = 1 if scratch.side[node] == OUTSIDE else -1
    scratch.side[node] = side if sign > 0 else OUTSIDE
    scratch.counts[side] += sign
    _list(slot, scratch)
    for index in range(_read_gains(log, slot, model, scratch)):
        facing = 2 * scratch.met[index] + (1 - side if model.shape == BLOCK else 0)
        scratch.pull[facing] += sign * scratch.gains[index]
        _list(facing, scratch)


@inline_kernel
def _survey(model: Model, scratch: Scratch, newcomer: int) -> tuple[float, int, float, int, float]:
    """The ring's gain; the outsider that would add most, and how much; the member that adds least, and how much."""
    size = scratch.counts[0] + scratch.counts[1]
    total = math.lgamma(size + 1) - size * model.naming_cost
    joining_cost, staying_cost = model.naming_cost - math.log(size + 1), model.naming_cost - math.log(size)
    best, most, worst, least = OUTSIDE, -math.inf, OUTSIDE, math.inf
    for slot in scratch.front[: scratch.counts[2]]:
        side = scratch.side[slot >> 1]
        partners = scratch.counts[1 - (slot & 1)] if model.shape == BLOCK else size - (side != OUTSIDE)
        gain = scratch.pull[slot] - model.pair_cost * partners
        if side == OUTSIDE:
            if gain - joining_cost > most and scratch.pull[slot] > 1e-6:
                best, most = slot, gain - joining_cost
        elif side == slot & 1:
            total += gain / 2
            if gain - staying_cost < least and slot != newcomer:
                worst, least = slot, gain - staying_cost
    return total, best, most, worst, least


@no_alloc_kernel
def _evolve(log: Log, slots: Nodes, model: Model, scratch: Scratch) -> tuple[int, float]:
    for slot in slots:
        _flip(log, slot + 0, model, scratch)  # widened, so that one version is compiled
    best_size, best_gain, losses, newcomer = 0, -math.inf, 0, OUTSIDE
    for _ in range(3 * LARGEST):
        size = scratch.counts[0] + scratch.counts[1]
        gain, outsider, most, member, least = _survey(model, scratch, newcomer)
        if size >= SMALLEST and gain > best_gain + 1e-6:
            best_size, best_gain = 0, gain
            for slot in scratch.front[: scratch.counts[2]]:
                if scratch.side[slot >> 1] == slot & 1:
                    scratch.best[best_size] = slot
                    best_size += 1
        if size > SMALLEST and least < min(-most, -1e-6):
            _flip(log, member, model, scratch)
            newcomer = OUTSIDE
        elif most < -HOPELESS * model.naming_cost:
            break
        elif outsider != OUTSIDE and size <= LARGEST and (most > 0 or size < SMALLEST or losses < PATIENCE):
            losses += most <= 0 and size >= SMALLEST
            _flip(log, outsider, model, scratch)
            newcomer = outsider
        else:
            break
    for slot in scratch.front[: scratch.counts[2]]:
        scratch.pull[slot], scratch.is_listed[slot], scratch.side[slot >> 1] = 0, False, OUTSIDE
    scratch.counts[0] = scratch.counts[1] = scratch.counts[2] = 0
    return best_size, best_gain


@no_alloc_kernel
def _close_cycle(log: Log, origin: int, model: Model, scratch: Scratch) -> tuple[int, float]:
    """Extend the best path from `origin` again and again, and keep the best one that returns."""
    paths, gains = scratch.paths, scratch.path_gains
    paths[0, 0], paths[0, 1], paths[0, 2], gains[0] = origin, OUTSIDE, 1, 0.0
    count, best, best_gain = 1, OUTSIDE, -math.inf
    for _ in range(PATH_STEPS):
        tip = 0
        for path in range(count):
            tip = path if gains[path] > gains[tip] else tip
        so_far, gains[tip] = gains[tip], -math.inf
        if so_far < -PATH_DEBT:
            break
        for index in range(_read_gains(log, 2 * paths[tip, 0] + SOURCE, model, scratch)):
            node, gain = scratch.met[index], so_far + scratch.gains[index] - model.pair_cost - model.naming_cost
            if scratch.gains[index] < model.pair_cost + 1:  # a weak tie would close any strong path
                continue
            if node == origin and paths[tip, 2] >= SMALLEST and gain > best_gain:
                best, best_gain = tip, gain
            elif gain > -PATH_DEBT and count < PATHS and not _is_on_path(paths, tip, node):
                paths[count, 0], paths[count, 1], paths[count, 2], gains[count] = node, tip, paths[tip, 2] + 1, gain
                count += 1
    size = 0 if best == OUTSIDE else paths[best, 2]
    for place in range(size - 1, -1, -1):
        scratch.best[place], best = 2 * paths[best, 0], paths[best, 1]
    return size, best_gain


@inline_kernel
def _is_on_path(paths: Nodes, tip: int, node: int) -> bool:
    while tip != OUTSIDE and paths[tip, 0] != node:
        tip = paths[tip, 1]
    return tip != OUTSIDE
