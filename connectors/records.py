"""Edge events as JSON: Kafka records and the lines of a file."""

from codecs import BOM_UTF8
from collections.abc import Callable
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from graphtide.connectors.reading.objects import columns_of, find_paths, to_series
from graphtide.connectors.reading.options import ROLES, ReadOptions, named_columns
from graphtide.connectors.reading.rows import Rows, convert
from graphtide.core.arrays import Ints
from graphtide.core.errors import InputError
from graphtide.stream.batch import Reject

__all__ = ["Decoded", "ReadOptions", "decode", "json_rows", "unreadable"]

_DEFAULTS = ReadOptions()
_OBJECT = msgspec.json.Decoder(dict[str, Any])
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class Decoded(NamedTuple):
    edges: pl.DataFrame
    record: Ints  # the payload that each edge came from
    rejects: list[Reject]


def decode(
    payloads: list[bytes], timestamps: list[int] | None, where: Callable[[int], str], options: ReadOptions = _DEFAULTS
) -> Decoded:
    """Read payloads that each hold one JSON object or JSON lines. An edge with no time takes its payload's."""
    rows, record = json_rows(payloads, where, options)
    untimed = timestamps is not None and rows.columns["time"].has_nulls()
    edges, kept, rejects = convert(rows, options, np.array(timestamps, np.int64)[record] if untimed else None)
    rejects += [Reject(where(at), "syntax", "the record is empty", "") for at in _empty(payloads, record)]
    return Decoded(edges, record[kept], rejects)


def _empty(payloads: list[bytes], record: Ints) -> list[int]:
    barren = np.flatnonzero(np.bincount(record, minlength=len(payloads)) == 0)
    return [at for at in barren.tolist() if not (payloads[at] or b"").removeprefix(BOM_UTF8).strip()]


def json_rows(
    payloads: list[bytes], where: Callable[[int], str], options: ReadOptions, only_times: bool = False
) -> tuple[Rows, Ints]:
    """The rows, and the payload that each came from."""
    try:
        return _alike(payloads, where, options, only_times)
    except (*_UNREADABLE, InputError, IndexError, TypeError):
        return _one_by_one(payloads, where, options)


@lru_cache(maxsize=64)
def _decoder(keys: tuple[str, ...], columns: str | None) -> tuple[msgspec.json.Decoder[Any], dict[str, str]]:
    """A decoder that takes only objects whose keys mean what these keys mean, and each role's key."""
    paths = find_paths(keys, columns)
    if any(len(path) > 1 for path in paths.values()) or "clock" in paths:
        raise TypeError("not flat")
    named = named_columns(columns)
    roles = {role: role for role in ROLES if role not in named and role not in keys}
    roles |= {role: path[0] for role, path in paths.items()}
    if not roles.keys() >= set(ROLES[:3]):
        raise TypeError("a named key is absent")
    fields = roles | {f"unused{at}": key for at, key in enumerate(keys) if key not in roles.values()}
    edge = msgspec.defstruct(
        "Edge", [(field, Any, None) for field in fields], rename=fields, forbid_unknown_fields=True, gc=False
    )
    return msgspec.json.Decoder(edge), roles


def _alike(
    payloads: list[bytes], where: Callable[[int], str], options: ReadOptions, only_times: bool
) -> tuple[Rows, Ints]:
    """The quick way, for objects that are all valid and have no key that the first lacks."""
    decoder, roles = _decoder(tuple(_OBJECT.decode_lines(payloads[0])[0]), options.columns)
    try:
        edges, record = list(map(decoder.decode, payloads)), np.arange(len(payloads))
    except msgspec.DecodeError:
        groups = list(map(decoder.decode_lines, payloads))
        edges, record = list(chain.from_iterable(groups)), np.repeat(np.arange(len(groups)), list(map(len, groups)))
    columns = {}
    for role in ("time",) if only_times else roles:
        values = list(map(attrgetter(role), edges))
        if role in ROLES[:3] or values[0] is not None or values.count(None) < len(values):
            columns[role] = to_series(role, values, roles[role])

    def locate(row: int) -> tuple[str, str]:
        at = int(record[row])
        return where(at), _text(bytes(payloads[at]), row - int(record.searchsorted(at)))

    return Rows(columns, locate), record


def _one_by_one(payloads: list[bytes], where: Callable[[int], str], options: ReadOptions) -> tuple[Rows, Ints]:
    objects: list[dict[str, Any]] = []
    texts: list[bytes] = []
    owners: list[int] = []
    rejects: list[Reject] = []
    for at, payload in enumerate(payloads):
        try:
            objects.append(_OBJECT.decode(payload or b""))
            texts.append(payload)
        except _UNREADABLE:
            for line in filter(bytes.strip, (payload or b"").removeprefix(BOM_UTF8).split(b"\n")):
                try:
                    objects.append(_OBJECT.decode(line))
                    texts.append(line)
                except _UNREADABLE as error:
                    rejects.append(unreadable(where(at), line, error))
        owners += [at] * (len(objects) - len(owners))

    def refuse(row: int, reason: str) -> None:
        rejects.append(Reject(where(owners[row]), "syntax", reason, texts[row].decode(errors="replace")))
        texts[row] = b""

    columns = columns_of(objects, options, refuse)
    rows = Rows(columns, lambda row: (where(owners[row]), texts[row].decode(errors="replace")), rejects)
    return rows, np.array(owners, np.int64)


def unreadable(where: str, line: bytes, error: Exception) -> Reject:
    text = line.decode(errors="backslashreplace")
    if isinstance(error, UnicodeDecodeError):
        return Reject(
            where, "encoding", "the text is not UTF-8 (for a file, name its --encoding, such as cp1252)", text
        )
    return Reject(where, "syntax", "the record is not a JSON object on one line", text)


@lru_cache(maxsize=1)
def _objects_in(payload: bytes) -> list[msgspec.Raw]:
    return msgspec.json.Decoder(msgspec.Raw).decode_lines(payload)


def _text(payload: bytes, position: int) -> str:
    return bytes(_objects_in(payload)[position]).decode(errors="replace")
