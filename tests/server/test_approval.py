from concurrent.futures import ThreadPoolExecutor

import pytest

import gatekeeper
from tests.ledger.builders import history, model, problems, table
from tests.server.harness import predictions


def crown(gate, name, wrong=60):
    submitted = gate.submit(name, 1, wrong, policy="prod", baseline="trivial")
    assert gate.approve(submitted).json()["ledger"]["promoted"]


def waiting(gate, name):
    return [each["version"] for each in gate.get("/v1/waiting", name=name).json()["records"]]


def test_from_a_first_model_to_a_rollback(gate, name):
    refused = gate.submit(name, 1, 60, policy="prod")
    assert (refused.status_code, "--baseline trivial" in refused.text) == (422, True)
    assert str(gate.folder) not in refused.text
    crown(gate, name)
    better = gate.submit(name, 2, 30, policy="prod")
    gate.submit(name, 2, 30, policy="prod")
    worse = gate.submit(name, 3, 70, policy="prod")
    assert (better.json()["baseline"]["version"], worse.json()["verdict"]) == ("1", "fail")
    assert waiting(gate, name) == ["2"]
    assert gate.approve(worse).status_code == 409

    approved = gate.approve(better).json()
    assert approved["test_uses"][0]["position"] == better.json()["test_uses"][0]["position"]
    assert approved["test_uses"][0]["count"] == worse.json()["test_uses"][0]["count"]
    assert str(gate.folder) not in str(approved)
    champion = gate.history(name)["champion"]
    recorded = [champion[key] for key in ("version", "submitted_by", "actor", "policy_name")]
    assert recorded == ["2", "ci", "release-manager", "prod"]
    assert waiting(gate, name) == []
    assert gate.approve(better).json()["ledger"]["already_champion"]

    asked = {"name": name, "reason": "complaints"}
    first, again = (gate.post("/v1/rollbacks", "approver", name, json=asked) for _ in range(2))
    assert (first.json()["actor"], first.json()) == ("release-manager", again.json())
    assert gate.post("/v1/rollbacks", "approver", json=asked).status_code == 409
    listed = {each["name"]: each for each in gate.get("/v1/models").json()["models"]}
    assert listed[name]["champion"]["version"] == "1"
    assert not problems(gate.ledger)


def test_an_approver_does_not_promote_their_own(gate, name):
    assert gate.submit(name, 1, 10, "approver", to="promotions").status_code == 403
    own = gate.submit(name, 1, 10, "approver")
    respelt = gate.token("Release-Manager ", "approver")
    assert [gate.approve(own, who).status_code for who in ("approver", respelt)] == [403, 403]
    # Nor once somebody else has sent the same predictions, however they are written.
    reversed_rows = table(10).drop("label").reverse().write_csv()
    manifest = {"name": name, "version": 2, "predictions": "p.csv"}
    assert gate.approve(gate.send(manifest, {"p.csv": reversed_rows})).status_code == 403
    assert gate.approve(gate.submit(name, 1, 10)).status_code == 403
    assert gate.submit(name, 1, 10, "approver", to="promotions").status_code == 403
    assert gate.history(name)["champion"] is None
    assert gate.approve(own, "second approver").json()["ledger"]["promoted"]


def test_an_upload_is_promoted_only_as_it_was_submitted(gate, name):
    claim = "a" * 64
    gate.submit(name, 1, 11, model_sha256=claim)
    gate.submit(name, 1, 11, "approver", model_sha256=claim)  # looking first takes nothing away

    def promoted(version, wrong, claim):
        return gate.submit(name, version, wrong, "approver", to="promotions", model_sha256=claim)

    others = [(2, 11, claim), (1, 12, claim), (1, 11, "b" * 64)]
    assert [promoted(*each).status_code for each in others] == [403] * 3
    assert promoted(1, 11, claim).json()["ledger"]["promoted"]
    champion = gate.history(name)["champion"]
    assert (champion["digests"]["model"], champion["model_claimed"]) == (claim, True)


