"""Everything that happens to one graph when a window closes."""

from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from graphtide.core.arrays import Floats, Ints, Nodes
from graphtide.core.boundaries.merging import mingling
from graphtide.core.boundaries.regions import with_fringe
from graphtide.core.graph import NOWHERE, contract, group, totals
from graphtide.stream import codec
from graphtide.stream.events import AnyEvent
from graphtide.stream.model.chronicle import Chronicle, Standing
from graphtide.stream.model.course import Course, Prediction
from graphtide.stream.model.evolution import evolve
from graphtide.stream.model.lineage import Lineage, Transition, community_name
from graphtide.stream.model.lull import Lull
from graphtide.stream.model.memory import SHORTEST, Memory
from graphtide.stream.model.names import Names
from graphtide.stream.model.narrator import Narrator
from graphtide.stream.model.partition import Partition
from graphtide.stream.model.phases import Detector, Verdict
from graphtide.stream.model.seeds import NOBODY, Followed, SeedSearch, spread_forgetting
from graphtide.stream.model.silence import present
from graphtide.stream.model.snapshots import Edges, LastingTies, edges_of, snapshot_table
from graphtide.stream.model.watch import Watch
from graphtide.stream.outcome import Figures, Outcome, Window
from graphtide.stream.settings import Settings

SWEEP_EVERY = 8  # windows between looks for nodes that nothing refers to
WASTE = 0.05  # the share of such nodes from which they are dropped

# glibc hands freed memory back, at a page fault for each 4 kB that the next window needs again, until it has once freed
# a block this large.
np.empty(31 << 20, np.uint8)


