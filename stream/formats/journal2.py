"""The journal in format 2. Events are stored in their published form."""

from datetime import datetime
from typing import Any, Literal

import msgspec
import polars as pl

from graphtide.stream import journal
from graphtide.stream.codec import Part
from graphtide.stream.events import AnyEvent
from graphtide.stream.outcome import Figures


class StoredJournal(msgspec.Struct, kw_only=True):
    first_window: int
    start: int
    windows: int
    edge_events: int
    counts: dict[str, int]
    opened: int
    records: Part[tuple[tuple[int, AnyEvent], ...]]
    milestones: tuple[
        tuple[
            Literal["birth", "death", "resurgence", "split", "merge"], str, str | None, datetime, datetime | None, str
        ],
        ...,
    ]
    readings: tuple[tuple[int, int, Figures], ...]
    stride: int
    table: Part[pl.DataFrame]
    batches: tuple[tuple[int, int, list[str], list[str], list[bool]], ...]
    horizon: tuple[int, int]


def store_journal(held: journal.Journal) -> StoredJournal:
    first, last = (held.records[end].event.id if held.records else "" for end in (0, -1))
    records = Part(lambda: held.records, key=(first, last, len(held.records)))
    fields: dict[str, Any] = held._asdict() | {"records": records, "table": Part(lambda: held.table, (held.table,))}
    return StoredJournal(**fields)


def restore_journal(stored: StoredJournal) -> journal.Journal:
    return journal.Journal(**msgspec.structs.asdict(stored))._replace(
        records=tuple(map(journal.Record._make, stored.records.make())),
        table=stored.table.make(),
        milestones=tuple(map(journal.Milestone._make, stored.milestones)),
        readings=tuple(map(journal.Reading._make, stored.readings)),
        batches=tuple(map(journal.MoveBatch._make, stored.batches)),
    )
