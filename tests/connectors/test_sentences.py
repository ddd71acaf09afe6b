import typing
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from graphtide.connectors.sentences import describe, listed, moment
from graphtide.stream import events

MIDNIGHT = datetime(2026, 1, 5, tzinfo=UTC)
FIELDS = {
    **dict.fromkeys(["window_start", "changed_at", "expected_at", "started_at"], MIDNIGHT),
    "time": MIDNIGHT + timedelta(hours=1),
    "community": "c1",
    "size": 1200,
    "members": ("a", "b", "c", "d"),
    "absorbed": ("c2",),
    "absorbed_count": 1,
    "part_count": 2,
    "parts": ("c1", "c3"),
    "joined": ("a",),
    "joined_count": 1,
    "left": ("x", "y"),
    "left_count": 2,
    "ring": "r1",
    "shape": "cycle",
    "observed": 30,
    "expected": 1.5,
    "reason": "community",
    "seed": "s",
    "found": True,
    "seen": True,
    "phase": "p3",
    "repeats": "p1",
    "rank_before": 4,
    "rank_after": 3,
    "communities": ("c1", "c2"),
    "community_count": 2,
    "windows": 1,
    "core_count": 4,
}
SENTENCES = {
    events.Birth: "Community c1 appeared, with 1,200 members (a, b, c and 1,197 more).",
    events.Death: "Community c1 is gone. It had 1,200 members (a, b, c and 1,197 more).",
    events.Resurgence: "Community c1 is back, with 1,200 members (a, b, c and 1,197 more).",
    events.Merge: "Community c1 merged with c2 and has 1,200 members.",
    events.Split: "Community c1 split into c1 and c3.",
    events.Growth: "Community c1 grew to 1,200 members: a joined; x and y left.",
    events.Contraction: "Community c1 shrank to 1,200 members: a joined; x and y left.",
    events.SeedChange: "The community around s has 1,200 members: a joined; x and y left.",
    events.RingFound: "Ring r1 found: a cycle of 1,200 members (a, b, c and 1,197 more), with 30 ties where 1.5 were"
    " expected since 2026-01-05 00:00.",
    events.RingChange: "Ring r1 has 1,200 members, with 30 ties where 1.5 were expected: a joined; x and y left.",
    events.RingEnd: "Ring r1 became a community. It had 1,200 members (a, b, c and 1,197 more).",
    events.PhaseChange: "Phase p3 began at 2026-01-05 00:00: ties shifted around c1 and c2, and the rank went from 4"
    " to 3. It repeats phase p1.",
    events.PhaseSummary: "Phase p3 lasted 1 window and had 4 core communities.",
    events.MergeForecast: "Communities c1 and c2 are on course to merge by 2026-01-05 00:00.",
    events.SplitForecast: "Community c1 is on course to split by 2026-01-05 00:00.",
}


def make(kind, **changes):
    return kind(**{name: FIELDS.get(name) for name in kind.__struct_fields__} | changes)


@pytest.mark.parametrize("kind", typing.get_args(events.AnyEvent))
def test_every_event_has_a_sentence(kind):
    changes = {"communities": ("c1",)} if kind is events.SplitForecast else {}
    assert describe(make(kind, **changes)) == SENTENCES[kind]


def test_a_seed_may_have_no_community():
    assert describe(make(events.SeedChange, found=False)) == "Seed s is in no community."


def test_a_seed_says_that_it_is_unknown_or_in_a_ring():
    assert describe(make(events.SeedChange, seen=False)) == "Seed s has never been seen in the stream."
    assert describe(make(events.SeedChange, rings=("r2",))).endswith("left. It is in ring r2.")


def test_times_are_local_and_no_longer_than_they_need_be():
    assert moment(MIDNIGHT) == "2026-01-05"
    assert moment(MIDNIGHT + timedelta(seconds=5)) == "2026-01-05 00:00:05"
    assert "2026-01-05 01:00" in describe(make(events.PhaseChange), ZoneInfo("Europe/Paris"))


def test_a_list_never_ends_in_one_more_when_it_could_name_it():
    assert [listed(list("abcde")[:count]) for count in (0, 1, 4, 5)] == ["", "a", "a, b, c and d", "a, b, c and 2 more"]
