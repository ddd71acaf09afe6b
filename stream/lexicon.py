"""An exact dictionary from strings to consecutive codes, which reads polars' own memory.

Casting to a categorical would do the same, but was the largest single cost of every stream.

polars keeps strings as Arrow's views: 16 bytes, of which the first 4 are the length. Up to 12 bytes of text follow in
place, padded with zeros. Of a longer text there follow 4 bytes, the number of the buffer that has it, and its offset.
"""

import secrets
from collections.abc import Iterator
from typing import NamedTuple

import nanoarrow
import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphtide.core.arrays import Ints, Nodes
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.graph import NOWHERE
from graphtide.core.memory import AHEAD, prefetch, word_at

VIEW, WORD, INLINE = 16, 8, 12  # bytes
LOW_HALF = 0xFFFFFFFF
SLOTS_PER_ENTRY = 4  # at least, so that nearly every search ends at the first
# An entry is its code, its hash, the head of its view, and the words of its text. Offset 0 is no entry.
CODE, HASH, HEAD, TEXT = range(4)
_SECRET = secrets.randbits(63) | 1  # so that names cannot be chosen to collide; no code depends on it


class _Strings(NamedTuple):
    """One chunk of a column, as addresses."""

    views: int
    length: int
    buffers: Ints


class _Table(NamedTuple):
    slots: NDArray[np.uint32]  # offsets of entries; a power of two of them
    words: Ints
    used: Ints  # entries, words
    secret: int


class Lexicon:
    def __init__(self) -> None:
        self._table = _Table(np.zeros(512, np.uint32), np.empty(512, np.int64), np.array([0, 1]), _SECRET)

    def __len__(self) -> int:
        return self._table.used.item(0)

    def learn(self, column: pl.Series) -> tuple[Nodes, Nodes]:
        """The code of each string, and the rows that brought new ones. Those get the next codes, in order."""
        known, codes, firsts = len(self), np.empty(len(column), np.int32), np.empty(len(column), np.int32)
        for start, strings in _chunks(column):
            row, some = 0, codes[start : start + strings.length]
            _hash_all(strings, self._table.secret, some)
            while (row := _learn(self._table, strings, row, start, known, some, firsts)) < strings.length:
                self._grow()
        return codes, firsts[: len(self) - known]

    def find(self, column: pl.Series) -> Nodes:
        """The code of each string, or NOWHERE."""
        codes = np.empty(len(column), np.int32)
        for start, strings in _chunks(column):
            _find(self._table, strings, codes[start:])
        return codes

    def _grow(self) -> None:
        old = self._table
        if SLOTS_PER_ENTRY * len(self) < old.slots.size:
            self._table = old._replace(words=np.concatenate((old.words, np.empty_like(old.words))))
        else:
            self._table = old._replace(slots=np.zeros(2 * old.slots.size, np.uint32))
            _reseat(old.slots, self._table)


def longest(column: pl.Series) -> int:
    """The most bytes in one string, or INLINE if that is more."""
    with_text = (strings for _, strings in _chunks(column) if strings.buffers.size > 1)  # the last has their sizes
    return max([INLINE, *(_longest(strings.views, strings.length) for strings in with_text)])


def _chunks(column: pl.Series) -> Iterator[tuple[int, _Strings]]:
    """Each chunk with its first row. Its addresses hold until the next is asked for."""
    if column.dtype != pl.String:
        raise TypeError(f"a column of strings is needed, not of {column.dtype}")
    start = 0
    for chunk in nanoarrow.c_array_stream(column):
        _, views, *buffers = chunk.buffers
        yield start, _Strings(views + VIEW * chunk.offset, chunk.length, np.array(buffers, np.int64))
        start += chunk.length


