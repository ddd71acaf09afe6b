"""Records as a broker delivers them, with no broker."""

import json

from kafka.record.default_records import DefaultRecordBatchBuilder

from graphtide.connectors.kafka.records import _WholeBatch, unpack

SENT = 1_700_000_000  # seconds: the timestamp of every record


def as_bytes(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()


def records_of(messages):
    """Each is a value, or a tuple of a value, a key and headers."""
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 30)
    for offset, message in enumerate(messages):
        value, key, headers = (*message, [])[:3] if isinstance(message, tuple) else (message, None, [])
        builder.append(offset, SENT * 1000, as_bytes(key), as_bytes(value), headers)
    return unpack(list(_WholeBatch(builder.build())), 0)
