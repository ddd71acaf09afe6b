"""Text in blocks of whole lines, and those blocks as rows."""

import codecs
import csv
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from graphtide.connectors.files.layout import HEAD_LINES, Layout, find_layout, is_comment
from graphtide.connectors.records import json_rows, unreadable
from graphtide.core.errors import InputError
from graphtide.stream.batch import Reject
from graphtide.stream.reading.options import ReadOptions
from graphtide.stream.reading.rows import Rows

LONGEST_LINE = 16 << 20
LONGEST_FIELD = 100  # lines, for a quoted field


class Block(NamedTuple):
    text: bytes  # UTF-8, every line ending in \n
    line: int  # the number of its first line, counted from 1
    count: int  # type: ignore[assignment]

    def lines(self, most: int = -1) -> list[bytes]:
        return self.text.split(b"\n", most)[:-1]


def _count(text: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(character)))  # thrice as fast as bytes.count


def _as_utf8(pieces: Iterator[bytes], encoding: str | None) -> Iterator[bytes]:
    first = next(pieces, b"")
    encoding = codecs.lookup(encoding or json.detect_encoding(first)).name
    if encoding in ("utf-8", "utf-8-sig"):
        return chain([first.removeprefix(codecs.BOM_UTF8)], pieces)
    decoder = codecs.getincrementaldecoder(encoding)()
    return (decoder.decode(piece).encode() for piece in chain([first], pieces))


def to_blocks(pieces: Iterator[bytes], encoding: str | None) -> Iterator[Block]:
    """An empty piece stands for a pause in a pipe, and gives a block that may be empty too."""
    line, rest, after_return = 1, b"", False
    for piece in chain(_as_utf8(pieces, encoding), [None]):
        if piece is None:
            if not rest:
                return
            piece = b"" if rest.endswith(b"\n") else b"\n"
            text, end = rest + piece, len(rest) + len(piece)
        else:
            text = rest + _unix_lines(piece.removeprefix(b"\n") if after_return else piece)
            after_return = piece.endswith(b"\r") if piece else after_return
            end = _last_row_end(text) if piece else text.rfind(b"\n") + 1
        text, rest = text[:end], text[end:]
        if len(rest) > LONGEST_LINE:
            raise InputError(f"line {line} is longer than {LONGEST_LINE >> 20} MiB, which is the limit")
        yield Block(text, line, count := _count(text, "\n"))
        line += count


