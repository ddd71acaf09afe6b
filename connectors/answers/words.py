"""Answers as lines for a person. Whoever shows them escapes them."""

from collections.abc import Iterator
from datetime import datetime, tzinfo

from graphtide.connectors.answers import shapes
from graphtide.connectors.sentences import counted, joined, moment

Told = shapes.Community | shapes.Node | shapes.Case | shapes.Page[shapes.Summary]
TIES = 10


def tell(answer: Told, zone: tzinfo) -> Iterator[str]:
    def since(time: datetime | None) -> str:
        return f" since {moment(time, zone)}" if time else ""

    match answer:
        case shapes.Community():
            yield _summary(answer) + (f", ended {moment(answer.ended_at, zone)}" if answer.ended_at else "")
            yield from (f"  {each.node}{since(each.joined_at)}" for each in answer.members)
            yield from _ties(answer.ties, zone)
            for other in answer.neighbours:
                name = other.community or "nodes in none"
                yield f"With {name}: {counted(other.count_out, 'event')} out, {other.count_in:,} in"
            yield from (f"{moment(each.event.window_start, zone)}  {each.description}" for each in answer.events)
        case shapes.Node():
            home = f"{answer.community}{since(answer.joined_at)}" if answer.community else "no community"
            yield f"{answer.node} is in {joined([home, *answer.rings, *answer.seeds])}"
            for move in answer.moves:
                yield f"  {moment(move.window_start, zone)}  {'joined' if move.joined else 'left'} {move.community}"
            yield from _ties(answer.ties, zone)
        case shapes.Case():
            yield f"{moment(answer.event.window_start, zone)}  {answer.description}"
            yield from (f"  {each.node}: {each.before or '-'} → {each.after or '-'}" for each in answer.members or ())
            yield from _ties(answer.ties_after, zone)
        case _:
            yield from map(_summary, answer.items) if answer.items else ["There are no communities."]


def _summary(summary: shapes.Summary) -> str:
    traits = (f"{each.share:.0%} {each.attribute} {each.value}" for each in summary.shared)
    return ", ".join([f"{summary.id}: {counted(summary.size, 'member')}", *traits])


def _ties(ties: shapes.Ties | None, zone: tzinfo) -> Iterator[str]:
    if ties:
        span = f"from {moment(ties.since, zone)} to {moment(ties.until, zone)}"
        yield f"Ties {span}: {counted(ties.count, 'event')} over {counted(ties.pairs, 'pair')}"
        for tie in ties.heaviest[:TIES]:
            way = "→" if ties.directed else "–"
            yield f"  {tie.source} {way} {tie.target}: {counted(tie.count, 'event')}, sum {tie.amount:,.10g}"
