"""The events and figures that a perfect tracker would give for a planted stream. It leaves out ties and moves."""

import numpy as np
import polars as pl

from graphtide.connectors import simulation
from graphtide.core.generators.planted import generate
from graphtide.core.pairs import NO_PAIRS
from graphtide.stream import events
from graphtide.stream.batch import to_datetime
from graphtide.stream.listing import Listing
from graphtide.stream.outcome import Figures, Outcome
from graphtide.stream.ties import Span

TYPES = {"birth": events.Birth, "death": events.Death, "resurgence": events.Resurgence}


def outcomes(plan, graph="default", start=simulation.START, window=simulation.HOUR):
    phase = 1
    for step in generate(plan):
        begin = start + step.window * window
        members = simulation.memberships(step).with_columns(community="c" + pl.col("community").cast(pl.String))
        count = members["community"].n_unique()
        common = {"id": str(step.window), "graph": graph}
        common |= {"window_start": to_datetime(begin), "time": to_datetime(begin + window)}
        changed = step.phase_change
        phase += changed
        found = tuple(_events(step.transition, common, phase, count)) if changed else ()
        figures = Figures(
            edge_events=len(step.source),
            nodes=len(step.nodes),
            communities=count,
            rank=count,
            strength=3.0 if changed else 0.5,
            threshold=1.0,
            speed=0.0,
            phase=f"p{phase}",
        )
        ids, labels = np.unique(members["community"].str.slice(1).cast(pl.Int64), return_inverse=True)
        listing = Listing(members["node"], labels.astype(np.int32), ids, (1.0,) * count, {})
        ties = Span(begin, NO_PAIRS, listing.names, None)
        moves = listing.moves_since(listing)
        yield Outcome(graph, begin, begin + window, found, figures, step.window + 1, listing, moves, ties, True)


def _events(transition, common, phase, rank):
    ids = tuple(f"c{community}" for community in transition.communities)
    names = tuple(simulation.names(transition.members[:20]))
    about = common | {"community": ids[0], "size": len(transition.members), "members": names}
    about |= {"confidence": 1.0, "changed_at": common["window_start"], "evidence": 100.0, "score": 10.0}
    if transition.kind in TYPES:
        yield TYPES[transition.kind](**about)
    elif transition.kind == "merge":
        yield events.Merge(**about, absorbed=ids[1:], absorbed_count=len(ids) - 1)
    elif transition.kind == "split":
        yield events.Split(**about, parts=ids, part_count=len(ids))
    yield events.PhaseChange(
        **common,
        phase=f"p{phase}",
        repeats=f"p{phase - 2}" if transition.repeats else None,
        changed_at=common["window_start"],
        rank_before=rank,
        rank_after=rank,
        change_rank=1,
        strength=3.0,
        threshold=1.0,
        communities=ids[:50],
        community_count=len(ids),
        nodes=names,
        node_count=len(transition.members),
    )
