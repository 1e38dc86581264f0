"""An evaluation tool's output goes through a server as it is."""

import json

import pytest

from tests.evaluations.builders import inspect_log
from tests.server.harness import Gate

POLICIES = {"llm": "task: per_example\nbaseline: ledger\noptimize: {metric: mean}\n"}
POLICIES["llm"] += "satisfice: [{metric: mean, min: 0.1}]\n"


@pytest.mark.services
def test_a_json_log_is_promoted_and_then_beaten(tmp_path, cli):
    def send(role, *args):
        done = cli(
            *args, "--policy", "llm", "--server", gate.url, "--format", "json", env=gate.env(role)
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    with Gate(tmp_path / "gate", policies=POLICIES).started() as gate:
        inspect_log("agent.json", ["CI", "II"] * 20)
        send("submitter", "check", "agent.json", "--baseline", "trivial")
        send("approver", "promote", "agent.json", "--baseline", "trivial")
        inspect_log("agent.json", ["CCC", "CCI"] * 20)
        assert send("submitter", "check", "agent.json")["rules"][0]["baseline_value"] == 0.25


@pytest.mark.services
def test_a_question_that_was_never_run_counts_as_the_worst(tmp_path):
    policy = "task: per_example\nmissing: worst\ndatasets: {test: test.csv}\n"
    gate = Gate(tmp_path, policies={"floor": policy + "satisfice: [{metric: mean, min: 0.8}]"})
    (gate.policies / "test.csv").write_text("id\n" + "".join(f"q{n}\n" for n in range(40)))
    with gate.started():
        for answered, outcome in ((36, "pass"), (30, "fail")):
            log = inspect_log(tmp_path / "log.eval", ["C"] * answered).read_bytes()
            manifest = {"name": f"agent{answered}", "predictions": "log.eval"}
            assert gate.send(manifest, {"log.eval": log}).json()["verdict"] == outcome
