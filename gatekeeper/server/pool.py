"""Warm worker processes. Each judges one submission at a time, and can be lost with only that."""

import logging
import queue
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

import psutil

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.formatting import figure
from gatekeeper.ledger.reloads import Digests
from gatekeeper.server.jobs import Job, Ready, Reply, Setup
from gatekeeper.server.logs import log
from gatekeeper.server.metrics import Metrics
from gatekeeper.server.refusals import Refusal

_POLL_SECONDS = 0.02
_PAUSE_SECONDS = 5.0
_LEAST_LOAD_SECONDS = 30.0


class PoliciesFaulty(GatekeeperError):
    """A worker could not load the policies. Only `shown` may leave the server."""

    def __init__(self, *errors: str, shown: list[str] | None = None) -> None:
        super().__init__(*errors)
        self.shown = shown or []


class _Worker:
    """Spawned and never forked, since polars' threads do not survive a fork."""

    def __init__(self, setup: Setup) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "gatekeeper.server.worker", str(theirs.fileno())],
                stdin=subprocess.PIPE,  # it ends when this closes, however the server ends
                stdout=sys.stderr,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the server, which lets work finish
            )
        self._channel, self._limits = Connection(ours.detach()), setup.limits
        self._watched = psutil.Process(self.process.pid)
        self.policies: Digests = {}
        with suppress(OSError):
            self._channel.send_bytes(setup.model_dump_json().encode())

    @property
    def memory(self) -> int:
        with suppress(psutil.Error):
            return self._watched.memory_info().rss
        return 0

    def greeting(self, seconds: float | None = None) -> Ready:
        try:
            if not self._channel.poll(seconds):
                raise PoliciesFaulty("Loading the policies took too long. Raise --timeout.")
            ready = Ready.model_validate_json(self._channel.recv_bytes())
        except (EOFError, OSError):
            raise PoliciesFaulty("A worker ended while it loaded the policies.") from None
        if ready.errors:
            raise PoliciesFaulty(*ready.errors, shown=ready.shown)
        self.policies, self.memory_at_rest = ready.policies, self.memory
        if self.memory_at_rest > self._limits.memory_bytes:
            size = figure(self.memory_at_rest, "bytes")
            raise PoliciesFaulty(f"A worker takes {size} before any work. Raise --max-memory.")
        return ready

    def ask(self, job: Job) -> Reply:
        """Send a job, and wait for the reply.

        After a `Refusal`, the worker must be ended.
        """
        limits, start = self._limits, time.monotonic()
        try:
            self._channel.send_bytes(job.model_dump_json().encode())
            while not self._channel.poll(_POLL_SECONDS):
                if self.memory > limits.memory_bytes:
                    most = figure(limits.memory_bytes, "bytes")
                    cause = f"Judging this took more than the server's limit of {most} of memory."
                    raise Refusal(413, f"{cause} Send only the columns that the policy reads.")
                if time.monotonic() - start > limits.seconds:
                    cause = (
                        f"Judging this took more than the server's limit of {limits.seconds:g}s."
                    )
                    raise Refusal(
                        422,
                        f"{cause} Send fewer rows, or ask whoever runs the server to raise "
                        "--timeout.",
                    )
            return Reply.model_validate_json(self._channel.recv_bytes())
        except (EOFError, OSError):
            # Not a 503, which clients retry: a submission that crashes a worker would crash more.
            cause = (
                "The server's worker ended while it judged this. Check the files, and try again."
            )
            raise Refusal(422, cause) from None

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        self.kill()
        self._channel.close()
        if self.process.stdin:
            self.process.stdin.close()


