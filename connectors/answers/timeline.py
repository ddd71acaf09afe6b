"""The communities through time: which get a band, in what order, and who moved between them."""

from bisect import bisect_left
from collections import Counter
from itertools import chain, pairwise

import polars as pl

from graphtide.connectors.answers.entries import concerned, score
from graphtide.connectors.answers.history import History, kind_of, microseconds
from graphtide.connectors.answers.shapes import Band, Level, Mark, NotFoundError, Ribbon, Timeline
from graphtide.stream import events
from graphtide.stream.batch import to_datetime

BANDS, QUIET_BANDS, SEED_BANDS = 36, 10, 8  # the quiet ones are kept for the largest, whether or not they changed
POINTS, RIBBONS, MARKS = 400, 300, 600  # the first is of one band
LEAST_RIBBON = 3  # nodes
ALIKE = 0.6  # Jaccard index from which a later community takes the row of one that has ended
LONG_GAP = 0.04  # share of the whole time from which a stretch without events is cut out


def timeline(history: History) -> Timeline:
    journal = history.journal
    if not journal.readings:
        raise NotFoundError("there is nothing to draw, since no window has closed")
    start, end = journal.horizon[1], journal.readings[-1].end
    readings = [each for each in journal.readings if each.end > start]
    moves = history.moves.filter(pl.col("window") >= journal.horizon[0], ~pl.col("community").str.starts_with("ring:"))
    sizes = _sizes(history, moves, start)
    stay = pl.col("start").shift(-1, fill_value=end) - pl.col("start")
    sizes = sizes.with_columns(stay=stay.over("community"))
    names, left_out = _choose(history, sizes)
    flows = _flows(moves.filter(pl.col("community").is_in([name for name in names if kind_of(name) == "community"])))
    # A band is described by its members at its median size.
    median = pl.col("window").filter(2 * pl.col("stay").cum_sum() >= pl.sum("stay")).first()
    windows = dict(sizes.filter(pl.col("size") > 0).sort("size", "window").group_by("community").agg(median).rows())
    typical = {name: history.members_at(windows[name], pl.col("community") == name) for name in names}
    rows = _order(_share_rows(names, sizes, typical), flows)
    bands = []
    for row, sharers in enumerate(rows):
        for name in sharers:
            steps = sizes.filter(community=name)
            # A long life is thinned, though never by its beginnings and ends.
            is_turn = (pl.col("size") == 0) | (pl.col("size").shift(fill_value=0) == 0)
            is_sampled = pl.int_range(pl.len()).reverse() % (steps.height // POINTS + 1) == 0
            steps = steps.filter(is_turn | is_sampled)
            times, shared = (
                list(map(to_datetime, steps["start"])),
                history.attributes.shared(typical[name]).get(name, []),
            )
            bands.append(Band(community=name, row=row, times=times, sizes=steps["size"].to_list(), shared=shared))
    changes = (event for _, event in journal.records if isinstance(event, events.PhaseChange))
    reported = sorted(microseconds(event.window_start) for event in changes)
    least = max(LONG_GAP * (end - start), 6 * min(each.end - each.start for each in readings))
    return Timeline(
        start=to_datetime(start),
        end=to_datetime(end),
        gaps=[(to_datetime(a.end), to_datetime(b.start)) for a, b in pairwise(readings) if b.start - a.end > least],
        bands=bands,
        left_out=left_out,
        ribbons=[
            Ribbon(window_start=to_datetime(time), source=source, target=target, nodes=count)
            for time, source, target, count in flows.head(RIBBONS).iter_rows()
        ],
        marks=_marks(history, set(names)),
        phases=history.phases(),
        levels=[
            Level(
                start=to_datetime(max(begin, start)),
                end=to_datetime(finish),
                strength=round(figures.strength / (figures.threshold or 1), 3),
                reported=bisect_left(reported, begin) < bisect_left(reported, finish),
                rank=figures.rank,
                communities=figures.communities,
            )
            for begin, finish, figures in readings
        ],
    )


def _sizes(history: History, moves: pl.DataFrame, start: int) -> pl.DataFrame:
    """community, window, start, size: at the horizon, and after each window that changed it."""
    before = history.journal.horizon[0] - 1
    first = (
        history.members_at(before, ~pl.col("community").str.starts_with("ring:")).group_by("community").len("change")
    )
    first = first.select("community", window=before, start=start, change="change")
    later = moves.group_by("community", "window", "start").agg(change=(2 * pl.col("joined").cast(pl.Int64) - 1).sum())
    steps = pl.concat([first, later], how="vertical_relaxed").sort("community", "window")
    return steps.with_columns(size=pl.col("change").cum_sum().over("community"))


def _choose(history: History, sizes: pl.DataFrame) -> tuple[list[str], int]:
    """All if they fit. Otherwise the largest and longest lived, and those of the changes with the highest scores."""
    areas = sizes.group_by("community").agg(area=(pl.col("size").cast(pl.Float64) * pl.col("stay")).sum())
    by_area: list[str] = areas.sort("area", "community", descending=[True, False])["community"].to_list()
    seeds = [name for name in by_area if kind_of(name) == "seed"]
    others = [name for name in by_area if kind_of(name) == "community"]
    changes = [each for each in history.journal.records if isinstance(each.event, events.CommunityEvent)]
    changes.sort(key=lambda each: -(score(each, history.journal) or 0))
    known = set(others)
    eventful = [name for each in changes for name in concerned(each.event) if name in known]
    chosen = list(dict.fromkeys(others[:QUIET_BANDS] + eventful + others))[:BANDS]
    chosen += seeds[: SEED_BANDS if chosen else BANDS]
    return chosen, len(by_area) - len(chosen)


def _flows(moves: pl.DataFrame) -> pl.DataFrame:
    """start, source, target, len: largest first. A node may pass through a window or two in no community."""
    source = pl.col("community").shift().over("node")
    is_passage = pl.col("joined") & ~pl.col("joined").shift().over("node") & (source != pl.col("community"))
    passed = moves.with_columns(source=source).filter(is_passage & (pl.col("window").diff().over("node") <= 2))
    flows = passed.group_by("start", "source", target="community").len().filter(pl.col("len") >= LEAST_RIBBON)
    return flows.sort("len", "start", "source", "target", descending=True)


def _share_rows(names: list[str], sizes: pl.DataFrame, members: dict[str, pl.DataFrame]) -> list[list[str]]:
    """A group that forms again under a new id, as after a merge and a split, goes back to its old row."""
    lives = sizes.group_by("community").agg(pl.first("window"), last=pl.last("window"), size=pl.last("size"))
    life = {name: (first, float("inf") if size else last) for name, first, last, size in lives.iter_rows()}
    sets = {name: set(table["node"]) for name, table in members.items()}

    def follows(name: str, row: list[str]) -> bool:
        is_free = life[row[-1]][1] <= life[name][0] and kind_of(name) == kind_of(row[0]) == "community"
        return is_free and any(len(sets[name] & sets[each]) >= ALIKE * len(sets[name] | sets[each]) for each in row)

    rows: list[list[str]] = []
    for name in sorted(names, key=lambda name: (kind_of(name) == "seed", life[name][0], len(name), name)):
        if home := next((row for row in rows if follows(name, row)), None):
            home.append(name)
        else:
            rows.append([name])
    return rows


def _order(rows: list[list[str]], flows: pl.DataFrame) -> list[list[str]]:
    """Join rows into chains, the largest exchange of members first, so that ribbons stay short."""
    row_of = {name: place for place, row in enumerate(rows) for name in row}
    chains = {place: [place] for place in range(len(rows))}
    exchanged = Counter[tuple[int, ...]]()
    for _, source, target, count in flows.iter_rows():
        exchanged[tuple(sorted([row_of[source], row_of[target]]))] += count
    for (one, other), _ in exchanged.most_common():
        upper, lower = chains[one], chains[other]
        if upper is not lower:
            upper = upper if 2 * upper.index(one) >= len(upper) - 1 else upper[::-1]
            lower = lower if 2 * lower.index(other) < len(lower) else lower[::-1]
            joined = upper + lower
            chains |= dict.fromkeys(joined, joined)
    return [rows[place] for place in dict.fromkeys(chain(*chains.values()))]


def _marks(history: History, names: set[str]) -> list[Mark]:
    journal = history.journal
    shown = [
        (rank, each.event.community, each)
        for each in journal.records
        if isinstance(each.event, events.CommunityEvent) and each.event.community in names
        if each.window >= journal.horizon[0] and (rank := score(each, journal)) is not None
    ]
    return [
        Mark(
            event=each.event.id,
            type=each.event.type,
            community=community,
            window_start=each.event.window_start,
            description=history.entry(each).description,
        )
        for _, community, each in sorted(shown, key=lambda each: each[0])[-MARKS:]
    ]
