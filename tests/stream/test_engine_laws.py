"""What holds for every stream: a valid partition, communities of at least the least size and a history that adds up."""

import math
from itertools import pairwise

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphtide.connectors.simulation import batches
from graphtide.core.generators.planted import Plan
from graphtide.stream.batch import ADD, INTERACTION, REMOVE
from support.scenes import Run, chatter, clique, communities, examples, kind, people, rows

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NAMES = people("n", 48)


def check_partition(outcome):
    table = outcome.memberships()
    assert not table.is_duplicated().any()
    assert not table.filter(~pl.col("community").str.contains(":"))["node"].is_duplicated().any()


def check_numbers(value):
    if isinstance(value, float):
        assert math.isfinite(value)
    elif isinstance(value, msgspec.Struct | tuple):
        for part in value if isinstance(value, tuple) else msgspec.structs.astuple(value):
            check_numbers(part)


def check_lineage(run):
    """Replaying the transitions gives the communities that are listed."""
    living, dead, used = set(), set(), set()
    for outcome in run.outcomes.values():
        listed = communities(outcome)
        for event in (event for event in outcome.events if event.type.startswith("community.")):
            if kind(event) == "resurgence":
                dead.remove(event.community)
            else:
                assert (event.community in living) != (kind(event) == "birth")
            new = {event.community} if kind(event) == "birth" else set(getattr(event, "parts", ())[1:])
            assert used.isdisjoint(new)
            used |= new
            living |= new | {event.community}
            for absorbed in getattr(event, "absorbed", ()):
                living.remove(absorbed)
            if kind(event) == "death":
                living.remove(event.community)
                dead.add(event.community)
            else:
                assert set(event.members) <= listed.get(event.community, set())
                assert event.size == len(listed.get(event.community, ()))
        assert {name for name in listed if ":" not in name} <= living
        assert all(len(listed[name]) >= run.tracker.settings.min_size for name in living)
        assert len(living) == outcome.figures.communities


def check_seeds(run):
    """Each seed's events add up. They tell of firm members only, so the memberships may differ at the fringe."""
    sizes, members, notes = {}, {}, {}
    for change in run.told("seed.change"):
        assert change.size == sizes.get(change.seed, 0) + change.joined_count - change.left_count
        assert change.found == (change.size > 0)
        assert change.joined or change.left or notes.get(change.seed) != (change.seen, change.rings)
        notes[change.seed] = change.seen, change.rings
        assert all(tie.source in change.joined for tie in change.ties)
        assert 0 <= change.confidence <= 1
        assert 0 <= (change.conductance or 0) <= 1
        sizes[change.seed], known = change.size, members.get(change.seed, set())
        if known is None or len(change.joined + change.left) < change.joined_count + change.left_count:
            members[change.seed] = None  # a list was capped
            continue
        assert known.isdisjoint(change.joined)
        assert known.issuperset(change.left)
        members[change.seed] = known.difference(change.left).union(change.joined)
        assert {tie.target for tie in change.ties} <= members[change.seed]


def check_phases(run):
    """The phases tile the stream."""
    phases, since = ["p1"], None
    for summary, change in zip(run.told("phase.summary"), run.told("phase.change"), strict=True):
        assert summary.phase == phases[-1]
        assert since in (None, summary.started_at)
        assert summary.started_at < summary.ended_at == change.changed_at <= change.window_start
        assert change.phase not in phases
        assert change.repeats in (None, *phases[:-1])
        phases.append(change.phase)
        since = change.changed_at


def check(run):
    assert len({event.id for event in run.events}) == len(run.events)
    for outcome in run.outcomes.values():
        check_partition(outcome)
        check_numbers((outcome.figures, outcome.events))
    if not run.tracker.settings.only_seeds:
        check_lineage(run)
    check_seeds(run)
    check_phases(run)


names = st.sampled_from(NAMES)
weights = st.sampled_from([1.0, 1.0, 1.0, 0.0, 0.3, 7.0, 1e-300, 1e300])
operations = st.sampled_from([INTERACTION, INTERACTION, INTERACTION, ADD, REMOVE])
options = st.fixed_dictionaries(
    {
        "seeds": st.dictionaries(st.sampled_from(["one", "two"]), st.lists(names, min_size=1, max_size=4), min_size=1),
        "only_seeds": st.sampled_from([False, False, True]),
        "sensitivity": st.sampled_from([1, 0.2, 5, 100]),
        "min_size": st.sampled_from([5, 2, 3]),
        "memory": st.sampled_from([None, 2, 3, 6]),
    }
)


@st.composite
def runs_of_names(draw):
    first = draw(st.integers(0, len(NAMES) - 2))
    return NAMES[first : first + draw(st.integers(2, 16))]


@st.composite
def shapes(draw):
    """Given a source of chance, the pairs of a clique, a star, a path, loose groups or anything at all."""
    members = draw(runs_of_names())
    fixed = [clique(members), [(members[0], leaf) for leaf in members], list(pairwise(members))]
    if draw(st.booleans()):
        pairs = draw(st.sampled_from(fixed) | st.lists(st.tuples(names, names), max_size=8))
        return lambda random: pairs
    size, degree = draw(st.sampled_from([6, 8, 12, 24])), draw(st.sampled_from([1, 3, 12]))
    groups = [NAMES[first : first + size] for first in range(draw(st.integers(0, 30)), len(NAMES), size)]
    return lambda random: chatter(groups, random, degree=degree)


@st.composite
def streams(draw):
    """Scenes that last a few windows each and may come back, as pure noise would never have a community."""
    scenes = draw(st.lists(st.lists(st.tuples(shapes(), weights, operations), min_size=1, max_size=3), min_size=1))
    acts = draw(st.lists(st.tuples(st.sampled_from(scenes), st.integers(1, 8)), min_size=1, max_size=5))
    random = np.random.default_rng(draw(st.integers(0, 9)))
    return [
        pl.concat(rows(window, shape(random), weight=weight, op=op) for shape, weight, op in scene)
        for window, scene in enumerate(scene for scene, windows in acts for _ in range(windows))
    ]


@examples(60)
@given(streams(), options)
def test_any_stream_gives_a_valid_partition_and_a_history_that_adds_up(stream, options):
    check(Run(stream, **options))


@examples(60)
@given(st.lists(st.lists(st.tuples(*[st.sampled_from(NAMES[:6])] * 2, weights, operations)), max_size=10), options)
def test_any_handful_of_rows_is_tracked(windows, options):
    stream = [
        rows(window, [pair], weight=weight, op=op) for window, some in enumerate(windows) for *pair, weight, op in some
    ]
    check(Run(stream, **options | {"seeds": ["n0"]}))


@pytest.mark.parametrize(
    "manner",
    [{}, {"degree": 3, "background": 0.2}, {"ties": "lasting"}, {"turnover": 0.05, "spam": 0.1, "hubs": 0.1}],
    ids=["plain", "thin", "lasting", "noisy"],
)
def test_a_stream_of_every_kind_of_change_keeps_all_laws(manner):
    plan = Plan(nodes=200, communities=6, windows=60, change_every=6, **manner)
    run = Run(batches(plan), seeds=["n0", "n100"], memory=6)
    assert len({kind(event) for event in run.transitions()}) >= 4
    check(run)
