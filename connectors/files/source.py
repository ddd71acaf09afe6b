"""Files and pipes as one stream of batches."""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import date, timedelta
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from graphtide.connectors.files.blocks import Block, to_blocks
from graphtide.connectors.files.formats import BLOCK_BYTES, Table, blaming, open_table
from graphtide.connectors.files.headerless import WeightOrTimeError
from graphtide.connectors.files.layout import HEAD_LINES
from graphtide.connectors.files.ordering import Batch, in_time_order
from graphtide.connectors.files.pipes import Pipe
from graphtide.connectors.files.survey import Survey, agree, are_weights, date_snapshots, survey
from graphtide.connectors.files.text import find_parser
from graphtide.connectors.reading.intervals import Overlaps
from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.reading.rows import convert, join
from graphtide.connectors.reading.settling import refuse_if_doubtful
from graphtide.connectors.reading.window import MOST_WINDOWS, SAMPLE_ROWS, Sample, choose_grid
from graphtide.core.errors import InputError
from graphtide.stream.batch import Reject
from graphtide.stream.grid import Grid

MIXED_ROWS = 500_000  # at least, in a chunk of a file that names graphs

_DEFAULTS = ReadOptions()
_STDIN = "stdin"


class Chunk(NamedTuple):
    edges: pl.DataFrame
    rejects: list[Reject]
    position: int  # records so far, this chunk's included
    done: float | None  # the share of the input, if its length is known


