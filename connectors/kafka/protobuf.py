"""Protobuf records, as messages of types that are built from the registry's schemas."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from google.protobuf.message import DecodeError

from graphtide.connectors.kafka import wire
from graphtide.connectors.kafka.descriptors import list_of, load
from graphtide.connectors.kafka.records import Columns, Records, read_varint
from graphtide.connectors.kafka.registry import Definition
from graphtide.connectors.reading.changes import is_wrapped
from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.reading.paths import find_paths
from graphtide.core.errors import InputError
from graphtide.stream.grid import SECOND

_TIMESTAMP = "google.protobuf.Timestamp"
_FURTHEST = 5 * 10**10  # seconds from 1970, within which any timestamp is valid


class Protobuf:
    def __init__(self, definition: Definition, options: ReadOptions) -> None:
        self._pool, self._options = descriptor_pool.DescriptorPool(), options
        self._file = load(definition, self._pool)
        self._types: dict[tuple[int, ...], _Type] = {}

    def read(self, value: bytes) -> Any:
        """Raises ValueError for a damaged record."""
        indexes, start = _indexes(value)
        kind = self._type(indexes)
        try:
            return kind.as_object(kind.parse(value[start:]))
        except (DecodeError, OverflowError):
            raise ValueError from None

    def columns(self, records: Records) -> Columns | None:
        """Those of the first record's type, which as a rule is that of all."""
        try:
            indexes, start = _indexes(first := records.body[records.starts[0] : records.stops[0]])
            kind, taken = self._type(indexes), np.flatnonzero(records.beginning_with(first[:start]))
            columns = kind.columns(records.only(taken).after(start))
        except (ValueError, DecodeError):
            return None
        return Columns(columns, (*kind.keys, *(column.name for column in columns.values())), taken) if columns else None

    def _type(self, indexes: tuple[int, ...]) -> "_Type":
        if indexes not in self._types:
            name, children = self._file.package, self._file.message_type
            for index in indexes:
                if not 0 <= index < len(children):
                    raise ValueError
                name, children = f"{name}.{children[index].name}", children[index].nested_type
            self._types[indexes] = _Type(self._pool.FindMessageTypeByName(name.lstrip(".")), self._options)
        return self._types[indexes]


def _indexes(value: bytes) -> tuple[tuple[int, ...], int]:
    """Which of the schema's messages this is, and within it which nested one, and where the message starts."""
    count, place = read_varint(value, 0, len(value))
    indexes: list[int] = []
    while len(indexes) < count and place < len(value):
        index, place = read_varint(value, place, len(value))
        indexes.append(index)
    if len(indexes) != count or place > len(value):
        raise ValueError
    return tuple(indexes) or (0,), place


class _Type:
    def __init__(self, descriptor: Any, options: ReadOptions) -> None:
        self.parse = message_factory.GetMessageClass(descriptor).FromString
        self._parse_many = message_factory.GetMessageClass(list_of(descriptor)).FromString
        self.keys = tuple(field.name for field in descriptor.fields)
        try:
            paths = find_paths(self.keys, options.columns, options.stamped)
        except InputError:
            paths = {}
        self._routes = {role: _route(descriptor, path) for role, path in paths.items()}
        # Without `optional`, 0 and no value are the same bytes. Neither a weight nor an end is likely to be 0.
        self._unset_if_zero = {route[-1] for role in ("weight", "end") if (route := self._routes.get(role))}

    def as_object(self, message: Any) -> dict[str, Any]:
        return {field.name: self._value(message, field) for field in message.DESCRIPTOR.fields}

    def _value(self, message: Any, field: Any) -> Any:
        value = getattr(message, field.name)
        if field.is_repeated:
            if field.message_type and field.message_type.GetOptions().map_entry:
                inner = field.message_type.fields_by_name["value"]
                return {str(key): self._plain(value[key], inner) for key in value}
            return [self._plain(element, field) for element in value]
        if field.has_presence:
            return self._plain(value, field) if message.HasField(field.name) else None
        return None if value == "" or (not value and field in self._unset_if_zero) else self._plain(value, field)

    def _plain(self, value: Any, field: Any) -> Any:
        if field.enum_type:
            return getattr(field.enum_type.values_by_number.get(value), "name", str(value))
        if (kind := field.message_type) is None:
            return value
        if kind.full_name == _TIMESTAMP:
            return value.ToJsonString()
        if kind.full_name == "google.protobuf.Duration":
            return timedelta(seconds=value.seconds, microseconds=value.nanos // 1000)
        return value.value if kind.file.name == "google/protobuf/wrappers.proto" else self.as_object(value)

    def columns(self, records: Records) -> dict[str, pl.Series]:
        """The quick way, which makes no dict. Empty unless every role is one plain value."""
        if is_wrapped(self.keys) or not all(self._routes.values()):
            return {}
        self._parse_many(_as_one_message(records))  # raises if any is damaged
        return {role: self._column(route, records) for role, route in self._routes.items()}

    def _column(self, route: list[Any], records: Records) -> pl.Series:
        body, starts, stops = np.frombuffer(records.body, np.uint8), records.starts, records.stops
        known = np.ones(len(starts), np.bool_)
        for leaf in route:
            found = wire.find(body, starts, stops, leaf.number, _type_of(leaf))
            starts, stops, known = found.starts, found.stops, known & found.present if leaf.has_presence else known
        if leaf.message_type:
            seconds, nanos = (wire.find(body, starts, stops, number, "INT64").bits for number in (1, 2))
            if not ((seconds >= -_FURTHEST) & (seconds <= _FURTHEST) & (nanos >= 0) & (nanos < 10**9)).all():
                raise ValueError
            column = pl.Series(seconds * SECOND + nanos // 1000).cast(pl.Datetime("us", "UTC"))
        else:
            column = wire.values(body, found, _type_of(leaf))
            if not leaf.has_presence and (column.dtype == pl.String or leaf in self._unset_if_zero):
                known = known & (found.bits != 0)
        if leaf.enum_type:
            column = column.replace_strict({value: self._plain(value, leaf) for value in column.unique()})
        column = column.alias(".".join(field.name for field in route))
        return column if known.all() else column.set(pl.Series(~known), None)


def _type_of(field: Any) -> str:
    return str(FieldDescriptorProto.Type.Name(field.type)).removeprefix("TYPE_")


def _as_one_message(records: Records) -> bytes:
    """The values as items of a list, which is parsed far faster than each alone. Their frames make room for tags."""
    body, sizes = np.frombuffer(records.body, np.uint8).copy(), records.stops - records.starts
    heads = records.starts - 6
    body[heads] = 0x0A
    for byte in range(5):  # the size, as a varint that is padded to five bytes
        body[heads + 1 + byte] = (sizes >> 7 * byte) & 0x7F | (0x80 if byte < 4 else 0)
    lengths = np.diff(np.column_stack([heads, records.stops]).ravel(), prepend=0, append=len(body))
    return bytes(body[np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)])


def _route(descriptor: Any, path: Iterable[str]) -> list[Any]:
    """The fields along a path, if it leads to one plain value or timestamp."""
    route = []
    for name in path:
        if descriptor is None or (field := descriptor.fields_by_name.get(name)) is None or field.is_repeated:
            return []
        if _type_of(field) not in wire.TYPES:
            return []
        route.append(field)
        descriptor = field.message_type
    return route if descriptor is None or descriptor.full_name == _TIMESTAMP else []
