"""python -m benchmarks.serve: a tracker at full speed, with and without a client that asks 50 times a second."""

import argparse
import gc
import multiprocessing
import statistics
import time
from contextlib import closing

import numpy as np

from benchmarks.serve.client import client
from graphtide.connectors import simulation
from graphtide.connectors.answers.attributes import Attributes
from graphtide.connectors.server import Server
from graphtide.connectors.server.access import Access
from graphtide.core.generators.planted import Plan
from graphtide.stream.tracker import Tracker

WARM_WINDOWS = 6


def trial(stored, batches, rate, kinds, idle_seconds=0):
    """Seconds of tracking by the clock and by the tracker's own thread, the latencies, and the process's seconds."""
    tracker, context = Tracker.restore(stored), multiprocessing.get_context("spawn")
    with closing(Server(Access("0"), Attributes(), "")) as server:
        server.graphs.add(tracker)
        members = server.graphs.answers(None).history.members
        paths = {
            "nodes": members["node"].sample(1000).to_list(),
            "communities": members["community"].unique().to_list(),
        }
        stop, results = context.Event(), context.Queue()
        if rate:
            paths = {kind: paths[kind] for kind in kinds}
            context.Process(
                target=client, args=(server.url.removeprefix("http://"), paths, rate, stop, results)
            ).start()
            results.get()
        clock, thread, process = time.perf_counter(), time.thread_time(), time.process_time()
        for batch in batches:
            tracker.feed(batch)
        time.sleep(idle_seconds)
        clock, thread = time.perf_counter() - clock, time.thread_time() - thread
        stop.set()
        return clock, thread, results.get() if rate else [], time.process_time() - process


def tell(state, latencies):
    for kind in sorted({kind for kind, _ in latencies}):
        times = [1000 * seconds for each, seconds in latencies if each == kind]
        median, tail = np.percentile(times, [50, 99])
        print(f"{state}, {kind}: median {median:.1f} ms, 99th percentile {tail:.1f} ms, of {len(times)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"nodes": 100_000, "communities": 1000, "windows": 16, "rate": 50, "rounds": 7}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--kinds", nargs="+", choices=["nodes", "communities"], default=["nodes", "communities"])
    options = parser.parse_args()
    gc.freeze()  # as `graphtide run` does after its imports
    plan = Plan(nodes=options.nodes, communities=options.communities, windows=WARM_WINDOWS + options.windows)
    batches, tracker = list(simulation.batches(plan)), Tracker("1h")
    for batch in batches[:WARM_WINDOWS]:
        tracker.feed(batch)
    stored, batches = tracker.save(), batches[WARM_WINDOWS:]
    _, _, latencies, spent = trial(stored, [], options.rate, options.kinds, idle_seconds=8)
    tell("Idle tracker", latencies)
    print(f"Processor time of a request: {1000 * spent / len(latencies):.1f} ms")
    rounds = [
        [trial(stored, batches, rate, options.kinds) for rate in (0, options.rate)] for _ in range(options.rounds)
    ]
    tell("Busy tracker", [each for _, asked in rounds for each in asked[2]])
    for place, name in enumerate(["clock", "processor time of its thread"]):
        slowdowns = [asked[place] / alone[place] - 1 for alone, asked in rounds]
        seconds = statistics.median(alone[place] for alone, _ in rounds)
        print(
            f"Tracking, by the {name}: {seconds:.1f} s alone, and",
            *(f"{each:+.0%}" for each in slowdowns),
            "when asked",
        )


if __name__ == "__main__":
    main()
