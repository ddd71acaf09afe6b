"""Dates and times of day as people spell them."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

import polars as pl

from graphtide.core.errors import InputError
from graphtide.stream.grid import DAY, HOUR, MINUTE, SECOND, find_zone

_PARTS = (
    r"(?i)^(?<day>.{4,40}?)(?:(?:T|[ ,:_]+(?:at )?)(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)"
    r"(?::(?<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?\s*(?:(?<half>[ap])\.?m\.?)?\s*(?<utc>Z|UTC|GMT)?"
    r"(?:(?<sign>[+-])(?<hours>2[0-3]|[01]?\d):?(?<minutes>[0-5]\d)?"
    r"(?: ?[(\[].*[)\]]| [A-Z]{3,4})?)?(?<year> \d{4})?)?$"
)
_YEAR_1000 = -354_285 * DAY
_COMPACT = r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)"
_WEEKDAY_OR_ORDINAL = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b"
_PLAIN_DAYS = ("%Y %m %d", "%Y %m", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%b %Y")
_ORDERED_DAYS = {"day-first": ("%d %m %Y", "%d %m %y"), "month-first": ("%m %d %Y", "%m %d %y")}


def _first_fit(text: str, patterns: tuple[str, ...]) -> int | None:
    for pattern in patterns:
        with suppress(ValueError):
            return (datetime.strptime(text, pattern) - datetime(1970, 1, 1)).days * DAY
    return None


@lru_cache(maxsize=1 << 16)
def _midnight(day: str, order: str | None) -> int | None:
    """With no `order`, 03/04/2024 has no value, while 13/04/2024 and 03.04.2024 have."""
    words = re.findall(r"\d+|[a-z]+", re.sub(_WEEKDAY_OR_ORDINAL, "", day.lower()))
    text = " ".join(word if word.isdigit() else word[:3] for word in words)
    if not 2 <= len(words) <= 3 or not words[-1].isdigit() or re.match(r"\d\d?:", day):  # 10:15:00 is no day
        return None
    if not re.fullmatch(r"\d\d? \d\d? \d+", text):
        return _first_fit(text, _PLAIN_DAYS)
    if order in _ORDERED_DAYS or "." in day:
        return _first_fit(text, _ORDERED_DAYS.get(order or "", _ORDERED_DAYS["day-first"]))
    readings = {_first_fit(text, patterns) for patterns in _ORDERED_DAYS.values()} - {None}
    return readings.pop() if len(readings) == 1 else None


def from_datetimes(moments: pl.Series, timezone: str) -> pl.Series:
    """Microseconds since the epoch. Of an hour that the clocks repeat, the first is taken."""
    if getattr(moments.dtype, "time_zone", None) is None and timezone.upper() != "UTC":
        if (offset := find_zone(timezone).utcoffset(None)) is not None:  # polars knows only named zones
            return moments.dt.epoch("us") - int(offset.total_seconds()) * SECOND
        moments = moments.cast(pl.Datetime("us")).dt.replace_time_zone(
            timezone, ambiguous="earliest", non_existent="null"
        )
    return moments.to_physical() if getattr(moments.dtype, "time_unit", None) == "us" else moments.dt.epoch("us")


def from_periods(ordinals: pl.Series, frequency: str) -> pl.Series:
    """The starts of pandas' periods, which count from 1970."""
    like = re.fullmatch(r"\d*([YAQ])(?:-DEC)?|\d*(M|D|h|min|s)|\d*W-(\w+)", frequency)
    if like is None:
        raise InputError(f"cannot read periods of {frequency}: convert them with .dt.to_timestamp()")
    counts, unit = ordinals.fill_null(0).to_numpy(), like[1] or like[2]
    if like[3]:  # week 1 is the first to end on that day after 3 January 1970
        counts, unit = 7 * counts - 10 + ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"].index(like[3]), "D"
    starts = counts.astype(f"datetime64[{ {'A': 'Y', 'Q': '3M', 'min': 'm'}.get(unit, unit) }]")
    return pl.Series(ordinals.name, starts.astype("datetime64[us]")).set(ordinals.is_null(), None)


