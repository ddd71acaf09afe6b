import json
from functools import cache

from hypothesis import example, given, settings
from hypothesis import strategies as st

from graphtide.connectors.kafka.decoding import RecordDecoder
from graphtide.connectors.reading.options import KINDS, ReadOptions
from graphtide.stream.batch import ADD, REMOVE, SCHEMA
from support.records import SENT, records_of


@cache
def running_decoder():
    """One that is past the questions which a topic's first records may raise."""
    decoder = RecordDecoder(ReadOptions(schema_registry="none"))
    decoder.decode(records_of([{"source": "a", "target": "b"}]), 0, str)
    return decoder


def decode(payloads, where=str, **options):
    decoder = RecordDecoder(ReadOptions(**options)) if options else running_decoder()
    return decoder.decode(records_of(payloads or [b""]).only(slice(len(payloads))), 0, where)


def test_payloads_hold_one_object_or_many_and_lend_their_timestamps():
    payloads = [
        b'{"source": 7, "target": "007", "time": "1970-01-01T00:00:01Z", "op": "add"}',
        b'{"source": "a", "target": "b", "weight": 2}\n{"source": "c", "target": "d", "time": 3, "op": "REMOVE"}\n',
        b'{\n  "src": 18446744073709551616,\n  "dst": 7.0,\n  "graph": 5\n}',
    ]
    edges, record, rejects = decode(payloads)
    assert edges.rows() == [
        ("7", "007", 1_000_000, 1, ADD, "default"),
        ("a", "b", SENT * 10**6, 2, 0, "default"),
        ("c", "d", 3_000_000, 1, REMOVE, "default"),
        ("18446744073709551616", "7", SENT * 10**6, 1, 0, "5"),
    ]
    assert (record.tolist(), rejects) == ([0, 1, 1, 2], [])


def test_a_bad_line_costs_only_itself_and_its_reason_holds_no_name():
    good = b'{"source": "a", "target": "b", "time": 1}'
    bad = b'{"source": "secret", "target": "b", "time": "secret"}'
    for broken in ([], [b"secret"]):
        edges, record, rejects = decode([b"\n".join([good, bad, *broken, good]), b"", good], "at {}".format)
        assert (record.tolist(), edges.schema) == ([0, 0, 2], SCHEMA)
        assert sorted(reject.record.encode() for reject in rejects) == sorted([bad, *broken, b""])
        assert {reject.where for reject in rejects} == {"at 0", "at 1"}
        assert not any("secret" in reject.reason for reject in rejects)


def test_nested_fields_and_no_payloads():
    columns = "source=payer.id,target=payee,time=meta.at"
    assert decode([b'{"payer": {"id": 1}, "payee": 2, "meta": {"at": 3}}'], columns=columns).edges.rows() == [
        ("1", "2", 3_000_000, 1, 0)
    ]
    assert decode([]).edges.schema == SCHEMA


VALUES = st.sampled_from(
    [
        None,
        True,
        "",
        "a",
        " a",
        "7",
        7,
        7.0,
        2.5,
        -1,
        2**63,
        1e30,
        1_700_000_000,
        1_700_000_000_123,
        1.7e9,
        "add",
        [],
        {},
        "1,5",
        "1,500",
        "2024-03-01T10:00:00Z",
        "2024-03-01 10:00:00",
        "03/04/2024",
        "13/04/2024 1:00 PM",
    ]
)
OBJECTS = st.fixed_dictionaries(
    {"source": VALUES, "target": st.just("b")},
    optional=dict.fromkeys(["time", "weight", "Weight", "graph", "op", "ts", "src", "note"], VALUES),
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(
        OBJECTS.map(lambda edge: json.dumps(edge).encode())
        | st.binary(max_size=4).filter(lambda junk: b"\n" not in junk),
        max_size=5,
    )
)
@example([b'{"source": "a", "target": "b", "graph": true}', b'{"source": "a", "target": "b", "graph": 1e+30}'])
@example([b'{"source": "a", "target": "b", "op": true}', b'{"source": "a", "target": "b", "op": 1e+30}'])
def test_every_record_is_accounted_for_and_read_the_same_in_any_batch(payloads):
    def fates(batch):
        edges, record, rejects = decode(batch)
        assert edges.height + len(rejects) == len(batch)
        assert all(reject.kind in KINDS for reject in rejects)
        found = {int(reject.where): reject.kind for reject in rejects}
        found |= {at: (*row, "default")[:6] for at, row in zip(record.tolist(), edges.rows(), strict=True)}
        return [found[at] for at in range(len(batch))]

    assert fates(payloads) == [fates([payload])[0] for payload in payloads]
