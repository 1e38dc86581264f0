"""Applies a policy's waivers to the rules that did not hold."""

from gatekeeper.common.names import is_same_name
from gatekeeper.engine.context import Context
from gatekeeper.policy.waivers import has_expired, last_moment
from gatekeeper.results.verdict import RuleResult, Waiver


def apply_waiver(result: RuleResult, context: Context, rule_id: str | None = None) -> RuleResult:
    """Return the result with the policy's waiver applied, if it has one that is still in force.

    `rule_id` is the id in the policy, for a result of a rule that was derived from another.
    """
    if context.candidate is None or result.status not in ("fail", "inconclusive"):
        return result
    manifest = context.candidate.manifest
    fitting = [
        waiver
        for waiver in context.policy.settings.waivers
        if waiver.rule == (rule_id or result.id)
        and is_same_name(waiver.candidate, manifest.name)
        and waiver.version in (None, manifest.version)
    ]
    if not fitting:
        return result
    waiver = max(fitting, key=lambda each: last_moment(each.expires))
    if has_expired(waiver.expires):
        said = f"Its waiver, approved by {waiver.approved_by}, expired on {waiver.expires}."
        cautions = [*result.cautions, "waiver_expired"]
        return result.model_copy(
            update={"message": f"{said} {result.message}", "cautions": cautions}
        )
    said = (
        f"Waived by {waiver.approved_by} until {waiver.expires}: {waiver.reason.rstrip('. ')}. "
        f"Without the waiver: {result.status}."
    )
    granted = Waiver(
        reason=waiver.reason,
        approved_by=waiver.approved_by,
        expires=waiver.expires,
        covers=result.status,
    )
    update = {"status": "waived", "message": f"{said} {result.message}", "waiver": granted}
    return result.model_copy(update=update)
