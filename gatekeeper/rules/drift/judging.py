"""Judges a drift rule: a column drifts when its shift is both significant and material."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from gatekeeper.api.rules import Judgement
from gatekeeper.common import merging
from gatekeeper.common.errors import quote, quote_list
from gatekeeper.common.formatting import count_noun, digits_apart, figure
from gatekeeper.engine.context import Context
from gatekeeper.measure.data.columns import Column, count_levels
from gatekeeper.measure.data.pair import Pair, output_names, read_pair
from gatekeeper.measure.data.parts import Part
from gatekeeper.measure.infer import FEWEST_GROUPS
from gatekeeper.results.verdict import Detail, Status
from gatekeeper.rules.drift.draw import draw_rows
from gatekeeper.rules.drift.joint import joint_shifts
from gatekeeper.rules.drift.keys import DriftRule
from gatekeeper.rules.drift.scope import IGNORED, THE_ID, Reader, Scope, find_scopes
from gatekeeper.rules.drift.shifts import Shift, measure_shifts
from gatekeeper.stats.distances import count_groups, holm

JOINT = "joint"
_NO_JOINT_DRIFT = "no drift found in how the columns vary together"
_PSI = "PSI"
_LARGE = 0.3
_GROSS = 0.6
_ROUNDING = 1e-12
_NAMED = 5
_RANKS = {"fail": 0, "inconclusive": 1, "pass": 2, "waived": 3}
_UNCOMPARED = {
    "text": "free text, or nearly unique",
    "empty": "empty in both splits",
    "vectors": "lists of numbers, which only the joint test compares",
}


@dataclass
class _Found:
    """What was learnt about one column."""

    name: str
    shifts: list[Shift] = field(default_factory=list)
    broken: str | None = None
    """How the column is absent, or of another type."""
    skipped: str | None = None
    """Why its values were not compared. Its missingness may have been."""
    kind: str | None = None
    column: Column | None = None
    """Its values, if they are in memory and a chart may need them."""


def judge(rule: DriftRule, context: Context) -> Judgement:
    pair, limit = read_pair(rule.keys.between, context), rule.keys.max
    level = 1 - context.policy.settings.confidence
    scopes = find_scopes(rule, pair, context)
    own, joint = _of_the_splits(scopes[0], pair, rule, context, level)
    found = list(own)
    taken = {each.name for each in found}
    for each in (each for scope in scopes[1:] for each in _compared(scope, pair, rule, context)):
        each.name += " (candidate)" * (each.name in taken)
        found.append(each)
    found += joint
    details = sorted(
        _details(found, rule, level),
        key=lambda d: (_RANKS[d.status], -(1 if d.value is None else d.value), d.name),
    )
    tests = sum(len(each.shifts) for each in found)
    status, said, advice = _conclusion(details, found, pair, scopes[0], rule, level / max(tests, 1))
    cautions = _cautions(details, found, rule, level / max(tests, 1), status)
    worst = next((d for d in details if d.value is not None), None)
    skips = [f"{quote(f.name)} ({f.skipped})" for f in found if f.skipped]
    notes, charts = [], list[object]()
    if any(each.skipped not in (None, THE_ID) for each in found):  # nobody expects ids compared
        more = f" and {len(skips) - 8:,} more" if len(skips) > 8 else ""
        notes.append(f"Columns that {rule.id} did not compare: {', '.join(skips[:8])}{more}.")
    if context.draws:
        from gatekeeper.rules.drift.charts import overlays

        charts += overlays(rule.id, pair.names, details, {f.name: f.column for f in found})
    subject = "PSI " if rule.keys.measure == "psi" else ""
    judgement = pair.conclude(
        rule,
        notes,
        status=status,
        value=worst and worst.value,
        test=worst and worst.test,
        p_value=worst and worst.p_value,
        max=limit,
        requirement=f"{subject}<= {figure(limit, digits=12)}",
        message=" ".join([said, *cautions.values()]),
        advice=advice,
        cautions=list(cautions),
        details=details,
    )
    return replace(judgement, charts={(rule.id, at): each for at, each in enumerate(charts)})


def _of_the_splits(
    scope: Scope, pair: Pair, rule: DriftRule, context: Context, level: float
) -> tuple[list[_Found], list[_Found]]:
    """Compare each column, and then all jointly.

    A server reuses this where no candidate has a say.
    """

    def find() -> tuple[list[_Found], list[_Found]]:
        found = list(_compared(scope, pair, rule, context))
        joint = _joint(found, scope, rule, level) if rule.keys.joint else []
        return found, joint

    if not all(truth.owned for truth in pair.truths) or scope.has(output_names(context)[0]):
        return find()
    return pair.tables[0].derived(("drift", rule.id, pair.tables[1]), find)


def _compare(reader: Reader, name: str, splits: Sequence[str], draws: bool, part: Part) -> _Found:
    column = reader.read(name, part)
    if column.changed:
        held = (f"{what} in {split}" for what, split in zip(column.changed, splits, strict=True))
        return _Found(column.name, broken=f"changed type: {', but '.join(held)}")
    if column.kind == "empty":
        return _Found(column.name, skipped=_UNCOMPARED["empty"])
    shifts = measure_shifts(column, reader.read_groups(part), reader.rule, reader.settings.seed)
    drawn = column if draws and column.kind != "text" and not merging.is_partial() else None
    return _Found(column.name, shifts, None, _UNCOMPARED.get(column.kind), column.kind, drawn)


def _count_groups(reader: Reader, part: Part) -> list[int]:
    if groups := reader.read_groups(part):
        return list(map(int, (count_levels(groups, count_groups(groups)) > 0).sum(axis=1)))
    return []


def _compared(scope: Scope, pair: Pair, rule: DriftRule, context: Context) -> Iterator[_Found]:
    for name, side in scope.absent.items():
        yield _Found(name, broken=f"absent from {pair.names[side]}")
    yield from (_Found(name, skipped=why) for name, why in scope.skipped.items())
    safe = all(chosen.test.plugin.thread_safe for chosen in rule.tests.values())
    works = [partial(_compare, scope.reader, n, pair.names, context.draws) for n in scope.names]
    yield from scope.parts.run_each(works, safe=safe)


def _joint(found: list[_Found], scope: Scope, rule: DriftRule, level: float) -> list[_Found]:
    """Run the joint test.

    Columns that drift on their own are left out, so that this shows only what they do not.
    """
    drifted = {d.name for d in _details(found, rule, level) if d.status == "fail"}
    members = [each for each in found if each.kind not in (None, "text")]
    members, seed = [m for m in members if m.name not in drifted], scope.reader.settings.seed
    if len(members) < 2 and not any(each.kind == "vectors" for each in members):
        return []
    with np.errstate(all="ignore"):
        names = [m.name for m in sorted(members, key=lambda m: (m.kind == "categories", m.name))]
        shifts = joint_shifts(*draw_rows(scope, names, seed), rule, seed)
    if not shifts:
        return []
    for each in members:
        each.skipped = None
    return [_Found(JOINT, shifts)]


def _details(found: Sequence[_Found], rule: DriftRule, level: float) -> Iterator[Detail]:
    raw = [shift.p_value for each in found for shift in each.shifts]
    adjusted = iter(holm(np.nan_to_num(raw, nan=1.0).tolist()).tolist())
    for each in found:
        shifts = each.shifts
        if rule.keys.measure == "psi":
            shifts = [replace(shift, distance=shift.psi, measure=_PSI) for shift in shifts]
        judged = [_judged(each.name, s, next(adjusted), rule.keys.max, level) for s in shifts]
        judged.sort(key=lambda d: (_RANKS[d.status], -(d.value or 0)))
        if each.broken:
            yield Detail(name=each.name, status="fail", message=f"{each.broken}.")
        elif each.skipped and not (judged and judged[0].status != "pass"):
            # A column that the rule names was asked for, so skipping it leaves the rule unmet.
            asked = rule.keys.columns and each.skipped != IGNORED
            unchecked = asked or each.skipped == _UNCOMPARED["vectors"]
            status: Status = "inconclusive" if unchecked else "waived"
            yield Detail(name=each.name, status=status, message=f"skipped: {each.skipped}.")
        elif not judged:
            yield Detail(name=each.name, status="waived", message=f"compared under '{JOINT}'.")
        else:
            shown = [d for d in judged if d.status == judged[0].status]
            words = "; ".join(d.message for d in (shown[:1] if each.name == JOINT else shown))
            if judged[0].status == "pass":
                words = _NO_JOINT_DRIFT if each.name == JOINT else f"no drift found ({words})"
            yield judged[0].model_copy(update={"message": f"{words}."})


def _judged(name: str, shift: Shift, adjusted: float, limit: float, level: float) -> Detail:
    status: Status = "fail" if adjusted <= level and shift.distance > limit + _ROUNDING else "pass"
    untested = math.isnan(shift.p_value)
    return Detail(
        name=name,
        status="inconclusive" if untested else status,
        rows=shift.rows,
        value=shift.distance,
        distance=shift.measure,
        test=shift.test,
        p_value=None if untested else adjusted,
        psi=shift.psi,
        message=shift.words,
    )


def _conclusion(
    details: list[Detail],
    found: Sequence[_Found],
    pair: Pair,
    scope: Scope,
    rule: DriftRule,
    level: float,
) -> tuple[Status, str, str | None]:
    """Return the rule's status, why, and what to do. `level` is that of one test among them all."""
    first, second = pair.names
    failed, unsure = ([d for d in details if d.status == s] for s in ("fail", "inconclusive"))
    if failed:
        rest = quote_list(d.name for d in failed[_NAMED:])
        more = f" There is also drift in {rest}." if rest else ""
        lines = " ".join(_line(detail, rule.keys.max) for detail in failed[:_NAMED])
        return (
            "fail",
            f"The data changed from {first} to {second}. {lines}{more}",
            f"Draw {first} and {second} from one source, and prepare them the same way. If a "
            "column is meant to differ, list it under 'ignore'.",
        )
    if unsure:
        lines = " ".join(f"{quote(d.name)}: {d.message}" for d in unsure[:_NAMED])
        fix = "List such columns under 'ignore' or 'categorical', or choose another test."
        return "inconclusive", f"Some columns could not be compared. {lines}", fix
    shifts = [shift for each in found if not each.skipped for shift in each.shifts]
    if not shifts:
        fix = "Give both tables their features, labels or scores."
        return "inconclusive", f"{first} and {second} have no column that can be compared.", fix
    groups = scope.parts.run(partial(_count_groups, scope.reader)) if scope.reader.group else []
    fewest = min(groups, default=FEWEST_GROUPS)
    if fewest < FEWEST_GROUPS:
        said = f"One split has {count_noun(fewest, 'group')}, and a test needs {FEWEST_GROUPS}."
        return "inconclusive", said, "Add rows from more groups."
    large = _choose_distance(rule, _LARGE)
    needed = math.ceil((_detectable((1, 1), level) / large) ** 2)
    units = "groups" if groups else "independent rows"
    fix = f"Give each split at least {needed:,} {units} that have values."
    at_best = min(_detectable(shift.sizes, level) for shift in shifts)
    if max(at_best, _detectable(pair.heights, level)) > large or at_best >= 1:
        said = f"There are too few {units} to detect even a large drift (distance {large:g})."
        return "inconclusive", said, fix
    # A column that varies from row to row must not vouch for those that vary only between groups.
    gross = _choose_distance(rule, _GROSS)
    blind = _name_weak_columns(found, gross, level)
    if blind and groups and _detectable(groups, level) > gross:
        said = f"There are too few groups to detect even a large drift (distance {gross:g}) in "
        return "inconclusive", f"{said}{quote_list(blind, _NAMED)}.", fix
    compared = sum(not each.skipped and each.name != JOINT for each in found)
    joined = " or in the joint test" * any(each.name == JOINT for each in found)
    return (
        "pass",
        f"No drift from {first} to {second} in {count_noun(compared, 'column')}{joined}.",
        None,
    )


