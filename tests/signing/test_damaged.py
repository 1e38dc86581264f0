"""A damaged model is never promoted. One that only lacks its runner or library is a claim."""

import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gatekeeper

WHOLE = pickle.dumps({"weights": np.arange(1000.0)})
ROWS = pl.DataFrame({"a": [0.1, 0.9] * 20, "label": [0, 1] * 20})
ON_ROWS = {"task": "binary", "satisfice": [{"metric": "accuracy", "min": 0.9}]}
POLICIES = {
    "with inputs": ON_ROWS | {"datasets": {"test": ROWS}},
    "without inputs": ON_ROWS,
    "reported numbers": {"satisfice": [{"metric": "reported.auc", "min": 0.5}]},
}


def promote(name, content, policy):
    Path(name).write_bytes(content)
    manifest = {"name": "m", "model": name, "metrics": {"auc": 0.9}}
    if "task" in POLICIES[policy]:
        manifest["predictions"] = ROWS.select("label", score="a")
    return gatekeeper.promote(manifest, POLICIES[policy], ledger="ledger.db")


@pytest.mark.parametrize(
    ("name", "content", "policy"),
    [
        *(("m.joblib", WHOLE[:4000], policy) for policy in POLICIES),
        ("m.pkl", b"corrupt\nfile\n", "without inputs"),
        ("m.json", b"", "without inputs"),
    ],
    ids=[*POLICIES, "text", "empty"],
)
def test_a_damaged_file_is_an_error(write, name, content, policy):
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        promote(name, content, policy)
    assert [fault.code for fault in caught.value.faults] == ["model_unloadable"]


@pytest.mark.parametrize("module", [b"a_missing_library", b"__main__"])
def test_a_pickle_whose_code_is_missing_is_a_claim(write, module):
    verdict = promote("m.pkl", b"\x80\x02c" + module + b"\nModel\n)\x81.", "with inputs")
    assert verdict.ledger.promoted and verdict.predictions == "claimed"
