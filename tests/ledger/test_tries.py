"""Later tries on one test set need stronger evidence."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gatekeeper
from gatekeeper.governance.retries import confidence_at, error_share
from tests.ledger.builders import POLICY, first, model, problems, table

LEDGER = "ledger.db"
BARELY = 53
"""Mends 7 of the champion's 60 mistakes, which is enough for a first try and not for a tenth."""


def check(wrong, policy=POLICY, ledger=LEDGER, **more):
    return gatekeeper.check(model(2, wrong) | more, policy, ledger=ledger)


def spend(tries, ledger=LEDGER):
    for wrong in range(61, 61 + tries):
        assert not check(wrong, ledger=ledger)


def number(verdict):
    return verdict.test_uses[0].try_number


def test_the_shares_add_up_to_two_single_tries():
    shares = [error_share(each) for each in range(1, 100_000)]
    assert shares == sorted(shares, reverse=True)
    assert 1.99 < sum(shares) < 2


def test_a_later_try_is_judged_as_a_policy_of_that_confidence_would(ledger):
    first(ledger)
    spend(9, ledger)
    late = check(BARELY, ledger=ledger)
    assert (late.passed, number(late), late.confidence) == (False, 10, confidence_at(0.95, 10))
    plain = {"task": "binary", "optimize": {"metric": "accuracy"}}
    assert gatekeeper.check(table(BARELY), plain, table(60))
    same = gatekeeper.check(table(BARELY), plain | {"confidence": late.confidence}, table(60))
    assert late.rules[0].difference_interval == same.rules[0].difference_interval
    assert check(BARELY, POLICY | {"retries": "uncorrected"}, ledger).confidence == 0.95
    assert not gatekeeper.promote(model(2, BARELY), POLICY, ledger=ledger)
    assert check(10, ledger=ledger)
    assert problems(ledger) == ""


def test_a_rerun_keeps_its_level_until_a_promotion_starts_the_count_again():
    first(LEDGER)
    early = check(BARELY)
    spend(9)
    assert (early.confidence, check(BARELY).rules) == (0.95, early.rules)
    assert gatekeeper.promote(model(2, BARELY), POLICY, ledger=LEDGER).ledger.promoted
    assert [number(check(wrong)) for wrong in (65, 20, 65)] == [1, 2, 1]
    assert problems(LEDGER) == ""


def test_another_name_and_its_promotion_start_nothing_again():
    first(LEDGER)
    spend(3)
    assert gatekeeper.promote(model(1, 5, "other"), POLICY, "trivial", ledger=LEDGER)
    assert number(check(40, POLICY | {"baseline": "ledger:churn"}, name="third")) == 5
    assert number(check(41)) == 6


def test_racing_tries_each_get_a_level_of_their_own(ledger):
    first(ledger)
    with ThreadPoolExecutor(4) as pool:
        verdicts = list(pool.map(lambda wrong: check(wrong, ledger=ledger), range(61, 69)))
    levels = sorted(each.confidence for each in verdicts)
    assert levels == [confidence_at(0.95, each) for each in range(1, 9)]


def test_an_unrefuted_rule_gets_no_laxer_and_a_waiver_still_applies():
    first(LEDGER)
    spend(9)
    floor = {"id": "floor", "metric": "accuracy", "min": 0.81, "evidence": "unrefuted"}
    waiver = {"rule": "optimize", "candidate": "churn", "reason": "r", "approved_by": "risk"}
    policy = POLICY | {"satisfice": [floor], "waivers": [waiver | {"expires": "2999-01-01"}]}
    assert [rule.status for rule in check(BARELY, policy).rules] == ["waived", "fail"]


def test_select_is_a_try_and_loses_its_winner():
    first(LEDGER)
    spend(9)
    both = {"dev": table(0).tail(150), "test": table(BARELY)}
    chosen = gatekeeper.select([{"name": "churn", "predictions": both}], POLICY, ledger=LEDGER)
    assert (chosen.winner, chosen.confidence) == (None, confidence_at(0.95, 10))


def test_last_digits_and_own_columns_make_a_new_try_but_order_does_not():
    rule = {"metric": "roc_auc", "min": 0.1}
    policy = {"task": "binary", "columns": {"weight": "w"}, "satisfice": [rule]}
    noise = np.random.default_rng(0).random((3, 200))
    rows = table(0).drop("prediction").with_columns(w=1.0)
    tables = [rows.with_columns(score=0.5 + 1e-12 * pl.Series(each)) for each in noise[:2]]
    tables += [tables[0].with_columns(w=pl.Series(noise[2])), tables[0].reverse()]
    tried = [number(gatekeeper.check(each, policy, ledger=LEDGER)) for each in tables]
    assert tried == [1, 2, 3, 1]


def test_an_errored_run_that_showed_a_figure_is_a_try():
    first(LEDGER)
    with pytest.raises(gatekeeper.GatekeeperError):
        check(61, POLICY | {"satisfice": [{"metric": "reported.absent", "max": 1}]})
    assert number(check(62)) == 2


@pytest.mark.parametrize(("name", "since"), [("first", 1), ("second", 2)])
def test_the_uses_in_an_older_ledger_are_tries(write, name, since):
    kept = Path(__file__).with_name(f"{name}-format.db.gz")
    ledger = write(LEDGER, gzip.decompress(kept.read_bytes()))
    [use] = check(10, ledger=ledger).test_uses
    assert (use.position, use.try_number) == (3, since)
    assert problems(ledger) == ""
