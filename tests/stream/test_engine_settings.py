"""Each setting has the effect that its name promises."""

import pytest

from graphtide import InputError, Tracker
from support.scenes import A, B, C, D, Run, as_groups, clique, play, rows, window_of


def test_a_higher_sensitivity_reports_a_faint_change_sooner():
    stream = play((25, [A, B, C, D]), (20, [A + B, C, D]), degree=2, mixing=0.3)
    runs = [Run(stream, sensitivity=sensitivity) for sensitivity in (4, 1, 0.1)]
    keen, usual, dull = (
        min((window_of(merge.window_start) for merge in run.told("merge", since=25)), default=45) for run in runs
    )
    assert keen <= usual < dull
    keen, usual, dull = (run.outcomes[24].figures.threshold for run in runs)
    assert keen < usual < dull


@pytest.mark.parametrize(("min_size", "sizes"), [(5, [7, 15, 30, 30]), (15, [15, 30, 30]), (16, [30, 30]), (31, [])])
def test_min_size_is_the_smallest_community_reported(min_size, sizes):
    run = Run(play((10, [A, B, C[:15], D[:7]]), mixing=0), min_size=min_size)
    assert sorted(map(len, run.groups())) == sorted(birth.size for birth in run.told("birth")) == sizes


def test_a_lower_min_size_finds_groups_of_four():
    stream = [batch.extend(rows(window, clique(D[:4]))) for window, batch in enumerate(play((10, [A, B, C])))]
    assert Run(stream).groups() == as_groups(A, B, C)
    assert Run(stream, min_size=4).groups() == as_groups(A, B, C, D[:4])


def test_a_long_memory_finds_groups_that_no_few_windows_show():
    stream = play((30, [A, B, C, D]), degree=1)
    assert Run(stream).groups() == as_groups(A, B, C, D)
    assert Run(stream, memory=2).groups() != as_groups(A, B, C, D)


@pytest.mark.parametrize("memory", [2, 6, 20])
def test_a_passer_by_is_remembered_for_memory_windows(memory):
    stream = play((30, [A[:10], B[:10]]))
    stream[3].extend(rows(3, [("x", "y")]))
    run = Run(stream, memory=memory)
    assert [window for window in run.outcomes if run.outcomes[window].figures.nodes > 20] == [*range(3, 3 + memory)]


@pytest.mark.parametrize(
    ("name", "value"),
    [("sensitivity", 0), ("sensitivity", float("nan")), ("min_size", 1), ("memory", 1), ("resolution", 0)],
)
def test_a_senseless_setting_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=name.replace("_", ".")):
        Tracker("1h", **{name: value})
