"""What is being checked, and what the checks of several kinds share."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from typing import Any, Generic, TypeVar, get_args, get_type_hints

import numpy as np
from pydantic import TypeAdapter

from gatekeeper.api import Floats, Task
from gatekeeper.api.metric import Declared
from gatekeeper.common.errors import GatekeeperError, quote, suggest_name
from gatekeeper.registry import TASKS, Provided, Registry

T = TypeVar("T", bound=Declared)
TRIALS = 400


@dataclass(frozen=True)
class SampleModel:
    """A saved model for a runner to load, and a batch of two or more rows that it takes."""

    path: str | PathLike[str] | None
    batch: Any = None
    expected: Any = None
    """What the model's own library predicts for the batch."""
    entry: str | None = None
    """The manifest's `python`, for a runner that takes it."""


@dataclass(frozen=True)
class Subject(Generic[T]):
    provided: Provided[T]
    options: dict[str, Any]
    model: SampleModel | None
    registry: Registry
    """All the installed plugins, and the one under test if it is a file."""

    @property
    def item(self) -> T:
        return self.provided.item

    def find_tasks(self) -> dict[str, Task]:
        return {each.item.name: each.item for each in self.registry.find_all(TASKS)}

    def call(self, offers: Mapping[str, Any]) -> Any:
        with self.provided.running():
            return self.item.call(offers.__getitem__, self.options)


def options_for(item: Declared, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return those given, and for each other that is required, an ordinary value of its type."""
    for name in given.keys() - item.options.keys():
        raise GatekeeperError(f"it has no option {quote(name)}. {suggest_name(name, item.options)}")
    required = [name for name, each in item.options.items() if each.default is each.empty]
    return {name: _ordinary(item, name) for name in required if name not in given} | dict(given)


def _ordinary(item: Declared, name: str) -> Any:
    if name in getattr(item, "columns", ()):
        return name
    with suppress(KeyError, NameError, TypeError):
        annotation = get_type_hints(item.function, include_extras=True)[name]
        for value in (0.5, 2, *get_args(annotation)):
            with suppress(ValueError):
                return TypeAdapter(annotation).validate_python(value)
    raise GatekeeperError(f"give its option with `options={{{item.name!r}: {{{name!r}: ...}}}}`.")


def same(first: Any, second: Any) -> bool:
    return bool(np.allclose(first, second, rtol=1e-6, atol=1e-9, equal_nan=True))


def outside(value: float, bounds: tuple[float, float]) -> Iterator[str]:
    if not bounds[0] - 1e-9 <= value <= bounds[1] + 1e-9:
        yield f"it gave {value:.4g}, outside its `bounds` of {bounds[0]:g} to {bounds[1]:g}."


def is_worse(value: float, than: float, better: str | None) -> bool:
    return not same(value, than) and (value < than if better == "higher" else value > than)


def too_often(hits: Floats, promised: float) -> bool:
    """Say whether hits exceed the promised rate by half, and by three standard errors more."""
    allowed = 1.5 * promised + 3 * math.sqrt(promised * (1 - promised) / len(hits))
    return bool(np.mean(hits) > allowed)


def level_and_power(alike: Floats, apart: Floats) -> Iterator[str]:
    """Judge the p-values of trials with no difference, and of trials with a gross one."""
    both = np.concatenate([alike, apart])
    if not ((both >= 0) & (both <= 1 + 1e-9)).all():
        yield "it gave a p-value that is NaN or outside [0, 1] on ordinary data."
    if too_often(alike < 0.05, 0.05):
        yield f"with no difference, {np.mean(alike < 0.05):.0%} of its p-values were below 0.05."
    if np.mean(apart < 0.05) < 0.8:
        yield "it misses a gross difference, so it could never raise an alarm."
