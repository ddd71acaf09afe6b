"""Ties that are added and stand until they are removed."""

from collections import defaultdict
from itertools import product

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphtide.stream.batch import ADD, REMOVE
from support.scenes import A, B, C, D, Run, as_groups, clique, examples, kind, rows, window_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

GROUPS = a, b, c, d = [members[:12] for members in (A, B, C, D)]
TIES = [pair for members in GROUPS for pair in clique(members)]
BRIDGE = list(product(a, b))


def lasting(changes, windows=30):
    """TIES stand from the start. Adding one of them again gives every window a row."""
    quiet = {window: rows(window, TIES[:1], op=ADD) for window in range(windows)}
    return Run((quiet | {0: rows(0, TIES, op=ADD)} | changes).values())


def standing(run, window):
    return {(*sorted(pair), weight) for *pair, weight in run.outcomes[window].snapshot().iter_rows()}


def test_ties_stand_without_being_repeated():
    run = lasting({}, windows=50)
    assert [kind(event) for event in run.events] == ["birth"] * 4
    assert run.groups() == as_groups(*GROUPS)
    assert standing(run, 49) == standing(run, 0) == {(*sorted(pair), 1.0) for pair in TIES}


def test_added_ties_merge_and_removed_ties_split():
    run = lasting({10: rows(10, BRIDGE, op=ADD), 20: rows(20, [pair[::-1] for pair in BRIDGE], op=REMOVE)})
    assert [kind(event) for event in run.transitions(since=1)] == ["merge", "split"]
    assert [window_of(change.changed_at) for change in run.told("phase.change")] == [10, 20]
    assert run.groups(12) == as_groups(a + b, c, d)
    assert run.groups(22) == as_groups(*GROUPS)


def test_a_group_whose_ties_are_removed_dies_once():
    run = lasting({10: rows(10, clique(d), op=REMOVE)})
    assert [(kind(event), event.community) for event in run.transitions(since=1)] == [("death", run.id_of(d, 9))]
    assert run.groups(12) == as_groups(a, b, c)


def test_removing_every_tie_ends_every_community_and_adding_them_revives_each():
    run = Run([rows(0, TIES, op=ADD), rows(1, TIES, op=REMOVE), rows(2, TIES, op=REMOVE), rows(3, TIES, op=ADD)])
    assert [kind(event) for event in run.transitions()] == ["birth"] * 4 + ["death"] * 4 + ["resurgence"] * 4
    assert run.communities(1) == run.communities(2) == {}
    assert run.communities(3) == run.communities(0)


@pytest.mark.parametrize("order", [(ADD, REMOVE), (REMOVE, ADD)])
def test_an_add_and_a_remove_at_one_instant_leave_a_tie_as_it_was(order):
    run = lasting({3: pl.concat(rows(3, clique(d) + BRIDGE, op=op) for op in order)}, windows=6)
    assert standing(run, 3) == standing(run, 2)
    assert not run.transitions(since=1)


@pytest.mark.parametrize(("first", "last", "stands"), [(ADD, REMOVE, False), (REMOVE, ADD, True)])
def test_the_latest_row_about_a_pair_decides(first, last, stands):
    pair = [("x", "y")]
    run = Run([pl.concat([rows(0, pair, op=last, minute=40), rows(0, pair, op=first, minute=20)]), rows(1, ["zz"])])
    assert standing(run, 1) == ({("x", "y", 1.0)} if stands else set())


def test_ties_that_begin_and_end_inside_a_window_count_as_interactions():
    calls = [rows(window, TIES, op=op, minute=minute) for window in range(4) for op, minute in ((ADD, 5), (REMOVE, 10))]
    run = Run([*calls, rows(4, ["zz"])])
    assert run.groups(3) == as_groups(*GROUPS)
    assert (standing(run, 3), standing(run, 4)) == ({(*sorted(pair), 1.0) for pair in TIES}, set())


changes = st.tuples(
    st.permutations("wxyz").map(lambda names: tuple(names[:2])),
    st.sampled_from([ADD, REMOVE]),
    st.sampled_from([1.0, 2.0, 0.0]),
    st.integers(0, 2),
)


@examples(50)
@given(st.lists(st.lists(changes, min_size=1, max_size=12), min_size=1, max_size=4))
def test_any_changes_leave_the_ties_that_their_latest_rows_say(windows):
    """A window with no change follows each, and shows what stands."""
    run = Run(
        pl.concat(
            [
                *(rows(2 * at, [pair], op=op, weight=weight, minute=minute) for pair, op, weight, minute in window),
                rows(2 * at + 1, ["zz"]),
            ]
        )
        for at, window in enumerate(windows)
    )
    expected = {}
    for at, window in enumerate(windows):
        said = defaultdict(lambda: defaultdict(list))
        for pair, op, weight, minute in window:
            said[tuple(sorted(pair))][minute].append(weight * (op == ADD))
        for pair, by_minute in said.items():
            latest = by_minute[max(by_minute)]
            expected[pair] = max(latest) if expected.get(pair) or all(latest) else 0
        assert standing(run, 2 * at + 1) == {(*pair, weight) for pair, weight in expected.items() if weight}


def test_adding_a_tie_again_replaces_its_weight_and_an_interaction_passes():
    pair = [("x", "y")]
    run = Run([rows(0, pair, op=ADD, weight=2.0), rows(1, pair, op=ADD, weight=5.0), rows(2, pair), rows(3, ["zz"])])
    assert [standing(run, window) for window in range(4)] == [{("x", "y", weight)} for weight in (2, 5, 6, 5)]
