"""What a metric rule asks of its number: limits, a margin, a gap, and over which slices."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gatekeeper.api import Floats, StatTest
from gatekeeper.api.rules import Draft
from gatekeeper.common.formatting import figure
from gatekeeper.documents.fields import Quantity
from gatekeeper.measure.keys import MetricRuleKeys

Better = Literal["higher", "lower"]


@dataclass(frozen=True)
class Scale:
    """What is known about a number before it is measured: its direction, range and unit."""

    better: Better | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)
    unit: str | None = None
    """ratio, seconds, bytes, or any for a reported number, whose limits give its unit."""
    usual: tuple[float, float] | None = None

    @property
    def side(self) -> int:
        """1 if higher is better, and otherwise -1."""
        return 1 if self.better == "higher" else -1

    @property
    def shown_unit(self) -> str | None:
        return None if self.unit == "ratio" else self.unit


@dataclass(frozen=True)
class Margin:
    """How much better than the baseline the candidate must be, or how much worse it may be."""

    key: Literal["min_improvement", "max_regression"]
    amount: Quantity
    strict: bool = False

    @property
    def relative(self) -> bool:
        return self.amount.unit == "percent"

    @property
    def gain(self) -> float:
        """The change asked for in the good direction: negative where a loss is allowed."""
        return self.amount.value if self.key == "min_improvement" else -self.amount.value

    def difference(self, side: int, baseline: Floats) -> Floats:
        """Return the limit on candidate minus baseline.

        `side` is 1 if higher is better, else -1.
        """
        return side * self.gain * (np.abs(baseline) if self.relative else np.ones_like(baseline))

    def factor(self, side: int, baseline: Floats) -> Floats | None:
        """Return the f for which a relative margin is a limit on `candidate - f * baseline`."""
        return 1 + side * self.gain * np.sign(baseline) if self.relative else None


STRICTLY_BETTER = Margin("min_improvement", Quantity(0.0, None, "0"), strict=True)


def find_margin(draft: Draft[MetricRuleKeys]) -> Margin | None:
    keys = draft.keys
    if keys.min_improvement is not None:
        return Margin("min_improvement", keys.min_improvement)
    if keys.max_regression is not None:
        return Margin("max_regression", keys.max_regression)
    return STRICTLY_BETTER if draft.at == ("optimize",) else None


def margin_misfits(draft: Draft[MetricRuleKeys], test: StatTest) -> dict[str, object]:
    """Map each kind of margin that `test` cannot handle to whether this rule has it."""
    margin = find_margin(draft)
    return {
        "a rule with no baseline comparison": margin is None and not test.limits and draft.whole,
        "a margin other than zero": margin and margin.gain != 0 and not test.margins,
    }


def check_requirements(draft: Draft[MetricRuleKeys], scale: Scale | None) -> None:
    """Record a fault for each limit, margin or slice setting that makes no sense.

    `scale` is None for an unknown metric, whose rule may still have other faults.
    """
    keys = draft.keys
    asked = (keys.min, keys.max, keys.max_gap, keys.min_ratio, find_margin(draft))
    if draft.whole and all(each is None for each in asked):
        draft.fault("this rule sets no limit. Add min, max, max_regression or min_improvement.")
    if keys.min and keys.max and keys.min.value > keys.max.value:
        draft.fault("'min' is above 'max', so the rule could never pass.", "min")
    if keys.min_improvement and keys.max_regression:
        draft.fault("give 'min_improvement' or 'max_regression', not both.", "max_regression")
    if keys.evidence == "unrefuted" and draft.at == ("optimize",):
        cause = "'optimize' must show that the candidate is better, so it cannot be 'unrefuted'."
        draft.fault(cause, "evidence")
    _check_scope(draft)
    if scale is not None:
        for key in ("min", "max", "max_gap", "min_improvement", "max_regression"):
            if amount := getattr(keys, key):
                _check_amount(draft, key, amount, scale)


def _check_scope(draft: Draft[MetricRuleKeys]) -> None:
    keys = draft.keys
    for key in ("max_gap", "min_ratio", "reference", "min_rows", "min_share"):
        if getattr(keys, key) is not None and not keys.per and draft.whole:
            draft.fault(f"'{key}' needs 'per', the column that makes the slices.", key)
    if keys.reference and keys.per and draft.whole:
        if keys.max_gap is None and keys.min_ratio is None:
            draft.fault(
                "'reference' names the slice that the others are compared with, so it needs "
                "'max_gap' or 'min_ratio'. Add one, or remove 'reference'.",
                "reference",
            )
        if len(keys.reference) != len(keys.per):
            draft.fault("'reference' needs one value for each column of 'per'.", "reference")
    for key in ("max_gap", "min_ratio"):
        if getattr(keys, key) and keys.min_share and keys.reference is None and draft.whole:
            draft.fault(
                f"'min_share' with '{key}' needs 'reference', the slice that the others are "
                "compared with.",
                "min_share",
            )
    if (ratio := keys.min_ratio) and not (0 < ratio.value <= 1 and ratio.unit in (None, "percent")):
        draft.fault("'min_ratio' must be above 0 and at most 1, such as 0.8 or 80%.", "min_ratio")
    if keys.split and keys.average_over:
        draft.fault("give 'split' or 'average_over', not both.", "average_over")
    for key in ("per", "split", "average_over"):
        names = getattr(keys, key) or ()
        if len(set(names)) < len(names):
            draft.fault(f"'{key}' lists the same name twice. Remove one.", key)


def _check_amount(draft: Draft[MetricRuleKeys], key: str, amount: Quantity, scale: Scale) -> None:
    metric, (low, high) = draft.keys.metric, scale.bounds
    is_limit, is_margin = key in ("min", "max"), key in ("min_improvement", "max_regression")
    said = f"'{draft.spell(key)}: {amount.text}'"
    if amount.unit in ("seconds", "bytes") and scale.unit not in (amount.unit, "any"):
        draft.fault(
            f"{said} is in {amount.unit}, but {metric} is not measured in {amount.unit}. Remove "
            "the unit, or check the metric.",
            key,
        )
    elif amount.value < 0 and not is_limit:
        draft.fault(
            f"{said} must not be negative. Write the size of the change, since the gate knows "
            "which direction is better.",
            key,
        )
    elif amount.unit == "percent" and is_margin:
        if key == "max_regression" and amount.value > 1 and scale.better == "higher" and low >= 0:
            draft.fault(
                f"{said} lets {metric} fall below 0, so the rule could never fail. Use less than "
                "100%.",
                key,
            )
    elif amount.unit == "percent" and not _takes_percent(scale):
        draft.fault(
            f"{said}: {metric} is not a proportion, so its limit cannot be a percentage. Write a "
            "plain number.",
            key,
        )
    elif not (low <= amount.value <= high if is_limit else amount.value <= high - low):
        lenient = (amount.value > high) == (key == "max") if is_limit else key != "min_improvement"
        as_percent = amount.unit is None and high == 1 and 1 < amount.value <= 100
        draft.fault(
            f"{said} is outside the range of {metric}, {figure(low)} to {figure(high)}, so the "
            f"rule could never {'fail' if lenient else 'pass'}."
            + (f" Did you mean {amount.text}%?" if as_percent else ""),
            key,
        )
    elif amount.unit is None and key != "min_improvement" and scale.usual:
        value, (least, most) = amount.value, scale.usual
        if most < value <= 100:
            cause = (
                f"{said} means {figure(100 * value)}%, since {metric} is a proportion, in which 1 "
                "is 100%."
            )
            draft.fault(f"{cause} Write {amount.text}% or {figure(100 * value)}%.", key)
        elif is_limit and 0 < value < least:
            cause = f"{said} is on the wrong scale, since {metric} runs up to {figure(high)}."
            draft.fault(f"{cause} Did you mean {figure(100 * value)}?", key)


def _takes_percent(scale: Scale) -> bool:
    if scale.unit is not None:
        return scale.unit in ("ratio", "any")
    return scale.bounds[1] <= 1 or scale.bounds == (-math.inf, math.inf)
