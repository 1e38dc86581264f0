"""Asks more of each later try on a test set, so that trying again does not buy a pass."""

from math import sqrt
from typing import TypeVar

from gatekeeper.engine.context import Context
from gatekeeper.results.verdict import RuleResult, Verdict, outcome

V = TypeVar("V", bound=Verdict)


def error_share(number: int) -> float:
    """Return the share of a single try's error rate that the try with this number may spend.

    The first has all of it. The shares of the later ones telescope to one more, and fall only as
    the number to the power -1.5, so that a late try can still pass.
    """
    return 1.0 if number == 1 else 1 / sqrt(number - 1) - 1 / sqrt(number)


def confidence_at(confidence: float, number: int) -> float:
    """Return the level at which a try is judged, given the policy's level for the first."""
    return confidence if number == 1 else 1 - (1 - confidence) * error_share(number)


def lucky_pass_risk(confidence: float, tries: int, *, corrected: bool) -> float:
    """Return the chance that luck proves a rule for one of so many unworthy candidates."""
    single = (1 - confidence) / 2
    return single * (2 - 1 / sqrt(tries)) if corrected else 1 - (1 - single) ** tries


def judge_as_try(verdict: V, context: Context, number: int) -> V:
    """Return the verdict with its measurements judged again, at the level of this try.

    Nothing is read or measured again, so this can run inside the transaction that numbered the
    try. That is what keeps the level right when submissions race.
    """
    if number == 1 or not verdict.rules:
        return verdict
    usual = context.policy.settings.confidence
    level = confidence_at(usual, number)
    fresh = f"A fresh test set would allow {usual * 100:g}% confidence"

    def judge_again(before: RuleResult) -> RuleResult:
        judge = before.rejudge
        if judge is None or before.status == "error":
            return before
        after = judge(level)
        if before.status != "pass" or after.status != "inconclusive":
            return after
        advice = f"{fresh}, at which this result would pass. {after.advice or ''}"
        return after.model_copy(update={"advice": advice.strip()})

    rules = [judge_again(rule) for rule in verdict.rules]
    result = "error" if verdict.verdict == "error" else outcome(rules)
    note = (
        f"This is try {number:,} on this test set. Each try is another chance of a lucky pass, so "
        f"rules that need proof are judged at {level * 100:.7g}% confidence. {fresh}. Tune with "
        "`check --on dev`, which does not count as a try."
    )
    update = {"rules": rules, "verdict": result, "confidence": level}
    return verdict.model_copy(update=update | {"notes": [*verdict.notes, note]})