class FileSource:
    """Files are looked over once on opening, so that a doubt stops the run before it has reported anything."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]], options: ReadOptions) -> None:
        self.notes: list[str] = []
        self._options = options
        self._paths: list[Path] = []
        self._pipe: Pipe | None = None
        given = [name for path in paths for name in _files_in(os.fspath(path))]
        with ExitStack() as self._cleanup:
            names = [self._add(name, alone=len(given) == 1) for name in given]
            surveys = [] if self.live else agree(self._survey(names))
            surveys, dating = date_snapshots(surveys, options)
            self.notes += [dating] * bool(dating)
            # Files named in any order are read oldest first, so that a set of daily files needs no sorting.
            self._surveys = sorted(surveys, key=lambda each: min((part.first for part in each.extents), default=0))
            self._extents = [extent for each in self._surveys for extent in each.extents]
            self._rows = sum(extent.rows for extent in self._extents)
            if not self._rows and not self.live:
                raise InputError(f"{', '.join(names[:3]) or 'the input'}: there are no edge events")
            self._cleanup = self._cleanup.pop_all()

    def _add(self, given: str, alone: bool) -> str:
        name, path = _STDIN if given == "-" else given, Path(given).expanduser()
        with blaming(name):
            if given == "-" or path.is_fifo() or path.is_char_device():
                pipe = Pipe(
                    sys.stdin.fileno() if given == "-" else self._cleanup.enter_context(path.open("rb", 0)).fileno()
                )
                path = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="graphtide-"))) / "pipe"
                pipe.spool(
                    path, to_the_end=not alone or (given == "-" and sys.stdin.seekable() and not sys.stdin.isatty())
                )
                if not pipe.ended:
                    self._pipe, self._pipe_name = pipe, name
                    self.notes.append(f"{name} is still being written, so its rows are taken as they come, unsorted")
            self._paths.append(path)
        return name

    def _survey(self, names: list[str]) -> list[Survey]:
        options = self._options
        try:
            tables = self._open(names, options)
        except WeightOrTimeError as doubt:
            if len(names) == 1 or options.columns:
                raise
            options = replace(options, columns="source,target,weight")
            if not are_weights(tables := self._open(names, options), options):
                raise doubt from None
            self.notes.append("no header, so reading the columns as source,target,weight")
        surveys = []
        for table in tables:
            with blaming(table.name):
                surveys.append(survey(table, options))
            for note in filter(None, (table.note, *surveys[-1].notes)):
                if not any(known.endswith(note) for known in self.notes):
                    self.notes.append(f"{table.name}: {note}")
        return surveys

    def _open(self, names: list[str], options: ReadOptions) -> list[Table]:
        tables = []
        for name, path in zip(names, self._paths, strict=True):
            with blaming(name):
                tables.append(open_table(name, path, options))
        return tables

    @property
    def live(self) -> bool:
        """Whether this is a pipe that is still being written. Its rows come as they arrive, and are never skipped."""
        return self._pipe is not None

    @cached_property
    def fingerprint(self) -> str:
        if self.live:
            return "pipe"
        digest = hashlib.sha256(
            msgspec.json.encode({key: value for key, value in msgspec.structs.asdict(self._options).items() if value})
        )
        for path in self._paths:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:32]

    def chunks(self, skip: int = 0) -> Iterator[Chunk]:
        """Every record after the first `skip`. A live pipe gives an empty chunk at each pause."""
        return self._chunks(skip) if self.live else _fewer_if_mixed(self._chunks(skip))

    def _chunks(self, skip: int) -> Iterator[Chunk]:
        position = delivered = 0
        for edges, rejects in self._arriving(self._pipe) if self._pipe else self._in_order():
            seen = 0 if self.live else max(0, skip - position)
            position, delivered = position + len(rejects) + edges.height, delivered + edges.height
            edges, rejects = edges[max(0, seen - len(rejects)) :], rejects[seen:]
            if self.live or edges.height or rejects:
                yield Chunk(edges, rejects, position, None if self.live else min(1.0, delivered / self._rows))

    def _in_order(self) -> Iterator[Batch]:
        batches = in_time_order(self._batches(), self._extents)
        if not any(each.has_ends for each in self._surveys):
            return batches
        overlaps = Overlaps()
        return ((overlaps.resolve(edges), rejects) for edges, rejects in batches)

    def _batches(self) -> Iterator[Batch]:
        for each in self._surveys:
            with blaming(each.table.name):
                for rows in each.table.blocks(each.options):
                    edges, _, rejects = each.convert(rows)
                    yield edges, rejects

    def _arriving(self, pipe: Pipe) -> Iterator[Batch]:
        parser, head, options, checked = None, Block(b"", 1, 0), self._options, False
        with blaming(self._pipe_name), self._paths[0].open("rb") as spooled:
            pieces = chain(iter(partial(spooled.read, BLOCK_BYTES), b""), pipe.pieces())
            for block in to_blocks(pieces, options.encoding):
                if parser is None:
                    head = block = Block(head.text + block.text, 1, head.count + block.count)
                    if re.search(rb"(?m)^[^#%\n].*\d", head.text) or head.count > HEAD_LINES:  # a row has come
                        parser = find_parser(self._pipe_name, head, options)
                        options = replace(options, kinds=options.kinds or (parser.kinds if parser else None))
                if parser and block.count:
                    rows = parser.rows(block, options)
                    if not checked and (checked := len(rows.columns["time"]) > 0):
                        refuse_if_doubtful(rows, options)
                    edges, _, rejects = convert(rows, options)
                    yield edges, rejects
                else:
                    yield join([]), []

    def choose_grid(self, window: str | timedelta | None, origin: str | date | None) -> tuple[Grid, str]:
        """Windows that suit the data, and the reason for whatever was not given."""
        if self.live and window is None:
            raise InputError("the pipe is still being written, so no window can be chosen from it: give --window")
        known = [each.ticks for each in self._surveys if each.ticks is not None]
        ticks = np.unique(np.concatenate(known)) if known and len(known) == len(self._surveys) else None
        are_snapshots = all(each.time is not None for each in self._surveys)
        if ticks is not None and len(ticks) > MOST_WINDOWS and not are_snapshots:
            ticks = None
        sample = Sample(self._head, self._rows, ticks, are_snapshots)
        grid, reason = choose_grid(sample, window, self._options.timezone, origin)
        if are_snapshots and ticks is not None and len(ticks) > 1 and not np.ptp(grid.index(ticks)):
            raise InputError(f"a window of {grid} would hold every snapshot: leave out --window to give each its own")
        return grid, reason

    def _head(self) -> pl.DataFrame:
        head: list[pl.DataFrame] = []
        with closing(self.chunks()) as chunks:  # type: ignore[type-var]
            while sum(map(len, head)) <= SAMPLE_ROWS and (chunk := next(chunks, None)):
                head.append(chunk.edges)
        return join(head)

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _fewer_if_mixed(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Each graph in a chunk is a step of its own for the tracker, so a file of several comes in larger chunks."""
    for chunk in chunks:
        while "graph" in chunk.edges and chunk.edges.height < MIXED_ROWS and (more := next(chunks, None)):
            chunk = more._replace(edges=join([chunk.edges, more.edges]), rejects=chunk.rejects + more.rejects)
        yield chunk


def _files_in(given: str) -> list[str]:
    """A folder stands for its files."""
    folder = Path(given).expanduser()
    if given == "-" or not folder.is_dir():
        return [given]
    with blaming(given):
        names = sorted(path.name for path in folder.iterdir() if path.is_file() and path.name[0] not in "._")
    return [str(Path(given, name)) for name in names] or [given]


def open_files(paths: Sequence[str | os.PathLike[str]], options: ReadOptions = _DEFAULTS) -> FileSource:
    """Open files, named pipes or `-` for standard input as one source."""
    return FileSource(paths, options)
