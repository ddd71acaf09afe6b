"""What kind of file this is, going by its first bytes, and its rows a block at a time."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, Protocol

import msgspec
import polars as pl

from graphtide.connectors.files.blocks import to_blocks
from graphtide.connectors.files.graphs import graph_format, read_graph_file
from graphtide.connectors.files.text import find_parser
from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.reading.roles import describe_roles
from graphtide.connectors.reading.rows import Rows
from graphtide.connectors.reading.tables import flatten, table_roles, table_rows
from graphtide.core.errors import InputError
from graphtide.stream.codec import zstd

BLOCK_BYTES = 4 << 20
BLOCK_ROWS = 1 << 18
LARGEST_WHOLE = 1 << 30  # bytes, unpacked, of a format that cannot be read in pieces

Opener = Callable[[], IO[bytes]]

_COLUMNAR: dict[bytes, Callable[..., pl.LazyFrame]] = {b"PAR1": pl.scan_parquet, b"ARROW1": pl.scan_ipc}
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_JSON_ARRAY = re.compile(rb"(\xef\xbb\xbf)?\s*\[\s*[{\]]")


def _plain(path: Path) -> IO[bytes]:
    return path.open("rb")


_UNPACKERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}


class Table(Protocol):
    name: str
    note: str
    kinds: str | None  # of node, if the file says that there are two

    def blocks(self, options: ReadOptions, only_times_after: int | None = None) -> Iterator[Rows]:
        """The rows in the file's order. From block `only_times_after` on, columns but the time may be left out."""


