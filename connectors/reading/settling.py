"""What a whole table shows about its own spelling, and the questions that it leaves open."""

from collections.abc import Sequence

import polars as pl
from msgspec.structs import replace

from graphtide.connectors.reading import names
from graphtide.connectors.reading.dates import are_spelled_dates
from graphtide.connectors.reading.intervals import unit_in
from graphtide.connectors.reading.lists import settle_separator, settle_timeset, split_times, spread
from graphtide.connectors.reading.ops import settle_actions
from graphtide.connectors.reading.options import NODES, USUAL, Conventions, ReadOptions, named_columns
from graphtide.connectors.reading.roles import is_vague_time, recognised, require_named, require_roles
from graphtide.connectors.reading.rows import Rows, thin
from graphtide.connectors.reading.times import UNREADABLE, are_serial_dates, read_times, settle_time_format
from graphtide.connectors.reading.weights import read_weights, settle_decimal
from graphtide.core.errors import InputError
from graphtide.stream.batch import Reject
from graphtide.stream.grid import DAY

_SAMPLE_ROWS = 20_000
_LONG_AFTER_1970 = 3 * 365 * DAY  # nearer to it, numbers are more likely to count from the start of a study


def settle(rows: Rows, options: ReadOptions, times: pl.Series | None = None) -> ReadOptions:
    """Fill in the options, or say which one is needed. `times` is a sample of the whole table's, if rows are a part."""
    if rows.fields:
        used = {column.name for column in rows.columns.values()}
        found = [role for role in rows.columns if rows.has(role)]
        require_roles(rows.fields, found, [name for name in rows.fields if name not in used], options.columns)
    options = _settle_nodes(rows, options)
    conventions = replace(
        options.conventions or USUAL,
        actions=settle_actions(rows.columns["action"]) if "action" in rows.columns else None,
        dated_by_rival=_dated_by_rival(rows, options),
    )
    if times is None or conventions.dated_by_rival:
        times = rows.written_times(replace(options, conventions=conventions))
    times, weights = thin(times, _SAMPLE_ROWS), rows.columns.get("weight")
    decimal = options.decimal
    for numbers in (weights, rows.columns.get("duration"), times):
        decimal = decimal or (None if numbers is None else settle_decimal(thin(numbers), rows.separator))
    if timeset := settle_timeset(times):
        instants = split_times(rows.columns["time"]).list.len().fill_null(0).to_numpy()
        summed = (
            timeset == "instants" and weights is not None and (read_weights(weights, decimal) >= instants).mean() > 0.9
        )
        conventions, times = replace(conventions, timeset=timeset, summed=bool(summed)), split_times(times)
    times = times.explode() if times.dtype == pl.List else times
    time_format = options.time_format or settle_time_format(times, times.name, decimal)
    options = replace(options, time_format=time_format, decimal=decimal, conventions=conventions)
    if is_vague_time(times.name) and "time" not in named_columns(options.columns) and not _are_dates(times, options):
        raise InputError(
            f"{times.name!r} holds no dates, so it may not be the time of an event: choose with --columns time=NAME,"
            " or give --columns time=- for a graph with no time"
        )
    _require_duration_unit(rows, options)
    return options


def refuse_if_doubtful(rows: Rows, options: ReadOptions) -> None:
    """For the first rows of a stream. They cannot settle how it is read, which must not depend on where it is cut."""
    if rows.fields:
        require_named(rows.fields, options.columns)
    name = {role: column.name for role, column in rows.columns.items()}
    if _dated_by_rival(rows, options):
        dates = name.get("rival", name["time"])
        raise InputError(f"{dates!r} holds dates, and `time` other numbers: choose with --columns time={dates}")
    if options.kinds is None and (kinds := _colliding_kinds(rows, options)):
        raise InputError(
            f"{name['source']!r} and {name['target']!r} hold equal names: add --kinds {kinds} to keep them apart,"
            " or --kinds none"
        )
    _require_duration_unit(rows, options)


def _settle_nodes(rows: Rows, options: ReadOptions) -> ReadOptions:
    ends = {role: rows.columns[role].head(5 * _SAMPLE_ROWS) for role in NODES}
    conventions = Conventions(float_names=tuple(role for role in NODES if names.are_floats(thin(ends[role]))))
    if options.list_separator is None:
        plain_ends = [role for role in NODES if role not in conventions.float_names]
        marks = {role: settle_separator(ends[role], ends[NODES[role == "source"]]) for role in plain_ends}
        if separator := marks.get("target") or marks.get("source"):
            conventions = replace(conventions, lists=tuple(role for role in marks if marks[role] == separator))
            options = replace(options, list_separator=separator)
    options = replace(options, conventions=conventions)
    return replace(options, kinds=options.kinds or _colliding_kinds(rows, options))


def _colliding_kinds(rows: Rows, options: ReadOptions) -> str | None:
    """The kinds that the headers name, if a node of one has the name of a node of the other."""
    kinds = names.kinds_in(*(rows.columns[role].name for role in NODES))
    return kinds if kinds and _collide(rows, options) else None


def _collide(rows: Rows, options: ReadOptions) -> bool:
    ties = spread(rows.columns, options).columns
    source, target = (names.from_floats(names.as_text(ties[role].unique()))[0].drop_nulls() for role in NODES)
    return source.is_in(target.implode()).any()


