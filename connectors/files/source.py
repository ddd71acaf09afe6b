"""Files and pipes as one stream of batches."""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
import polars as pl

from graphtide.connectors.files.blocks import Block, to_blocks
from graphtide.connectors.files.formats import BLOCK_BYTES, Table, blaming, open_table
from graphtide.connectors.files.layout import HEAD_LINES
from graphtide.connectors.files.ordering import Batch, Extent, in_time_order
from graphtide.connectors.files.pipes import Pipe
from graphtide.connectors.files.text import find_parser
from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.reading.rows import Rows, convert, join, note_on_weights, refuse_if_misread, settle, thin
from graphtide.connectors.reading.times import read_times
from graphtide.connectors.reading.window import SAMPLE_ROWS, choose_window
from graphtide.core.errors import InputError
from graphtide.stream.batch import Reject

MIXED_ROWS = 500_000  # at least, in a chunk of a file that names graphs

_DEFAULTS = ReadOptions()
_STDIN = "stdin"


class Chunk(NamedTuple):
    edges: pl.DataFrame
    rejects: list[Reject]
    position: int  # records so far, this chunk's included
    done: float | None  # the share of the input, if its length is known


class _Survey(NamedTuple):
    table: Table
    options: ReadOptions  # with what the file itself has settled
    extents: list[Extent]
    note: str


class FileSource:
    """Files are looked over once on opening, so that a doubt stops the run before it has reported anything."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]], options: ReadOptions) -> None:
        self.notes: list[str] = []
        self._options = options
        self._paths: list[Path] = []
        self._surveys: list[_Survey] = []
        self._pipe: Pipe | None = None
        with ExitStack() as self._cleanup:
            for given in paths:
                self._add(os.fspath(given), alone=len(paths) == 1)
            self._cleanup = self._cleanup.pop_all()
        names = ", ".join(survey.table.name for survey in self._surveys[:3])
        # Files named in any order are read oldest first, so that a set of daily files needs no sorting.
        self._surveys.sort(key=lambda survey: min((extent.first for extent in survey.extents), default=0))
        self._extents = [extent for survey in self._surveys for extent in survey.extents]
        self._rows = sum(extent.rows for extent in self._extents)
        if not self._rows and not self.live:
            self.close()
            raise InputError(f"{names or 'the input'}: there are no edge events")

    def _add(self, given: str, alone: bool) -> None:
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
            if not self.live:
                table = open_table(name, path, self._options)
                self._surveys.append(survey := _survey(table, self._options))
                for note in filter(None, (table.note, survey.note)):
                    if not any(known.endswith(note) for known in self.notes):
                        self.notes.append(f"{name}: {note}")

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
        for edges, rejects in (
            self._arriving(self._pipe) if self._pipe else in_time_order(self._batches(), self._extents)
        ):
            seen = 0 if self.live else max(0, skip - position)
            position, delivered = position + len(rejects) + edges.height, delivered + edges.height
            edges, rejects = edges[max(0, seen - len(rejects)) :], rejects[seen:]
            if self.live or edges.height or rejects:
                yield Chunk(edges, rejects, position, None if self.live else min(1.0, delivered / self._rows))

    def _batches(self) -> Iterator[Batch]:
        for table, options, _, _ in self._surveys:
            with blaming(table.name):
                for rows in table.blocks(options):
                    edges, _, rejects = convert(rows, options)
                    yield edges, rejects

    def _arriving(self, pipe: Pipe) -> Iterator[Batch]:
        parser, head = None, Block(b"", 1, 0)
        with blaming(self._pipe_name), self._paths[0].open("rb") as spooled:
            pieces = chain(iter(partial(spooled.read, BLOCK_BYTES), b""), pipe.pieces())
            for block in to_blocks(pieces, self._options.encoding):
                if parser is None:
                    head = block = Block(head.text + block.text, 1, head.count + block.count)
                    if re.search(rb"(?m)^[^#%\n].*\d", head.text) or head.count > HEAD_LINES:  # a row has come
                        parser = find_parser(self._pipe_name, head, self._options)
                if parser and block.count:
                    edges, _, rejects = convert(parser.rows(block, self._options), self._options)
                    yield edges, rejects
                else:
                    yield join([]), []

    def choose_window(self) -> tuple[str, str]:
        """A window that suits the data, and why."""
        if self.live:
            raise InputError("the pipe is still being written, so no window can be chosen from it: give --window")
        head: list[pl.DataFrame] = []
        with closing(self.chunks()) as chunks:  # type: ignore[type-var]
            for chunk in chunks:
                head.append(chunk.edges)
                if sum(map(len, head)) > SAMPLE_ROWS:
                    return choose_window(join(head), self._rows)
        return choose_window(join(head))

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


def _survey(table: Table, given: ReadOptions) -> _Survey:
    """Settle how a file spells its values, and find the times of each block. Past the first, only times are parsed."""
    first: Rows | None = None
    samples: list[pl.Series] = []
    extents = []
    for rows in table.blocks(given, only_times_after=1):
        first = first or rows
        written = rows.written_times()
        samples.append(thin(written, 256) if samples else thin(written))
        extents.append(Extent.of(read_times(written, given)))
    if first is None:
        return _Survey(table, given, [], "")
    sample = pl.concat(
        samples if len({part.dtype for part in samples}) == 1 else [part.cast(pl.String) for part in samples]
    )
    options = settle(first, given, sample)
    edges, _, rejects = convert(first, options)
    refuse_if_misread(edges.height, rejects, options)
    if options.time_format != given.time_format:
        extents = [
            Extent.of(read_times(rows.written_times(), options)) for rows in table.blocks(options, only_times_after=0)
        ]
    return _Survey(table, options, extents, note_on_weights(first))


def open_files(paths: Sequence[str | os.PathLike[str]], options: ReadOptions = _DEFAULTS) -> FileSource:
    """Open files, named pipes or `-` for standard input as one source."""
    return FileSource(paths, options)
