"""Three brokers, with state on an S3 server. FAILOVERS=6 gives the long form."""

import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import pairwise

import pytest
from kafka.errors import KafkaError

from graphtide.connectors.kafka import publish_edges
from graphtide.stream.progress import as_json_lines
from support.broker import free_port, wait_until
from support.cluster import S3, ThreeBrokers
from support.service import COMMAND, commit_times, is_ready, stream, undisturbed

FAILOVERS = int(os.environ.get("FAILOVERS", "1"))
LOGS = ["__transaction_state", "__consumer_offsets"]  # the leader of each is a coordinator


@pytest.fixture(scope="module")
def s3():
    with closing(S3()) as server:
        yield server


@pytest.fixture
def brokers(s3):
    with closing(ThreeBrokers()) as cluster:
        s3.wait()
        yield cluster


def new_leader(brokers, log, dead):
    with suppress(KafkaError):
        return brokers.log_partition(log)[0] not in (dead, -1)


def test_a_lost_coordinator_and_an_s3_outage_are_ridden_out(brokers, s3, serve):
    service, edges = serve(1, brokers), stream(12 + 12 * FAILOVERS, graphs=2)
    expected, lines, hurry = undisturbed(edges), as_json_lines(edges), threading.Event()
    worker = service.start(
        f"--state=s3://{s3.bucket}/state", "--kafka=session_timeout_ms=10000", variables=s3.variables
    )

    def trickle():
        """Slowly enough to last, so that there is always something to commit."""
        with brokers.producer(reconnect_backoff_max_ms=500) as producer:
            for start in range(0, len(lines), 20):
                producer.send(service.input, "\n".join(lines[start : start + 20]).encode())
                hurry.wait(0.2)
            producer.flush()

    with ThreadPoolExecutor(1) as background, commit_times(worker) as commits:
        sending = background.submit(trickle)
        try:
            for failover in range(FAILOVERS):
                count = len(commits)
                worker.until(lambda count=count: len(commits) > count + 2)
                log = LOGS[failover % 2]
                wait_until(lambda: all(len(brokers.log_partition(each)[1]) == 3 for each in LOGS), pause=0.5)
                dead, _ = brokers.log_partition(log)
                brokers.kill(dead)
                killed = time.time()
                wait_until(lambda log=log, dead=dead: new_leader(brokers, log, dead), pause=0.2)
                elected = time.time()
                worker.until(lambda elected=elected: sum(moment > elected for moment in commits) >= 4)
                stop = max(end - start for start, end in pairwise([elected, *(at for at in commits if at > elected)]))
                print(f"{log}: a new leader after {elected - killed:.1f} s, then no commit for at most {stop:.1f} s")
                assert stop <= 15, worker.log
                if failover + 1 < FAILOVERS:
                    brokers.start(dead)

            s3.kill()
            worker.until(lambda: not is_ready(worker))
            s3.start()
            s3.wait()
            worker.until(lambda: is_ready(worker))
        finally:
            hurry.set()
        sending.result()
    service.expect(worker, expected)
    assert "Traceback" not in worker.log
    worker.stop()

    publish_edges(service.address, [edges.tail(1)])
    successor = service.start(f"--state=s3://{s3.bucket}/state", variables=s3.variables)
    successor.says("from checkpoint")
    service.expect(successor, expected)


def test_a_misspelt_bucket_and_an_absent_server_each_give_one_true_line(s3, tmp_path):
    (tmp_path / "edges.jsonl").write_text("\n".join(as_json_lines(stream(2))))
    s3.wait()

    def refusal(bucket, **variables):
        command = [*COMMAND, tmp_path / "edges.jsonl", "--window=1h", f"--state=s3://{bucket}/state"]
        done = subprocess.run(command, env=os.environ | s3.variables | variables, capture_output=True, text=True)
        (line,) = done.stderr.splitlines()
        return done.returncode, line

    for _ in range(2):  # the first did not create it
        assert refusal("graftide") == (
            2,
            "graphtide: cannot keep state in graftide/state: the bucket graftide does not exist",
        )
    status, line = refusal(s3.bucket, FSSPEC_S3_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}", AWS_MAX_ATTEMPTS="1")
    assert (status, "Could not connect" in line) == (1, True)
