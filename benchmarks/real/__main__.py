"""Prints member F1 on labelled real streams, beside the peers, and what each rule of the engine is worth."""

import argparse
from statistics import fmean

import polars as pl

from benchmarks.accuracy.__main__ import header, row
from benchmarks.accuracy.score import TRANSITIONS
from benchmarks.real.rules import RULES
from benchmarks.real.streams import Stream, streams
from graphtide import Tracker

NOTICEABLE = 0.005  # of F1


def tracked(stream: Stream) -> tuple[float, int]:
    """Member F1, and the number of births, deaths, resurgences, merges and splits."""
    tracker = Tracker(f"{stream.window}s")
    edges = stream.edges.sort("time").with_columns(pl.from_epoch("time"))
    outcomes = [*tracker.feed(edges).outcomes, *tracker.finish().outcomes]
    scored = [outcome for outcome in outcomes if outcome.start >= stream.scored_from * 10**6]
    members = pl.concat(each.memberships().with_columns(time=pl.lit(each.start // 10**6, pl.Int64)) for each in scored)
    kinds = [event.type.removeprefix("community.") for outcome in scored for event in outcome.events]
    return stream.member_f1(members.filter(~pl.col("community").str.contains(":"))), sum(map(kinds.count, TRANSITIONS))


def peers_table(chosen: list[Stream], own: list[tuple[float, int]]) -> None:
    from benchmarks.real import peers

    header(["Stream", "Member F1", "Transitions", "Best peer", "Its setting"])
    rivals = []
    for stream, (f1, transitions) in zip(chosen, own, strict=True):
        rivals.append(scores := dict(peers.scores(stream)))
        best = max(scores, key=scores.__getitem__)
        row([stream.name, f"{f1:.3f}", str(transitions), f"{scores[best]:.3f}", best])
    means = {setting: fmean(scores[setting] for scores in rivals) for setting in rivals[0]}
    best, for_each = max(means, key=means.__getitem__), fmean(max(scores.values()) for scores in rivals)
    row(["Mean", f"{fmean(f1 for f1, _ in own):.3f}", "", f"{for_each:.3f}", "The best for each stream"])
    row(["", "", "", f"{means[best]:.3f}", f"One for all: {best}"])


def rules_table(chosen: list[Stream], own: list[tuple[float, int]]) -> None:
    header(["Taken out", "Mean F1", "Transitions", "Streams that lose F1", "Streams that gain"])
    row(["Nothing", f"{fmean(f1 for f1, _ in own):.3f}", str(sum(count for _, count in own)), "", ""])
    for name, taken_out in RULES.items():
        with taken_out():
            scores, counts = zip(*map(tracked, chosen), strict=True)
        changes = [score - f1 for score, (f1, _) in zip(scores, own, strict=True)]
        moved = (sum(sign * change > NOTICEABLE for change in changes) for sign in (-1, 1))
        row([name, f"{fmean(scores):.3f}", str(sum(counts)), *map(str, moved)])


def main() -> None:
    tables = {"peers": peers_table, "rules": rules_table}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.real", description=__doc__)
    parser.add_argument("streams", nargs="*", metavar="STREAM", help="folders in PUBLIC_DATA (default: all)")
    parser.add_argument("--table", choices=tables, action="append", help="default: both")
    arguments = parser.parse_args()
    chosen = list(streams(arguments.streams))
    own = list(map(tracked, chosen))
    for table in arguments.table or tables:
        tables[table](chosen, own)
        print()


if __name__ == "__main__":
    main()
