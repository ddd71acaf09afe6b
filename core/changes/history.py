"""Each node's recent ties, window by window, and the graphs and series that are read off them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphtide.core.arrays import Bools, Ends, Floats, Ints, Nodes, Weights
from graphtide.core.boundaries.evidence import LEAST_DISPERSION, TINY, Evidence
from graphtide.core.compiled import inner, tight
from graphtide.core.graph import LANES, NOWHERE, Graph, empty_graph, lane, row, trimmed
from graphtide.core.parallel import in_halves

FAINT = 0.1  # below this a weight counts in proportion, so that damped ties stay faint under the square root
NEAR = 0.2  # of its ties, which an outsider must have with members to be looked at


class History(NamedTuple):
    """Compressed rows, newest window first. Age 0 is the window that closed last."""

    starts: Ints
    neighbours: Ends
    weights: Weights
    ages: NDArray[np.int16]


class Series(NamedTuple):
    """Sums over each group's members, with one row a group and one column an age."""

    inside: Floats  # weight to the same group
    across: Floats  # weight to the group's sibling, which is label ^ 1
    total: Floats
    squares: Floats

    def dispersion(self, size: Floats, population: int) -> Floats:
        """The weight of one observation within a window, for each group."""
        found = np.empty(size.size)
        _dispersions(self, size, population, found)
        return found


@tight
def _dispersions(series: Series, size: Floats, population: int, found: Floats) -> None:
    for label in range(size.size):
        total = squares = even = 0.0
        for age in range(series.total.shape[1]):
            total += series.total[label, age]
            squares += series.squares[label, age]
            even += series.total[label, age] * series.total[label, age]
        even /= max(size[label], 1.0) * max(population, 1)
        found[label] = max(squares + TINY - even, LEAST_DISPERSION * (squares + TINY)) / (total + TINY)


def empty_history() -> History:
    return History(*empty_graph(0, 0), np.empty(0, np.int16))


def advance(history: History, snapshot: Graph, kept: Nodes) -> History:
    """Age every tie, put the snapshot's in front, and drop those as old as their node's `kept`."""
    starts = np.zeros(kept.size + 1, np.int64)
    room = _count_kept(history, snapshot, kept, starts)
    new = History(starts, np.empty(room, np.uint32), np.empty(room, np.float32), np.empty(room, np.int16))
    in_halves(lambda first, last: _advance(history, snapshot, first, last, new), starts, room)
    return new


@tight
def _count_kept(old: History, snapshot: Graph, kept: Nodes, starts: Ints) -> int:
    for node in range(kept.size):
        first = last = 0
        if node < old.starts.size - 1:
            first, last = old.starts[node], old.starts[node + 1]
        while last > first and old.ages[last - 1] + 1 >= kept[node]:
            last -= 1
        starts[node + 1] = starts[node] + snapshot.starts[node + 1] - snapshot.starts[node] + last - first
    return starts[-1]  # type: ignore[no-any-return]


@tight
def _advance(old: History, snapshot: Graph, first_node: int, last_node: int, new: History) -> None:
    for node in range(first_node, last_node):
        start, end = new.starts[node], new.starts[node + 1]
        middle = start + snapshot.starts[node + 1] - snapshot.starts[node]
        _copy(snapshot.neighbours, snapshot.starts[node], new.neighbours, start, middle)
        _copy(snapshot.weights, snapshot.starts[node], new.weights, start, middle)
        for place in range(np.uint64(start), np.uint64(middle)):
            new.ages[place] = 0
        if middle < end:
            _copy(old.neighbours, old.starts[node], new.neighbours, middle, end)
            _copy(old.weights, old.starts[node], new.weights, middle, end)
            ages, earlier = new.ages[middle:end], old.ages[old.starts[node] :]
            for place in range(ages.size):
                ages[place] = earlier[place] + 1


@inner
def _copy(source: Ends | Weights, first: int, target: Ends | Weights, start: int, end: int) -> None:
    for place in range(np.uint64(end - start)):
        target[np.uint64(start) + place] = source[np.uint64(first) + place]


def renumber(history: History, new_number: Nodes) -> History:
    """Drop the nodes whose new number is NOWHERE, which must have no ties."""
    starts = history.starts[np.append(new_number[: history.starts.size - 1] != NOWHERE, True)]
    return History(starts, new_number[history.neighbours].view(np.uint32), history.weights, history.ages)


@inner
def soften(weight: float) -> float:
    """A tie used a hundred times says more than one used once, but not a hundred times more."""
    return min(math.sqrt(weight), weight * (1 / math.sqrt(FAINT)))


@tight
def weigh(weights: Weights) -> tuple[float, float, float]:
    """The sums of the weights as they are, softened and squared."""
    total = softened = squares = 0.0
    for weight in weights:
        total += weight
        softened += soften(weight)
        squares += np.float64(weight) * weight
    return total, softened, squares


