"""A two-sample test, tried on columns that have drifted and on columns that have not."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from gatekeeper.api import Floats, TwoSampleTest, Undefined
from gatekeeper.stats import distances
from gatekeeper.testing.subject import TRIALS, Subject, level_and_power, same

_SIZES = (200, 120)
_SHARES = np.array([0.6, 0.25, 0.1, 0.05])


def faults(subject: Subject[TwoSampleTest]) -> Iterator[str]:
    numeric, rng = subject.item.compares == "numbers", np.random.default_rng(0)

    def drawn(*, drifted: bool) -> tuple[Floats, Floats]:
        if numeric:  # in place and in spread, since a test may look for only one of them
            first, second = (np.sort(rng.normal(size=size)) for size in _SIZES)
            return first, 3 * second + 3 if drifted else second
        shares = (_SHARES, _SHARES[::-1] if drifted else _SHARES)
        counts = [rng.multinomial(n, p).astype(float) for n, p in zip(_SIZES, shares, strict=True)]
        return counts[0], counts[1]

    def p_value(first: Floats, second: Floats, worth: float = 1.0) -> float:
        first.flags.writeable = second.flags.writeable = False
        measure = distances.kolmogorov_smirnov if numeric else distances.jensen_shannon
        offers = {
            "first": first,
            "second": second,
            "sizes": tuple(worth * size for size in _SIZES),
            "distance": measure(first, second),
            "rng": np.random.default_rng(0),
        }
        with subject.provided.running():
            return float(subject.call(offers))

    alike = np.array([p_value(*drawn(drifted=False)) for _ in range(TRIALS)])
    apart = np.array([p_value(*drawn(drifted=True)) for _ in range(20)])
    yield from level_and_power(alike, apart)
    pairs = [drawn(drifted=False) for _ in range(20)]
    once, twice = ([p_value(*pair) for pair in pairs] for _ in range(2))
    if not same(once, twice):
        yield "two calls on the same data differ. Draw from the input 'rng'."
    if "sizes" in subject.item.inputs:
        grouped = [p_value(*pair, worth=0.2) for pair in pairs]
        if not np.mean(grouped) > np.mean(once):
            yield "it takes 'sizes', but is as sure when the rows are worth fewer."
    constant = [np.ones(size) if numeric else np.array([float(size)]) for size in _SIZES]
    with suppress(Undefined):
        if p_value(constant[0], constant[1]) < 0.05:
            yield "it finds drift in a column that has one value throughout."
