"""A pipe is either a file on its way, which can be sorted, or a live stream, which must not be kept waiting."""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from queue import Empty, Queue
from threading import Thread

from graphtide.connectors.files.formats import BLOCK_BYTES, is_plain_lines

PAUSE = 0.5  # seconds of silence after which a waiting reader is woken
GRACE = 2.0  # seconds that any pipe has to end in
FILE_RATE = 2 << 20  # bytes a second; a file that is being copied or unpacked comes faster
LONGEST_WAIT = 30.0  # seconds, and
LARGEST_FILE = 8 << 30  # bytes, after which even a fast pipe is taken to be endless


class Pipe:
    def __init__(self, descriptor: int) -> None:
        self._queue: Queue[bytes | OSError] = Queue(maxsize=64)
        self.ended = False
        Thread(target=self._fill, args=(descriptor,), daemon=True).start()

    def _fill(self, descriptor: int) -> None:
        try:
            for piece in iter(partial(os.read, descriptor, 1 << 16), b""):
                self._queue.put(piece)
            self._queue.put(b"")
        except OSError as error:
            self._queue.put(error)

    def pieces(self) -> Iterator[bytes]:
        """Whatever has arrived, or nothing after a pause."""
        while not self.ended:
            arrived = []
            try:
                for taken in range(BLOCK_BYTES >> 16):
                    piece = self._queue.get(block=not taken, timeout=PAUSE)
                    if isinstance(piece, OSError):
                        raise piece
                    arrived.append(piece)
                    self.ended = not piece
            except Empty:
                pass
            yield b"".join(arrived)

    def spool(self, path: Path, to_the_end: bool) -> None:
        """Save what arrives until the pipe ends, or proves to be live."""
        with path.open("ab") as file:
            began = last = None
            for piece in self.pieces():
                now = time.monotonic()
                if piece:
                    to_the_end |= not file.tell() and not is_plain_lines(piece)
                    began, last = began or now, now
                    file.write(piece)
                if to_the_end or began is None or last is None:
                    continue
                slow = now - last > GRACE or file.tell() < (now - began - GRACE) * FILE_RATE
                if slow or now - began > LONGEST_WAIT or file.tell() > LARGEST_FILE:
                    return
