"""The seeds of a run, which follow edits to the seed file and the config file."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

from graphtide.cli import options
from graphtide.core.errors import InputError
from graphtide.stream.plan import as_seeds
from graphtide.stream.settings import Seed

_LOOK_SECONDS = 1.0


class Seeds:
    def __init__(self, given: argparse.Namespace, note: Callable[[str], None]) -> None:
        self._given, self._note = given, note
        self.current = self._read()
        self._candidate: tuple[Seed, ...] | str = self.current
        self._complaint = ""
        self._looked = time.monotonic()

    def changed(self) -> bool:
        """An edit counts once two looks in a row agree, so that a half-written file drops no seed."""
        if time.monotonic() - self._looked < _LOOK_SECONDS:
            return False
        self._looked, previous = time.monotonic(), self._candidate
        try:
            self._candidate = self._read()
        except InputError as error:
            self._candidate = str(error)
        if self._candidate != previous or self._candidate in (self.current, self._complaint):
            return False
        if isinstance(self._candidate, str):
            self._complaint = self._candidate
            self._note(f"The seeds stay as they were: {self._complaint}")
            return False
        self.current, self._complaint = self._candidate, ""
        self._note(f"The seeds have changed: now following {len(self.current):,}.")
        return True

    def _read(self) -> tuple[Seed, ...]:
        arguments = options.complete(self._given, self._given.parser)
        nodes = list(arguments.seed or [])
        if arguments.seed_file:
            try:
                lines = Path(arguments.seed_file).read_text(encoding="utf-8-sig").split("\n")
            except (OSError, UnicodeError) as error:
                reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
                raise InputError(f"cannot read the seed file {arguments.seed_file}: {reason}") from None
            nodes += filter(None, map(str.strip, lines))
        sets = [seed for name, members in arguments.seed_set or [] for seed in as_seeds({name: members})]
        seeds = as_seeds([*nodes, *sets])
        if len({seed.name for seed in seeds}) < len(seeds):
            raise InputError("two seeds have the same name")
        if arguments.only_seeds and not seeds:
            raise InputError("--only-seeds needs at least one seed")
        return seeds
