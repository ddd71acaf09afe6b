"""The questions that a `Result` and a `Tracker` both answer."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import networkx as nx

    from graphtide.connectors.answers import shapes
    from graphtide.connectors.answers.questions import Answers, Order
    from graphtide.stream.events import Event


class Asking(ABC):
    """The answers are those of the API, as of the last closed window. `graph` is needed if there are several."""

    @abstractmethod
    def _answers(self, graph: str | None) -> "Answers": ...

    def summary(self, graph: str | None = None) -> "shapes.Graph":
        """The graph in numbers."""
        return self._answers(graph).graph()

    def list_communities(self, kind: "shapes.Kind" = "community", graph: str | None = None) -> "list[shapes.Summary]":
        """The communities, largest first, or with `kind` the rings or the seeds' communities."""
        return self._answers(graph).communities(kind)

    def community(self, id: str, graph: str | None = None) -> "shapes.Community":
        """`c7`, `ring:r3` or `seed:alice`: its members and when each joined, its lineage, ties and neighbours."""
        return self._answers(graph).community(id)

    def node(self, name: object, graph: str | None = None) -> "shapes.Node":
        """Where a node is and has been, and its ties."""
        return self._answers(graph).node(str(name))

    def phases(self, graph: str | None = None) -> "list[shapes.Phase]":
        """Oldest first."""
        return self._answers(graph).phases()

    def list_events(self, types: str = "", order: "Order" = "time", graph: str | None = None) -> "list[shapes.Entry]":
        """Recent events, newest first or by score. `types` lists types or their beginnings, as in `ring,phase`."""
        return self._answers(graph).events(types, order).items

    def case(self, event: "Event | str", graph: str | None = None) -> "shapes.Case":
        """Everyone whom an event concerns, before and after it. Give the event or its id."""
        return self._answers(graph).case(event) if isinstance(event, str) else self._answers(event.graph).case(event.id)

    def lineage(self, graph: str | None = None) -> "nx.MultiDiGraph":
        """An edge leads from a community to each part that split from it, and to the one into which it merged."""
        import networkx as nx

        answers, lineage = self._answers(graph), nx.MultiDiGraph()
        for kind, community, other, time, _, event in answers.view.journal.milestones:
            lineage.add_node(community)
            if kind in ("birth", "split"):
                lineage.nodes[community]["born_at"] = time.isoformat()
            elif kind == "resurgence":
                lineage.nodes[community].pop("ended_at", None)
            else:
                lineage.nodes[community]["ended_at"] = time.isoformat()
            if other:
                ends = (other, community) if kind == "split" else (community, other)
                lineage.add_edge(*ends, kind=kind, window_start=time.isoformat(), event=event)
        nx.set_node_attributes(lineage, 0, "size")
        lineage.add_nodes_from((each.id, {"size": each.size}) for each in answers.communities())
        return lineage
