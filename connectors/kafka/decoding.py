"""A topic's records as edges, whatever their format."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace as replace_field
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from graphtide.connectors.kafka.records import Columns, Records
from graphtide.connectors.kafka.registry import Definition, Registry
from graphtide.connectors.reading.changes import is_delete, payload_of
from graphtide.connectors.reading.objects import ObjectRows, object_rows, to_series
from graphtide.connectors.reading.options import NODES, NONE, UNUSED, ReadOptions, named_columns, with_columns
from graphtide.connectors.reading.paths import CHANGE_OP, CHANGE_TIME, dig, find_paths, may_hold
from graphtide.connectors.reading.roles import listing, look_up
from graphtide.connectors.reading.rows import Rows, convert, join
from graphtide.connectors.reading.settling import refuse_if_doubtful
from graphtide.connectors.reading.times import UNREADABLE
from graphtide.connectors.records import json_rows, locator
from graphtide.connectors.uniform import read_uniform
from graphtide.core.arrays import Ints
from graphtide.core.errors import InputError
from graphtide.stream.batch import Reject

Where = Callable[[int], str]

FRAME = 5  # Confluent's: a zero byte and the schema's id
_PLAIN, _EMPTY = -1, -2  # in place of a schema's id
_KEY, _HEADER = "@key", "@header."
_PATIENCE = 100  # records of a resumed run that may all lack a named field


class Decoded(NamedTuple):
    edges: pl.DataFrame
    record: Ints  # the one that each edge came from
    rejects: list[Reject]


class _Schema(Protocol):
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


_JSON = _Json()


class RecordDecoder:
    """Raises InputError if the topic needs another option, and RegistryUnavailableError while it cannot tell."""

    def __init__(self, options: ReadOptions, note: Callable[[str], None] = lambda text: None) -> None:
        self.resumed = False  # then the options have worked before, and the next record may be a stray one
        named = named_columns(options.columns)
        self._outer = {role: name for role, name in named.items() if name.split(".")[0] in (_KEY, _HEADER[:-1])}
        columns = with_columns(options.columns, **dict.fromkeys(self._outer, UNUSED)) or None
        self._options, self._note = replace(options, columns=columns, stamped=True), note
        self._registry = None if options.schema_registry in (None, NONE) else Registry(options)
        self._schemas: dict[int, _Schema] = {}
        self._unseen = {role: name for role, name in named.items() if name != UNUSED}
        self._rows_read = 0
        self._last: dict[int, tuple[bytes | None, bytes | None]] = {}  # the key and the value, by partition

    def decode(self, records: Records, partition: int, where: Where) -> Decoded:
        """An edge with no time takes its record's. `where` names a record by its place among these."""
        parts = list(self._parts(records, partition, where))
        self._check([rows for rows, _ in parts if len(rows.columns["time"])])
        times = np.where(records.times < 0, UNREADABLE, records.times)
        converted = [convert(rows, self._options, times[record]) for rows, record in parts]
        edges, rejects = join([each.edges for each in converted]), [one for each in converted for one in each.rejects]
        record = np.concatenate(
            [np.empty(0, np.int64), *(p.origin[c.kept] for p, c in zip(parts, converted, strict=True))]
        )
        if len(parts) > 1:
            order = record.argsort(kind="stable")
            edges, record = edges[order], record[order]
        if len(records.starts):
            self._last[partition] = records.key(-1), records.value(-1)
        return Decoded(edges, record, rejects)

    def _parts(self, records: Records, partition: int, where: Where) -> Iterator[ObjectRows]:
        """The rows of each format and schema, with the record that each came from."""
        ids = _schema_ids(records)
        for schema_id in pl.Series(ids).unique(maintain_order=True):
            chosen = np.flatnonzero(ids == schema_id)
            if schema_id == _EMPTY:
                found = [self._tombstones(records, chosen, partition, where)]
            else:
                found = list(self._read(schema_id, records.only(chosen), _among(chosen, where)))
                found = [ObjectRows(rows, chosen[origin]) for rows, origin in found]
            for rows, origin in found:
                yield ObjectRows(self._with_outer(rows, records, origin, where), origin)

    def _read(self, schema_id: int, records: Records, where: Where) -> Iterator[ObjectRows]:
        schema = _JSON if schema_id == _PLAIN else self._schema(schema_id, where(0))
        if schema is None:
            reason = "it has a schema's id, but the run has no registry or the registry no such schema"
            yield _refused([_reject(records, at, where, "schema", reason) for at in range(len(records.starts))])
            return
        records = records if schema_id == _PLAIN else records.after(FRAME)
        if schema is _JSON:
            yield self._json(records, where)
            return
        rest = np.arange(len(records.starts))
        if quick := schema.columns(records):
            columns, fields, taken = quick
            rest = np.delete(rest, taken)
            yield ObjectRows(Rows(columns, lambda row: _sent(records, taken[row], where), fields=fields), taken)
        objects, read, rejects = [], [], []
        for at, payload in zip(rest.tolist(), records.only(rest).payloads(), strict=True):
            if isinstance(value := _read_or_none(schema, payload), Mapping):
                objects.append(value)
                read.append(at)
            else:
                rejects.append(_reject(records, at, where, "schema", "it is damaged, or its schema is not a record's"))
        if len(rest):
            rows, origin = object_rows(objects, self._options, lambda at: _sent(records, read[at], where), rejects)
            yield ObjectRows(rows, np.array(read, np.int64)[origin])

    def _json(self, records: Records, where: Where) -> ObjectRows:
        def payload(at: int) -> bytes:
            return records.body[records.starts[at] : records.stops[at]]

        body, starts, stops = records[:3]
        if uniform := read_uniform(body, starts, stops, self._options, lambda record: locator(payload, record, where)):
            return uniform
        rows, origin = json_rows(payloads := records.payloads(), where, self._options)
        barren = np.flatnonzero(np.bincount(origin, minlength=len(payloads)) == 0).tolist()
        blank = [at for at in barren if not payloads[at].removeprefix(BOM_UTF8).strip()]
        rows.rejects.extend(_reject(records, at, where, "syntax", "the record is empty") for at in blank)
        return ObjectRows(rows, origin)

    def _schema(self, schema_id: int, place: str, needed: bool = True) -> _Schema | None:
        if schema_id in self._schemas or self._options.schema_registry == NONE:
            return self._schemas.get(schema_id)
        if self._registry is None:
            raise InputError(
                f"{place} is Avro, Protobuf or JSON Schema in Confluent's framing, with schema {schema_id}:"
                " add --schema-registry URL, or --schema-registry none to set such records aside"
            )
        if (definition := self._registry.look_up(schema_id)) is None:
            if self._schemas or self.resumed or not needed:
                return None
            raise InputError(f"{place} has schema {schema_id}, which the registry at {self._registry.address} lacks")
        try:
            self._schemas[schema_id] = _open(definition, self._options)
        except ValueError as error:
            raise InputError(f"cannot use schema {schema_id}, that of {place}: {error}") from None
        return self._schemas[schema_id]

    def _structured(self, value: bytes | None, place: Callable[[], str]) -> Any:
        """A key or a value by its schema or as JSON, or else its bytes."""
        if not value:
            return None
        if _is_framed(value):
            # Eight such bytes may also be a number, as Kafka's LongSerializer writes it.
            number = int.from_bytes(value) if len(value) == 8 else None
            schema_id = int.from_bytes(value[1:FRAME])
            if number is not None and self._registry is None:
                return number
            if (schema := self._schema(schema_id, place(), needed=number is None)) is not None:
                return number if (found := _read_or_none(schema, value[FRAME:])) is None else found
            return number
        if len(value) in (4, 8) and value[0] == 0:
            return int.from_bytes(value)
        if value.startswith((b"{", b'"')):
            with suppress(ValueError):
                return payload_of(_JSON.read(value))
        return value

    def _tombstones(self, records: Records, chosen: Ints, partition: int, where: Where) -> ObjectRows:
        """One removes the tie that its key names. Debezium's, which follow each delete, add nothing to it."""
        objects, read, rejects = [], [], []
        for at in chosen.tolist():
            place, key = partial(where, at), records.key(at)
            if records.value(at) is not None:
                rejects.append(_reject(records, at, where, "syntax", "the record is empty"))
                continue
            before = (records.key(at - 1), records.value(at - 1)) if at else self._last.get(partition)
            if before and before[0] == key and is_delete(self._structured(before[1], place)):
                continue
            fields = self._structured(key, place)
            row = {**(fields if isinstance(fields, Mapping) else {}), CHANGE_OP: "remove", CHANGE_TIME: None}
            with suppress(InputError):
                if find_paths(tuple(row), self._options.columns, True).keys() | self._outer.keys() >= set(NODES):
                    objects.append(row)
                    read.append(at)
                    continue
            rejects.append(_reject(records, at, where, "node", "it is a tombstone whose key does not name a tie"))
        rows, origin = object_rows(objects, self._options, lambda at: (where(read[at]), "null"), rejects)
        return ObjectRows(replace_field(rows, fields=()), np.array(read, np.int64)[origin])

    def _with_outer(self, rows: Rows, records: Records, origin: Ints, where: Where) -> Rows:
        """Add the fields that come from keys and headers."""
        if not self._outer or not len(origin):
            return rows
        places, columns, fields = origin.tolist(), dict(rows.columns), []
        for role, name in self._outer.items():
            if name.startswith(_HEADER):
                headers = [dict(records.headers(at)) for at in places]
                values = [each.get(name.removeprefix(_HEADER)) for each in headers]
                fields += [_HEADER + header for header in dict.fromkeys(chain.from_iterable(headers))]
            else:
                keys, path = list(map(records.key, places)), tuple(name.split(".")[1:])
                read = {
                    key: self._structured(key, partial(where, at))
                    for key, at in dict(zip(keys, places, strict=True)).items()
                }
                values = list(map({key: dig(value, path) for key, value in read.items()}.__getitem__, keys))
                fields += [name] * any(value is not None and may_hold(value, path) for value in read.values())
            columns[role] = to_series(role, values, name)
        return replace_field(rows, columns=columns, fields=rows.fields and (*rows.fields, *fields), tidy=False)

    def _check(self, parts: list[Rows]) -> None:
        """Stop at options that do not fit the topic, and say once what is being read."""
        parts = [rows for rows in parts if rows.fields]
        if not parts or (self._rows_read and not self._unseen):
            return
        fields = list(dict.fromkeys(chain.from_iterable(rows.fields for rows in parts)))
        self._unseen = {role: name for role, name in self._unseen.items() if look_up(name, fields) is None}
        count = self._rows_read + sum(len(rows.columns["time"]) for rows in parts)
        if self.resumed:  # any stretch of a topic may lack an optional field
            self._unseen = {role: name for role, name in self._unseen.items() if role in (*NODES, "time", "graph")}
        if self._unseen and (not self.resumed or count >= _PATIENCE):
            shown = [name for name in fields if name not in (CHANGE_OP, CHANGE_TIME)]
            raise InputError(
                f"--columns names {listing(list(self._unseen.values()))}, but the records have {listing(shown)}"
            )
        if not self._rows_read:
            refuse_if_doubtful(replace_field(parts[0], fields=()), self._options)
            self._note(_describe(parts[0]))
        self._rows_read = count


