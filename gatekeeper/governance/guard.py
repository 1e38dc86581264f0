"""Guards a champion against being replaced under a laxer policy, with or without a server."""

from typing import Any

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.governance.digests import policy_file, resolve_policy
from gatekeeper.ledger.records import LedgerRecord, hash_json
from gatekeeper.measure.metric_rule import list_metric_rules
from gatekeeper.policy.load import Policy


def expect_fit_to_replace(evidence: LedgerRecord, policy: Policy, served_as: str | None) -> None:
    """Raise `GatekeeperError` unless `policy` may replace the champion that `evidence` promoted.

    It may if it asks for a better model than the champion, or if it is the champion's own policy.
    `served_as` is the policy's name on a server, and None elsewhere.
    """
    compared = [r for r in list_metric_rules(policy) if r.margin and r.severity == "block"]
    # A model that is smaller or faster, or only not shown to be worse, need not be any good.
    of_quality = any(not rule.reads.model for rule in compared)
    if of_quality and any(
        rule.margin and rule.margin.gain >= 0 and rule.keys.evidence != "unrefuted"
        for rule in compared
    ):
        return
    served = served_as is not None and "policy_name" in evidence.body
    under = evidence.body.get("policy_name" if served else "policy_file")
    same_name = under is not None and under == (served_as if served else policy_file(policy))
    metrics = {rule.keys.metric for rule in compared}
    # A policy may be edited, but not so that it stops comparing with the champion.
    if same_name and (of_quality or _compared_metrics(evidence["policy"]) <= metrics):
        return
    # On a server, two policies with the same rules may still differ in their sealed test sets.
    if not served and _keeps_rules(evidence["policy"], resolve_policy(policy)):
        return
    rules = ", ".join(map(quote, _blocking_rules(evidence["policy"])))
    named = f"the policy {quote(under)}" if served else "a policy"
    raise GatekeeperError(
        f"The champion of {quote(evidence['name'])} was promoted under {named} with the rules "
        f"{rules} (record {evidence.id}). This is another policy, and it does not ask for a better "
        "model than the champion. Promote under the champion's policy, add 'optimize' on the "
        "quality of its predictions, or use another name.",
        code="laxer_policy",
    )


def _blocking_rules(policy: dict[str, Any]) -> dict[str, dict[str, Any]]:
    rules = policy["rules"].items()
    return {name: keys for name, keys in rules if keys and keys.get("severity") != "warn"}


def _compared_metrics(policy: dict[str, Any]) -> set[str | None]:
    return {
        keys.get("metric")
        for name, keys in _blocking_rules(policy).items()
        if name == "optimize" or {"min_improvement", "max_regression"} & keys.keys()
    }


def _keeps_rules(before: dict[str, Any], now: dict[str, Any]) -> bool:
    """Return whether `now` has every blocking rule of `before`, at no lower confidence."""
    old, new = (
        {hash_json(keys | {"id": None}) for keys in _blocking_rules(each).values()}
        for each in (before, now)
    )
    was, stays = (each["settings"].get("retries") != "uncorrected" for each in (before, now))
    as_sure = now["settings"]["confidence"] >= before["settings"]["confidence"]
    return bool(old <= new and as_sure and stays >= was)