def recall(history: History, spans: Nodes, exposure: Floats, population: int) -> Evidence:
    """The graph in which row v sums v's last `spans[v]` windows.

    `exposure[m]` is the softened weight of all ties in the last m windows, and `population` the number of nodes
    among which a tie could fall.
    """
    nodes = spans.size
    graph, figures = empty_graph(nodes, history.ages.size + 1), (np.empty(nodes), np.empty(nodes), np.zeros(nodes))
    evidence = Evidence(graph, *figures, population)

    def work(first: int, last: int) -> None:
        _recall(history, first, last, spans, exposure, evidence, np.zeros(nodes, np.float32))

    middle = in_halves(work, history.starts, history.ages.size * int(np.count_nonzero(spans)) // max(nodes, 1))
    if middle < nodes:
        _close_gap(graph, middle, history.starts[middle])
    return Evidence(trimmed(graph), *figures, population)


def _close_gap(graph: Graph, node: int, written_from: int) -> None:
    """Move the rows from `node` on, which were written further along, up against those before them."""
    starts, gap = graph.starts, written_from - graph.starts[node]
    for column in (graph.neighbours, graph.weights):
        column[starts[node] : starts[-1] - gap] = column[written_from : starts[-1]]
    starts[node + 1 :] -= gap


@tight
def _recall(
    history: History,
    first_node: int,
    last_node: int,
    spans: Nodes,
    exposure: Floats,
    evidence: Evidence,
    tally: Weights,
) -> None:
    graph, end = evidence.graph, np.uint64(history.starts[first_node])
    for node in range(first_node, last_node):
        first, span, activity = end, spans[node], 0.0
        for tie in row(history.starts, node):
            if history.ages[tie] >= span:
                break
            other, weight = history.neighbours[tie], history.weights[tie]
            graph.neighbours[end] = other
            end += np.uint64(tally[other] == 0)
            tally[other] += weight
            activity += soften(weight)
        strength = squares = 0.0
        for tie in range(first, end):
            weight = soften(tally[graph.neighbours[tie]])
            tally[graph.neighbours[tie]] = 0
            graph.weights[tie] = weight
            strength += weight
            squares += weight * weight
        graph.starts[node + 1] = end
        evidence.strength[node] = strength
        evidence.dispersion[node] = 1.0
        if end > first:
            evidence.share[node] = activity / exposure[span]
            typical = squares / strength
            evidence.dispersion[node] = max(typical - strength / evidence.population, LEAST_DISPERSION * typical)


def near(history: History, labels: Nodes, spans: Nodes) -> Bools:
    """The nodes that have a label, and those that share many ties with them. Reads only the rows of the first."""
    close: Bools = labels != NOWHERE
    _mark_near(history, labels, spans, np.zeros(labels.size, np.uint8), close)
    return close


@tight
def _mark_near(history: History, labels: Nodes, spans: Nodes, met: NDArray[np.uint8], close: Bools) -> None:
    for node in range(labels.size):
        if labels[node] != NOWHERE:
            for tie in row(history.starts, node):
                met[history.neighbours[tie]] += met[history.neighbours[tie]] < 255
    for node in range(labels.size):
        first, last = history.starts[node], history.starts[node + 1]
        if met[node] and not close[node] and last > first:
            recent = min(spans[node] / (history.ages[last - 1] + 1), 1.0)
            close[node] = met[node] >= min(NEAR * recent * (last - first), 255)


def survey(history: History, labels: Nodes, count: int, spans: Nodes, length: int) -> Series:
    """Each group's weight by age, over the last `spans[v]` windows of each member v."""
    halves = np.zeros((2, 4, count, length))

    def work(first: int, last: int) -> None:
        _survey(history, first, last, labels, spans, halves[int(first > 0)])

    in_halves(work, history.starts, history.ages.size)
    return Series(*(halves[0] + halves[1]))


@tight
def _survey(history: History, first_node: int, last_node: int, labels: Nodes, spans: Nodes, sums: Floats) -> None:
    series, step = Series(sums[0], sums[1], sums[2], sums[3]), np.uint64(1)
    for node in range(first_node, last_node):
        label, tie, last = labels[node], np.uint64(history.starts[node]), np.uint64(history.starts[node + 1])
        while label != NOWHERE and tie < last and history.ages[tie] < spans[node]:
            age = history.ages[tie]
            inside = across = total = squares = 0.0
            while tie < last and history.ages[tie] == age:
                weight, other = history.weights[tie], labels[history.neighbours[tie]]
                inside += weight * (other == label)
                across += weight * (other == label ^ 1)
                total += weight
                squares += weight * weight
                tie += step
            series.inside[label, age] += inside
            series.across[label, age] += across
            series.total[label, age] += total
            series.squares[label, age] += squares


def cross_table(history: History, cells: Nodes, count: int, length: int, rows: Nodes) -> Floats:
    """The weight from the nodes in `rows` to all nodes, as (age, cell, cell), for ages below `length`."""
    tables = np.zeros((LANES, length, count, count))
    _cross_table(history, cells, rows, tables)
    return tables.sum(axis=0)  # type: ignore[no-any-return]


@tight
def _cross_table(history: History, cells: Nodes, rows: Nodes, tables: Floats) -> None:
    for node in rows:
        sums = tables[:, :, cells[node]]
        for tie in row(history.starts, node):
            age, cell = np.uint32(history.ages[tie]), np.uint32(cells[history.neighbours[tie]])
            if age >= sums.shape[1]:
                break
            sums[lane(tie), age, cell] += history.weights[tie]
