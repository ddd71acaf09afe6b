"""Avro records.

fastavro reads any record, at about 7 µs. polars is twenty times as fast, but knows only plain schemas and panics at a
damaged record. So a kernel walks each record by its schema, checks it and keeps only the fields that have a role, and
polars decodes those. Whatever the kernel does not take goes to fastavro.
"""

import io
import json
from typing import Any, NamedTuple

import fastavro
import numpy as np
import polars as pl

from graphtide.connectors.kafka.records import Columns, Records, read_varint
from graphtide.connectors.kafka.registry import Definition
from graphtide.connectors.reading.changes import is_wrapped
from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.reading.paths import Path, find_paths
from graphtide.core.arrays import Bools, Bytes, Ints
from graphtide.core.compiled import inline_kernel, no_alloc_kernel

# A step of the walk is one of these, an argument, and the field that it keeps, or -1.
LONG, ENUM, FIXED, SIZED, UNION, BLOCK, JUMP = range(7)
_MISFIT = -1
_SIZES = {"null": 0, "boolean": 1, "float": 4, "double": 8}
_LOGICAL: dict[str, pl.DataType] = {
    "date": pl.Date(),
    "timestamp-millis": pl.Datetime("ms", "UTC"),
    "timestamp-micros": pl.Datetime("us", "UTC"),
    "local-timestamp-millis": pl.Datetime("ms"),
    "local-timestamp-micros": pl.Datetime("us"),
}
_PLAIN = {"int": "long", "long": "long", "enum": "long", "float": "float", "double": "double", "string": "string"}
_MOST_STEPS = 10_000
_SYNC = bytes(16)


class _Kept(NamedTuple):
    data: Bytes  # records of the kept fields alone, each field nullable
    taken: Bools  # by record
    spans: Ints  # of each kept field in the record at hand
    remaining: Ints  # by step: the items left in its block


class Avro:
    def __init__(self, definition: Definition, options: ReadOptions) -> None:
        self._named: dict[str, Any] = {}
        try:
            for text in (*definition.imports.values(), definition.text):
                self._schema = fastavro.parse_schema(json.loads(text), self._named)
        except Exception as error:  # fastavro has no one class for a bad schema
            raise ValueError(f"it is not an Avro schema ({error})") from None
        self._walk: _Walk | None = None
        if isinstance(self._schema, dict) and self._schema["type"] == "record":
            self._walk = _Walk.of(self._schema, self._named, options)

    def read(self, value: bytes) -> Any:
        """Raises ValueError for a damaged record."""
        source = io.BytesIO(value)
        try:
            found = fastavro.schemaless_reader(source, self._schema)
        except Exception:  # it raises whatever the damage leads it to
            raise ValueError from None
        if source.tell() != len(value):
            raise ValueError
        return found

    def columns(self, records: Records) -> Columns | None:
        if (walk := self._walk) is None:
            return None
        room = int((records.stops - records.starts + len(walk.leaves)).sum())
        spans, remaining = np.empty((len(walk.leaves), 2), np.int64), np.empty(len(walk.steps), np.int64)
        kept = _Kept(np.empty(room, np.uint8), np.empty(len(records.starts), np.bool_), spans, remaining)
        size = _keep(np.frombuffer(records.body, np.uint8), records.starts, records.stops, walk.steps, kept)
        if not len(taken := np.flatnonzero(kept.taken)):
            return None
        file = io.BytesIO()
        file.write(walk.header)
        for number in (len(taken), size):
            fastavro.schemaless_writer(file, "long", number)
        file.write(kept.data[:size].data)
        file.write(_SYNC)
        try:
            table = pl.read_avro(io.BytesIO(file.getvalue()))
        except pl.exceptions.PolarsError:  # not UTF-8
            return None
        fields = {path: _logical(column, walk.leaves[path]) for path, column in zip(walk.leaves, table, strict=True)}
        columns = {role: fields[path].alias(".".join(path)) for role, path in walk.paths.items()}
        return Columns(columns, (*walk.keys, *map(".".join, walk.leaves)), taken)


def _logical(column: pl.Series, leaf: dict[str, Any]) -> pl.Series:
    if leaf["type"] == "enum":
        return pl.Series(leaf["symbols"], dtype=pl.String).gather(column)
    if (dtype := _LOGICAL.get(leaf.get("logicalType", ""))) is not None:
        return column.cast(dtype, strict=False)
    return column.cast(pl.Float64) if leaf["type"] == "float" else column


