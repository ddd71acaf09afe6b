"""The table in which edge events travel from a source to the tracker."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

DEFAULT_GRAPH = "default"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

INTERACTION, ADD, REMOVE = 0, 1, -1
EXPIRE = -2  # a removal that is known in advance, so its time says nothing of how far the stream has come

# A batch has these columns and no nulls. `time` is in microseconds since the Unix epoch, `weight` is finite and
# not negative, and `op` is one of the values above. An Int64 column `count`, of the events that a row sums, may follow,
# and then a String column `graph`.
SCHEMA = pl.Schema({"source": pl.String, "target": pl.String, "time": pl.Int64, "weight": pl.Float64, "op": pl.Int8})
_OPTIONAL = {"count": pl.lit(1, pl.Int64), "graph": pl.lit(DEFAULT_GRAPH)}


@dataclass(frozen=True, slots=True)
class Reject:
    """A record that was set aside."""

    where: str  # "edges.csv:17" or "edges/2@1041"
    kind: str  # one of a few fixed words, fit for a metric's label
    reason: str  # a sentence that holds no node name, so that it can be logged
    record: str  # bytes that are not UTF-8 are kept as surrogate escapes
    graph: str = ""  # if it is known


def alike(batches: Sequence[pl.DataFrame]) -> Sequence[pl.DataFrame]:
    """With the same columns, though only some may have had the optional ones."""
    if all(batch.width == len(SCHEMA) for batch in batches):
        return batches
    present = {name for batch in batches for name in batch.columns}
    optional = {name: value for name, value in _OPTIONAL.items() if name in present}
    return [
        batch
        if batch.width == len(present)
        else batch.select(*SCHEMA, **{name: name if name in batch else value for name, value in optional.items()})
        for batch in batches
    ]


def to_datetime(microseconds: int) -> datetime:
    return EPOCH + timedelta(microseconds=microseconds)
