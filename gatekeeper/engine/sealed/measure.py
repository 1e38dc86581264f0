"""Measures as a local run does, then takes out whatever would tell a row's label."""

from dataclasses import replace

import numpy as np

from gatekeeper.api import Bools, Floats, Inference, Metric
from gatekeeper.engine.measured import Infer, Measured
from gatekeeper.engine.rows.evaluate import Evaluator
from gatekeeper.engine.rows.measure import RowMeasurer
from gatekeeper.engine.sealed.exposure import (
    FEWEST_ROWS,
    TOO_ALIKE,
    TOO_FEW,
    Slicing,
    is_label,
    is_nested,
    slicing_of,
)
from gatekeeper.engine.sealed.needs import all_measurings, reads_labels, slice_columns
from gatekeeper.engine.sealed.outliers import stands_out
from gatekeeper.engine.sealed.sources import SealedSources
from gatekeeper.engine.sealed.stand_ins import WithStandIns
from gatekeeper.inputs.categories import class_key
from gatekeeper.inputs.split import Split
from gatekeeper.policy.load import Policy
from gatekeeper.policy.metric_rule import Computed, MetricRule

_RARE = f"the class has under {FEWEST_ROWS} rows"
_ONE_ROW = "the value is a single row's error"
_STANDS_OUT = "one prediction stands out so far from the rest that they would tell its row's label"
_COVER = "the total less the other slices would give those of a slice that is withheld"
_UNEXPLAINED = "a plugin gave a reason, which a server does not pass on"


class SealedMeasurer(RowMeasurer):
    def __init__(self, sources: SealedSources, policy: Policy) -> None:
        super().__init__(sources)
        self._policy = policy
        self._with_stand_ins: dict[object, Split] = {}
        self.veils: dict[tuple[str, str], str] = {}
        """By rule and split, why the figures on all rows are not shown."""

    def measure(
        self, rule: MetricRule, source: Computed, split: Split, *, trivial: bool
    ) -> Measured:
        if not split.truth.owned:
            return super().measure(rule, source, split, trivial=trivial)
        columns = slice_columns(rule, split.task)
        by_label = any(is_label(split.truth, name) for name in columns)
        if not reads_labels(source) and not by_label:
            measured = super().measure(rule, source, split, trivial=trivial)
            return _without_plugin_words(measured, source)
        # Nobody knows which rows a class has, so its slice is to all intents the whole split.
        columns = () if by_label else columns
        slicing = slicing_of(split.truth, columns)
        hidden = slicing.too_few | slicing.too_alike
        measured = super().measure(
            rule, source, self._hiding(split, slicing, hidden), trivial=trivial
        )
        if rule.keys.min_rows and (hidden & ~slicing.too_few).any():
            # A large slice with no positives is exempt here as it is locally.
            real = self._hiding(split, slicing, slicing.too_few)
            measured = _counted_as(measured, super().measure(rule, source, real, trivial=False))
        measured = _without_plugin_words(measured, source)
        kept = [at for at, name in enumerate(rule.keys.per) if name in columns]
        slices = np.array([slicing.index[tuple(key[at] for at in kept)] for key in measured.keys])
        veiled = self._veiled(source, split, slicing, columns)
        if not rule.keys.per and veiled:
            self.veils[rule.id, split.name] = veiled[0]
        withheld = dict.fromkeys(np.flatnonzero(slicing.too_alike[slices]).tolist(), TOO_ALIKE)
        withheld |= dict.fromkeys(np.flatnonzero(slicing.too_few[slices]).tolist(), TOO_FEW)
        if len(kept) < len(rule.keys.per):
            at = min(set(range(len(rule.keys.per))) - set(kept))
            measured, rare = _without_rare_classes(measured, rule, split, at)
            withheld = dict.fromkeys(rare, _RARE) | withheld
        shown = {s: veiled[at] for s, at in enumerate(slices.tolist()) if at in veiled}
        veiled = {s: why for s, why in shown.items() if s not in withheld}
        return _blanked(measured, withheld, veiled, slicing.too_few[slices])

    def _hiding(self, split: Split, slicing: Slicing, slices: Bools) -> Split:
        if not slices.any():
            return split
        key = (split, id(slicing), slices.tobytes())
        if key not in self._with_stand_ins:
            self._with_stand_ins[key] = WithStandIns(split, slices[slicing.slice_of_row])
        return self._with_stand_ins[key]

    def _veiled(
        self, source: Computed, split: Split, slicing: Slicing, columns: tuple[str, ...]
    ) -> dict[int, str]:
        metric, sizes = source.metric.item, slicing.rows.sizes
        if split.task == "regression" and _is_one_row(metric):
            return dict.fromkeys(range(len(sizes)), _ONE_ROW)
        withheld, odd = slicing.too_few | slicing.too_alike, np.zeros(len(sizes), dtype=bool)
        for name in Evaluator(source.metric, source.options).outputs:
            ours, marks = split.outputs[0], source.score_column if name == "y_score" else None
            values = ours.aligned.numbers(marks) if marks else getattr(ours, name)
            odd |= stands_out(values, name, metric, split, slicing)
        veiled = dict.fromkeys(np.flatnonzero(odd & ~withheld).tolist(), _STANDS_OUT)
        rest = np.flatnonzero(~(withheld | odd))
        if 0 < len(rest) < len(sizes):
            others = [
                slice_columns(rule, split.task)
                for rule, _, name in all_measurings(self._policy)
                if name == split.name
            ]
            # With subtotals as well as the total, one slice could not cover for the rest.
            if not is_nested(split.truth, columns, others):
                rest = rest[[np.argmin(sizes[rest])]]
            veiled |= dict.fromkeys(rest.tolist(), _COVER)
        return veiled


