"""A topic's records as edges. The schemas are in a real registry, and Confluent's serializers write the records."""

import io
import json
import subprocess
import uuid
from base64 import b64encode
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import fastavro
import numpy as np
import pytest
from confluent_kafka.serialization import MessageField
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from graphtide.connectors.kafka import wire
from graphtide.connectors.kafka.avro import Avro
from graphtide.connectors.kafka.decoding import RecordDecoder
from graphtide.connectors.kafka.protobuf import Protobuf
from graphtide.connectors.kafka.registry import Definition, RegistryUnavailableError
from graphtide.connectors.reading.options import ReadOptions
from graphtide.core.errors import InputError
from graphtide.stream.batch import ADD, EXPIRE, REMOVE
from support import needs
from support.broker import free_port
from support.records import SENT, records_of
from support.registry import Gateway, shared_registry
from support.serializers import AVRO, MILLISECONDS, compiled, edge_writer, record, serializer

NOON = datetime(2024, 3, 4, 12, tzinfo=UTC)
AT_NOON = int(NOON.timestamp())
EDGE = {"source": "a", "target": "b", "time": NOON, "weight": 2.0, "graph": "g"}
ROW = ("a", "b", AT_NOON, 2, 0, "g")


class Topic:
    def __init__(self, **options):
        self.notes, self.rejects = [], []
        self.decoder = RecordDecoder(ReadOptions(**options), self.notes.append)

    def read(self, *messages):
        edges, _, self.rejects = self.decoder.decode(records_of(messages), 0, str)
        return [(source, target, time / 1e6, *rest) for source, target, time, *rest in edges.rows()]


@pytest.fixture
def schemas():
    registry, name = shared_registry(), uuid.uuid4().hex
    return SimpleNamespace(
        registry=registry,
        name=name,
        topic=lambda **options: Topic(schema_registry=registry.url, **options),
        writer=lambda kind, schema, *field: serializer(kind, schema, registry, name, *field),
        edge=lambda kind: edge_writer(kind, registry, f"{name}-{kind[:4]}"),
    )


def test_formats_may_be_mixed_and_keep_their_order(schemas):
    writers = [schemas.edge(kind) for kind in ("avro", "protobuf", "json schema", "json")] * 2
    values = [write(EDGE | {"source": f" n{at}", "op": "remove"}) for at, write in enumerate(writers)]
    values = [value.encode() if isinstance(value, str) else value for value in values]
    assert schemas.topic().read(*values) == [(f"n{at}", "b", AT_NOON, 2, REMOVE, "g") for at in range(8)]


def test_each_avro_record_is_read_by_the_schema_that_wrote_it(schemas):
    first = schemas.writer("avro", record("Edge", source="long", target="long"))
    later = record(
        "Edge", note=["null", "string"], source="string", target="long", ts=MILLISECONDS, w=["null", "float"]
    )
    second = schemas.writer("avro", later)
    old, new = first({"source": 7, "target": 8}), second({"source": "a", "target": 0, "ts": NOON, "w": 0.5})
    assert schemas.topic().read(old, new, old) == [
        ("7", "8", SENT, 1, 0),
        ("a", "0", AT_NOON, 0.5, 0),
        ("7", "8", SENT, 1, 0),
    ]


@pytest.mark.parametrize(
    ("kind", "value", "hour"),
    [
        ({"type": "long", "logicalType": "timestamp-millis"}, NOON, 12),
        ({"type": "long", "logicalType": "timestamp-micros"}, NOON, 12),
        ({"type": "long", "logicalType": "timestamp-nanos"}, AT_NOON * 10**9, 12),
        ({"type": "long", "logicalType": "local-timestamp-millis"}, NOON.replace(tzinfo=None), 11),
        ({"type": "int", "logicalType": "date"}, date(2024, 3, 4), -1),
        ("string", "2024-03-04T12:00:00Z", 12),
    ],
)
@pytest.mark.parametrize("target", ["string", ["string", "long"]], ids=["quickly", "by fastavro"])
def test_avro_times_are_read_by_their_logical_type(kind, value, hour, target, schemas):
    write = schemas.writer("avro", record("Edge", source="string", target=target, time=kind))
    rows = schemas.topic(timezone="Europe/Paris").read(write({"source": "a", "target": "b", "time": value}))
    assert rows == [("a", "b", AT_NOON + (hour - 12) * 3600, 1, 0)]


