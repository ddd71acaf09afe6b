"""Blocks of JSON Lines or of a delimited table, as rows."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial

import numpy as np
import polars as pl

from graphtide.connectors.files.blocks import LONGEST_FIELD, Block, may_hold_comments
from graphtide.connectors.files.layout import HEAD_LINES, Layout, find_layout, is_comment
from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.reading.roles import TIME_ROLES
from graphtide.connectors.reading.rows import Rows
from graphtide.connectors.records import json_rows, unreadable
from graphtide.core.errors import InputError
from graphtide.stream.batch import Reject

_SURPLUS = ("surplus1", "surplus2", "surplus3")  # columns that catch the fields a row should not have


class JsonLines:
    note, kinds = "", None

    def __init__(self, name: str) -> None:
        self.name = name

    def rows(self, block: Block, options: ReadOptions, only_times: bool = False) -> Rows:
        from graphtide.connectors.uniform import read_uniform  # it needs numba, for which a table should not wait

        text = cache(block.lines)

        def locate(row: int) -> tuple[str, str]:
            return f"{self.name}:{block.line + row}", text()[row].strip().decode()

        if uniform := read_uniform(block.text, np.array([0]), np.array([len(block.text)]), options, lambda _: locate):
            return uniform.rows
        lines = block.lines()
        if may_hold_comments(block.text):
            lines = [b"" if line.startswith((b"#", b"%", b"//")) else line for line in lines]
        return json_rows(lines, lambda at: f"{self.name}:{block.line + at}", options, only_times).rows


class Delimited:
    """polars reads a block whose every line is a row. The csv module reads the others, to say which line is wrong."""

    def __init__(self, name: str, layout: Layout) -> None:
        self.name, self.layout, self.note, self.kinds = name, layout, layout.note, layout.kinds

    def rows(self, block: Block, options: ReadOptions, only_times: bool = False) -> Rows:
        roles = {role: at for role, at in self.layout.roles.items() if role in TIME_ROLES or not only_times}
        block = self._without_preamble(block)
        return self._quickly(block, roles, options) or self._carefully(block, roles)

    def _without_preamble(self, block: Block) -> Block:
        skipped = min(max(self.layout.skip - block.line + 1, 0), block.count)
        text = block.text.split(b"\n", skipped)[-1] if skipped else block.text
        if may_hold_comments(text):
            text = re.sub(rb"\n *(?:[#%]|//).*", self._unless_comment, b"\n" + text)[1:]
        return Block(text, block.line + skipped, block.count - skipped)

    def _unless_comment(self, match: re.Match[bytes]) -> bytes:
        line, separator = match[0][1:].decode(errors="replace"), self.layout.separator
        fields = len(line.split(separator.strip() or None))
        width = len(self.layout.names)
        if self.layout.directives and line.startswith("#"):
            return b"\n"
        return b"\n" if is_comment(line, min(fields, width) if separator != " " else fields, width) else match[0]

    def _quickly(self, block: Block, roles: dict[str, int], options: ReadOptions) -> Rows | None:
        text, separator = block.text, self.layout.separator
        spaced = b" " in text
        if separator == " " and (b"\t" in text or b"  " in text or b"\n " in text or text.startswith(b" ")):
            text = b"".join(b" ".join(line.split()) + b"\n" for line in block.lines()) if b'"' not in text else b""
        elif separator != " " and spaced and b'"' in text and f'{separator} "'.encode() in text:
            return None
        frame = self._parse(text, roles, options)
        if frame is None or frame.height != block.count:
            return None
        lines, rejects, rows = cache(block.lines), [], np.arange(block.count)
        if _SURPLUS[0] in frame:
            ragged = frame.select(
                pl.any_horizontal(pl.col(_SURPLUS).str.strip_chars() != "").fill_null(False)
            ).to_series()
            rejects = [self._too_wide(block.line + row, lines()[row]) for row in ragged.arg_true()]
            frame, rows = frame.filter(~ragged), rows[~ragged.to_numpy()]
        columns = {role: frame[str(at)].alias(self.layout.names[at]) for role, at in roles.items()}
        if spaced and "graph" in columns:
            columns["graph"] = columns["graph"].str.strip_chars()
        padded = (spaced and (separator != " " or b'"' in text)) or (separator != "\t" and b"\t" in text)
        return Rows(
            columns,
            lambda row: self._place(block.line + rows[row], lines()[rows[row]]),
            rejects,
            separator,
            tidy=not padded and text.isascii(),
        )

    def _parse(self, text: bytes, roles: dict[str, int], options: ReadOptions) -> pl.DataFrame | None:
        """With numbers as numbers if they all are, else as text."""
        separator = self.layout.separator
        texts = {str(at): pl.String for at in range(len(self.layout.names))}
        numbers: dict[str, type[pl.DataType]] = {str(roles["time"]): pl.Int64} if "time" in roles else {}
        if "weight" in roles and separator != ";" and options.decimal != "comma":
            numbers[str(roles["weight"])] = pl.Float64
        # Only a read of every column notices a row that has too many.
        read = partial(pl.read_csv, separator=separator, columns=None if "source" in roles else sorted(roles.values()))
        if "%" not in (options.time_format or ""):
            with suppress(pl.exceptions.PolarsError, OSError):  # OSError: the first name looks like a compressed file
                return read(text, has_header=False, schema={**texts, **numbers})
        texts |= {} if self.layout.open_ended else dict.fromkeys(_SURPLUS, pl.String)
        with suppress(pl.exceptions.PolarsError):
            return read(separator.join(texts).encode() + b"\n" + text, schema=texts, truncate_ragged_lines=True)
        return None

    def _place(self, line: int, text: bytes) -> tuple[str, str]:
        return f"{self.name}:{line}", text.decode(errors="replace") if text.strip(b' \t,;|"') else ""

    def _too_wide(self, line: int, text: bytes) -> Reject:
        where, record = self._place(line, text)
        return Reject(where, "syntax", f"the row has more than {len(self.layout.names)} fields", record)

    def _carefully(self, block: Block, roles: dict[str, int]) -> Rows:
        lines, width = block.lines(), len(self.layout.names)
        rows: list[tuple[str, ...]] = []  # which, unlike lists, the garbage collector soon leaves alone
        spans: list[tuple[int, int]] = []
        rejects: list[Reject] = []
        for start, end, cells in self._split(lines):
            if isinstance(cells, list) and (self.layout.open_ended or not any(map(str.strip, cells[width:]))):
                rows.append((*cells, *[""] * (width - len(cells))))
                spans.append((start, end))
            elif isinstance(cells, list):
                rejects.append(self._too_wide(block.line + start, lines[start]))
            else:
                where, record = self._place(block.line + start, lines[start])
                misquoted = Reject(where, "syntax", "a quote is misplaced, or a field is too long", record)
                rejects.append(unreadable(where, lines[start], cells) if isinstance(cells, UnicodeError) else misquoted)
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
    if head.text.count(b"\0", 0, 512) > 2:
        raise InputError("this is not CSV, TSV, JSON Lines, Parquet, Arrow or xlsx, plain or compressed")
    lines = [line.decode(errors="replace") for line in head.lines(HEAD_LINES)]
    if any(re.match(r'\s*\{\s*("|$)', line) for line in lines[:20]):
        return JsonLines(name)
    layout = find_layout(lines, options)
    return Delimited(name, layout) if layout else None
