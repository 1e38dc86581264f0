"""A rule on one number, and the four sources that the number can come from."""

from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from gatekeeper.api import Metric, Probe, StatTest
from gatekeeper.api.columns import NamedColumn
from gatekeeper.api.rules import Reads, Rule
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.inputs.marks import MarkScale
from gatekeeper.measure.keys import MetricRuleKeys
from gatekeeper.measure.requirements import Margin, Scale
from gatekeeper.policy.load import Policy
from gatekeeper.registry import Provided

FOLDS = "folds"
TEST = "test"


class Source:
    """Where a rule's number comes from. Its attributes say what can be done with it."""

    sampled: ClassVar[bool] = False
    """The number is estimated from rows or folds, and so varies with the sample."""

    @property
    def thread_safe(self) -> bool:
        """Whether several candidates can be measured at the same time."""
        return True

    def declare_reads(self, rule: "MetricRule") -> Reads:
        return Reads(manifest=True)


@dataclass(frozen=True)
class Reported(Source):
    """A number that the manifest gives."""

    name: str


@dataclass(frozen=True)
class Computed(Source):
    """A metric computed from rows, and the tests that give its intervals."""

    sampled = True
    metric: Provided[Metric]
    options: dict[str, Any]
    test: Provided[StatTest]
    test_options: dict[str, Any]
    auto: Provided[StatTest]
    only_class: str | None = None
    score_column: str | None = None
    slices: tuple[str, ...] = ()
    """The columns of `per`, without the `class` that stands for each class against the rest."""
    chosen_by: tuple[str, ...] = ()
    """The table's own columns behind `per`, `where` and `weight`, with derived ones traced back."""
    outputs: tuple[str, ...] = ()
    """Which of `y_pred`, `y_score` and `y_prob` the metric's inputs are made from."""
    labelled: bool = True
    """Whether the metric's inputs need the labels."""
    marks: MarkScale | None = None
    """Set if the metric reads marks. `complete_rule` fills it in from the tables."""
    subject: str | None = None
    """What messages call the number, if not by its metric's name alone."""

    @property
    def reads_further_columns(self) -> bool:
        return any(isinstance(each, NamedColumn) for each in self.options.values())

    @property
    def thread_safe(self) -> bool:
        return self.metric.plugin.thread_safe and self.test.plugin.thread_safe

    def declare_reads(self, rule: "MetricRule") -> Reads:
        inputs = self.metric.item.inputs.keys()
        named = [each for each in self.options.values() if isinstance(each, NamedColumn)]
        own = [each for each in named if each.column.of == "model"]
        return Reads(
            judged=rule.splits,
            compared=rule.splits if rule.needs_baseline else (),
            tables=("train",) if "train" in inputs else (),
            together=rule.keys.average_over or (),
            outputs=self.outputs,
            model_columns=tuple(n for each in own if not each.column.text for n in each.names),
            model_text=tuple(each.name for each in own if each.column.text),
            marks=self.score_column,
            labels=self.labelled,
            slices=self.chosen_by,
            features="features" in inputs,
        )


@dataclass(frozen=True)
class Folds(Source):
    """A column of the manifest's cross-validation scores, and the tests that fit them."""

    sampled = True
    column: str
    metric: Metric | None
    """None for a column that is no known metric's."""
    metric_options: dict[str, Any]
    test: Provided[StatTest] | None
    """None for `auto`, which is `for_folds` or `for_runs`, as the table turns out."""
    test_options: dict[str, Any]
    for_folds: Provided[StatTest]
    for_runs: Provided[StatTest]

    @property
    def score_column(self) -> str | None:
        """The column of marks that the scores were computed from, if the rule names one."""
        named = self.metric_options.get("column")
        return None if named is None else str(named)


@dataclass(frozen=True)
class Probed(Source):
    """A measurement of the model itself, such as its latency."""

    probe: Provided[Probe]
    options: dict[str, Any]
    batch_size: int

    @property
    def thread_safe(self) -> bool:
        return False  # other work would disturb its clock

    def declare_reads(self, rule: "MetricRule") -> Reads:
        return Reads(model=True)


@dataclass(frozen=True)
class MetricRule(Rule[MetricRuleKeys]):
    """A number from some source, with the limits and the margin that it must meet."""

    source: Source
    scale: Scale
    margin: Margin | None
    splits: tuple[str, ...] = (TEST,)

    @property
    def computed(self) -> Computed | None:
        """The source, if the number is computed from rows."""
        return self.source if isinstance(self.source, Computed) else None

    @property
    def subject(self) -> str:
        """What messages call the number."""
        return (self.computed and self.computed.subject) or self.keys.metric

    @property
    def folds(self) -> Folds | None:
        """The source, if the number is the mean of fold scores."""
        return self.source if isinstance(self.source, Folds) else None

    @property
    def sees_baseline(self) -> bool:
        """Whether the metric itself compares the candidate's outputs with the baseline's."""
        return self.computed is not None and self.computed.metric.item.sees_baseline

    @property
    def needs_baseline(self) -> bool:
        """Whether the rule cannot be judged without a baseline."""
        return self.margin is not None or self.sees_baseline

    def reading_baseline(self) -> AbstractContextManager[None]:
        """Return a context that ignores the baseline's faults if the rule has only limits."""
        return nullcontext() if self.needs_baseline else suppress(GatekeeperError)

    def with_keys(self, **keys: object) -> "MetricRule":
        """Return a copy of the rule with other values for some keys. They are not validated."""
        return replace(self, keys=self.keys.model_copy(update=keys))

    def on_splits(self, splits: tuple[str, ...]) -> "MetricRule":
        """Return the same rule on other splits."""
        averaged = bool(self.keys.average_over) and len(splits) > 1
        update = {
            "split": None if averaged else splits,
            "average_over": splits if averaged else None,
        }
        return replace(self, splits=splits, keys=self.keys.model_copy(update=update))

    def move_to(self, split: str) -> "MetricRule | None":
        return self.on_splits((split,)) if TEST in self.splits else None


def list_metric_rules(policy: Policy) -> list[MetricRule]:
    """Return the rules that have a number to rank by, or to compare with a champion's."""
    return [rule for rule in policy.rules if isinstance(rule, MetricRule)]
