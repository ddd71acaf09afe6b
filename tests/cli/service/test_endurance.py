"""Memory and checkpoints do not grow with the stream's length. WINDOWS=20000 gives the long form."""

import os
from itertools import islice
from statistics import mean

from graphtide.connectors.kafka import publish_edges
from graphtide.connectors.simulation import batches
from graphtide.core.generators.planted import Plan
from support.service import scrape

WINDOWS = int(os.environ.get("WINDOWS", "1000"))
LOOKS = 3  # in each tenth


def test_the_last_tenth_is_within_a_tenth_of_the_fifth(serve):
    service = serve(3)
    stream = batches(Plan(nodes=150, communities=5, degree=8, windows=None, turnover=0.05, change_every=20))
    worker = service.start("--seed=n1", "--partition-wait=100ms", "--checkpoint-every=100ms")
    looks = []
    for look in range(10 * LOOKS):
        publish_edges(
            service.address,
            islice(stream, WINDOWS * (look + 1) // (10 * LOOKS) - WINDOWS * look // (10 * LOOKS)),
            edges_per_record=50,
        )
        worker.until(service.drained)
        looks.append(scrape(worker))
    assert looks[-1]["graphtide_windows_total:default"] == WINDOWS - 1
    for figure in ("process_resident_memory_bytes", "graphtide_checkpoint_size_bytes"):
        tenths = [mean(look[figure] for look in looks[start : start + LOOKS]) for start in range(0, len(looks), LOOKS)]
        print(figure, *(f"{tenth:,.0f}" for tenth in tenths))
        assert tenths[-1] <= 1.1 * tenths[4], figure
