"""The scorer is checked on contenders whose mistakes are known, and then guards the tracker on a few streams."""

from dataclasses import replace

import polars as pl
import pytest

from benchmarks.accuracy.ours import NAME, Ours
from benchmarks.accuracy.score import PHASE, TRANSITIONS, Belief, Claim, score
from benchmarks.accuracy.suites import PLANTED, STILL
from graphtide.core.generators.planted import Change, Plan, generate

PLAN = Plan(nodes=100, communities=5, size_ratio=1, windows=28, changes=(Change(12, "merge"), Change(20, "death")))


class Scripted:
    """Knows the true members, and claims what it is told to."""

    name, judges = "scripted", (PHASE, *TRANSITIONS)

    def __init__(self, claims, relabel=lambda step: step.communities):
        self.claims, self.relabel = claims, relabel

    def see(self, step):
        members = pl.DataFrame({"node": step.nodes, "community": self.relabel(step).astype(str)})
        seeded = members.head(10).with_columns(community=pl.lit(f"seed:{step.nodes[0]}"))
        return Belief(pl.concat([members, seeded]), self.claims.get(step.window, []))


def scored(contender, plan=PLAN):
    return score(generate(plan), [contender], tolerance=2, seeds=[next(generate(plan)).nodes[0]])[contender.name]


def true_claims():
    changes = [step.transition for step in generate(PLAN) if step.transition]
    return [Claim(change.kind, tuple(map(str, change.communities))) for change in changes]


def test_the_truth_scores_full_marks():
    merge, death = true_claims()
    figures = scored(Scripted({12: [merge, Claim(PHASE, changed_at=12)], 22: [death, Claim(PHASE, changed_at=21)]}))
    assert [figures[name] for name in ("phase_f1", "transition_f1", "member_f1", "delay", "offset")] == [
        1,
        1,
        1,
        2,
        0.5,
    ]
    assert [figures[name] for name in ("false_alarms", "false_transitions", "flicker")] == [0, 0, 0]


def test_early_late_and_second_reports_are_false():
    figures = scored(Scripted({window: [Claim(PHASE)] for window in (11, 12, 13, 23)}))
    assert (figures["false_alarms"], figures["phase_f1"]) == (3, pytest.approx(2 / 6))


def test_a_transition_needs_the_right_type_and_members():
    merge, death = true_claims()
    bystander = next(str(each) for each in range(5) if str(each) not in merge.communities + death.communities)
    figures = scored(Scripted({12: [merge._replace(kind="split")], 20: [Claim("death", (bystander,))]}))
    assert (figures["false_transitions"], figures["transition_f1"]) == (2, 0)


def test_members_seeds_and_flicker_are_measured():
    still = replace(PLAN, changes=())
    lumped = scored(Scripted({}, lambda step: step.communities * 0), still)
    assert (lumped["member_f1"], lumped["seed_f1"]) == pytest.approx((2 * 20 / 120, 2 * 10 / 30))
    restless = scored(Scripted({}, lambda step: step.communities + 10 * step.window * (step.communities == 0)), still)
    assert (restless["member_f1"], restless["flicker"]) == pytest.approx((1, 0.2))


def ours_on(case):
    seeds = case.seeds()
    return score(case.steps(), [Ours(seeds)], case.tolerance, seeds)[NAME]


@pytest.mark.parametrize("name", ["plain", "small", "thin", "polluted", "lasting"])
def test_the_tracker_finds_what_was_planted(name):
    figures = ours_on(PLANTED[name])
    assert min(figures["phase_f1"], figures["transition_f1"]) >= 0.9
    assert min(figures["member_f1"], figures["seed_f1"]) >= 0.98


@pytest.mark.parametrize("name", ["small", "cycles", "polluted", "formless"])
def test_the_tracker_is_silent_when_nothing_changes(name):
    figures = ours_on(replace(STILL[name], plan=replace(STILL[name].plan, windows=100)))
    assert (figures["false_alarms"], figures["false_transitions"]) == (0, 0)
