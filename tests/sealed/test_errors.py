"""Faults in an upload are told in full, by a step that reads no sealed label."""

import polars as pl
import pytest

from gatekeeper import GatekeeperError
from gatekeeper.governance.promotion import promote_run
from tests.sealed.rows import dataset, scored

ACCURACY = [{"metric": "accuracy", "min": 0.5}]


def test_a_submitted_label_column_confirms_nothing(vault):
    test = dataset()
    kept = vault(ACCURACY, test)
    for ids in (["id"], []):
        told = set()
        for guess in (test["label"], 1 - test["label"]):
            table = scored(test).select(*ids, "score").with_columns(guess.alias("label"))
            verdict = kept.check(table)
            told.add((verdict.verdict, *(rule.value for rule in verdict.rules), *verdict.errors))
        assert len(told) == 1
    assert "paired by id alone" in verdict.errors[0].message


def test_errors_do_not_tell_how_the_dataset_is_sorted(vault):
    test = dataset(label=["a", "b", "c"] * 100)
    scores = pl.DataFrame({"id": test["id"], **{name: [1 / 3] * 300 for name in "abc"}})
    outside = scores.with_columns(
        scores["a"].clone().scatter(0, 7), scores["b"].clone().scatter(1, 8)
    )
    policy = {
        "task": "multiclass",
        "columns": {"class_scores": ["a", "b", "c"]},
        "satisfice": [{"metric": "log_loss", "max": 2}],
    }
    for table, said in ((scores.tail(20), "'r0000', 'r0001'"), (outside, "outside [0, 1]")):
        told = set()
        for descending in (False, True):
            kept = vault(policy, test.sort("label", descending=descending))
            told.add(kept.told(kept.check(table)))
        assert len(told) == 1 and said in told.pop()


def test_a_fault_of_the_submitters_own_is_worded_as_locally(vault):
    test = dataset()
    kept, table = vault(ACCURACY, test), scored(test)
    table = table.with_columns(table["score"].clone().scatter(4, None))
    with pytest.raises(GatekeeperError) as local:
        kept.locally(table)
    verdict = kept.check(table)
    assert [error.message for error in verdict.errors] == [str(local.value)]
    assert verdict.verdict == "error" and verdict.test_uses == []


def test_a_fault_in_the_champions_table_quotes_none_of_it(vault):
    test = dataset()
    kept = vault({"satisfice": [{"metric": "accuracy", "max_regression": 0.5}]}, test)
    assert promote_run(kept.run(scored(test), "trivial")).ledger.promoted
    fewer = test.head(250)
    fewer.write_csv(kept.path.parent / "test.csv")
    verdict = kept.check(scored(fewer), "ledger")
    assert verdict.errors[0].code == "stale_champion" and not verdict.test_uses
    assert "r02" not in verdict.model_dump_json()


def test_an_upload_cannot_name_the_test_set_or_bring_a_model(vault, tmp_path):
    test = dataset()
    kept = vault(ACCURACY, test)
    path = kept.upload({}, columns={"prediction": "label"})
    path.write_text(path.read_text().replace("{}", '"../policies/test.csv"'))
    with pytest.raises(GatekeeperError, match="not uploaded"):
        kept.seal.run(path, kept.ledger)
    (path.parent / "serve.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    verdict = kept.check({}, model="serve.py:load")
    assert "no predictions" in verdict.errors[0].message and not (tmp_path / "ran").exists()
