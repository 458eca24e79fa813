"""From the end of a WAM tick's sensor read to the end of its motor write, against python-can's cycle."""

from collections.abc import Iterator

from .figure import Figure
from .tick_wam import PEER, bare_exchanges_us, tracking_run


def measure() -> Iterator[Figure]:
    run = tracking_run(0)
    latency_us = run.status["read_to_write_us"]
    note = f"median; p99 {latency_us['p99']:.0f} us{run.caveat}"
    yield Figure(
        "read-to-write", latency_us["p50"], bare_exchanges_us()[0], PEER, "us", note, dict(latency_us)
    )
