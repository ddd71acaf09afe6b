"""How much evidence a change needs in this window, and the test that dates one."""

from typing import NamedTuple

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.changes.history import Series
from graphtide.core.changes.onsets import Shifts, find_shifts
from graphtide.core.graph import totals
from graphtide.stream.model.memory import Memory

SURE = 12.0  # nats of evidence for a change, at a sensitivity of 1
RESTLESS = 0.2  # of that, added for each unit of unrest
BOTH_ENDS = 1.5  # a tie inside a community is seen from both of its ends, which inflates the variance this much
PAID_BY_CHANGE = 0.5  # of a new boundary's cost, which the contrast with earlier windows must pay


class Doubt(NamedTuple):
    margin: float  # nats
    unrest: float  # how many times more than by chance this stream moves between windows

    @property
    def bar(self) -> float:
        """Nats that a step in a community's series must gain."""
        return self.margin * (1 + RESTLESS * (self.unrest - 1))

    @property
    def wariness(self) -> float:
        """A milder factor for unrest, for tests that it bears on only in part."""
        return float((self.bar / self.margin) ** 0.5)

    @property
    def surplus(self) -> float:
        """Nats that a boundary must gain beyond its cost."""
        return self.margin / 2

    def date(self, parts: Floats, wholes: Floats, noise: Floats, cost: Floats | float = 0.0) -> tuple[Shifts, Bools]:
        """The step in each row of `parts / wholes`, and whether it is sure."""
        shifts = find_shifts(parts, wholes)
        return shifts, shifts.gain > (self.bar + PAID_BY_CHANGE * cost) * noise

    def date_cuts(self, memory: Memory, sides: Nodes, count: int, cost: Floats | float = 0.0) -> tuple[Shifts, Bools]:
        """The step in the share of ties that cross between labels 2i and 2i + 1, for each i below `count`."""
        series = Series(*(part[0::2] + part[1::2] for part in memory.survey(sides, 2 * count, memory.nodes.kept)))
        noise = series.dispersion(totals(sides >> 1, count), memory.population)
        return self.date(series.across / 2, (series.across + series.inside) / 2, noise, cost)


def looks(memory: Memory) -> tuple[int, int]:
    """Multiples of the briefest useful span to look back over in this window: always one, and longer ones in turn."""
    return 1, (memory.length, 2, 4, 2)[memory.tick % 4]


def noise_seed(memory: Memory, draw: int) -> int:
    """For random first guesses that are the same on a replay."""
    return memory.tick * 1_000_003 + draw
