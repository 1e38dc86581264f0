"""The same rule asked another way, for work that looks at a model before the gate does."""

from dataclasses import replace

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.documents.validate import raise_faults
from gatekeeper.measure.bind import Computed, MetricRule, bind
from gatekeeper.measure.bind_folds import Folds
from gatekeeper.policy.load import Policy
from gatekeeper.policy.rule import Draft

TEST = "test"


def optimizing(policy: Policy) -> MetricRule:
    """The policy's `optimize` rule, or else its nearest parent's, whatever its id."""
    written = [d.content["optimize"] for d in policy.documents if "optimize" in d.content]
    for rule in policy.rules if written else ():
        if isinstance(rule, MetricRule) and rule.id == str(written[-1].get("id", "optimize")):
            return rule
    cause = "there is no 'optimize' rule to rank by. Add one, such as `optimize: {metric: f1}`."
    raise GatekeeperError(policy.documents[-1].fault((), cause))


def observed(rule: MetricRule) -> MetricRule:
    """Judged by its value alone, so that no time goes on intervals."""
    source = rule.source
    if isinstance(source, Computed):
        metric = replace(source.metric, item=replace(source.metric.item, interval=False))
        source = replace(source, metric=metric, test=source.auto, test_options={})
    return replace(rule, source=source, keys=rule.keys.model_copy(update={"evidence": "observed"}))


def on_splits(rule: MetricRule, splits: tuple[str, ...]) -> MetricRule:
    averaged = bool(rule.keys.average_over) and len(splits) > 1
    update = {"split": None if averaged else splits, "average_over": splits if averaged else None}
    return replace(rule, splits=splits, keys=rule.keys.model_copy(update=update))


def on_rows(rule: MetricRule, policy: Policy, split: str) -> MetricRule:
    """The rule on the rows of `split`, even if it was written for fold scores."""
    if not isinstance(rule.source, Folds):
        return on_splits(rule, (split,))
    options = dict(rule.source.metric_options)
    metric = rule.source.metric
    if "better" in rule.keys.options and (
        policy.settings.task == "per_example" or (metric and metric.better is None)
    ):
        options["better"] = rule.keys.options["better"]
    keys = rule.keys.model_copy(update={"split": (split,), "test": "auto", "options": options})
    at = ("optimize",) if rule.margin and rule.margin.strict else ("satisfice",)
    draft = Draft(keys, policy.documents[-1], at, [], whole=True, id=rule.id)
    bound = bind(draft, policy.settings, policy.registry)
    raise_faults(draft.faults)
    assert bound is not None
    return bound


def move_test_rules(policy: Policy, split: str) -> Policy:
    """Return a policy of only the `optimize` and `satisfice` rules on test, moved onto `split`.

    They keep their ids, so their waivers still apply. The policy that is returned has no test
    dataset and no limit on tries, so judging it can neither read nor use up the test set.
    """
    settings = policy.settings
    rules = tuple(
        on_splits(rule, (split,))
        for rule in policy.rules
        if isinstance(rule, MetricRule) and TEST in rule.splits
    )
    update: dict[str, object] = {
        "datasets": {name: table for name, table in settings.datasets.items() if name != TEST},
        "probes": settings.probes.model_copy(update={"split": split}),
        "max_test_uses": None,
    }
    return replace(policy, settings=settings.model_copy(update=update), rules=rules)
