"""The phases of one graph: what is noted as they pass, and what is said when one gives way to the next."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Ints, Nodes
from graphtide.core.boundaries.evidence import TINY
from graphtide.core.changes.rank import thresholded_rank
from graphtide.core.graph import NOWHERE, contract, group, totals
from graphtide.core.phases.polarization import polarization_from_totals
from graphtide.stream import events
from graphtide.stream.batch import to_datetime
from graphtide.stream.events import LIST_LIMIT
from graphtide.stream.model.course import Course
from graphtide.stream.model.lineage import community_name
from graphtide.stream.model.memory import Memory
from graphtide.stream.model.narrator import Narrator
from graphtide.stream.model.partition import Partition
from graphtide.stream.model.phases import Finding
from graphtide.stream.model.recurrence import Gallery, Portrait

CORE_LEADERS = 3
MOST_POLARIZED = 1e6  # stands for "no weight between communities at all", which JSON has no number for
DENSE_LIMIT = 1000  # communities up to which the rank comes from an eigensolver; beyond, each counts as one


class Standing(NamedTuple):
    """The communities at the close of a window."""

    labels: Nodes
    ids: Ints


class Note(NamedTuple):
    start: int
    rank: int
    cohesion: float


@dataclass
class Chronicle:
    number: int = 1
    started_at: int = 0
    began: int = 1  # the tick of the phase's first window
    notes: list[Note] = field(default_factory=list)  # by window, newest first
    gallery: Gallery = field(default_factory=Gallery)

    @property
    def phase(self) -> str:
        return _phase_name(self.number)

    @property
    def rank(self) -> int:
        return self.notes[0].rank if self.notes else 0

    def note(self, start: int, partition: Partition, reshaped: bool) -> None:
        regions = partition.regions
        if not self.notes:
            self.started_at = start
        cohesion = float(regions.cohesion @ regions.volume / (regions.volume.sum() + TINY))
        newest = Note(start, _rank(partition) if reshaped else self.rank, cohesion)
        self.notes = [newest, *self.notes[: partition.memory.length]]

    def summarise(self, memory: Memory, before: Standing, span: int, course: Course, narrator: Narrator) -> None:
        """Tell of the phase that ended `span` windows ago."""
        cores, polarization = _cores(memory, before, span, narrator)
        narrator.tell(
            events.PhaseSummary,
            phase=self.phase,
            started_at=to_datetime(self.started_at),
            ended_at=to_datetime(self.notes[span - 1].start),
            windows=memory.tick - span + 1 - self.began,
            cores=cores,
            core_count=before.ids.size,
            polarization=polarization,
            mean_graph=_heaviest_ties(*course.mean_graph(span)),
        )

    def turn(
        self, memory: Memory, before: Standing, after: Standing, change: Finding, threshold: float, narrator: Narrator
    ) -> None:
        """Begin the next phase, and tell why."""
        span, nodes = change.difference.span, change.nodes()
        ended = Portrait(self.number, before.labels, self.notes[span].cohesion)
        repeats = self.gallery.recognise(memory, ended, Portrait(self.number + 1, after.labels, self.notes[0].cohesion))
        self.number, self.started_at, self.began = self.number + 1, self.notes[span - 1].start, memory.tick - span + 1
        concerned = [ids[labels[nodes][labels[nodes] != NOWHERE]] for labels, ids in (before, after)]
        ids, counts = np.unique(np.concatenate(concerned), return_counts=True)
        narrator.tell(
            events.PhaseChange,
            phase=self.phase,
            repeats=None if repeats is None else _phase_name(repeats),
            changed_at=to_datetime(self.started_at),
            rank_before=self.notes[span].rank,
            rank_after=self.rank,
            change_rank=change.difference.rank,
            strength=round(change.difference.strength, 3),
            threshold=round(threshold, 3),
            communities=tuple(map(community_name, ids[np.argsort(-counts, kind="stable")[:LIST_LIMIT]])),
            community_count=ids.size,
            nodes=narrator.spell(nodes),
            node_count=nodes.size,
        )


def _phase_name(number: int) -> str:
    return f"p{number}"


def _rank(partition: Partition) -> int:
    if partition.count > DENSE_LIMIT:
        return partition.count
    between = contract(partition.evidence.graph, partition.labels, partition.count)
    table = np.zeros((partition.count, partition.count))
    table[between.sources, between.neighbours] = between.weights
    return thresholded_rank(table)


def _cores(memory: Memory, standing: Standing, since: int, narrator: Narrator) -> tuple[tuple[events.Core, ...], float]:
    """The largest communities, and the mean polarization of all, on the windows older than `since`."""
    labels, count = standing.labels, standing.ids.size
    series = memory.survey(labels, count, memory.nodes.kept)
    windows = np.maximum(np.count_nonzero(series.total[:, since:], axis=1), 1)
    inside, total = (column[:, since:].sum(axis=1) / windows for column in (series.inside, series.total))
    sizes = totals(labels, count).astype(np.int64)
    polarization = polarization_from_totals(inside, sizes, total.sum(), int(sizes.sum()))
    polarization = np.minimum(np.nan_to_num(polarization, nan=1.0), MOST_POLARIZED).round(3)
    members = group(labels, count)
    cores = tuple(
        events.Core(
            community=community_name(standing.ids[label]),
            size=int(sizes[label]),
            members=narrator.spell(members.members(label), CORE_LEADERS),
            polarization=float(polarization[label]),
        )
        for label in np.argsort(-sizes, kind="stable")[:LIST_LIMIT]
    )
    return cores, round(float(polarization.mean()), 3) if count else 1.0


def _heaviest_ties(ids: Ints, graph: Floats) -> tuple[events.Tie, ...]:
    first, second = np.triu_indices(ids.size, 1)
    weights = graph[first, second].round(3)
    return tuple(
        events.Tie(community_name(ids[first[at]]), community_name(ids[second[at]]), float(weights[at]))
        for at in np.argsort(-weights, kind="stable")[:LIST_LIMIT]
        if weights[at] > 0
    )
