import polars as pl

from gatekeeper.governance.disclosure import disclose_verdict
from gatekeeper.ledger.records import LedgerRecord
from gatekeeper.ledger.store import Ledger
from gatekeeper.ledger.tokens import Holder


def test_a_reader_sees_each_classs_size_and_nothing_of_a_class_under_ten_rows(vault):
    labels = ["cat"] * 40 + ["dog"] * 20 + ["emu"] * 4
    test = pl.DataFrame({"id": range(64), "label": labels})
    rule = {"metric": "recall", "min": 0.5, "per": "class"}
    kept = vault({"task": "multiclass", "satisfice": [rule]}, test)
    whole = kept.check(test.select("id", prediction=pl.col("label").shift(1, fill_value="dog")))
    assert [each.class_rows for each in whole.rules[0].details] == [40, 20, 4]
    with Ledger(kept.ledger).reading() as reader:
        record = reader.linked(whole.ledger.id)
        served = LedgerRecord(record.hash, record.body | {"policy_name": "prod"})
        shown = disclose_verdict(Holder(9, "audit", "reader"), reader, served)
    assert {each.name: each.class_rows for each in shown.rules[0].details} == {"cat": 40, "dog": 20}
    assert "emu" not in shown.model_dump_json()
