"""Addresses, client settings and connections."""

import difflib
import logging
import math
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport

from graphtide.core.errors import InputError

VARIABLE_PREFIX = "GRAPHTIDE_KAFKA_"
_SERVER = r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::\d{1,5})?"
_ADDRESS = re.compile(rf"kafka://({_SERVER}(?:,{_SERVER})*)/([A-Za-z0-9._-]{{1,249}})")

_KNOWN = KafkaAdminClient.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG
_ALIASES = {"sasl_username": "sasl_plain_username", "sasl_password": "sasl_plain_password"}
# Exactly-once output depends on these.
_RESERVED = {
    "acks", "auto_offset_reset", "bootstrap_servers", "enable_auto_commit", "enable_idempotence", "group_id",
    "isolation_level", "key_deserializer", "key_serializer", "transactional_id", "value_deserializer",
    "value_serializer", "partition_assignment_strategy", "partitioner",
}  # fmt: skip
_DEFAULTS = {
    "client_id": "graphtide",
    "metrics_enabled": False,
    "bootstrap_timeout_ms": 10_000,
    "reconnect_backoff_max_ms": 2_000,
    "metadata_max_age_ms": 10_000,  # so that new partitions are noticed soon
    "session_timeout_ms": 10_000,
    "heartbeat_interval_ms": 500,  # which is also how soon a worker learns of a rebalance
    "fetch_max_wait_ms": 200,
    "max_partition_fetch_bytes": 4 << 20,
    "fetch_max_bytes": 24 << 20,
    "max_block_ms": 20_000,
    "max_request_size": 16 << 20,
    "compression_type": "gzip",  # the one codec that every client reads
    "linger_ms": 5,
    "batch_size": 256 << 10,
}


class _Complaints(logging.Handler):
    """kafka-python reports why it cannot connect only in its log."""

    last = ""
    refused_at = -math.inf  # when a broker last refused the credentials

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if re.search("SaslAuthenticationFailed|Authentication failed", message):
            self.refused_at = time.monotonic()
        vague = self.last and re.search("socket disconnected|timed out", message)
        if not (vague or re.search("not ready; waiting|Unable to bootstrap|credentials in the clear", message)):
            self.last = re.sub(r"Bootstrap connection to \S+ failed: | \(backoff.*", "", message)


_complaints = _Complaints(logging.WARNING)
logging.getLogger("kafka").addHandler(_complaints)


def _keep_last_words(transport: Any) -> None:
    """kafka-python drops what it reads together with a hang-up, which is how a broker refuses a password."""
    receive = transport._sock_recv

    def receive_all(self: object) -> tuple[bytes, Exception | None]:
        data, error = receive(self)
        return data, None if data else error  # the next read finds the hang-up again

    transport._sock_recv = receive_all


_keep_last_words(KafkaTCPTransport)
_keep_last_words(KafkaSSLTransport)


@dataclass(frozen=True, slots=True)
class Address:
    servers: str
    topic: str

    @classmethod
    def parse(cls, text: str) -> "Address":
        if "@" in text:
            raise InputError(
                f"a kafka:// address holds no credentials: set {VARIABLE_PREFIX}SASL_PLAIN_USERNAME and _PASSWORD"
            )
        if not (match := _ADDRESS.fullmatch(text)):
            raise InputError(f"cannot read the address {text.split('?')[0]!r}: write kafka://HOST:PORT/TOPIC")
        return cls(match[1], match[2])


def client_settings(table: object = None, words: Sequence[str] = ()) -> dict[str, Any]:
    """kafka-python's settings from a config file's table, the environment and NAME=VALUE words, of which the last wins.

    NAME_file reads the value of NAME from a file.
    """
    if not isinstance(table := table or {}, dict):
        raise InputError("kafka in the config file must be a table, headed [kafka]")
    typed = [word.partition("=") for word in words]
    for name, equals, _ in typed:
        if not equals:
            raise InputError("--kafka takes NAME=VALUE")
        if name.lower().endswith("password"):
            variable = VARIABLE_PREFIX + re.sub(r"[.-]", "_", name.upper())
            raise InputError(f"other users can see a command line: set {variable}, or pass --kafka {name}_file=FILE")
    variables = {
        name.removeprefix(VARIABLE_PREFIX): value
        for name, value in os.environ.items()
        # Kubernetes sets the last two for a service called graphtide-kafka.
        if re.match(f"{VARIABLE_PREFIX}(?!PORT|SERVICE_)", name)
    }
    settings = {}
    for spelling, value in [*table.items(), *variables.items(), *((name, value) for name, _, value in typed)]:
        name = re.sub(r"[.-]", "_", spelling.lower())
        if name.endswith("_file"):
            name = name.removesuffix("_file")
            try:
                value = Path(str(value)).read_text(encoding="utf-8-sig").rstrip("\r\n")
            except OSError as error:
                raise InputError(f"cannot read the file for the Kafka setting {name}: {error.strerror}") from None
        name = _ALIASES.get(name, name)
        settings[name] = _typed(name, value)
    return settings


