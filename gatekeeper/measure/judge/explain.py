"""Puts findings into words: what a rule asks, why it has its status, and what to do next."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from gatekeeper.common.errors import quote, quote_list
from gatekeeper.common.formatting import count_noun, digits_apart, figure, span, write_limit
from gatekeeper.measure.judge.bounds import FAIL, INCONCLUSIVE, PASS, Bound
from gatekeeper.measure.judge.findings import Findings
from gatekeeper.measure.measured import Measured
from gatekeeper.measure.metric_rule import FOLDS, MetricRule

NO_CONSTANT = (
    "The 'trivial' baseline is a constant prediction, which has no value for this metric, so the "
    "comparison is waived."
)
_ESTIMATES = {"max_gap": "gap", "min_ratio": "ratio", "min": "value", "max": "value"}


def requirement(found: Findings, s: int) -> str:
    """Say what the rule asks of slice `s`, such as `>= 0.9`, `diff > 0` or `diff <= +2%`."""
    unit, margin, said = found.rule.scale.unit, found.rule.margin, []
    for bound in found.bounds:
        sign = (">" if bound.side > 0 else "<") + ("" if bound.strict else "=")
        limit = float(bound.limit[s])
        if not bound.is_margin:
            subject = {"max_gap": "gap ", "min_ratio": "ratio "}.get(bound.key, "")
            said.append(f"{subject}{sign} {figure(limit, _unit(found, bound), digits=12)}")
        elif margin and margin.relative:
            way = "+" if bound.side * margin.gain > 0 else "-" if margin.gain else ""
            said.append(f"diff {sign} {way}{margin.amount.text}")
        else:
            said.append(f"diff {sign} {figure(limit, unit, digits=12, signed=True)}")
    return ", ".join(said)


def why(found: Findings, s: int) -> str:
    """Explain the status of slice `s` in a sentence or two."""
    measured, metric = found.measured, found.rule.subject
    if np.isnan(measured.value[s]):
        return f"{metric} is undefined: {measured.reasons.get(s, 'it is not a number')}."
    if not found.bounds:
        return NO_CONSTANT
    bound = found.bound(s)
    if np.isnan(bound.estimate[s]):
        if bound.is_margin:
            return f"The baseline's {metric} is undefined: {measured.reasons.get(s, 'it is NaN')}."
        if bound.key == "min_ratio" and (measured.value[found.counted] <= 0).any():
            return "A ratio needs values of 0 or more, and a slice above 0 to compare with."
        return "There is no other slice with a value to compare with."
    if bound.is_hopeless(s):
        return "The candidate's predictions are identical to the baseline's, so it is no better."
    return _held_against(found, bound, s)


def _held_against(found: Findings, bound: Bound, s: int) -> str:
    """Say what was measured, what was asked, and how the interval decides between them."""
    seen, asked, status = _seen(found, bound, s), _asked(found, bound, s), found.statuses[s]
    verdict = f"{seen}, which {'meets' if status == PASS else 'misses'} {asked}."
    if bound.inference is None:
        return verdict
    missing = bound.inference.reasons.get(s)
    if missing and bound.evidence == "observed":
        return f"{verdict} It has no interval: {missing}."
    if missing:
        return f"{seen}, but that cannot be tested: {missing}."
    truth, interval = (
        f"the true {_ESTIMATES.get(bound.key, 'difference')}",
        _interval(found, bound, s),
    )
    if bound.evidence == "observed":
        noise = f" That is within noise: {truth} could be anywhere in the range {interval}."
        return verdict + noise * found.is_within_noise(s)
    return (
        f"{seen}. Allowing for noise, {truth} is in the range {interval}, so "
        f"{_conclude(bound, status, asked)}."
    )


def _conclude(bound: Bound, status: int, asked: str) -> str:
    """Say what follows from an interval, as the end of a sentence."""
    met, missed = f"it meets {asked}", f"it misses {asked}"
    if bound.strict:
        met, missed = "the candidate is better", "the candidate is not better"
    if status == FAIL:
        return missed
    if status == INCONCLUSIVE:
        return f"the data cannot show whether {met}"
    return met if bound.evidence == "proven" else f"there is no proof that {missed}"


def message(found: Findings) -> str:
    """Explain the rule's status on one split."""
    s, rule = found.closest, found.rule
    if not rule.keys.per:
        said = [why(found, s)]
    elif not found.counted.any():
        return (
            f"No slice was judged: each has fewer usable rows than min_rows ({rule.keys.min_rows})."
        )
    else:
        said = [_tally(found), f"In {quote(found.names[s])}: {why(found, s)}"]
        if found.status != found.statuses[s]:
            said[1] = f"There is no slice to compare with that has {rule.keys.min_rows or 1} rows."
        exempt = [name for name, ok in zip(found.names, found.counted, strict=True) if not ok]
        if exempt:
            said.append(f"Exempt, with fewer rows than min_rows: {quote_list(exempt, 5)}.")
    if found.status == PASS and rule.keys.evidence == "unrefuted":
        said += _detectable(found)
    if found.measured.no_constant and found.bounds:
        said.append(NO_CONSTANT)
    return " ".join(said)


