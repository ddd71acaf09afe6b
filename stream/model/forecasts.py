"""Merges and splits that are under way: a steady trend in two sets' mixing, carried on along a geodesic."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Ints, Nodes
from graphtide.core.changes.detection import Past, mixing_series, sides_of_cuts, sides_of_pairs
from graphtide.core.changes.history import DATING
from graphtide.core.changes.scan import find_rises
from graphtide.core.changes.series import Flows, flows
from graphtide.core.communities.proposals import closest_pairs
from graphtide.core.communities.survey import Survey
from graphtide.core.geometry import log_euclidean
from graphtide.core.geometry.series import Geometry, trend

GEOMETRY: Geometry = log_euclidean
BIAS = 1e-3  # of the pair's volume, added to make its Laplacian definite


class Forecast(NamedTuple):
    kind: Literal["merge", "split"]
    communities: tuple[int, ...]  # two in rising order for a merge, one for a split
    expected_at: int
    expires_at: int  # after which it may be given again


def find_forecasts(recent: Survey, ids: Ints, past: Past, end: int) -> Iterator[Forecast]:
    """`recent` has the present communities, whose ids are `ids`. `end` is the time at which its newest segment ends."""
    pairs, criteria = recent.neighbours, recent.criteria
    if (chosen := closest_pairs(pairs, pairs.excess > past.threshold)).any():
        both = np.sort([ids[pairs.first[chosen]], ids[pairs.second[chosen]]], axis=0).T.tolist()
        for place, *times in _arrivals(
            sides_of_pairs(recent, chosen), len(both), past, end, criteria.merge_above, True
        ):
            yield Forecast("merge", tuple(both[place]), *times)
    if (chosen := recent.halves.is_real).any():
        each = ids[chosen].tolist()
        for place, *times in _arrivals(
            sides_of_cuts(recent, chosen), len(each), past, end, criteria.split_below, False
        ):
            yield Forecast("split", (each[place],), *times)


def _arrivals(
    sides: Nodes, count: int, past: Past, end: int, goal: float, rising: bool
) -> Iterator[tuple[int, int, int]]:
    series = flows(past.segments, sides, 2 * count)
    between, trials = mixing_series(series)
    hits, lengths = between if rising else trials - between, past.lengths(sides, 2 * count).reshape(-1, 2).min(axis=1)
    steps = find_rises(hits, trials, lengths, past.dispersion)
    edges = np.array([end, *(segment.start for segment in past.segments)], np.float64) - end
    for place in np.flatnonzero(steps.evidence > past.threshold).tolist():
        column, span = np.s_[: lengths[place], place : place + 1], int(steps.span[place])
        if not (ramp := _ramp(hits[column], trials[column], span, past)) or edges[ramp] >= 0:
            continue
        ahead = np.linspace(0, -DATING * edges[ramp], 8 * DATING + 1)
        both = np.s_[:ramp, 2 * place : 2 * place + 2]
        pair = Flows(series.volume[both], series.inside[both], between[:ramp, place])
        if (mixing := mixing_ahead(pair, (edges[:ramp] + edges[1 : ramp + 1]) / 2, ahead)).size:
            arrived = mixing >= goal if rising else mixing <= goal
            if arrived.any():
                yield place, end + int(ahead[max(int(arrived.argmax()), 1)]), end + int(2 * ahead[-1])


def _ramp(hits: Floats, trials: Floats, span: int, past: Past) -> int:
    """The segments of a rise in several steps, of which the clearest was `span` ago. 0 for one abrupt step."""
    later, earlier = (
        find_rises(hits[part], trials[part], np.array([len(hits[part])], np.int32), past.dispersion)
        for part in (slice(span), slice(span, None))
    )
    goes_on, began_earlier = (steps.evidence.item() > past.threshold / DATING for steps in (later, earlier))
    length = span + earlier.span.item() * began_earlier
    # An abrupt step inside a segment shows as two.
    return length if (goes_on or began_earlier) and length >= DATING - 1 and (goes_on or span < DATING) else 0


def mixing_ahead(pair: Flows, times: Floats, when: Floats) -> Floats:
    """On the geodesic through the pair's neighbourhood: a graph of its two sides and everyone else."""
    seen = pair.volume.all(axis=1)
    if np.count_nonzero(seen) < 2:
        return np.empty(0)
    volume, inside, between = (column[seen] for column in pair)
    total, graphs = volume.sum(axis=1, keepdims=True), np.zeros((len(volume), 3, 3))
    outside = np.maximum(volume - inside - between[:, None], 0)
    graphs[:, [0, 0, 1], [1, 2, 2]] = np.column_stack([between, outside]) / total
    unit = -times.min()
    future = np.maximum(trend(graphs + graphs.mT, times[seen] / unit, when / unit, GEOMETRY, BIAS), 0)
    # A Laplacian has no loops, so the ties inside follow from each side's keeping its share of the volume.
    within = np.maximum((volume / total).mean(axis=0) - future[:, :2, 2], 1e-9)
    mixing: Floats = future[:, 0, 1] * (1 / within).sum(axis=1)
    return mixing
