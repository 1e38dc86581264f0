import numpy as np
import polars as pl

from tests.server.harness import Gate

POLICY = """
task: binary
datasets: {test: test.csv}
baseline: old.csv
optimize: {metric: accuracy}
satisfice: [{metric: accuracy, max_regression: 0.05, per: any_segment}]
"""


def test_no_count_or_segment_of_sealed_rows_reaches_a_submitter(tmp_path):
    gate = Gate(tmp_path, policies={"plain": POLICY, "figures": POLICY + "disclosure: figures\n"})
    ids = np.arange(900)
    label, hit = ids % 2, ids < 137
    rows = pl.DataFrame({"id": ids, "town": np.where(hit, "Atlantis", "Paris"), "label": label})
    rows.write_csv(gate.policies / "test.csv")
    rows.select("id", prediction=label).write_csv(gate.policies / "old.csv")
    upload = {"test.csv": rows.select("id", prediction=label ^ hit).write_csv().encode()}
    manifest = {"name": "model", "predictions": {"test": "test.csv"}}
    with gate.started():
        for policy in ("plain", "figures"):
            answer = gate.send(manifest, upload, "submitter", policy=policy)
            rules = answer.json()["rules"]
            assert {rule["status"] for rule in rules} == {"fail"}
            assert not any(r["changes"] or r["segments"] or r["rows"] == 137 for r in rules)
            assert "Atlantis" not in answer.text
    assert len(rules) == 2
