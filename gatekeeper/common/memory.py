"""Refuses work that cannot fit in memory.

Otherwise the kernel would kill the run with no verdict.
"""

import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.resources import get_resources

ROWS_THAT_FIT = 500_000
_WIDE_ROW = 1000
_LEAST_BUDGET = 512 * 2**20
"""Python and its libraries take nearly half of this, so a smaller budget refuses nothing more."""
_SMALL = 32 * 2**20
_SPARE = 128 * 2**20
_UNLIMITED = 2**62
"""Cgroups 1 write a larger number than this for no limit."""
# For cgroups 2 and 1: the limit, the use, and the file cache, which is given back when needed.
_CONTROLLERS = {
    "": ("memory.max", "memory.current", ("inactive_file", "active_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_inactive_file", "total_active_file"),
    ),
}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8
_USUAL_MMAP_THRESHOLD = 128 * 2**10


def require(size: float, what: str, file: str | None = None) -> None:
    """Raise an error unless `size` more bytes are available.

    `what` names the work that needs them.
    """
    if size < _SMALL or size + _SPARE <= room():
        return
    _glibc("malloc_trim", 0)
    if size + _SPARE > (left := room()):
        cause = (
            f"{what} needs about {(size + _SPARE) / 2**30:,.1f} GiB more memory, and only "
            f"{max(left, 0) / 2**30:,.1f} GiB is free. Use fewer rows or columns, or "
            f"{'more --memory' if get_resources().memory else 'a larger machine'}."
        )
        raise GatekeeperError(Fault(cause, file, code="out_of_memory"))


def is_roomy(rows: int) -> bool:
    """Say whether a split of so many rows plainly fits, so that nothing need be estimated."""
    return not get_resources().memory and (rows < ROWS_THAT_FIT or rows * _WIDE_ROW < room())


def free(root: Path = Path("/")) -> int:
    """Return the bytes available on the machine, or in the container if it has fewer."""
    import psutil

    return min([psutil.virtual_memory().available, *_in_containers(root)])


def room() -> int:
    """Return the bytes that this process can still use, within its budget and its `ulimit`."""
    import psutil

    rooms = [free()]
    if budget := get_resources().memory:
        rooms.append(int(max(budget, _LEAST_BUDGET)) - psutil.Process().memory_info().rss)
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                rooms.append(limit - taken)
    return min(rooms)


def keep_freed() -> None:
    """Tell glibc to keep freed memory, since new pages can cost as much as the arithmetic.

    Only the command calls this. In a user's own process it would hold on to their memory.
    """
    for option, value in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1), (_M_ARENA_MAX, 1)):
        _glibc("mallopt", option, value)


@contextmanager
def sparing_old_objects() -> Iterator[None]:
    """Leave all that exists now out of garbage collections, which then take almost no time."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


@contextmanager
def reusing_freed() -> Iterator[None]:
    """Have glibc reuse a little freed memory, where the environment tells it to return it all.

    Dask starts its workers so. Each temporary array then costs new pages from the kernel.
    """
    if not (stated := os.environ.get("MALLOC_TRIM_THRESHOLD_", "")).isdigit():
        yield
        return
    _glibc("mallopt", _M_MMAP_THRESHOLD, _SMALL)
    _glibc("mallopt", _M_TRIM_THRESHOLD, 2 * _SPARE)
    try:
        yield
    finally:
        _glibc("mallopt", _M_TRIM_THRESHOLD, int(stated))
        _glibc("mallopt", _M_MMAP_THRESHOLD, _USUAL_MMAP_THRESHOLD)
        _glibc("malloc_trim", 0)


def _glibc(function: str, *arguments: int) -> None:
    if sys.platform == "linux":
        with suppress(AttributeError):  # another C library
            getattr(ctypes.CDLL(None), function)(*arguments)


def _in_containers(root: Path) -> Iterator[int]:
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if controller not in _CONTROLLERS:
                continue
            limit, usage, caches = _CONTROLLERS[controller]
            mount, own = root / "sys/fs/cgroup" / controller, Path(path.lstrip("/"))
            for folder in (mount / each for each in (own, *own.parents)):
                with suppress(OSError, ValueError):  # no such group here, or a limit of "max"
                    if (most := int((folder / limit).read_text())) >= _UNLIMITED:
                        continue
                    left = most - int((folder / usage).read_text())
                    stated = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    yield left + sum(int(stated.get(name, 0)) for name in caches)
