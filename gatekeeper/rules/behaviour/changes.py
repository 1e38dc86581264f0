"""Chooses the values that an input is changed to, and reads what the model then says."""

from contextlib import suppress

import numpy as np
import polars as pl

from gatekeeper.common.errors import GatekeeperError, quote, quote_list
from gatekeeper.inputs.aligned import Aligned
from gatekeeper.inputs.split import Split
from gatekeeper.inputs.truth import Truth
from gatekeeper.rules.behaviour.keys import MOST_VALUES, BehaviourRule
from gatekeeper.rules.behaviour.searches import Answers
from gatekeeper.tables.operands import convert_operand
from gatekeeper.tables.table import Table

_STEPS = 20


def choose_values(rule: BehaviourRule, table: Table, column: pl.Series) -> pl.Series:
    """Return the sorted values to try: the rule's, or the column's own, or their quantiles."""
    name, given = quote(column.name), rule.keys.values
    ordered = column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == pl.Boolean
    if column.dtype.is_nested() or (rule.side and not ordered):
        needs = "numbers or dates" if rule.side else "single values"
        table.refuse(f"column {name} must hold {needs} for this rule.", "behaviour_column")
    if given is not None:
        return _convert_values(rule, table, column, pl.Series(column.name, given))
    known = column.drop_nulls()
    known = known.filter(known.is_finite()) if known.dtype.is_float() else known
    values = known.unique().sort()
    if ordered and len(values) > _STEPS + 1:
        places = np.linspace(0, len(known) - 1, _STEPS + 1).round().astype(int)
        values = known.sort().gather(places).unique().sort()
    elif len(values) > MOST_VALUES:
        cause = f"column {name} has {len(values):,} values, and the limit is {MOST_VALUES:,}."
        table.refuse(f"{cause} List those to try under 'values'.", "behaviour_column")
    if not rule.side and len(known) < len(column):  # being unknown is one more value
        missing = (
            column.is_null() | column.is_nan() if column.dtype.is_float() else column.is_null()
        )
        values = values.append(column.filter(missing).head(1))
    return values


def _convert_values(
    rule: BehaviourRule, table: Table, column: pl.Series, given: pl.Series
) -> pl.Series:
    """Give the rule's `values` the type in which the model gets the column."""
    values = None
    with suppress(pl.exceptions.PolarsError, GatekeeperError):
        own = Table.of("'values'", given.to_frame())
        read = given if column.dtype == pl.String else convert_operand(own, given, "any")
        cast = read.cast(column.dtype)
        values = cast if not column.dtype.is_integer() or (cast == read).all() else None
    if values is None or values.has_nulls():
        table.refuse(
            f"column {quote(column.name)} holds {column.dtype}, which cannot take the values of "
            f"rule {quote(rule.id)}: {quote_list(given)}.",
            "behaviour_column",
        )
    return values.unique().sort()


def read_answers(rule: BehaviourRule, made: Aligned) -> Answers:
    """Decode the outputs that a rule watches, as the policy's task does."""
    split = Split(rule.keys.split, Truth(made.truth, made.settings, True, (made,)))
    task, outputs = split.task, split.outputs[0]
    scored = made.has_scores and task.label_type not in ("quantity", "cluster")
    watched = rule.keys.output or ("score" if scored else "prediction")
    wanted = rule.of_class
    if watched == "score":
        scores = outputs.y_score
        if wanted is not None:
            index = split.classes.require(wanted)
            scores = scores[:, index] if scores.ndim == 2 else scores if index else -scores
        return Answers(scores.reshape(split.height, -1))
    if not task.has_categories:
        numbers = outputs.y_pred.reshape(split.height, -1)
        is_text = numbers.dtype.kind in "OU"
        return Answers(None, outputs.y_pred) if is_text else Answers(numbers)
    if rule.side:
        # A class that the model has never given may be misspelt, so it is an error.
        index = 1 if wanted is None else split.classes.require(wanted)
        return Answers((outputs.y_pred == index).astype(float)[:, None])
    if task.binary:
        return Answers(None, np.where(outputs.y_pred == 1, "positive", "negative"))
    if task.has_classes:
        return Answers(None, np.array(split.classes.names)[outputs.y_pred])
    return Answers(None, outputs.text("prediction"))
