"""A policy changes by a recorded reload, and in no other way."""

import json

from tests.ledger.builders import problems, table
from tests.server.harness import POLICIES, Gate, until

PLUGIN = """
from gatekeeper.api import Metric, hookimpl

@hookimpl
def gatekeeper_metrics():
    return [Metric("own", lambda y_true, y_pred: 1.0, better="higher")]
"""
CHILD = """
extends: parents/floor.yaml
plugins: [own.py]
baseline: old.json
satisfice: [{metric: own, min: 0.5, resamples: 19}]
optimize: {metric: accuracy}
"""
STRICT = POLICIES["floor"].replace("0.6", "0.999")


def verdict(gate, policy="floor"):
    return gate.submit("m", 1, 5, policy=policy).json()["verdict"]


def reloads(gate):
    records = gate.get("/v1/records").json()["records"]
    return [(each["action"], each["changed"]) for each in records if each["kind"] == "reload"]


def test_a_replacement_worker_gets_the_files_in_force(tmp_path):
    gate = Gate(tmp_path, policies={"child": CHILD})
    (gate.policies / "parents").mkdir()
    files = {
        "parents/floor.yaml": POLICIES["floor"].replace("test.csv", "../test.csv"),
        "own.py": PLUGIN,
        "old.json": json.dumps({"name": "old", "predictions": "old.csv"}),
    }
    for name, text in files.items():
        (gate.policies / name).write_text(text)
    table(60).write_csv(gate.policies / "old.csv")
    with gate.started():
        for name in (*files, "child.yaml"):
            (gate.policies / name).unlink()
        (gate.policies / "floor.yaml").write_text(POLICIES["floor"])
        (before,) = gate.workers
        before.kill()
        until(lambda: gate.workers not in ([], [before]))
        assert verdict(gate, "child") == "pass"
        assert gate.get("/v1/me").json()["policies"] == ["child"]
        table(55).select("id", label="prediction").write_csv(gate.policies / "test.csv")
        assert verdict(gate, "child") == "fail"
        assert reloads(gate) == []


def test_a_reload_is_an_approvers_and_a_faulty_one_changes_nothing(tmp_path, cli):
    with Gate(tmp_path).started() as gate:
        floor = gate.policies / "floor.yaml"
        floor.write_text(STRICT.replace("accuracy", "acuracy"))
        assert gate.post("/v1/reloads", "submitter").status_code == 403
        refused = gate.post("/v1/reloads", "approver")
        assert (refused.status_code, "floor.yaml, line 4" in refused.text) == (422, True)
        assert str(tmp_path) not in refused.text
        floor.write_text(STRICT)
        assert (verdict(gate), reloads(gate)) == ("pass", [])
        done = cli("reload", "--server", gate.url, "--format", "json", env=gate.env("approver"))
        assert json.loads(done.stdout)["actor"] == "release-manager"
        assert (verdict(gate), reloads(gate)) == ("fail", [("reloaded", ["floor"])])
        again = [gate.post("/v1/reloads", "approver", key="k").json() for _ in range(2)]
        assert (again[0]["changed"], again[0]) == ([], again[1])
        until(lambda: len(gate.workers) == 1)
    assert not problems(gate.ledger)


def test_a_restart_is_recorded_and_other_servers_follow(tmp_path):
    first = Gate(tmp_path / "a")
    second = Gate(tmp_path / "b", first.ledger)
    with first.started():
        assert verdict(first) == "pass"
        (second.policies / "floor.yaml").write_text(STRICT)
        with second.started():
            assert reloads(second) == [("restarted", ["floor"])]
            behind = first.submit("m", 1, 5)
            assert (behind.status_code, "policy_out_of_date" in behind.text) == (503, True)
            (first.policies / "floor.yaml").write_text(STRICT)
            until(lambda: first.submit("m", 1, 5).status_code == 200)
            assert verdict(first) == verdict(second) == "fail"
