"""Everything that happens to one graph when a window closes."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from graphtide.core.arrays import Ints, Nodes, Weights
from graphtide.core.boundaries.regions import with_fringe
from graphtide.core.graph import NOWHERE, Graph, contract, group, totals
from graphtide.stream import codec, events
from graphtide.stream.batch import to_datetime
from graphtide.stream.events import LIST_LIMIT
from graphtide.stream.model.course import Course
from graphtide.stream.model.evolution import Evolution
from graphtide.stream.model.lineage import Lineage, community_name
from graphtide.stream.model.memory import SHORTEST, Memory
from graphtide.stream.model.names import Names
from graphtide.stream.model.narrator import Narrator
from graphtide.stream.model.partition import Partition
from graphtide.stream.model.phases import Detector, Finding, Verdict
from graphtide.stream.model.recurrence import Gallery, Portrait
from graphtide.stream.model.seeds import Followed, SeedSearch, spread_forgetting
from graphtide.stream.model.snapshots import Edges, LastingTies, edges_of, snapshot_table
from graphtide.stream.model.summary import Standing, cores_of, heaviest_ties, rank_of
from graphtide.stream.model.watch import ABSENT, Watch
from graphtide.stream.outcome import Figures, Outcome, Window
from graphtide.stream.settings import Settings

SWEEP_EVERY = 8  # windows between looks for nodes that nothing refers to
WASTE = 0.05  # the share of such nodes from which they are dropped


class Csr(NamedTuple):
    indptr: Ints
    indices: Nodes
    data: Weights


@dataclass
class Phase:
    number: int = 1
    started_at: int | None = None
    began: int = 1  # the tick of its first window
    ranks: list[int] = field(default_factory=list)  # by window, newest first, as are `starts` and `cohesions`
    starts: list[int] = field(default_factory=list)
    cohesions: list[float] = field(default_factory=list)


@dataclass
class Engine:
    graph: str
    settings: Settings
    names: Names = field(default_factory=Names)
    lasting: LastingTies = field(default_factory=LastingTies)
    memory: Memory = field(default_factory=Memory)
    watch: Watch = field(default_factory=Watch)
    lineage: Lineage = field(default_factory=Lineage)
    followed: Followed = field(default_factory=Followed)
    detector: Detector = field(default_factory=Detector)
    gallery: Gallery = field(default_factory=Gallery)
    course: Course = field(default_factory=Course)
    phase: Phase = field(default_factory=Phase)
    listed: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    windows: int = 0

    def retune(self, settings: Settings) -> None:
        """Take new seeds, sensitivity or min_size, keeping all state. `memory` and `only_seeds` may not change."""
        self.settings = settings

    def save(self) -> bytes:
        return codec.encode(self)

    @classmethod
    def restore(cls, stored: bytes) -> "Engine":
        return codec.decode(stored, cls)

    def close(self, window: Window) -> Outcome:
        """Take the next window that has rows."""
        self.windows += 1
        if self.windows % SWEEP_EVERY == 0:
            self._drop_forgotten()
        had_ties = self.lasting.pairs.size > 0
        edges = edges_of(window.edges, self.names, self.lasting)
        told: list[events.AnyEvent] = []
        verdict, speed = Verdict(0.0, self.detector.threshold(self.settings.sensitivity), None), 0.0
        if edges[0].size or had_ties:
            told, verdict, speed = self._weigh(window, edges)
        figures = Figures(
            edge_events=window.edges.height,
            nodes=int(np.count_nonzero(self.memory.remembered())),
            communities=0 if self.settings.only_seeds else len(self.lineage.living),
            rank=self.phase.ranks[0] if self.phase.ranks else 0,
            strength=round(verdict.strength, 3),
            threshold=round(verdict.threshold, 3),
            speed=round(speed, 4),
            phase=f"p{self.phase.number}",
        )
        listed = self.listed[:0] if self.settings.only_seeds else self.listed
        memberships = partial(_memberships, self.names.column, listed, self._ids(), self.followed.members)
        return Outcome(
            self.graph,
            window.start,
            window.end,
            tuple(told),
            figures,
            memberships,
            partial(snapshot_table, self.names.column, edges),
        )

    def _ids(self) -> Ints:
        return np.array([community.id for community in self.lineage.living], np.int64)

    def _weigh(self, window: Window, edges: Edges) -> tuple[list[events.AnyEvent], Verdict, float]:
        memory, settings, living = self.memory, self.settings, self.lineage.living
        # Lasting ties are all in the newest snapshot; older ones serve only to date a change.
        longest = min(settings.memory, SHORTEST) if 2 * self.lasting.pairs.size > edges[0].size else settings.memory
        snapshot, shares = memory.absorb(edges, len(self.names), longest if edges[0].size else 1)
        before = Standing(memory.nodes.home, self._ids())
        speed, predictions = self.course.observe(before.ids, Csr(*self._flows(snapshot, before)), settings.sensitivity)

        partition = Partition(memory, np.array([community.lasted for community in living], np.int64))
        reach = memory.nodes.reach.copy()
        doubt = self.watch.review(
            partition, shares, np.array([community.pause for community in living]), settings.sensitivity
        )
        self.gallery.restore(partition, doubt)
        evolution = Evolution(partition, doubt, settings.min_size, not settings.only_seeds)
        seeds = {
            seed.name: nodes[nodes != NOWHERE] for seed in settings.seeds for nodes in [self.names.find(seed.nodes)]
        }
        if settings.only_seeds:
            spread_forgetting(partition, reach)
            SeedSearch(evolution).plant(list(seeds.values()))
        evolution.run()
        if settings.only_seeds:
            seeded = np.concatenate([*seeds.values(), np.empty(0, np.int32)])
            partition.release(totals(partition.labels[seeded], partition.count) == 0)
        self.watch.learn(partition)
        partition.close()
        evidence, regions, labels = partition.evidence, partition.regions, partition.labels
        memory.nodes.home = labels
        memory.learn_shares(shares)
        homes = labels if settings.only_seeds else with_fringe(evidence, regions, labels)
        self.listed = np.where(memory.nodes.owed > ABSENT, NOWHERE, homes)

        transitions = self.lineage.succeed(before.labels, labels, self.listed, partition.lasted, memory.tick)
        self.lineage.hear(totals(labels, partition.count, shares) > 0, memory.tick)
        self._record(window, bool(transitions) or memory.tick % SWEEP_EVERY == 0, partition)
        narrator = Narrator(self.graph, window, self.names, regions.inside + memory.nodes.usual)
        reshaped = [
            identity
            for kind, own, _, others, _ in transitions
            if kind in ("merge", "split", "death")
            for identity in (own, *others)
        ]
        if reshaped:
            self.course.forget(reshaped)
        if not settings.only_seeds:
            for transition in transitions:
                narrator.transition(transition)
            for prediction in predictions:
                if not set(prediction.communities) & set(reshaped):
                    narrator.tell(
                        events.MergeForecast if prediction.kind == "merge" else events.SplitForecast,
                        communities=tuple(map(community_name, prediction.communities)),
                        expected_at=to_datetime(window.end + prediction.ahead * (window.end - window.start)),
                    )
        if seeds or self.followed.members:
            search = None if settings.only_seeds else SeedSearch(evolution)
            for move in self.followed.update(
                seeds, homes, group(self.listed, partition.count), regions, search, memory.population
            ):
                narrator.seed_move(move, evidence)
        verdict = self.detector.judge(partition, before.labels, settings.sensitivity)
        if verdict.change:
            self._turn_phase(verdict, verdict.change, before, narrator)
        memory.shed(evidence, partition.count)
        return narrator.events, verdict, speed

    def _flows(self, snapshot: Graph, standing: Standing) -> Graph:
        halves = np.where(standing.labels == NOWHERE, NOWHERE, 2 * standing.labels + self.memory.nodes.lean)
        return contract(snapshot, halves, 2 * standing.ids.size)

    def _record(self, window: Window, reshaped: bool, partition: Partition) -> None:
        phase, regions, keep = self.phase, partition.regions, self.memory.length
        if phase.started_at is None:
            phase.started_at = window.start
        rank = (
            rank_of(contract(partition.evidence.graph, partition.labels, partition.count))
            if reshaped or not phase.ranks
            else phase.ranks[0]
        )
        phase.ranks = [rank, *phase.ranks[:keep]]
        phase.starts = [window.start, *phase.starts[:keep]]
        phase.cohesions = [
            float(regions.cohesion @ regions.volume / (regions.volume.sum() + 1e-9)),
            *phase.cohesions[:keep],
        ]

    def _turn_phase(self, verdict: Verdict, change: Finding, before: Standing, narrator: Narrator) -> None:
        phase, memory, span = self.phase, self.memory, change.difference.span
        changed_at, began, labels = phase.starts[span - 1], memory.tick - span + 1, memory.nodes.home
        cores, polarization = cores_of(memory, before, span, narrator)
        narrator.tell(
            events.PhaseSummary,
            phase=f"p{phase.number}",
            started_at=to_datetime(phase.started_at or 0),
            ended_at=to_datetime(changed_at),
            windows=began - phase.began,
            cores=cores,
            core_count=before.ids.size,
            polarization=polarization,
            mean_graph=heaviest_ties(*self.course.mean_graph(span)),
        )
        self.course.new_phase(span)
        repeats = self.gallery.recognise(
            memory,
            Portrait(phase.number, before.labels, phase.cohesions[span]),
            Portrait(phase.number + 1, labels, phase.cohesions[0]),
        )
        phase.number, phase.started_at, phase.began = phase.number + 1, changed_at, began
        nodes = change.nodes()
        ids = np.concatenate(
            [ids[side[nodes][side[nodes] != NOWHERE]] for side, ids in (before, (labels, self._ids()))]
        )
        ids, counts = np.unique(ids[:0] if self.settings.only_seeds else ids, return_counts=True)
        narrator.tell(
            events.PhaseChange,
            phase=f"p{phase.number}",
            repeats=None if repeats is None else f"p{repeats}",
            changed_at=to_datetime(changed_at),
            rank_before=phase.ranks[span],
            rank_after=phase.ranks[0],
            change_rank=change.difference.rank,
            strength=round(verdict.strength, 3),
            threshold=round(verdict.threshold, 3),
            communities=tuple(map(community_name, ids[np.argsort(-counts, kind="stable")[:LIST_LIMIT]])),
            community_count=ids.size,
            nodes=narrator.spell(nodes),
            node_count=nodes.size,
        )

    def _drop_forgotten(self) -> None:
        """Renumber the nodes without those that nothing refers to, so that endless new names cost no memory."""
        memory = self.memory
        wanted = np.zeros(len(self.names), np.bool_)
        wanted[: memory.nodes.home.size] = memory.remembered()
        if wanted.mean() > 1 - WASTE:
            return
        for nodes in (
            memory.history.neighbours,
            *self.lasting.edges()[:2],
            *self.lineage.mentioned(),
            *self.followed.members.values(),
        ):
            wanted[nodes] = True
        if wanted.mean() > 1 - WASTE:
            return
        new_number = np.where(wanted, wanted.cumsum() - 1, NOWHERE).astype(np.int32)
        known = memory.nodes.home.size
        self.names, self.listed = self.names.keep(wanted), self.listed[wanted[:known]]
        memory.keep(wanted[:known], new_number)
        for part in (self.lasting, self.lineage, self.followed, self.gallery, self.detector):
            part.renumber(new_number)


def _memberships(names: pl.Series, listed: Nodes, ids: Ints, seeds: dict[str, Nodes]) -> pl.DataFrame:
    members = group(listed, ids.size)
    titles = pl.Series([*map(community_name, ids.tolist()), *(f"seed:{name}" for name in seeds)], dtype=pl.String)
    sizes = np.append(np.diff(members.starts), [nodes.size for nodes in seeds.values()]).astype(np.int64)
    nodes = np.concatenate([members.nodes, *seeds.values()])
    return pl.DataFrame(
        {"node": names.gather(nodes), "community": titles.gather(np.repeat(np.arange(sizes.size), sizes))}
    )