def test_avro_fields_may_be_nested_listed_decimal_and_in_another_schema(schemas):
    party = record("Party", id={"type": "string", "logicalType": "uuid"})
    schemas.registry.register(f"{schemas.name}-party", json.dumps(party))
    amount = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 3}
    fields = {"payees": {"type": "array", "items": "Party"}, "amount": amount}
    reference = {"name": "Party", "subject": f"{schemas.name}-party", "version": 1}
    text = json.dumps(record("Payment", payer="Party", **fields))
    schema_id = schemas.registry.register(schemas.name, text, references=[reference])
    ann, bob, cy = (uuid.UUID(int=number) for number in (1, 2, 3))
    payment = {"payer": {"id": ann}, "payees": [{"id": bob}, {"id": cy}], "amount": Decimal("1.500")}
    fastavro.schemaless_writer(body := io.BytesIO(), record("Payment", payer=party, **fields), payment)
    topic = schemas.topic(columns="source=payer.id,target=payees.id,weight=amount")
    assert topic.read(schema_id.to_bytes(5) + body.getvalue()) == [
        (str(ann), str(end), SENT, 0.75, 0) for end in (bob, cy)
    ]


NESTED = """
syntax = "proto3";
package calls;
import "google/protobuf/duration.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
message Party { int64 id = 1; }
message Log {
  message Call {
    Party caller = 1;
    int64 callee = 2;
    repeated Party guests = 3;
    google.protobuf.Timestamp at = 4;
    google.protobuf.Duration length = 5;
    google.protobuf.DoubleValue price = 6;
    map<string, string> tags = 7;
    float weight = 8;
    optional float share = 9;
  }
}
"""


@pytest.mark.parametrize(
    ("columns", "rows"),
    [
        ("target=callee", [("0", "0", AT_NOON, 1, 0), ("1", "2", SENT, 3, 0)]),
        ("target=callee,weight=share", [("0", "0", AT_NOON, 0, 0), ("1", "2", SENT, 1, 0)]),
        ("target=guests.id,weight=price,graph=tags.desk", [("0", end, AT_NOON, 2, 0, "eu") for end in "56"]),
        (
            "target=callee,duration=length",
            [("0", "0", AT_NOON, 1, ADD), ("0", "0", AT_NOON + 90, 1, EXPIRE), ("1", "2", SENT, 3, 0)],
        ),
    ],
)
def test_protobuf_fields_may_be_nested_repeated_and_unset(columns, rows, schemas):
    write = schemas.writer("protobuf", call := compiled(NESTED).Log.Call)
    extras = {"guests": [{"id": 5}, {"id": 6}], "price": {"value": 4}, "tags": {"desk": "eu"}, "share": 0}
    calls = [
        call(caller={}, at=NOON, length=timedelta(seconds=90), **extras),
        call(caller={"id": 1}, callee=2, weight=3),
        call(callee=2, guests=[{}]),
    ]
    topic = schemas.topic(columns=f"source=caller.id,time=at,{columns}")
    assert topic.read(*map(write, calls)) == rows
    assert [(reject.where, reject.kind) for reject in topic.rejects] == [("2", "node")]


def test_a_protobuf_schema_may_be_text_that_imports_another(schemas):
    party = "message Party { int64 id = 1; }"
    schemas.registry.register(f"{schemas.name}-party", f'syntax = "proto3";\npackage calls;\n{party}', "PROTOBUF")
    reference = {"name": "shared/party.proto", "subject": f"{schemas.name}-party", "version": 1}
    text = NESTED.replace(party, 'import "shared/party.proto";')
    schema_id = schemas.registry.register(schemas.name, text, "PROTOBUF", [reference])
    value = (
        schema_id.to_bytes(5) + b"\4\0\0" + compiled(NESTED).Log.Call(caller={"id": 1}, callee=2).SerializeToString()
    )
    assert schemas.topic(columns="source=caller.id,target=callee").read(value) == [("1", "2", SENT, 1, 0)]


def test_a_protobuf_schema_may_have_many_messages_and_imports_that_the_registry_has_built_in():
    file = FileDescriptorProto(name="shop.proto", syntax="proto3", dependency=["confluent/type/decimal.proto"])
    fields = [file.message_type.add(name=f"M{at}") for at in range(70)][-1].field
    for number, name in enumerate(["source", "target"], 1):
        fields.add(name=name, number=number, type="TYPE_STRING")
    fields.add(name="price", number=3, type="TYPE_MESSAGE", type_name=".confluent.type.Decimal")
    schema = Protobuf(Definition("PROTOBUF", b64encode(file.SerializeToString()).decode(), {}), ReadOptions())
    assert schema.read(b"\2\x8a\1" + b"\n\1a\x12\1b\x1a\2\x18\2") == {"source": "a", "target": "b", "price": b"\x18\2"}


