"""Evolves the boundaries from where they were, on the remembered graph: merges, moves, splits and births."""

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.boundaries.bisection import bisect
from graphtide.core.boundaries.discovery import propose
from graphtide.core.boundaries.evidence import NEARLY_ALL, TINY, Evidence
from graphtide.core.boundaries.merging import SPLIT, THICK, mergeable
from graphtide.core.boundaries.regions import Regions, disconnected, measure, relax
from graphtide.core.changes.onsets import Shifts, find_shifts
from graphtide.core.graph import NOWHERE, contract, totals
from graphtide.stream.model.memory import SHORTEST
from graphtide.stream.model.partition import Partition
from graphtide.stream.model.watch import BOTH_ENDS, Doubt, window_dispersion

WARY = 0.5
LOOSELY = 0.5  # of its community's cohesion, below which a member may be drawn into a new one
ROUNDS = 8
BRIEF_TIES = 4.5  # inner ties per member that the shortest look back should hold
CARVINGS = 3  # times that a failed candidate is cut in search of a real group inside it
FADED = 0.2  # of its cost: a community that gains less has come apart
PAID_BY_CHANGE = 0.5  # of a new boundary's cost that the contrast with earlier windows must pay
AS_TIGHT = 0.6  # of the others' cohesion above chance, which a newborn needs
STANDS_OUT = 5.0  # or times its chance cohesion: mere bystanders, whom members shun, reach up to 4
LEAST_TIES = 1.25  # per member: a tree, or a star, is no community