def _describe(rows: Rows) -> str:
    names = {role: column.name for role, column in rows.columns.items() if rows.has(role) and role != "rival"}
    words = {CHANGE_OP: "the change event", CHANGE_TIME: "the change event"}
    read = [f"{role} from {words.get(name, repr(name))}" for role, name in names.items() if name and role != "action"]
    read += ["time from the record's timestamp"] * ("time" not in names)
    read += [f"op from {names.get('action')!r} where it says add or remove"] * ("action" in names)
    used = {part for name in names.values() for part in (name, name.split(".")[0])}
    unused = [name for name in dict.fromkeys(rows.fields) if name not in used]
    return f"Reading {', '.join(read)}" + f"; not using {listing(unused)}" * bool(unused) + "."


def _open(definition: Definition, options: ReadOptions) -> _Schema:
    """Each library is imported when its first schema comes, as most topics need neither."""
    if definition.kind == "AVRO":
        from graphtide.connectors.kafka.avro import Avro

        return Avro(definition, options)
    if definition.kind == "PROTOBUF":
        from graphtide.connectors.kafka.protobuf import Protobuf

        return Protobuf(definition, options)
    if definition.kind != "JSON":
        raise ValueError(f"its type is {definition.kind}, and not Avro, Protobuf or JSON Schema")
    return _JSON


