"""`graphtide run` on a topic: turns the options into a worker."""

import math
from contextlib import closing
from pathlib import Path

from kafka.errors import KafkaError

from graphtide.cli.options import default_state
from graphtide.cli.run_session import Session, stopping_on_signals
from graphtide.connectors.checkpoints import folder_name
from graphtide.connectors.kafka.cluster import Address
from graphtide.connectors.kafka.pacing import Patience
from graphtide.connectors.kafka.worker import PERMANENT, Subscription, Worker
from graphtide.connectors.memory_limit import parse_size
from graphtide.core.errors import InputError
from graphtide.stream.grid import parse_duration


def run_kafka(session: Session) -> int:
    arguments = session.arguments
    if len(arguments.input) > 1:
        raise InputError("a topic must be the only input")
    if arguments.scale_out and (session.outputs.files or arguments.report):
        raise InputError("with --scale-out graphs move between workers, so outputs must be topics and not files")
    patience = Patience(
        parse_duration(arguments.partition_wait or "3s") / 1e6,
        math.inf if arguments.idle == "never" else parse_duration(arguments.idle or "30s") / 1e6,
    )
    topic = Address.parse(arguments.input[0]).topic
    output = session.topics.get("out") or Path(arguments.out or "-").name.strip("-")
    try:
        cluster, identity, topics = session.connect()
        if topic not in topics:
            raise InputError(f"the topic {topic} does not exist at {cluster.servers}, or may not be read")
        subscription = Subscription(
            topic=topic,
            group=arguments.group or ".".join(filter(None, ["graphtide", topic, output])),
            state=arguments.state or str(default_state() / folder_name(identity)),
            reading=session.reading,
            patience=patience,
            scale_out=bool(arguments.scale_out),
            partitioner=arguments.partitioner or "murmur2",
            start_at=arguments.start_at or "earliest",
            max_memory=parse_size(arguments.max_memory) if arguments.max_memory else None,
        )
        worker = Worker(session, cluster, subscription)
        with stopping_on_signals(session), closing(worker):
            worker.run()
    except PERMANENT as error:
        raise InputError(f"Kafka refuses: {error}") from None
    except KafkaError as error:
        raise OSError(f"Kafka failed: {error}") from None
    return 0
