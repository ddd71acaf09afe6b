"""Writes who is where, as CSV, JSON Lines or Parquet."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import polars as pl

from graphtide.connectors.outputs import Extent, OutputFile
from graphtide.core.errors import InputError
from graphtide.stream.batch import to_datetime

if TYPE_CHECKING:
    from graphtide.stream.outcome import Outcome

COLUMNS = ["graph", "window_start", "node", "community"]
FORMATS = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_ROWS_AT_ONCE = 200_000


def format_of(path: str) -> str:
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    if path.lower().endswith(".parquet.gz") or suffix in (".json", ".xlsx", ".arrow", ".feather", ".zst", ".zip"):
        raise InputError(f"memberships are written as .csv, .tsv, .jsonl or .parquet, so {path} will not do")
    return FORMATS.get(suffix, "csv")


class MembershipFile:
    """Parquet cannot be appended to, so its rows gather as JSON lines in FILE.rows until the run ends."""

    def __init__(self, path: str, extent: Extent | None = None, *, recover: bool = False) -> None:
        self.path, self.format = path, format_of(path)
        if self.format != "parquet" and _size(path) == 0:
            extent = None  # it was rotated
        self._file = OutputFile(f"{path}.rows" if self.format == "parquet" else path, extent, recover=recover)
        self._identity = _identity(path)
        self._separator = "\t" if self.format == "tsv" else ","

    def follow_rotation(self) -> None:
        """Begin a new file if this one was moved away. It stays empty until a checkpoint has named it."""
        if self.format != "parquet" and _identity(self.path) != self._identity:
            self._file.sync()
            self._file.close()
            self._file, self._identity = OutputFile(self.path), _identity(self.path)

    def _begin(self) -> None:
        was_cut = Path(self.path).is_file() and _size(self.path) == 0 and _identity(self.path) == self._identity
        if self.format in ("csv", "tsv") and (self._file.empty or (was_cut and not self.path.startswith("/dev/"))):
            self._file.write(f"{self._separator.join(COLUMNS)}\n".encode())

    def add(self, outcomes: Sequence["Outcome"]) -> None:
        for table in _tables(outcomes):
            self._begin()
            buffer = io.BytesIO()
            if self.format in ("csv", "tsv"):
                defused = table.with_columns(pl.col("graph", "node").str.replace(_FORMULA, "'$1"))
                defused.write_csv(buffer, include_header=False, separator=self._separator)
            else:
                table.write_ndjson(buffer)
            self._file.write(buffer.getbuffer())

    def sync(self) -> Extent:
        return self._file.sync()

    def finish(self, *, resumable: bool) -> None:
        if self.format != "parquet":
            self._begin()
            return
        schema = dict.fromkeys(COLUMNS, pl.String)
        with self._file.path.open("rb") as spool:
            rows = pl.LazyFrame(schema=schema) if self._file.empty else pl.scan_ndjson(spool, schema=schema)
            start = pl.col("window_start").str.to_datetime("%Y-%m-%dT%H:%M:%S%.fZ", time_unit="us", time_zone="UTC")
            partial = Path(f"{self.path}.partial")
            rows.with_columns(start).sink_parquet(partial)
        partial.replace(self.path)
        if not resumable:
            self._file.path.unlink()

    def close(self) -> None:
        self._file.close()


def _size(path: str) -> int:
    try:
        return Path(path).stat().st_size
    except OSError:
        return 0


def _identity(path: str) -> int | None:
    try:
        return Path(path).stat().st_ino
    except OSError:
        return None


def _tables(outcomes: Sequence["Outcome"]) -> Iterator[pl.DataFrame]:
    """Small windows are written together, since each query has a fixed cost."""
    labels: list[tuple[str, str, int]] = []
    tables: list[pl.DataFrame] = []
    rows = 0
    for outcome in outcomes:
        members = outcome.memberships()
        if members.height:
            labels.append((outcome.graph, msgspec.to_builtins(to_datetime(outcome.start)), members.height))
            tables.append(members)
            rows += members.height
        if rows >= _ROWS_AT_ONCE or (rows and outcome is outcomes[-1]):
            windows = pl.DataFrame(labels, ["graph", "window_start", "rows"], orient="row")
            each_row = pl.int_range(len(labels), eager=True).to_numpy().repeat(windows["rows"].to_numpy())
            yield windows[each_row].hstack(pl.concat(tables)).select(COLUMNS)
            labels, tables, rows = [], [], 0
