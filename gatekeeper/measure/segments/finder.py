"""Finds the segments in which a metric misses a limit or a margin, or is worse than the baseline's.

The search works on each row's influence on the metric. What it finds is then measured as a rule
with that `where` would be, at the corrected confidence, so a segment has passed two tests.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gatekeeper.api import Task, Undefined
from gatekeeper.api.rules import Draft
from gatekeeper.common import progress
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.documents.fields import Quantity
from gatekeeper.engine.context import Context
from gatekeeper.inputs.split import Split
from gatekeeper.measure.bind import bind
from gatekeeper.measure.judge.result import judge
from gatekeeper.measure.keys import MetricRuleKeys
from gatekeeper.measure.metric_rule import Computed, MetricRule
from gatekeeper.measure.requirements import Margin
from gatekeeper.measure.rows.measurer import RowMeasurer
from gatekeeper.measure.segments.columns import bin_columns, list_columns, write_condition
from gatekeeper.measure.segments.harm import Contributions, find_contributions
from gatekeeper.policy.derive import parse_sql
from gatekeeper.registry import RULES
from gatekeeper.results.verdict import RuleResult, Segment
from gatekeeper.stats.segments.bins import FEWEST_ROWS, Binned
from gatekeeper.stats.segments.search import Found, search

MOST_SEGMENTS = 5
_LEAST_ERROR = 1e-12
"""A confidence that is nearer to 1 than this loses its digits."""
_NO_WORSE = Margin("max_regression", Quantity(0.0, None, "0"))
_PLAIN_METRICS = {"class": "accuracy", "quantity": "mae"}


@dataclass(frozen=True)
class Breach:
    """A segment that is shown to break a rule, and the rule's result on it."""

    segment: Segment
    result: RuleResult
    shortfall: float


