"""Judges a behaviour rule: runs the model on changed rows, and shows the worst of them."""

from collections.abc import Callable

import numpy as np
import polars as pl

from gatekeeper.api import Ints, Undefined
from gatekeeper.api.rules import Detail, RuleResult
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.common.formatting import count_noun, digits_apart, figure
from gatekeeper.engine.context import Context
from gatekeeper.inputs.predicted import tabulate_replies
from gatekeeper.inputs.truth import Truth
from gatekeeper.rules.behaviour.changes import choose_values, read_answers
from gatekeeper.rules.behaviour.keys import BehaviourRule
from gatekeeper.rules.behaviour.searches import OWN, Answers, Breaches, Experiment
from gatekeeper.tables.table import Table

_EXAMPLES = 5
_WRONG_WAY = {1: "falls as {} rises", -1: "rises with {}", 0: "changes with {}"}


def judge(
    rule: BehaviourRule, context: Context, search: Callable[[Experiment], Breaches]
) -> RuleResult:
    """Return the rule's result. `search` finds the rows that break it."""
    keys, model, settings = rule.keys, context.require_candidate(), context.policy.settings
    if model.manifest.model is None:
        cause = f"rule {quote(rule.id)} runs the model, but there is none. Add it under 'model'."
        raise GatekeeperError(model.document.fault(("model",), cause, "model_needed"))
    truth = context.read_truth(keys.split)
    table = truth.table
    table.require(keys.column, f"rule {quote(rule.id)}")
    rows = _choose_rows(rule, truth)
    with context.sources.host.calling(model) as predictor:
        whole = predictor.features(table)
        name = _find_input(table, whole, keys.column)
        if name is None:
            return _judge_unused(rule, len(rows))
        values, inputs = choose_values(rule, table, whole[name]), whole[rows]
        if pl.concat([values, inputs[name]]).n_unique() < 2:
            raise Undefined(f"{quote(name)} has only one value. List others under 'values'")
        unlabelled = Table.of(f"changed rows of {table.name}", pl.DataFrame({"": rows}))

        def ask(at: int) -> Answers:
            changed = inputs[name] if at == OWN else values.new_from_index(at, len(rows))
            replies = predictor.predict(inputs.with_columns(changed))
            return read_answers(rule, tabulate_replies(replies, model, unlabelled, settings))

        experiment = Experiment(ask, inputs[name], values, rule.side, keys.tolerance)
        found = search(experiment)
    broken = np.flatnonzero(found.size)
    worst = broken[np.argsort(-found.size[broken], kind="stable")[:_EXAMPLES]].tolist()
    examples = [
        Detail(
            name=_name_row(truth, int(rows[at])),
            status="fail",
            message=_describe(experiment, found, at),
        )
        for at in worst
    ]
    return _conclude(rule, len(broken), len(rows), len(values), examples)


def _choose_rows(rule: BehaviourRule, truth: Truth) -> Ints:
    keys, rows = rule.keys, np.arange(truth.table.height)
    if keys.where is not None:
        rows = rows[truth.calculator.mask(keys.where)]
    if not len(rows):
        raise Undefined(f"no row of {quote(keys.split)} meets the condition {keys.where}")
    if keys.sample and keys.sample < len(rows):
        rows = np.sort(np.random.default_rng(truth.settings.seed).choice(rows, keys.sample, False))
    return rows


def _find_input(table: Table, inputs: pl.DataFrame, column: str) -> str | None:
    """Return the model's input that is this column, or None if it is given no part of it."""
    header = table.header_of(column) or column
    for name in inputs.columns:
        own = table.header_of(name) or name
        if own == header:
            return name
        if header.startswith(f"{own}.") or own.startswith(f"{header}."):
            cause = (
                f"the model takes {quote(name)}, so a rule can change only that column. Name it "
                "under 'column'."
            )
            table.refuse(cause, "behaviour_column")
    return None


def _judge_unused(rule: BehaviourRule, rows: int) -> RuleResult:
    said = f"The model does not take {quote(rule.keys.column)}"
    if rule.side:
        return rule.result(
            "inconclusive",
            message=f"{said}, so changing it shows nothing.",
            advice="Name one of the model's own inputs under 'column'.",
        )
    message = f"{said}, so that column alone cannot change its output."
    return rule.result("pass", value=0.0, message=message, **_list_terms(rule, rows))


def _conclude(
    rule: BehaviourRule, broken: int, rows: int, tried: int, examples: list[Detail]
) -> RuleResult:
    share, name = broken / rows, quote(rule.keys.column)
    holds = share <= rule.keys.max + 1e-12
    message = (
        f"The output {_WRONG_WAY[rule.side].format(name)} in {broken:,} of "
        f"{count_noun(rows, 'row')} ({100 * share:.3g}%), tried at {count_noun(tried, 'value')}."
    )
    if examples:
        message += f" The worst is {examples[0].name}: {examples[0].message}"
    advice = f"Train the model with a monotonic constraint on {name}."
    if not rule.side:
        advice = f"Train the model without {name}."
    return rule.result(
        "pass" if holds else "fail",
        value=share,
        message=message,
        advice=None if holds else advice,
        details=[] if holds else examples,
        **_list_terms(rule, rows),
    )


def _list_terms(rule: BehaviourRule, rows: int) -> dict[str, object]:
    limit = rule.keys.max
    asked = f"<= {figure(limit, digits=12)}"
    return {"split": rule.keys.split, "rows": rows, "max": limit, "requirement": asked}


def _name_row(truth: Truth, row: int) -> str:
    table = truth.table
    ids = [table.stored(name)[row] for name in truth.settings.columns.id_names if table.has(name)]
    return f"id {', '.join(map(str, ids))}" if ids else table.place(row)


def _describe(experiment: Experiment, found: Breaches, row: int) -> str:
    """Say which change of the input moved one row's output, and how."""
    cells = (
        experiment.own[row] if at == OWN else experiment.values[at]
        for at in found.positions[:, row].tolist()
    )
    first, second = (
        "missing"
        if each is None or each != each
        else f"{each:.7g}"
        if isinstance(each, float)
        else str(each)[:60]
        for each in cells
    )
    before, after = found.outputs[:, row]
    if isinstance(before, float):
        digits = digits_apart(before, after, least=3)
        before, after = figure(before, digits=digits), figure(after, digits=digits)
    return (
        f"as {experiment.own.name} goes from {first} to {second}, the output goes from "
        f"{before} to {after}."
    )
