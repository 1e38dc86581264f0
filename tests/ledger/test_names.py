"""Names that differ only by case, spacing or invisible characters are one model."""

import pytest

import gatekeeper
from gatekeeper import GatekeeperError
from gatekeeper.common.names import is_same_name
from gatekeeper.governance.rollback import roll_back
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.ledger.store import LedgerReader
from tests.ledger.builders import POLICY, champion, first, history, model, opened, problems

TWINS = ["Churn ", "ch urn", "churn\u200b", "\ufeffCHURN", "churn\u3164", "chu\xadrn\ufe0f"]


def test_which_names_are_the_same():
    assert all(is_same_name("churn", each) for each in TWINS)
    assert is_same_name("café", "CAFE\u200d\u0301")
    assert not any(is_same_name("churn", each) for each in ("churn2", "churn-", "chürn"))


def test_a_twin_must_beat_the_champion(ledger):
    first(ledger)
    for twin in TWINS:
        with pytest.raises(GatekeeperError):
            gatekeeper.promote(model(2, 70, twin), POLICY, "trivial", ledger=ledger)
    assert champion(ledger) == "1"
    assert gatekeeper.promote(model(3, 5, "Churn "), POLICY, "ledger:CHURN", ledger=ledger).passed
    assert champion(ledger) == "3"
    assert history(ledger, "CHURN")["records"] == history(ledger)["records"]
    earliest = history(ledger)["champion"]["replaces"]
    roll_back(opened(ledger), "churn\u200b", "worse live", Provenance("approver"), earliest)
    assert (champion(ledger), problems(ledger)) == ("1", "")


def test_a_waiver_covers_every_spelling():
    waiver = {"rule": "floor", "candidate": "churn", "reason": "new", "approved_by": "approver"}
    policy = {
        "task": "binary",
        "satisfice": [{"id": "floor", "metric": "accuracy", "min": 0.99}],
        "waivers": [waiver | {"expires": "2999-01-01"}],
    }
    assert gatekeeper.check(model(1, 20, "Churn "), policy).passed
    assert not gatekeeper.check(model(1, 20, "churn2"), policy).passed


def test_twins_in_an_older_ledger_keep_their_champions(ledger, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(LedgerReader, "_find_spellings", lambda self, name: [])
        first(ledger)
        gatekeeper.promote(model(7, 50, "Churn "), POLICY, "trivial", ledger=ledger)
    assert (champion(ledger), history(ledger, "Churn ")["champion"]["version"]) == ("1", "7")
    with pytest.raises(GatekeeperError) as raised:
        gatekeeper.promote(model(8, 50, "CHURN"), POLICY, "trivial", ledger=ledger)
    assert (raised.value.faults[0].code, problems(ledger)) == ("ambiguous_name", "")
