"""Which column holds what, going by its name."""

import re
from collections.abc import Sequence
from functools import lru_cache

from graphtide.connectors.reading.options import ROLES, named_columns
from graphtide.core.errors import InputError

_NODE = "(node|user|account)?_?(id|name)?"
_UNIT = "(utc|s|secs?|seconds|ms|millis|us|ns)?"
# For each role, patterns from the surest to the least sure, over names without case or punctuation.
_PATTERNS = {
    "source": (f"(source|src|from|sender){_NODE}", "u|i|node(1|a)|id1|user1"),
    "target": (f"(target|tgt|dst|dest|destination|to|receiver|recipient){_NODE}", "v|j|node(2|b)|id2|user2", "i"),
    "time": (
        f"(event|unix)?(time|timestamp|ts|datetime|date|epoch|unixts){_UNIT}",
        "t|when|(time)?step|snapshot|(created|updated|sent|occurred|received|recorded|started)(at|on)|.+(time|timestamp|date)",
        "year|month|week|day",
    ),
    "weight": ("(edge)?weights?", "w|wt"),
    "graph": ("graph",),
    "op": ("op",),
}
UNUSED = "-"


def plain(name: str) -> str:
    """`Time Stamp (UTC)` as `timestamp`."""
    return re.sub(r"[(\[].*[)\]]|[\W_]", "", name.casefold())


def _candidates(role: str, names: Sequence[str], taken: Sequence[int] = ()) -> list[int]:
    for pattern in _PATTERNS[role]:
        found = [at for at, name in enumerate(names) if at not in taken and re.fullmatch(pattern, plain(name))]
        if role == "source" and {plain(names[at]) for at in found} == {"u", "i"}:  # user and item
            return [at for at in found if plain(names[at]) == "u"]
        if found:
            return found
    return []


def _look_up(wanted: str, names: Sequence[str]) -> int | None:
    for same in (str.strip, plain):
        if found := [at for at, name in enumerate(names) if same(name) == same(wanted) != ""]:
            return found[0]
    return int(wanted) - 1 if wanted.isdecimal() and 0 < int(wanted) <= len(names) else None


def recognised(names: Sequence[str], columns: str | None) -> int:
    """How many of source, target and time these names would give, were they a header."""
    named = {role: plain(name) for role, name in named_columns(columns).items() if not name.isdecimal()}
    return sum(named.get(role) in set(map(plain, names)) or bool(_candidates(role, names)) for role in ROLES[:3])


@lru_cache(maxsize=1024)
def find_roles(names: tuple[str, ...], columns: str | None, needed: tuple[str, ...] = ROLES[:3]) -> dict[str, int]:
    """Each role's position among `names`. A time of day that stands apart from its date has the role `clock`."""
    listing = ", ".join(repr(name[:40]) for name in names[:20])
    named, roles = named_columns(columns), {}
    for role, wanted in named.items():
        if (at := _look_up(wanted, names)) is not None:
            roles[role] = at
        elif wanted != UNUSED and needed:
            raise InputError(f"--columns names {wanted!r}, but the columns are {listing}")
    exact = {"source", "target"} <= set(map(plain, names))  # alone, `source` may well say where the data came from
    for role in (role for role in ROLES if role not in named):
        found = _candidates(role, names, list(roles.values()))
        by_name = {plain(names[at]): at for at in found}
        if len(found) == 2 and by_name.keys() == {"date", "time"}:
            roles["time"], roles["clock"] = by_name["date"], by_name["time"]
            continue
        if exact or role not in ("source", "target"):
            found = [at for at in found if plain(names[at]) == role] or found
        if len(found) > 1:
            first, second = names[found[0]], names[found[1]]
            raise InputError(f"both {first!r} and {second!r} could be the {role}: choose with --columns {role}=NAME")
        if found:
            roles[role] = found[0]
    if missing := [role for role in needed if role not in roles]:
        example = ",".join(f"{role}=NAME" for role in missing)
        raise InputError(f"cannot tell which of {listing} is the {' or the '.join(missing)}: use --columns {example}")
    return roles


def describe_roles(names: Sequence[str], roles: dict[str, int]) -> str:
    """What a reader could not take for granted about these columns; empty if nothing."""
    read = [f"{role} from {names[at]!r}" for role, at in roles.items() if plain(names[at]) != role != "clock"]
    unused = [repr(name) for at, name in enumerate(names) if name and at not in roles.values()]
    parts = [f"reading {', '.join(read)}"] * bool(read) + [f"not using {', '.join(unused[:10])}"] * bool(unused)
    return "; ".join(parts)
