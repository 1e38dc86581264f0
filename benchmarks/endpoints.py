"""How true the probes read on a served model, and how fast the gate gets its predictions.

    python -m benchmarks.endpoints [latency] [stall] [faults] [batches] [capacity] [--quick]

Each server runs in a process of its own, and its cost is known by construction. Run this on an
otherwise idle machine. `--quick` only shows that it works, on sizes too small to go by.
"""

import multiprocessing
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
import numpy as np
import polars as pl

import gatekeeper
from tests.probes.servers import echo_first_column, serving

QUICK = "--quick" in sys.argv
RATE = 50
Line = tuple[str, str, str, bool]
"""What was measured, the figure, the target, and whether it was met."""


def run_server(pipe, seconds: float, places: int, stalls: bool, extra_rows: int) -> None:
    free, start = threading.Semaphore(places), time.monotonic()

    def answer(request):
        if stalls and (phase := (time.monotonic() - start) % 10) > 9:
            time.sleep(10 - phase)
        with free:
            time.sleep(seconds)
        request.rows += request.rows[:extra_rows]
        return echo_first_column(request)

    with serving(answer) as started:
        pipe.send(started.url)
        pipe.recv()


@contextmanager
def server(
    seconds: float, places: int = 1000, stalls: bool = False, extra_rows: int = 0
) -> Iterator[str]:
    """Yield the address of a server that takes `seconds` for each of `places` requests at once."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=run_server, args=(theirs, seconds, places, stalls, extra_rows))
    process.start()
    try:
        yield ours.recv()
    finally:
        process.kill()
        process.join()


def make_rows(count: int) -> pl.DataFrame:
    rows = pl.DataFrame(np.random.default_rng(0).random((count, 4)), list("abcd"))
    return rows.with_columns(label=(pl.col("a") > 0.5).cast(int))


def check(url: str, rows: pl.DataFrame, rule: dict, batch_size: int | None = None, **probes):
    model = {"url": url, "protocol": "mlflow"} | ({"batch_size": batch_size} if batch_size else {})
    policy = {"task": "binary", "datasets": {"test": rows}, "endpoints": url, "probes": probes}
    return gatekeeper.check({"name": "m", "model": model}, policy | {"satisfice": [rule]}).rules[0]


def post(client: httpx.Client, url: str, rows: pl.DataFrame) -> float:
    """Return the seconds that a plain client's request takes."""
    body = {"dataframe_split": {"columns": rows.columns, "data": rows.rows()}}
    start = time.perf_counter()
    client.post(f"{url}/invocations", json=body).raise_for_status().json()
    return time.perf_counter() - start


def latency() -> Iterator[Line]:
    rows, runs, times = make_rows(1000), 50 if QUICK else 600, []
    with server(0.01) as url, httpx.Client(trust_env=False) as client:
        start = time.perf_counter()
        for at in range(runs):
            time.sleep(max(start + at / RATE - time.perf_counter(), 0))
            times.append(post(client, url, rows[at, :4]))
        gate = check(url, rows, {"metric": "latency_p50", "max": 1}, rate=RATE, runs=runs).value
    plain, gate = np.median(times), gate or np.nan
    figure = f"{gate * 1000:.2f} ms; a plain client {plain * 1000:.2f} ms"
    yield "p50 of 10 ms, at 50 a second", figure, "within 1 ms", abs(gate - plain) <= 0.001


def stall() -> Iterator[Line]:
    with server(0.01, stalls=True) as url:
        rule = {"metric": "latency_p95", "max": "100ms"}
        found = check(url, make_rows(1000), rule, rate=RATE)
    figure = f"{(found.value or np.nan) * 1000:.0f} ms on {found.rows} calls"
    yield "p95 with a stall of 1 s in 10", figure, "fails 100 ms", found.status == "fail"


def faults() -> Iterator[Line]:
    with socket.socket() as deaf, server(60) as slow, server(0, extra_rows=1) as wrong:
        deaf.bind(("127.0.0.1", 0))
        down = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        for name, url in (("down", down), ("slow", slow), ("wrong rows", wrong)):
            for metric in ("accuracy", "latency_p95"):
                start, code = time.perf_counter(), None
                try:
                    check(url, make_rows(1000), {"metric": metric, "max": 1}, timeout=2, rate=RATE)
                except gatekeeper.GatekeeperError as error:
                    code = error.faults[0].code
                took = time.perf_counter() - start
                met = code is not None and took < 2.5
                yield f"{name}, {metric}", f"{code} in {took:.2f} s", "by the 2 s timeout", met


def batches() -> Iterator[Line]:
    rows, rule = make_rows(10_000 if QUICK else 100_000), {"metric": "accuracy", "min": 1}
    with server(0.05, places=4) as url, httpx.Client(trust_env=False) as client:
        check(url, rows.head(10), rule)  # so that imports are not timed
        start = time.perf_counter()
        for batch in rows.drop("label").iter_slices(1000):
            post(client, url, batch)
        plain = time.perf_counter() - start
        for name, size in (("the same batches", 1000), ("its own batches", None)):
            start = time.perf_counter()
            assert check(url, rows, rule, size).status == "pass"
            took = time.perf_counter() - start
            figure = f"{took / plain:.2f}: {took:.2f} s, against {plain:.2f} s one at a time"
            yield f"{rows.height:,} rows, in {name}", figure, "at most 0.5", took <= plain / 2


def capacity() -> Iterator[Line]:
    rule = {"metric": "max_throughput", "options": {"latency": "100ms"}, "min": 1}
    with server(0.02, places=2) as url:
        found = check(url, make_rows(1000), rule).value or np.nan
    yield "max_throughput of 100 a second", f"{found:.1f}", "85 to 100", 85 <= found <= 100


if __name__ == "__main__":
    parts = {part.__name__: part for part in (latency, stall, faults, batches, capacity)}
    for name in [each for each in sys.argv[1:] if each != "--quick"] or parts:
        for what, figure, target, met in parts[name]():
            print(f"| {what} | {figure} | {target} | {'met' if met else 'MISSED'} |", flush=True)