def from_pattern(texts: pl.Series, pattern: str, timezone: str) -> pl.Series:
    try:
        return from_datetimes(texts.str.to_datetime(pattern, time_unit="us", strict=False, cache=False), timezone)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"cannot use --time-format {pattern!r}: {str(error).splitlines()[0]}") from None


def from_iso(texts: pl.Series, timezone: str) -> pl.Series | None:
    """The quick way, for the values that are written like the first. None if that is not RFC 3339 or close to it."""
    like = re.fullmatch(r"\d{4}-\d\d-\d\d([T ])[\d:]{8}(?:\.(\d+))?(Z|[+-][\d:]+)?", (len(texts) and texts[0]) or "")
    if like is None:
        return None
    stem, digits = f"%Y-%m-%d{like[1]}%H:%M:%S", len(like[2] or "")
    ending, zone = ("Z", "UTC") if like[3] == "Z" else ("%#z" if like[3] else "", timezone)
    # polars reads a pattern of fixed width seven times as fast.
    times = from_pattern(texts, stem + (f".%{digits}f" if digits in (3, 6, 9) else "") + ending, zone)
    if times.has_nulls():
        rest = times.is_null().arg_true()
        times = times.scatter(rest, from_pattern(texts.gather(rest), f"{stem}%.f{ending}", zone))
    early = times < _YEAR_1000  # it takes the 04 of 04-05-06 for a year
    return times.set(early.fill_null(False), None) if early.any() else times


def from_spellings(texts: pl.Series, order: str | None, timezone: str) -> pl.Series:
    """Microseconds since the epoch, or null. No value's reading depends on another's."""

    def number(part: str) -> pl.Expr:
        return pl.col(part).cast(pl.Int64, strict=False).fill_null(0)

    distinct = texts.unique()
    parts = distinct.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6").str.extract_groups(_PARTS).struct.unnest()
    days = parts["day"] + parts["year"].fill_null("")
    midnights = {day: _midnight(day, order) for day in days.drop_nulls().unique()}
    afternoon = pl.col("half").str.to_lowercase() == "p"
    hour = pl.when(afternoon.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * afternoon)
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0) * SECOND
    offset = (number("hours") * HOUR + number("minutes") * MINUTE) * pl.when(pl.col("sign") == "-").then(-1).otherwise(
        1
    )
    wall, shift, zoned = parts.select(
        wall=pl.lit(days).replace_strict(midnights, default=None, return_dtype=pl.Int64)
        + hour * HOUR
        + number("minute") * MINUTE
        + (second + 1e-4).floor().cast(pl.Int64),
        shift=offset,
        zoned=pl.col("utc").is_not_null() | pl.col("sign").is_not_null(),
    )
    times = (wall - shift).zip_with(zoned, from_datetimes(wall.cast(pl.Datetime("us")), timezone))
    return texts.replace_strict(distinct, times, return_dtype=pl.Int64)


def are_spelled_dates(texts: pl.Series) -> bool:
    """Whether most are, with the day first or the month."""
    return any(2 * from_spellings(texts, order, "UTC").count() > len(texts) for order in _ORDERED_DAYS)


def settle_order(texts: pl.Series) -> str | None:
    """Whether a whole table writes the day or the month first."""
    doubtful = texts.filter(texts.str.contains(r"^(\p{L}+,? )?\d\d?[-/ ]\d\d?[-/ ]\d\d"))
    if doubtful.is_empty():
        return None
    by_day, by_month = (from_spellings(doubtful, order, "UTC") for order in _ORDERED_DAYS)
    if by_day.null_count() != by_month.null_count():
        return "day-first" if by_day.null_count() < by_month.null_count() else "month-first"
    if (differs := by_day != by_month).any():
        example = doubtful.filter(differs)[0]
        raise InputError(
            f"{example!r} could be read two ways: add --time-format day-first or --time-format month-first"
        )
    return None
