"""In the gate: a model's process. Every way for it to go wrong becomes one clear error."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import psutil

from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.formatting import figure
from gatekeeper.models.process import wire
from gatekeeper.models.process.memory import resident, room

OUTPUT_BYTES = 32 * 2**20
_KEPT_BYTES = 600
_TICK = 0.1
_START_UP = 60.0
_FRAME = re.compile(r'File "(.+)", line (\d+) in ')


class ModelFailed(GatekeeperError):
    """The model's process failed, and has been ended."""

    owner: object = None


@dataclass(frozen=True)
class Limits:
    timeout: float
    memory: float | None


class Child:
    """One request at a time: `send`, and then `receive`."""

    def __init__(
        self,
        owner: object,
        title: str,
        file: str,
        folder: Path,
        environment: dict[str, str],
        limits: Limits,
    ) -> None:
        if os.name != "posix":
            raise GatekeeperError("Running a model needs Linux or macOS. On Windows, use WSL.")
        self._owner, self._title, self._file, self._timeout = owner, title, file, limits.timeout
        self._memory = limits.memory or room()
        self._doing, self._deadline, self._next_look = "starting", 0.0, 0.0
        self._printed, self._tail = 0, b""
        self.worker: int | None = None
        self._stack = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(_TICK)
        passed = (theirs.fileno(), self._stack.fileno())
        with theirs:
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "gatekeeper.models.process", *map(str, passed)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                pass_fds=passed,
                cwd=folder,
                env=environment,
                start_new_session=True,
            )
        self.keeper = psutil.Process(self._keeper.pid)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def greet(self, **arguments: Any) -> None:
        """Send the first request. The interpreter's start-up is not held against the model."""
        self.send("starting", "greet", **arguments)
        self._deadline += _START_UP
        self.worker = self.receive()["pid"]

    def ask(self, doing: str, request: str, **arguments: Any) -> dict[str, Any]:
        self.send(doing, request, **arguments)
        return self.receive()

    def send(self, doing: str, request: str, **arguments: Any) -> None:
        """Send a request without waiting for the reply.

        `doing` completes "It failed while".
        """
        now = time.monotonic()
        self._doing, self._deadline, self._next_look = doing, now + self._timeout, now + _TICK
        try:
            for part in wire.request_parts(request, arguments):
                rest = memoryview(part)
                while rest:
                    rest = rest[self._patiently(self._channel.send, rest) :]
        except OSError:
            self._died()

    def receive(self) -> dict[str, Any]:
        receive_into = partial(self._patiently, self._channel.recv_into)
        try:
            reply = wire.read_reply(lambda size: wire.receive_exactly(size, receive_into))
        except (EOFError, OSError):
            self._died()
        except (ValueError, TypeError):
            self.fail("it wrote over its connection to the gate.")
        if "error" in reply:
            self.fail(str(reply["error"]), str(reply.get("code", Fault.code)))
        self._expect_quiet()
        return reply

    def fail(self, cause: str, code: str | None = None) -> NoReturn:
        self.close()
        # Native libraries often crash or hang on a damaged file, and raise nothing.
        code = code or (wire.UNLOADABLE if self._doing == "loading" else Fault.code)
        lines = [line.strip() for line in self._tail.decode(errors="replace").splitlines()]
        said = " | ".join([line for line in lines if line][-5:])
        words = f" Its last output: {said}" if said else ""
        cause = f"{self._title} failed while {self._doing}: {cause}{words}"
        error = ModelFailed(Fault(cause, self._file, code=code))
        error.owner = self._owner
        raise error

    def close(self) -> None:
        """End the model and all that it started. Harmless to repeat."""
        assert self._keeper.stdin is not None
        if self._stack.closed:
            return
        self._keeper.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._keeper.wait(10)
        if self._keeper.returncode is None or self._keeper.returncode < 0:  # it could not clean up
            if self.worker is not None:
                with suppress(OSError):
                    os.killpg(self.worker, signal.SIGKILL)
            self._keeper.kill()
            self._keeper.wait()
        self._listener.join(1)
        self._channel.close()
        self._stack.close()

    def _patiently(self, transfer: Callable[[memoryview], int], data: memoryview) -> int:
        while True:
            if (now := time.monotonic()) >= self._next_look:
                self._next_look = now + _TICK
                self._expect_quiet()
                self._expect_room()
            try:
                return transfer(data)
            except TimeoutError:
                if time.monotonic() > self._deadline:
                    self._hung()

    def _expect_quiet(self) -> None:
        if self._printed > OUTPUT_BYTES:
            self.fail(f"it printed more than {figure(OUTPUT_BYTES, 'bytes')}. Make it log less.")

    def _expect_room(self) -> None:
        with suppress(psutil.Error):
            if resident(self.keeper)[0] > self._memory:
                self.fail(
                    f"it took more than {figure(self._memory, 'bytes')} of memory. Give it smaller "
                    "batches or, if the machine has room, raise `probes: {memory: ...}`."
                )

    def _hung(self) -> NoReturn:
        if self.worker is not None:
            with suppress(OSError):
                os.kill(self.worker, signal.SIGUSR1)  # asks where it is
            time.sleep(_TICK)
        self.fail(
            f"it gave no answer within the timeout of {figure(self._timeout, 'seconds')}"
            f"{self._place()}. If it is only slow, raise `probes: {{timeout: ...}}`."
        )

    def _died(self) -> NoReturn:
        with suppress(subprocess.TimeoutExpired):
            self._keeper.wait(2)
        code = self._keeper.returncode
        if code is None:
            self.fail("it closed its connection to the gate.")
        number = -code if code < 0 else code - 128
        if number not in list(signal.Signals):
            self.fail(f"its process exited with code {code}.")
        name = f"{signal.Signals(number).name} ({signal.strsignal(number)})"
        hint = " The machine may have run out of memory." if number == signal.SIGKILL else ""
        self.fail(f"its process was ended by {name}{self._place()}.{hint}")

    def _place(self) -> str:
        """Return the innermost line of Python that the worker was at, if it could tell."""
        stack = os.pread(self._stack.fileno(), 4096, 0).decode(errors="replace")
        frame = _FRAME.search(stack)
        return f", at {Path(frame[1]).name}, line {frame[2]}" if frame else ""

    def _listen(self) -> None:
        assert self._keeper.stdout is not None
        with self._keeper.stdout as output:
            while chunk := output.read(2**16):
                self._printed += len(chunk)
                self._tail = (self._tail + chunk)[-_KEPT_BYTES:]