class _Walk:
    """A schema as steps for the kernel."""

    def __init__(self, schema: Any, named: dict[str, Any], options: ReadOptions) -> None:
        self._named, self._steps = named, list[list[int]]()
        self.keys = tuple(field["name"] for field in schema["fields"])
        self.paths = find_paths(self.keys, options.columns, options.stamped)
        self.leaves: dict[Path, dict[str, Any]] = {}
        self._add(schema, ())
        if is_wrapped(self.keys) or not self.paths or self.leaves.keys() != set(self.paths.values()):
            raise ValueError
        self.steps = np.array(self._steps, np.int64)
        types = [["null", _PLAIN[leaf["type"]]] for leaf in self.leaves.values()]
        fields = [{"name": f"field{at}", "type": kind} for at, kind in enumerate(types)]
        fastavro.writer(
            file := io.BytesIO(), {"type": "record", "name": "Kept", "fields": fields}, [], sync_marker=_SYNC
        )
        self.header = file.getvalue()

    @classmethod
    def of(cls, schema: Any, named: dict[str, Any], options: ReadOptions) -> "_Walk | None":
        """None for a schema that is recursive or ambiguous, or in which a role is not one plain value."""
        try:
            return cls(schema, named, options)
        except (ValueError, RecursionError):
            return None

    def _step(self, kind: int, argument: int = 0, field: int = -1) -> list[int]:
        if len(self._steps) == _MOST_STEPS:
            raise ValueError
        self._steps.append([kind, argument, field])
        return self._steps[-1]

    def _add(self, schema: Any, path: Path | None) -> None:
        """`path` is None inside an array or a map."""
        if isinstance(schema, list):
            self._step(UNION, len(schema))
            entries, exits = [self._step(JUMP) for _ in schema], []
            for entry, branch in zip(entries, schema, strict=True):
                entry[1] = len(self._steps)
                self._add(branch, path)
                exits.append(self._step(JUMP))
            for jump in exits:
                jump[1] = len(self._steps)
            return
        schema = self._named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
        kind, field = schema["type"], -1
        if path in self.paths.values() and kind != "null":
            if (
                path in self.leaves
                or kind not in _PLAIN
                or schema.get("logicalType", "date") not in (*_LOGICAL, "uuid")
            ):
                raise ValueError
            field, self.leaves[path] = len(self.leaves), schema  # type: ignore[index]
        if kind == "record":
            for each in schema["fields"]:
                self._add(each["type"], None if path is None else (*path, each["name"]))
        elif kind in ("array", "map"):
            start, block = len(self._steps), self._step(BLOCK)
            if kind == "map":
                self._step(SIZED)
            self._add(schema["values" if kind == "map" else "items"], None)
            self._step(JUMP, start)
            block[1] = len(self._steps)
        elif kind in ("int", "long", "string", "bytes"):
            self._step(LONG if kind in ("int", "long") else SIZED, 0, field)
        elif kind == "enum":
            self._step(ENUM, len(schema["symbols"]), field)
        elif kind == "fixed" or kind in _SIZES:
            self._step(FIXED, schema["size"] if kind == "fixed" else _SIZES[kind], field)
        else:
            raise ValueError


@no_alloc_kernel
def _keep(body: Bytes, starts: Ints, stops: Ints, steps: Ints, kept: _Kept) -> int:
    """Returns the bytes that it has filled."""
    data, taken, spans, remaining = kept
    size = 0
    for record in range(len(starts)):
        if record == 0 or not taken[record - 1]:
            for step in range(len(steps)):
                remaining[step] = 0
        for field in range(len(spans)):
            spans[field, 0] = spans[field, 1] = 0
        taken[record] = _walk(body, starts[record], stops[record], steps, spans, remaining) == stops[record]
        for field in range(len(spans) if taken[record] else 0):
            start, stop = spans[field, 0], spans[field, 1]
            data[size] = 2 if stop > start else 0  # the branch of the union, in zigzag
            for at in range(stop - start):
                data[size + 1 + at] = body[start + at]
            size += 1 + stop - start
    return size


@inline_kernel
def _walk(body: Bytes, at: int, stop: int, steps: Ints, spans: Ints, remaining: Ints) -> int:
    """Where the record ends by its schema."""
    step = 0
    while step < len(steps):
        kind, argument, field = steps[step, 0], steps[step, 1], steps[step, 2]
        start, number, following = at, 0, step + 1
        if kind == JUMP:
            following = argument
        elif kind == FIXED:
            at += argument
        elif kind == BLOCK:
            if remaining[step] == 0:
                number, at = read_varint(body, at, stop)
                if number < 0:  # then the block's size follows
                    number, at = -number, read_varint(body, at, stop)[1]
                remaining[step] = number
            if not 0 <= remaining[step] <= stop - at:
                return _MISFIT
            following = argument if remaining[step] == 0 else following
            remaining[step] = max(remaining[step] - 1, 0)
        else:
            number, at = read_varint(body, at, stop)
            if kind != LONG and not 0 <= number < (stop - at + 1 if kind == SIZED else argument):
                return _MISFIT
            at += number if kind == SIZED else 0
            following += number if kind == UNION else 0
        if at > stop:
            return _MISFIT
        if field >= 0:
            spans[field, 0], spans[field, 1] = start, at
        step = following
    return at