class Pool:
    def __init__(self, setup: Setup, metrics: Metrics) -> None:
        self._setup, self._metrics = setup, metrics
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._all: set[_Worker] = set()
        self._lock, self._closed = threading.RLock(), threading.Event()
        self.policies: Digests = {}
        metrics.workers.set_function(lambda: self.up)

    @property
    def up(self) -> int:
        with self._lock:
            return sum(bool(each.policies) and each.process.poll() is None for each in self._all)

    def start(self) -> None:
        """Returns once every worker is warm. Raises the policies' faults."""
        for worker in [self._spawn(self._setup) for _ in range(self._setup.limits.workers)]:
            ready = worker.greeting()
            self._idle.put(worker)
        self._adopt(ready)
        threading.Thread(target=self._sweep, daemon=True).start()

    @contextmanager
    def reloading(self) -> Iterator[Digests]:
        """Load the policies from the disk in a new worker, and yield their digests.

        They come into force if the block ends without an error. Raises `PoliciesFaulty`.
        """
        worker = self._spawn(self._setup.model_copy(update={"files": None}))
        try:
            ready = worker.greeting(max(self._setup.limits.seconds, _LEAST_LOAD_SECONDS))
            yield ready.policies
        except BaseException:
            self._retire(worker)
            raise
        changed = ready.policies != self.policies
        self._adopt(ready)
        if changed:
            self._idle.put(worker)  # the others are retired as they come free
        else:
            self._retire(worker)

    def _adopt(self, ready: Ready) -> None:
        self._setup = self._setup.model_copy(update={"files": ready.files})
        self.policies = ready.policies
        for cause in ready.skipped:
            log("parent policy not served", cause=cause)

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            for worker in self._all:
                worker.kill()

    def run(self, job: Job) -> Reply:
        worker = self._take()
        try:
            reply = worker.ask(job)
        except BaseException as error:
            self._replace(worker, str(error))
            raise
        # Memory that one submission left behind must not count against the next.
        if worker.memory > (worker.memory_at_rest + self._setup.limits.memory_bytes) / 2:
            self._replace(worker, "It has grown.")
        else:
            self._idle.put(worker)
        return reply

    def _take(self) -> _Worker:
        deadline = time.monotonic() + self._setup.limits.seconds
        while True:
            try:
                worker = self._idle.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                raise Refusal(
                    429, "All of the server's workers are busy. Try again later."
                ) from None
            if self._is_fit(worker):
                return worker

    def _is_fit(self, worker: _Worker) -> bool:
        if worker.process.poll() is not None:
            self._replace(worker, "It ended while idle.")
        elif worker.policies != self.policies:
            self._retire(worker)
        else:
            return True
        return False

    def _sweep(self) -> None:
        """Replace dead idle workers every second.

        Otherwise readiness fails, and no request arrives to trigger a replacement.
        """
        while not self._closed.wait(1):
            for _ in range(self._idle.qsize()):
                with suppress(queue.Empty):
                    if self._is_fit(worker := self._idle.get_nowait()):
                        self._idle.put(worker)

    def _spawn(self, setup: Setup) -> _Worker:
        with self._lock:
            if self._closed.is_set():
                raise GatekeeperError("The server is stopping.")
            worker = _Worker(setup)
            self._all.add(worker)
        return worker

    def _discard(self, worker: _Worker) -> None:
        with self._lock:
            self._all.discard(worker)
        worker.close()

    def _replace(self, worker: _Worker, cause: str) -> None:
        self._retire(worker)
        if not self._closed.is_set():
            log("worker replaced", logging.WARNING, pid=worker.process.pid, cause=cause)
            self._metrics.workers_replaced.inc()

    def _retire(self, worker: _Worker) -> None:
        self._discard(worker)
        threading.Thread(target=self._refill, daemon=True).start()

    def _refill(self) -> None:
        while not self._closed.is_set():
            worker = None
            try:
                with self._lock:
                    if len(self._all) >= self._setup.limits.workers:
                        return  # a reload's worker has taken the place
                    worker = self._spawn(self._setup)
                if worker.greeting().policies != self.policies:
                    raise GatekeeperError(
                        "The policies or plugins on disk have changed since the server loaded "
                        "them. Run `gatekeeper reload`."
                    )
                self._idle.put(worker)
                return
            except (GatekeeperError, OSError, psutil.Error) as error:
                if worker:
                    self._discard(worker)
                if not self._closed.is_set():
                    log("worker cannot start", logging.ERROR, cause=str(error))
            self._closed.wait(_PAUSE_SECONDS)
