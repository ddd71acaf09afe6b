"""Where windows begin and end."""

import re
from bisect import bisect_left
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
import numpy as np

from graphtide.core.arrays import Ints
from graphtide.core.errors import InputError

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND
MEAN_MONTH = 2_629_746 * SECOND
LONGEST = 1200 * MEAN_MONTH

_LENGTHS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1000, "us": 1}
_MONTHS = {"y": 12, "mo": 1}
_SPELLINGS = {
    "sec": "s", "second": "s", "min": "m", "minute": "m", "hr": "h", "hour": "h", "day": "d", "week": "w",
    "month": "mo", "year": "y",
}  # fmt: skip
_TERM = r"(\d{1,18}(?:\.\d+)?)\s*([A-Za-z]+)\s*"
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)


def find_zone(name: str) -> tzinfo:
    if offset := re.fullmatch(r"(?:UTC)?([-+])([01]\d|2[0-3]):([0-5]\d)", name):
        return timezone(int(offset[1] + "1") * timedelta(hours=int(offset[2]), minutes=int(offset[3])))
    try:
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"unknown time zone {name!r}: use a name such as Europe/Paris, +05:30 or UTC") from None


def _span(text: str | timedelta) -> tuple[int, int]:
    """A span such as `1h30m` or `3mo`, as microseconds and calendar months."""
    if isinstance(text, timedelta):
        return text // _MICROSECOND, 0
    unreadable = InputError(
        f"cannot read {text!r} as a length of time: write a number and a unit, such as 30s, 20m, 1h, 7d, 1mo or 1y"
        " (step numbers count as seconds)"
    )
    if not isinstance(text, str) or not re.fullmatch(f"(?:{_TERM})+", text.strip()):
        raise unreadable
    length = months = 0
    for number, word in re.findall(_TERM, text):
        unit = _SPELLINGS.get(word.lower().removesuffix("s"), word.lower())
        if unit in _LENGTHS and word != "M":  # to some, 1M is a month
            length += round(Decimal(number) * _LENGTHS[unit])
        elif unit in _MONTHS and number.isdigit():
            months += int(number) * _MONTHS[unit]
        else:
            raise unreadable
    return length, months


def parse_duration(text: str | timedelta) -> int:
    """A span in microseconds. A month counts as a twelfth of a year."""
    length, months = _span(text)
    return length + months * MEAN_MONTH


def format_duration(length: int) -> str:
    return next(f"{length // size}{unit}" for unit, size in _LENGTHS.items() if unit != "w" and length % size == 0)


class Grid(msgspec.Struct, frozen=True):
    """Numbered, half-open windows. All times are microseconds since the Unix epoch.

    Windows longer than an hour follow the wall clock of `timezone`, so a day may last 23 or 25 hours.

    >>> grid = Grid.parse("1mo")
    >>> grid.start(1) // DAY, grid.start(2) // DAY
    (31, 59)
    """

    length: int  # 0 for calendar windows
    months: int = 0
    timezone: str = "UTC"
    origin: int = 0  # where window 0 starts, on the wall clock
    starts: tuple[int, ...] = ()  # of uneven snapshots, each a window up to the next; those outside them have `length`

    @classmethod
    def parse(cls, window: str | timedelta, timezone: str = "UTC", origin: str | date | None = None) -> "Grid":
        length, months = _span(window)
        if length and months:
            raise InputError(f"the window {window} mixes months with fixed lengths: use one or the other")
        if not 0 < length + months * MEAN_MONTH <= LONGEST:
            raise InputError(f"the window must be longer than 0 and at most 100y, not {window}")
        zone = find_zone(timezone)
        first = _EPOCH if origin is None else _wall_clock(origin, zone)
        if months and first.day > 28:
            raise InputError(f"calendar windows cannot start on day {first.day}: give an origin on day 1 to 28")
        return cls(length, months, str(zone), (first - _EPOCH) // _MICROSECOND)

    def __str__(self) -> str:
        if self.starts:
            return "one snapshot"
        if not self.months:
            return format_duration(self.length)
        return f"{self.months}mo" if self.months % 12 else f"{self.months // 12}y"

    def start(self, index: int) -> int:
        if self.starts:
            nearest = min(max(int(index), 0), len(self.starts) - 1)
            return self.starts[nearest] + (int(index) - nearest) * self.length
        if self.length and self.timezone == "UTC":
            return self.origin + int(index) * self.length
        return _local_start(self, int(index))

    def index(self, times: Ints) -> Ints:
        if self.starts:
            starts = np.array(self.starts)
            before, after = np.minimum(times - starts[0], 0), np.maximum(times - starts[-1], 0)
            inside = np.maximum(starts.searchsorted(times, side="right") - 1, 0)
            return np.asarray(inside + before // self.length + after // self.length)
        if self.length and (self.timezone == "UTC" or self.length <= HOUR):
            return (times - self.start(0)) // self.length
        if not len(times):
            return times
        typical = self.length or self.months * MEAN_MONTH
        reach = 2 + DAY // typical  # no zone is a day from UTC, and no month strays a month from the mean
        rough = (times - self.origin) // typical
        low, high = rough.min(), rough.max()
        near = np.arange(low, high + 1) if high - low < 1000 else np.unique(rough)
        candidates: Ints = np.unique(near[:, None] + np.arange(-reach, reach + 1))
        starts = np.array([self.start(index) for index in candidates])
        return candidates[np.searchsorted(starts, times, side="right") - 1]


def _wall_clock(origin: str | date, zone: tzinfo) -> datetime:
    text = str(origin).strip()
    try:
        unix = re.fullmatch(r"-?\d+(\.\d+)?", text)
        moment = datetime.fromtimestamp(float(text), UTC) if unix else datetime.fromisoformat(text)
        return moment.astimezone(zone).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"cannot read the origin {text!r}: write 2026-01-05, 2026-01-05T06:00 or Unix seconds"
        ) from None


@lru_cache(maxsize=4096)
def _local_start(grid: Grid, index: int) -> int:
    first = _EPOCH + grid.origin * _MICROSECOND
    if grid.months:
        month = np.datetime64(first, "M")
        days = (month + np.timedelta64(index * grid.months, "M")).astype("M8[D]") - month.astype("M8[D]")
        wall = grid.origin + int(days.astype(np.int64)) * DAY
    else:
        wall = grid.origin + index * grid.length
    if grid.months or grid.length > HOUR:
        moment = _EPOCH + min(max(wall, -719_000 * DAY), 2_932_000 * DAY) * _MICROSECOND  # within years 1 to 9999
    else:
        # Short windows keep one offset, so that none is repeated or skipped when the clocks change.
        moment = first if grid.origin else datetime(2020, 1, 1)
    zone = find_zone(grid.timezone)
    before, after = (zone.utcoffset(moment.replace(fold=fold)) or timedelta() for fold in (0, 1))
    if after <= before or 0 < grid.length <= HOUR:
        return wall - before // _MICROSECOND
    # The clocks skip this time, so the window starts as they jump.
    seconds = range((wall - after // _MICROSECOND) // SECOND, (wall - before // _MICROSECOND) // SECOND + 1)
    return (
        seconds[bisect_left(seconds, after, key=lambda at: datetime.fromtimestamp(at, zone).utcoffset() or timedelta())]
        * SECOND
    )
