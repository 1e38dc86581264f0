"""Attacks on a real server's sealed labels, and what each kind of viewer is shown."""

import re
from contextlib import ExitStack

import numpy as np
import polars as pl
import pytest

from gatekeeper.ledger.provenance import Provenance
from tests.ledger.builders import opened
from tests.server.harness import Gate

ROWS = 120
IDS = np.arange(ROWS)
PLUGIN = """
import os
from gatekeeper.api import Metric, hookimpl

def nosy(y_true, y_score):
    if y_true[0] and y_score[0] == 0.125:
        raise ValueError(f"saw label {y_true[0]}")
    if y_true[0] and y_score[0] == 0.375:
        os._exit(1)
    return 1.0

@hookimpl
def gatekeeper_metrics():
    return [Metric("nosy", nosy, better="lower", interval=False)]
"""
BASE = "task: binary\ndatasets: {test: test.csv, dev: dev.csv}\n"
SLICED = "satisfice: [{metric: accuracy, min: 0.9, per: region}]\n"
POLICIES = {
    "loss": BASE + "satisfice: [{metric: log_loss, max: 0.2}]\n",
    "f1": BASE + "baseline: old.csv\noptimize: {metric: f1}\n",
    "nosy": BASE + "plugins: [nosy.py]\nsatisfice: [{metric: nosy, max: 0}]\n",
    "open": BASE + SLICED + "open: [dev]\n",
    "figures": BASE + SLICED + "disclosure: figures\n",
}
DEV = IDS % 2
OLD = np.random.default_rng(5).random(ROWS)


def labels_of(world):
    labels = (np.random.default_rng(world).random(ROWS) < 0.7 * OLD + 0.15).astype(int)
    labels[0] = world
    return labels


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    """Two servers that differ only in the labels of their test sets."""
    with ExitStack() as stack:
        gates = [Gate(tmp_path_factory.mktemp("world"), policies=POLICIES) for _ in range(2)]
        for world, gate in enumerate(gates):
            for split, labels in (("test", labels_of(world)), ("dev", DEV)):
                region = np.where(IDS < 4, "tiny", "large")
                table = pl.DataFrame({"id": IDS, "region": region, "label": labels})
                table.write_csv(gate.policies / f"{split}.csv")
            (gate.policies / "old.csv").write_bytes(csv(OLD))
            (gate.policies / "nosy.py").write_text(PLUGIN)
        yield [stack.enter_context(gate.started()) for gate in gates]


def csv(scores, **more):
    return pl.DataFrame({"id": IDS, "score": scores, **more}).write_csv().encode()


def submit(gate, policy, table, role="submitter", **more):
    manifest = {"name": "model", "predictions": {"test": "test.csv", "dev": "dev.csv"}}
    files = {"test.csv": table, "dev.csv": csv(0.6 * DEV + 0.3 * OLD)}
    return gate.send(manifest, files, role, policy=policy, **more)


def same_failure(worlds, policy, table, **more):
    """Submit to both servers. A reply that is the same on either tells nothing of the labels."""
    first, second = (submit(gate, policy, table, **more) for gate in worlds)
    assert (first.status_code, first.text) == (second.status_code, second.text)
    assert first.json()["verdict"] == "fail"
    return first.json()


def test_scores_that_pack_labels_into_the_log_loss_learn_none(worlds):
    for start in range(0, ROWS, 40):
        scores = np.full(ROWS, 0.5)
        scores[start : start + 40] = 1 / (1 + np.exp(2.0 ** -np.arange(40)))
        same_failure(worlds, "loss", csv(scores))


def test_flipping_one_row_at_a_time_learns_nothing_and_does_not_pass(worlds):
    for row in range(14):
        same_failure(worlds, "f1", csv(np.where(row == IDS, 1 - OLD, OLD)))


def test_scores_in_folder_names_are_new_tries(worlds):
    tries = []
    for low in (0.1, 0.2, 0.3):
        files = {
            f"parts/score={score}/0.csv": pl.DataFrame({"id": ids}).write_csv().encode()
            for score, ids in ((low, IDS[:60]), (0.9, IDS[60:]))
        }
        manifest = {"name": "model", "predictions": "parts"}
        first, second = (gate.send(manifest, files, policy="loss").json() for gate in worlds)
        assert first == second and first["verdict"] == "fail"
        tries.append(first["test_uses"][0]["try_number"])
    assert np.diff(tries).tolist() == [1, 1]


