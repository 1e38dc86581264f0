"""Judges a stratification rule: each class must have the same share of both splits."""

from functools import partial

import numpy as np
import polars as pl

from gatekeeper.api import Ints
from gatekeeper.api.rules import Judgement, Rule
from gatekeeper.common import limits
from gatekeeper.common.errors import quote, quote_list
from gatekeeper.common.formatting import digits_apart, figure
from gatekeeper.engine.context import Context
from gatekeeper.inputs.classes import Mention, binary_classes
from gatekeeper.measure.data.columns import count_levels
from gatekeeper.measure.data.levels import code_everywhere, shared_codes
from gatekeeper.measure.data.pair import Pair, open_parts, percent, read_pair
from gatekeeper.measure.data.parts import Part
from gatekeeper.results.verdict import Detail
from gatekeeper.rules.stratification.keys import StratificationKeys
from gatekeeper.tables.categories import Categories, categories, read_classes

_ROUNDING = 1e-12
_NAMED = 3


def judge(rule: Rule[StratificationKeys], context: Context) -> Judgement:
    pair = read_pair(rule.keys.between, context)
    names, counts = _counted(rule, pair, context)
    # A share cannot be matched more closely than to one row of the smaller split.
    limit = max(rule.keys.max, 1 / min(pair.heights))
    details = [
        _detail(name, each, pair, limit)
        for name, each in zip(names, counts.T.tolist(), strict=True)
    ]
    details.sort(key=lambda d: (d.status == "pass", -round(d.value or 0, 12), d.name))
    failed = [detail for detail in details if detail.status == "fail"]
    said = " ".join(f"Class {quote(d.name)} {d.message}" for d in failed[:_NAMED] or details[:1])
    if len(failed) > _NAMED:
        said += f" Also out of balance: {quote_list(d.name for d in failed[_NAMED:])}."
    advice = (
        "Split again, stratified by class (in scikit-learn, `stratify=y`). A class needs rows in "
        "both splits, so collect more of a rare one or merge it."
    )
    return pair.conclude(
        rule,
        status="fail" if failed else "pass",
        value=max(detail.value or 0 for detail in details),
        max=limit,
        requirement=f"<= {figure(limit)}" + " (one row)" * (limit > rule.keys.max),
        message=said,
        advice=advice if failed else None,
        details=details,
    )


def _counted(
    rule: Rule[StratificationKeys], pair: Pair, context: Context
) -> tuple[list[str], np.ndarray]:
    """Return the classes that have rows, and each split's count of them."""
    settings, column = context.policy.settings, rule.keys.column
    for truth in pair.truths:
        name = column or truth.label_name
        truth.table.require(name, "the strata")
    found = open_parts(pair.tables, [name], context).run(partial(_tally, name, bool(column)))
    # Each side has a row for what is missing, and one for each of its values.
    sides = [Categories(np.arange(-1, len(values)), values) for values, _ in found]
    if settings.traits.binary and not column:
        mentions = [
            Mention(side.names, f"column {quote(truth.label_name)}", truth.table)
            for side, truth in zip(sides, pair.truths, strict=True)
        ]
        # Shares do not depend on which class is positive, so the policy need not say.
        classes = binary_classes(mentions, settings.positive or sides[0].names[-1])
        codes, names = [classes.coded(side) for side in sides], list(classes.names)
    else:
        codes, levels = shared_codes(*sides)
        names = levels.to_list()
    names = ["(missing)", *names]
    counts = np.zeros((2, len(names)), int)
    for side, (_, tally) in enumerate(found):
        np.add.at(counts[side], np.append(0, codes[side][1:].astype(int) + 1), tally)
    present = np.flatnonzero(counts.sum(axis=0))
    return [names[at] for at in present], counts[:, present]


def _tally(name: str, named: bool, part: Part) -> list[tuple[pl.Series, Ints]]:
    """Return each table's values, and its counts of the missing rows and then of each value."""
    own = [(categories if named else read_classes)(table, name) for table in part.tables]
    found = []
    for table, side in zip(
        part.tables, code_everywhere(own, "Counting so many strata"), strict=True
    ):
        if len(side.values) > limits.CLASSES:
            table.refuse(
                f"column {quote(name)} has over {limits.CLASSES:,} values, too many for classes. "
                "Compare it with `check: drift`."
            )
        found.append((side.values, count_levels([side.codes + 1], len(side.values) + 1)[0]))
    return found


def _detail(name: str, counts: list[int], pair: Pair, limit: float) -> Detail:
    shares = [count / height for count, height in zip(counts, pair.heights, strict=True)]
    gap = abs(shares[1] - shares[0])
    digits = digits_apart(gap, limit, least=3)
    held = [
        f"{percent(share, digits)} of {split} ({count:,} of {height:,})"
        for share, split, count, height in zip(
            shares, pair.names, counts, pair.heights, strict=True
        )
    ]
    said = f"is {held[0]} and {held[1]}, a difference of {figure(gap, digits=digits)}."
    if 0 in counts:
        said = f"is absent from {pair.names[counts.index(0)]}, but {held[1 - counts.index(0)]}."
    return Detail(
        name=name,
        status="fail" if 0 in counts or gap > limit + _ROUNDING else "pass",
        rows=sum(counts),
        value=gap,
        difference=shares[1] - shares[0],
        message=said,
    )