class Finder:
    """Searches one split, whose columns are binned once for all searches."""

    def __init__(
        self, context: Context, split: Split, columns: Sequence[str] = (), most: float = math.inf
    ) -> None:
        """`columns` replaces the default, which is every column that describes the rows.

        `find_worse` searches for at most `most` metrics, and finds nothing for any further one.
        """
        self._most = most
        self._context, self._split, self._named = context, split, bool(columns)
        marks = {rule.reads.marks for rule in context.policy.rules}
        self.names = list(dict.fromkeys(columns)) or list_columns(split, marks)
        self._binned: list[Binned] | None = None
        self._contributions: dict[str, Contributions | None] = {}
        self._worse: dict[str, list[Segment]] = {}

    @property
    def columns(self) -> list[Binned]:
        if self._binned is None:
            self._binned = bin_columns(self._split, self.names, named=self._named)
        return self._binned

    def find_worse(self, rule: MetricRule, *, only: bool = False) -> list[Segment]:
        """Return where the rule's metric is worse than the baseline's, or else than on all rows.

        If its search shows no such place, the task's plain metric is tried, unless `only` is set.
        Each of the two has half of the error rate.
        """
        plain = name_plain_metric(self._split.task)
        found = self._find_worse(rule)
        if found or only or _name_measure(rule) not in self._worse:
            return found
        if plain is None or plain == rule.keys.metric:
            return found
        with suppress(GatekeeperError):  # such as scores with no threshold, which give no class
            keys = {"where": rule.keys.where, "weight": rule.keys.weight}
            return self._find_worse(bind_metric(self._context, plain, **keys))
        return []

    def _find_worse(self, rule: MetricRule) -> list[Segment]:
        rule = as_one_test(rule).with_keys(min=None, max=None, min_rows=None)
        key = _name_measure(rule)
        if key not in self._worse and len(self._worse) < self._most:
            alone = replace(rule, margin=None)
            result = self.judge(alone.with_keys(min=_NO_WORSE.amount), 0.025)
            rule, whole = replace(rule, margin=_NO_WORSE), result.value
            if result.baseline_value is None:
                rule = alone
                limit = None if whole is None else Quantity(whole, None, f"{whole:.4g}")
                rule = rule.with_keys(**{"min" if rule.scale.side > 0 else "max": limit})
            found = self.find_breaches(rule, beyond_whole=True)
            self._worse[key] = [each.segment for each in found]
        return self._worse.get(key, [])

    def find_breaches(self, rule: MetricRule, *, beyond_whole: bool) -> list[Breach]:
        """Return the segments that are shown to break `rule`, from `as_one_test`, worst first.

        With `beyond_whole`, a segment must also be worse than all the rows together, since a loss
        that is everywhere has no place.
        """
        if not self.columns:
            return []
        progress.step("Searching for segments")
        parts = self.find_contributions(rule)
        harms = [] if parts is None else parts.list_harms(rule, beyond_whole=beyond_whole)
        error_rate = (1 - self._context.confidence) / 2 / max(len(harms), 1)
        found = [
            breach
            for harm in harms
            for breach in search(
                self.columns,
                harm,
                partial(self._confirm, rule, error_rate),
                error_rate=error_rate,
                fewest=rule.keys.min_rows or FEWEST_ROWS,
                most=MOST_SEGMENTS,
            )
        ]
        return sorted(found, key=lambda each: -each.shortfall)[:MOST_SEGMENTS]

    def find_contributions(self, rule: MetricRule) -> Contributions | None:
        """Return what each row adds to the rule's metric, or None if that is not known."""
        key = _name_measure(rule)
        if key not in self._contributions:
            with np.errstate(all="ignore"):
                measurer = self._context.shared(RowMeasurer)
                self._contributions = {key: find_contributions(measurer, rule, self._split)}
        return self._contributions[key]

    def judge(self, rule: MetricRule, error_rate: float) -> RuleResult:
        """Judge a rule from `as_one_test`, with this one-sided chance of refuting it wrongly."""
        assert rule.computed is not None
        trivial = self._context.trivial and rule.margin is not None
        measurer = self._context.shared(RowMeasurer)
        measured = measurer.measure(rule, rule.computed, self._split, trivial=trivial)
        return judge(
            rule.with_keys(min_rows=None), [measured], 1 - 2 * max(error_rate, _LEAST_ERROR)
        )

    def _confirm(self, rule: MetricRule, error_rate: float, found: Found) -> Breach | None:
        places = [column.name for column in self.columns]
        conditions = sorted(found.conditions, key=lambda each: places.index(each.column.name))
        where = " and ".join(map(write_condition, conditions))
        if rule.keys.where:  # written anew, so that a comment in it cannot hide the rest
            where = f"({parse_sql(rule.keys.where).tree.sql('duckdb', comments=False)}) and {where}"
        try:
            result = self.judge(rule.with_keys(where=where), error_rate * math.exp(found.log_share))
        except Undefined:
            return None
        if result.status != "fail" or result.value is None:
            return None
        figures = {key: getattr(result, key) for key in Segment.model_fields if key != "where"}
        shortfalls = [result.min - result.value] if result.min is not None else []
        shortfalls += [result.value - result.max] if result.max is not None else []
        if result.margin is not None and result.difference is not None:
            shortfalls.append(rule.scale.side * (result.margin - result.difference))
        return Breach(Segment(where=where, **figures), result, max(shortfalls))


def as_one_test(rule: MetricRule) -> MetricRule:
    """Return the rule without slices, so that it fails only where the default test refutes it."""
    source = rule.computed
    assert source is not None
    plain = Computed(**vars(replace(source, test=source.auto, test_options={}, slices=())))
    kept = {"metric", "options", "where", "weight", "min", "max", "min_rows", "resamples"}
    kept |= {"min_improvement", "max_regression"}
    keys = MetricRuleKeys.model_construct(
        **{key: getattr(rule.keys, key) for key in kept}, evidence="unrefuted"
    )
    return replace(rule, source=plain, keys=keys, splits=rule.splits[:1])


def name_plain_metric(task: Task) -> str | None:
    """Return the metric that averages the task's plain loss, if it has one."""
    return _PLAIN_METRICS.get(task.label_type)


def bind_metric(context: Context, metric: str, **keys: str | None) -> MetricRule:
    """Return a rule on `metric` that the policy does not have. Raises an error if it is unfit."""
    policy = context.policy
    faults: list[Fault] = []
    written = MetricRuleKeys.model_validate({"metric": metric, "max_regression": 0, **keys})
    kind = policy.registry.find(RULES, "metric").item
    draft = Draft(kind, written, policy.documents[-1], (), faults, whole=True, id=metric)
    rule = bind(draft, policy.settings, policy.registry)
    if faults or rule is None:
        raise GatekeeperError(*(Fault(each.cause, code=each.code) for each in faults))
    return rule


def _name_measure(rule: MetricRule) -> str:
    keys = rule.keys
    return repr((keys.metric, keys.options, keys.where, keys.weight))
