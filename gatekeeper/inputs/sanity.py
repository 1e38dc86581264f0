"""Refuses rows that are nearly always a mistake, unless the policy allows them."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import product
from threading import Lock
from typing import Any

import numpy as np

from gatekeeper.api import SanityCheck, Undefined
from gatekeeper.api.rules import Reads
from gatekeeper.common import limits, merging
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.inputs.marks import expect_marks, read_with_gaps
from gatekeeper.inputs.pooling import pool_rows
from gatekeeper.inputs.sources import Sources
from gatekeeper.inputs.split import Outputs, Split
from gatekeeper.inputs.view import View
from gatekeeper.models.manifest import Model
from gatekeeper.policy.allow import CANDIDATE_COLUMNS, CANDIDATE_ROWS, offer_to_allow
from gatekeeper.registry import SANITY_CHECKS, Provided, Registry

_ONE_AT_A_TIME = Lock()  # `select` measures in threads, and plugins need not be thread-safe


def find_mistakes(split: Split, registry: Registry, *, labelled: bool) -> list[Fault]:
    """Run the sanity checks on each model of `split`, and return the first fault that they find.

    One mistake often trips several checks, so the first is the only one reported. If the rule is
    not `labelled` it reads no labels, and the checks get none either.
    """
    allowed = split.truth.settings.allow or ()
    names = [name for name in registry.provided(SANITY_CHECKS) if name not in allowed]
    views = [(outputs, _offer_inputs(outputs, labelled=labelled)) for outputs in split.outputs]
    views += [(outputs, each) for outputs, view in views for each in pool_rows(view, split.height)]
    for name in names:
        check = registry.find(SANITY_CHECKS, name)
        for outputs, view in views:
            applies = (
                split.task.name in (check.item.tasks or [split.task.name])
                and view["role"] in check.item.roles
            )
            with _ONE_AT_A_TIME:
                cause = run_check(check, view) if applies else None
            if cause:
                file = outputs.aligned.table.name
                return [Fault(f"{cause} {offer_to_allow(name)}", file, code=name)]
    return []


def run_check(check: Provided[SanityCheck], view: View) -> str | None:
    """Call a check with the inputs that it names. Return its message, if it has one."""
    given = {n: p.default if view[n] is None else view[n] for n, p in check.item.inputs.items()}
    if any(value is inspect.Parameter.empty for value in given.values()):
        return None
    with suppress(Undefined), check.running(), np.errstate(all="ignore"):
        cause = check.item.call(given.__getitem__)
        if cause is not None and not (isinstance(cause, str) and cause):
            raise TypeError(f"it must return a message or None, not {cause!r}")
        return cause
    return None


def expect_baseline_rows(
    sources: Sources, name: str, candidate: Model, baseline: Model, per: Iterable[str]
) -> None:
    """Raise unless the two models' tables agree on the rows, labels, weights, groups and slices.

    A rule with only limits needs none of the baseline's outputs. But where the candidate brings
    any of these facts, the baseline's table is the only evidence that it did not choose them.
    """
    if name == "train" or not sources.has_outputs(baseline, name):
        return  # each model may have been trained on its own rows
    own = sources.split(name, candidate).truth
    reserved = ("class",) if sources.settings.traits.names_classes else ()
    columns = [each for each in per if each not in reserved and own.models[0].table.has(each)]
    if own.owned:
        columns = [each for each in columns if not own.table.has(each)]
    if CANDIDATE_ROWS in (sources.settings.allow or ()) or (own.owned and not columns):
        return
    allowed = CANDIDATE_COLUMNS in (sources.settings.allow or ())
    if own.owned and sources.settings.traits.marks and not allowed:
        # Such a column counts only where the two models agree on it.
        _ = [sources.split(name, candidate, baseline).truth.find_owner(each) for each in columns]
        return
    if allowed:  # two models' outputs are meant to differ
        columns = [each for each in columns if not own.is_output(each)]
    # The candidate's own faults come first, and keep their codes.
    _ = own.weight, own.groups, [own.find_owner(each) for each in columns]
    try:
        paired = sources.split(name, candidate, baseline).truth
        _ = paired.weight, paired.groups, [paired.find_owner(each) for each in columns]
    except GatekeeperError as error:
        fault = error.faults[0]
        why = "A candidate may not choose its own test rows, even under a rule with only limits."
        cause = f"{fault.cause} {why} {offer_to_allow(CANDIDATE_ROWS)}"
        raise GatekeeperError(Fault(cause, fault.file, fault.line, CANDIDATE_ROWS)) from None


def _offer_inputs(outputs: Outputs, *, labelled: bool) -> View:
    """Return one model's inputs, each read when first asked for, or None if it cannot be."""
    split, aligned = outputs.split, outputs.aligned
    classifies = split.task.has_classes

    def read_predictions() -> Any:
        if not classifies:
            return outputs.y_pred
        # Not `outputs.y_pred`, which ignores this column where a threshold is set.
        column = aligned.column_of("prediction")
        return split.classes.coded(aligned.classes(column)) if column else None

    def find_named_as_label() -> tuple[str, ...]:
        label = aligned.table.header_of(aligned.settings.columns.label_name)
        columns = {role: aligned.column_of(role) for role in ("prediction", "score")}
        return tuple(
            role
            for role, column in columns.items()
            if label and column and aligned.table.header_of(column) == label
        )

    readers: dict[str, Callable[[], Any]] = {
        "y_pred": read_predictions,
        "y_score": lambda: outputs.y_score,
        "group": lambda: split.truth.group,
        "named_as_label": find_named_as_label,
        "role": lambda: aligned.model.role,
        "split": lambda: split.name,
        "task": lambda: split.task.name,
    }
    if split.task.label_type == "quantity" and aligned.settings.columns.label_name == "score":
        del readers["y_score"]  # the labels only share that role's default name
    if classifies:
        readers["classes"] = lambda: split.classes.names
    if labelled:
        readers["y_true"] = lambda: split.y_true
    if labelled and split.task.has_categories:
        readers["labels"] = lambda: tuple(
            merging.list_all(split.truth.label_classes.names, limits.CLASSES)
        )

    def fetch(name: str) -> Any:
        # A column that cannot be read is an error only for the rules that need it.
        with suppress(GatekeeperError):
            return readers[name]() if name in readers else None
        return None

    return View(fetch, binary=split.task.binary)


def read_outputs(split: Split, reads: Reads, registry: Registry) -> None:
    """Decode the labels and outputs that a rule reads, and raise the first fault in them."""
    if faults := find_mistakes(split, registry, labelled=reads.labels):
        raise GatekeeperError(*faults)
    _ = reads.labels and split.y_true
    for outputs in split.outputs:
        # A further column may be meant to have gaps, as one of true marks is.
        read = partial(read_with_gaps, outputs.aligned) if split.task.marks else outputs.numbers
        _ = [*map(read, reads.model_columns), *map(outputs.text, reads.model_text)]
    for outputs, name in product(split.outputs, reads.outputs):
        if name == "y_score" and (split.task.marks or reads.marks):
            expect_marks(outputs.aligned, reads.marks)
        else:
            getattr(outputs, name)