def _are_dates(column: pl.Series, options: ReadOptions) -> bool:
    sample = thin(column).drop_nulls()
    if sample.dtype.is_temporal():
        return sample.dtype != pl.Duration
    if sample.dtype == pl.String and are_spelled_dates(sample):
        return True
    if "%" in (options.time_format or "") or options.time_format == "excel":
        return True
    times = read_times(sample, options)
    return 2 * int(((times != UNREADABLE) & (abs(times) > _LONG_AFTER_1970)).sum()) > len(times)


def _dated_by_rival(rows: Rows, options: ReadOptions) -> bool:
    """Whether `time` holds small numbers, while a column such as `timestamp` holds dates."""
    if options.time_format in ("s", "ms", "us", "ns") or not rows.columns.keys() & {"rival", "clock"}:
        return False
    own, rival = rows.columns.get("clock", rows.columns["time"]), rows.columns.get("rival", rows.columns["time"])
    numbers = own.dtype.is_numeric() or (own.dtype == pl.String and not thin(own).str.contains(r"\d[-/:]").any())
    unsettled = ReadOptions(timezone=options.timezone)
    if not (numbers and own.count()) or _are_dates(own, unsettled) or rival.dtype.is_nested():
        return False
    return _are_dates(rival, unsettled) or are_serial_dates(_numbers(thin(rival)).drop_nulls())


def _require_duration_unit(rows: Rows, options: ReadOptions) -> None:
    """Bare numbers are seconds, unless the times suggest that they might not be."""
    durations = rows.columns.get("duration")
    if durations is None or options.duration_unit or unit_in(durations.name) or durations.dtype == pl.Duration:
        return
    written = thin(rows.written_times(options))
    if durations.dtype.is_nested() or written.dtype.is_nested() or not _numbers(thin(durations)).count():
        return
    if _numbers(written).count() and "%" not in (options.time_format or "") and options.time_format != "excel":
        doubtful = options.time_format in ("ms", "us", "ns") or (_numbers(written).abs() >= 1e10).any()
    else:
        times = read_times(written.drop_nulls(), replace(options, timezone="UTC"))
        doubtful = len(times) > 0 and not (times[times != UNREADABLE] % DAY).any()
    if doubtful:
        raise InputError(
            f"the unit of {durations.name!r} is unknown: add --duration-unit s, ms, m, h, d or y to read the rows as"
            " ties that last so long, or --columns duration=- to read them as interactions"
        )


def _numbers(column: pl.Series) -> pl.Series:
    return (column if column.dtype.is_numeric() else column.cast(pl.String)).cast(pl.Float64, strict=False)


def refuse_if_misread(read: int, rejects: Sequence[Reject], options: ReadOptions) -> None:
    """A stray bad row is set aside. When a fault runs through a table, the table needs an option instead."""
    habits = ("encoding",) if options.negative_weights else ("encoding", "negative_weight")
    groups = [[reject for reject in rejects if reject.kind == kind] for kind in habits]
    widespread = [group for group in groups if len(group) > max(1, read / 100)]
    if widespread or (rejects and not read):
        first = widespread[0][0] if widespread else rejects[0]
        raise InputError(f"{first.where}: {first.reason}; the row is {first.record[:100]!r}")


def notes_on(rows: Rows, given: ReadOptions, settled: ReadOptions) -> list[str]:
    """What was worked out from the values, and what may be an oversight."""
    conventions, notes = settled.conventions or USUAL, []
    name = {role: repr(column.name) for role, column in rows.columns.items()}
    if settled.list_separator != given.list_separator:
        cells = " and ".join(name[role] for role in conventions.lists)
        notes.append(f"reading {cells} as lists (--list-separator none keeps each cell whole)")
    if settled.kinds != given.kinds:
        notes.append(f"two kinds of node, {settled.kinds}, are kept apart (--kinds none joins equal names)")
    elif settled.kinds is None and _may_be_two_kinds(rows, settled):
        notes.append(f"equal numbers under {name['source']} and {name['target']} are one node: if not, add --kinds")
    if conventions.actions not in (None, "other words"):
        notes.append(f"reading op from {name['action']}")
    elif "action" in name:
        notes.append(f"not using {name['action']}")
    if conventions.dated_by_rival:
        notes.append(f"reading time from {name.get('rival', name['time'])}, which has the dates")
    elif "rival" in name:
        notes.append(f"not using {name['rival']}")
    if conventions.timeset:
        notes.append(f"reading {name['time']} as lists of {conventions.timeset}")
    for role in sorted(name.keys() & {"end", "duration"}):
        notes.append(f"ties last until their {role} is reached (--columns {role}=- reads them as interactions)")
    weights = rows.columns.get("weight")
    if weights is not None and len(empty := (weights.is_null() & rows.columns["source"].is_not_null()).arg_true()):
        notes.append(f"rows with no weight, such as {rows.locate(empty[0])[0]}, count as weight 1")
    return notes


def _may_be_two_kinds(rows: Rows, options: ReadOptions) -> bool:
    """Two unfamiliar columns, such as `wolf` and `site`, whose numbers overlap."""
    ends = [rows.columns[role] for role in NODES]
    if options.columns is None or recognised([end.name for end in ends], None) or ends[0].name.startswith("column "):
        return False
    numbered = not any(end.dtype.is_nested() or _numbers(thin(end).drop_nulls()).has_nulls() for end in ends)
    return numbered and _collide(rows, options)