def advice(found: Findings, rows_needed: int | None, could: dict[str, float] | None) -> str | None:
    """Say what to do next about a rule that did not pass."""
    if found.status == PASS:
        return None
    s, keys = found.closest, found.rule.keys
    exempt = ", or set min_rows to exempt slices this small" if keys.per else ""
    if not found.counted.any() or found.status != found.statuses[s]:
        return "Add rows, merge slices, or lower min_rows."
    if not found.bounds or np.isnan(found.bound(s).estimate[s]):
        return (
            f"Add rows on which {found.rule.subject} is defined{exempt}, or choose another metric."
        )
    bound = found.bound(s)
    if bound.is_hopeless(s):
        return (
            "Check that the candidate's file holds the new model's predictions. If an equally good "
            "model should pass, as after retraining, use max_regression."
        )
    if found.status == FAIL:
        if bound.partner is not None:
            return _to_even_out(found, s, int(bound.partner[s]))
        keep = "Keep the baseline, or improve" if bound.is_margin else "Improve"
        where = f" in {quote(found.names[s])}" if keys.per else ""
        close = " The miss could be chance, and more test data would tell." * bool(
            bound.within_noise()[s]
        )
        return f"{keep} the model's {found.rule.subject}{where}.{close}"
    if bound.inference and s in bound.inference.reasons:
        fix = bound.inference.reasons[s].partition(". ")[2]
        return f"{fix}." if fix else f"Add test rows of the kind that is lacking{exempt}."
    return _to_settle(found, rows_needed, could)


def _to_even_out(found: Findings, s: int, other: int) -> str:
    """Say what to do about two slices that are too far apart."""
    scale, value, metric = found.rule.scale, found.measured.value, found.rule.subject
    if scale.better is None:
        names = f"{quote(found.names[s])} and {quote(found.names[other])}"
        return f"Find what makes {metric} differ between {names}, such as a feature or the cut-off."
    weaker = s if scale.side * (value[s] - value[other]) < 0 else other
    name = quote(found.names[weaker])
    return f"Improve the model's {metric} in {name}, such as with more training data for it."


def name_rows(rule: MetricRule) -> list[str]:
    """Return a sentence on the rule's `where` and `weight`, if it has either."""
    where, weight = rule.keys.where, rule.keys.weight
    said = [f"where {where}"] * bool(where) + [f"weighted by {weight}"] * bool(weight)
    return [f"On rows {', '.join(said)}:"] if said else []


def _unit(found: Findings, bound: Bound) -> str | None:
    return None if bound.key == "min_ratio" else found.rule.scale.unit


def _in_points(found: Findings, gap: float, digits: int = 3) -> str | None:
    """Write a gap between two shares in points, which cannot be taken for a relative change."""
    is_share = found.rule.scale.bounds in ((0, 1), (-1, 1))
    return f"{gap * 100:.{digits}g} point{'s' * (round(gap * 100, 9) != 1)}" if is_share else None


def _to_settle(found: Findings, rows_needed: int | None, could: dict[str, float] | None) -> str:
    """Say what to do about an interval that lies on both sides of the limit."""
    s, measured = found.closest, found.measured
    bound = found.bound(s)
    if measured.split == FOLDS and not (rows_needed and measured.rows is not None):
        said = ["Fold scores are too noisy to decide this. Compare on a test set, or on more data."]
    elif not rows_needed or measured.rows is None:
        said = ["The result is almost exactly at the limit, so more test data is unlikely to help."]
    elif bound.meets(bound.estimate)[s]:
        said = [_ask_for_rows(measured, s, rows_needed)]
    else:
        worse = bound.is_margin and bound.side * bound.estimate[s] < 0
        looks = "looks worse than the baseline" if worse else "seems to fall short of the rule"
        said = [f"The candidate {looks}, so more test data is unlikely to help. Improve the model."]
    for key, amount in (could or {}).items():
        written = write_limit(amount, found.rule.scale.unit)
        said.append(f"It would pass a looser rule, `{key}: {written}`.")
    return " ".join(said)


def _ask_for_rows(measured: Measured, s: int, rows_needed: int) -> str:
    """Say how much test data would prove a result that looks good enough."""
    assert measured.rows is not None
    needed, only_new = f"{rows_needed:,} rows", ""
    if units := measured.units[s] if measured.units else None:
        growth = rows_needed / (measured.height or measured.rows[s])
        needed = f"{math.ceil(units[0] * growth):,} {units[1]} ({needed})"
        only_new = f" More rows for the same {units[0]:,} would help little."
    return (
        f"Add test data. If the result holds up, about {needed} in total would prove it.{only_new}"
    )


