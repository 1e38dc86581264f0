"""`check --on dev`, and later tries, on a server."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.governance.retries import confidence_at
from gatekeeper.governance.sealing import Seal
from tests.ledger.builders import table
from tests.server.harness import Gate, predictions

POLICY = """task: binary
datasets: {test: test.csv, dev: dev.csv}
open: [dev]
baseline: ledger
optimize: {metric: accuracy}
"""


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    made = Gate(tmp_path_factory.mktemp("gate"), policies={"floor": POLICY})
    table(0).drop("prediction").head(150).write_csv(made.policies / "dev.csv")
    with made.started() as started:
        assert started.approve(send(started, 60, baseline="trivial")).json()["verdict"] == "pass"
        yield started


def dev(wrong):
    return table(wrong).drop("label").head(150).write_csv().encode()


def send(gate, wrong, *more, **fields):
    manifest = {"name": "churn", "predictions": {"test": "test.csv", "dev": "dev.csv"}}
    files = {"test.csv": predictions(wrong), "dev.csv": dev(wrong)}
    return gate.send(manifest, files, *more, **fields)


def test_a_rehearsal_shows_the_figures_on_dev_and_records_nothing(gate, write):
    before = gate.history("churn")
    write("dev.csv", dev(30))
    write("m.json", json.dumps({"name": "churn", "predictions": {"dev": "dev.csv"}}))
    command = [sys.executable, "-m", "gatekeeper", "check", "m.json", "--policy", "floor"]
    command += ["--server", gate.url, "--on", "dev", "--format", "json"]
    done = subprocess.run(command, env=gate.env("submitter"), capture_output=True, check=True)
    [rule] = json.loads(done.stdout)["rules"]
    assert (rule["split"], rule["value"], rule["baseline_value"]) == ("dev", 0.8, 0.6)
    assert json.loads(done.stdout)["rehearsed_on"] == "dev"
    assert gate.history("churn") == before


def test_only_an_open_dataset_is_rehearsed_on_and_never_to_promote(gate):
    answers = [send(gate, 30, on=split) for split in ("test", "train", "live")]
    answers.append(send(gate, 30, "approver", "promotions", on="dev"))
    assert [each.status_code for each in answers] == [422] * 4


def test_an_approval_keeps_the_level_of_its_submission(gate):
    levels = [send(gate, wrong).json()["confidence"] for wrong in (61, 62, 61)]
    assert levels == [confidence_at(0.95, number) for number in (1, 2, 1)]
    passed = send(gate, 40)
    send(gate, 63)
    approved = gate.approve(passed).json()
    assert (approved["verdict"], approved["confidence"]) == ("pass", confidence_at(0.95, 3))


def test_a_copy_of_the_test_set_cannot_be_open(write):
    write("test.csv", table(0).drop("prediction"))
    write("dev.csv", table(0).drop("prediction").reverse())
    with pytest.raises(GatekeeperError) as raised:
        Seal(Path(write("policy.yaml", POLICY)))
    assert raised.value.faults[0].code == "unsealable_policy"