def test_every_type_of_protobuf_number_is_read_as_the_library_reads_it():
    kinds = [name.lower() for name in wire.TYPES if name not in ("ENUM", "STRING", "MESSAGE")]
    fields = "".join(f"{kind} {kind}_ = {number};" for number, kind in enumerate(kinds, 10))
    numbers = compiled(f'syntax = "proto3"; package numbers; message Numbers {{ {fields} }}').Numbers
    for number, kind in enumerate(kinds, 10):
        limits = np.iinfo(f"{'u' * (kind[0] in 'uf')}int{kind[-2:]}") if kind[-1].isdigit() else None
        values = [0, 1, 300, int(limits.min), int(limits.max)] if limits else [0, 0.5, -(2.0**40)]
        records = records_of([numbers(**{f"{kind}_": value}).SerializeToString() for value in values])
        body = np.frombuffer(records.body, np.uint8)
        found = wire.find(body, records.starts, records.stops, number, kind.upper())
        assert wire.values(body, found, kind.upper()).to_list() == values, kind


WIDE = record(
    "Wide",
    tags={"type": "map", "values": ["null", {"type": "array", "items": "long"}]},
    source=["null", "long"],
    flag="boolean",
    meta=["null", record("Meta", hash={"type": "fixed", "name": "Hash", "size": 3}, at=MILLISECONDS)],
    target="string",
    op={"type": "enum", "name": "Op", "symbols": ["ADD", "REMOVE"]},
    weight=["float", "null"],
)


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
def test_the_quick_way_agrees_with_the_library_on_sound_and_damaged_records(kind, schemas, monkeypatch, capfd):
    luck = np.random.default_rng(0)
    if kind == "avro":
        write, options = schemas.writer(kind, WIDE), {"columns": "time=meta.at"}
        wide = {"tags": {"x": [1, 2], "y": None}, "source": 7, "flag": True, "target": "b", "op": "ADD", "weight": 0.1}
        sound = [write(wide | {"meta": {"hash": b"abc", "at": NOON}}), write(wide | {"tags": {}, "weight": None})]
    else:
        write, options = schemas.edge(kind), {}
        sound = [write(EDGE | {"op": "add"}), write({"source": "a", "target": "b"})]
    batches = [sound]
    for _ in range(150):
        value = sound[luck.integers(2)]
        place = luck.integers(6, len(value))
        damaged = value[:place] + luck.bytes(luck.integers(3)) + value[place + luck.integers(3) :]
        batches.append([sound[0], damaged, sound[1]])

    def fates():
        topic = schemas.topic(**options)
        return [(topic.read(*batch), [(reject.where, reject.record) for reject in topic.rejects]) for batch in batches]

    quickly = fates()
    assert {len(rows) for rows, _ in quickly[1:]} == {2, 3}
    for batch, (rows, rejects) in zip(batches[1:], quickly[1:], strict=True):
        assert rejects == [("1", batch[1].decode(errors="surrogateescape"))] * (3 - len(rows))
    monkeypatch.setattr(Avro if kind == "avro" else Protobuf, "columns", lambda *given: None)
    for (rows, _), (slowly, _) in zip(quickly, fates(), strict=True):
        assert rows == slowly or (len(rows), len(slowly), kind) == (3, 2, "avro")  # damage in a field that is not used
    assert not capfd.readouterr().err


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
def test_plain_schemas_need_no_object_for_each_record(kind, schemas, monkeypatch):
    monkeypatch.delattr(Avro if kind == "avro" else Protobuf, "read")
    assert schemas.topic().read(schemas.edge(kind)(EDGE)) == [ROW]


def test_a_schema_needs_a_registry_that_has_it(schemas):
    value, stray = schemas.edge("avro")(EDGE), (999_999).to_bytes(5) + b"\n\n\xff"
    with pytest.raises(InputError, match=r"Avro, Protobuf or JSON Schema.*--schema-registry URL"):
        Topic().read(value)
    with pytest.raises(InputError, match=r"schema 999999, which the registry at .* lacks"):
        schemas.topic().read(stray)
    for topic, rows in ((Topic(schema_registry="none"), []), (schemas.topic(), [ROW])):
        assert topic.read(value, stray) == rows
        assert (topic.rejects[-1].kind, topic.rejects[-1].record.encode(errors="surrogateescape")) == ("schema", stray)


