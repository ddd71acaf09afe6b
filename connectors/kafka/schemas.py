"""Confluent's framing, and the schemas that it names."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

import msgspec
import numpy as np

from graphtide.connectors.kafka.records import Columns, Records
from graphtide.connectors.kafka.registry import Definition, Registry
from graphtide.connectors.reading.changes import payload_of
from graphtide.connectors.reading.options import NONE, ReadOptions
from graphtide.core.arrays import Ints
from graphtide.core.errors import InputError

FRAME = 5  # bytes: a zero and the schema's id
PLAIN, EMPTY = -1, -2  # in place of a schema's id


class Schema(Protocol):
    def read(self, value: bytes) -> Any: ...

    def columns(self, records: Records) -> Columns | None: ...


class _Json:
    """The producer has checked each record against its JSON Schema, and a reader does not need it."""

    def read(self, value: bytes) -> Any:
        try:
            return msgspec.json.decode(value)
        except (msgspec.DecodeError, RecursionError):
            raise ValueError from None

    def columns(self, records: Records) -> None:
        return None


JSON = _Json()


class Schemas:
    """Each is fetched once. Raises InputError for a wrong setting, and RegistryUnavailableError in an outage."""

    def __init__(self, options: ReadOptions) -> None:
        self.trusted = False  # that this is the topic's registry, so that a schema which it lacks is the record's fault
        self._options = options
        self._registry = None if options.schema_registry in (None, NONE) else Registry(options)
        self._schemas: dict[int, Schema] = {}

    def find(self, schema_id: int, place: str, needed: bool = True) -> Schema | None:
        """None if the record at `place` is to be set aside."""
        if schema_id in self._schemas or self._options.schema_registry == NONE:
            return self._schemas.get(schema_id)
        if self._registry is None:
            raise InputError(
                f"{place} is Avro, Protobuf or JSON Schema in Confluent's framing, with schema {schema_id}:"
                " add --schema-registry URL, or --schema-registry none to set such records aside"
            )
        if (definition := self._registry.look_up(schema_id)) is None:
            if self._schemas or self.trusted or not needed:
                return None
            raise InputError(f"{place} has schema {schema_id}, which the registry at {self._registry.address} lacks")
        try:
            self._schemas[schema_id] = _open(definition, self._options)
        except ValueError as error:
            raise InputError(f"cannot use schema {schema_id}, that of {place}: {error}") from None
        return self._schemas[schema_id]

    def structured(self, value: bytes | None, place: Callable[[], str]) -> Any:
        """A key or a value by its schema or as JSON, or else its bytes."""
        if not value:
            return None
        if _is_framed(value):
            # Eight such bytes may also be a number, as Kafka's LongSerializer writes it.
            number = int.from_bytes(value) if len(value) == 8 else None
            schema_id = int.from_bytes(value[1:FRAME])
            if number is not None and self._registry is None:
                return number
            if (schema := self.find(schema_id, place(), needed=number is None)) is not None:
                return number if (found := read_or_none(schema, value[FRAME:])) is None else found
            return number
        if len(value) in (4, 8) and value[0] == 0:
            return int.from_bytes(value)
        if value.startswith((b"{", b'"')):
            with suppress(ValueError):
                return payload_of(JSON.read(value))
        return value


def _open(definition: Definition, options: ReadOptions) -> Schema:
    """Each library is imported when its first schema comes, as most topics need neither."""
    if definition.kind == "AVRO":
        from graphtide.connectors.kafka.avro import Avro

        return Avro(definition, options)
    if definition.kind == "PROTOBUF":
        from graphtide.connectors.kafka.protobuf import Protobuf

        return Protobuf(definition, options)
    if definition.kind != "JSON":
        raise ValueError(f"its type is {definition.kind}, and not Avro, Protobuf or JSON Schema")
    return JSON


def _is_framed(value: bytes) -> bool:
    """Ids count up from 1. Other bytes that start with a zero seldom hold so small a one."""
    return len(value) > FRAME and value[:2] == b"\0\0" and any(value[2:FRAME])


def schema_ids(records: Records) -> Ints:
    first = records.byte(0)
    ids = np.where(first < 0, EMPTY, PLAIN)
    if (first == 0).any():
        number = records.byte(2) << 16 | records.byte(3) << 8 | records.byte(4)
        framed = (first == 0) & (records.byte(1) == 0) & (number > 0) & (records.byte(FRAME) >= 0)
        ids = np.where(framed, number, ids)
    return ids


def read_or_none(schema: Schema, value: bytes) -> Any:
    try:
        return schema.read(value)
    except ValueError:
        return None
