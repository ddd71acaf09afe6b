"""Edge events as confluent-kafka's own serializers write them."""

import importlib.util
import json
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

BY_TOPIC = {"subject.name.strategy": topic_subject_name_strategy}

PROTO = """
syntax = "proto3";
package edges;
import "google/protobuf/timestamp.proto";
message Other { string note = 1; }
message Edge {
  enum Op { OP_UNSPECIFIED = 0; OP_ADD = 1; OP_REMOVE = 2; }
  string source = 1;
  string target = 2;
  google.protobuf.Timestamp time = 3;
  double weight = 4;
  string graph = 5;
  Op op = 6;
}
"""


def record(name, **fields):
    """An Avro schema. A field that may be null is so by default."""
    defaults = {key: {"default": None} for key, kind in fields.items() if isinstance(kind, list) and kind[0] == "null"}
    fields = [{"name": key, "type": kind} | defaults.get(key, {}) for key, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


MILLISECONDS = {"type": "long", "logicalType": "timestamp-millis"}
MICROSECONDS = {"type": "long", "logicalType": "timestamp-micros"}
AVRO = record(
    "Edge", source="string", target="string", time=MICROSECONDS, weight="double", graph="string", op=["null", "string"]
)
JSON_SCHEMA = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "title": "Edge",
    "type": "object",
    "required": ["source", "target"],
}


@cache
def compiled(text):
    """The module that protoc makes of a schema."""
    with tempfile.TemporaryDirectory() as folder:
        name = f"schema{compiled.cache_info().misses}"
        Path(folder, f"{name}.proto").write_text(text)
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--python_out=.", f"{name}.proto"]
        subprocess.run(protoc, cwd=folder, check=True)
        spec = importlib.util.spec_from_file_location(f"{name}_pb2", Path(folder, f"{name}_pb2.py"))
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def serializer(kind, schema, registry, topic, field=MessageField.VALUE):
    """A function from an object to a record's bytes. `schema` is a dict, or a class of Protobuf message."""
    client, context = SchemaRegistryClient({"url": registry.url}), SerializationContext(topic, field)
    if kind == "avro":
        write = AvroSerializer(client, json.dumps(schema), conf=BY_TOPIC)
    elif kind == "protobuf":
        write = ProtobufSerializer(schema, client, BY_TOPIC)
    else:
        write = JSONSerializer(json.dumps(schema), client, conf=BY_TOPIC)
    return lambda value: write(value, context)


def edge_writer(kind, registry, topic):
    """A function from an edge, whose time is a datetime, to a record's bytes."""
    if kind == "avro":
        return serializer(kind, AVRO, registry, topic)
    if kind == "protobuf":
        write = serializer(kind, edge := compiled(PROTO).Edge, registry, topic)
        return lambda row: write(edge(**row | {"op": f"OP_{(row.get('op') or 'unspecified').upper()}"}))
    write = serializer(kind, JSON_SCHEMA, registry, topic) if kind == "json schema" else json.dumps
    return lambda row: write(row | {"time": row["time"].isoformat()})


def produce(broker, topic, messages):
    """Each message is a dict of the producer's arguments."""
    producer = Producer({"bootstrap.servers": broker.servers, "enable.idempotence": True, "linger.ms": 50})
    for count, message in enumerate(messages):
        producer.produce(topic, **message)
        if count % 50_000 == 0:
            producer.flush()
    assert producer.flush(120) == 0
