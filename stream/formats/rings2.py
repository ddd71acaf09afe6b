"""The ring stage in format 2. Each step is stored once, with all that it changed."""

from functools import partial

import msgspec
import numpy as np

from graphtide.core.pairs import Pairs, RunningSum
from graphtide.core.rings.chains import Links
from graphtide.core.rings.evidence import Fit
from graphtide.core.rings.expectation import Past
from graphtide.core.rings.habits import TIE, Ties, TieTable, ages_of
from graphtide.stream.codec import Part, in_blocks, joined
from graphtide.stream.rings.history import Erasure, History
from graphtide.stream.rings.pool import WindowPool
from graphtide.stream.rings.tracker import OpenRing, RingTracker

Array = np.ndarray
StoredPairs = Part[tuple[Array, Array, Array]]  # keys, counts and amounts
_LAST_FIELDS = "last", "forward", "backward", "lead"


class StoredStep(msgspec.Struct):
    """By pair. A tie that had dealt again by the time this was written has nothing here, as a later step has it."""

    rarity: Array
    is_last: Array
    ties: Array  # last, forward, backward and lead, for those that are


class StoredRing(msgspec.Struct):
    number: int
    slots: Array
    shape: int
    first: int
    odds: float
    gain: float
    score: float
    observed: int
    expected: float
    fitted_in: int
    found_in: int
    started_at: int
    reported_score: float


class StoredRings(msgspec.Struct, kw_only=True):
    step: int
    starts: Array
    steps: list[tuple[StoredPairs, Part[StoredStep]]]  # oldest first
    erasures: list[tuple[Array, int]]
    links: Part[tuple[Array, Array, Array]]  # keys, steps and gains
    last_seen: list[Part[Array]]
    activity: list[Part[Array]]
    habits: Array
    marks: Array
    fading_steps: float
    pool: list[StoredPairs]
    pool_start: int
    pool_due: int
    rings: list[StoredRing]
    found: int


def store_pairs(pairs: Pairs) -> StoredPairs:
    return Part(lambda: pairs, pairs)


def restore_pairs(stored: StoredPairs) -> Pairs:
    return Pairs(*stored.make())


def store_rings(held: RingTracker) -> StoredRings:
    """It shares arrays with the tracker, so encode it before the next update."""
    history, past, pool = held.history, held.history.past, held.waiting
    steps = enumerate(zip(history.steps, history.rarities(), strict=True), history.oldest)
    return StoredRings(
        step=history.step,
        starts=history.starts,
        steps=[
            (
                store_pairs(pairs),
                Part(partial(_step, step, pairs.keys, rarity, history.table.ties), (pairs.keys,), step),
            )
            for step, (pairs, rarity) in steps
        ],
        erasures=list(history.erasures),
        links=Part(lambda: history.links, history.links),
        last_seen=in_blocks(history.last_seen),
        activity=in_blocks(past.activity),
        habits=past.habits,
        marks=past.marks,
        fading_steps=past.steps,
        pool=list(map(store_pairs, pool.pairs.parts)),
        pool_start=pool.start,
        pool_due=pool.due,
        rings=[
            StoredRing(number, *ring.fit, ring.fitted_in, ring.found_in, ring.started_at, ring.reported_score)
            for number, ring in held.open.items()
        ],
        found=held.found,
    )


def _step(step: int, keys: Array, rarity: Array, ties: Ties) -> StoredStep:
    own = ties.take(np.flatnonzero(ages_of(ties, step) == 0))
    is_last = np.zeros(keys.size, np.bool_)
    is_last[keys.searchsorted(own["key"])] = True
    return StoredStep(rarity, is_last, np.column_stack([own[name] for name in _LAST_FIELDS]))


def restore_rings(stored: StoredRings) -> RingTracker:
    steps, details = tuple(restore_pairs(pairs) for pairs, _ in stored.steps), [each.make() for _, each in stored.steps]
    past = Past(joined(stored.activity), stored.habits, stored.marks, stored.fading_steps)
    history = History(
        stored.step,
        stored.starts,
        steps,
        joined(stored.last_seen),
        past,
        TieTable(_ties(steps, details)),
        links=Links(*stored.links.make()),
    )
    history.relink([each.rarity for each in details])
    for erasure in stored.erasures:
        history.erase(Erasure(*erasure))
    pool = WindowPool(RunningSum.of(*map(restore_pairs, stored.pool)), stored.pool_start, stored.pool_due)
    rings = {
        ring.number: OpenRing(
            Fit(*(getattr(ring, name) for name in Fit._fields)),
            ring.fitted_in,
            ring.found_in,
            ring.started_at,
            ring.reported_score,
        )
        for ring in stored.rings
    }
    return RingTracker(history, pool, rings, stored.found)


def _ties(steps: tuple[Pairs, ...], details: list[StoredStep]) -> Ties:
    """Each as the latest step has it."""
    if not steps:
        return np.empty(0, TIE)
    keys = np.concatenate([pairs.keys[each.is_last] for pairs, each in zip(steps, details, strict=True)]) & ~1
    order = keys.argsort(kind="stable")
    keys = keys[order]
    is_latest = np.append(keys[1:] != keys[:-1], True)
    rest = np.concatenate([each.ties for each in details]).view(np.int64)[order[is_latest], 0]
    return np.column_stack([keys[is_latest], rest]).view(TIE)[:, 0]
