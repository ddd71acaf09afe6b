"""A window's rows as a snapshot: its interactions, and the lasting ties that stand at its end."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Ints
from graphtide.core.pairs import NO_PAIRS, Events, Pairs
from graphtide.stream.batch import ADD, INTERACTION
from graphtide.stream.lasting import LastingTies, tie_keys
from graphtide.stream.model.names import Names
from graphtide.stream.outcome import Window
from graphtide.stream.watermark import NEVER


class Snapshot(NamedTuple):
    interactions: Pairs
    lasting: LastingTies
    added: Pairs = NO_PAIRS  # the lasting ties that it brought
    late: tuple[Events, Ints] | None = None  # the interactions from before the window, with their times


def snapshot_of(window: Window, names: Names, lasting: LastingTies) -> Snapshot:
    """Number the rows' nodes and bring the lasting ties up to date. Loops and weightless rows say nothing."""
    columns = {column.name: column for column in window.edges.get_columns()}
    weights, times, ops = (columns[name].to_numpy() for name in ("weight", "time", "op"))
    counts = columns["count"].to_numpy() if "count" in columns else None
    events = Events(*names.admit(window.edges), weights, counts)
    is_pair, added = events.sources != events.targets, NO_PAIRS
    counts_as_event = is_pair & (weights > 0)
    if np.count_nonzero(ops):
        counts_as_event &= ops == INTERACTION
        if (rows := np.flatnonzero(is_pair & (ops != INTERACTION))).size:
            keys, is_add = tie_keys(events.sources[rows], events.targets[rows]), ops[rows] == ADD
            lasting = lasting.after(keys, times[rows], weights[rows] * is_add)
            has_passed, has_weight = _has_passed(keys, times[rows], is_add), weights[rows] > 0
            counts_as_event[rows] = has_passed & has_weight
            added = Pairs.of(*events.take(rows[is_add & has_weight & ~has_passed]))
    on_time = counts_as_event & (times >= window.start)
    if np.count_nonzero(on_time) == on_time.size:
        return Snapshot(Pairs.of(*events), lasting, added)
    late = np.flatnonzero(counts_as_event & ~on_time)
    pairs = Pairs.of(*events.take(np.flatnonzero(on_time)))
    return Snapshot(pairs, lasting, added, (events.take(late), times[late]) if late.size else None)


def _has_passed(keys: Ints, times: Ints, is_add: Bools) -> Bools:
    """The adds whose ties began and ended inside the window, such as short calls. Each counts as an interaction."""
    removed, place = np.unique(keys[~is_add], return_inverse=True)
    if not removed.size:
        return np.zeros(keys.size, np.bool_)
    last_removal = np.full(removed.size, NEVER)
    np.maximum.at(last_removal, place, times[~is_add])
    at = np.minimum(removed.searchsorted(keys), removed.size - 1)
    passed: Bools = is_add & (removed[at] == keys) & (times < last_removal[at])
    return passed