def test_a_champion_cannot_be_dodged(gate, name):
    crown(gate, name, 20)
    assert gate.submit(name, 2, 40, policy="prod", baseline="trivial").status_code == 403
    assert gate.submit(name, 2, 40, policy="prod", baseline="ledger:other").status_code == 422
    lax = gate.submit(name, 2, 40, policy="floor")
    assert (lax.json()["verdict"], gate.approve(lax).status_code) == ("pass", 409)
    asked = {"policy": "prod", "baseline": "trivial", "to": "promotions"}
    assert gate.submit(name, 2, 40, "approver", **asked).json()["verdict"] == "error"
    assert gate.history(name)["champion"]["version"] == "1"


def test_a_champion_from_another_policy_is_pointed_out(gate, name):
    gate.approve(gate.submit(name, 1, 60, policy="floor"))
    submitted = gate.submit(name, 2, 20, policy="prod")
    assert "promoted under the policy 'floor'" in str(submitted.json()["notes"])
    assert gate.approve(submitted).json()["ledger"]["promoted"]


def test_an_approval_is_judged_against_the_present_champion(gate, name):
    crown(gate, name)
    good, best = (gate.submit(name, wrong, wrong, policy="prod") for wrong in (30, 5))
    assert waiting(gate, name) == ["5", "30"]
    gate.approve(best)
    assert (gate.approve(good).json()["verdict"], waiting(gate, name)) == ("fail", [])


def test_an_approvers_mistake_leaves_a_submission_waiting(gate, name):
    crown(gate, name)
    gate.submit(name, 2, 30, policy="prod")
    mistaken = gate.submit(
        name, 2, 30, "approver", policy="prod", baseline="trivial", to="promotions"
    )
    assert (mistaken.json()["verdict"], waiting(gate, name)) == ("error", ["2"])


@pytest.mark.parametrize(("wrong", "said"), [(13, "pass"), (150, "fail")])
def test_a_retry_is_answered_from_the_ledger(gate, name, wrong, said):
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: gate.submit(name, 1, wrong, key=name), range(4)))
    replies.append(gate.submit(name, 1, wrong, key=name))
    assert replies[0].json()["verdict"] == said
    assert all(reply.json() == replies[0].json() for reply in replies)
    (record,) = gate.history(name)["records"]
    assert [event.get("id") for event in gate.events].count(record["id"]) == 1
    assert gate.submit(name, 1, 14, key=name).status_code == 409
    anothers = gate.submit(name, 1, 14, "second approver", key=name)
    first, again = (gate.approve(anothers, key=name).json() for _ in range(2))
    assert (first["ledger"]["promoted"], first) == (True, again)


def test_a_local_promotion_is_a_baseline_but_its_verdict_is_not_shown(gate, name):
    policy = {"task": "binary", "satisfice": [{"metric": "accuracy", "min": 0.5, "per": "id"}]}
    policy["satisfice"][0]["min_share"] = 0.5
    local = gatekeeper.promote(model(1, 60, name), policy, ledger=gate.ledger)
    assert local.rules[0].details
    shown = gate.get(f"/v1/records/{local.ledger.promotion}").json()["verdict"]
    assert (shown["verdict"], shown["rules"][0]["details"]) == ("pass", [])
    manifest = {"name": name, "predictions": "p.csv"}
    verdict = gate.send(manifest, {"p.csv": predictions(20)}, policy="prod").json()
    assert gate.figures(verdict)["baseline_value"] == 0.7


def test_no_route_gives_a_local_runs_digest_of_a_small_test_set(gate, name, write):
    policy = {"task": "binary", "satisfice": [{"metric": "accuracy", "min": 0.5}]}
    policy["datasets"] = {"test": write("few.csv", table(0).drop("prediction")[:20])}
    for version in (1, 2):
        candidate = {"name": name, "version": version, "predictions": table(version)[:20]}
        last = gatekeeper.promote(candidate, policy, ledger=gate.ledger).ledger
    stored = history(gate.ledger, name)["records"]
    digests = {stored[1]["datasets"]["test"], *(each["digests"]["data"] for each in stored)}
    replies = [gate.post("/v1/rollbacks", "approver", json={"name": name, "reason": "r"})]
    replies += [gate.get(f"/v1/{path}") for path in ("models", "records", f"records/{last.id}")]
    for reply in (*replies, gate.get("/v1/history", name=name)):
        assert name in reply.text and not [each for each in digests if each in reply.text]