def test_an_outage_and_a_rotated_password_reject_nothing(schemas, tmp_path):
    avro, protobuf, framed_json = (schemas.edge(kind)(EDGE) for kind in ("avro", "protobuf", "json schema"))
    with pytest.raises(RegistryUnavailableError, match="does not answer"):
        Topic(schema_registry=f"http://127.0.0.1:{free_port()}").read(avro)
    with Gateway(schemas.registry, f"Basic {b64encode(b'ann:p@ss').decode()}") as gateway:
        assert Topic(schema_registry=gateway.url.replace("//", "//ann:p%40ss@")).read(avro) == [ROW]
        with pytest.raises(InputError, match="refuses the credentials") as refusal:
            Topic(schema_registry=gateway.url.replace("//", "//ann:wrong@")).read(avro)
        assert "wrong" not in str(refusal.value)

        (secret := tmp_path / "secret").write_text("ann:p@ss\n")
        topic = Topic(schema_registry=gateway.url, registry_auth=f"@{secret}")
        assert topic.read(avro) == [ROW]
        gateway.down = True
        assert topic.read(avro) == [ROW]
        with pytest.raises(RegistryUnavailableError, match="503"):
            topic.read(avro, protobuf)
        gateway.down = False
        assert topic.read(avro, protobuf) == [ROW] * 2
        gateway.authorization = "Bearer t0ken"
        with pytest.raises(RegistryUnavailableError, match="credentials"):
            topic.read(framed_json)
        secret.write_text("t0ken")
        assert topic.read(framed_json) == [ROW]


def test_a_registry_may_use_tls_and_ask_for_a_certificate(schemas, tmp_path):
    pem, value = str(tmp_path / "both.pem"), schemas.edge("avro")(EDGE)
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([needs.program("openssl"), *request.split(), "-keyout", pem, "-out", pem], check=True)
    with Gateway(schemas.registry, pem=pem) as gateway:
        with pytest.raises(InputError, match="--registry-ca"):
            Topic(schema_registry=gateway.url, registry_cert=pem).read(value)
        assert Topic(schema_registry=gateway.url, registry_ca=pem, registry_cert=pem).read(value) == [ROW]


def change(op, before, after, second=10):
    source = {"connector": "postgresql", "db": "shop", "ts_ms": (AT_NOON + second) * 1000}
    return {"before": before, "after": after, "source": source, "op": op, "ts_ms": (AT_NOON + 999) * 1000}


def follow(follower, followed, strength=1):
    return {"follower": follower, "followed": followed, "strength": strength, "created_at": 5}


@pytest.mark.parametrize("form", ["json", "json with its schema", "avro"])
@pytest.mark.parametrize("size", [1, 20])
def test_change_events_are_lasting_ties(form, size, schemas):
    write = write_key = lambda value: {"schema": {"type": "struct"}, "payload": value} if "schema" in form else value
    if form == "avro":
        row = record("Value", follower="long", followed="long", strength="long", created_at="long")
        origin = record("Source", connector="string", db="string", ts_ms="long")
        envelope = record(
            "Envelope", before=["null", row], after=["null", "Value"], source=origin, op="string", ts_ms="long"
        )
        write = schemas.writer("avro", envelope)
        write_key = schemas.writer("avro", record("Key", follower="long", followed="long"), MessageField.KEY)
    key, other_key = write_key({"follower": 1, "followed": 4}), write_key({"follower": 1, "followed": 2})
    messages = [
        write(change("r", None, follow(1, 2), 0)),
        write(change("c", None, follow(1, 3), 1)),
        write(change("u", follow(1, 2), follow(1, 2, 5), 2)),
        write(change("u", follow(1, 3), follow(1, 4), 3)),
        write(change("u", None, follow(1, 4, 2), 4)),
        (write(change("d", follow(1, 4), None, 5)), key),
        (None, key),
        (None, other_key),
    ]
    topic, rows = schemas.topic(columns="source=follower,target=followed,weight=strength"), []
    for start in range(0, len(messages), size):
        rows += topic.read(*messages[start : start + size])
        assert not topic.rejects
    assert [(target, time - AT_NOON, weight, op) for _, target, time, weight, op in rows] == [
        *[("2", 0, 1, ADD), ("3", 1, 1, ADD), ("2", 2, 5, ADD), ("3", 3, 1, REMOVE), ("4", 3, 1, ADD)],
        *[("4", 4, 2, ADD), ("4", 5, 1, REMOVE), ("2", SENT - AT_NOON, 1, REMOVE)],
    ]


