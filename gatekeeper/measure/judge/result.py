"""Turns a rule's findings into its result in the verdict."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from gatekeeper.api import Floats, Inference
from gatekeeper.common.formatting import count_noun
from gatekeeper.measure.judge import explain
from gatekeeper.measure.judge.bounds import INCONCLUSIVE, PASS, STATUSES
from gatekeeper.measure.judge.findings import Findings, counted_slices, find
from gatekeeper.measure.measured import Measured
from gatekeeper.measure.metric_rule import MetricRule
from gatekeeper.results.verdict import Detail, RuleResult, Status

_EXPLAINED_SLICES = 200
_MOST_ROWS = 1e15


def judge_for_any_try(
    rule: MetricRule, splits: Sequence[Measured], confidence: float
) -> RuleResult:
    """Judge a rule, and keep its measurements so that a later try can be held to a higher level.

    Wider intervals refute less, so an `unrefuted` rule stays at `confidence`.
    """
    result = judge(rule, splits, confidence)
    fixed = rule.keys.evidence == "unrefuted"
    rejudge = (lambda _: result) if fixed else partial(judge, rule, splits)
    return result.model_copy(update={"rejudge": rejudge})


def judge(rule: MetricRule, splits: Sequence[Measured], confidence: float) -> RuleResult:
    """Judge a rule that must hold on each of `splits`.

    The result shows the closest call's figures.
    """
    family = sum(int(counted_slices(rule, measured).sum()) for measured in splits)
    with np.errstate(all="ignore"):
        each = [find(rule, measured, confidence, family) for measured in splits]
        tables = [_figures(found) for found in each]
        at = max(range(len(each)), key=lambda i: (each[i].status, -_slack(each[i])))
        found, s = each[at], each[at].closest
        figures = _overall(found, {name: column[s] for name, column in tables[at].items()})
        could = explain.could_pass(found)
        cautions = {name: text for f in each for name, text in f.measured.cautions.items()}
        where = f"On {found.measured.split}: " if len(each) > 1 else ""
        message = " ".join(
            [*explain.name_rows(rule), where + explain.message(found), *cautions.values()]
        )
        details = [
            d
            for f, table in zip(each, tables, strict=True)
            for d in _details(f, table, len(each) > 1)
        ]
        noisy = ["within_noise"] if found.is_within_noise(s) else []
        unrefuted = ["unrefuted"] if rule.keys.evidence == "unrefuted" else []
        return RuleResult(
            id=rule.id,
            kind=rule.kind.name,
            status=_status(found, found.status),
            severity=rule.severity,
            metric=rule.keys.metric,
            unit=rule.scale.shown_unit,
            split=_split_of(rule, splits),
            requirement=explain.requirement(found, s),
            min=rule.keys.min.value if rule.keys.min else None,
            max=rule.keys.max.value if rule.keys.max else None,
            message=message,
            advice=explain.advice(found, figures["rows_needed"], could),
            could_pass=could,
            cautions=[*noisy, *unrefuted, *cautions],
            details=details,
            **figures,
        )


def _split_of(rule: MetricRule, splits: Sequence[Measured]) -> str | list[str] | None:
    return splits[0].split if len(rule.splits) == 1 else list(rule.splits)


def _status(found: Findings, status: int) -> Status:
    return "waived" if status == PASS and not found.bounds else STATUSES[status]


def _slack(found: Findings) -> float:
    s = found.closest
    return float(np.nan_to_num(found.bound(s).slack()[s])) if found.bounds else 0


def _figures(found: Findings) -> dict[str, list[Any]]:
    """Return each figure of the verdict as a list with an entry for each slice."""
    measured, size = found.measured, len(found.statuses)
    margin = next((bound for bound in found.bounds if bound.is_margin), None)
    tested = found.change if margin else found.own
    growth = np.full(size, np.nan)
    for bound in found.bounds if (found.statuses == INCONCLUSIVE).any() else ():
        if bound.evidence == "proven":
            growth = np.fmax(
                growth, np.where(bound.status() == INCONCLUSIVE, bound.growth_needed(), np.nan)
            )
    rows = np.full(size, np.nan) if measured.rows is None else measured.rows
    needed = np.where(found.statuses == INCONCLUSIVE, np.maximum(rows * growth, rows + 1), np.nan)
    baseline = np.full(size, np.nan) if measured.baseline is None else measured.baseline
    limited = margin or any(bound.partner is None for bound in found.bounds)
    return {
        "rows": [None if n is None else int(n) for n in _numbers(rows, size)],
        "value": _numbers(measured.value, size),
        "interval": _intervals(found.own, size),
        "baseline_value": _numbers(baseline, size),
        "difference": _numbers(measured.value - baseline, size),
        "difference_interval": _intervals(found.change, size),
        "margin": _numbers(margin.limit if margin else None, size),
        "test": [None] * size if tested is None else [str(name) for name in tested.method],
        "p_value": _numbers(tested.p_value if tested and limited else None, size),
        "rows_needed": [_round_up(n) for n in _numbers(needed, size)],
    }


def _overall(found: Findings, figures: dict[str, Any]) -> dict[str, Any]:
    """Return the figures of the whole rule, given those of its closest slice."""
    rows, s = found.measured.rows, found.closest
    if rows is not None and found.rule.keys.per:
        total = found.measured.height or int(rows.sum())
        if figures["rows_needed"] and found.status == INCONCLUSIVE:
            figures["rows_needed"] = _round_up(figures["rows_needed"] * total / rows[s])
        figures["rows"] = total
    if found.status != INCONCLUSIVE:
        figures["rows_needed"] = None
    gap = found.bounds[-1] if found.bounds else None
    if gap is not None and gap.partner is not None:
        at = np.array([s]) if found.rule.keys.min_share else np.flatnonzero(found.counted)
        at = at[~np.isnan(gap.estimate[at])]
        figures |= dict.fromkeys(
            ["value", "interval", "baseline_value", "difference", "difference_interval"]
        )
        if len(at):
            worst = np.max if gap.side < 0 else np.min
            figures["value"] = float(worst(gap.estimate[at]))
            if gap.inference and np.isfinite(worst(gap.inference.high[at])):
                figures["interval"] = (worst(gap.inference.low[at]), worst(gap.inference.high[at]))
                figures["test"] = str(gap.inference.method[s])
    return figures


def _details(found: Findings, table: dict[str, list[Any]], several: bool) -> list[Detail]:
    if not several and not found.rule.keys.per:
        return []
    split, details, explained = found.measured.split, [], 0
    size = len(found.names)
    rooms = [bound.side * (bound.estimate - bound.limit) for bound in found.bounds]
    headroom = _numbers(np.fmin.reduce(rooms) if rooms else None, size)
    class_rows = [n if n is None else int(n) for n in _numbers(found.measured.class_rows, size)]
    table = table | {"headroom": headroom, "class_rows": class_rows}
    statuses, counted = found.statuses.tolist(), found.counted.tolist()
    for s, (name, *row) in enumerate(zip(found.names, *table.values(), strict=True)):
        status, message = _status(found, statuses[s]), ""
        if not counted[s]:
            assert found.measured.denominator is not None
            have = int(found.measured.denominator[s])
            status = "waived"
            message = f"not judged: it has {count_noun(have, 'usable row')}, fewer than min_rows."
        elif status != "pass" and explained < _EXPLAINED_SLICES:
            message, explained = explain.why(found, s), explained + 1
        if several:
            name = f"{split}: {name}" if found.rule.keys.per else str(split)
        # Left out, `examples` would be a deep copy of its default for each of thousands of slices.
        fields: dict[str, Any] = dict(zip(table, row, strict=True), message=message, examples=[])
        details.append(Detail(name=name, status=status, exempt=not counted[s], **fields))
    return details


def _numbers(values: Floats | None, size: int) -> list[float | None]:
    if values is None:
        return [None] * size
    return [value + 0.0 if math.isfinite(value) else None for value in values.tolist()]


def _intervals(inference: Inference | None, size: int) -> list[tuple[float, float] | None]:
    if inference is None:
        return [None] * size
    ends = zip(inference.low.tolist(), inference.high.tolist(), strict=True)
    return [(low, high) if math.isfinite(low + high) else None for low, high in ends]


def _round_up(rows: float | None) -> int | None:
    """Round an estimated number of rows up to three significant digits."""
    if rows is None or rows > _MOST_ROWS:
        return None
    step = 10 ** max(0, int(math.log10(rows)) - 2)
    return int(math.ceil(rows / step) * step)
