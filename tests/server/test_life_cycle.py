"""Random actions from several people against a real server, and what each role may take away."""

import json
import random
from pathlib import Path

import pytest

from gatekeeper.cli import cli as commands
from tests.ledger.builders import problems
from tests.server.harness import POLICIES, Gate, predictions

STAGES = {
    "staging": POLICIES["floor"] + "stage: staging\n",
    "production": POLICIES["floor"] + "stage: production\nafter: staging\napprovers: 2\n",
}
APPROVERS = ("approver", "second approver")


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    with Gate(tmp_path_factory.mktemp("staged"), policies=POLICIES | STAGES).started() as started:
        yield started


def champions(gate, name):
    found = gate.history(name).get("champions", [])
    assert len({each["stage"] for each in found}) == len(found)
    return {each["stage"]: each["id"] for each in found}


def act_at_random(gate, name, chance, steps):
    """Act, often on an old view. Return what each action that made a record had expected."""
    views, passes, expected, refusals = [{}], [], {}, set()
    for _ in range(steps):
        views.append(champions(gate, name))
        view = views[-1] if chance.random() < 0.75 else chance.choice(views)
        who, stage = chance.choice(APPROVERS), chance.choice(list(STAGES))
        action = chance.choice(["submit"] * 3 + ["approval"] * 8 + ["rejection", "rollback"])
        if action == "submit" or not passes:
            version = chance.randrange(4)
            reply = gate.submit(name, version, 10 + version, policy=stage)
            passes.append((reply.json()["ledger"]["id"], stage))
            continue
        number, stage = chance.choice(passes[-6:])
        asked = {"expects": view.get(stage, 0), "reason": "because"}
        if action == "rollback":
            reply = gate.post("/v1/rollbacks", who, json=asked | {"name": name, "stage": stage})
        else:
            holds = [r["id"] for r in gate.history(name)["records"] if r["kind"].startswith("r")]
            if action == "approval" and holds and chance.random() < 0.4:
                asked["override"] = chance.choice(holds[:2])
            reply = gate.post(f"/v1/submissions/{number}/{action}", who, json=asked)
        assert reply.status_code in (200, 409), reply.text
        if reply.status_code == 409:
            refusals.add(reply.json()["errors"][0]["code"])
            assert champions(gate, name) == views[-1]
        else:
            expected[gate.history(name)["records"][0]["id"]] = asked
    return expected, refusals


def replay(records, expected):
    """Hold each record to the promises, by a plain reading. Return the champions that it gives."""
    by_id, reigning, holds, approved, staged = {r["id"]: r for r in records}, {}, [], {}, set()
    for record in records:
        kind, stage, version = record["kind"], record.get("stage"), record["version"]
        if kind == "verdict":
            continue
        assert expected[record["id"]]["expects"] == reigning.get(stage, 0)
        against = [
            h for h in holds if h["version"] == version and not h["lifted"] & {stage, h["in"]}
        ]
        if kind == "rejection":
            holds.append({"id": record["id"], "version": version, "in": stage, "lifted": set()})
            approved = {key: people for key, people in approved.items() if key[1] != version}
            continue
        assert not against or expected[record["id"]].get("override") == against[-1]["id"]
        if kind == "rollback":
            gone = by_id[reigning[stage]]["version"]
            holds.append({"id": record["id"], "version": gone, "in": stage, "lifted": set()})
        else:
            people = approved.setdefault((stage, version), set())
            people.add(record["actor"])
            assert stage == "staging" or version in staged
            if kind == "approval":
                continue
            assert len(people) == (2 if stage == "production" else 1)
            staged.add(version)
        reigning[stage] = record.get("restores", record["id"])
        approved = {key: people for key, people in approved.items() if key[0] != stage}
        for hold in holds:
            hold["lifted"] |= {stage} if hold["version"] == version else set()
    return reigning


@pytest.mark.services
def test_random_actions_keep_the_promises(staged, name):
    expected, refusals = act_at_random(staged, name, random.Random(3), 90)
    records = staged.history(name)["records"][::-1]
    assert replay(records, expected) == champions(staged, name)
    assert not problems(staged.ledger)
    assert {"approval", "promotion", "rejection", "rollback"} < {each["kind"] for each in records}
    assert {"champion_changed", "rejected", "stage_not_reached"} <= refusals


def test_the_queue_keeps_and_marks_its_candidates(staged, name):
    def queue():
        listed = staged.get("/v1/waiting", name=name).json()["records"]
        return {each["version"]: (each["stale"], bool(each["hold"])) for each in listed}

    staged.approve(staged.submit(name, 1, 60))
    second, third, fourth = (staged.submit(name, n, 60 - n) for n in (2, 3, 4))
    staged.approve(second)
    assert queue() == {"3": (True, False), "4": (True, False)}
    path = f"/v1/submissions/{fourth.json()['ledger']['id']}/rejection"
    replies = [staged.post(path, who, json={"reason": "No."}) for who in ("submitter", "approver")]
    assert [each.status_code for each in replies] == [403, 200]
    staged.post("/v1/rollbacks", "approver", json={"name": name, "reason": "complaints"})
    again = [staged.submit(name, n, 60 - n) for n in (2, 4)]
    assert "complaints" in str(again[0].json()["notes"])
    assert queue() == {"2": (False, True), "3": (True, False)}
    codes = [staged.approve(each).json()["errors"][0]["code"] for each in again]
    assert codes == ["rolled_back", "rejected"]
    assert staged.approve(third).json()["ledger"]["promoted"]


def test_a_submitter_takes_away_no_sealed_figure(staged, name, write, monkeypatch, capfd):
    def run(role, *arguments):
        monkeypatch.setenv("GATEKEEPER_TOKEN", staged.tokens[role])
        capfd.readouterr()
        options = ("--server", staged.url, "--format", "json")
        code = commands.main([*map(str, arguments), *options], standalone_mode=False)
        return code or 0, capfd.readouterr().out

    manifest = {"name": name, "version": 1, "predictions": "p.csv", "owner": "risk"}
    for stage in STAGES:
        sent = staged.send(manifest, {"p.csv": predictions(37)}, policy=stage).json()["ledger"]
        exits = [run(who, "approve", sent["id"], "--expect", 0)[0] for who in APPROVERS]
    assert exits == [3, 0]
    code, shown = run("approver", "recheck", name, "--policy", "production")
    assert (code, json.loads(shown)["rules"][0]["value"]) == (0, 0.815)
    assert staged.get("/v1/waiting", name=name).json()["records"] == []
    audit = json.loads(run("reader", "audit", name, "--report", "reader.html")[1])
    assert audit["champions"][1]["approved_by"] == ["release-manager", "risk-team"]
    assert audit["intact"] and "0.815" in Path("reader.html").read_text()
    seen = run("submitter", "audit", name, "--report", "a.html")[1] + run("submitter", "models")[1]
    seen += Path("a.html").read_text()
    assert "risk" in seen and "0.815" not in seen and audit["head"] not in seen
    exported = json.loads(run("reader", "export", name, "--stage", "staging", "--out", "out")[1])
    ((file, sha256),) = exported["files"].items()
    assert Path("out", file).read_bytes() == predictions(37)
    for path in (f"/v1/records/{exported['promotion']}/files/{sha256}", "/v1/champion"):
        assert staged.get(path, "submitter", name=name, stage="staging").status_code == 403
    assert not problems(staged.ledger)
