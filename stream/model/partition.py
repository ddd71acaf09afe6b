"""The communities while one window is being weighed."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Ints, Nodes
from graphtide.core.boundaries.evidence import Evidence
from graphtide.core.boundaries.regions import Regions, measure
from graphtide.core.changes.history import near
from graphtide.core.compiled import tight
from graphtide.core.graph import NOWHERE, per_node
from graphtide.stream.model.memory import Memory


class Change(NamedTuple):
    """Nodes whose structure is surely not what it was `span` windows ago."""

    nodes: Nodes
    span: int


class Partition:
    """A label for each node, and for each label how many windows its structure has lasted.

    The remembered graph and the regions' figures are worked out when they are asked for, and kept until a change
    outdates them. Unless `whole_graph`, that graph holds only the members' rows and their close neighbours'.
    """

    def __init__(self, memory: Memory, lasted: Ints, whole_graph: bool) -> None:
        self.memory, self.whole_graph = memory, whole_graph
        self.labels: Nodes = memory.nodes.home.copy()
        self.anchors: Nodes = self.labels.copy()
        self.lasted: Ints = np.minimum(lasted + 1, memory.length)
        _cap_by_members(self.lasted, self.labels, memory.nodes.reach, np.zeros(lasted.size + 1, np.int32))
        self.established = lasted.size  # labels below this stood before the window
        self.asleep: Bools = np.zeros(lasted.size, np.bool_)  # those that are silent, but for no longer than is usual
        self.changes: list[Change] = []
        self.restored = False  # whether an earlier phase's structure was put back
        self.upheaval = False  # whether many communities changed at once
        self._watched: Bools | None = None
        self._evidence: Evidence | None = None
        self._regions: Regions | None = None

    @property
    def count(self) -> int:
        return self.lasted.size

    @property
    def spans(self) -> Nodes:
        """The windows that speak for each node, or 0 if it is not looked at."""
        reach = self.memory.nodes.reach
        if self.whole_graph:
            return reach
        if self._watched is None:
            self._watched = near(self.memory.history, self.labels, reach)
        return reach * self._watched  # type: ignore[no-any-return]

    @property
    def evidence(self) -> Evidence:
        if self._evidence is None:
            self._evidence = self.memory.recall(self.spans)
        return self._evidence

    @property
    def regions(self) -> Regions:
        if self._regions is None:
            self._regions = measure(self.evidence, self.labels, self.count)
        return self._regions

    def moved(self) -> None:
        self._regions = None

    def look_again(self) -> None:
        """Find the members' close neighbours anew."""
        if not self.whole_graph:
            self._watched = self._evidence = self._regions = None

    def shorten(self, spans: Nodes) -> None:
        """Forget, for each node, the windows beyond its span. A span of 0 changes nothing."""
        if _shorten(self.memory.nodes.reach, spans):
            self._evidence = self._regions = None

    def forget(self, labels: Ints, spans: Ints) -> None:
        """Cut the memory of whole communities back to a change."""
        if labels.size:
            self.lasted[labels] = np.minimum(self.lasted[labels], spans)
            self.shorten(per_node(self.lasted.astype(np.int32), self.labels, 0))

    def assign(self, nodes: Nodes | Bools, labels: Nodes | Ints | int) -> None:
        self.labels[nodes] = self.anchors[nodes] = labels
        self._regions = None

    def found(self, groups: Nodes, chosen: Bools, lasted: Ints) -> None:
        """Make a new community of each chosen group of nodes, with a memory no longer than its `lasted`."""
        new_label = np.where(chosen, self.count + chosen.cumsum() - 1, NOWHERE)
        self.lasted = np.append(self.lasted, lasted[chosen])
        self.asleep = np.append(self.asleep, ~chosen[chosen])
        joining = per_node(chosen, groups, False)
        self.assign(joining, new_label[groups[joining]])
        self.forget(new_label[chosen], lasted[chosen])

    def absorb(self, heirs: Ints, absorbed: Ints) -> None:
        heir = np.arange(self.count, dtype=np.int32)
        heir[absorbed] = heirs
        self.asleep[heirs] = False
        self.labels, self.anchors = (per_node(heir, labels, NOWHERE) for labels in (self.labels, self.anchors))
        self._regions = None

    def release(self, gone: Bools) -> None:
        """Leave the members of the marked labels in no community."""
        if np.count_nonzero(gone):
            self.anchors[per_node(gone, self.anchors, False)] = NOWHERE
            self.assign(per_node(gone, self.labels, False), NOWHERE)

    def note_changes(self, groups: Nodes, chosen: Bools, spans: Ints) -> None:
        for label in np.flatnonzero(chosen):
            self.changes.append(Change(np.flatnonzero(groups == label).astype(np.int32), int(spans[label])))

    def close(self) -> None:
        """Drop the labels that have no members, and give newcomers no longer a memory than their community's."""
        regions, reach = self.regions, self.memory.nodes.reach
        np.minimum(reach, per_node(self.lasted.astype(np.int32), self.labels, self.memory.length), out=reach)
        if np.count_nonzero(regions.size) < self.count:
            used = regions.size > 0
            self.labels = per_node((used.cumsum() - 1).astype(np.int32), self.labels, NOWHERE)
            self.lasted, self.asleep, self._regions = self.lasted[used], self.asleep[used], regions.only(used)


@tight
def _cap_by_members(lasted: Ints, labels: Nodes, reach: Nodes, longest: Nodes) -> None:
    """No structure has lasted for longer than one of its members remembers."""
    for node in range(labels.size):
        if reach[node] > longest[labels[node]]:
            longest[labels[node]] = reach[node]
    for label in range(lasted.size):
        lasted[label] = min(lasted[label], longest[label])


@tight
def _shorten(reach: Nodes, spans: Nodes) -> bool:
    changed = False
    for node in range(reach.size):
        if 0 < spans[node] < reach[node]:
            reach[node], changed = spans[node], True
    return changed
