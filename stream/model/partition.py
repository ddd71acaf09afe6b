"""The communities while one window is being weighed."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints, Nodes
from graphtide.core.boundaries.evidence import Evidence
from graphtide.core.boundaries.regions import Regions, measure
from graphtide.core.graph import NOWHERE
from graphtide.stream.model.memory import Memory


class Change(NamedTuple):
    """Nodes whose structure is surely not what it was `span` windows ago."""

    nodes: Nodes
    span: int


class Partition:
    """A label for each node, and for each label how many windows its structure has lasted.

    The remembered graph and the regions' figures are worked out when they are asked for, and kept until a change
    outdates them.
    """

    def __init__(self, memory: Memory, lasted: Ints) -> None:
        self.memory = memory
        self.labels: Nodes = memory.nodes.home.copy()
        self.anchors: Nodes = self.labels.copy()
        longest = np.zeros(lasted.size + 1, np.int32)
        np.maximum.at(longest, self.labels, memory.nodes.reach)
        self.lasted = np.minimum(np.minimum(lasted + 1, longest[:-1]), memory.length)
        self.changes: list[Change] = []
        self.restored = False  # whether an earlier phase's structure was put back
        self._evidence: Evidence | None = None
        self._regions: Regions | None = None

    @property
    def count(self) -> int:
        return self.lasted.size

    @property
    def evidence(self) -> Evidence:
        if self._evidence is None:
            self._evidence = self.memory.recall(self.memory.nodes.reach)
        return self._evidence

    @property
    def regions(self) -> Regions:
        if self._regions is None:
            self._regions = measure(self.evidence, self.labels, self.count)
        return self._regions

    def spread(self, values: Ints | Bools | Floats, elsewhere: float = 0) -> np.ndarray:
        """Each node's entry of a per-label array."""
        return np.append(values, values.dtype.type(elsewhere))[self.labels]

    def moved(self) -> None:
        self._regions = None

    def shorten(self, spans: Nodes | Ints) -> None:
        """Forget, for each node, the windows beyond its span."""
        reach = self.memory.nodes.reach
        if (spans < reach).any():
            np.minimum(reach, spans, out=reach, casting="unsafe")
            self._evidence = self._regions = None

    def forget(self, labels: Ints, spans: Ints) -> None:
        """Cut the memory of whole communities back to a change."""
        if labels.size:
            self.lasted[labels] = np.minimum(self.lasted[labels], spans)
            self.shorten(self.spread(self.lasted, self.memory.length))

    def assign(self, nodes: Nodes | Bools, labels: Nodes | int) -> None:
        self.labels[nodes] = self.anchors[nodes] = labels
        self._regions = None

    def open(self, lasted: Ints) -> Ints:
        """New labels, one for each entry."""
        self.lasted = np.append(self.lasted, lasted)
        self._regions = None
        return np.arange(self.count - lasted.size, self.count)

    def release(self, gone: Bools) -> None:
        """Leave the members of the marked labels in no community."""
        if gone.any():
            self.anchors[np.append(gone, False)[self.anchors]] = NOWHERE
            self.assign(self.spread(gone), NOWHERE)

    def note_changes(self, labels: Nodes, chosen: Ints, spans: Ints) -> None:
        self.changes += [
            Change(np.flatnonzero(labels == label).astype(np.int32), int(span))
            for label, span in zip(chosen, spans, strict=True)
        ]

    def close(self) -> None:
        """Drop the labels that have no members, and give newcomers no longer a memory than their community's."""
        regions, reach = self.regions, self.memory.nodes.reach
        np.minimum(reach, self.spread(self.lasted, self.memory.length), out=reach, casting="unsafe")
        if not (used := regions.size > 0).all():
            new_label = np.append(np.where(used, used.cumsum() - 1, NOWHERE), NOWHERE).astype(np.int32)
            self.labels, self.lasted = new_label[self.labels], self.lasted[used]
            self._regions = Regions(*(column[used] for column in regions[:-1]), regions.inside)  # type: ignore[call-arg]
