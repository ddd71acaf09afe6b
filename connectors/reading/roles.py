"""Which column holds what, going by its name."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

from graphtide.connectors.reading.options import ROLES, UNUSED, named_columns
from graphtide.core.errors import InputError

_NODE = "(node|user|account)?_?(id|name)?s?"
_HOST = "(ip|addr|address|host|email)(es|s)?"
_UNIT = "(utc|s|secs?|seconds|ms|millis|us|ns)?"
_WHEN = "(at|on|time|timestamp|date|year|ts)"
_TIME = f"(event|unix)?(time|timestamp|ts|datetime|date|epoch|unixts){_UNIT}"
_ANY_TIME = ".+(time|timestamp|date)"  # which `response_time` is too
# For each role, patterns from the surest to the least sure, over names without case or punctuation.
_PATTERNS = {
    "source": (
        f"(source|src|from|sender){_NODE}",
        "u|i|node(1|a)|id1|user1",
        f"(source|src|from|sender){_HOST}|ipsrc|idorigh",
    ),
    "target": (
        f"(target|tgt|dst|dest|destination|to|receiver|recipient){_NODE}",
        "v|j|node(2|b)|id2|user2",
        "i",
        f"(target|dst|dest|destination|to|receiver|recipient){_HOST}|ipdst|idresph|mentions",
    ),
    "time": (
        _TIME,
        f"t|when|(time)?step|snapshot|(created|updated|sent|occurred|received|recorded){_WHEN}|sourcetsms"
        f"|(start|started|begin){_WHEN}?{_UNIT}|onset|validfrom|timeset|(time)?interval",
        _ANY_TIME,
        "year|month|week|day|season|wave",
    ),
    "weight": ("(edge)?weights?", "w|wt"),
    "graph": ("graph",),
    "op": ("op",),
    "count": ("eventcount",),
    "end": (f"(end|ended|stop){_WHEN}?{_UNIT}|terminus|valid(to|until)",),
    "duration": ("duration(in)?(ns|us|ms|millis|(milli)?sec(ond)?s?|s|min(ute)?s?|h|hours?|days?|weeks?|years?)?",),
    "action": ("action", "operation", "change(type)?", "event(type)?", "type"),
}
TIME_ROLES = ("time", "clock", "rival")
_TENTATIVE = ("rival", "action")  # their values decide whether they are used
_NEVER_A_TIME = re.compile("|unnamed0|index|id|key|networkxkey|label|type|kind|name|color")


def plain(name: str) -> str:
    """`Time Stamp (UTC)` as `timestamp`."""
    return re.sub(r"[(\[].*[)\]]|[\W_]", "", name.casefold())


def _candidates(role: str, names: Sequence[str], taken: Sequence[int] = (), stamped: bool = False) -> list[int]:
    for pattern in _PATTERNS[role]:
        if stamped and pattern == _ANY_TIME:
            continue
        found = [at for at, name in enumerate(names) if at not in taken and re.fullmatch(pattern, plain(name))]
        if role == "source" and {plain(names[at]) for at in found} == {"u", "i"}:  # user and item
            return [at for at in found if plain(names[at]) == "u"]
        if found:
            return found
    return []


def look_up(wanted: str, names: Sequence[str]) -> int | None:
    for same in (str.strip, plain):
        if found := [at for at, name in enumerate(names) if same(name) == same(wanted) != ""]:
            return found[0]
    return int(wanted) - 1 if wanted.isdecimal() and 0 < int(wanted) <= len(names) else None


def recognised(names: Sequence[str], columns: str | None) -> int:
    """How many of source, target and time these names would give, were they a header."""
    named = {role: plain(name) for role, name in named_columns(columns).items() if not name.isdecimal()}
    return sum(named.get(role) in set(map(plain, names)) or bool(_candidates(role, names)) for role in ROLES[:3])


def is_vague_time(name: str) -> bool:
    """Whether the name could as well be that of a measured span."""
    return bool(_candidates("time", [name])) and not _candidates("time", [name], stamped=True)


def listing(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20])


@lru_cache(maxsize=1024)
def find_roles(names: tuple[str, ...], columns: str | None, stamped: bool = False) -> dict[str, int]:
    """The position among `names` of each role that is there.

    Beside ROLES there are `clock`, a time of day that stands apart from its date; `rival`, another timestamp beside
    `time`; `action`, which may hold ops; and `change`, the op of a flattened change event.
    """
    named = named_columns(columns)
    roles = {role: at for role, wanted in named.items() if (at := look_up(wanted, names)) is not None}
    exact = {"source", "target"} <= set(map(plain, names))  # alone, `source` may well say where the data came from
    for role in (role for role in ROLES if role not in named):
        if role in ("end", "duration") and (
            ("time" not in roles and not stamped) or roles.keys() & {"end", "duration"}
        ):
            continue
        found = _candidates(role, names, list(roles.values()), stamped)
        by_name = {plain(names[at]): at for at in found}
        if len(found) == 2 and by_name.keys() == {"date", "time"}:
            roles["time"], roles["clock"] = by_name["date"], by_name["time"]
            continue
        if role == "time" and len(by_name) == 2 and "time" in by_name:
            roles["rival"] = next(at for name, at in by_name.items() if name != "time")
        if exact or role not in ("source", "target"):
            found = [at for at in found if plain(names[at]) == role] or found
        if len(found) > 1:
            first, second = names[found[0]], names[found[1]]
            raise InputError(f"both {first!r} and {second!r} could be the {role}: choose with --columns {role}=NAME")
        if found:
            roles[role] = found[0]
    if "op" in roles and names[roles["op"]] == "__op":
        roles["change"] = roles.pop("op")
    elif "op" not in roles and "op" not in named and (found := _candidates("action", names, list(roles.values()))):
        roles["action"] = found[0]
    return roles


def require_named(names: Sequence[str], columns: str | None) -> None:
    for wanted in named_columns(columns).values():
        if wanted != UNUSED and look_up(wanted, names) is None:
            raise InputError(f"--columns names {wanted!r}, but the columns are {listing(names)}")


def require_roles(names: Sequence[str], found: Collection[str], unused: Sequence[str], columns: str | None) -> None:
    """There may be no time, but only if no `unused` column could be it."""
    require_named(names, columns)
    missing = [role for role in ROLES[:3] if role not in found]
    untimed = named_columns(columns).get("time") == UNUSED or all(map(_NEVER_A_TIME.fullmatch, map(plain, unused)))
    if missing and not (missing == ["time"] and untimed):
        missing = missing[:-1] if missing[1:] and missing[-1] == "time" and len(names) < 3 else missing
        example = ",".join(f"{role}=NAME" for role in missing)
        raise InputError(
            f"cannot tell which of {listing(names)} is the {' or the '.join(missing)}: use --columns {example}"
            + (", or --columns time=- for a graph with no time" if missing == ["time"] else "")
        )


def describe_roles(names: Sequence[str], roles: dict[str, int]) -> str:
    """What a reader could not take for granted about these columns; empty if nothing."""
    shown = {role: at for role, at in roles.items() if role not in ("clock", *_TENTATIVE)}
    read = [f"{role} from {names[at]!r}" for role, at in shown.items() if plain(names[at]) != role]
    unused = [repr(name) for at, name in enumerate(names) if name and at not in roles.values()]
    parts = [f"reading {', '.join(read)}"] * bool(read) + [f"not using {', '.join(unused[:10])}"] * bool(unused)
    return "; ".join(parts)
