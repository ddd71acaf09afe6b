"""Text in blocks of whole lines."""

import codecs
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from graphtide.core.errors import InputError

LONGEST_LINE = 16 << 20
LONGEST_FIELD = 100  # lines, for a quoted field


@dataclass(frozen=True, slots=True)
class Block:
    text: bytes  # UTF-8, every line ending in \n
    line: int  # the number of its first line, counted from 1
    count: int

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


def may_hold_comments(text: bytes) -> bool:
    if b"#" in text or b"%" in text:
        return True
    if b"/" not in text:
        return False
    slashes = np.frombuffer(text, np.uint8) == ord("/")  # a search for two bytes is slow where dates have many of one
    return bool((slashes[1:] & slashes[:-1]).any())
