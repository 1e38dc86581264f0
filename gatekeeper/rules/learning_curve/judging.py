"""Judges a learning curve: training must not have gone on past its best step."""

import math
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np

from gatekeeper.api.rules import Judgement
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.common.formatting import digits_apart, figure
from gatekeeper.engine.context import Context
from gatekeeper.rules.learning_curve.charts import chart_history
from gatekeeper.rules.learning_curve.history import Curve, TrainingLog, read_history
from gatekeeper.rules.learning_curve.keys import LearningCurveRule

_ROUNDING = 1e-12


def judge(rule: LearningCurveRule, context: Context) -> Judgement:
    if context.candidate is None:
        raise GatekeeperError(
            f"Rule {quote(rule.id)} reads a model's training history, so give a candidate."
        )
    metric = rule.keys.metric
    history = read_history(context.sources, context.candidate, metric, rule.id)
    counter = history.counter
    steps, dev = history.curve(history.dev)
    found: dict[str, Any] = {"status": "inconclusive"}
    charts: dict[Hashable, object] = {}
    if len(dev) < 2:
        found["message"] = (
            f"The history has fewer than two dev values of {metric}, which is not a curve."
        )
        found["advice"] = "Log the dev value at every epoch."
    elif not np.isfinite(dev).any():
        found["message"] = f"Every dev value of {metric} in the history is NaN or infinite."
        found["advice"] = "Check the training."
    else:
        found = _last_against_best(rule, history, (steps, dev))
        if context.draws:
            curves = {"dev": (steps, dev)}
            with suppress(GatekeeperError):  # the rule does not need the train values
                curves["train"] = history.curve(history.train)
            charts[rule.id] = chart_history(rule, counter, curves, found["best_step"])
    return Judgement([rule.result(split="dev", rows=len(dev), **found)], charts=charts)


def _last_against_best(
    rule: LearningCurveRule, history: TrainingLog, curve: Curve
) -> dict[str, Any]:
    (steps, dev), allowed = curve, rule.keys.max_drop
    sign = 1 if rule.better == "higher" else -1
    at = int(np.where(np.isfinite(dev), sign * dev, -np.inf).argmax())
    best, last = float(dev[at]), float(dev[-1])
    limit = allowed.value * (abs(best) if allowed.unit == "percent" else 1)
    drop, ended = sign * (best - last), math.isfinite(last)
    holds = ended and drop <= limit + _ROUNDING * max(abs(best), abs(last))
    train = history.train if history.has_train else None

    best_at, last_at = (f"{history.counter} {steps[i]:.15g}" for i in (at, -1))
    digits = digits_apart(best, last)
    said = f"Dev {history.metric} was best at {best_at}, at {figure(best, digits=digits)}, "
    if ended:
        shown = figure(drop, digits=digits_apart(drop, limit, least=3))
        said += f"and ended at {figure(last, digits=digits)} at {last_at}: a drop of {shown}, "
        said += f"and max_drop allows {allowed.text}."
    else:
        said += f"and ended at {last} at {last_at}: training diverged."
    if train and holds and _diverged(history.as_logged(train), steps[-1]):
        holds = False
        said += " But the train value then became NaN or infinite: it diverged."
    elif train and ended and not holds and _improved(history.as_logged(train), steps[at], sign):
        said += " The train value went on improving, so the model is overfitting."
    advice = f"Use the checkpoint from {best_at}, or stop early and restore the best weights."
    margin = -sign * limit + 0.0
    return {
        "status": "pass" if holds else "fail",
        "value": last if ended else None,
        "baseline_value": best,
        "difference": last - best if ended else None,
        "margin": margin,
        "best_step": float(steps[at]),
        "compared_with": "best step",
        "requirement": f"vs best: {'>=' if sign > 0 else '<='} {figure(margin, signed=True)}",
        "message": said,
        "advice": None if holds else advice,
    }


def _diverged(curve: Curve, since: float) -> bool:
    steps, values = curve
    return not np.isfinite(values[steps > since]).all()


def _improved(curve: Curve, since: float, sign: int) -> bool:
    steps, values = curve
    known = np.isfinite(values) & np.isfinite(steps)
    before = known & (steps <= since)
    if not before.any():
        return False
    then, now = (values[rows & (steps == steps[rows].max())].mean() for rows in (before, known))
    return bool(sign * now > sign * then)
