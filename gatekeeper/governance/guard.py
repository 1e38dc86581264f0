"""Guards a champion against being replaced under a laxer policy, with or without a server."""

from typing import Any

from gatekeeper.common.errors import GatekeeperError, quote, quote_list
from gatekeeper.documents.fields import quantity
from gatekeeper.governance.digests import policy_file, resolve_policy
from gatekeeper.ledger.records import LedgerRecord, hash_json
from gatekeeper.measure.metric_rule import list_metric_rules
from gatekeeper.policy.load import Policy
from gatekeeper.registry import PROBES

_MARGINS = {"min_improvement", "max_regression"}
_LIMITS = {"min": 1, "max": -1}
_NOT_THE_MEASURE = {*_MARGINS, *_LIMITS, "id", "severity", "evidence", "test", "resamples"}


def expect_fit_to_replace(evidence: LedgerRecord, policy: Policy, served_as: str | None) -> None:
    """Raise `GatekeeperError` unless `policy` may replace the champion that `evidence` promoted.

    It may if it is the champion's own policy, or if it asks for a better model than the champion
    and gives up nothing that the champion was held to.
    `served_as` is the policy's name on a server, and None elsewhere.
    """
    compared = [r for r in list_metric_rules(policy) if r.margin and r.severity == "block"]
    # A model that is smaller or faster, or only not shown to be worse, need not be any good.
    of_quality = any(not rule.reads.model for rule in compared)
    asks_better = of_quality and any(
        rule.margin and rule.margin.gain >= 0 and rule.keys.evidence != "unrefuted"
        for rule in compared
    )
    then, now = evidence["policy"], resolve_policy(policy)
    dropped, eased = _list_dropped_rules(then, policy), _list_eased_settings(then, now)
    if asks_better and not dropped and not eased:
        return
    served = served_as is not None and "policy_name" in evidence.body
    under = evidence.body.get("policy_name" if served else "policy_file")
    same_name = under is not None and under == (served_as if served else policy_file(policy))
    metrics = {rule.keys.metric for rule in compared}
    # A policy may be edited, but not so that it stops comparing with the champion.
    if same_name and (of_quality or _compared_metrics(evidence["policy"]) <= metrics):
        return
    # On a server, two policies with the same rules may still differ in their sealed test sets.
    if not served and not eased and _keeps_rules(then, now):
        return
    rules = ", ".join(map(quote, _blocking_rules(evidence["policy"])))
    named = f"the policy {quote(under)}" if served else "a policy"
    lack = "does not ask for a better model than the champion"
    fix = "add 'optimize' on the quality of its predictions"
    if eased:
        lack, fix = f"changes {quote_list(eased)}", "keep those settings"
    elif asks_better:
        lack = f"lets the candidate be worse on {quote_list(dropped)}"
        fix = "keep those rules or add 'max_regression: 0' on their metrics"
    raise GatekeeperError(
        f"The champion of {quote(evidence['name'])} was promoted under {named} with the rules "
        f"{rules} (record {evidence.id}). This is another policy, and it {lack}. Promote under the "
        f"champion's policy, {fix}, or use another name.",
        code="laxer_policy",
    )


def _list_dropped_rules(before: dict[str, Any], policy: Policy) -> list[str]:
    """Return the metric of each rule of `before` that nothing in `policy` stands in for.

    A gain on one metric can be bought with a loss on another, as predicting all ones buys recall.
    Rules on slices, on probes and on reported limits are not about overall quality, and may go.
    """
    probes = policy.registry.provided(PROBES)
    present = _blocking_rules(resolve_policy(policy))
    dropped = []
    for name, keys in _blocking_rules(before).items():
        metric = keys.get("metric")
        if metric is None or "per" not in keys or keys["per"] or metric in probes:
            continue
        if _read_gain(name, keys) is None and metric.startswith("reported."):
            continue
        if not any(_stands_in(name, keys, *each) for each in present.items()):
            dropped.append(metric)
    return list(dict.fromkeys(dropped))


def _stands_in(name: str, keys: dict[str, Any], other_name: str, other: dict[str, Any]) -> bool:
    """Say whether another rule measures the same thing, and allows no more loss on it."""
    if _describe_measure(keys) != _describe_measure(other):
        return False
    if other.get("evidence") == "unrefuted" != keys.get("evidence"):
        return False
    was, gain = _read_gain(name, keys), _read_gain(other_name, other)
    if gain is not None and gain >= min(was or 0, 0):
        return True
    return was is None and all(
        key in other and side * (quantity(other[key]).value - quantity(keys[key]).value) >= 0
        for key, side in _LIMITS.items()
        if key in keys
    )


def _describe_measure(keys: dict[str, Any]) -> dict[str, Any]:
    stated = {key: value for key, value in keys.items() if value and key not in _NOT_THE_MEASURE}
    return {"split": ["test"]} | stated


def _read_gain(name: str, keys: dict[str, Any]) -> float | None:
    """Return the gain on the baseline that a stored rule asks for, or None if it has no margin."""
    if "max_regression" in keys:
        return -quantity(keys["max_regression"]).value
    # Only `optimize`, whatever its id, can be written with no limit and no margin.
    implied = name == "optimize" or not {*_LIMITS, "max_gap", "min_ratio"} & keys.keys()
    return 0.0 if implied or "min_improvement" in keys else None


def _list_eased_settings(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """Return the settings by which `now` would skip a step of approval, or swap the classes."""
    old, new = before["settings"], now["settings"]
    eased = {key: key in old and old[key] != new.get(key) for key in ("after", "positive")}
    eased["after_canary"] = old.get("after_canary") and not new.get("after_canary")
    eased["approvers"] = new.get("approvers", 1) < old.get("approvers", 1)
    eased["require"] = not set(old.get("require", ())) <= set(new.get("require", ()))
    return [key for key, is_eased in eased.items() if is_eased]


def _blocking_rules(policy: dict[str, Any]) -> dict[str, dict[str, Any]]:
    rules = policy["rules"].items()
    return {name: keys for name, keys in rules if keys and keys.get("severity") != "warn"}


def _compared_metrics(policy: dict[str, Any]) -> set[str | None]:
    return {
        keys.get("metric")
        for name, keys in _blocking_rules(policy).items()
        if name == "optimize" or _MARGINS & keys.keys()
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