def is_plain_lines(start: bytes) -> bool:
    return not (
        start.startswith((*_UNPACKERS, *_COLUMNAR, _ZIP, _OLD_EXCEL)) or _JSON_ARRAY.match(start) or graph_format(start)
    )


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn whatever a damaged file raises into one line that names it."""
    try:
        yield
    except InputError as error:
        raise type(error)(str(error) if str(error).startswith(f"{name}:") else f"{name}: {error}") from None
    except UnicodeError:
        raise InputError(f"{name}: cannot decode the text: name its --encoding, such as utf-8 or cp1252") from None
    except (
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        zstd.ZstdError,
        zipfile.BadZipFile,
        msgspec.DecodeError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        RecursionError,
    ) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"{name}: cannot read the file: {cause}") from None


def open_table(name: str, path: Path, options: ReadOptions) -> Table:
    opener: Opener = partial(_plain, path)
    start = _start(opener)
    if unpack := next((unpack for magic, unpack in _UNPACKERS.items() if start.startswith(magic)), None):
        opener = partial(unpack, path)
    elif start.startswith(_ZIP):
        with zipfile.ZipFile(path) as archive:
            members = [
                member for member in archive.infolist() if not re.search(r"(^|/)(__MACOSX|\.|$)", member.filename)
            ]
        if any(member.filename.startswith(("xl/", "content.xml")) for member in members):
            _check_size(sum(member.file_size for member in members))
            return _workbook(name, path, options)
        if len(members) != 1 or members[0].flag_bits & 1:
            raise InputError(
                f"the archive holds {len(members)} files or is locked: unpack it and name the ones to read"
            )
        opener = partial(_member, path, members[0].filename)
    elif start.startswith(_OLD_EXCEL):
        return _workbook(name, path, options)
    packed, start = start, _start(opener)
    if scan := next((scan for magic, scan in _COLUMNAR.items() if start.startswith(magic)), None):
        return _Columnar(name, scan(path if packed == start else _whole(opener), glob=False), options)
    if kind := graph_format(start):
        edges, kinds = read_graph_file(kind, _whole(opener), options.encoding)
        return _Columnar(name, edges.lazy(), options, kinds)
    if _JSON_ARRAY.match(start):
        items = msgspec.json.decode(_whole(opener).removeprefix(b"\xef\xbb\xbf"), type=list[msgspec.Raw])
        opener = partial(io.BytesIO, b"\n".join(bytes(item).translate(None, b"\r\n") for item in items))
    return _Text(name, opener, options)


def _start(opener: Opener) -> bytes:
    with opener() as file:
        return file.read(4096)


def _member(path: Path, member: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        return archive.open(member)


def _check_size(size: int) -> None:
    if size > LARGEST_WHOLE:
        raise InputError(f"this format is read whole, up to {LARGEST_WHOLE >> 30} GiB: save it as CSV or JSON Lines")


def _whole(opener: Opener) -> bytes:
    with opener() as file:
        content = b"".join(
            piece
            for piece, _ in zip(
                iter(partial(file.read, BLOCK_BYTES), b""), range(LARGEST_WHOLE // BLOCK_BYTES + 1), strict=False
            )
        )
    _check_size(len(content))
    return content


class _Text:
    def __init__(self, name: str, opener: Opener, options: ReadOptions) -> None:
        self.name, self._opener, self._encoding = name, opener, options.encoding
        self._size = sys.maxsize
        with opener() as file:
            blocks = to_blocks(iter(partial(file.read, BLOCK_BYTES), b""), options.encoding)
            parsers = (find_parser(name, block, options) for block in blocks)
            self._parser = next(filter(None, parsers), None)
        self.note, self.kinds = (self._parser.note, self._parser.kinds) if self._parser else ("", None)

    def _pieces(self) -> Iterator[bytes]:
        """The same bytes on every pass, even of a file that is still growing."""
        with self._opener() as file:
            size = 0
            while piece := file.read(min(BLOCK_BYTES, self._size - size)):
                # Ending on a whole line saves the splitter a copy of the piece.
                piece += file.readline(min(1 << 16, self._size - size - len(piece)))
                size += len(piece)
                yield piece
        self._size = size

    def blocks(self, options: ReadOptions, only_times_after: int | None = None) -> Iterator[Rows]:
        if self._parser:
            for at, block in enumerate(block for block in to_blocks(self._pieces(), self._encoding) if block.count):
                yield self._parser.rows(block, options, only_times_after is not None and at >= only_times_after)


class _Columnar:
    def __init__(self, name: str, frame: pl.LazyFrame, options: ReadOptions, kinds: str | None = None) -> None:
        self.name, self._frame, self.kinds = name, frame, kinds
        names = list(flatten(pl.DataFrame(schema=frame.collect_schema())))
        self.note = describe_roles(names, table_roles(names, options))

    def blocks(self, options: ReadOptions, only_times_after: int | None = None) -> Iterator[Rows]:
        for first in range(0, self._frame.select(pl.len()).collect().item(), BLOCK_ROWS):
            columns = flatten(self._frame.slice(first, BLOCK_ROWS).collect())
            yield table_rows(columns, options, f"{self.name}:", first + 1)


def _exact(shown: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text, fastexcel cuts a number to nine decimals."""
    cut = (shown.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(cut, shown)


def _workbook(name: str, path: Path, options: ReadOptions) -> Table:
    """The one sheet that holds edges, read as the text table that it shows."""
    import fastexcel

    def sheet(title: str) -> Table:
        load = partial(book.load_sheet, title, header_row=None, skip_rows=0)
        cells = pl.DataFrame(list(map(_exact, load(dtypes="string").to_polars(), load(dtypes="float").to_polars())))
        text = cells.write_csv(include_header=False).encode() if cells.width else b""
        return _Text(name, partial(io.BytesIO, text), msgspec.structs.replace(options, encoding="utf-8"))

    tables, errors = {}, []
    try:
        book = fastexcel.read_excel(path.read_bytes())
        if options.sheet not in (None, *book.sheet_names):
            raise InputError(f"there is no sheet {options.sheet!r}, only {', '.join(map(repr, book.sheet_names))}")
        for title in [options.sheet] if options.sheet else book.sheet_names:
            try:
                if next((table := sheet(title)).blocks(options), None):
                    tables[title] = table
            except InputError as error:
                errors.append(InputError(f"sheet {title!r}: {error}"))
    except fastexcel.FastExcelError as error:
        raise InputError(f"cannot read the workbook: {str(error).splitlines()[0]}") from None
    if len(tables) > 1:
        raise InputError(f"the sheets {', '.join(map(repr, tables))} all hold edges: choose one with --sheet")
    if not tables:
        raise errors[0] if errors else InputError("the workbook is empty")
    return tables.popitem()[1]
