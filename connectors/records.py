"""Edge events as JSON: Kafka records and the lines of a file."""

from codecs import BOM_UTF8
from collections.abc import Callable
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from graphtide.connectors.reading.changes import is_wrapped
from graphtide.connectors.reading.objects import ObjectRows, object_rows, to_series
from graphtide.connectors.reading.options import ReadOptions, named_columns
from graphtide.connectors.reading.paths import find_paths
from graphtide.connectors.reading.rows import Locate, Rows
from graphtide.core.arrays import Ints
from graphtide.core.errors import InputError
from graphtide.stream.batch import Reject

__all__ = ["ReadOptions", "json_rows", "locator", "unreadable"]

_OBJECT = msgspec.json.Decoder(dict[str, Any])
_INDEPENDENT = {"source", "target", "time", "weight", "graph", "op", "count", "action"}
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def json_rows(
    payloads: list[bytes], where: Callable[[int], str], options: ReadOptions, only_times: bool = False
) -> ObjectRows:
    """The rows, and the payload that each came from."""
    try:
        return _alike(payloads, where, options, only_times)
    except (*_UNREADABLE, InputError, IndexError, TypeError):
        return _one_by_one(payloads, where, options)


@lru_cache(maxsize=64)
def _decoder(
    keys: tuple[str, ...], columns: str | None, stamped: bool
) -> tuple[msgspec.json.Decoder[Any], dict[str, str]]:
    """A decoder that takes only objects whose keys mean what these keys mean, and each role's key."""
    paths = find_paths(keys, columns, stamped)
    if is_wrapped(keys) or any(len(path) > 1 for path in paths.values()) or not paths.keys() <= _INDEPENDENT:
        raise TypeError("not flat, or what one key means depends on another")
    taken = {*named_columns(columns), *keys, *paths, *["op"] * ("action" in paths)}
    roles = {role: role for role in ("weight", "graph", "op") if role not in taken}
    roles |= {role: path[0] for role, path in paths.items()}
    fields = roles | {f"unused{at}": key for at, key in enumerate(keys) if key not in roles.values()}
    edge = msgspec.defstruct(
        "Edge", [(field, Any, None) for field in fields], rename=fields, forbid_unknown_fields=True, gc=False
    )
    return msgspec.json.Decoder(edge), roles


def _alike(payloads: list[bytes], where: Callable[[int], str], options: ReadOptions, only_times: bool) -> ObjectRows:
    """The quick way, for objects that are all valid and have no key that the first lacks."""
    keys = tuple(_OBJECT.decode_lines(payloads[0])[0])
    decoder, roles = _decoder(keys, options.columns, options.stamped)
    try:
        edges, record = list(map(decoder.decode, payloads)), np.arange(len(payloads))
    except msgspec.DecodeError:
        groups = list(map(decoder.decode_lines, payloads))
        edges, record = list(chain.from_iterable(groups)), np.repeat(np.arange(len(groups)), list(map(len, groups)))
    columns = {"source": to_series("source", [None] * len(edges))} if only_times or "source" not in roles else {}
    for role in roles.keys() & {"time"} if only_times else roles:
        values = list(map(attrgetter(role), edges))
        if roles[role] in keys or values.count(None) < len(values):
            columns[role] = to_series(role, values, roles[role])
    return ObjectRows(Rows(columns, locator(payloads.__getitem__, record, where), fields=keys), record)


def locator(payload: Callable[[int], bytes], record: Ints, where: Callable[[int], str]) -> Locate:
    """For rows that are, in order, the objects of valid payloads."""

    def locate(row: int) -> tuple[str, str]:
        at = int(record[row])
        return where(at), bytes(_objects_in(payload(at))[row - int(record.searchsorted(at))]).decode(errors="replace")

    return locate


def _one_by_one(payloads: list[bytes], where: Callable[[int], str], options: ReadOptions) -> ObjectRows:
    objects: list[dict[str, Any]] = []
    texts: list[bytes] = []
    owners: list[int] = []
    rejects: list[Reject] = []
    for at, payload in enumerate(payloads):
        try:
            objects.append(_OBJECT.decode(payload or b""))
            texts.append(payload)
        except _UNREADABLE:
            bad = []
            for line in filter(bytes.strip, (payload or b"").removeprefix(BOM_UTF8).split(b"\n")):
                try:
                    objects.append(_OBJECT.decode(line))
                    texts.append(line)
                except _UNREADABLE as error:
                    bad.append((line, error))
            if bad and len(objects) == len(owners):  # no JSON Lines at all, so its newline bytes mean nothing
                bad = [(payload, bad[0][1])]
            rejects += [unreadable(where(at), line, error) for line, error in bad]
        owners += [at] * (len(objects) - len(owners))
    rows, origin = object_rows(
        objects, options, lambda row: (where(owners[row]), texts[row].decode(errors="replace")), rejects
    )
    return ObjectRows(rows, np.array(owners, np.int64)[origin])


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
