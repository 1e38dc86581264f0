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
