"""Who is where, as a changelog: the last record of each key in the topic is that node's place now."""

import time
from collections.abc import Iterator

import msgspec
import polars as pl
from kafka import TopicPartition
from kafka.errors import KafkaTimeoutError

from graphtide.connectors.kafka.ledger import Ledger, Message
from graphtide.stream.batch import to_datetime
from graphtide.stream.listing import Listing
from graphtide.stream.tracker import Tracker

UNIT_HEADER = "graphtide_unit"  # tells a worker which records are its own to remove
_SILENCE_SECONDS = 30
_NOBODY = pl.DataFrame(schema={"node": pl.String, "community": pl.String})


class Key(msgspec.Struct, frozen=True):
    graph: str
    node: str


class Place(msgspec.Struct):
    graph: str
    node: str
    community: str | None
    rings: list[str]
    seeds: list[str]
    as_of: str | None = None


class Changelog:
    """It compares the tracker with what the topic holds at each commit, so no way of losing a graph is missed."""

    def __init__(self, ledger: Ledger, topic: str, tracker: Tracker, *, in_step: bool) -> None:
        """`in_step` says that the topic holds just this state. Otherwise it is read first."""
        self._ledger, self.topic, self._tracker = ledger, topic, tracker
        self._headers = [("content-type", b"application/json"), (UNIT_HEADER, b"%d" % ledger.partitions[0])]
        self._published: dict[str, Listing | pl.DataFrame] = {}
        # A suspended graph's records stay, but its state is not at hand to say what they are.
        self._unknown = self._suspended() if in_step else set()
        if in_step:
            self._published = {name: each.engine.view.listing for name, each in tracker.graphs.items() if each.engine}
        else:
            self._read_topic()

    def catch_up(self) -> None:
        """Add what has changed to the ledger's next transaction. If that fails, this changelog is spent too."""
        self._ledger.add(list(self._messages()))

    def _messages(self) -> Iterator[Message]:
        suspended = self._suspended()
        if self._unknown - suspended:
            self._unknown = set()
            self._read_topic()
        views = {name: each.engine.view for name, each in self._tracker.graphs.items() if each.engine}
        for graph in sorted((self._published.keys() | views.keys()) - suspended):
            before, view = self._published.pop(graph, _NOBODY), views.get(graph)
            if view is None:
                yield from self._differences(graph, _table(before), _NOBODY, None)
                continue
            self._published[graph] = view.listing
            if before is not view.listing:
                end = view.journal.readings[-1].end if view.journal.readings else None
                as_of = None if end is None else msgspec.to_builtins(to_datetime(end))
                yield from self._differences(graph, _table(before), view.listing.memberships(), as_of)

    def _differences(self, graph: str, before: pl.DataFrame, now: pl.DataFrame, as_of: str | None) -> Iterator[Message]:
        if before.equals(now):
            return
        both = pl.concat([before, now])
        moved = both.filter(both.is_unique())["node"].unique().sort()
        places = {node: Place(graph, node, None, [], [], as_of) for node in moved}
        for node, listed in now.filter(now["node"].is_in(moved.implode())).iter_rows():
            if listed.startswith(("ring:", "seed:")):
                (places[node].rings if listed.startswith("ring:") else places[node].seeds).append(listed)
            else:
                places[node].community = listed
        for node, place in places.items():
            value = msgspec.json.encode(place) if place.community or place.rings or place.seeds else None
            yield Message(self.topic, value, msgspec.json.encode(Key(graph, node)), self._headers)

    def _suspended(self) -> set[str]:
        return {name for name, (status, _) in self._tracker.excluded.items() if status == "suspended"}

    def _read_topic(self) -> None:
        latest: dict[Key, bytes | None] = {}
        for key, value, headers in self._records():
            try:
                named = msgspec.json.decode(key or b"", type=Key)
            except msgspec.DecodeError:
                continue  # not one of ours
            is_ours = named.graph in self._tracker.graphs or self._headers[-1] in headers
            latest[named] = value if is_ours else None
        rows: dict[str, list[tuple[str, str]]] = {}
        for place in (msgspec.json.decode(value, type=Place) for value in latest.values() if value):
            listed = filter(None, [place.community, *place.rings, *place.seeds])
            rows.setdefault(place.graph, []).extend((place.node, each) for each in listed)
        self._published = {graph: pl.DataFrame(each, _NOBODY.schema, orient="row") for graph, each in rows.items()}

    def _records(self) -> Iterator[tuple[bytes | None, bytes | None, list[tuple[str, bytes]]]]:
        consumer = self._ledger.cluster.consumer(auto_offset_reset="earliest")
        try:
            partitions = [TopicPartition(self.topic, each) for each in consumer.partitions_for_topic(self.topic) or ()]
            if not partitions:
                raise KafkaTimeoutError(f"the topic {self.topic} cannot be found")
            consumer.assign(partitions)
            ends, heard_at = consumer.end_offsets(partitions), time.monotonic()
            while any((consumer.position(each, 5000) or 0) < end for each, end in ends.items()):
                for records in consumer.poll(timeout_ms=200).values():
                    heard_at = time.monotonic()
                    yield from ((record.key, record.value, record.headers) for record in records)
                if time.monotonic() - heard_at > _SILENCE_SECONDS:
                    raise KafkaTimeoutError(f"the topic {self.topic} cannot be read")
        finally:
            consumer.close(autocommit=False, timeout_ms=1000)


def _table(published: Listing | pl.DataFrame) -> pl.DataFrame:
    return published.memberships() if isinstance(published, Listing) else published
