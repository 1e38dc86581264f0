"""`check --on dev`."""

import pytest

import gatekeeper
from tests.ledger.builders import POLICY, history, table

PLAIN = {"task": "binary", "optimize": {"metric": "accuracy"}}


def model(wrong, **more):
    predictions = {"dev": table(wrong).head(150), "test": table(wrong)}
    return {"name": "churn", "predictions": predictions | more}


def test_it_judges_dev_without_the_test_set(write):
    policy = PLAIN | {"datasets": {"test": write("test.csv", "")}, "max_test_uses": 1}
    verdict = gatekeeper.check(model(30), policy, model(60), on="dev")
    assert [(rule.split, rule.value, rule.status) for rule in verdict.rules] == [
        ("dev", 0.8, "pass")
    ]
    assert verdict.inputs == []


def test_it_compares_with_the_champion_and_records_nothing(write):
    gatekeeper.promote(model(60), POLICY, "trivial", ledger="ledger.db")
    verdict = gatekeeper.check(model(30), POLICY, ledger="ledger.db", on="dev")
    assert (verdict.rules[0].baseline_value, verdict.ledger, verdict.test_uses) == (0.6, None, [])
    assert len(history("ledger.db")["records"]) == 2


@pytest.mark.parametrize("split", ["test", "live", "holdout", "dev"])
def test_it_is_no_look_at_held_out_rows(write, split):
    candidate = model(30, **({} if split == "test" else {split: table(30).reverse()}))
    with pytest.raises(gatekeeper.GatekeeperError) as raised:
        gatekeeper.check(candidate, PLAIN, "trivial", ledger="ledger.db", on=split)
    assert raised.value.faults[0].code == "held_out_split"