def _counted_as(measured: Measured, real: Measured) -> Measured:
    assert measured.denominator is not None and real.denominator is not None
    counts = dict(zip(real.keys, real.denominator, strict=True))
    pairs = zip(measured.keys, measured.denominator, strict=True)
    return replace(measured, denominator=np.array([counts.get(key, own) for key, own in pairs]))


def _is_one_row(metric: Metric) -> bool:
    return not metric.interval or metric.name == "median_absolute_error"


def _without_rare_classes(
    measured: Measured, rule: MetricRule, split: Split, at: int
) -> tuple[Measured, list[int]]:
    """Where each key has a class at `at`: the keys with rare ones unnamed, and which those are."""
    classes, settings = split.classes, split.truth.settings
    counts = np.bincount(split.y_true, minlength=len(classes.names))
    public = {class_key(name) for name in (*(settings.classes or ()), *(rule.keys.reference or ()))}
    keys, rare = list(measured.keys), []
    numbers: dict[int, int] = {}
    for s, key in enumerate(measured.keys):
        code = classes.require(key[at])
        if 0 < counts[code] < FEWEST_ROWS:
            rare.append(s)
            if not classes.binary and class_key(key[at]) not in public:
                name = f"(rare class {numbers.setdefault(code, len(numbers) + 1)})"
                keys[s] = (*key[:at], name, *key[at + 1 :])
    return replace(measured, keys=keys), rare


def _blanked(
    measured: Measured, withheld: dict[int, str], veiled: dict[int, str], too_few: Bools
) -> Measured:
    if not withheld and not veiled:
        return measured
    gone = np.zeros(len(measured.value), dtype=bool)
    gone[list(withheld)] = True

    def blank(values: Floats | None) -> Floats:
        return np.where(gone, np.nan, np.nan if values is None else values)

    def blanking(infer: Infer) -> Infer:
        def blanked(null: Floats, confidence: float) -> Inference:
            found = infer(null, confidence)
            return Inference(
                *map(blank, (found.low, found.high, found.p_value)),
                standard_error=blank(found.standard_error),
                method=np.where(gone, "", np.asarray(found.method, dtype=str)),
                reasons={s: why for s, why in found.reasons.items() if s not in withheld}
                | withheld,
            )

        return blanked

    assert measured.rows is not None and measured.denominator is not None
    return replace(
        measured,
        value=blank(measured.value),
        # For recall, `min_rows` would count the positives.
        denominator=np.where(too_few, measured.rows, measured.denominator),
        reasons=measured.reasons | withheld,
        own=measured.own and blanking(measured.own),
        baseline=None if measured.baseline is None else blank(measured.baseline),
        change=measured.change and blanking(measured.change),
        identical=None if measured.identical is None else measured.identical & ~gone,
        # The others are about all the rows, those withheld included.
        cautions={name: text for name, text in measured.cautions.items() if name == "constant"},
        withheld=withheld,
        veiled=veiled,
    )


def _without_plugin_words(measured: Measured, source: Computed) -> Measured:
    """A plugin that finds a result undefined may quote the rows to say why."""

    def wordless(infer: Infer) -> Infer:
        def quiet(null: Floats, confidence: float) -> Inference:
            found = infer(null, confidence)
            return replace(found, reasons=dict.fromkeys(found.reasons, _UNEXPLAINED))

        return quiet

    if not source.test.plugin.built_in:
        own, change = (each and wordless(each) for each in (measured.own, measured.change))
        measured = replace(measured, own=own, change=change)
    if not source.metric.plugin.built_in:
        reasons = dict.fromkeys(measured.reasons, source.metric.item.undefined)
        measured = replace(measured, reasons=reasons)
    return measured


def is_built_in(source: Computed) -> bool:
    return source.metric.plugin.built_in and source.test.plugin.built_in
