"""Refuses a pass that rests on nothing about the candidate."""

from collections.abc import Sequence
from typing import Any

from gatekeeper.api.rules import Rule
from gatekeeper.common.errors import Fault, quote_list
from gatekeeper.engine.context import Context
from gatekeeper.models.manifest import Model
from gatekeeper.results.verdict import RuleResult, outcome


def find_unchecked(context: Context, results: Sequence[RuleResult]) -> list[Fault]:
    """Return the faults that no rule finds: a manifest that says too little, or an empty pass."""
    return _find_undescribed(context) or _find_unvouched(context, results)


def _find_undescribed(context: Context) -> list[Fault]:
    """Return a fault if the candidate's manifest lacks anything that the policy requires."""
    if context.candidate is None or not (required := context.policy.settings.require):
        return []
    about = context.candidate.manifest.about
    stated = {key for key, value in about.items() if value and str(value).strip()}
    stated |= {f"tags.{name}" for name in about.get("tags", ())}
    if not (missing := [key for key in required if key not in stated]):
        return []
    cause = f"the policy requires {quote_list(missing)}. Add that to the candidate's manifest."
    return [Fault(cause, context.candidate.document.name, code="missing_metadata")]


def _find_unvouched(context: Context, results: Sequence[RuleResult]) -> list[Fault]:
    """Return a fault if `results` would pass a candidate that no blocking rule vouches for.

    A rule vouches if it passed or has a written waiver. Checks of the data vouch only where the
    policy asks nothing else, and then only if they read the candidate's tables.
    """
    if context.candidate is None or outcome(results) != "pass":
        return []
    blocking = [result for result in results if result.severity == "block"]
    reads = {
        rule.id: _reads_candidate(rule, context, context.candidate) for rule in context.policy.rules
    }
    of_model = [result for result in blocking if reads.get(result.id) is None]
    vouching = of_model or [result for result in blocking if reads[result.id]]
    if any(r.status == "pass" for r in vouching) or any(r.waiver for r in blocking):
        return []
    if of_model:
        cause = (
            f"nothing was checked: {quote_list((result.id for result in of_model), 4)} had no "
            "baseline value to compare with, and no other blocking rule measures the candidate. "
            "Add a floor ('min' or 'max'), or give another model as the baseline."
        )
    else:
        cause = (
            "nothing about the candidate was checked, since the blocking rules read only the "
            "policy's own datasets. Add a rule that measures it, or give no candidate."
        )
    return [Fault(cause, context.policy.documents[-1].name, code="nothing_checked")]


def _reads_candidate(rule: Rule[Any], context: Context, candidate: Model) -> bool | None:
    """Say whether a check of the data read a table of the candidate's. None for other rules."""
    reads = rule.reads
    if not reads.only_data:
        return None
    scored = reads.outputs and reads.splits <= set(context.sources.splits_read(candidate))
    return bool(scored) or not reads.splits <= context.policy.settings.datasets.keys()