@inline_kernel
def _spelling(strings: _Strings, row: int) -> tuple[int, int, int]:
    """The head of a row's view, and the addresses of the first and the last word of its text. These may overlap."""
    view = strings.views + VIEW * row
    head = word_at(view)
    if head & LOW_HALF <= INLINE:
        return head, view + WORD, view + WORD
    place = word_at(view + WORD)
    first = strings.buffers[place & LOW_HALF] + (place >> 32 & LOW_HALF)
    return head, first, first + (head & LOW_HALF) - WORD


@inline_kernel
def _stir(state: int, word: int, secret: int) -> int:
    state = (state ^ word) * secret
    return (state ^ state >> 32 & LOW_HALF) * secret


@inline_kernel
def _hash(head: int, first: int, last: int, secret: int) -> int:
    state = _stir(secret, head, secret)
    while first < last:
        state = _stir(state, word_at(first), secret)
        first += WORD
    return _stir(state, word_at(last), secret) >> 32 & LOW_HALF


@inline_kernel
def _is_entry(words: Ints, entry: int, head: int, first: int, last: int) -> bool:
    if words[entry + HEAD] != head:
        return False
    entry += TEXT
    while first < last:
        if words[entry] != word_at(first):
            return False
        entry, first = entry + 1, first + WORD
    return words[entry] == word_at(last)  # type: ignore[no-any-return]


@inline_kernel
def _slot(table: _Table, hashed: int, head: int, first: int, last: int) -> int:
    """The slot that has a string, or the free one in which it belongs."""
    mask = table.slots.size - 1
    slot = hashed & mask
    while table.slots[slot] and not _is_entry(table.words, table.slots[slot] + 0, head, first, last):
        slot = slot + 1 & mask
    return slot


@no_alloc_kernel
def _hash_all(strings: _Strings, secret: int, hashes: Nodes) -> None:
    for row in range(strings.length):
        head, first, last = _spelling(strings, row)
        hashes[row] = _hash(head, first, last, secret)


@no_alloc_kernel
def _learn(table: _Table, strings: _Strings, resume: int, start: int, known: int, codes: Nodes, firsts: Nodes) -> int:
    """Replace hashes by codes. Returns the row at which it stopped, which is short of the end if the table is full."""
    slots, words, used, _ = table
    for row in range(resume, strings.length):
        prefetch(slots, codes[min(row + 2 * AHEAD, codes.size - 1)] & slots.size - 1)
        prefetch(words, slots[codes[min(row + AHEAD, codes.size - 1)] & slots.size - 1] + HEAD)
        (head, first, last), hashed = _spelling(strings, row), codes[row] & LOW_HALF
        slot = _slot(table, hashed, head, first, last)
        if not slots[slot]:
            code, entry, length = used[0], used[1], (last - first + WORD - 1) // WORD + 1
            if SLOTS_PER_ENTRY * code >= slots.size or entry + TEXT + length > words.size:
                return row
            words[entry + CODE], words[entry + HASH], words[entry + HEAD] = code, hashed, head
            for word in range(length):
                words[entry + TEXT + word] = word_at(min(first + WORD * word, last))
            slots[slot], firsts[code - known] = entry, start + row
            used[0], used[1] = code + 1, entry + TEXT + length
        codes[row] = words[slots[slot] + CODE]
    return strings.length


@no_alloc_kernel
def _find(table: _Table, strings: _Strings, codes: Nodes) -> None:
    for row in range(strings.length):
        head, first, last = _spelling(strings, row)
        entry = table.slots[_slot(table, _hash(head, first, last, table.secret), head, first, last)]
        codes[row] = table.words[entry + CODE] if entry else NOWHERE


@no_alloc_kernel
def _reseat(old_slots: NDArray[np.uint32], table: _Table) -> None:
    mask = table.slots.size - 1
    for entry in old_slots:
        if entry:
            slot = table.words[entry + HASH] & mask
            while table.slots[slot]:
                slot = slot + 1 & mask
            table.slots[slot] = entry


@no_alloc_kernel
def _longest(views: int, length: int) -> int:
    most = 0
    for row in range(length):
        most = max(most, word_at(views + VIEW * row) & LOW_HALF)
    return most
