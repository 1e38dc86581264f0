"""The commands with `--server`."""

import gzip
import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import gatekeeper
from gatekeeper import GatekeeperError
from gatekeeper.client import calls as client
from gatekeeper.client.connection import Server
from gatekeeper.client.upload import collect_upload
from tests.helpers import ROOT
from tests.ledger.builders import history, table
from tests.server.harness import Gate, predictions

OF_THE_LEDGER = {"ledger", "test_uses", "inputs"}
IRIS = [
    "data.py",
    "-m gatekeeper split iris.csv --out data --dev 0 --test 30% --no-stratify --seed 100",
    "-m gatekeeper crossval sklearn.neighbors:KNeighborsClassifier --policy policy.yaml --folds 5 "
    "--grid grid.yaml --name knn --out candidates",
]
LOGS = """
satisfice:
  - {metric: reported.hours, max: 6}
  - {metric: accuracy, min: 0.5, split: folds}
learning_curve: {metric: accuracy, max_drop: 0.1}
task: binary
datasets: {test: test.csv}
"""


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """A server of the examples' policies, through children that lie in its folder."""
    folder = tmp_path_factory.mktemp("examples")
    shutil.copytree(ROOT / "policies", folder / "ready" / "policies")
    for name in ("churn", "iris"):
        shutil.copytree(ROOT / "examples" / name, folder / "ready" / "examples" / name)
    (folder / "ready/examples/iris/grid.yaml").write_text("n_neighbors: [3, 60]")
    for words in IRIS:
        command = [sys.executable, *words.split()]
        subprocess.run(command, cwd=folder / "ready/examples/iris", check=True, capture_output=True)
    policies = {n: f"extends: ../ready/examples/{n}/policy.yaml" for n in ("churn", "iris")}
    policies["churn"] += "\nretries: uncorrected"
    policies["iris"] += "\nbaseline: ../ready/examples/iris/candidates/knn-2.json"
    with Gate(folder, policies=policies | {"logs": LOGS}).started() as gate:
        yield gate


@pytest.fixture
def submit(monkeypatch):
    def submit(gate, candidate, policy="floor", baseline=None, url=None):
        monkeypatch.setenv("GATEKEEPER_TOKEN", gate.tokens["submitter"])
        parcel = collect_upload(str(candidate))
        return client.submit(Server(url or gate.url), parcel, policy, baseline, promote=False)

    return submit


def assert_same(gate, answer, local):
    remote = gate.stored(answer.ledger.id)
    assert answer.verdict == local.verdict
    # A server does not search sealed rows for segments, so its advice names none.
    searched = {at: {"segments", "advice"} for at, rule in enumerate(local.rules) if rule.segments}
    left_out = dict.fromkeys(OF_THE_LEDGER | {"notes"}, True) | {"rules": searched}
    assert remote.model_dump(exclude=left_out) == local.model_dump(exclude=left_out)
    for at in searched:
        assert not remote.rules[at].segments
        assert local.rules[at].advice.endswith(remote.rules[at].advice)
    assert [note for note in remote.notes if "has judged" not in note] == local.notes
    assert {each.sha256 for each in remote.inputs} <= {each.sha256 for each in local.inputs}


@pytest.mark.parametrize("model", ["boosted", "tree", "champion"])
def test_the_churn_example_gets_the_local_verdict(examples, submit, model):
    candidate = ROOT / "examples" / "churn" / f"{model}.json"
    remote = submit(examples, candidate, "churn")
    assert_same(examples, remote, gatekeeper.check(candidate, examples.policies / "churn.yaml"))
    assert remote.passed == (model == "boosted")
    assert str(examples.folder) not in remote.model_dump_json()
    assert str(candidate) in [each.path for each in remote.inputs]


def test_the_iris_example_gets_the_local_verdict(examples, submit):
    candidate = examples.folder / "ready/examples/iris/candidates/knn-1.json"
    local = gatekeeper.check(candidate, examples.policies / "iris.yaml")
    assert_same(examples, submit(examples, candidate, "iris"), local)


