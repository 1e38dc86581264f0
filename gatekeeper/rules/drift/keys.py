"""The keys of a drift rule, and the tests that it names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, StrictBool

from gatekeeper.api import TwoSampleTest
from gatekeeper.api.rules import Draft, Rule
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.documents.fields import Names, Number
from gatekeeper.measure.data.keys import PairKeys, check_share
from gatekeeper.policy.options import validate_options
from gatekeeper.policy.schema import Settings
from gatekeeper.registry import TWO_SAMPLE_TESTS, Provided, Registry

_DEFAULT_TESTS = {"numbers": "ks", "categories": "chi_square"}


class DriftKeys(PairKeys):
    max: Number = 0.1
    measure: Literal["distance", "psi"] | None = Field(
        None, description="What max limits: a distance from 0 to 1, or the stability index."
    )
    columns: Names = ()
    ignore: Names = ()
    categorical: Names = ()
    joint: StrictBool = True
    test: Names = ()
    options: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class ChosenTest:
    test: Provided[TwoSampleTest]
    options: dict[str, Any]


@dataclass(frozen=True)
class DriftRule(Rule[DriftKeys]):
    tests: Mapping[str, ChosenTest]
    """For numbers, for categories, and for the joint test's summaries of a row."""


def bind_drift(draft: Draft[DriftKeys], settings: Settings, registry: Registry) -> DriftRule | None:
    keys = draft.keys
    if keys.measure != "psi":
        check_share(draft, keys.max, "a distance")
    elif keys.max < 0:
        draft.fault("'max' must not be negative. A usual limit on PSI is 0.1 or 0.25.", "max")
    elif "joint" not in keys.model_fields_set:  # a limit on PSI is one on each column
        keys = keys.model_copy(update={"joint": False})
    for name in sorted(set(keys.columns) & set(keys.ignore)):
        draft.fault(f"{quote(name)} is under both 'columns' and 'ignore'. Remove one.", "ignore")
    try:
        named = [registry.find(TWO_SAMPLE_TESTS, name) for name in keys.test if name != "auto"]
        usual = {kind: registry.find(TWO_SAMPLE_TESTS, n) for kind, n in _DEFAULT_TESTS.items()}
    except GatekeeperError as error:
        draft.fault(str(error), "test")
        return None
    chosen: dict[str, Provided[TwoSampleTest]] = {test.item.compares: test for test in named}
    if len(chosen) < len(named):
        draft.fault(
            "'test' names two tests for the same kind of column. Keep at most one for numbers "
            "and one for categories.",
            "test",
        )
    for test in named:
        if settings.columns.group and "sizes" not in test.item.inputs:
            draft.fault(
                f"the test {quote(test.item.name)} assumes independent rows, but the policy names "
                "a 'group'. Remove 'test' to use the default, which allows for groups.",
                "test",
            )
    used = {kind: chosen.get(kind, test) for kind, test in usual.items()}
    options = validate_options(draft, keys.options, [test.item for test in used.values()])
    tests = {kind: ChosenTest(used[kind], own) for kind, own in zip(used, options, strict=True)}
    return DriftRule(
        draft.id,
        keys.severity,
        keys,
        {**tests, "joint": ChosenTest(usual["numbers"], {})},
        kind=draft.kind,
    )
