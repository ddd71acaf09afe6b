from graphtide.connectors.simulation import batches
from graphtide.core import parallel
from graphtide.core.generators.planted import Plan
from support.scenes import Run


def test_the_second_thread_changes_no_transition_and_no_member(monkeypatch):
    plan = Plan(nodes=500, communities=6, windows=40, change_every=6, turnover=0.01, background=0.1)
    alone = Run(batches(plan))
    monkeypatch.setattr(parallel, "WORTHWHILE", 0)
    shared = Run(batches(plan))
    assert len(alone.transitions(since=5)) >= 5
    assert shared.transitions() == alone.transitions()
    assert all(shared.communities(window) == alone.communities(window) for window in alone.outcomes)
