"""Dead letters: each record that was set aside, byte for byte, with its place and the reason."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import msgspec

from graphtide.stream.batch import Reject

if TYPE_CHECKING:
    from graphtide.connectors.storage import Folder

MESSAGE_BYTES = 900_000  # of a letter on a topic; a broker takes 1 MiB by default
PART_BYTES = 600_000  # of a record that is larger, so that each part fits as base64
KEPT_BYTES = 256 << 20  # of the letters beside a unit's state
FILE_BYTES = 1 << 20  # such a file is rewritten until it has this size, since an object store cannot append

_ENCODER = msgspec.json.Encoder()


class Letter(msgspec.Struct, omit_defaults=True, gc=False):
    where: str
    kind: str
    reason: str
    record: str  # empty if the bytes are in `record_base64`
    graph: str = ""
    record_base64: bytes = b""
    part: int = 0  # from 1, of a record that needs several letters
    parts: int = 0


def encode_letters(rows: Iterable[Reject], *, for_topic: bool) -> Iterator[bytes]:
    """Rows that cannot be told apart in their record get one letter between them."""
    last = None
    for row in rows:
        if last and row.record is last.record and row.where == last.where:
            continue
        last = row
        try:
            letter = _ENCODER.encode(Letter(row.where, row.kind, row.reason, row.record, row.graph))
            if not for_topic or len(letter) <= MESSAGE_BYTES:
                yield letter
                continue
        except UnicodeEncodeError:
            pass
        yield from _binary_letters(row, for_topic)


def _binary_letters(row: Reject, for_topic: bool) -> Iterator[bytes]:
    try:
        record = row.record.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        record = row.record.encode(errors="surrogatepass")
    where, reason = (text.encode(errors="backslashreplace").decode() for text in (row.where, row.reason))
    size = PART_BYTES if for_topic else len(record) + 1
    pieces = [record[start : start + size] for start in range(0, len(record) or 1, size)]
    for part, piece in enumerate(pieces, 1):
        numbering = (part, len(pieces)) if len(pieces) > 1 else (0, 0)
        yield _ENCODER.encode(Letter(where, row.kind, reason, "", row.graph, piece, *numbering))


class LetterFolder:
    """Keeps the newest KEPT_BYTES of letters as numbered files of JSON lines.

    `final` is the last file and its length as of the checkpoint. What came after it will be written again.
    """

    def __init__(self, folder: "Folder", final: tuple[str, int] | None) -> None:
        self.folder, self._final = folder, final
        self._name: str | None = None  # of the file being filled; never a predecessor's, which may still be writing
        self._content, self._written = bytearray(), 0
        self._sizes = dict(sorted((name, size) for name, size in folder.sizes().items() if name.endswith(".jsonl")))
        last, length = final or ("", 0)
        for name, size in list(self._sizes.items()):
            if name > last:
                folder.remove(name)
                del self._sizes[name]
            elif name == last and size > length:
                folder.write(name, folder.read(name)[:length], what="dead letters")
                self._sizes[name] = length

    @property
    def waiting_bytes(self) -> int:
        return len(self._content) - self._written

    def write(self, lines: bytes) -> None:
        self._content += lines

    def sync(self, sequence: int) -> tuple[str, int] | None:
        """Write what was added, for the checkpoint with this number. Returns the new `final`."""
        if not self.waiting_bytes:
            return self._final
        from graphtide.connectors.checkpoints import new_name

        name = self._name = self._name or new_name(sequence, "jsonl")
        self.folder.make()
        self.folder.write(name, bytes(self._content), what="dead letters")
        self._written = self._sizes[name] = len(self._content)
        self._final = name, self._written
        if self._written >= FILE_BYTES:
            self._name, self._content, self._written = None, bytearray(), 0
        return self._final

    def prune(self) -> int:
        """Remove the oldest files that do not fit, and return their size."""
        total = kept = sum(self._sizes.values())
        for name in list(self._sizes)[:-1]:
            if kept <= KEPT_BYTES:
                break
            self.folder.remove(name)
            kept -= self._sizes.pop(name)
        return total - kept
