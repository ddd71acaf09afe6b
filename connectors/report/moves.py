"""Who moved where, for the ribbons of the alluvial chart and the search for a node."""

import polars as pl

MOST_MOVES = 400_000
MOST_FLOWS = 20_000
LEAST_FLOW = 2  # nodes


class Moves:
    def __init__(self) -> None:
        self.complete = True
        self._members = pl.DataFrame(schema={"node": pl.String, "community": pl.String})
        self._log = self._members.with_columns(time=pl.lit(0, pl.Int64))
        self._flows: list[tuple[int, str, str, int]] = []

    def add(self, time: int, members: pl.DataFrame) -> None:
        earlier, self._members = self._members, members
        if members.equals(earlier):
            return
        both = members.join(earlier.rename({"community": "origin"}), on="node", how="full", coalesce=True)
        moved = both.filter(pl.col("community").ne_missing(pl.col("origin")))
        # Adding nothing copies the names, which would otherwise keep all of their window's text alive.
        self._log.extend(moved.select(pl.col("node", "community") + "", time=pl.lit(time, pl.Int64)))
        flows = moved.drop_nulls().group_by("origin", "community").len().filter(pl.col("len") >= LEAST_FLOW)
        self._flows += flows.select(pl.lit(time, pl.Int64), pl.all()).sort(pl.all()).rows()
        if len(self._flows) > MOST_FLOWS:
            self._flows = sorted(self._flows, key=lambda flow: flow[3])[-MOST_FLOWS // 2 :]
        if self._log.height > MOST_MOVES:
            self._forget()

    def _forget(self) -> None:
        """Keep where everyone is now, and then the latest moves."""
        current = pl.col("node").is_last_distinct() & pl.col("community").is_not_null()
        self._log = self._log.top_k(MOST_MOVES * 3 // 4, by=[current, "time", "node"]).sort("time")
        self.complete = False

    def flows(self) -> list[tuple[int, str, str, int]]:
        """Time, origin, destination and how many moved."""
        return self._flows

    def likeness(self, communities: list[str], end: int) -> dict[tuple[str, str], float]:
        """The Jaccard index of two communities' regulars: those who were members for half of its life or more."""
        stay = pl.col("time").shift(-1).over("node").fill_null(end) - pl.col("time")
        stays = self._log.with_columns(stay=stay).filter(pl.col("community").is_in(communities))
        stays = stays.group_by("node", "community").agg(pl.sum("stay"))
        regulars = stays.filter(2 * pl.col("stay") >= pl.max("stay").over("community"))
        regulars = regulars.with_columns(size=pl.len().over("community"))
        jaccard = pl.len() / (pl.first("size") + pl.first("size_right") - pl.len())
        pairs = regulars.join(regulars, on="node").group_by("community", "community_right").agg(jaccard)
        return {(one, other): index for one, other, index in pairs.iter_rows()}

    def log(self) -> pl.DataFrame:
        """Node, community (null on leaving all) and time, by node and then time."""
        return self._log.sort("node", "time")
