"""While the gate works: progress on a terminal, and a stdout that plugins cannot write to."""

import errno
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from itertools import cycle

from gatekeeper.common import progress
from gatekeeper.common.errors import GatekeeperError

_PATIENCE = 1.0
_ERASE = "\r\x1b[2K"


def fill_closed_streams() -> None:
    """Keep a file that the gate opens from taking the descriptor of a closed stdout or stderr.

    The stand-in for stdout is read-only, so that writing to it still fails.
    """
    for number, name, mode in ((1, "stdout", os.O_RDONLY), (2, "stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, mode), number)
            os.set_inheritable(number, True)
            setattr(sys, name, os.fdopen(number, "w", encoding="utf-8", closefd=False))


def discard_stream(number: int) -> None:
    """Send the rest of a stream that has failed nowhere, or Python would fail on it at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), number)


def expect_stdout() -> None:
    """Raise `GatekeeperError` if stdout is already known to take nothing."""
    try:
        os.write(1, b"")
    except BrokenPipeError:
        return
    except OSError as error:
        raise lost_stdout(error) from error


def lost_stdout(error: OSError) -> GatekeeperError:
    """Give up on stdout, and return the error that says why."""
    discard_stream(1)
    why = "it is closed" if error.errno == errno.EBADF else error.strerror
    cause = f"Cannot write to stdout: {why}. Redirect it to a file with room, or to /dev/null."
    return GatekeeperError(cause, code="stdout_unwritable")


@contextmanager
def reserve_stdout() -> Iterator[None]:
    """Send to stderr whatever a plugin or its C library prints, so that stdout stays one report."""
    sys.stdout.flush()
    saved, original = os.dup(1), sys.stdout
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        original.flush()
        os.dup2(saved, 1)
        os.close(saved)


@contextmanager
def raise_on_termination() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, so that a cancelled job cleans up and reports an error."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def show_progress() -> Iterator[None]:
    """Show a spinner with the current step on a terminal, once the work has taken a second."""
    if not sys.stderr.isatty():
        yield
        return
    steps, done, terminal = ["Starting"], threading.Event(), sys.stderr

    def show() -> None:
        if done.wait(_PATIENCE) or os.environ.get("TERM") == "dumb":
            return
        from gatekeeper.report.summary import visible

        for mark in cycle("-\\|/"):
            # With wrapping off, a long step cannot spill onto a line that would not be erased.
            terminal.write(f"{_ERASE}\x1b[?7l{mark} {visible(steps[0])}\x1b[?7h")
            terminal.flush()
            if done.wait(0.1):
                break
        terminal.write(_ERASE)
        terminal.flush()

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    with ExitStack() as stack:
        stack.callback(thread.join)
        stack.callback(done.set)
        stack.enter_context(progress.listening(lambda text: steps.__setitem__(0, text)))
        yield
