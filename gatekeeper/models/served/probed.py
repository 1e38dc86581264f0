"""A served model as the probes drive it. Nothing is tried again, since failures are measured."""

import gc
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn, Protocol

import httpx
import numpy as np
import polars as pl

from gatekeeper.api import Calls, Floats
from gatekeeper.api.probe import LONGEST_LAG
from gatekeeper.models.artifact import Artifact, not_served
from gatekeeper.models.predictor import Predictor
from gatekeeper.models.probed import HOPELESS_CALLS, ProbedModel
from gatekeeper.models.served.connection import GRACE, TIMED_OUT, Answer, Connection, in_background
from gatekeeper.policy.schema import Settings
from gatekeeper.tables.table import Table

_LEAD = 0.1
"""A request and its thread are made about this long before it is due, so that neither is timed."""
_QUIET = 0.003
"""That work is done this long before an earlier request leaves, when fewest answers are awaited."""
_MOST_IN_FLIGHT = 768
"""Each takes a socket, and a process is commonly allowed 1,024 open files."""

_Timed = tuple[Answer, float, float]
"""An answer, the seconds from when its request was due, and how late that was sent."""


@contextmanager
def _short_collections() -> Iterator[None]:
    """Hide existing objects from the garbage collector, whose full pass would delay requests."""
    was_frozen = gc.get_freeze_count()
    gc.freeze()
    try:
        yield
    finally:
        if not was_frozen:
            gc.unfreeze()


class _Served(Predictor, Protocol):
    def encode(self, rows: pl.DataFrame) -> httpx.Request: ...
    def decode(self, answer: Answer, rows: int) -> dict[str, Any]: ...


class ProbedEndpoint(ProbedModel):
    """Times whole requests, from the gate's side."""

    is_local = False

    def __init__(
        self,
        served: _Served,
        connection: Connection,
        artifact: Artifact,
        settings: Settings,
        table: Callable[[], Table],
        batch_size: int,
    ) -> None:
        super().__init__(served, settings, table, batch_size)
        self._served, self._connection, self._model = served, connection, artifact.model
        self._answered, self._failures = False, 0
        self._last_failure = TIMED_OUT
        self._staged = pl.DataFrame()

    @property
    def process(self) -> NoReturn:
        raise not_served(self._model, "its process")

    def load(self) -> NoReturn:
        raise not_served(self._model, "its loading")

    def watching(self) -> NoReturn:
        raise not_served(self._model, "its memory")

    def exercise(self) -> None:
        """Make no calls, since only probes of memory and of the process need them."""

    def stage(self, rows: int) -> None:
        self._staged = self._take(rows)

    def call(self) -> float:
        answer, seconds, _ = self._send_one(self._staged)
        self._served.decode(answer, self._staged.height)
        return seconds

    def block(self, calls: int, core: int | None = None) -> Floats:
        timed = (self._send_one(self._take(self.batch_size)) for _ in range(calls))
        seconds, failed, _ = np.array([self._settle(each) for each in timed]).T
        return np.vstack([seconds, np.zeros(calls), failed])

    @_short_collections()
    def offer(self, rate: float, calls: int) -> Calls:
        """Send each request when it is due. Fewer are returned if the gate falls far behind."""
        places, timeout = threading.Semaphore(_MOST_IN_FLIGHT), self._connection.timeout
        flying: deque[tuple[Future[_Timed], float]] = deque()
        settled: list[tuple[float, bool, float]] = []

        def collect(*, block: bool) -> None:
            while flying:
                sending, due = flying[0]
                left = due + timeout + GRACE - time.perf_counter()
                if not sending.done() and left > 0 and not block:
                    return
                done = sending.done() or wait([sending], max(left, 0)).done
                settled.append(self._settle(sending.result() if done else (TIMED_OUT, timeout, 0)))
                flying.popleft()

        self._served.encode(self._rows.head(1))  # the first one also reads the table
        lead = (int(_LEAD * rate) / rate or _LEAD) + min(_QUIET, 0.5 / rate)
        start = time.perf_counter() + lead
        for at in range(calls):
            due = start + at / rate
            time.sleep(max(due - lead - time.perf_counter(), 0))
            collect(block=False)
            request = self._served.encode(self._take(self.batch_size))
            if time.perf_counter() - due > LONGEST_LAG or not places.acquire(timeout=LONGEST_LAG):
                break
            self.calls_made += 1
            sending = in_background(partial(self._send_when_due, request, due))
            sending.add_done_callback(lambda _: places.release())
            flying.append((sending, due))
        collect(block=True)
        if settled and not self._answered:
            self._connection.refuse(self._last_failure)
        seconds, failed, lag = np.array(settled).reshape(-1, 3).T
        return Calls(seconds, failed > 0, lag)

    def _send_when_due(self, request: httpx.Request, due: float | None) -> _Timed:
        if due is None:
            due = time.perf_counter()
        elif (early := due - time.perf_counter()) > 0:
            time.sleep(early)
        lag = time.perf_counter() - due
        answer = self._connection.send(request, self._connection.timeout - lag)
        return answer, time.perf_counter() - due, lag

    def _send_one(self, rows: pl.DataFrame) -> _Timed:
        self.calls_made += 1
        sending = in_background(partial(self._send_when_due, self._served.encode(rows), None))
        timeout = self._connection.timeout
        return (
            sending.result() if wait([sending], timeout + GRACE).done else (TIMED_OUT, timeout, 0)
        )

    def _settle(self, timed: _Timed) -> tuple[float, bool, float]:
        """Return a call's seconds, whether it failed, and its lag.

        Raises an error for a redirect, a refused token or the wrong rows, and for a server that has
        never answered.
        """
        answer, seconds, lag = timed
        if answer.status is not None and (answer.status < 400 or answer.status in (401, 403)):
            self._served.decode(answer, self.batch_size)
            self._answered = True
            return seconds, False, lag
        self._failures, self._last_failure = self._failures + 1, answer
        if not self._answered and (answer.timed_out or self._failures >= HOPELESS_CALLS):
            self._connection.refuse(answer)
        # A quick refusal must not make the server look fast.
        return self._connection.timeout, True, lag