class Evolution:
    def __init__(self, partition: Partition, doubt: Doubt, min_size: int, whole_graph: bool) -> None:
        self.whole_graph = whole_graph
        self.partition, self.memory, self.doubt, self.min_size = partition, partition.memory, doubt, min_size
        self.margin = doubt.margin / 2  # boundaries pay their cost as well
        self.random = np.random.default_rng(self.memory.tick)

    def run(self) -> None:
        partition = self.partition
        self.settle()
        unsettled = np.ones(partition.count, np.bool_)
        for _ in range(ROUNDS):
            before = partition.count
            split = self._split(unsettled)
            if self.whole_graph:
                self._discover()
            if partition.count == before:
                break
            self.settle()
            unsettled = np.append(split, np.ones(partition.count - split.size, np.bool_))
        self._prune()

    def settle(self) -> None:
        """Merge and move until little changes."""
        partition = self.partition
        for _ in range(ROUNDS):
            if self._merge():
                continue
            moves = relax(partition.evidence, partition.regions, partition.labels, partition.anchors, self.whole_graph)
            if moves:
                partition.moved()
            if moves * 200 < self.memory.population:
                return

    @property
    def _stretches(self) -> tuple[int, int]:
        """How many brief spans to look back: always one, and a longer look in turn."""
        return 1, (self.memory.length, 2, 4, 2)[self.memory.tick % 4]

    def _date(self, parts: Floats, wholes: Floats, dispersion: Floats, cost: Floats | float) -> tuple[Shifts, Bools]:
        shifts = find_shifts(parts, wholes)
        needed = (self.doubt.bar + PAID_BY_CHANGE * cost) * dispersion
        return shifts, shifts.gain > needed

    def _date_cuts(self, sides: Nodes, count: int, cost: Floats | float) -> tuple[Shifts, Bools]:
        """When the share of ties that cross between labels 2i and 2i + 1 changed, and whether it surely did."""
        series = self.memory.survey(sides, 2 * count, self.memory.nodes.kept)
        series = type(series)(*(column[0::2] + column[1::2] for column in series))
        dispersion = window_dispersion(series, totals(sides >> 1, count), self.memory.population)
        return self._date(series.across / 2, (series.across + series.inside) / 2, dispersion, cost)

    def _merge(self) -> bool:
        partition = self.partition
        regions = partition.regions
        loose = (regions.cohesion < 1 - SPLIT / 2) & (regions.size > 0)
        if not loose.any():
            return False
        pairs = mergeable(contract(partition.evidence.graph, partition.labels, partition.count), regions, self.margin)
        if not pairs:
            return False
        first, second = np.array(pairs).T
        side_of = np.full(partition.count, NOWHERE)
        side_of[first], side_of[second] = 2 * np.arange(first.size), 2 * np.arange(first.size) + 1
        sides = partition.spread(side_of, NOWHERE).astype(np.int32)
        shifts, dated = self._date_cuts(sides, first.size, 0.0)
        dated &= shifts.after > shifts.before
        partition.note_changes(sides >> 1, np.flatnonzero(dated), shifts.span[dated])
        heir = np.append(np.arange(partition.count), NOWHERE)
        heir[second] = first
        for labels in (partition.labels, partition.anchors):
            labels[:] = heir[labels]
        partition.moved()
        lasted = np.minimum(partition.lasted[first], partition.lasted[second])
        partition.forget(first, np.where(dated, np.minimum(shifts.span, lasted), lasted))
        return True

    def _split(self, wanted: Bools) -> Bools:
        """Probe the wanted communities for a split, and return those that were split."""
        partition, nodes = self.partition, self.memory.nodes
        regions, lasted = partition.regions, partition.lasted.copy()
        wanted = wanted & (regions.size >= 2 * self.min_size)
        share, cohesion, size = (
            regions.share[: wanted.size],
            regions.cohesion[: wanted.size],
            regions.size[: wanted.size],
        )
        ties = share * cohesion * self.memory.exposure[-1] / self.memory.length / (size + TINY)
        brief = np.ceil(BRIEF_TIES / (ties + TINY)).clip(1, self.memory.length).astype(np.int64)
        was_split, tried = np.zeros(wanted.size, np.bool_), np.zeros(wanted.size, np.int64)
        for stretch in self._stretches:
            spans = np.minimum(brief * stretch, lasted)
            chosen = wanted & ~was_split & (spans > tried)
            if not chosen.any():
                continue
            tried = spans
            members = np.append(chosen, np.zeros(partition.count + 1 - chosen.size, np.bool_))[partition.labels]
            labels = np.where(members, partition.labels, NOWHERE)
            evidence = self.memory.recall(np.minimum(np.append(spans * chosen, 0)[labels], nodes.kept, dtype=np.int32))
            lean = self.random.random(labels.size) - 0.5 + (nodes.lean - 0.5) * (stretch > 1)
            parted, distinct, cost = self._halves(evidence, labels, chosen.size, lean)
            nodes.lean[members] = lean[members] > 0
            halves = parted | (distinct & (spans == lasted))
            if not halves.any():
                continue
            sides = np.where(np.append(halves, False)[labels], 2 * labels + (lean > 0), NOWHERE).astype(np.int32)
            shifts, dated = self._date_cuts(sides, halves.size, cost)
            dated &= shifts.after < shifts.before
            # A cut that shows only in the last few windows, with no sure step before them, is a passing huddle.
            accepted = np.flatnonzero(np.where(dated, parted, distinct & (spans == lasted)))
            partition.note_changes(labels, accepted[dated[accepted]], shifts.span[accepted[dated[accepted]]])
            partition.forget(accepted, np.where(dated, shifts.span, lasted)[accepted])
            new_label = np.full(halves.size + 1, NOWHERE)
            new_label[accepted] = partition.open(partition.lasted[accepted])
            leaving = (new_label[labels] != NOWHERE) & (lean > 0)
            partition.assign(leaving, new_label[labels[leaving]])
            partition.anchors[(new_label[labels] != NOWHERE) & (evidence.strength == 0)] = NOWHERE
            was_split[accepted] = True
        return was_split

    def _halves(self, evidence: Evidence, labels: Nodes, count: int, lean: Floats) -> tuple[Bools, Bools, Floats]:
        """Which regions have parted if the cut is new, which are two if it was always there, and what each cut costs."""
        cuts = bisect(evidence, labels, count, lean)
        cost = cuts.cost()
        wariness = (self.doubt.bar / self.doubt.margin) ** WARY
        sound = ((cuts.size >= self.min_size) & (cuts.ties >= cuts.size)).all(axis=1)
        sound &= cuts.gain() > (cost + self.margin) * wariness
        return sound & (cuts.closeness < SPLIT), sound & cuts.distinct(), cost

    def _discover(self) -> None:
        """Look for communities among the nodes that have none."""
        partition, memory = self.partition, self.memory
        tried = 0
        for stretch in self._stretches:
            span = min(self._brief * stretch, memory.length)
            usual = partition.spread(partition.regions.cohesion, np.inf) * partition.evidence.strength.clip(TINY)
            free = (partition.regions.inside < LOOSELY * usual) & memory.remembered()
            if span == tried or np.count_nonzero(free) < self.min_size:
                return
            tried = span
            evidence = memory.recall(np.where(free, np.minimum(memory.nodes.reach, span), 0).astype(np.int32))
            labels, count = propose(evidence, evidence.strength > 0)
            for _ in range(CARVINGS + 1):
                regions = measure(evidence, labels, count)
                real = self.is_real(regions)
                self.admit(np.where(np.append(real, False)[labels], labels, NOWHERE), real, regions, span)
                labels[np.append(real | (regions.size < 2 * self.min_size), False)[labels]] = NOWHERE
                if labels.max() == NOWHERE:
                    break
                lean = self.random.random(labels.size) - 0.5
                bisect(evidence, labels, count, lean)
                labels, count = (
                    np.where(labels == NOWHERE, NOWHERE, 2 * labels + (lean > 0)).astype(np.int32),
                    2 * count,
                )

    @property
    def _brief(self) -> int:
        """Windows in which an active node gathers enough ties to be placed."""
        return max(1, round(BRIEF_TIES * self.memory.active / (self.memory.softened[0] + TINY)))

    def is_real(self, regions: Regions) -> Bools:
        """Whether candidates are more than chance, and more than a tree or a faint leaning."""
        real = (regions.size >= self.min_size) & (regions.ties >= LEAST_TIES * regions.size)
        real &= regions.gain() > regions.cost(self.memory.population) + self.margin
        if real.any() and (known := self.partition.regions).volume.any():
            typical = np.average(known.cohesion - known.chance, weights=known.volume)
            real &= (regions.cohesion - regions.chance > AS_TIGHT * typical) | (
                regions.cohesion > STANDS_OUT * regions.chance
            )
        return real  # type: ignore[no-any-return]

    def admit(self, labels: Nodes, real: Bools, regions: Regions, span: int) -> None:
        """Make communities of the real candidates, which were found on the last `span` windows."""
        if not real.any():
            return
        partition, memory = self.partition, self.memory
        kept = np.minimum(memory.nodes.kept, span + 2 * SHORTEST)
        series = memory.survey(labels, real.size, kept)
        stored = totals(labels, real.size, kept) / np.maximum(regions.size, 1)
        traffic = np.array(memory.traffic) * (np.arange(memory.length) < stored[:, None].round())
        dispersion = BOTH_ENDS * window_dispersion(series, regions.size, memory.population)
        shifts, dated = self._date(np.minimum(series.inside, traffic), traffic, dispersion, 0.0)
        dated &= shifts.after > 4 * shifts.before
        reach = totals(labels, real.size, memory.nodes.reach) / np.maximum(regions.size, 1)
        born = np.flatnonzero(real & (dated | (span >= reach - 0.5)))
        partition.note_changes(labels, born[dated[born]], shifts.span[born[dated[born]]])
        new_label = np.full(real.size + 1, NOWHERE)
        new_label[born] = partition.open(np.full(born.size, memory.length))
        joining = new_label[labels] != NOWHERE
        partition.assign(joining, new_label[labels[joining]])
        partition.forget(new_label[born], np.where(dated, shifts.span, np.ceil(reach).astype(np.int64))[born])

    def _prune(self) -> None:
        partition = self.partition
        if (astray := disconnected(self.memory.graph, partition.labels, partition.count)).any():
            partition.assign(astray, NOWHERE)
        regions = partition.regions
        faded = regions.gain() < FADED * regions.cost(self.memory.population)
        faded &= (regions.volume / regions.dispersion > THICK * regions.size) & (regions.share < NEARLY_ALL)
        gone = (regions.size > 0) & (faded | (regions.size < self.min_size))
        partition.release(gone)
