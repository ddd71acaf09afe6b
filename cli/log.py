"""What a long run tells its operator on standard error: timestamped lines, as text or JSON, that name no node."""

import json
import sys
import time
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from graphtide.stream.batch import Reject

if TYPE_CHECKING:
    from graphtide.stream.outcome import Outcome

REJECTS_A_MINUTE = 10


class Log:
    """Stands in for the Terminal when the reader is a log collector."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._totals = Counter(accepted=0, late=0, rejected=0, windows=0, events=0)
        self._minute_began, self._aside = time.monotonic(), 0

    def note(self, text: str, level: str = "info", **fields: object) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        if self._as_json:
            line = json.dumps({"time": now, "level": level, "message": text, **fields})
        else:
            line = f"{now} {level} {' '.join(text.splitlines())}"
        print(line, file=sys.stderr, flush=True)

    def read(self, accepted: int, late: int, rejects: Sequence[Reject], done: float | None = None) -> None:
        self._totals.update(accepted=accepted, late=late, rejected=len(rejects))
        self.set_aside(rejects)

    def set_aside(self, rows: Sequence[Reject]) -> None:
        if time.monotonic() - self._minute_began > 60:
            self._end_minute()
        for row in rows[: max(REJECTS_A_MINUTE - self._aside, 0)]:
            self.note(f"{row.where}: {row.reason}", "warning", where=row.where, kind=row.kind)
        self._aside += len(rows)

    def closed(self, outcome: "Outcome") -> None:
        self._totals.update(windows=1, events=len(outcome.events))

    def summary(self) -> None:
        self._end_minute()
        self.note(", ".join(f"{count:,} {name}" for name, count in self._totals.items()), "info", **self._totals)

    def _end_minute(self) -> None:
        if (unlisted := self._aside - REJECTS_A_MINUTE) > 0:
            self.note(f"{unlisted:,} more records were set aside: see the dead letters", "warning")
        self._minute_began, self._aside = time.monotonic(), 0
