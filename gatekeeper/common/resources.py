"""The memory and the cluster that the user gave a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Resources:
    memory: float | None = None
    """The bytes that the gate may use. By default, what is free."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then measure the rows."""


_given: ContextVar[Resources | None] = ContextVar("resources", default=None)


def get_resources() -> Resources:
    return _given.get() or Resources()


@contextmanager
def using(resources: Resources) -> Iterator[None]:
    """Give these resources to whatever is judged during a `with` block."""
    token = _given.set(resources)
    try:
        yield
    finally:
        _given.reset(token)