def test_every_kind_of_file_arrives_and_is_kept(examples, submit, write):
    rows = table(20).drop("label")
    write("out/parts/day=1/part.10.parquet", rows[100:])
    write("out/parts/day=1/part.2.parquet", rows[:100])
    write("out/parts/_SUCCESS", "")
    write("out/folds.csv.gz", gzip.compress(b"fold,acc\n1,0.9\n2,0.8\n3,0.85\n"))
    write(
        "out/curve.jsonl", "".join(f'{{"step": {n}, "dev_accuracy": 0.{n}}}\n' for n in (6, 7, 8))
    )
    write("out/my metrics.json", {"hours": 3.5})
    manifest = """
        name: every
        version: 1.10
        predictions: {test: ./parts}
        folds: {path: folds.csv.gz, columns: {accuracy: acc}}
        history: curve.jsonl
        metrics: my metrics.json
        params: {rate: 1.0e-3}
        """
    remote = submit(examples, write("out/m.yaml", manifest), "logs")
    local = gatekeeper.check("out/m.yaml", examples.policies / "logs.yaml")
    assert_same(examples, remote, local)
    assert [each.path for each in remote.inputs[1:]] == [each.path for each in local.inputs[1:]]
    approval = examples.post(f"/v1/submissions/{remote.ledger.id}/approval", "approver").json()
    assert (approval["ledger"]["promoted"], approval["candidate"]["version"]) == (True, "1.10")


def test_a_bare_table_and_its_faults(gate, submit, write):
    write("parts/0.parquet", table(7).drop("label"))
    for path in (write("out/bare.csv.gz", gzip.compress(predictions(7))), "parts"):
        local = gatekeeper.check(path, gate.policies / "floor.yaml", ledger="local.db")
        remote = submit(gate, path)
        stored = gate.stored(remote.ledger.id)
        assert (remote.candidate, stored.rules[0].value) == (local.candidate, local.rules[0].value)
        assert [each.path for each in set(remote.inputs) & set(local.inputs)] == [path]
    short = submit(gate, write("out/short.csv", table(7).drop("label")[:150]))
    assert (short.verdict, short.errors[0].file) == ("error", "out/short.csv")
    with pytest.raises(gatekeeper.GatekeeperError, match=r"none\.csv: there is no such file"):
        submit(gate, write("m.json", {"name": "absent", "predictions": "none.csv"}))


def test_json_tables_and_text_parts_get_the_local_verdict(gate, submit, write):
    rows = table(9).drop("label")
    write("text/part-0.csv", rows[:100])
    write("text/part-1.csv", rows[100:])
    write("spark.json/part-0.json", rows.write_ndjson())
    padded = " " * 300_000 + "]"
    array = write("array.json", rows.write_json().removesuffix("]") + padded)
    for path in (array, "text", "spark.json"):
        local = gatekeeper.check(path, gate.policies / "floor.yaml", ledger="local.db")
        assert gate.stored(submit(gate, path).ledger.id).rules[0].value == local.rules[0].value


def test_the_model_stays_here_and_its_digest_is_the_local_ledgers(gate, submit, write, name):
    write("p.csv", predictions(8))
    write("extra/vocabulary.txt", "words")
    own = {"path": write("model.onnx", b"weights")}
    reported = {"satisfice": [{"metric": "reported.x", "min": 0}]}
    digests = []
    for model in (own, own | {"files": ["extra"]}):
        write("m.json", {"name": name, "predictions": "p.csv", "model": model, "metrics": {"x": 1}})
        assert "model.onnx" in [each.path for each in submit(gate, "m.json").inputs]
        gatekeeper.check("m.json", reported, ledger="local.db")
        records = [history(each, name)["records"][0] for each in (gate.ledger, "local.db")]
        digests.append({record["digests"]["model"] for record in records})
    assert (digests[0], len(digests[1])) == ({hashlib.sha256(b"weights").hexdigest()}, 1)
    assert b"weights" not in Path(gate.ledger).read_bytes()
    unrun = submit(gate, write("bare.json", {"name": name, "model": own}))
    assert (unrun.verdict, "never runs a model" in unrun.notes[-1]) == ("error", True)
    Path("model.onnx").unlink()
    with pytest.raises(gatekeeper.GatekeeperError, match="no such file"):
        submit(gate, "m.json")


