"""Models of a known accuracy, and short ways to a ledger."""

import numpy as np
import polars as pl
from sqlalchemy import text

import gatekeeper
from gatekeeper.ledger import views
from gatekeeper.ledger.address import parse_address
from gatekeeper.ledger.audit import audit
from gatekeeper.ledger.store import Ledger

ROWS = 200
POLICY = {"task": "binary", "baseline": "ledger", "optimize": {"metric": "accuracy"}}


def table(wrong):
    """The first `wrong` rows are predicted wrongly."""
    rows = np.arange(ROWS)
    return pl.DataFrame({"id": rows, "label": rows % 2, "prediction": (rows + (rows < wrong)) % 2})


def model(version, wrong, name="churn"):
    return {"name": name, "version": version, "predictions": table(wrong)}


def first(ledger, wrong=60):
    return gatekeeper.promote(model(1, wrong), POLICY, "trivial", ledger=ledger)


def opened(ledger):
    return Ledger(parse_address(ledger))


def history(ledger, name="churn"):
    return views.history(opened(ledger), name, 1000)


def champion(ledger):
    return history(ledger)["champion"]["version"]


def problems(ledger, anchor=None):
    return " ".join(audit(opened(ledger), anchor).problems)


def edit(ledger, statement, **values):
    with opened(ledger).database.writing() as connection:
        assert connection.execute(text(statement), values).rowcount
