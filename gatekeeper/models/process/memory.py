"""In the gate: the resident size of a model's processes, now and at its peak."""

import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from gatekeeper.common.memory import free

_INTERVAL = 0.004
_FIELD = re.compile(r"^(\w+):\s+(\d+) kB", re.MULTILINE)


@dataclass(frozen=True)
class Size:
    now: int
    high: int
    """The kernel's high-water mark, which no spike is too short for."""
    mapped: int
    """The part of `now` that is pages of files."""


def descendants(keeper: psutil.Process) -> list[psutil.Process]:
    if not Path(f"/proc/{keeper.pid}/task/{keeper.pid}/children").exists():
        return keeper.children(recursive=True)
    # psutil reads every process of the machine, which on a large one takes longer than a poll.
    found = [keeper]
    for parent in found:
        with suppress(OSError):
            for task in Path(f"/proc/{parent.pid}/task").iterdir():
                with suppress(OSError):
                    for pid in (task / "children").read_text().split():
                        with suppress(psutil.Error):
                            found.append(psutil.Process(int(pid)))
    return list({process.pid: process for process in found[1:]}.values())


def room() -> float:
    """Return the memory that a model may take without endangering the machine, or the container."""
    return 0.8 * free()


def resident(keeper: psutil.Process) -> tuple[int, dict[int, Size]]:
    """Return the memory of all the processes below `keeper`, and the size of each.

    The total counts shared pages once.
    """
    sizes = {}
    for process in descendants(keeper):
        with suppress(psutil.Error, OSError, KeyError):  # it has ended meanwhile
            if not _borrows_memory(process, keeper):
                sizes[process.pid] = _size(process)
    if len(sizes) < 2 or sys.platform != "linux":
        return sum(size.now for size in sizes.values()), sizes
    own = files = 0
    for pid, size in sizes.items():
        try:
            shares = _fields(pid, "smaps_rollup")
            own += shares["Pss"] - shares["Pss_File"]
            files += shares["Pss_File"]
        except ProcessLookupError:
            continue
        except (OSError, KeyError):
            # A kernel that does not say: counting twice errs on the safe side.
            own += size.now - size.mapped if psutil.pid_exists(pid) else 0
    # Libraries are shared with unrelated processes too, which must not lower the figure.
    return own + max(files, *(size.mapped for size in sizes.values())), sizes


class Watch:
    """Polling gives the sum over processes; their high-water marks fill in between the polls."""

    def __init__(self, keeper: psutil.Process, worker: int) -> None:
        self._keeper, self._worker = keeper, worker
        for process in descendants(keeper):
            with suppress(OSError):  # resets the high-water mark
                Path(f"/proc/{process.pid}/clear_refs").write_text("5")
        self.start, self._last = resident(keeper)
        self.peak = self.start
        self._beside = self.start
        """What the other processes held when the largest helper was seen."""
        self._largest_helper = 0

    def poll(self) -> None:
        total, sizes = resident(self._keeper)
        for pid, size in sizes.items():
            if pid not in self._last or size.high > self._last[pid].high:
                total += size.high - size.now
        for pid, size in sizes.items():
            if pid != self._worker and size.high > self._largest_helper:
                self._largest_helper, self._beside = size.high, total - size.high
        if not self._largest_helper:
            self._beside = sizes[self._worker].now if self._worker in sizes else self._beside
        self.peak, self._last = max(self.peak, total), sizes

    def settle(self, before: dict[str, int], after: dict[str, int]) -> None:
        """Add what only the worker's own accounts show: a peak of a helper that has ended."""
        if sys.platform != "linux" and after["own"] > before["own"]:
            self.peak = max(self.peak, after["own"])
        # A helper's record starts from its parent's size, so only a larger one says anything.
        if after["ended"] > max(before["ended"], after["own"], self._largest_helper):
            self.peak = max(self.peak, self._beside + after["ended"])


@contextmanager
def watching(
    keeper: psutil.Process, worker: int, usage: Callable[[], dict[str, int]]
) -> Iterator[Watch]:
    before, watch, done = usage(), Watch(keeper, worker), threading.Event()

    def follow() -> None:
        with suppress(psutil.Error):  # the model has died, which its caller is about to hear
            while not done.wait(_INTERVAL):
                watch.poll()

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield watch
    finally:
        done.set()
        thread.join()
    with suppress(psutil.Error):
        watch.poll()
    watch.settle(before, usage())


def _size(process: psutil.Process) -> Size:
    if sys.platform != "linux":
        now = process.memory_info().rss
        return Size(now, now, 0)
    status = _fields(process.pid, "status")
    now = status["VmRSS"]
    return Size(now, status.get("VmHWM", now), status.get("RssFile", 0))


def _borrows_memory(process: psutil.Process, keeper: psutil.Process) -> bool:
    """Say whether a process still shares its parent's memory.

    Between vfork and exec, a process shows its parent's memory as its own.
    """
    parent = process.ppid()
    return parent != keeper.pid and process.memory_info() == psutil.Process(parent).memory_info()


def _fields(pid: int, name: str) -> dict[str, int]:
    text = Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    return {key: int(kib) * 1024 for key, kib in _FIELD.findall(text)}