@dataclass
class Engine:
    """One graph's whole state. The fields, and those of their classes, are the format of a checkpoint."""

    graph: str
    settings: Settings
    names: Names = field(default_factory=Names)
    lasting: LastingTies = field(default_factory=LastingTies)
    lull: Lull = field(default_factory=Lull)
    memory: Memory = field(default_factory=Memory)
    watch: Watch = field(default_factory=Watch)
    lineage: Lineage = field(default_factory=Lineage)
    followed: Followed = field(default_factory=Followed)
    detector: Detector = field(default_factory=Detector)
    chronicle: Chronicle = field(default_factory=Chronicle)
    course: Course = field(default_factory=Course)
    listed: np.ndarray = field(default_factory=NOBODY.copy)  # each node's label as it is published
    windows: int = 0

    @property
    def remembered_since(self) -> int | None:
        """The time of the oldest evidence that is kept. It changes only when a window closes."""
        return self.chronicle.notes[-1].start if self.chronicle.notes else None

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
        is_lasting = had_ties or self.lasting.pairs.size > 0
        if (is_lasting or edges[0].size) and (due := self.lull.pool(edges, may_wait=not is_lasting)):
            told, verdict, speed = self._weigh(window, due)
        else:
            told, verdict, speed = [], Verdict(0.0, self.detector.threshold(self.settings.sensitivity)), 0.0
        figures = Figures(
            edge_events=window.edges.height,
            nodes=self.memory.population,
            communities=0 if self.settings.only_seeds else len(self.lineage.living),
            rank=self.chronicle.rank,
            strength=round(verdict.strength, 3),
            threshold=round(verdict.threshold, 3),
            speed=round(speed, 4),
            phase=self.chronicle.phase,
        )
        listed = NOBODY if self.settings.only_seeds else self.listed
        memberships = partial(_memberships, self.names.column, listed, self.lineage.ids(), self.followed.members)
        snapshot = partial(snapshot_table, self.names.column, edges)
        return Outcome(self.graph, window.start, window.end, tuple(told), figures, memberships, snapshot)

    def _weigh(self, window: Window, edges: Edges) -> tuple[list[AnyEvent], Verdict, float]:
        memory, settings = self.memory, self.settings
        snapshot, shares = memory.absorb(edges, len(self.names), self._longest_memory(edges))
        before = Standing(memory.nodes.home, self.lineage.ids())
        halves = np.where(before.labels == NOWHERE, NOWHERE, 2 * before.labels + memory.nodes.lean)
        flows = contract(snapshot, halves, 2 * before.ids.size)
        speed, predictions = self.course.observe(before.ids, flows, settings.sensitivity)

        found = self.names.find([seed.nodes for seed in settings.seeds])
        seeds = {seed.name: nodes for seed, nodes in zip(settings.seeds, found, strict=True)}
        partition = self._evolve(shares, found, mingling(flows))
        evidence, labels = partition.evidence, partition.labels
        homes = with_fringe(evidence, partition.regions, labels) if partition.whole_graph else labels
        memory.nodes.home, self.listed = labels, present(partition, homes, self.listed)
        memory.learn_shares(shares)
        transitions = self.lineage.succeed(before.labels, labels, self.listed, partition.lasted, memory.tick)
        self.lineage.hear(totals(labels, partition.count, shares) > 0, memory.tick)
        self.chronicle.note(window.start, partition, any(not transition.is_resize for transition in transitions))

        narrator = Narrator(self.graph, window, self.names, partition.regions.inside, memory.nodes.usual)
        self._tell_of_communities(transitions, predictions, narrator)
        if seeds or self.followed.members:
            for move in self.followed.update(seeds, homes, self.listed, SeedSearch(partition, settings.min_size)):
                narrator.seed_move(move, evidence)
        verdict = self.detector.judge(partition, before.labels, settings.sensitivity)
        if change := verdict.change:
            self.chronicle.summarise(memory, before, change.difference.span, self.course, narrator)
            self.course.new_phase(change.difference.span)
            after = Standing(labels, self.lineage.ids())
            self.chronicle.turn(memory, before, after, change, verdict.threshold, narrator)
        memory.shed(evidence, partition.count)
        return narrator.events, verdict, speed

    def _longest_memory(self, edges: Edges) -> int:
        """Lasting ties are all in the newest snapshot, so older ones serve only to date a change."""
        if not edges[0].size:
            return 1  # the last tie was removed
        mostly_lasting = 2 * self.lasting.pairs.size > edges[0].size
        return min(self.settings.memory, SHORTEST) if mostly_lasting else self.settings.memory

    def _evolve(self, shares: Floats, seeds: list[Nodes], may_merge: bool) -> Partition:
        """Forget what the newest window contradicts, then move the boundaries on what is left."""
        settings, living = self.settings, self.lineage.living
        lasted, heard = np.array([(each.lasted, each.heard) for each in living], np.int64).reshape(-1, 2).T
        partition = Partition(self.memory, lasted, whole_graph=not settings.only_seeds)
        doubt, reach = self.watch.doubt(settings.sensitivity), self.memory.nodes.reach.copy()
        granted = self.lineage.granted()
        partition.asleep = (totals(partition.labels, lasted.size, shares) == 0) & (self.memory.tick - heard <= granted)
        review = self.watch.review(partition, shares, granted, doubt)
        self.chronicle.gallery.restore(partition, doubt)
        if settings.only_seeds:
            spread_forgetting(partition, reach)
            may_merge |= SeedSearch(partition, settings.min_size).plant(seeds, doubt)
        evolve(partition, doubt, settings.min_size, may_merge and not partition.restored)
        if settings.only_seeds:
            seeded = totals(partition.labels[np.concatenate([NOBODY, *seeds])], partition.count) > 0
            partition.release(~seeded & (partition.regions.size > 0))
        if review:
            self.watch.learn(review, partition)
        partition.close()
        return partition

    def _tell_of_communities(
        self, transitions: list[Transition], predictions: list[Prediction], narrator: Narrator
    ) -> None:
        ended = [each for each in transitions if each.kind in ("merge", "split", "death")]
        reshaped = {identity for each in ended for identity in (each.community, *each.others)}
        if reshaped:
            self.course.forget(sorted(reshaped))
        if self.settings.only_seeds:
            return
        for transition in transitions:
            narrator.transition(transition)
        for prediction in predictions:
            if reshaped.isdisjoint(prediction.communities):
                narrator.forecast(prediction)

    def _drop_forgotten(self) -> None:
        """Renumber the nodes without those that nothing refers to, so that endless new names cost no memory."""
        memory, known = self.memory, self.memory.nodes.home.size
        if memory.population > (1 - WASTE) * len(self.names):
            return
        wanted = np.zeros(len(self.names), np.bool_)
        wanted[:known] = memory.remembered() | (memory.nodes.home != NOWHERE)
        wanted[memory.history.neighbours] = True
        holders = self.lasting, self.lull, self.lineage, self.followed
        for nodes in chain.from_iterable(holder.mentioned() for holder in holders):
            wanted[nodes] = True
        if np.count_nonzero(wanted) >= (1 - WASTE) * wanted.size:
            return
        new_number = np.where(wanted, wanted.cumsum() - 1, NOWHERE).astype(np.int32)
        self.names, self.listed = self.names.keep(wanted), self.listed[wanted[:known]]
        memory.keep(wanted[:known], new_number)
        for part in (*holders, self.chronicle.gallery, self.detector):
            part.renumber(new_number)


def _memberships(names: pl.Series, listed: Nodes, ids: Ints, seeds: dict[str, Nodes]) -> pl.DataFrame:
    members = group(listed, ids.size)
    titles = pl.Series([*map(community_name, ids.tolist()), *(f"seed:{name}" for name in seeds)], dtype=pl.String)
    sizes = np.append(np.diff(members.starts), [nodes.size for nodes in seeds.values()]).astype(np.int64)
    nodes = np.concatenate([members.nodes, *seeds.values()])
    return pl.DataFrame(
        {"node": names.rechunk().gather(nodes), "community": titles.gather(np.repeat(np.arange(sizes.size), sizes))}
    )
