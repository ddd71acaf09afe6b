"""Everything that happens to one graph when a window closes."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from graphtide.core.changes.history import DATING, EVIDENCE_POWER, Segment
from graphtide.core.graph import numbered
from graphtide.core.pairs import NO_PAIRS, mark_ends
from graphtide.core.parallel import beside
from graphtide.core.rings.boundary import LARGEST
from graphtide.stream.batch import SCHEMA
from graphtide.stream.codec import Packed, Packer, Unpacker
from graphtide.stream.events import AnyEvent
from graphtide.stream.formats import decode_engine, format2
from graphtide.stream.journal import Limits
from graphtide.stream.listing import Listing
from graphtide.stream.model import frontier, seeds
from graphtide.stream.model.community_graph import speed
from graphtide.stream.model.event_builder import EventBuilder
from graphtide.stream.model.fitting import memory_of
from graphtide.stream.model.lineage import Lineage
from graphtide.stream.model.membership import Surveyor
from graphtide.stream.model.phase_log import PastPartition, PhaseLog, phase_name
from graphtide.stream.model.phases import Finding
from graphtide.stream.model.selection import AMOUNT_POWER, LOOK_BACK
from graphtide.stream.model.snapshots import Snapshot, snapshot_of
from graphtide.stream.model.state import EngineState, Model
from graphtide.stream.model.step import Step, step
from graphtide.stream.outcome import Figures, Outcome, Window
from graphtide.stream.rings.events import report_ring
from graphtide.stream.rings.values import RingMove
from graphtide.stream.settings import Settings
from graphtide.stream.ties import Span
from graphtide.stream.view import View

PAIRS_FOR_A_THREAD = 1000  # in a step of the rings, which are then searched while the communities are fitted
GROWTH = 1.25  # of the number of names, after which those that nothing refers to are dropped
WORTH_DROPPING = 0.1  # of the names, as all that is stored must be renumbered

# glibc hands freed memory back, at a page fault for each 4 kB that the next window needs again, until it has once freed
# a block this large.
np.empty(31 << 20, np.uint8)


class _DueStep(NamedTuple):
    late: Segment  # what came for earlier steps since the last
    is_lasting: bool  # whether most of its ties are


@dataclass
class Engine:
    graph: str
    settings: Settings
    state: EngineState = field(default_factory=EngineState)

    def __post_init__(self) -> None:
        if self.state.listing.size == 0:
            self.state.listing = self.state.model.listing(self.settings.min_size)
        self._numbering, self._packer = object(), Packer()
        self.view = self._view(self._listed())  # replaced whole when a window closes, so any thread may read it

    @property
    def remembered_since(self) -> int | None:
        """The time of the oldest evidence that is kept. It changes only when a window closes."""
        return self.state.model.store.start

    @property
    def nbytes(self) -> int:
        """Roughly, of all that is held."""
        state = self.state
        of_nodes = sum(column.nbytes for column in state.model.membership) + 3 * state.names.table.estimated_size()
        of_stages = state.model.store.nbytes + state.rings.nbytes + state.journal.nbytes
        return of_stages + int(of_nodes) + state.lasting.nbytes

    def retune(self, settings: Settings) -> None:
        """Take other settings, keeping all state."""
        self.settings = settings

    def save(self) -> Packed:
        return self._packer.pack(format2.store(self.graph, self.settings, self.state))

    @classmethod
    def restore(cls, root: bytes, parts: Unpacker) -> "Engine":
        return cls(*decode_engine(root, parts))

    def close(self, window: Window) -> Outcome:
        """Take the next window that has rows. Those from before its start are evidence about their own time."""
        state = self.state
        state.windows += 1
        listed_before = self.view.listing
        if len(state.names) > GROWTH * state.names_kept:
            self._drop_forgotten()
            listed_before = self._listed()
        snapshot = snapshot_of(window, state.names, state.lasting)
        if len(state.names) > state.model.membership.labels.size:
            state.model = state.model._replace(membership=state.model.membership.grown(len(state.names)))
        events = self._take(window, snapshot)
        is_same = events is None and listed_before.names is state.names.column
        figures = Figures(
            edge_events=int(window.edges["count"].sum()) if window.edges.width > len(SCHEMA) else window.edges.height,
            nodes=state.model.last_fit.population,
            communities=0 if self.settings.only_seeds else len(state.model.lineage.living),
            rank=state.model.last_fit.rank,
            strength=round(state.strength, 3),
            threshold=round(state.threshold, 3),
            speed=round(state.speed, 4),
            phase=phase_name(state.model.phases.number),
        )
        listed = listed_before if is_same else self._listed()
        outcome = Outcome(
            self.graph,
            window.start,
            window.end,
            events or (),
            figures,
            number=state.windows,
            listing=listed,
            moves=listed.moves_since(listed_before),
            interactions=Span(window.start, snapshot.interactions, state.names.column, self._numbering),
            lasting=state.lasting,
        )
        state.journal = state.journal.after(outcome, Limits.of(len(state.names)))
        self.view = self._view(listed)
        return outcome

    def _listed(self) -> Listing:
        state, only_seeds = self.state, self.settings.only_seeds
        lineage = Lineage() if only_seeds else state.model.lineage
        others = {f"seed:{name}": each.members for name, each in state.followed.items()}
        others |= {} if only_seeds else {f"ring:{ring}": nodes for ring, nodes in state.rings.members().items()}
        labels, confidence = state.listing if lineage.living else seeds.NOBODY, (c.confidence for c in lineage.living)
        return Listing(state.names.column, labels, lineage.ids, tuple(confidence), others)

    def _view(self, listed: Listing) -> View:
        model, journal = self.state.model, self.state.journal
        stored = [(each.start, each.pairs) for each in model.store.segments[::-1]]
        stored += [(model.store.pool.start, pairs) for pairs in model.store.pool.pairs.parts]
        if journal.first_window != 1:  # format 1 kept neither directions nor real amounts
            stored = [each for each in stored if journal.windows and each[0] >= journal.start]
        return View(
            graph=self.graph,
            listing=listed,
            journal=journal,
            spans=tuple(Span(start, pairs, listed.names, self._numbering) for start, pairs in stored),
            phase=phase_name(model.phases.number),
            phase_start=model.phases.started_at,
            nodes=model.last_fit.population,
            directed=not self.state.lasting.size,
        )

    def _take(self, window: Window, snapshot: Snapshot) -> tuple[AnyEvent, ...] | None:
        """Let the communities, the rings and the seeds each take a step, if theirs is due. None if none is."""
        state, settings = self.state, self.settings
        must_fit = {seed.name for seed in settings.seeds} != state.followed.keys()
        due = self._store(window, snapshot, must_fit)
        dealings = state.rings.pool(snapshot.interactions.plus(snapshot.added), window.start, window.end)
        if not (due or dealings):
            return None
        before = state.model
        scan = partial(state.rings.scan, dealings, before.membership.homes, settings.sensitivity)
        with beside(scan, bool(due and dealings and dealings.keys.size >= PAIRS_FOR_A_THREAD)) as scanned:
            taken = due and step(before, due.late, window.end, settings, due.is_lasting, must_fit)
            model = taken.model if taken else before
            ring_moves = state.rings.conclude(scanned(), model.membership.labels, partial(model.changed_since, LARGEST))
        builder = EventBuilder(self.graph, window, state.windows, state.names, model.membership.shares)
        if taken and not settings.only_seeds:
            for transition in taken.transitions:
                builder.transition(transition, taken, before)
            for forecast in taken.forecasts:
                builder.forecast(forecast)
        self._follow_groups(ring_moves, model, taken, builder)
        if taken:
            self._end_step(before, taken, builder)
        return tuple(builder.events)

    def _store(self, window: Window, snapshot: Snapshot, must_step: bool) -> _DueStep | None:
        """File the snapshot, which may complete a step."""
        state, model = self.state, self.state.model
        amount_power = min(model.selection.setting.value(AMOUNT_POWER), EVIDENCE_POWER)
        store = model.store.with_late(*snapshot.late, amount_power) if snapshot.late else model.store
        stood, state.lasting = state.lasting, snapshot.lasting
        is_lasting = max(stood.size, state.lasting.size) > snapshot.interactions.keys.size
        if not model.phases.first_window:
            model = model._replace(phases=PhaseLog(1, window.start, state.windows))
        store = store.pooled(snapshot.interactions, state.windows, window.start)
        if is_lasting and not must_step and self._may_wait(waiting := model._replace(store=store)):
            state.model = waiting
            return None
        if stood.settled.keys.size or state.lasting.changes.keys.size:
            if is_lasting:
                store = store.with_unchanged(stood.settled, state.windows, amount_power)
                store = store._replace(pool=store.pool._replace(first_window=state.windows, start=window.start))
            state.lasting = state.lasting.settle()
            store = store.pooled(state.lasting.added_to(NO_PAIRS), state.windows, window.start)
        oldest, late = state.windows + 1 - (self.settings.memory or state.windows), store.pool.late
        store, has_stepped = store.stepped(window.end, oldest, amount_power, at_once=is_lasting)
        state.model = model._replace(store=store)
        return _DueStep(Segment.of(late.total(), amount_power, 0, 0), is_lasting) if has_stepped else None

    def _may_wait(self, model: Model) -> bool:
        state = self.state
        if model.store.segments and frontier.is_contradicted(model, state.lasting):
            state.follow_until = state.windows + frontier.FOLLOW_UP
        return state.windows > state.follow_until and not frontier.is_paid_for(model, state.lasting, state.windows)

    def _end_step(self, before: Model, taken: Step, builder: EventBuilder) -> None:
        state, model = self.state, taken.model
        state.listing = taken.listing
        if strongest := taken.verdict.strongest:
            state.strength, state.threshold = strongest.strength, strongest.threshold
            state.speed = speed(model.store.segments, model.membership.labels)
            if taken.verdict.is_change:
                model = _turn_phase(before, taken, strongest, builder)
        elif state.strength > state.threshold:
            state.strength = 0.0
        # More than the look-back is kept, so that a longer one can be tried.
        state.model = model._replace(store=model.store.trimmed(DATING * model.selection.setting.value(LOOK_BACK)))

    def _follow_groups(
        self, ring_moves: list[RingMove], model: Model, taken: Step | None, builder: EventBuilder
    ) -> None:
        """Rings, and then seeds, whose boundaries move when members may have moved or a ring has changed."""
        state, settings, membership = self.state, self.settings, model.membership
        for ring_move in () if settings.only_seeds else ring_moves:
            report_ring(ring_move, builder, state.names)
        if not (settings.seeds or state.followed):
            return
        found = state.names.find([seed.nodes for seed in settings.seeds])
        if not (
            ring_moves
            or (taken and (taken.survey or seeds.are_affected(state.followed, found, state.listing, taken.listing)))
        ):
            return
        surveyor = Surveyor.of(model.selection.setting, settings, model.last_fit.background)
        survey_of = partial(surveyor.survey, onsets=membership.onsets, labels=membership.labels)
        survey = (taken and taken.survey) or survey_of(memory_of(model, is_lasting=False))
        known = {seed.name: nodes for seed, nodes in zip(settings.seeds, found, strict=True)}
        listing = model.listing(settings.min_size)  # between steps, the stored one lacks the newest nodes
        lately = model.store.covering(seeds.LATELY)
        around = seeds.Surroundings(
            survey, membership.homes, listing, state.rings.members(), lambda: survey_of(lately).network
        )
        state.followed, moves = seeds.follow(state.followed, known, around)
        for move in moves:
            builder.seed_move(move, survey)

    def _drop_forgotten(self) -> None:
        """Renumber the nodes without those that nothing refers to, so that endless new names cost no memory."""
        state = self.state
        wanted = state.model.mentioned()
        around_seeds = (nodes for each in state.followed.values() for nodes in each.mentioned())
        for nodes in (*state.rings.mentioned(), *around_seeds):
            wanted[nodes] = True
        for ties in (state.lasting.settled, state.lasting.changes):
            mark_ends(ties.keys, wanted)
        state.names_kept = int(np.count_nonzero(wanted))
        if state.names_kept > (1 - WORTH_DROPPING) * wanted.size:
            state.names_kept = wanted.size
        elif wanted.size:
            new_number = numbered(wanted)
            state.names, state.followed = state.names.keep(wanted), seeds.renumbered(state.followed, new_number)
            state.model = state.model.renumbered(wanted, new_number)
            state.lasting = state.lasting.renumbered(new_number)
            state.rings.renumber(new_number)
            state.listing, self._numbering = state.listing[wanted[: state.listing.size]], object()


def _turn_phase(before: Model, taken: Step, change: Finding, builder: EventBuilder) -> Model:
    """Tell of the phase that has ended, and begin the next."""
    log, segments, span = before.phases, before.store.segments, change.difference.span
    earlier = [segment for segment in segments[span:] if segment.first_window >= log.first_window] or segments[span:]
    ended = PastPartition.of(log.number, before.membership.labels, earlier[:DATING])
    begun = PastPartition.of(log.number + 1, taken.model.membership.labels, segments[:span])
    first = segments[span - 1]
    after = taken.model._replace(phases=log.turned(ended, begun, first.start, first.first_window))
    builder.phase_summary(before, earlier, after)
    builder.phase_change(change, before, after, log.repeated(ended, begun))
    return after