def _typed(name: str, value: object) -> object:
    if name in _RESERVED:
        raise InputError(f"graphtide sets the Kafka setting {name} itself" + ": use --group" * (name == "group_id"))
    if name not in _KNOWN:
        close = difflib.get_close_matches(name, _KNOWN, 1)
        raise InputError(f"kafka-python has no setting {name}" + (f": did you mean {close[0]}?" if close else ""))
    text = str(value)
    try:
        if isinstance(_KNOWN[name], bool):
            return {"true": True, "false": False}[text.lower()]
        if isinstance(_KNOWN[name], int | float) or name.endswith("_bytes"):
            return int(text)
        if name == "api_version":
            return tuple(map(int, text.split(".")))
    except (KeyError, ValueError):
        raise InputError(f"the Kafka setting {name} cannot be {text!r}") from None
    if name in ("ssl_cafile", "ssl_certfile", "ssl_keyfile") and not Path(text).is_file():
        raise InputError(f"the Kafka setting {name} names {text}, which is not a file")
    if name == "compression_type" and text == "none":
        return None
    return text.upper() if name in ("security_protocol", "sasl_mechanism") else text


class Cluster:
    """Makes clients that share their settings. `reread` gives those anew, with what their files hold now."""

    def __init__(
        self, servers: str, settings: Mapping[str, Any], reread: Callable[[], Mapping[str, Any]] | None = None
    ) -> None:
        self.servers, self._given, self._reread = servers, settings, reread
        self.client_id = str(self._settings["client_id"])
        self.identity = ""  # known after `survey`

    @property
    def _settings(self) -> dict[str, Any]:
        return _DEFAULTS | dict(self._given) | {"bootstrap_servers": self.servers.split(",")}

    def refresh(self) -> bool:
        """Take up a rotated password for the clients that are made from now on. True if anything changed."""
        before = self._given
        with suppress(InputError):  # a file may be missing for a moment
            self._given = self._reread() if self._reread else before
        return self._given != before

    def refused_since(self, moment: float) -> bool:
        """Whether a broker has refused the credentials since then."""
        return _complaints.refused_at > moment

    def consumer(self, **fixed: object) -> Any:
        safe = {"enable_auto_commit": False, "isolation_level": "read_committed", "auto_offset_reset": "none"}
        return self._connect(KafkaConsumer, safe | {"allow_auto_create_topics": False} | fixed)

    def producer(self, **fixed: object) -> Any:
        return self._connect(KafkaProducer, fixed)

    def survey(self) -> tuple[str, set[str]]:
        """The cluster's id and its topics."""
        admin = self._connect(KafkaAdminClient, {})
        try:
            self.identity = admin.describe_cluster()["cluster_id"]
            return self.identity, set(admin.list_topics())
        finally:
            admin.close()

    def require(self, topic: str) -> int:
        """The number of a topic's partitions. Asking creates the topic, on a broker that allows that."""
        producer = self.producer(enable_idempotence=False)
        try:
            return len(producer.partitions_for(topic))
        except KafkaError as error:
            raise InputError(
                f"the topic {topic} does not exist, or may not be written ({type(error).__name__}): create it"
            ) from None
        finally:
            producer.close(timeout=1)

    def _connect(self, client: Any, fixed: Mapping[str, object]) -> Any:
        settings = {name: value for name, value in self._settings.items() if name in client.DEFAULT_CONFIG}
        _complaints.last, began = "", time.monotonic()
        try:
            return client(**settings | dict(fixed))
        except KafkaError as error:
            if self.refused_since(began):
                raise UnreachableError(
                    f"Kafka at {self.servers} refuses the password of the user {settings.get('sasl_plain_username')}"
                    f" (SASL {settings.get('sasl_mechanism')}): check both"
                ) from None
            if not error.retriable:
                raise InputError(f"the Kafka client refuses its settings: {error}") from None
            raise UnreachableError(
                f"cannot reach Kafka at {self.servers} ({_complaints.last or error}): check the address, and the TLS"
                " and SASL settings"
            ) from None
        except (ValueError, AssertionError) as error:
            raise InputError(f"the Kafka client refuses its settings: {error}") from None


class UnreachableError(InputError):
    """No broker let the client in. At the start this ends the run; later on it is waited out."""
