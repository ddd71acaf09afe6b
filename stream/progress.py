"""What a batch brought about."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from graphtide.stream.batch import INTERACTION, REMOVE, Reject
from graphtide.stream.events import AnyEvent
from graphtide.stream.outcome import Outcome

# The kinds of Reject that the tracker gives, beside those of rows that cannot be read.
REASONS = {
    "late": "its window had closed: raise the lateness if events come this far out of order",
    "future": "its time is far ahead of the rest of the stream",
    "name_too_long": "a name is longer than the limit of 1,024 bytes",
    "too_many_graphs": "it would start a new graph beyond the limit on graphs",
}


@dataclass(slots=True)
class Progress:
    """Every row is, sooner or later, counted once: as accepted, late or rejected."""

    outcomes: list[Outcome] = field(default_factory=list)
    accepted: int = 0
    late: list[Reject] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)  # dormant graphs that made room for new ones

    @property
    def events(self) -> list[AnyEvent]:
        return [event for outcome in self.outcomes for event in outcome.events]

    def set_aside(self, kind: str, edges: pl.DataFrame, origins: Iterable[str], reason: str = "") -> None:
        (self.late if kind == "late" else self.rejects).extend(
            Reject(where, kind, reason or REASONS[kind], record)
            for where, record in zip(origins, as_json_lines(edges), strict=True)
        )


def as_json_lines(edges: pl.DataFrame) -> list[str]:
    """Rows in the input's own form, so that they can be sent again."""
    op = pl.col("op")
    text = edges.with_columns(
        pl.col("time").cast(pl.Datetime("us")).dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ"),
        op=pl.when(op == REMOVE).then(pl.lit("remove")).when(op != INTERACTION).then(pl.lit("add")),
    ).write_ndjson()
    return text.replace(',"op":null', "").split("\n")[:-1]
