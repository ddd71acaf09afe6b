"""Compiles every kernel by putting it to use, so that an image starts with none left to compile."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from kafka.record.default_records import DefaultRecordBatchBuilder

import graphtide
from graphtide.connectors.kafka import records, wire
from graphtide.connectors.kafka.avro import Avro
from graphtide.connectors.kafka.decoding import RecordDecoder
from graphtide.connectors.kafka.registry import Definition
from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.simulation import batches
from graphtide.core.generators.planted import Plan, Ring
from graphtide.stream import lexicon, ties

PLAN = Plan(nodes=600, communities=12, windows=60, change_every=6, weight_spread=0.5, turnover=0.01, rings=(Ring(14),))


def track() -> None:
    for plan in (PLAN, replace(PLAN, ties="lasting", rings=(), turnover=0), replace(PLAN, degree=0.5)):
        tracker = graphtide.Tracker("1h", seeds={"one": ["n1"], "some": ["n2", "n300", "n500"]})
        for batch in batches(plan):
            tracker.update(batch)
        tracker = graphtide.Tracker.restore(tracker.save())
        tracker.flush()
        tracker.node("n1")
    with tempfile.TemporaryDirectory() as folder:
        graphtide.track(pl.concat(batches(replace(PLAN, windows=24), graphs=2)), "10m").write_report(
            Path(folder, "r.html")
        )
    graphtide.analyze(pl.concat(batches(Plan(nodes=80, communities=4, degree=60, windows=12, change_every=6))), "1h")
    lexicon.longest(pl.Series(["a name too long to be kept in place"]))
    keys = np.arange(2)
    ties._look_up(keys, keys, keys[:0], keys > 0, 1, keys)  # only a large graph is indexed


def decode() -> None:
    def sent(value: bytes) -> records.Records:
        builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 20)
        for offset in range(2):
            builder.append(offset, 0, None, value, [])
        return records.unpack(list(records._WholeBatch(builder.build())), 0)

    RecordDecoder(ReadOptions()).decode(sent(b'{"source":"a","target":"b","time":1700000000}'), 0, str)
    fields = [{"name": name, "type": "string"} for name in ("source", "target")]
    schema = json.dumps({"type": "record", "name": "Edge", "fields": fields})
    Avro(Definition("AVRO", schema, {}), ReadOptions(stamped=True)).columns(sent(b"\x02a\x02b"))
    message = sent(b"\x0a\x01a")
    wire.find(np.frombuffer(message.body, np.uint8), message.starts, message.stops, 1, "STRING")


if __name__ == "__main__":
    track()
    decode()
