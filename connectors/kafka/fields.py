"""Whether a topic's first records have the fields that the options expect."""

from collections.abc import Callable, Mapping
from dataclasses import replace as replace_field
from itertools import chain

from graphtide.connectors.reading.options import NODES, UNUSED, ReadOptions
from graphtide.connectors.reading.paths import CHANGE_OP, CHANGE_TIME
from graphtide.connectors.reading.roles import listing, look_up
from graphtide.connectors.reading.rows import Rows
from graphtide.connectors.reading.settling import refuse_if_doubtful
from graphtide.core.errors import InputError

_PATIENCE = 100  # records of a resumed run that may all lack a named field


class FieldCheck:
    def __init__(self, named: Mapping[str, str], options: ReadOptions, note: Callable[[str], None]) -> None:
        self._unseen = {role: name for role, name in named.items() if name != UNUSED}
        self._options, self._note, self._rows_read = options, note, 0

    def check(self, parts: list[Rows], resumed: bool) -> None:
        """Stop at options that do not fit the topic, and say once what is being read."""
        parts = [rows for rows in parts if rows.fields]
        if not parts or (self._rows_read and not self._unseen):
            return
        fields = list(dict.fromkeys(chain.from_iterable(rows.fields for rows in parts)))
        self._unseen = {role: name for role, name in self._unseen.items() if look_up(name, fields) is None}
        count = self._rows_read + sum(len(rows.columns["time"]) for rows in parts)
        if resumed:  # any stretch of a topic may lack an optional field
            self._unseen = {role: name for role, name in self._unseen.items() if role in (*NODES, "time", "graph")}
        if self._unseen and (not resumed or count >= _PATIENCE):
            shown = [name for name in fields if name not in (CHANGE_OP, CHANGE_TIME)]
            raise InputError(
                f"--columns names {listing(list(self._unseen.values()))}, but the records have {listing(shown)}"
            )
        if not self._rows_read:
            refuse_if_doubtful(replace_field(parts[0], fields=()), self._options)
            self._note(_describe(parts[0]))
        self._rows_read = count


def _describe(rows: Rows) -> str:
    names = {role: column.name for role, column in rows.columns.items() if rows.has(role) and role != "rival"}
    words = {CHANGE_OP: "the change event", CHANGE_TIME: "the change event"}
    read = [f"{role} from {words.get(name, repr(name))}" for role, name in names.items() if name and role != "action"]
    read += ["time from the record's timestamp"] * ("time" not in names)
    read += [f"op from {names.get('action')!r} where it says add or remove"] * ("action" in names)
    used = {part for name in names.values() for part in (name, name.split(".")[0])}
    unused = [name for name in dict.fromkeys(rows.fields) if name not in used]
    return f"Reading {', '.join(read)}" + f"; not using {listing(unused)}" * bool(unused) + "."
