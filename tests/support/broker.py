"""A real Apache Kafka broker for tests, started by the launcher that `make broker` uses."""

import atexit
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.record import MemoryRecords

from support import needs

LAUNCHER = needs.CHECKOUT / "deploy" / "broker" / "launch.py"


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def free_port():
    return free_ports(1)[0]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, seconds=120, what=None, pause=0.05):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s in vain" + (f"\n{what()}" if what else ""))
        time.sleep(pause)
    return found


class Broker:
    """Besides plain text, it listens for SASL PLAIN over TLS at `secure_servers`, and SCRAM at `scram_servers`."""

    USER, PASSWORD = "tracker", "correct-horse-7"
    replicas = 1

    def __init__(self):
        needs.program("java")
        needs.program("mvn")
        self.folder = Path(tempfile.mkdtemp(prefix="graphtide-broker-"))
        self.port, controller, secure, scram = free_ports(4)
        self.servers, self.scram_servers = f"127.0.0.1:{self.port}", f"127.0.0.1:{scram}"
        self.secure_servers = f"localhost:{secure}"
        login = "org.apache.kafka.common.security.{}LoginModule required{};"
        user = f' user_{self.USER}="{self.PASSWORD}"'
        plain = f"PLAINTEXT://{self.servers},SASL_PLAINTEXT://{self.scram_servers}"
        self._command = [
            *(
                sys.executable,
                LAUNCHER,
                "--folder",
                self.folder,
                f"--port={self.port}",
                f"--controller-port={controller}",
            ),
            f"listeners={plain},CONTROLLER://127.0.0.1:{controller},SASL_SSL://127.0.0.1:{secure}",
            f"advertised.listeners={plain},SASL_SSL://{self.secure_servers}",
            "listener.security.protocol.map="
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SASL_PLAINTEXT:SASL_PLAINTEXT",
            "listener.name.sasl_ssl.sasl.enabled.mechanisms=PLAIN",
            f"listener.name.sasl_ssl.plain.sasl.jaas.config={login.format('plain.Plain', user)}",
            "listener.name.sasl_plaintext.sasl.enabled.mechanisms=SCRAM-SHA-256",
            f"listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config={login.format('scram.Scram', '')}",
            "listener.name.sasl_plaintext.scram-sha-256.connections.max.reauth.ms=3000",
            *("ssl.keystore.type=PEM", f"ssl.keystore.location={self._make_certificate()}"),
            "log.cleaner.backoff.ms=200",
        ]
        self._process = None
        atexit.register(self.close)
        self.start()

    def _make_certificate(self):
        key, self.certificate, both = (self.folder / f"{name}.pem" for name in ("key", "certificate", "both"))
        request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=DNS:localhost"
        command = [needs.program("openssl"), *request.split(), "-keyout", key, "-out", self.certificate]
        subprocess.run(command, check=True, capture_output=True)
        both.write_text(key.read_text() + self.certificate.read_text())
        return both

    def start(self):
        log = self.folder / "broker.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(self._command, stdout=output, stderr=output)

        def listening():
            assert self._process.poll() is None, log.read_text()
            return listens(self.port)

        wait_until(listening, 600, log.read_text)  # the first start downloads the jars
        KafkaAdminClient(bootstrap_servers=self.servers.split(","), bootstrap_timeout_ms=120_000).close()

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def close(self):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.servers.split(",")))

    def producer(self, **settings):
        return closing(KafkaProducer(bootstrap_servers=self.servers.split(","), linger_ms=5, **settings))

    def topic(self, partitions=1, **configs):
        """Create a topic with a new name."""
        name = f"t{uuid.uuid4().hex[:10]}"
        with self.admin() as admin:
            admin.create_topics(
                {name: {"num_partitions": partitions, "replication_factor": self.replicas, "configs": configs}}
            )
            admin.wait_for_topics([name], 60_000)
        return name

    def has_empty_control_batch(self, topic):
        """By the files of its first partition."""
        for segment in (self.folder / "data" / f"{topic}-0").glob("*.log"):
            with suppress(FileNotFoundError):
                batches = iter(MemoryRecords(segment.read_bytes()).next_batch, None)
                if any(batch.is_control_batch and not batch.records_count for batch in batches):
                    return True
        return False

    def address(self, topic):
        return f"kafka://{self.servers}/{topic}"

    def reader(self, topic):
        return closing(Reader(self.servers, topic))


class Reader:
    """Gathers what a `read_committed` subscriber sees."""

    def __init__(self, servers, topic):
        self.records = []
        self._values = []
        self._consumer = KafkaConsumer(
            bootstrap_servers=servers.split(","),
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            fetch_max_wait_ms=50,
            reconnect_backoff_max_ms=1000,
        )
        self._partitions = [TopicPartition(topic, index) for index in self._consumer.partitions_for_topic(topic)]
        self._consumer.assign(self._partitions)

    def values(self):
        """Everything that has been committed so far, as JSON."""
        ends = self._consumer.end_offsets(self._partitions)
        while any(self._consumer.position(partition) < end for partition, end in ends.items()):
            for records in self._consumer.poll(timeout_ms=100).values():
                self.records += records
                self._values += [record.value and json.loads(record.value) for record in records]
        return list(self._values)

    def close(self):
        self._consumer.close()


@cache
def shared_broker():
    """One broker for the whole test run. Tests keep apart by using new topics."""
    return Broker()
