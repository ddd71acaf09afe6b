"""What a batch brought about."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from graphtide.stream.batch import ADD, DEFAULT_GRAPH, INTERACTION, Reject
from graphtide.stream.events import AnyEvent
from graphtide.stream.outcome import Outcome

# The kinds of Reject that the tracker gives, beside those of rows that cannot be read.
REASONS = {
    "late": "it is older than anything that its graph remembers",
    "future": "its time is far ahead of the rest of the stream",
    "name_too_long": "a name is longer than the limit of 1,024 bytes",
    "too_many_graphs": "it would start a new graph beyond the limit on graphs",
    "suspended": "its graph is suspended: see `graphtide graph list`",
    "dropped": "its graph was dropped by an operator",
}

Origin = tuple[str, bytes | None]  # where a row came from, and its bytes if the source keeps them


class Suspension(NamedTuple):
    graph: str
    reason: str
    state: bytes  # for `Tracker.resume`


@dataclass(slots=True)
class Progress:
    """Every row is, sooner or later, counted once: as accepted, late or rejected.

    A row that missed its window but still counts as evidence is accepted. At the end of the input, rows that were
    accepted for windows that the stream never reached may be rejected after all, and are then taken off `accepted`.
    """

    outcomes: list[Outcome] = field(default_factory=list)
    accepted_by_graph: Counter[str] = field(default_factory=Counter)
    late: list[Reject] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)  # dormant graphs that made room for new ones
    suspensions: list[Suspension] = field(default_factory=list)

    @property
    def accepted(self) -> int:
        return self.accepted_by_graph.total()

    @property
    def events(self) -> list[AnyEvent]:
        return [event for outcome in self.outcomes for event in outcome.events]

    def set_aside(self, kind: str, edges: pl.DataFrame, origins: Iterable[Origin], reason: str = "") -> None:
        origins, reason = list(origins), reason or REASONS[kind]
        if any(record is None for _, record in origins):
            records = as_json_lines(edges)
        else:
            # Rows that share a record share its text, which is how their dead letter is written only once.
            sent = {id(record): record or b"" for _, record in origins}
            texts = {key: record.decode(errors="surrogateescape") for key, record in sent.items()}
            records = [texts[id(record)] for _, record in origins]
        graphs = edges.get_column("graph").to_list() if "graph" in edges else [DEFAULT_GRAPH] * edges.height
        (self.late if kind == "late" else self.rejects).extend(
            Reject(where, kind, reason, record, graph)
            for (where, _), record, graph in zip(origins, records, graphs, strict=True)
        )


def as_json_lines(edges: pl.DataFrame) -> list[str]:
    """Rows in the input's own form, so that they can be sent again."""
    op = pl.col("op")
    text = (
        edges.rename({"count": "event_count"}, strict=False)
        .with_columns(
            pl.col("time").cast(pl.Datetime("us")).dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ"),
            op=pl.when(op == ADD).then(pl.lit("add")).when(op != INTERACTION).then(pl.lit("remove")),
        )
        .write_ndjson()
    )
    return text.replace(',"op":null', "").split("\n")[:-1]
