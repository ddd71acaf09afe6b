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
from contextlib import closing
from functools import cache
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from support import needs

LAUNCHER = needs.CHECKOUT / "deploy" / "broker" / "launch.py"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120, what=None, pause=0.05):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s in vain" + (f"\n{what()}" if what else ""))
        time.sleep(pause)
    return found


class Broker:
    """Besides plain text, it listens for SASL over TLS at `secure_servers` if given a PEM file with a key."""

    USER, PASSWORD = "tracker", "correct-horse-7"

    def __init__(self, pem=None):
        needs.program("java")
        needs.program("mvn")
        self.folder = Path(tempfile.mkdtemp(prefix="graphtide-broker-"))
        self.port, controller, secure = free_port(), free_port(), free_port()
        self.servers, self.secure_servers = f"127.0.0.1:{self.port}", f"localhost:{secure}"
        self._command = [sys.executable, LAUNCHER, "--folder", self.folder]
        self._command += [f"--port={self.port}", f"--controller-port={controller}"]
        if pem:
            login = (
                f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{self.USER}="{self.PASSWORD}";'
            )
            self._command += [
                f"listeners=PLAINTEXT://{self.servers},CONTROLLER://127.0.0.1:{controller},SASL_SSL://127.0.0.1:{secure}",
                f"advertised.listeners=PLAINTEXT://{self.servers},SASL_SSL://{self.secure_servers}",
                "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
                "sasl.enabled.mechanisms=PLAIN",
                f"listener.name.sasl_ssl.plain.sasl.jaas.config={login}",
                "ssl.keystore.type=PEM",
                f"ssl.keystore.location={pem}",
            ]
        self._process = None
        atexit.register(self.close)
        self.start()

    def start(self):
        log = self.folder / "broker.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(self._command, stdout=output, stderr=output)

        def listening():
            assert self._process.poll() is None, log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(listening, 600, log.read_text)  # the first start downloads the jars
        KafkaAdminClient(bootstrap_servers=self.servers, bootstrap_timeout_ms=120_000).close()

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def close(self):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.servers))

    def producer(self, **settings):
        return closing(KafkaProducer(bootstrap_servers=self.servers, linger_ms=5, **settings))

    def topic(self, partitions=1):
        """Create a topic with a new name."""
        name = f"t{uuid.uuid4().hex[:10]}"
        with self.admin() as admin:
            admin.create_topics({name: {"num_partitions": partitions, "replication_factor": 1}})
            admin.wait_for_topics([name], 60_000)
        return name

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
            bootstrap_servers=servers,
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
                self._values += [json.loads(record.value) for record in records]
        return list(self._values)

    def close(self):
        self._consumer.close()


@cache
def shared_broker():
    """One broker for the whole test run. Tests keep apart by using new topics."""
    return Broker()
