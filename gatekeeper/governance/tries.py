"""Counts the candidates that a test set has judged: each is another chance at a lucky pass."""

from contextlib import suppress
from dataclasses import dataclass
from secrets import token_hex
from typing import Any, TypeVar

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.formatting import count_noun
from gatekeeper.engine.context import Context
from gatekeeper.engine.waivers import apply_waiver
from gatekeeper.governance.fingerprints import (
    fingerprint_answers,
    fingerprint_sealed_set,
    fingerprint_test_set,
    fingerprint_try,
)
from gatekeeper.governance.retries import judge_as_try, lucky_pass_risk
from gatekeeper.ledger.records import hash_json
from gatekeeper.ledger.store import Champion, LedgerWriter
from gatekeeper.ledger.tries import count_try
from gatekeeper.models.manifest import Model
from gatekeeper.policy.waivers import TEST_USES
from gatekeeper.results.verdict import RuleResult, Use, Verdict, add_error, outcome

V = TypeVar("V", bound=Verdict)
_FOR_TUNING = {"train", "dev"}
SERVED_TEST_USES = 100
"""The limit on a server whose policy states none. It shows as a rule only once it is passed."""
_NOTHING_TO_COUNT = (
    f"'{TEST_USES}' is set, but no rule computes a metric on a test set, so there is nothing to "
    "count. Remove it, or add such a rule."
)


@dataclass(frozen=True)
class Attempt:
    split: str
    test_set: str
    candidate: str
    answers: str
    """As `candidate`, but of all that can move a result on this split, to the last bit."""


def list_attempts(context: Context, splits: set[str]) -> list[Attempt]:
    """Return an attempt for each of the `splits` that were judged, if it is held out."""
    model = context.candidate
    if model is None:
        return []
    if context.served:
        return _sealed_attempts(context, model, splits)
    return [
        _attempt(context, model, split, fingerprint_test_set(context.sources.truth(split, model)))
        for split in sorted(splits - _FOR_TUNING)
        if context.sources.has_outputs(model, split)
    ]


def _sealed_attempts(context: Context, model: Model, measured: set[str]) -> list[Attempt]:
    """Return the attempts of a run on a server.

    The labels of dev and train are sealed too, so they count a run that no test set does.
    """
    owned = context.policy.settings.datasets.keys()
    splits = measured - _FOR_TUNING
    if not splits & owned:
        splits |= measured & owned
    named = {
        split: fingerprint_sealed_set if split in owned else fingerprint_test_set
        for split in splits
    }
    return [
        _attempt(context, model, split, named[split](context.sources.truth(split, model)))
        for split in sorted(splits)
    ]


def _attempt(context: Context, model: Model, split: str, test_set: str) -> Attempt:
    """Fingerprint a candidate's answers on one split.

    Whatever cannot be fingerprinted gets a digest of its own, and so is a new try.
    """
    candidate = answers = token_hex(32)
    with suppress(GatekeeperError):
        candidate = fingerprint_answers(context, model, split)
        answers = hash_json([candidate, fingerprint_try(context, model, split)])
    return Attempt(split, test_set, candidate, answers)


def count_uses(
    verdict: V,
    context: Context,
    attempts: list[Attempt],
    writer: LedgerWriter,
    champion: Champion | None,
) -> tuple[V, list[dict[str, Any]]]:
    """Count the attempts. Return the verdict at their level, and the `tries` for its record.

    `champion` is the one that the candidate was compared with, if any. This runs within the
    writer's transaction, so that the level and the limit hold when runs overlap.
    """
    settings, uses, tries = context.policy.settings, [], []
    corrected = settings.retries != "uncorrected"
    for each in attempts:
        assert context.candidate is not None
        position, count = writer.use(each.test_set, each.candidate)
        names = {"split": each.split, "test_set": each.test_set, "candidate": each.candidate}
        use = Use(**names, position=position, count=count, risk=0)
        if champion is None:
            tried = count_try(writer, use, each.answers, context.candidate.manifest.name)
        else:
            tried = count_try(writer, use, each.answers, champion.promotion["name"], champion.since)
        so_far = tried.so_far if corrected else count
        risk = lucky_pass_risk(settings.confidence, so_far, corrected=corrected)
        uses.append(use.model_copy(update={"risk": risk, "try_number": tried.number}))
        tries.append(tried)
    number = max((each.number for each in tries), default=1) if corrected else 1
    return _with_limit(verdict, context, uses, number), [each.entry for each in tries]


def _with_limit(verdict: V, context: Context, uses: list[Use], number: int) -> V:
    """Return the verdict on the try with this number, held to `max_test_uses`."""
    settings = context.policy.settings
    limit = settings.max_test_uses
    if context.served:
        assert limit is not None
        worst = max(uses, key=lambda use: (use.position, use.count), default=None)
        if worst and (rule := apply_waiver(_judged(worst, limit), context)).blocks:
            return _refused(verdict, rule, uses)
        if not any(TEST_USES in each.content for each in context.policy.documents):
            limit = None
    verdict = judge_as_try(verdict, context, number)
    notes = [_said(use) for use in uses if limit or use.count > 1]
    verdict = verdict.model_copy(update={"test_uses": uses, "notes": [*verdict.notes, *notes]})
    if limit is None or not verdict.rules or (verdict.verdict == "error" and not uses):
        return verdict
    if not uses:
        return add_error(verdict, GatekeeperError(_NOTHING_TO_COUNT))
    worst = max(uses, key=lambda use: (use.position, use.count))
    rules = [*verdict.rules, apply_waiver(_judged(worst, limit), context)]
    result = "error" if verdict.verdict == "error" else outcome(rules)
    return verdict.model_copy(update={"rules": rules, "verdict": result})


def _refused(verdict: V, limit: RuleResult, uses: list[Use]) -> V:
    """Return a fail that shows only that the limit on tries was passed.

    Even which rules hold, or whether one crashed, would be one more answer.
    """
    said = f"{limit.message} Nothing else about it is shown."
    rules = [limit.model_copy(update={"message": said})]
    update = {"verdict": "fail", "rules": rules, "errors": [], "notes": [], "test_uses": uses}
    return verdict.model_copy(update=update)


def _judged(use: Use, limit: int) -> RuleResult:
    """Judge a use against `max_test_uses`.

    A candidate keeps its position, so later ones do not block a re-run of an earlier one.
    """
    holds = use.position <= limit
    return RuleResult(
        id=TEST_USES,
        kind=TEST_USES,
        status="pass" if holds else "fail",
        split=use.split,
        value=use.count if use.count <= limit else use.position,
        max=limit,
        requirement=f"<= {limit}",
        message=f"This is candidate {use.position:,} of the {limit:,} allowed. {_said(use)}",
        advice=None if holds else "Collect a fresh test set, and choose among candidates on dev.",
    )


def _said(use: Use) -> str:
    return (
        f"The {use.split} set has judged {count_noun(use.count, 'distinct candidate')}. If none "
        f"met a rule, the chance that luck would prove it for one is up to {use.risk:.1%}."
    )