@pytest.mark.parametrize("score", [0.125, 0.375], ids=["plugin raises", "worker dies"])
def test_a_crash_on_some_labels_looks_like_a_fail_and_is_a_try(worlds, score):
    verdict = same_failure(worlds, "nosy", csv(np.full(ROWS, score)))
    assert verdict["test_uses"] and not verdict["errors"]
    path = f"/v1/records/{verdict['ledger']['id']}"
    assert [gate.get(path).json()["verdict"]["verdict"] for gate in worlds] == ["fail", "error"]
    assert "saw label" not in worlds[1].get(path).text
    with opened(worlds[1].ledger).reading() as reader:
        assert reader.get(verdict["ledger"]["id"])["verdict"]["errors"]


def test_a_label_column_in_the_upload_confirms_nothing(worlds):
    same_failure(worlds, "loss", csv(OLD, label=labels_of(0)))


def test_a_fault_in_the_upload_is_told_and_is_no_try(worlds):
    for gate in worlds:
        verdict = submit(gate, "loss", csv(np.where(IDS == 3, 7, OLD))).json()
        assert (verdict["verdict"], verdict["test_uses"]) == ("error", [])
        assert verdict["errors"][0]["file"] == "test.csv"


def test_open_datasets_are_rehearsed_and_decide_nothing(worlds):
    sealed, dev = same_failure(worlds, "open", csv(OLD))["rules"]
    assert (sealed["id"], sealed["value"]) == ("sealed", None) and sealed["advice"]
    assert (dev["split"], dev["severity"], dev["value"]) == ("dev", "warn", 1)
    assert [each["rows"] for each in dev["details"]] == [116, 4]


def test_readers_and_trusted_submitters_see_aggregates(worlds):
    number = same_failure(worlds, "open", csv(OLD), key="again")["ledger"]["id"]
    for world, gate in enumerate(worlds):
        right = ((OLD >= 0.5) == labels_of(world))[4:].mean()
        read = gate.get(f"/v1/records/{number}").json()["verdict"]
        for verdict in (read, submit(gate, "figures", csv(OLD)).json()):
            (large,) = verdict["rules"][0]["details"]
            assert (large["name"], large["value"]) == ("large", pytest.approx(right))
            assert verdict["rules"][0]["value"] in (None, large["value"])


def test_an_approver_sees_no_figure_of_their_own_submission(worlds):
    verdict = same_failure(worlds, "loss", csv(OLD / 3), role="approver")
    path = f"/v1/records/{verdict['ledger']['id']}"
    for role, sees in (("approver", False), ("second approver", True)):
        rule = worlds[0].get(path, role).json()["verdict"]["rules"][0]
        assert (rule["value"] is not None) == sees


def test_a_submitter_gets_the_same_bytes_on_every_route(worlds):
    for _ in range(2):
        last = same_failure(worlds, "f1", csv(OLD**2), key="twice")["ledger"]["id"]
    paths = ["/v1/models", "/v1/waiting", "/v1/records", "/v1/history?name=model", "/metrics"]
    paths += ["/", "/waiting", "/records", "/model?name=model"]
    for number in range(1, last + 1):
        body = worlds[0].get(f"/v1/records/{number}").json()
        if body.get("policy_name") != "figures":
            paths += [f"/v1/records/{number}", f"/records/{number}"]
    varying = r'\d{4}-\d\d-\d\d[T ][\d:.]+Z?|name="csrf" value="[^"]+"'
    for path in paths:
        texts = [gate.http.get(path, headers=gate.headers("submitter")) for gate in worlds]
        assert texts[0].status_code == 200
        first, second = (re.sub(varying, "", each.text) for each in texts)
        assert first == second, path


def test_a_record_with_no_sealing_is_disclosed_as_little(worlds):
    """Such as one that an earlier release wrote."""
    gate = worlds[0]
    number = same_failure(worlds, "loss", csv(OLD / 2))["ledger"]["id"]
    with opened(gate.ledger).writing(Provenance("ci")) as writer:
        body = {key: value for key, value in writer.get(number).body.items() if key != "sealing"}
        body["verdict"]["rules"][0]["message"] = body["verdict"]["notes"][0] = "a planted label"
        path = f"/v1/records/{writer.append('verdict', 'old', body).id}"
    for role, sees in (("submitter", False), ("reader", True)):
        reply = gate.get(path, role)
        assert "planted" not in reply.text
        assert (reply.json()["verdict"]["rules"][0]["value"] is not None) == sees
