"""Runs three Kafka brokers and an S3 server on loopback. Needs Java 17, Maven, and SeaweedFS's `weed`.

python deploy/broker/cluster.py [--port 9092] [--folder DIR]
"""

import argparse
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import launch

NODES, PORTS = 3, 14  # the brokers take the first three ports, their controllers the next three, and S3 the rest
BUCKET = "graphtide"
KEY = "local-test-key"  # and its secret; this server is reached from this machine only


def broker_command(node: int, ports: list[int], folder: Path, cluster_id: str) -> list[str]:
    voters = ",".join(f"{index + 1}@127.0.0.1:{port}" for index, port in enumerate(ports[NODES : 2 * NODES]))
    replicated = ["default", "offsets.topic", "transaction.state.log"]
    return [
        *(sys.executable, launch.__file__, f"--folder={folder / f'node-{node}'}", f"--cluster-id={cluster_id}"),
        *(f"--port={ports[node - 1]}", f"--controller-port={ports[NODES + node - 1]}"),
        *(f"node.id={node}", f"controller.quorum.voters={voters}"),
        *(f"{name}.replication.factor={NODES}" for name in replicated),
        *("min.insync.replicas=2", "transaction.state.log.min.isr=2"),
    ]


def s3_command(ports: list[int], folder: Path) -> list[str]:
    """S3 is served on the first of eight ports."""
    (data := folder / "s3").mkdir(parents=True, exist_ok=True)
    user = {"name": "graphtide", "credentials": [{"accessKey": KEY, "secretKey": KEY}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    return [
        *("weed", "server", "-s3", f"-dir={data}", f"-s3.config={folder / 's3.json'}"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"),
        *("-master.volumeSizeLimitMB=256", "-volume.max=64", "-volume.preStopSeconds=0"),
        *(f"-{name}={port}" for name, port in zip(names, ports, strict=True)),
    ]


def s3_variables(port: int) -> dict[str, str]:
    return {
        "FSSPEC_S3_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": KEY,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def make_bucket(ports: list[int]) -> None:
    """Waits for the server that `s3_command` starts."""
    shell = ["weed", "shell", f"-master=127.0.0.1:{ports[2]}.{ports[3]}", f"-filer=127.0.0.1:{ports[6]}.{ports[7]}"]
    script = f"s3.bucket.create -name {BUCKET}\ns3.bucket.list\n"
    for _ in range(120):
        done = subprocess.run(shell, input=script, capture_output=True, text=True, timeout=120)
        if f"{BUCKET}\tsize" in done.stdout:
            return
        time.sleep(0.5)
    raise TimeoutError(f"the S3 server made no bucket: {done.stderr}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, default=9092, help=f"the first of {PORTS}")
    parser.add_argument("--folder", type=Path, default=launch.HOME / "cluster", help="where data is kept between runs")
    arguments = parser.parse_args()
    if missing := [program for program in ("java", "mvn", "weed") if not shutil.which(program)]:
        sys.exit(f"The cluster needs Java 17, Maven and SeaweedFS: cannot find {' or '.join(missing)}.")
    launch.fetch_jars()
    ports, folder = list(range(arguments.port, arguments.port + PORTS)), arguments.folder.resolve()
    commands = {"s3": s3_command(ports[2 * NODES :], folder)}
    if not (identity := folder / "cluster-id").exists():
        identity.write_text(launch.new_cluster_id())
    commands |= {f"node-{n}": broker_command(n, ports, folder, identity.read_text()) for n in range(1, NODES + 1)}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    processes = {}
    try:
        for name, command in commands.items():
            with (folder / f"{name}.log").open("ab") as log:
                processes[name] = subprocess.Popen(command, stdout=log, stderr=log)
            print(f"{name} is process {processes[name].pid}, with its log in {log.name}")
        make_bucket(ports[2 * NODES :])
        print(f"Kafka: kafka://{','.join(f'127.0.0.1:{port}' for port in ports[:NODES])}/TOPIC")
        print("State: --state", f"s3://{BUCKET}/state, after")
        print("export", *(f"{name}={value}" for name, value in s3_variables(ports[2 * NODES]).items()))
        print("Ctrl-C stops it all.", flush=True)
        for process in processes.values():
            process.wait()
    except KeyboardInterrupt:
        pass
    finally:
        for process in processes.values():
            process.kill()  # the last broker of a cluster would wait minutes for the others to agree to its stop
            process.wait()


if __name__ == "__main__":
    main()
