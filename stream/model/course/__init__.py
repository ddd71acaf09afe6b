"""Where the communities are heading: the geometry of Bakker et al. on the community-level graph."""

from dataclasses import dataclass, field

import numpy as np

from graphtide.core.arrays import Floats, Ints
from graphtide.core.graph import Graph
from graphtide.stream.model.course.forecasts import Forecaster, Prediction
from graphtide.stream.model.course.panel import Panel

__all__ = ["Course", "Prediction"]


@dataclass
class Course:
    """One graph's path on the manifold. `stream.codec` can store it, and its size is linear in the communities."""

    panel: Panel = field(default_factory=Panel)
    forecaster: Forecaster = field(default_factory=Forecaster)

    def observe(self, communities: Ints, flows: Graph, sensitivity: float = 1.0) -> tuple[float, list[Prediction]]:
        """Take one window, and return the speed on the manifold and the new forecasts.

        `communities` holds K distinct ids in any order. `flows` is a symmetric 2K × 2K graph of this
        window's events, PᵀAP, so that an event inside a half counts twice on the diagonal. Rows 2i and 2i + 1 are
        the halves of community i, which must have been chosen without sight of this window.
        """
        communities = np.array(communities, np.int64)
        return self.panel.observe(communities, flows), self.forecaster.observe(communities, flows, sensitivity)

    def forget(self, communities: Ints | list[int]) -> None:
        """Drop the trends of communities that have merged, split or died."""
        self.forecaster.forget(np.asarray(communities, np.int64))

    def mean_graph(self, but_last: int = 0) -> tuple[Ints, Floats]:
        """The busiest communities' ids (M,) and their log-Euclidean mean graph (M, M), in events per window.

        It covers this phase but for its last windows, which a late report of a change assigns to the next.
        """
        return self.panel.mean_graph(but_last)

    def new_phase(self, keep_last: int = 0) -> None:
        """Start the next mean graph from the last `keep_last` windows. Trends go on, as they outlast phases."""
        self.panel.new_phase(keep_last)
