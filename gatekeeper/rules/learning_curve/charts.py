"""The data for the chart of a learning curve."""

from collections.abc import Mapping

import numpy as np

from gatekeeper.api import Floats
from gatekeeper.results.charts import History, Numbers
from gatekeeper.rules.learning_curve.keys import LearningCurveRule

_STRETCHES = 100


def chart_history(
    rule: LearningCurveRule, counter: str, curves: Mapping[str, tuple[Floats, Floats]], best: float
) -> History:
    thinned = {name: _thinned(*curve) for name, curve in curves.items()}
    return History(rule.id, rule.keys.metric, counter, thinned, best)


def _thinned(steps: Floats, values: Floats) -> tuple[Numbers, Numbers]:
    """Reduce a long curve to its ends and each stretch's extremes, so that no spike is lost."""
    known = np.isfinite(values)
    steps, values = steps[known], values[known]
    if len(values) > 2 * _STRETCHES:
        stretches = np.array_split(np.arange(len(values)), _STRETCHES)
        extremes = [at[pick(values[at])] for at in stretches for pick in (np.argmin, np.argmax)]
        kept = np.unique([0, *extremes, len(values) - 1])
        steps, values = steps[kept], values[kept]
    return steps.tolist(), values.tolist()
