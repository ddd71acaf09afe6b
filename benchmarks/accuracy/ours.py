"""graphtide as a contender: the tracker with its default settings."""

from collections.abc import Iterator, Sequence

import polars as pl

from benchmarks.accuracy.score import PHASE, TRANSITIONS, Belief, Claim
from graphtide.connectors import simulation
from graphtide.core.generators.planted import Step
from graphtide.stream import events
from graphtide.stream.batch import to_datetime
from graphtide.stream.tracker import Tracker

NAME = "graphtide"


class Ours:
    name = NAME
    judges: tuple[str, ...] = (PHASE, *TRANSITIONS)

    def __init__(self, seeds: Sequence[int] = ()) -> None:
        self.tracker = Tracker("1h", seeds={str(seed): [f"n{seed}"] for seed in seeds})

    def see(self, step: Step) -> Belief:
        outcomes = self.tracker.feed(simulation.edges(step)).outcomes + self.tracker.finish().outcomes
        members = outcomes[-1].memberships().with_columns(pl.col("node").str.slice(1).cast(pl.Int64))
        return Belief(members, [claim for outcome in outcomes for event in outcome.events for claim in _claims(event)])


def _claims(event: events.AnyEvent) -> Iterator[Claim]:
    match event:
        case events.PhaseChange():
            window = (event.changed_at - to_datetime(simulation.START)) // (event.time - event.window_start)
            yield Claim(PHASE, changed_at=window)
        case events.Merge():
            yield Claim("merge", (event.community, *event.absorbed))
        case events.Split():
            yield Claim("split", (event.community, *event.parts))
        case events.Birth() | events.Death() | events.Resurgence():
            yield Claim(event.type.removeprefix("community."), (event.community,))
