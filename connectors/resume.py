"""Finds the checkpoint from which a unit of state goes on, or says why there is none that can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from graphtide.connectors.checkpoints import Checkpoint, DamagedError, Store, sequence_of
from graphtide.core.errors import InputError

START = "start"  # committed before a unit's first checkpoint is written, so that a lost pointer can be told from none
WHOLE = "all"  # the unit that reads every partition
_WAY_OUT = "pass --recover to go on from the newest intact checkpoint (events may repeat), or start a new --group"


@dataclass(frozen=True, slots=True)
class Resumption:
    unit: str
    name: str | None
    checkpoint: Checkpoint | None
    sequence: int  # the next checkpoint comes after this one

    def pointer_to(self, name: str) -> str:
        return f"{self.unit}/{name}"

    def without_checkpoint(self) -> "Resumption":
        """So that its bytes can be freed."""
        return replace(self, checkpoint=None)


def from_store(store: Store, unit: str, recover: bool, note: Callable[[str], None]) -> Resumption:
    """With only files for output, any intact checkpoint will do: the files are cut back to it."""
    names, found = store.names(), store.newest_intact()
    if names and found is None and not recover:
        raise InputError(f"every checkpoint in {store.folder} is damaged: pass --recover to start again without them")
    name, checkpoint = found or (None, None)
    if names and name != names[0]:
        note(f"The checkpoint {names[0]} is damaged: going back to {name or 'the start'}.")
    return Resumption(unit, name, checkpoint, sequence_of(names[0]) if names else 0)


def from_pointer(
    store: Store, unit: str, pointer: str | None, recover: bool, note: Callable[[str], None]
) -> Resumption:
    """What has been committed to Kafka cannot be taken back, so only the checkpoint that it names will do."""
    if pointer is None:
        if store.names() and not recover:
            raise InputError(
                f"{store.folder} holds checkpoints, but the group's offsets no longer name one (they expired or were"
                f" reset): {_WAY_OUT}"
            )
        return from_store(store, unit, recover, note)
    owner, _, name = pointer.partition("/")
    if owner != unit:
        was = "without" if owner == WHOLE else "with"
        raise InputError(f"the stored state was built {was} --scale-out: go back to that, or start a new --group")
    if name == START:
        return Resumption(unit, None, None, 0)
    try:
        return Resumption(unit, name, store.read(name), sequence_of(name))
    except DamagedError as error:
        if not recover:
            raise InputError(f"{error}: give every worker the same --state, {_WAY_OUT}") from None
        # A later checkpoint was never committed, so going on from it would skip its events.
        earlier, checkpoint = store.newest_intact(before=name[:12]) or (None, None)
        note(f"Going back to {earlier or 'an empty state'}, since {error}.")
        return Resumption(unit, earlier, checkpoint, sequence_of(name))
