"""A probe, tried on two simulated models, so that no clock can make its check flaky."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from gatekeeper.api import Calls, Probe
from gatekeeper.measure.probes.readings import to_number
from gatekeeper.testing.subject import Subject, is_worse, outside, same

_MIB = 2**20


@dataclass
class _Memory:
    start: int
    peak: int


@dataclass
class _Simulated:
    """A `ServedModel`. The heavier it is, the more it costs, and the faster that cost grows."""

    weight: int
    rows: int = 1
    largest_batch: int = 4096
    used: int = 0

    def load(self) -> float:
        self.used += 50 * _MIB * self.weight
        return 0.5 * self.weight

    def exercise(self) -> None:
        self.call()

    def stage(self, rows: int) -> None:
        self.rows = rows

    def call(self) -> float:
        work: int = self.weight * self.rows**self.weight
        self.used += work * _MIB
        return work / 1000

    def warm_up(self) -> list[float]:
        return [self.call()]

    def offer(self, rate: float, calls: int) -> Calls:
        service = self.weight / 1000
        waits = np.arange(calls) * max(service - 1 / rate, 0)
        return Calls(service + waits, np.zeros(calls, bool), np.zeros(calls))

    @contextmanager
    def watching(self) -> Iterator[_Memory]:
        memory, self.used = _Memory(30 * _MIB, 30 * _MIB), 0
        yield memory
        memory.peak += self.used


def faults(subject: Subject[Probe]) -> Iterator[str]:
    probe = subject.item
    with tempfile.TemporaryDirectory() as folder:
        light, again, heavy = (_reading(subject, weight, Path(folder)) for weight in (1, 1, 2))
    if not math.isfinite(light) or not math.isfinite(heavy):
        yield "it has no finite value for an ordinary model."
        return
    for value in (light, heavy):
        yield from outside(value, probe.bounds)
    if "process" in probe.inputs:
        return  # it read this very process both times, which is neither steady nor heavier
    if not same(light, again):
        yield "two calls on the same measurements differ. Keep no state, and time with `model`."
    elif is_worse(light, heavy, probe.better):
        yield (
            f"it says better={probe.better!r}, but gives {light:.4g} to a light model and "
            f"{heavy:.4g} to a slower and larger one. The gate would promote the worse model."
        )


def _reading(subject: Subject[Probe], weight: int, folder: Path) -> float:
    seconds = np.random.default_rng(0).lognormal(-5, 0.3, 500) * weight
    file = folder / "model.bin"
    if subject.model is None or subject.model.path is None:
        file.write_bytes(np.random.default_rng(0).bytes(4096 * weight))
    else:
        file = Path(subject.model.path)
    offers = {
        "seconds": seconds,
        "cpu_seconds": 0.9 * seconds,
        "failed": np.arange(len(seconds)) < 5 * weight,
        "model": _Simulated(weight),
        "process": psutil.Process(),
        "batch_size": 8,
        "files": [file],
    }
    with subject.provided.running():
        return to_number(subject.call(offers))
