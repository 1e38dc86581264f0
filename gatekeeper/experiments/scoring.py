"""One fold's outputs to its scores, by the gate's own metrics."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import judge_rule
from gatekeeper.inputs.sources import Sources
from gatekeeper.measure.metric_rule import MetricRule, list_metric_rules
from gatekeeper.measure.variants import drop_intervals, on_rows
from gatekeeper.models.manifest import load_model
from gatekeeper.policy.load import Policy

FIT_SECONDS = "fit_seconds"
_HELD_OUT = "held-out"


@dataclass(frozen=True)
class Scorer:
    policy: Policy
    rules: dict[str, MetricRule]
    """For each column of the fold scores, a rule that computes it from rows."""

    def scores(
        self, columns: Mapping[str, Any], named: Mapping[str, Any], title: str
    ) -> dict[str, float]:
        """Compute each metric on one fold's outputs.

        `named` says which of `columns` hold the model's outputs.
        """
        manifest = {"name": title, "predictions": {_HELD_OUT: pl.DataFrame(columns)}}
        model = load_model(manifest | {"columns": named}, "estimator")
        context = Context(
            self.policy,
            Sources(self.policy.settings, self.policy.registry),
            model,
            None,
            trivial=False,
        )
        scores = {}
        for column, rule in self.rules.items():
            try:
                [result] = judge_rule(rule, context).results
            except GatekeeperError as error:
                cause = error.faults[0].cause
                if _takes_scores(rule) and len(named) == 1:
                    cause = "the estimator has neither predict_proba nor decision_function."
                raise GatekeeperError(f"{title} has no {column}: {cause}") from error
            if result.value is None:
                raise GatekeeperError(
                    f"{title} has no score. {result.message} Lower --folds, drop this setting, or "
                    "choose another metric."
                )
            scores[column] = result.value
        return scores


def scorer_for(policy: Policy) -> Scorer:
    """Return a scorer for the metric of every rule on `split: folds`."""
    rules = {}
    for rule in list_metric_rules(policy):
        if rule.folds:
            if rule.folds.metric is not None:
                computed = drop_intervals(on_rows(rule, policy, _HELD_OUT))
                rules[rule.folds.column] = replace(computed, margin=None)
            elif rule.folds.column != FIT_SECONDS:
                raise GatekeeperError(
                    f"Rule {quote(rule.id)} reads {quote(rule.folds.column)} from the folds, "
                    "but that is no metric. Add it with a plugin, or remove the rule."
                )
    roles = policy.settings.columns.model_copy(
        update={"id": None, "score": None, "class_scores": None}
    )
    settings = policy.settings.model_copy(update={"columns": roles, "datasets": {}})
    return Scorer(replace(policy, settings=settings), rules)


def _takes_scores(rule: MetricRule) -> bool:
    return bool({"y_score", "y_prob"} & {*rule.reads.outputs})
