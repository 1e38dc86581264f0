"""Waivers, the limit on test-set uses, and the ratchet warning."""

import re
from datetime import UTC, datetime

import polars as pl
import pytest

import gatekeeper
from gatekeeper import GatekeeperError
from gatekeeper.policy.load import load_policy
from gatekeeper.report.formats import render
from tests.helpers import ROOT
from tests.ledger.builders import POLICY, first, model, table

FLOOR = {"task": "binary", "satisfice": [{"metric": "accuracy", "min": 0.9}]}
WAIVER = {
    "rule": "accuracy",
    "candidate": "churn",
    "reason": "labels under review",
    "approved_by": "risk-team",
    "expires": "2999-01-01",
}


def waiving(**changes):
    return FLOOR | {"waivers": [WAIVER | changes]}


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({}, "waived"),
        ({"version": 1}, "waived"),
        ({"version": 2}, "fail"),
        ({"candidate": "other"}, "fail"),
        ({"expires": "2020-01-01T10:00:00+02:00"}, "fail"),
    ],
)
def test_a_waiver_covers_one_candidate_until_it_expires(changes, status):
    verdict = gatekeeper.check(model(1, 60), waiving(**changes))
    assert (verdict.rules[0].status, verdict.passed) == (status, status == "waived")
    assert ("expired on" in verdict.rules[0].message) == ("expires" in changes)


def test_a_waiver_lasts_through_its_last_day():
    assert gatekeeper.check(model(1, 60), waiving(expires=datetime.now(UTC).date())).passed


@pytest.mark.parametrize("format_name", ["text", "json", "markdown", "junit", "github", "html"])
def test_a_waived_rule_is_in_every_report(format_name):
    shown = render(gatekeeper.check(model(1, 60), waiving()), format_name).replace("\\", "")
    assert all(each in shown for each in ("risk-team", "2999-01-01", "labels under review"))


@pytest.mark.parametrize(
    ("candidate", "changes", "said"),
    [
        ({"name": "churn"}, {}, "no predictions"),
        (model(1, 60), {"rule": "acuracy"}, "Did you mean 'accuracy'"),
        (model(1, 60), {"expires": "never"}, "must be a date"),
        (model(1, 60), {"reason": " "}, "reason"),
    ],
)
def test_no_waiver_covers_an_error_and_a_faulty_one_is_an_error(candidate, changes, said):
    with pytest.raises(GatekeeperError, match=said):
        gatekeeper.check(candidate, waiving(**changes))


def test_a_waiver_keeps_a_candidate_eligible():
    rivals = [
        {"name": name, "predictions": {"dev": table(wrong + 1), "test": table(wrong)}}
        for name, wrong in (("churn", 60), ("other", 50))
    ]
    policy = waiving() | {"optimize": {"metric": "recall"}}
    assert gatekeeper.select(rivals, policy, "trivial").candidates[0].name == "churn"


def test_the_policy_in_the_manual(write):
    text = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/governance.md").read_text(), re.DOTALL)[1]
    settings = load_policy(write("policy.yaml", text)).settings
    assert (settings.waivers[0].rule, settings.max_test_uses) == ("recall", 20)


def test_candidates_are_counted_by_content(write, ledger):
    def tried(candidate):
        verdict = gatekeeper.check(candidate, FLOOR | {"max_test_uses": 2}, ledger=ledger)
        return verdict.passed, verdict.test_uses[0].count

    assert tried(model(1, 1)) == (True, 1)
    disguised = table(1).reverse().with_columns(pl.col("prediction").cast(float), extra=1)
    renamed = {"name": "other", "columns": {"prediction": "guess"}}
    renamed["predictions"] = write("other.csv", disguised.rename({"prediction": "guess"}))
    assert tried(renamed) == (True, 1)
    assert tried(model(1, 2)) == (True, 2)
    assert tried(model(1, 3)) == tried(model(9, 3)) == (False, 3)
    assert tried(model(1, 2)) == (True, 3)
    assert tried(table(3).head(100)) == (True, 1)


def test_twenty_tries_give_forty_percent():
    policy = FLOOR | {"max_test_uses": 19, "datasets": {"test": table(0).drop("prediction")}}
    policy |= {"retries": "uncorrected"}
    for wrong in range(20):
        candidate = table(wrong).drop("label").sample(fraction=1, shuffle=True, seed=wrong)
        verdict = gatekeeper.check(candidate, policy, ledger="ledger.db")
    assert verdict.test_uses[0].risk == pytest.approx(0.397, abs=5e-4)
    assert (verdict.rules[-1].status, "39.7%" in str(verdict)) == ("fail", True)
    waiver = WAIVER | {"rule": "max_test_uses", "candidate": "candidate"}
    assert gatekeeper.check(candidate, policy | {"waivers": [waiver]}, ledger="ledger.db").passed


def test_a_limit_with_nothing_to_count_is_an_error():
    policy = {"satisfice": [{"metric": "reported.cost", "max": 1}], "max_test_uses": 1}
    with pytest.raises(GatekeeperError, match="nothing to count"):
        gatekeeper.check({"name": "a", "metrics": {"cost": 0}}, policy, ledger="ledger.db")


@pytest.mark.parametrize(
    ("floor", "warned"),
    [
        ({"metric": "accuracy", "min": 0.5}, False),
        ({"metric": "accuracy", "min": 0.5, "severity": "warn"}, True),
        ({"metric": "accuracy", "max": 1}, True),
        ({"metric": "recall", "min": 0.5}, True),
    ],
)
def test_a_margin_with_no_floor_is_warned_of(floor, warned):
    first("ledger.db")
    policy = POLICY | {"satisfice": [{"metric": "accuracy", "max_regression": 0.02}, floor]}
    notes = gatekeeper.check(model(2, 0), policy, ledger="ledger.db").notes
    assert any("ratchet" in note for note in notes) == warned


def test_datasets_without_labels_are_told_apart_by_their_other_columns():
    def count(prompt, score):
        datasets = {"test": table(0).select("id", prompt=pl.lit(prompt))}
        rules = [{"metric": "mean", "min": 0}]
        policy = {"task": "per_example", "datasets": datasets, "satisfice": rules}
        marks = table(0).select("id", score=score)
        return gatekeeper.check(marks, policy, ledger="ledger.db").test_uses[0].count

    assert [count("a", 0.1), count("a", 0.2), count("b", 0.3)] == [1, 2, 1]
