"""Prints the accuracy tables in Markdown. The peers need `pip install --group peers`."""

import argparse
from collections.abc import Iterable, Sequence
from statistics import fmean

from benchmarks.accuracy.ours import NAME, Ours
from benchmarks.accuracy.score import Contender, Figures, score
from benchmarks.accuracy.suites import SUITES

# Figure: its heading, and how many decimals it is given to.
COLUMNS = {
    "phase_f1": ("Phase F1", 2),
    "false_alarms": ("False alarms", 0),
    "delay": ("Delay", 1),
    "offset": ("Offset", 1),
    "transition_f1": ("Transition F1", 2),
    "false_transitions": ("False transitions", 0),
    "member_f1": ("Member F1", 3),
    "seed_f1": ("Seed F1", 3),
    "flicker": ("Flicker", 3),
}
STILL_COLUMNS = ("false_alarms", "false_transitions", "member_f1", "seed_f1", "flicker")
# A peer's best setting on a stream is the one with the best F1, which then speaks for the figures beside it.
CHOSEN_BY = dict.fromkeys(["false_alarms", "delay", "offset"], "phase_f1") | {"false_transitions": "transition_f1"}


def main() -> None:
    choices = [*SUITES, "seeds"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(choices)} (default: all)")
    parser.add_argument("--only", action="append", metavar="STREAM", help="just this stream; may be repeated")
    parser.add_argument("--no-peers", action="store_true", help="leave the peers out of the suites of streams")
    parser.add_argument("--random-seed", type=int, default=0, metavar="N", help="draw other streams of the same kinds")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(choices):
        parser.error(f"there is no suite {unknown.pop()}")
    for suite in arguments.suites or choices:
        print(f"## {suite}\n")
        if suite == "seeds":
            seeds_table(arguments.random_seed)
        else:
            streams_table(suite, arguments.only, 1000 * arguments.random_seed, with_peers=not arguments.no_peers)


def streams_table(suite: str, only: Sequence[str] | None, offset: int, *, with_peers: bool) -> None:
    columns = STILL_COLUMNS if suite == "still" else tuple(COLUMNS)
    if with_peers:
        print("In brackets: the peers' best setting for that stream, picked with the truth in hand.\n")
    header(["Stream", *(COLUMNS[column][0] for column in columns)])
    results = []
    for name, case in SUITES[suite].items():
        if only and name not in only:
            continue
        case = case.reseeded(offset)
        seeds = case.seeds()
        contenders: list[Contender] = [Ours(seeds)]
        if with_peers:
            from benchmarks.accuracy import peers

            contenders += peers.contenders(seeds)
        results.append(result := score(case.steps(), contenders, case.tolerance, seeds))
        rivals = [figures for contender, figures in result.items() if contender != NAME]
        cells = [(cell(result[NAME], column), cell(best(rivals, column), column)) for column in columns]
        row([name, *(f"{own or '–'} ({rival})" if rival else own for own, rival in cells)])

    print("\nOne setting for all streams: totals of false reports, and means of the rest.\n")
    header(["Contender", *(COLUMNS[column][0] for column in columns)])
    for contender in results[0] if results else ():
        row([contender, *(cell(pooled([result[contender] for result in results]), column) for column in columns)])
    print()


def seeds_table(offset: int) -> None:
    from benchmarks.accuracy import seeds

    header(["Graph", "Seed F1", f"{seeds.PEER} F1", "Conductance", f"{seeds.PEER} conductance"])
    errors: dict[str, list[float]] = {NAME: [], seeds.PEER: []}
    for name, graph in [*seeds.public_graphs(), *seeds.lfr_graphs(offset)]:
        result = seeds.compare(graph, offset)
        row([name, *(f"{result[who][figure]:.3f}" for figure in ("seed_f1", "conductance") for who in errors)])
        if name.startswith("LFR"):
            for who, found in errors.items():
                found.append(1 - result[who]["seed_f1"])
    own, rival = map(fmean, errors.values())
    print(f"\nMean error (1 − F1) on the LFR graphs: {own:.3f} against {rival:.3f}, a ratio of {own / rival:.2f}.\n")


def best(rivals: Sequence[Figures], column: str) -> Figures:
    judge = CHOSEN_BY.get(column, column)
    judge = judge if any(judge in figures for figures in rivals) else column
    pick = max if judge.endswith("f1") else min
    return pick((figures for figures in rivals if judge in figures), key=lambda figures: figures[judge], default={})


def pooled(streams: Sequence[Figures]) -> Figures:
    values = {column: [figures[column] for figures in streams if column in figures] for column in COLUMNS}
    return {column: sum(each) if "false" in column else fmean(each) for column, each in values.items() if each}


def cell(figures: Figures, column: str) -> str:
    return f"{figures[column]:,.{COLUMNS[column][1]}f}" if column in figures else ""


def header(titles: Sequence[str]) -> None:
    row(titles)
    row("---" for _ in titles)


def row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
