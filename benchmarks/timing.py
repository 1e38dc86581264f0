"""Times whole processes side by side."""

import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

GATE = [sys.executable, "-m", "gatekeeper"]

# Linux starts a process's peak memory at its parent's size, so the parent has to be a tiny one.
STOPWATCH = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds = time.perf_counter() - start
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open(sys.argv[1], "w") as file:
    print(seconds, peak, os.waitstatus_to_exitcode(status), file=file)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    code: int
    output: str
    errors: str


def run(command: list, folder: Path, environment=os.environ, under: tuple[str, ...] = ()) -> Run:
    """Runs a command once. `under` is a wrapper, such as `unshare -n`, which is not timed."""
    with tempfile.NamedTemporaryFile("r") as figures:
        done = subprocess.run(
            [*under, sys.executable, "-IS", "-c", STOPWATCH, figures.name, *command],
            cwd=folder,
            env={k: v for k, v in environment.items() if k != "PYTHONDONTWRITEBYTECODE"},
            capture_output=True,
            text=True,
            check=True,
        )
        seconds, peak, code = figures.read().split()
    return Run(float(seconds), int(peak), int(code), done.stdout, done.stderr)


def race(commands: dict[str, list], folder: Path, rounds: int = 5) -> dict[str, tuple[float, str]]:
    """Each command's median seconds and its output. They take turns, after a round to warm up."""
    runs = {name: [] for name in commands}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            runs[name].append(done := run(command, folder))
            if done.code not in (0, 1) or done.errors:
                sys.exit(f"{name} exited {done.code}:\n{done.errors}")
    return {
        name: (statistics.median(each.seconds for each in done[1:]), done[-1].output)
        for name, done in runs.items()
    }
