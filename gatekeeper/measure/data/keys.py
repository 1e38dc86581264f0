"""The rules under `distribution`: each compares the tables of two splits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictBool

from gatekeeper.api import TwoSampleTest
from gatekeeper.common.errors import GatekeeperError, quoted
from gatekeeper.documents.fields import Amount, Name, Names, Number, Section
from gatekeeper.policy.options import checked_options
from gatekeeper.policy.rule import Draft, Rule
from gatekeeper.policy.schema import RuleKeys, Settings
from gatekeeper.registry import TWO_SAMPLE_TESTS, Provided, Registry

Way = Literal["id", "rows", "group", "time"]
_DEFAULT_TESTS = {"numbers": "ks", "categories": "chi_square"}


def _pair(raw: object) -> object:
    if not isinstance(raw, list | tuple) or len(raw) != 2 or raw[0] == raw[1]:
        raise ValueError("must list two different splits, such as [dev, test].")
    return raw


def _listed(raw: object) -> object:
    return raw if isinstance(raw, list | tuple) and raw else [raw]


class CheckKeys(Section):
    """The key that says which other keys a rule has."""

    check: Literal["drift", "leakage", "stratification"]


class PairKeys(CheckKeys, RuleKeys):
    between: Annotated[tuple[Name, Name], BeforeValidator(_pair)]


class DriftKeys(PairKeys):
    max: Number = 0.1
    columns: Names = ()
    ignore: Names = ()
    categorical: Names = ()
    joint: StrictBool = True
    test: Names = ()
    options: dict[str, Any] = Field(default_factory=dict)


class LeakageKeys(PairKeys):
    max: Amount | None = None
    by: Annotated[tuple[Way, ...], BeforeValidator(_listed)] = ()


class StratificationKeys(PairKeys):
    max: Number = 0.02
    column: Name | None = None


KEYS: dict[str, type[PairKeys]] = {
    "drift": DriftKeys,
    "leakage": LeakageKeys,
    "stratification": StratificationKeys,
}


@dataclass(frozen=True)
class ChosenTest:
    test: Provided[TwoSampleTest]
    options: dict[str, Any]


@dataclass(frozen=True)
class DriftRule(Rule):
    keys: DriftKeys
    tests: Mapping[str, ChosenTest]
    """For numbers, for categories, and for the joint test's summaries of a row."""


@dataclass(frozen=True)
class LeakageRule(Rule):
    keys: LeakageKeys


@dataclass(frozen=True)
class StratificationRule(Rule):
    keys: StratificationKeys


def natural_id(keys: PairKeys) -> str:
    """Such as `drift_dev_test`."""
    return "_".join([keys.check, *keys.between]).replace(" ", "_")


def bind_drift(draft: Draft[DriftKeys], settings: Settings, registry: Registry) -> Rule | None:
    keys = draft.keys
    _check_share(draft, keys.max, "a distance")
    for name in sorted(set(keys.columns) & set(keys.ignore)):
        draft.fault(f"{quoted(name)} is under both 'columns' and 'ignore'. Remove one.", "ignore")
    try:
        named = [registry.find(TWO_SAMPLE_TESTS, name) for name in keys.test if name != "auto"]
        usual = {kind: registry.find(TWO_SAMPLE_TESTS, n) for kind, n in _DEFAULT_TESTS.items()}
    except GatekeeperError as error:
        draft.fault(str(error), "test")
        return None
    chosen: dict[str, Provided[TwoSampleTest]] = {test.item.compares: test for test in named}
    if len(chosen) < len(named):
        draft.fault("name at most one test for numbers, and one for categories.", "test")
    for test in named:
        if settings.columns.group and "sizes" not in test.item.inputs:
            cause = f"the test {test.item.name} does not take 'sizes', so it does not fit grouped"
            draft.fault(f"{cause} rows. Remove 'test' to use the default.", "test")
    used = {kind: chosen.get(kind, test) for kind, test in usual.items()}
    options = checked_options(draft, keys.options, [test.item for test in used.values()])
    tests = {kind: ChosenTest(used[kind], own) for kind, own in zip(used, options, strict=True)}
    return DriftRule(
        draft.id, keys.severity, keys, {**tests, "joint": ChosenTest(usual["numbers"], {})}
    )


def bind_leakage(draft: Draft[LeakageKeys], settings: Settings, registry: Registry) -> Rule:
    keys, limit = draft.keys, draft.keys.max
    if limit and limit.unit == "percent":
        _check_share(draft, limit.value, "a share of the rows")
    elif limit and (limit.unit or limit.value < 0 or not limit.value.is_integer()):
        cause = f"'max: {limit.text}' must be a number of rows, or a percentage such as 1%."
        draft.fault(cause, "max")
    for way in ("group", "time"):
        if way in keys.by and getattr(settings.columns, way) is None:
            draft.fault(f"`by: {way}` needs `columns: {{{way}: NAME}}`.", "by")
    return LeakageRule(draft.id, keys.severity, keys)


def bind_stratification(
    draft: Draft[StratificationKeys], settings: Settings, registry: Registry
) -> Rule:
    _check_share(draft, draft.keys.max, "a difference of shares")
    if settings.task == "regression" and draft.keys.column is None and draft.whole:
        draft.fault(
            "a regression's labels have no classes. Name the strata with 'column', or compare the "
            "labels with `check: drift`.",
            "check",
        )
    return StratificationRule(draft.id, draft.keys.severity, draft.keys)


def _check_share(draft: Draft[Any], limit: float, what: str) -> None:
    if not 0 <= limit < 1:
        hint = f" Did you mean {limit:g}%?" if 1 <= limit < 100 else ""
        never = "pass" if limit < 0 else "fail"
        cause = f"'max' is {what}, from 0 to 1, so at {limit:g} the rule could never {never}."
        draft.fault(cause + hint, "max")
