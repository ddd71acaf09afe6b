"""A worker on the real broker, when nothing goes wrong with the worker."""

import json
import time
import urllib.request
from base64 import b64decode
from collections import defaultdict

import polars as pl
from kafka import OffsetAndMetadata, TopicPartition
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

from graphtide.cli.main import main
from graphtide.connectors.files import open_files
from graphtide.connectors.kafka import publish_edges
from graphtide.stream.progress import as_json_lines
from support import needs
from support.broker import Broker, free_port, shared_broker
from support.service import Process, by_graph, is_ready, scrape, stream, undisturbed


def test_the_school_gives_the_same_events_from_a_topic_as_from_its_file(serve, tmp_path):
    path = needs.public_data("primary-school/edges.csv.gz")
    options = ["--window=20m", "--seed=1558"]
    assert main(["run", str(path), *options, "--out", str(tmp_path / "events.jsonl")]) == 0
    from_file = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    service = serve(3)
    with open_files([path]) as source:
        publish_edges(service.address, (chunk.edges for chunk in source.chunks()))
    worker = service.start(*options)
    service.expect(worker, by_graph(event for event in from_file if event["window_start"] < "2009-10-02T17:00"))
    assert scrape(worker)["graphtide_records_total:accepted"] == 125_773


def test_three_partitions_give_the_events_of_one_file_and_a_restart_is_quiet(serve):
    service, edges = serve(3), stream()
    first, second = edges[: edges.height // 2], edges[edges.height // 2 :]
    publish_edges(service.address, [first])
    worker = service.start("--seed=n3", "--log-format=json")
    service.expect(worker, undisturbed(first, seeds=["n3"]))
    figures = scrape(worker)
    assert figures["graphtide_records_total:accepted"] == first.height
    assert figures["graphtide_events_total:default:community.birth"] >= 4
    worker.until(lambda: scrape(worker)["graphtide_lag_records"] == 0)
    assert urllib.request.urlopen(f"http://127.0.0.1:{worker.port}/readyz").status == 200
    worker.stop()
    assert json.loads(worker.log.splitlines()[-1])["accepted"] == first.height
    assert all(json.loads(line)["level"] == "info" for line in worker.log.splitlines())

    refused = service.start("--window=2h")
    assert refused.status() == 2
    assert "built with window 1h, not 2h" in refused.log

    publish_edges(service.address, [second], edges_per_record=100)
    worker = service.start("--seed=n3")
    service.expect(worker, undisturbed(edges, seeds=["n3"]))
    with service.broker.admin() as admin:  # so that no two jobs share a source
        source = f"/graphtide/{admin.describe_cluster()['cluster_id']}/{service.group}/default"
    for record in service.reader.records:
        event, headers = json.loads(record.value), {name: value.decode() for name, value in record.headers}
        assert record.key == b"default"
        assert (headers["ce_specversion"], headers["ce_source"]) == ("1.0", source)
        assert [headers[f"ce_{name}"] for name in ("id", "type", "time")] == [event["id"], event["type"], event["time"]]


def test_every_codec_is_read_and_bad_records_become_dead_letters(serve):
    service, edges = serve(), stream(8)
    lines = [line.encode() for line in as_json_lines(edges)]
    stale = b' { "target":"b", "source":"a", "time":"2020-01-01 00:00:00", "note":1e0 } '
    bad = [b"not json", b"\xff\n\xfe\n", b"[1]", b'{"source":"secret-node"}', b"", stale, b" " * (17 << 20)]
    bad += ["é\x01".encode() * 133_000, b"\n".join([lines[-1], b"\xe9", stale])]
    for index, codec in enumerate([None, "gzip", "snappy", "lz4", "zstd"]):
        with service.broker.producer(compression_type=codec, max_request_size=32 << 20) as producer:
            for line in lines[index * len(lines) // 5 : (index + 1) * len(lines) // 5]:
                producer.send(service.input, line, headers=[("trace", b"1")])
            for payload in bad if codec == "zstd" else []:
                producer.send(service.input, payload, key=b"key").get()
    letters = service.broker.topic()
    worker = service.start("--dead-letters", service.broker.address(letters), "--kafka=compression_type=none")
    service.expect(worker, undisturbed(edges))
    with service.broker.reader(letters) as reader:
        found = defaultdict(list)
        for letter in reader.values():
            sent = b64decode(letter.get("record_base64", "")) or letter["record"].encode()
            found[int(letter["where"].removeprefix(f"{service.input}/0@")) - len(lines)].append((letter["kind"], sent))
    assert found.pop(len(bad) - 1) == [("syntax", b"\xe9"), ("late", stale)]
    assert [found[index][0][0] for index in sorted(found)] == [
        "syntax", "syntax", "syntax", "node", "syntax", "late", "too_large", "syntax",
    ]  # fmt: skip
    assert [b"".join(part for _, part in found[index]) for index in sorted(found)] == bad[:-1]
    figures = scrape(worker)
    counts = [figures[f"graphtide_records_total:{outcome}"] for outcome in ("accepted", "late", "rejected")]
    assert counts == [len(lines) + 1, 2, len(bad) - 1]
    assert f"{service.input}/0@{len(lines)}: " in worker.log
    assert "secret-node" not in worker.log


def test_a_log_that_ends_in_an_aborted_transaction(serve):
    service, edges = serve(2), stream(8)
    lines = [line.encode() for line in as_json_lines(edges)]
    with service.broker.producer(transactional_id=service.input) as producer:
        producer.init_transactions()
        for payloads, end in [(lines, producer.commit_transaction), (lines[-500:], producer.abort_transaction)]:
            producer.begin_transaction()
            for line in payloads:
                producer.send(service.input, line, partition=0)
            producer.flush()
            end()
    worker = service.start("--partition-wait=300ms")
    service.expect(worker, undisturbed(edges))
    assert scrape(worker)["graphtide_records_total:accepted"] == len(lines)
    worker.until(lambda: scrape(worker)["graphtide_lag_records"] == 0)


def test_seeds_change_without_a_restart(serve, tmp_path):
    service, edges, seeds = serve(), stream(12), tmp_path / "seeds.txt"
    seeds.write_text("n1\n")
    worker = service.start("--seed-file", seeds)
    publish_edges(service.address, [edges[: edges.height // 2]], edges_per_record=50)
    worker.until(lambda: service.drained() and service.events())
    seeds.write_text("n1\nn2\n")
    worker.says("now following 2")
    publish_edges(service.address, [edges[edges.height // 2 :]], edges_per_record=50)
    worker.until(service.drained)
    events = service.events()["default"]
    assert {event["seed"] for event in events if event["type"] == "seed.change"} == {"n1", "n2"}
    assert [event["community"] for event in events if event["type"] == "community.birth"] == [
        event["community"] for event in undisturbed(edges)["default"] if event["type"] == "community.birth"
    ]


def test_lost_input_a_lost_pointer_and_a_damaged_checkpoint_stop_loudly(serve):
    service, edges = serve(), stream(8)
    partition = TopicPartition(service.input, 0)
    publish_edges(service.address, [edges[:2000]])
    worker = service.start()
    worker.until(service.drained)
    worker.stop()

    def refused_then_recovered(complaint):
        refused = service.start()
        assert refused.status() == 2
        assert complaint in refused.log
        assert "--recover" in refused.log
        recovered = service.start("--recover")
        recovered.says("from checkpoint")
        recovered.until(service.drained)
        recovered.stop()

    publish_edges(service.address, [edges[2000:]])
    with service.broker.admin() as admin:
        admin.delete_records({partition: 2500})
        refused_then_recovered("holds offsets 2500 to")
        assert f"{edges.height - 2500:,} accepted" in service.workers[-1].log
        admin.alter_group_offsets(service.group, {partition: OffsetAndMetadata(3000, "", -1)})
        refused_then_recovered("expired or were reset")
    newest = max(service.state.rglob("*.checkpoint"))
    newest.write_bytes(newest.read_bytes()[:-1])
    refused_then_recovered("is damaged")


def test_a_run_is_durable_without_being_told_where(tmp_path):
    broker, edges = shared_broker(), stream(12)
    topic, out = broker.topic(), tmp_path / "events.jsonl"
    for part in (edges[:4000], edges[4000:]):
        publish_edges(broker.address(topic), [part], edges_per_record=50)
        port = free_port()
        arguments = [broker.address(topic), "--window=1h", "--out", out, f"--metrics={port}"]
        worker = Process(arguments, tmp_path / "log", {"XDG_STATE_HOME": str(tmp_path)})
        worker.port = port
        try:
            worker.says("Reading")
            worker.until(lambda: scrape(worker)["graphtide_records_total:accepted"] == part.height)  # noqa: B023
            worker.stop()
        finally:
            worker.kill()
    assert by_graph(map(json.loads, out.read_text().splitlines())) == undisturbed(edges)


def test_an_output_topic_is_created_where_the_broker_allows(tmp_path):
    broker, edges, path = shared_broker(), stream(6), tmp_path / "edges.jsonl"
    path.write_text("\n".join(as_json_lines(edges)))
    assert main(["run", str(path), "--window=1h", "--out", broker.address("new-topic")]) == 0
    with broker.reader("new-topic") as reader:
        assert by_graph(reader.values()) == undisturbed(edges, flush=True)


def test_a_missing_topic_and_an_absent_broker_are_explained(capsys):
    assert main(["run", shared_broker().address("absent"), "--window=1m"]) == 2
    assert "the topic absent does not exist" in capsys.readouterr().err
    nobody = f"127.0.0.1:{free_port()}"
    assert main(["run", f"kafka://{nobody}/edges", "--window=1m", "--kafka=bootstrap_timeout_ms=500"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert f"cannot reach Kafka at {nobody}" in line


def test_sasl_over_tls(serve, tmp_path):
    secure_broker = shared_broker()
    service, edges = serve(broker=secure_broker), stream(8)
    publish_edges(service.address, [edges], edges_per_record=50)
    service.address = f"kafka://{secure_broker.secure_servers}/{service.input}"
    (tmp_path / "password").write_text(f"{Broker.PASSWORD}\n")
    (tmp_path / "config.toml").write_text(
        f'[kafka]\nsecurity_protocol = "SASL_SSL"\n"sasl.mechanism" = "PLAIN"\nsasl_plain_username = "{Broker.USER}"\n'
    )
    options = ["--config", tmp_path / "config.toml", f"--out=kafka://{secure_broker.secure_servers}/{service.output}"]
    trust, hurry = f"--kafka=ssl_cafile={secure_broker.certificate}", "--kafka=bootstrap_timeout_ms=3000"
    secret = {"GRAPHTIDE_KAFKA_SASL_PLAIN_PASSWORD_FILE": str(tmp_path / "password")}
    service.expect(service.start(*options, trust, variables=secret), undisturbed(edges))

    distrustful = service.start(*options, hurry, variables=secret)
    mistaken = service.start(*options, trust, hurry, variables={"GRAPHTIDE_KAFKA_SASL_PLAIN_PASSWORD": "wrong-horse"})
    assert (distrustful.status(), mistaken.status()) == (2, 2)
    assert "certificate verify failed" in distrustful.log
    assert "refuses the password of the user tracker" in mistaken.log
    assert not any("-horse" in worker.log for worker in service.workers)


def test_a_wrong_scram_password_gives_one_true_line_and_a_rotated_one_is_read_again(serve, tmp_path):
    service, edges, secret = serve(), stream(8), tmp_path / "password"
    service.address = f"kafka://{service.broker.scram_servers}/{service.input}"
    settings = ["security_protocol=SASL_PLAINTEXT", "sasl_mechanism=SCRAM-SHA-256", "sasl_plain_username=rotating"]
    settings += [f"sasl_plain_password_file={secret}", "bootstrap_timeout_ms=3000"]
    options = [
        f"--out=kafka://{service.broker.scram_servers}/{service.output}",
        *(f"--kafka={each}" for each in settings),
    ]

    def rotate(password):
        with service.broker.admin() as admin:
            change = UserScramCredentialUpsertion("rotating", ScramMechanism.SCRAM_SHA_256, password, iterations=4096)
            admin.alter_user_scram_credentials([change])

    rotate("first-horse")
    secret.write_text("wrong-horse")
    mistaken = service.start(*options)
    assert mistaken.status() == 2
    (line,) = mistaken.log.splitlines()
    assert "refuses the password of the user rotating (SASL SCRAM-SHA-256)" in line

    secret.write_text("first-horse")
    worker = service.start(*options)
    publish_edges(service.broker.address(service.input), [edges[:3000]], edges_per_record=50)
    worker.until(service.drained)
    rotate("second-horse")
    worker.says("refuses the password")
    assert not is_ready(worker)
    secret.write_text("second-horse")
    publish_edges(service.broker.address(service.input), [edges[3000:]], edges_per_record=50)
    service.expect(worker, undisturbed(edges))
    worker.until(lambda: is_ready(worker))
    assert "-horse" not in worker.log


def test_a_compacted_topic_with_an_empty_control_batch(serve):
    compact = {
        "cleanup.policy": "compact",
        "segment.ms": "50",
        "min.cleanable.dirty.ratio": "0",
        "delete.retention.ms": "0",
    }
    service, edges = serve(**compact), stream(6)
    lines, sent = as_json_lines(edges), 0
    with service.broker.producer(transactional_id=service.input) as aborting, service.broker.producer() as producer:
        aborting.init_transactions()
        aborting.begin_transaction()
        aborting.send(service.input, lines[-1].encode(), key=b"aborted").get()
        with service.broker.producer(transactional_id=service.input) as successor:
            successor.init_transactions()  # which aborts what was open
        while not service.broker.has_empty_control_batch(service.input):  # each record starts a segment
            assert sent < len(lines), "the cleaner left none"
            producer.send(service.input, "\n".join(lines[sent : sent + 10]).encode(), key=b"%d" % sent).get()
            sent += 10
            time.sleep(0.1)
        producer.send(service.input, "\n".join(lines[sent:]).encode(), key=b"rest").get()
    service.expect(service.start(), undisturbed(edges))


def test_the_fields_are_logged_and_a_named_one_that_is_missing_stops_the_run(serve):
    service = serve()
    with service.broker.producer() as producer:
        producer.send(service.input, b'{"source":"a","target":"b","response_time":0.2}').get()
    refused = service.start("--columns=graph=tenant_id,time=booked_at")
    assert refused.status() == 2
    assert all(name in refused.log.splitlines()[-1] for name in ("tenant_id", "booked_at"))
    worker = service.start()
    worker.says("time from the record's timestamp; not using 'response_time'")


def test_a_graph_in_the_wrong_partition_is_not_tracked_in_halves(serve):
    service, edges = serve(2), stream(8, graphs=2)
    publish_edges(service.address, [edges], edges_per_record=50)
    stray = as_json_lines(edges.filter(pl.col("graph") == "g0").tail(1))[0].encode()
    with service.broker.producer() as producer:
        home = producer.send(service.input, b"", b"g0").get().partition
        producer.send(service.input, stray, partition=1 - home).get()
    worker = service.start("--scale-out")
    service.expect(worker, undisturbed(edges))
    assert scrape(worker)["graphtide_rejects_total:misplaced"] == 1
    assert "belongs to another partition" in worker.log
    worker.stop()
    refused = service.start()
    assert refused.status() == 2
    assert "built with --scale-out" in refused.log


def test_a_partition_that_is_added_is_read(serve):
    service, edges = serve(), stream(12)
    publish_edges(service.address, [edges[:4000]], edges_per_record=50)
    worker = service.start("--kafka=metadata_max_age_ms=500", "--partition-wait=1s")
    worker.until(service.drained)
    with service.broker.admin() as admin:
        admin.create_partitions({service.input: 2})
    worker.says("Reading all", 2)
    publish_edges(service.address, [edges[4000:]], edges_per_record=5)
    service.expect(worker, undisturbed(edges))
