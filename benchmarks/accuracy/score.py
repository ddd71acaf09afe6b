"""Scores what a contender believed, window by window, against what was planted."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple, Protocol

import polars as pl

from graphtide.core.generators.planted import NO_COMMUNITY, Step

PHASE = "phase"
TRANSITIONS = ("birth", "death", "resurgence", "merge", "split")
WARM_UP = 8  # windows that are not scored
LEAST_OVERLAP = 0.5  # Jaccard index between the members of a claimed and a true transition
LOOK_BACK = 4  # beliefs in which a claimed community's members are looked up, since a dead one has none

Figures = dict[str, float]


class Claim(NamedTuple):
    kind: str  # PHASE, or one of TRANSITIONS
    communities: tuple[str, ...] = ()
    changed_at: int = 0  # a window


class Belief(NamedTuple):
    members: pl.DataFrame | None  # node (a number) and community, where "seed:N" is the one around node N
    claims: Sequence[Claim]


class Contender(Protocol):
    name: str
    judges: tuple[str, ...]  # the kinds of claim that it can make

    def see(self, step: Step) -> Belief:
        """Take the events of the next window that has any."""


@dataclass
class Fact:
    kind: str
    window: int
    reach: range  # the windows in which a report of it counts
    members: set[int]
    optional: bool = False  # neither a hit nor a miss, as when growth is reported as a phase change


@dataclass
class Sheet:
    """One contender on one stream. A report counts from a change's first window to `tolerance` after its last."""

    judges: tuple[str, ...]
    tolerance: int
    seeds: Sequence[int] = ()
    facts: list[Fact] = field(default_factory=list)
    claims: list[tuple[int, Claim, set[int]]] = field(default_factory=list)
    beliefs: deque[pl.DataFrame] = field(default_factory=lambda: deque(maxlen=LOOK_BACK))
    member_f1: list[float] = field(default_factory=list)
    seed_f1: list[float] = field(default_factory=list)
    flicker: dict[int, float] = field(default_factory=dict)

    def add(self, step: Step, belief: Belief | None) -> None:
        self._note_facts(step)
        if belief is None:
            return
        if belief.members is not None:
            self.beliefs.append(belief.members.filter(~pl.col("community").str.contains(":")))
        if step.window < WARM_UP:
            return
        for claim in belief.claims:
            named = (table.filter(pl.col("community").is_in(claim.communities))["node"] for table in self.beliefs)
            self.claims.append((step.window, claim, set().union(*named)))
        if belief.members is not None:
            self._score_members(step, belief.members)

    def _note_facts(self, step: Step) -> None:
        if transition := step.transition:
            first = step.window - transition.fade // 2
            reach = range(first, first + transition.fade + self.tolerance + 1)
            self.facts.append(Fact(PHASE, step.window, reach, set(), optional=not step.phase_change))
            if transition.kind in TRANSITIONS:
                self.facts.append(Fact(transition.kind, step.window, reach, set(transition.members.tolist())))

    def _score_members(self, step: Step, members: pl.DataFrame) -> None:
        truth = pl.DataFrame({"node": step.nodes, "true": step.communities})
        # Nodes that have left are not held against a contender, which cannot yet tell them from quiet ones.
        pairs = overlaps(truth, members.join(truth, on="node", how="semi"))
        count = truth.filter(pl.col("true") != NO_COMMUNITY)["true"].n_unique()
        if count:
            best = pairs.filter(~pl.col("community").str.contains(":")).group_by("true").agg(pl.max("f1"))
            self.member_f1.append(float(best["f1"].sum()) / count)
        for seed, home in truth.filter(pl.col("node").is_in(self.seeds), pl.col("true") != NO_COMMUNITY).iter_rows():
            self.seed_f1.append(float(pairs.filter(true=home, community=f"seed:{seed}")["f1"].sum()))
        if len(self.beliefs) > 1:
            both = self.beliefs[-2].join(self.beliefs[-1], on="node")
            self.flicker[step.window] = int((both["community"] != both["community_right"]).sum()) / max(both.height, 1)

    def figures(self) -> Figures:
        """Those that apply: a stream without changes has no F1, and a change detector has no members."""
        figures: Figures = {}
        if PHASE in self.judges:
            hits, false, f1 = self._match([PHASE])
            figures |= {"false_alarms": false} | _mean("phase_f1", f1)
            figures |= _mean("delay", [window - fact.reach.start + 1 for window, _, fact in hits])
            figures |= _mean("offset", [abs(claim.changed_at - fact.window) for _, claim, fact in hits])
        if set(TRANSITIONS) <= set(self.judges):
            _, false, f1 = self._match(TRANSITIONS)
            figures |= {"false_transitions": false} | _mean("transition_f1", f1)
        calm = [share for window, share in self.flicker.items() if all(window not in f.reach for f in self.facts)]
        return figures | _mean("member_f1", self.member_f1) | _mean("seed_f1", self.seed_f1) | _mean("flicker", calm)

    def _match(self, kinds: Sequence[str]) -> tuple[list[tuple[int, Claim, Fact]], int, list[float]]:
        """The hits, the number of false claims, and the F1 if there was anything to find. A fact is found once."""
        waiting = [fact for fact in self.facts if fact.kind in kinds]
        wanted, hits, false = sum(not fact.optional for fact in waiting), [], 0
        for window, claim, members in (each for each in self.claims if each[1].kind in kinds):
            fitting = (
                fact
                for fact in waiting
                if fact.kind == claim.kind
                and window in fact.reach
                and len(members & fact.members) >= LEAST_OVERLAP * len(members | fact.members)
            )
            if fact := next(fitting, None):
                waiting.remove(fact)
                hits += [] if fact.optional else [(window, claim, fact)]
            else:
                false += 1
        return hits, false, [2 * len(hits) / (wanted + len(hits) + false)] if wanted else []


def overlaps(truth: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    """The F1 of every true community against every found one that it meets."""
    truth = truth.filter(pl.col("true") != NO_COMMUNITY).with_columns(true_size=pl.len().over("true"))
    shared = truth.join(found.with_columns(size=pl.len().over("community")), on="node")
    return shared.group_by("true", "community").agg(f1=2 * pl.len() / (pl.first("true_size") + pl.first("size")))


def score(
    steps: Iterable[Step], contenders: Sequence[Contender], tolerance: int, seeds: Sequence[int] = ()
) -> dict[str, Figures]:
    sheets = [Sheet(contender.judges, tolerance, seeds) for contender in contenders]
    for step in steps:
        for contender, sheet in zip(contenders, sheets, strict=True):
            sheet.add(step, contender.see(step) if len(step.source) else None)
    return {contender.name: sheet.figures() for contender, sheet in zip(contenders, sheets, strict=True)}


def _mean(name: str, values: Sequence[float]) -> Figures:
    return {name: fmean(values)} if values else {}
