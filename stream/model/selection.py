"""Chooses the look-back, the weighting and the resolution by how well each predicts the stream.

Settings one rung away from the present one are fitted without the newest segments and scored on them.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Nodes
from graphtide.core.changes.history import EVIDENCE_POWER, Segments, Weighting
from graphtide.core.changes.recall import recall
from graphtide.core.communities.model import count_of, fit
from graphtide.core.communities.network import TINY, Network
from graphtide.stream.model.quantiles import RECENT

LADDERS = (
    (16.0, 64.0, 256.0, 1024.0, 4096.0),  # look-back, in ties a node
    (0.125, 0.25, 0.5, 1.0),  # power of a pair's count
    (0.0, 0.25, 0.5, 1.0),  # power of its mean amount
    (2 / 3, 1.0, 1.5, 2.25),  # resolution
)
LOOK_BACK, COUNT_POWER, AMOUNT_POWER, RESOLUTION = range(4)
DECAY = 0.9  # of a rival's record with each trial, so that a stream may change its ways
WORTHWHILE = 0.003  # its least lead, as a share of both gains: a switch costs users some transitions
SURE = 1.3  # standard errors by which a rival must lead
FEWEST_REFITS = 12, 2  # between two rounds of trials, which each cost about thirty; and while no community is found
TRIAL_BUDGET = 10_000  # ties that the trials of one refit may go through, while the stream is young


class Setting(NamedTuple):
    """A rung of each ladder."""

    rungs: tuple[int, ...] = (2, 1, 1, 2)

    def value(self, ladder: int) -> float:
        return LADDERS[ladder][self.rungs[ladder]]

    @property
    def weighting(self) -> Weighting:
        return Weighting(self.value(COUNT_POWER), self.value(AMOUNT_POWER))

    def rival(self, number: int) -> "Setting | None":
        """Rivals 2i and 2i + 1 are a rung down and a rung up ladder i."""
        ladder, rungs = number // 2, list(self.rungs)
        rungs[ladder] += 1 if number % 2 else -1
        return Setting(tuple(rungs)) if 0 <= rungs[ladder] < len(LADDERS[ladder]) else None


class Selection(NamedTuple):
    setting: Setting = Setting()
    records: Floats = np.zeros((2 * len(LADDERS), 3))  # by rival: decayed sums of 1, its lead and the square of that
    refits: int = 0
    due: float = 0.0  # trials


def predictive_gain(labels: Nodes, held_out: Network) -> float:
    """Nats a unit of weight, from knowing how much of it falls inside the communities."""
    return fit(held_out, labels, count_of(labels)).surprise


def select(
    selection: Selection,
    held_out: Segments,
    ties: int,
    refit: Callable[[Setting], Nodes],
    differs: Callable[[int, Setting], bool],
    finds_nothing: bool,
) -> Selection:
    """Try every rival, if their turn has come.

    `refit` fits a setting without the `held_out` segments, on a graph of about `ties` ties.
    `differs` says whether a rival on some ladder could give another answer at all.
    """
    setting, records, refits, due = selection
    neighbours = enumerate(map(setting.rival, range(len(records))))
    rivals = [(number, rival) for number, rival in neighbours if rival and differs(number // 2, rival)]
    # Trials thin out with age, and are never more than the budget pays for.
    due += min(
        len(records) / math.sqrt(1 + refits / len(records)) / max(FEWEST_REFITS[finds_nothing], refits / RECENT),
        TRIAL_BUDGET / (ties + 1),
    )
    if due < len(rivals) or not rivals:
        return selection._replace(refits=refits + 1, due=min(due, len(records)))
    labels = refit(setting)
    edges = recall(held_out, np.zeros(labels.size, np.int32), Weighting(EVIDENCE_POWER, EVIDENCE_POWER))
    target = Network.of(edges, labels.size)
    incumbent, records = predictive_gain(labels, target), records.copy()
    for number, rival in rivals:
        gain = predictive_gain(refit(rival), target)
        lead = (gain - incumbent) / (gain + incumbent + TINY)
        records[number] = DECAY * records[number] + (1.0, lead, lead * lead)
    count, total, squares = records.T
    # With no lead on average, the total over the root of the squares is a standard normal.
    leads = np.where((total > SURE * np.sqrt(squares)) & (total > WORTHWHILE * count), total / (count + TINY), 0.0)
    if leads.max() > 0 and (winner := setting.rival(int(leads.argmax()))):
        setting = winner
        ladder = int(leads.argmax()) // 2
        records[2 * ladder : 2 * ladder + 2] = 0
    return Selection(setting, records, refits + 1, due - len(rivals))
