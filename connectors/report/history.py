"""What the report keeps of one graph. Every part is bounded, and a long run is kept at a coarser grain."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta, tzinfo
from typing import Generic, NamedTuple, TypeVar

import polars as pl

from graphtide.connectors.report.moves import Moves
from graphtide.connectors.report.scenes import Scene, before_and_after, placed
from graphtide.connectors.sentences import describe
from graphtide.stream import events
from graphtide.stream.batch import EPOCH
from graphtide.stream.outcome import Figures, Outcome

MOST_READINGS = 2000
MOST_FRAMES = 400
FRAME_COMMUNITIES = 2000  # the largest, whose sizes a frame keeps
MOST_NOTES = 5000
MOST_CHANGES = 200
CHANGE_NOTES = 50  # from one window
MOST_SEEDS = 200
SEED_NOTES = 100
RECENT = 8  # outcomes held, since a change is reported a few windows after it began
SETTLING = 2  # windows within which further events belong to the same change
EXPOSURE = 3  # windows whose ties a picture shows
PHASE_CHANGE = "phase.change"
TRANSITIONS = tuple(f"community.{kind}" for kind in ("birth", "death", "resurgence", "merge", "split"))

Item = TypeVar("Item")


class Thinned(Generic[Item]):
    """At most `limit` items, one for every `stride` windows: the one that `merit` puts first."""

    def __init__(self, limit: int, merit: Callable[[Item], float]) -> None:
        self.stride, self._limit, self._merit = 1, limit, merit
        self._kept: dict[int, Item] = {}

    def add(self, window: int, item: Item) -> None:
        self._offer(window // self.stride, item)
        if len(self._kept) > self._limit:
            kept, self._kept, self.stride = self._kept, {}, 2 * self.stride
            for place, each in kept.items():
                self._offer(place // 2, each)

    def _offer(self, place: int, item: Item) -> None:
        self._kept[place] = max(self._kept.get(place, item), item, key=self._merit)

    def items(self) -> list[Item]:
        return list(self._kept.values())


class Reading(NamedTuple):
    start: int
    end: int
    figures: Figures


class Frame(NamedTuple):
    start: int
    end: int
    sizes: pl.DataFrame  # community, size
    members: int  # of all communities, those too small for `sizes` included


class Note(NamedTuple):
    """An event, less its lists of nodes."""

    time: int  # the start of the window in which it was reported
    type: str
    sentence: str
    communities: tuple[str, ...] = ()
    size: int = 0


class Phase(NamedTuple):
    start: int
    name: str
    repeats: str | None


@dataclass(slots=True)
class Change:
    """A phase change or some transitions, or both if they came together."""

    time: int
    last_window: int
    before: list[Outcome]
    after: list[Outcome] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    tally: Counter[str] = field(default_factory=Counter)  # of its transitions, by type
    reported: int = 0  # the start of the last window that added to it
    phase: Phase | None = None
    scene: Scene | None = None

    @property
    def transitions(self) -> list[Note]:
        return [note for note in self.notes if note.type in TRANSITIONS]

    def picture(self) -> Scene:
        concerned = [community for note in self.transitions or self.notes for community in note.communities]
        return self.scene or before_and_after(self.before, self.after[-EXPOSURE:], concerned)

    def seal(self) -> None:
        """Take the picture and let the windows go."""
        if not self.scene:
            self.scene, self.before, self.after = self.picture(), [], []


class History:
    def __init__(self, graph: str, zone: tzinfo) -> None:
        self.graph, self.zone = graph, zone
        self.start = self.windows = self.edge_events = self.changes_left_out = 0
        self.opened: int | None = None  # the first window with a community, whose births are no news
        self.counts: Counter[str] = Counter()
        self.readings = Thinned[Reading](MOST_READINGS, lambda reading: reading.figures.strength)
        self.frames = Thinned[Frame](MOST_FRAMES, lambda frame: frame.end)
        self.moves = Moves()
        self.notes: deque[Note] = deque(maxlen=MOST_NOTES)
        self.phases: deque[Phase] = deque(maxlen=MOST_NOTES)
        self.seeds: dict[str, deque[Note]] = {}
        self.changes: list[Change] = []
        self.recent: deque[Outcome] = deque(maxlen=RECENT)
        self._framed = 0  # windows seen when the last frame was taken

    def add(self, outcome: Outcome) -> None:
        if not self.windows:
            self.start = outcome.start
            self.phases.append(Phase(outcome.start, outcome.figures.phase, None))
        self.recent.append(outcome)
        self.readings.add(self.windows, Reading(outcome.start, outcome.end, outcome.figures))
        self.windows += 1
        self.edge_events += outcome.figures.edge_events
        if self.opened is None and outcome.figures.communities:
            self.opened = outcome.start
        if self.changes and self.windows > self.changes[-1].last_window:
            self.changes[-1].seal()
        opening = self.opened == outcome.start
        news = [event for event in outcome.events if not (opening and isinstance(event, events.Birth))]
        if notes := [note for note in map(self._record, news) if note.type in (*TRANSITIONS, PHASE_CHANGE)]:
            self._extend_changes(notes)
        if opening or notes or self.windows % self.frames.stride == 0:
            self.catch_up()

    def catch_up(self) -> None:
        """Take a frame of the last window, if there is none yet."""
        if self._framed < self.windows:
            self._framed, outcome = self.windows, self.recent[-1]
            members = placed(outcome)
            sizes = members.group_by("community").len("size").top_k(FRAME_COMMUNITIES, by=["size", "community"])
            self.frames.add(self.windows - 1, Frame(outcome.start, outcome.end, sizes, members.height))
            self.moves.add(outcome.start, members)

    def _record(self, event: events.AnyEvent) -> Note:
        note = Note(self.recent[-1].start, event.type, describe(event, self.zone), *_subject(event))
        self.counts[event.type] += 1
        if not isinstance(event, events.SeedChange):
            self.notes.append(note)
        elif event.seed in self.seeds or len(self.seeds) < MOST_SEEDS:
            self.seeds.setdefault(event.seed, deque(maxlen=SEED_NOTES)).append(note)
        if isinstance(event, events.PhaseChange):
            start = (event.changed_at - EPOCH) // timedelta(microseconds=1)
            self.phases.append(Phase(start, event.phase, event.repeats))
        return note

    def _extend_changes(self, notes: list[Note]) -> None:
        """Add this window's transitions and phase change to the change that is open, or begin another."""
        phase = self.phases[-1] if any(note.type == PHASE_CHANGE for note in notes) else None
        change = self.changes[-1] if self.changes else None
        # A phase that is dated back past the windows held, or past other changes, is listed when it was reported.
        floor = max([self.recent[0].start, *(each.reported for each in self.changes[-2:] if each.scene)])
        began = phase.start if phase and phase.start > floor else self.recent[-1].start
        if change and phase and (change.phase or began > change.time):
            change.seal()
        if not change or change.scene:
            settled = change.reported if change else self.opened or self.start
            earlier = [each for each in self.recent if each.start < began] or [self.recent[0]]
            calm = [each for each in earlier if each.start >= settled] or earlier[-1:]
            # Members may move before a transition is confirmed, and only a phase change says when they began to.
            calm = calm if phase else calm[:-SETTLING] or calm[:1]
            change = Change(began, self.windows + SETTLING, calm[-EXPOSURE:])
            self.changes.append(change)
            self._prune_changes()
        if phase:
            change.phase, change.time = phase, began
            change.before = [each for each in change.before if each.start < began] or change.before[:1]
        change.reported = self.recent[-1].start
        change.notes += notes[-CHANGE_NOTES:]
        change.tally.update(note.type for note in notes if note.type in TRANSITIONS)
        change.after = [each for each in self.recent if each.start >= change.time]

    def _prune_changes(self) -> None:
        if len(self.changes) > MOST_CHANGES:
            del self.changes[min(range(MOST_CHANGES), key=lambda place: self.changes[place].phase is not None)]
            self.changes_left_out += 1


def _subject(event: events.AnyEvent) -> tuple[tuple[str, ...], int]:
    """The communities that an event is about, and the size that it gives."""
    match event:
        case events.Merge():
            return (event.community, *event.absorbed), event.size
        case events.Split():
            return tuple(dict.fromkeys([event.community, *event.parts])), event.size
        case events.CommunityEvent():
            return (event.community,), event.size
        case events.PhaseChange() | events.Forecast():
            return event.communities, 0
        case events.SeedChange():
            return (), event.size if event.found else 0
    return (), 0
