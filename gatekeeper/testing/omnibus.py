"""An omnibus test, tried on candidates that differ and on candidates that do not."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from gatekeeper.api import Floats, OmnibusTest, Undefined
from gatekeeper.selection.omnibus import run_omnibus
from gatekeeper.testing.subject import TRIALS, Subject, level_and_power, same

_NAMES = ["a", "b", "c"]


def faults(subject: Subject[OmnibusTest]) -> Iterator[str]:
    design, rng = subject.item.design, np.random.default_rng(0)

    def drawn(lead: float) -> list[Floats]:
        means = (0.5 + lead, 0.5, 0.5 - lead)
        if design == "rows":
            hardness = rng.uniform(-0.1, 0.1, 150)
            return [rng.random(150) < mean + hardness for mean in means]
        if design == "folds":
            hardness = rng.normal(0, 0.05, 12)
            return [rng.normal(mean + hardness, 0.02) for mean in means]
        return [rng.normal(mean, 0.02, 8 + at) for at, mean in enumerate(means)]

    def p_value(scores: list[Floats]) -> float:
        offers: dict[str, Any] = {"scores": scores, "better": "higher", "confidence": 0.95}
        found = run_omnibus(subject.provided, offers, "accuracy", _NAMES)
        if found.p_value is None:
            raise Undefined(found.message)
        return found.p_value

    alike = np.array([p_value(drawn(0)) for _ in range(TRIALS // 2)])
    yield from level_and_power(alike, np.array([p_value(drawn(0.3)) for _ in range(10)]))
    scores = drawn(0)
    kept = [each.copy() for each in scores]
    first = p_value(scores)
    if not all(map(np.array_equal, scores, kept)):
        yield "it changes the scores that it is given, which other tests share."
    elif not same(first, p_value(scores)):
        yield "two calls on the same scores differ. Seed whatever is random."
    elif not same(first, p_value([*scores[1:], scores[0]])):
        yield "its p-value depends on the order of the candidates."
    with suppress(Undefined):
        if p_value([kept[0].copy() for _ in _NAMES]) < 0.05:
            yield "it finds a difference among candidates with the same scores."
