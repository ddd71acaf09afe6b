"""A topic's records as edges, whatever their format."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace as replace_field
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from graphtide.connectors.kafka.fields import FieldCheck
from graphtide.connectors.kafka.records import Records
from graphtide.connectors.kafka.schemas import EMPTY, FRAME, JSON, PLAIN, Schemas, read_or_none, schema_ids
from graphtide.connectors.reading.changes import is_delete
from graphtide.connectors.reading.objects import ObjectRows, object_rows, to_series
from graphtide.connectors.reading.options import NODES, UNUSED, ReadOptions, named_columns, with_columns
from graphtide.connectors.reading.paths import CHANGE_OP, CHANGE_TIME, dig, find_paths, may_hold
from graphtide.connectors.reading.rows import Rows, convert, join
from graphtide.connectors.reading.times import UNREADABLE
from graphtide.connectors.records import json_rows, locator
from graphtide.connectors.uniform import read_uniform
from graphtide.core.arrays import Ints
from graphtide.core.errors import InputError
from graphtide.stream.batch import Reject

Where = Callable[[int], str]

_KEY, _HEADER = "@key", "@header."


class Decoded(NamedTuple):
    edges: pl.DataFrame
    record: Ints  # the one that each edge came from
    rejects: list[Reject]


class RecordDecoder:
    """Raises InputError if the topic needs another option, and RegistryUnavailableError while it cannot tell."""

    def __init__(self, options: ReadOptions, note: Callable[[str], None] = lambda text: None) -> None:
        self.resumed = False  # then the options have worked before, and the next record may be a stray one
        named = named_columns(options.columns)
        self._outer = {role: name for role, name in named.items() if name.split(".")[0] in (_KEY, _HEADER[:-1])}
        columns = with_columns(options.columns, **dict.fromkeys(self._outer, UNUSED)) or None
        self._options = replace(options, columns=columns, stamped=True)
        self._schemas, self._fields = Schemas(self._options), FieldCheck(named, self._options, note)
        self._last: dict[int, tuple[bytes | None, bytes | None]] = {}  # the key and the value, by partition

    def decode(self, records: Records, partition: int, where: Where) -> Decoded:
        """An edge with no time takes its record's. `where` names a record by its place among these."""
        self._schemas.trusted = self.resumed
        parts = list(self._parts(records, partition, where))
        self._fields.check([rows for rows, _ in parts if len(rows.columns["time"])], self.resumed)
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
        ids = schema_ids(records)
        for schema_id in pl.Series(ids).unique(maintain_order=True):
            chosen = np.flatnonzero(ids == schema_id)
            if schema_id == EMPTY:
                found = [self._tombstones(records, chosen, partition, where)]
            else:
                found = list(self._read(schema_id, records.only(chosen), _among(chosen, where)))
                found = [ObjectRows(rows, chosen[origin]) for rows, origin in found]
            for rows, origin in found:
                yield ObjectRows(self._with_outer(rows, records, origin, where), origin)

    def _read(self, schema_id: int, records: Records, where: Where) -> Iterator[ObjectRows]:
        schema = JSON if schema_id == PLAIN else self._schemas.find(schema_id, where(0))
        if schema is None:
            reason = "it has a schema's id, but the run has no registry or the registry no such schema"
            yield _refused([_reject(records, at, where, "schema", reason) for at in range(len(records.starts))])
            return
        records = records if schema_id == PLAIN else records.after(FRAME)
        if schema is JSON:
            yield self._json(records, where)
            return
        rest = np.arange(len(records.starts))
        if quick := schema.columns(records):
            columns, fields, taken = quick
            rest = np.delete(rest, taken)
            yield ObjectRows(Rows(columns, lambda row: _sent(records, taken[row], where), fields=fields), taken)
        objects, read, rejects = [], [], []
        for at, payload in zip(rest.tolist(), records.only(rest).payloads(), strict=True):
            if isinstance(value := read_or_none(schema, payload), Mapping):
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

    def _tombstones(self, records: Records, chosen: Ints, partition: int, where: Where) -> ObjectRows:
        """One removes the tie that its key names. Debezium's, which follow each delete, add nothing to it."""
        objects, read, rejects = [], [], []
        for at in chosen.tolist():
            place, key = partial(where, at), records.key(at)
            if records.value(at) is not None:
                rejects.append(_reject(records, at, where, "syntax", "the record is empty"))
                continue
            before = (records.key(at - 1), records.value(at - 1)) if at else self._last.get(partition)
            if before and before[0] == key and is_delete(self._schemas.structured(before[1], place)):
                continue
            fields = self._schemas.structured(key, place)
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
                    key: self._schemas.structured(key, partial(where, at))
                    for key, at in dict(zip(keys, places, strict=True)).items()
                }
                values = list(map({key: dig(value, path) for key, value in read.items()}.__getitem__, keys))
                fields += [name] * any(value is not None and may_hold(value, path) for value in read.values())
            columns[role] = to_series(role, values, name)
        return replace_field(rows, columns=columns, fields=rows.fields and (*rows.fields, *fields), tidy=False)


def _among(chosen: Ints, where: Where) -> Where:
    return lambda at: where(int(chosen[at]))


def _sent(records: Records, at: int, where: Where) -> tuple[str, str]:
    return where(int(at)), (records.value(at) or b"").decode(errors="surrogateescape")


def _reject(records: Records, at: int, where: Where, kind: str, reason: str) -> Reject:
    place, record = _sent(records, at, where)
    return Reject(place, kind, reason, record)


def _refused(rejects: list[Reject]) -> ObjectRows:
    return ObjectRows(Rows({}, lambda row: ("", ""), rejects), np.empty(0, np.int64))
