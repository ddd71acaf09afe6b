"""What a user may say about how their data is written."""

import re
from functools import lru_cache

import msgspec

from graphtide.core.errors import InputError
from graphtide.stream.grid import find_zone

ROLES = ("source", "target", "time", "weight", "graph", "op", "count", "end", "duration")
NODES = ROLES[:2]
KINDS = ("syntax", "encoding", "schema", "node", "time", "weight", "negative_weight", "op")  # of Reject
TIME_FORMATS = ("s", "ms", "us", "ns", "excel", "day-first", "month-first")
NEGATIVE_WEIGHTS = ("drop", "absolute")
DECIMALS = ("point", "comma")
DURATION_UNITS = ("ns", "us", "ms", "s", "m", "h", "d", "w", "y")
NONE = "none"  # turns off what would otherwise be worked out
UNUSED = "-"  # in --columns


class Conventions(msgspec.Struct, frozen=True, kw_only=True):
    """What only a whole table shows, and no option names."""

    float_names: tuple[str, ...] = ()  # the roles under which 3.0 is the node 3
    lists: tuple[str, ...] = ("target",)  # the roles whose cells are split at the list separator
    actions: str | None = None  # a column such as `action` holds "ops", ops "among others", or "other words"
    dated_by_rival: bool = False  # `time` counts from zero, and another column has the dates
    timeset: str | None = None  # a cell lists "instants" or "intervals"
    summed: bool = False  # a weight is the sum over its row's instants


USUAL = Conventions()


class ReadOptions(msgspec.Struct, frozen=True, kw_only=True):
    """Whatever is None is worked out from the data."""

    columns: str | None = None  # "source,target,weight,time" or "source=from_id,time=meta.sent_at"
    time_format: str | None = None  # one of TIME_FORMATS, or a strptime pattern
    timezone: str = "UTC"  # of times that state none
    negative_weights: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    list_separator: str | None = None  # between the targets in one cell
    kinds: str | None = None  # "user,item": of the source and of the target
    duration_unit: str | None = None
    schema_registry: str | None = None
    registry_auth: str | None = None
    registry_ca: str | None = None
    registry_cert: str | None = None
    stamped: bool = False  # each record comes with a timestamp, so no time needs to be guessed at
    conventions: Conventions | None = None

    def __post_init__(self) -> None:
        find_zone(self.timezone)
        named_columns(self.columns)
        if "%" not in (self.time_format or ""):
            _check("--time-format", self.time_format, (*TIME_FORMATS, "a pattern such as %d/%m/%Y"))
        _check("--negative-weights", self.negative_weights, NEGATIVE_WEIGHTS)
        _check("--decimal", self.decimal, DECIMALS)
        _check("--duration-unit", self.duration_unit, DURATION_UNITS)
        if not re.fullmatch(r"none|[^\w\"]", self.list_separator or NONE):
            raise InputError(f"--list-separator takes one mark, such as ';', or none, not {self.list_separator!r}")
        if not re.fullmatch(r"none|([\w-]+),(?!\1$)[\w-]+", self.kinds or NONE):
            raise InputError(f"--kinds takes two different words, such as user,item, or none, not {self.kinds!r}")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"unknown encoding {self.encoding!r}: use a name such as cp1252 or utf-16") from None


def _check(option: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{option} takes {', '.join(choices[:-1])} or {choices[-1]}, not {value!r}")


@lru_cache(maxsize=64)
def named_columns(columns: str | None) -> dict[str, str]:
    """The pairs of `source=from_id,time=sent_at`. Columns that are listed by position give none."""
    if not columns or "=" not in columns:
        return {}
    pairs = [part.partition("=") for part in re.split(r",(?=\s*\w+\s*=)", columns)]
    named = {role.strip().lower(): name.strip() for role, _, name in pairs}
    if len(named) < len(pairs) or not named.keys() <= set(ROLES) or not all(named.values()):
        raise InputError(f"--columns takes ROLE=NAME once for any of {', '.join(ROLES)}, not {columns!r}")
    return named


def with_columns(columns: str | None, **names: str) -> str:
    """`columns` with these roles named as well, or instead."""
    return ",".join(f"{role}={name}" for role, name in (named_columns(columns) | names).items())


def listed_columns(columns: str | None) -> tuple[str, ...]:
    """The names of `source,target,weight,time`, which stand in for a header."""
    return tuple(name.strip() for name in columns.split(",")) if columns and "=" not in columns else ()
