"""Asks at a steady rate."""

import http.client
import random
import time


def client(address, paths, rate, stop, results):
    """In a process of its own. A request is timed from when it was due, so a slow answer counts against the next."""
    connection, latencies, due = http.client.HTTPConnection(address), [], None
    while not stop.is_set():
        kind = random.choice(list(paths))
        connection.request("GET", f"/api/graphs/default/{kind}/{random.choice(paths[kind])}")
        reply = connection.getresponse()
        reply.read()
        if due is None:  # the first also pays for connecting
            results.put(None)
            due = time.perf_counter()
        elif reply.status == 200:
            latencies.append((kind, time.perf_counter() - due))
        due += 1 / rate
        time.sleep(max(due - time.perf_counter(), 0))
    results.put(latencies)