def could_pass(found: Findings) -> dict[str, float] | None:
    """Return the strictest limit or margin that an inconclusive rule would pass on these rows."""
    if found.status != INCONCLUSIVE or not found.bounds or not found.counted.any():
        return None
    bound = found.bound(found.closest)
    ends = bound.side * bound.ends[0]
    worst = float(ends[found.closest] if found.rule.keys.min_share else ends[found.counted].min())
    if not math.isfinite(worst) or bound.inference is None:
        return None
    if not bound.is_margin:
        return {bound.key: _rounded(bound.side * worst, up=bound.side < 0, digits=4)}
    if worst > 0:
        return {"min_improvement": _rounded(worst, up=False, digits=3)}
    return {"max_regression": _rounded(-worst, up=True, digits=3)}


def _rounded(value: float, *, up: bool, digits: int) -> float:
    context = Context(prec=digits, rounding=ROUND_CEILING if up else ROUND_FLOOR)
    return float(context.create_decimal_from_float(value))


def _tally(found: Findings) -> str:
    statuses = found.statuses[found.counted]
    said = f"{int((statuses == PASS).sum()):,} of {count_noun(len(statuses), 'slice')} passed"
    if share := found.rule.keys.min_share:
        said += f", and {share:.4%}".rstrip("0%").rstrip(".") + "% must"
    for status, verb in ((FAIL, "failing"), (INCONCLUSIVE, "inconclusive")):
        at = np.flatnonzero(found.counted & (found.statuses == status)).tolist()
        if len(at) > 1 or (at and at[0] != found.closest):
            said += f"; {verb}: {quote_list((found.names[s] for s in at), 4)}"
    missed = np.any([~bound.meets(bound.estimate) for bound in found.bounds], axis=0)
    spared = np.flatnonzero(found.counted & (found.statuses == PASS) & missed).tolist()
    if not spared or found.rule.keys.evidence != "unrefuted":
        return f"{said}."
    spared.sort(key=lambda s: min(b.side * (b.estimate[s] - b.limit[s]) for b in found.bounds))
    names = quote_list((found.names[s] for s in spared), 4)
    return (
        f"{said}. The rule is missed on the rows of {names}, but that could be chance, so it "
        "counts as a pass."
    )


def _seen(found: Findings, bound: Bound, s: int) -> str:
    unit, metric, measured = found.rule.scale.unit, found.rule.subject, found.measured
    value, estimate = float(measured.value[s]), float(bound.estimate[s])
    shown = figure(
        estimate, unit, digits=digits_apart(estimate, bound.limit[s]), signed=bound.is_margin
    )
    if bound.partner is not None:
        other, digits = bound.partner[s], digits_apart(estimate, bound.limit[s], least=3)
        apart = f"a gap of {_in_points(found, estimate, digits) or shown}"
        if bound.key == "min_ratio":
            apart = f"a ratio of {figure(estimate, digits=digits)}"
        return (
            f"{metric} is {figure(value, unit)} against {figure(measured.value[other], unit)} in "
            f"{quote(found.names[other])}, {apart}"
        )
    if not bound.is_margin:
        return f"{metric} is {shown}"
    assert measured.baseline is not None
    digits = digits_apart(value, measured.baseline[s])
    return (
        f"{metric} is {figure(value, unit, digits=digits)} against the baseline's "
        f"{figure(measured.baseline[s], unit, digits=digits)}, a difference of {shown}"
    )


def _asked(found: Findings, bound: Bound, s: int) -> str:
    margin, unit = found.rule.margin, found.rule.scale.unit
    if not bound.is_margin or margin is None:
        amount = getattr(found.rule.keys, bound.key)
        points = _in_points(found, amount.value, 12) if bound.key == "max_gap" else None
        return f"the limit ({bound.key}: {amount.text}{f', which is {points}' if points else ''})"
    if bound.strict:
        return "the requirement to beat the baseline"
    came_to = f", which is {figure(abs(bound.limit[s]), unit)}" if margin.relative else ""
    return f"the margin ({bound.key}: {margin.amount.text}{came_to})"


def _interval(found: Findings, bound: Bound, s: int) -> str:
    assert bound.inference is not None
    ends = (float(bound.inference.low[s]), float(bound.inference.high[s]))
    digits = digits_apart(float(bound.limit[s]), *ends, least=3)
    if bound.key == "max_gap" and (points := _in_points(found, ends[1], digits)):
        return f"{ends[0] * 100:.{digits}g} to {points}"
    return span(ends, _unit(found, bound), digits=digits, signed=bound.is_margin)


def _detectable(found: Findings) -> list[str]:
    if not found.bounds or found.bounds[0].inference is None:
        return []
    bound = found.bounds[0]
    unit = _unit(found, bound)
    sizes = np.abs(bound.detectable() - bound.limit)[found.counted]
    if np.isnan(sizes).all():
        return []
    typical, most = (figure(float(f(sizes)), unit, digits=2) for f in (np.nanmedian, np.nanmax))
    said = f"With this much data, the rule could have detected a miss of about {typical} or more"
    return [
        f"{said} in a typical slice, and of {most} in any slice." if len(sizes) > 1 else f"{said}."
    ]
