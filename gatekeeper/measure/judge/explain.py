"""Puts findings into words: what a rule asks, why it has its status, and what to do next."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from gatekeeper.common.errors import quote, quote_list
from gatekeeper.common.formatting import count_noun, digits_apart, figure, span
from gatekeeper.measure.judge.bounds import FAIL, INCONCLUSIVE, PASS, Bound
from gatekeeper.measure.judge.findings import Findings
from gatekeeper.measure.metric_rule import FOLDS, MetricRule

NO_CONSTANT = "No constant prediction has this number, so the comparison with 'trivial' is waived."


def requirement(found: Findings, s: int) -> str:
    """Say what the rule asks of slice `s`, such as `>= 0.9`, `diff > 0` or `<= +0.0066 (2%)`."""
    unit, margin, said = found.rule.scale.unit, found.rule.margin, []
    for bound in found.bounds:
        sign = (">" if bound.side > 0 else "<") + ("" if bound.strict else "=")
        limit = float(bound.limit[s])
        if not bound.is_margin:
            subject = {"max_gap": "gap ", "min_ratio": "ratio "}.get(bound.key, "")
            said.append(f"{subject}{sign} {figure(limit, _unit(found, bound), digits=12)}")
        elif margin and margin.relative:
            untold = math.isnan(limit)
            amount = "" if untold else figure(limit, unit, digits=3, signed=True) + " "
            said.append(f"{sign} {amount}({margin.amount.text})")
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
    if bound.inference is None:
        return f"{seen}, which {'meets' if status == PASS else 'misses'} {asked}, as observed."
    missing = bound.inference.reasons.get(s)
    if bound.evidence == "observed":
        verdict = f"{seen}, which {'meets' if status == PASS else 'misses'} {asked}."
        if missing:
            return f"{verdict} It has no interval: {missing}."
        if found.is_within_noise(s):
            return f"{verdict} That is within noise: the interval is {_interval(found, bound, s)}."
        return verdict
    if missing:
        return f"{seen}, but that cannot be tested: {missing}."
    interval = f"Its interval, {_interval(found, bound, s)},"
    if status == FAIL:
        return f"{seen}. {interval} wholly misses {asked}."
    if status == INCONCLUSIVE:
        return f"{seen}. {interval} leaves open whether it meets {asked}."
    if bound.evidence == "proven":
        return f"{seen}. {interval} wholly meets {asked}."
    return f"{seen}. {interval} does not rule out {asked}."


def message(found: Findings) -> str:
    """Explain the rule's status on one split."""
    s, rule = found.closest, found.rule
    if not rule.keys.per:
        said = [why(found, s)]
    elif not found.counted.any():
        return f"Every slice is exempt, with under {rule.keys.min_rows} rows to go on."
    else:
        said = [_tally(found), f"In {quote(found.names[s])}: {why(found, s)}"]
        if found.status != found.statuses[s]:
            said[1] = f"There is no slice to compare with that has {rule.keys.min_rows or 1} rows."
        exempt = [name for name, ok in zip(found.names, found.counted, strict=True) if not ok]
        if exempt:
            said.append(f"Exempt, under min_rows: {quote_list(exempt, 5)}.")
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
            "Check that the candidate's file is the new model's. For a retrain, use max_regression."
        )
    if found.status == FAIL:
        if bound.partner is not None:
            return _to_even_out(found, s, int(bound.partner[s]))
        keep = "Keep the baseline, or improve" if bound.is_margin else "Improve"
        where = f" in {quote(found.names[s])}" if keys.per else ""
        close = " More rows would show whether the miss is real." if bound.within_noise()[s] else ""
        return f"{keep} the model's {found.rule.subject}{where}.{close}"
    if bound.inference and s in bound.inference.reasons:
        fix = bound.inference.reasons[s].partition(". ")[2]
        return f"{fix}." if fix else f"Add test data that has what is missing{exempt}."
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
    s, measured, said = found.closest, found.measured, []
    bound = found.bound(s)
    if rows_needed and measured.rows is not None:
        needed, units = f"{rows_needed:,} rows", measured.units[s] if measured.units else None
        if units:
            growth = rows_needed / (measured.height or measured.rows[s])
            needed = f"{math.ceil(units[0] * growth):,} {units[1]} ({needed})"
        if bound.meets(bound.estimate)[s]:
            said.append(f"If the effect is real, about {needed} in all would prove it.")
        else:
            said.append(f"Improve the model: with {needed} like these it would likely fail.")
        if units:
            said.append(f"More rows for the same {units[0]:,} would help little.")
    elif measured.split == FOLDS:
        said.append("These scores cannot settle it. Compare on a test set, or on more data.")
    else:
        said.append("The value sits on the limit, so more rows are unlikely to settle it.")
    for key, amount in (could or {}).items():
        said.append(f"As it is, it would pass `{key}: {figure(amount, found.rule.scale.unit)}`.")
    return " ".join(said)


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
    said = f"{int((statuses == PASS).sum()):,} of {count_noun(len(statuses), 'slice')} hold"
    if share := found.rule.keys.min_share:
        said += f", and {share:.4%}".rstrip("0%").rstrip(".") + "% must"
    for status, verb in ((FAIL, "failing"), (INCONCLUSIVE, "inconclusive")):
        at = np.flatnonzero(found.counted & (found.statuses == status)).tolist()
        if len(at) > 1 or (at and at[0] != found.closest):
            said += f"; {verb}: {quote_list((found.names[s] for s in at), 4)}"
    return said + "."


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
        return "the aim of being better"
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
    said = f"It could have detected a violation of {typical}, four times in five"
    return [f"{said}, in a typical slice, and of {most} in any." if len(sizes) > 1 else f"{said}."]
