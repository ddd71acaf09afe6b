"""Runs Apache Kafka on loopback, from its Maven artifacts. Needs Java 17 and Maven.

python deploy/broker/launch.py [--port 9092] [--folder DIR] [NAME=VALUE ...]

This is one node, which is its own cluster unless the properties say otherwise. cluster.py starts three.
"""

import argparse
import base64
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

POM = Path(__file__).resolve().with_name("pom.xml")
HOME = POM.parents[2] / ".broker"

PROPERTIES = """\
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller_port}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}
log.dirs={data}
num.partitions=3
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.session.timeout.ms=3000
broker.heartbeat.interval.ms=500
log.cleaner.dedupe.buffer.size=4194304
# Replayed events have old timestamps.
log.retention.ms=-1
"""


def fetch_jars() -> Path:
    """Download the jars once for each version of the pom."""
    jars = HOME / f"jars-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not jars.exists():
        print("Fetching Apache Kafka with Maven, once.", file=sys.stderr)
        HOME.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=HOME) as folder:
            partial = Path(folder, "jars")
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
            subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", POM, *goal], check=True)
            if not jars.exists():
                partial.rename(jars)
    return jars


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--controller-port", type=int, help="default: the next port")
    parser.add_argument("--folder", type=Path, default=HOME / "node", help="where topics are kept between runs")
    parser.add_argument("--cluster-id", default=new_cluster_id(), help="the same for every node of a cluster")
    parser.add_argument("--fetch-only", action="store_true", help="download the jars and stop")
    parser.add_argument("properties", nargs="*", metavar="NAME=VALUE", help="further broker properties")
    arguments = parser.parse_args()
    if missing := [program for program in ("java", "mvn") if not shutil.which(program)]:
        sys.exit(f"The broker needs Java 17 and Maven: cannot find {' or '.join(missing)}.")
    java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", str(fetch_jars() / "*")]
    if arguments.fetch_only:
        return

    data, config = arguments.folder.resolve() / "data", arguments.folder / "server.properties"
    data.mkdir(parents=True, exist_ok=True)
    controller_port = arguments.controller_port or arguments.port + 1
    properties = PROPERTIES.format(port=arguments.port, controller_port=controller_port, data=data.as_posix())
    config.write_text("\n".join([properties, *arguments.properties, ""]))
    if not (data / "meta.properties").exists():
        tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={arguments.cluster_id}"]
        subprocess.run([*java, *tool, "-c", config], check=True)
    print(f"Starting Kafka at kafka://127.0.0.1:{arguments.port}. Ctrl-C stops it.", file=sys.stderr, flush=True)
    os.execvp("java", [*java, "kafka.Kafka", str(config)])


if __name__ == "__main__":
    main()
