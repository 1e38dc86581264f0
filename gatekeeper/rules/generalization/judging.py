"""Judges the chain from the target to live data, and says what each broken link points to."""

from dataclasses import replace
from functools import partial

import numpy as np

from gatekeeper.api import Floats, Inference
from gatekeeper.api.rules import Judgement
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.common.formatting import digits_apart, figure, span
from gatekeeper.engine.context import Context
from gatekeeper.measure.averaging import average_splits
from gatekeeper.measure.judge import result
from gatekeeper.measure.marks import complete_rule
from gatekeeper.measure.measured import Measured
from gatekeeper.measure.spilling import expect_same_rows, measure_rows
from gatekeeper.results.verdict import RuleResult
from gatekeeper.rules.generalization.keys import TARGET, GeneralizationRule, Link

_BIAS = (
    "The model does not fit even its training data: this is underfitting (bias).",
    "Use a bigger model or a better optimizer.",
)
_VARIANCE = (
    "The model does worse on new rows than on its training data: this is overfitting (variance).",
    "Add more training data or regularization.",
)
_OVERFITTED = (
    "The model's choices were overfitted to {earlier}.",
    "Get a bigger {earlier} set, and choose the model again on it.",
)
_MISMATCH = (
    "The dev and test distribution, or the metric, is wrong for live use.",
    "Change the dev and test sets to match live data, or change the metric.",
)
_UNTRAINED = (
    "Without the training split, this could be bias or variance.",
    "Add train to 'splits' to tell which.",
)


def judge(rule: GeneralizationRule, context: Context) -> Judgement:
    candidate = context.candidate
    if candidate is None:
        raise GatekeeperError(f"Rule {quote(rule.id)} measures a model, so give a candidate.")
    links = [replace(k, rule=complete_rule(k.rule, context, candidate)) for k in rule.links]
    measuring = replace(links[0].rule, margin=None)
    source = measuring.computed
    assert source is not None
    if "test" in rule.keys.splits:
        expect_same_rows(context, "test", ())
    splits = {
        name: measure_rows(context, measuring, source, name, paired=False, trivial=False)
        for name in rule.keys.splits
        if name != TARGET
    }
    results = []
    for link in links:
        later = splits[link.later]
        if link.earlier == TARGET and rule.keys.target:
            target = rule.keys.target.value
            earlier, gap = np.array([target]), _transformed(later, 1, -target)
        else:
            # The splits hold different rows, so the gap is the mean of two independent parts.
            earlier = splits[link.earlier].value
            gap = average_splits([_transformed(later, 2), _transformed(splits[link.earlier], -2)])
        compared = replace(later, baseline=earlier, change=gap.own, reasons=gap.reasons)
        judged = result.judge_for_any_try(link.rule, [compared], context.confidence)
        results.append(judged.amend(partial(_explained, link=link, gap=gap, context=context)))
    if not context.draws:
        return Judgement(results)
    from gatekeeper.results.charts import Chain

    return Judgement(results, charts={rule.id: Chain(rule.stages, rule.result_ids)})


def _transformed(measured: Measured, factor: float, offset: float = 0) -> Measured:
    """Return the measurement of `factor` times the metric, plus `offset`."""
    own = measured.own

    def infer(null: Floats, confidence: float) -> Inference:
        assert own is not None
        found = own((null - offset) / factor, confidence)
        low, high = (factor * end + offset for end in (found.low, found.high))
        error = abs(factor) * np.asarray(found.standard_error, dtype=float)
        return replace(
            found, low=np.minimum(low, high), high=np.maximum(low, high), standard_error=error
        )

    return replace(measured, value=factor * measured.value + offset, own=own and infer)


def _explained(judged: RuleResult, link: Link, gap: Measured, context: Context) -> RuleResult:
    advice = None
    if judged.difference is None:
        said = [f"{judged.metric} is undefined: {gap.reasons.get(0, 'it is not a number')}."]
        advice = f"Add rows on which {judged.metric} is defined, or choose another metric."
    else:
        said = [_figures(judged, link)]
        if judged.status == "fail":
            diagnosis, advice = (text.format(earlier=link.earlier) for text in _diagnosis(link))
            said.append(diagnosis)
            if drift := _failed_drift(link, context):
                said[1:] = [
                    f"Drift between these splits is the likelier cause, since {drift} failed. "
                    f"Otherwise, {diagnosis[0].lower()}{diagnosis[1:]}"
                ]
                advice = f"Fix the drift first. If the gap remains: {advice[0].lower()}{advice[1:]}"
        elif judged.status == "inconclusive":
            said.append("There are too few rows to tell whether the drop is within the limit.")
            advice = "Add rows to the smaller split, or allow a larger max_drop."
    if "within_noise" in judged.cautions:
        said.append("That is within noise: other rows could put it on either side of the limit.")
    message = " ".join([*said, *gap.cautions.values()])
    update = {
        "message": message,
        "advice": advice,
        "could_pass": None,
        "compared_with": link.earlier,
        "requirement": f"vs {link.earlier}: {judged.requirement.removeprefix('diff ')}",
    }
    if link.earlier != TARGET:
        # More rows of one split alone cannot settle a gap between two.
        update["rows_needed"] = None
    return judged.model_copy(update=update)


def _figures(judged: RuleResult, link: Link) -> str:
    value, earlier, gap, unit = judged.value, judged.baseline_value, judged.difference, judged.unit
    assert value is not None and earlier is not None and gap is not None
    assert judged.margin is not None and link.rule.margin is not None
    digits = digits_apart(value, earlier)
    against = figure(earlier, unit, digits=digits)
    against = f"a target of {against}" if link.earlier == TARGET else f"{against} on {link.earlier}"
    shown = figure(gap, unit, digits=digits_apart(gap, judged.margin, least=3), signed=True)
    if judged.difference_interval:
        shown += f" (interval {span(judged.difference_interval, unit, digits=2, signed=True)})"
    margin = link.rule.margin
    came_to = f", which is {figure(abs(judged.margin), unit)}" if margin.relative else ""
    return (
        f"{judged.metric} is {figure(value, unit, digits=digits)} on {link.later} against "
        f"{against}, a difference of {shown}. It may be worse by at most {margin.amount.text} "
        f"(max_drop){came_to}."
    )


def _diagnosis(link: Link) -> tuple[str, str]:
    if link.earlier == TARGET:
        return _BIAS if link.later == "train" else _UNTRAINED
    if link.later == "live":
        return _MISMATCH
    return _VARIANCE if link.earlier == "train" else _OVERFITTED


def _failed_drift(link: Link, context: Context) -> str | None:
    """Return the id of a drift rule between the link's two splits that failed, if there is one."""
    for rule, found in context.earlier:
        on_these = rule.kind.name == "drift" and rule.reads.splits == {link.earlier, link.later}
        if on_these and found.status == "fail":
            return rule.id
    return None