def _cautions(
    details: list[Detail], found: Sequence[_Found], rule: DriftRule, level: float, status: Status
) -> dict[str, str]:
    cautions, limit, sought = {}, rule.keys.max, _choose_distance(rule, _LARGE)
    large = [d for d in details if d.status == "pass" and (d.value or 0) > limit + _ROUNDING]
    if large:
        cautions["not_significant"] = (
            "Some columns are over the limit but pass, because on this much data that could be "
            "chance: "
            f"{quote_list((d.name for d in large), _NAMED)}, at up to {large[0].value:.2g}."
        )
    weak = _name_weak_columns(found, sought, level)
    if weak and status == "pass":
        cautions["low_power"] = (
            f"There are too few independent values to detect a large drift (distance {sought:g}) "
            f"in {quote_list(weak, _NAMED)}."
        )
    return cautions


def _choose_distance(rule: DriftRule, least: float) -> float:
    """Return the distance that the rows must be enough to detect. A limit on PSI is no distance."""
    return least if rule.keys.measure == "psi" else max(least, rule.keys.max)


def _name_weak_columns(found: Sequence[_Found], distance: float, level: float) -> list[str]:
    """Return the columns in which a shift of `distance` would not be significant."""
    tested = (each for each in found if each.shifts and each.name != JOINT)
    return [each.name for each in tested if _detectable(each.shifts[0].sizes, level) > distance]


def _detectable(sizes: Sequence[float], level: float) -> float:
    """Return the least Kolmogorov-Smirnov distance that is significant at `level`."""
    return math.sqrt(math.log(2 / level) / 2 * (1 / sizes[0] + 1 / sizes[1]))


def _line(detail: Detail, limit: float) -> str:
    said = f"{quote(detail.name)}: {detail.message}"
    if detail.value is None or detail.p_value is None:
        return said
    distance = figure(detail.value, digits=digits_apart(detail.value, limit, least=2))
    p_value = "p < 1e-9" if detail.p_value < 1e-9 else f"p = {detail.p_value:.2g}"
    also = "" if detail.distance == _PSI else f", PSI {detail.psi:.2f}"
    return f"{said[:-1]} ({detail.distance} {distance}, {p_value}{also})."