def _is_framed(value: bytes) -> bool:
    """Ids count up from 1. Other bytes that start with a zero seldom hold so small a one."""
    return len(value) > FRAME and value[:2] == b"\0\0" and any(value[2:FRAME])


def _schema_ids(records: Records) -> Ints:
    first = records.byte(0)
    ids = np.where(first < 0, _EMPTY, _PLAIN)
    if (first == 0).any():
        number = records.byte(2) << 16 | records.byte(3) << 8 | records.byte(4)
        framed = (first == 0) & (records.byte(1) == 0) & (number > 0) & (records.byte(FRAME) >= 0)
        ids = np.where(framed, number, ids)
    return ids


def _read_or_none(schema: _Schema, value: bytes) -> Any:
    try:
        return schema.read(value)
    except ValueError:
        return None


def _among(chosen: Ints, where: Where) -> Where:
    return lambda at: where(int(chosen[at]))


def _sent(records: Records, at: int, where: Where) -> tuple[str, str]:
    return where(int(at)), (records.value(at) or b"").decode(errors="surrogateescape")


def _reject(records: Records, at: int, where: Where, kind: str, reason: str) -> Reject:
    place, record = _sent(records, at, where)
    return Reject(place, kind, reason, record)


def _refused(rejects: list[Reject]) -> ObjectRows:
    return ObjectRows(Rows({}, lambda row: ("", ""), rejects), np.empty(0, np.int64))
