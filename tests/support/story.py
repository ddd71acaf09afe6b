"""A planted stream with a merge, a birth and a ring, some of whose nodes have names that look like code."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import polars as pl

import graphtide
from graphtide.connectors import simulation
from graphtide.core.generators.planted import Change, Plan, generate

HOSTILE = ["</script><script>document.title='run'</script>", "<img src=x>", "a/b?c#d%2F&e+f", "=1+1", "..", "__proto__"]
OTHER_GRAPH = "<b>two</b>/ü &x"
PLAN = Plan(nodes=240, communities=6, degree=16, windows=30, changes=(Change(10, "merge"), Change(20, "birth")))


@cache
def story():
    """The graph `default` has it all. The other is its first eight windows."""
    steps = list(generate(PLAN))
    merged = next(step.transition.members for step in steps if step.transition)
    renamed = dict(zip(simulation.names(merged[: len(HOSTILE)]), HOSTILE, strict=True))
    truth = simulation.memberships(steps[0]).with_columns(pl.col("node").replace(renamed))
    edges = pl.concat(simulation.batches(PLAN)).with_columns(pl.col("source", "target").replace(renamed))
    edges = edges.with_columns(weight=np.random.default_rng(0).integers(1, 9, edges.height).astype(float))
    ring = truth.group_by("community").tail(1)["node"].sort().to_list()
    times = [simulation.START + window * simulation.HOUR for window in range(24, 30)]
    inside = [(one, other, time) for time in times for one in ring for other in ring if one < other]
    inside = pl.DataFrame(inside, ["source", "target", "time"], orient="row").with_columns(weight=5.0)
    edges = pl.concat([edges.select(inside.columns), inside]).sort("time").with_columns(graph=pl.lit("default"))
    early = edges.filter(pl.col("time") < simulation.START + 8 * simulation.HOUR).with_columns(
        graph=pl.lit(OTHER_GRAPH)
    )
    edges = pl.concat([edges, early]).sort("time").with_columns(pl.col("time").cast(pl.Datetime("us", "UTC")))
    attributes = truth.select("node", team="<i>" + pl.col("community").cast(pl.String))
    options = {"seeds": [HOSTILE[1]], "timezone": "Asia/Tokyo"}
    result = graphtide.track(edges, "1h", attributes=attributes, **options)
    return SimpleNamespace(edges=edges, attributes=attributes, options=options, result=result, ring=ring)


def tracked(until=None):
    """A tracker that has closed the windows before this one, or all."""
    told = story()
    tracker = graphtide.Tracker("1h", **told.options)
    tracker.set_attributes(told.attributes)
    tracker.update(told.edges.filter(window_of() <= (until or PLAN.windows)))
    if until is None:
        tracker.flush()
    return tracker


def window_of():
    return (pl.col("time").dt.epoch("us") - simulation.START) // simulation.HOUR


def first(kind):
    return next(each for each in story().result.event_objects if each.type == kind and each.graph == "default")


def listed(community, window_start):
    """By the table of memberships, which shares no code with the answers' journal."""
    table = story().result.memberships.filter(graph="default", community=community, window_start=window_start)
    return set(table["node"])
