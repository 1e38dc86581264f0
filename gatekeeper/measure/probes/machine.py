"""Where the probes ran, without which their figures mean little."""

import os
import platform
import re
from contextlib import suppress
from pathlib import Path

import psutil


def machine(threads: int) -> dict[str, str | int]:
    cpu = platform.machine()
    with suppress(OSError):
        named = re.search(r"^model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text(), re.M)
        cpu = named[1] if named else cpu
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": cpu,
        "cores": len(usable) or os.cpu_count() or 1,
        "memory": psutil.virtual_memory().total,
        "python": platform.python_version(),
        "threads": threads,
    }
