"""Finds the bytes that a producer sent for a row that is set aside."""

from codecs import BOM_UTF8
from collections import defaultdict
from dataclasses import replace

import numpy as np

from graphtide.connectors.kafka.records import Records
from graphtide.core.arrays import Ints
from graphtide.stream.batch import Reject
from graphtide.stream.progress import Origin


class SentRecords:
    """A row's bytes are its line, if its record is several JSON lines, and else the whole record.

    `record` is the place in `records` of each decoded row, and `rejects` are the lines that gave no row.
    """

    def __init__(self, prefix: str, records: Records, record: Ints, rejects: list[Reject]) -> None:
        self._prefix, self._records, self._record = prefix, records, record
        self._unread: dict[int, set[bytes]] = {}
        by_record: defaultdict[int, list[Reject]] = defaultdict(list)
        offsets = [int(reject.where.rpartition("@")[2]) for reject in rejects]
        for at, reject in zip(records.offsets.searchsorted(offsets).tolist(), rejects, strict=True):
            by_record[at].append(reject)
        rows = np.bincount(record, minlength=len(records.offsets)) if rejects else record
        self.rejects = [each for at, found in by_record.items() for each in self._as_sent(at, found, rows[at] > 0)]

    def origins(self, rows: Ints) -> list[Origin]:
        records, places = self._records, self._record[rows]
        firsts = self._record.searchsorted(places)
        counts = self._record.searchsorted(places, side="right") - firsts
        columns = places, rows - firsts, counts, records.offsets[places], records.starts[places], records.stops[places]
        origins: list[Origin] = []
        last, where, payload, lines = -1, "", b"", []
        for at, line, count, offset, start, stop in zip(*(column.tolist() for column in columns), strict=True):
            if at != last:
                last, where, payload = at, f"{self._prefix}{offset}", records.body[start:stop]
                unread = self._unread.get(at, ())
                lines = [each for each in _lines(payload) if each not in unread] if count > 1 or unread else []
            origins.append((where, lines[line] if len(lines) == count else payload))
        return origins

    def _as_sent(self, at: int, rejects: list[Reject], has_rows: bool) -> list[Reject]:
        payload = self._records.body[self._records.starts[at] : self._records.stops[at]]
        if not has_rows and (len(rejects) == 1 or all(each.kind in ("syntax", "encoding") for each in rejects)):
            return [replace(rejects[0], record=payload.decode(errors="surrogateescape"))]
        spellings = {
            line.removeprefix(BOM_UTF8).decode(errors=errors).strip(): line
            for line in _lines(payload)
            for errors in ("replace", "backslashreplace", "surrogateescape")
        }
        lines = [spellings.get(reject.record.strip(), payload) for reject in rejects]
        self._unread[at] = set(lines)
        texts = (line.decode(errors="surrogateescape") for line in lines)
        return [replace(reject, record=text) for reject, text in zip(rejects, texts, strict=True)]


def _lines(payload: bytes) -> list[bytes]:
    if payload.startswith(b"\0"):  # framed by a schema's id, so a newline is a byte like any other
        return [payload]
    return list(filter(bytes.strip, payload.split(b"\n")))
