"""Three brokers and an S3 server for tests, started with the commands that `make cluster` uses."""

import importlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from kafka import KafkaAdminClient

from support import needs
from support.broker import LAUNCHER, Broker, free_ports, listens, wait_until

sys.path.append(str(LAUNCHER.parent))
scripts = importlib.import_module("cluster")


def _spawn(command, log):
    with log.open("ab") as output:
        return subprocess.Popen(command, stdout=output, stderr=output)


class ThreeBrokers(Broker):
    replicas = 3

    def __init__(self):
        needs.program("java")
        needs.program("mvn")
        scripts.launch.fetch_jars()
        self.folder, self._ports = Path(tempfile.mkdtemp(prefix="graphtide-cluster-")), free_ports(6)
        self.servers = ",".join(f"127.0.0.1:{port}" for port in self._ports[:3])
        self._identity, self._nodes = scripts.launch.new_cluster_id(), {}
        try:
            self.start(1, 2, 3)
        except BaseException:
            self.close()
            raise

    def start(self, *nodes):
        for node in nodes:
            command = scripts.broker_command(node, self._ports, self.folder, self._identity)
            self._nodes[node] = _spawn(command, self.folder / f"{node}.log")
        for node in nodes:
            wait_until(lambda node=node: listens(self._ports[node - 1]), 240, (self.folder / f"{node}.log").read_text)
        admin = KafkaAdminClient(bootstrap_servers=self.servers.split(","), bootstrap_timeout_ms=120_000)
        wait_until(lambda: len(admin.describe_cluster()["brokers"]) == 3, pause=0.3)
        admin.close()

    def kill(self, *nodes):
        for node in nodes or list(self._nodes):
            self._nodes[node].kill()
            self._nodes.pop(node).wait()

    def log_partition(self, topic):
        """The leader and the replicas in step of an internal topic, which has one partition here."""
        servers = [f"127.0.0.1:{self._ports[node - 1]}" for node in self._nodes]
        admin = KafkaAdminClient(bootstrap_servers=servers)
        try:
            (partition,) = admin.describe_topics([topic])[0]["partitions"]
            return partition["leader_id"], partition["isr_nodes"]
        finally:
            admin.close()


class S3:
    def __init__(self):
        needs.program("weed")
        self.folder, self._ports = Path(tempfile.mkdtemp(prefix="graphtide-s3-")), free_ports(8)
        self.variables, self.bucket = scripts.s3_variables(self._ports[0]), scripts.BUCKET
        self.start()

    def start(self):
        self._process = _spawn(scripts.s3_command(self._ports, self.folder), self.folder / "log")

    def wait(self):
        wait_until(lambda: listens(self._ports[0]), what=(self.folder / "log").read_text)
        scripts.make_bucket(self._ports)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def close(self):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)