def test_a_change_that_cannot_be_applied_is_set_aside_with_its_cause():
    topic = Topic(columns="source=after.follower,target=followed,graph=source.db,time=created_at")
    messages = [change("c", None, follow(1, 2)), change("d", follow(1, 2), None), change("d", follow(0, 0), None)]
    rows = topic.read(*messages, change("t", None, None), (None, {"id": 9}))
    assert rows == [("1", "2", 5, 1, ADD, "shop"), ("1", "2", AT_NOON + 10, 1, REMOVE, "shop")]
    for reject, cause in zip(topic.rejects, ["REPLICA IDENTITY FULL", "truncated", "tombstone"], strict=True):
        assert cause in reject.reason


def test_fields_may_come_from_the_key_and_the_headers(schemas):
    headers = [("trace", b"x"), ("tenant", b"eu"), ("at", b"2024-03-04T12:00:00Z")]
    topic = Topic(columns="source=@key,graph=@header.tenant,time=@header.at")
    keys = ["José".encode(), b'"ann"', (300).to_bytes(8), (7 << 24).to_bytes(8)]
    rows = topic.read(*(({"target": "b"}, key, headers) for key in keys), ({"target": "b"}, b"bob"))
    assert rows[:4] == [(name, "b", AT_NOON, 1, 0, "eu") for name in ("José", "ann", "300", str(7 << 24))]
    assert rows[4] == ("bob", "b", SENT, 1, 0, "default")
    key = schemas.writer("avro", record("Key", desk="string"), MessageField.KEY)({"desk": "us"})
    assert schemas.topic(columns="graph=@key.desk").read((schemas.writer("avro", AVRO)(EDGE), key))[0][-1] == "us"


@pytest.mark.parametrize("columns", ["graph=tenant_id,time=booked_at", "weight=meta.amount", "graph=@header.tenant"])
def test_a_named_field_that_the_records_lack_stops_the_run(columns):
    edge = {"source": "a", "target": "b", "meta": {"at": 1}}
    with pytest.raises(InputError, match=r"--columns names '.*', but the records have 'source', 'target', 'meta'"):
        Topic(columns=columns).read(edge)


def test_a_stray_record_does_not_stop_a_run_that_has_seen_the_field_or_resumes():
    bare = {"source": "a", "target": "b"}
    topic = Topic(columns="graph=tenant")
    assert topic.read(bare | {"tenant": "eu"})[0][-1] == "eu"
    assert len(topic.read(*[bare] * 200)) == 200
    topic = Topic(columns="graph=tenant")
    topic.decoder.resumed = True
    assert len(topic.read(bare)) == 1
    with pytest.raises(InputError, match="tenant"):
        topic.read(*[bare] * 200)


def test_the_run_says_which_fields_it_took_and_a_measured_time_is_no_clock():
    topic = Topic()
    for _ in range(2):
        assert topic.read({"from": "a", "to": "b", "response_time": 35}) == [("a", "b", SENT, 1, 0)]
    assert topic.notes == [
        "Reading source from 'from', target from 'to', time from the record's timestamp; not using 'response_time'."
    ]


def test_a_timestamp_of_minus_one_is_none():
    records = records_of([{"source": "a", "target": "b"}, {"source": "a", "target": "b", "time": 5}])
    edges, _, rejects = Topic().decoder.decode(records._replace(times=np.full(2, -1000)), 0, str)
    assert (edges["time"].to_list(), [reject.kind for reject in rejects]) == ([5_000_000], ["time"])


@pytest.mark.parametrize(
    ("edge", "advice", "options", "row"),
    [
        (
            {"time": 7, "timestamp": "2024-03-04 12:00"},
            "time=timestamp",
            {"columns": "time=timestamp"},
            (AT_NOON, 1, 0),
        ),
        ({"time": SENT * 1000, "duration": 500}, "--duration-unit", {"duration_unit": "ms"}, (SENT + 0.5, 1, EXPIRE)),
    ],
)
def test_what_only_a_whole_table_could_settle_is_asked(edge, advice, options, row):
    with pytest.raises(InputError, match=advice):
        Topic().read(edge := edge | {"source": "a", "target": "b"})
    assert Topic(**options).read(edge)[-1][2:] == row


def test_an_empty_or_binary_record_is_one_reject():
    topic = Topic()
    assert topic.read(b"", b" ", b"\x01\n\x02\n\xff") == []
    assert sorted(reject.where for reject in topic.rejects) == ["0", "1", "2"]
