"""Streams of edge events with planted communities and changes, and the truth about both.

>>> plan = Plan(nodes=200, communities=4, windows=6, changes=(Change(3, "merge"),))
>>> [len(set(step.communities)) for step in generate(plan)]
[4, 4, 4, 3, 3, 3]
"""

from graphtide.core.generators.planted.layout import NO_COMMUNITY, Transition
from graphtide.core.generators.planted.plan import KINDS, Change, Kind, Plan
from graphtide.core.generators.planted.rings import SHAPES, Ring
from graphtide.core.generators.planted.steps import Step, generate

__all__ = ["KINDS", "NO_COMMUNITY", "SHAPES", "Change", "Kind", "Plan", "Ring", "Step", "Transition", "generate"]