def test_the_commands(gate, cli, write, name):
    write("p.csv", predictions(9))
    write("m.json", {"name": name, "version": 1, "predictions": "p.csv"})

    def run(role, *words):
        return cli(*words, "--server", gate.url, env=gate.env(role))

    asked = ("m.json", "--policy", "floor")
    passed = run("submitter", "check", *asked, "--report", "r.html", "--format", "json")
    assert (passed.returncode, json.loads(passed.stdout)["verdict"]) == (0, "pass")
    assert name in Path("r.html").read_text()
    assert name in run("reader", "waiting").stdout
    refused = run("submitter", "promote", *asked, "--report", "r.html")
    assert (refused.returncode, "needs the role" in refused.stderr) == (2, True)
    assert "needs the role" in Path("r.html").read_text()
    assert "Promoted" in run("approver", "promote", *asked).stdout
    assert (
        run("reader", "history", name).stdout
        == cli("history", name, "--ledger", gate.ledger).stdout
    )
    assert run("submitter", "check", write("bad.csv", predictions(150)), *asked[1:]).returncode == 1
    assert not Path(".gatekeeper").exists()


@pytest.mark.parametrize(
    ("words", "token", "said"),
    [
        (["--ledger", "l.db"], "submitter", "--ledger cannot be used"),
        (["--plugin", "p.py"], "submitter", "--plugin cannot be used"),
        (["--baseline", "p.csv"], "submitter", "Leave out --baseline"),
        (["--policy", "floor.yaml"], "submitter", "Did you mean 'floor'"),
        (["--server", ""], "submitter", "must be a URL"),
        ([], "revoked", "revoked"),
        ([], "", "GATEKEEPER_TOKEN is not set"),
    ],
)
def test_what_cannot_be_asked_is_exit_2(gate, cli, write, words, token, said):
    asked = ["check", write("p.csv", predictions(9)), "--policy", "floor", "--format", "json"]
    done = cli(*asked, *words, env=gate.env(token) | {"GATEKEEPER_SERVER": gate.url})
    (error,) = json.loads(done.stdout)["errors"]
    assert (done.returncode, said in error["message"]) == (2, True)


def test_an_unreachable_server_is_exit_2_and_the_client_stays_light(write):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        command = [sys.executable, "-X", "importtime", "-m", "gatekeeper", "check", "--server", url]
        command += [write("p.csv", predictions(9)), "--policy", "floor"]
        env = os.environ | {"GATEKEEPER_TOKEN": "gk_any"}
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert (done.returncode, "Cannot reach the server" in done.stderr) == (2, True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not imported & {"polars", "scipy", "sqlalchemy", "fastapi"}


@contextmanager
def proxy(gate, tamper):
    """Passes requests on. `tamper` changes the reply to a POST, or drops it by giving None."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = gate.http.request(
                self.command, self.path, headers=dict(self.headers), content=body
            )
            answer = (reply.status_code, reply.text)
            if answer := tamper(answer) if self.command == "POST" else answer:
                self.send_response(answer[0])
                self.send_header("Location", gate.url + self.path)
                self.send_header("Content-Length", str(len(answer[1].encode())))
                self.end_headers()
                self.wfile.write(answer[1].encode())

        do_GET = do_POST = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_a_lost_reply_is_asked_for_again_and_counted_once(gate, submit, write, name):
    troubles = [None, (503, "restarting"), (429, "busy")]
    with proxy(gate, lambda answer: troubles.pop(0) if troubles else answer) as url:
        assert submit(gate, write(f"{name}.csv", predictions(15)), url=url).passed
    assert (troubles, len(gate.history(name)["records"])) == ([], 1)


@pytest.mark.parametrize(
    "tamper",
    [
        lambda answer: (200, "<html>Sign in</html>"),
        lambda answer: (200, '{"verdict": "pass"}'),
        lambda answer: (200, answer[1].replace('"verdict":"fail"', '"verdict":"pass"')),
        lambda answer: (307, answer[1]),
        lambda answer: (500, "[]"),
    ],
)
def test_a_reply_that_is_not_ours_is_no_verdict(gate, submit, write, tamper):
    with proxy(gate, tamper) as url, pytest.raises(GatekeeperError, match="cannot be used"):
        submit(gate, write("p.csv", predictions(150)), url=url)