def _unix_lines(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _last_row_end(text: bytes) -> int:
    """After the last line end that is outside quotes. A quote that has stayed open for long is a stray one."""
    last = end = text.rfind(b"\n") + 1
    if b'"' not in text or text.endswith(b"}\n", 0, last):
        return last
    quotes = _count(text, '"') - text.count(b'"', end)
    for _ in range(LONGEST_FIELD):
        if quotes % 2 == 0:
            return end
        start = text.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - text.count(b'"', start, end), start
    return last


class JsonLines:
    note = ""

    def __init__(self, name: str) -> None:
        self.name = name

    def rows(self, block: Block, options: ReadOptions, only_times: bool = False) -> Rows:
        lines = block.lines()
        if b"\n#" in block.text or b"\n//" in block.text or block.text.startswith((b"#", b"//")):
            lines = [b"" if line.startswith((b"#", b"//")) else line for line in lines]
        return json_rows(lines, lambda at: f"{self.name}:{block.line + at}", options)[0]


class Delimited:
    """polars reads a block whose every line is a row. The csv module reads the others, to say which line is wrong."""

    def __init__(self, name: str, layout: Layout) -> None:
        self.name, self.layout, self.note = name, layout, layout.note

    def rows(self, block: Block, options: ReadOptions, only_times: bool = False) -> Rows:
        roles = {role: at for role, at in self.layout.roles.items() if role in ("time", "clock") or not only_times}
        block = self._without_preamble(block)
        return self._quickly(block, roles, options) or self._carefully(block, roles)

    def _without_preamble(self, block: Block) -> Block:
        skipped = min(max(self.layout.skip - block.line + 1, 0), block.count)
        text = block.text.split(b"\n", skipped)[-1] if skipped else block.text
        if b"#" in text or b"%" in text or text.startswith(b"//") or (b"/" in text and b"\n//" in text):
            text = re.sub(rb"\n *(?:[#%]|//).*", self._unless_comment, b"\n" + text)[1:]
        return Block(text, block.line + skipped, block.count - skipped)

    def _unless_comment(self, match: re.Match[bytes]) -> bytes:
        line, separator = match[0][1:].decode(errors="replace"), self.layout.separator
        fields = len(line.split(separator.strip() or None))
        width = len(self.layout.names)
        return b"\n" if is_comment(line, min(fields, width) if separator != " " else fields, width) else match[0]

    def _quickly(self, block: Block, roles: dict[str, int], options: ReadOptions) -> Rows | None:
        text, separator = block.text, self.layout.separator
        spaced = b" " in text
        if separator == " " and (b"\t" in text or b"  " in text or b"\n " in text or text.startswith(b" ")):
            text = b"".join(b" ".join(line.split()) + b"\n" for line in block.lines()) if b'"' not in text else b""
        elif separator != " " and spaced and b'"' in text and f'{separator} "'.encode() in text:
            return None
        numbers = {"time": pl.Int64()} if "%" not in (options.time_format or "") else {}
        numbers |= {"weight": pl.Float64()} if separator != ";" and options.decimal != "comma" else {}  # type: ignore[dict-item]
        header = separator.join(map(str, range(len(self.layout.names)))).encode() + b"\n"
        for types in ({str(roles[role]): kind for role, kind in numbers.items() if role in roles}, {}):
            with suppress(pl.exceptions.PolarsError):
                frame = pl.read_csv(
                    header + text,
                    separator=separator,
                    infer_schema=False,
                    schema_overrides=types,
                    columns=sorted(set(roles.values())) if "source" not in roles else None,
                )
                break
        else:
            return None
        if frame.height != block.count:
            return None
        columns = {role: frame[str(at)].alias(self.layout.names[at]) for role, at in roles.items()}
        for role in columns.keys() & {"source", "target", "graph"} if spaced and separator != " " else ():
            columns[role] = columns[role].str.strip_chars()
        lines = cache(block.lines)
        return Rows(columns, lambda row: self._place(block.line + row, lines()[row]), [], separator)

    def _place(self, line: int, text: bytes) -> tuple[str, str]:
        return f"{self.name}:{line}", text.decode(errors="replace") if text.strip(b' \t,;|"') else ""

    def _carefully(self, block: Block, roles: dict[str, int]) -> Rows:
        lines, width = block.lines(), len(self.layout.names)
        rows: list[list[str]] = []
        spans: list[tuple[int, int]] = []
        rejects: list[Reject] = []
        for start, end, cells in self._split(lines):
            if isinstance(cells, list) and not any(map(str.strip, cells[width:])):
                rows.append(cells + [""] * (width - len(cells)))
                spans.append((start, end))
                continue
            where, record = self._place(block.line + start, lines[start])
            if isinstance(cells, UnicodeDecodeError):
                rejects.append(unreadable(where, lines[start], cells))
            else:
                reason = (
                    f"the row has {len(cells)} fields, not {width}"
                    if isinstance(cells, list)
                    else "a quote is misplaced or a field is too long"
                )
                rejects.append(Reject(where, "syntax", reason, record))
        columns = {
            role: pl.Series(self.layout.names[at], [cells[at].strip() or None for cells in rows], pl.String)
            for role, at in roles.items()
        }

        def locate(row: int) -> tuple[str, str]:
            return self._place(block.line + spans[row][0], b"\n".join(lines[slice(*spans[row])]))

        return Rows(columns, locate, rejects, self.layout.separator)

    def _split(self, lines: list[bytes]) -> Iterator[tuple[int, int, list[str] | Exception]]:
        """Each row's lines and its cells. After an error only one line is given up, so a stray quote swallows none."""
        separator, width, start = self.layout.separator, len(self.layout.names), 0

        def decoded(first: int) -> Iterable[str]:
            for at in range(first, len(lines)):
                if at - start > LONGEST_FIELD:
                    return
                yield (
                    lines[at].replace(b"\t", b" ").strip() if separator == " " else lines[at].rstrip(b" ")
                ).decode() + "\n"

        while start < len(lines):
            first, reader = start, csv.reader(decoded(start), delimiter=separator, skipinitialspace=True, strict=True)
            try:
                for cells in reader:
                    end = first + reader.line_num
                    if end - start > 1 and (len(cells) != width or self._swallows_rows(lines[start + 1 : end])):
                        raise csv.Error
                    yield start, end, cells
                    start = end
            except (csv.Error, UnicodeDecodeError) as error:
                yield start, start + 1, error
                start += 1

    def _swallows_rows(self, lines: list[bytes]) -> bool:
        """Whether what looks like one long quoted field is rather whole rows between two stray quotes."""
        separator = self.layout.separator.encode()
        return (
            len(lines) > 1
            and separator != b" "
            and all(line.count(separator) == len(self.layout.names) - 1 for line in lines)
        )


def find_parser(name: str, head: Block, options: ReadOptions) -> JsonLines | Delimited | None:
    """None if there is nothing to read."""
    if b"\0" in head.text[:64]:
        raise InputError("this is not CSV, TSV, JSON Lines, Parquet, Arrow or xlsx, plain or compressed")
    lines = [line.decode(errors="replace") for line in head.lines(HEAD_LINES)]
    if any(re.match(r'\s*\{\s*("|$)', line) for line in lines[:20]):
        return JsonLines(name)
    layout = find_layout(lines, options)
    return Delimited(name, layout) if layout else None
