"""Commands run in this process, which spares each of them MLflow's import."""

import json
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from gatekeeper import GatekeeperError
from gatekeeper.cli import cli as commands
from gatekeeper_builtin.stores.mlflow_registry import attach
from tests.manual import follow

# Passed without running the model, for the tests that are about the registry.
REPORTED = {"satisfice": [{"metric": "reported.training_hours", "max": 2}]}


@pytest.fixture
def run(capfd):
    def run(*arguments):
        capfd.readouterr()
        code = commands.main(list(arguments), standalone_mode=False)
        shown = capfd.readouterr()
        assert "hunter2" not in shown.out + shown.err
        return code or 0, shown.out

    return run


@pytest.fixture
def promote(name, run):
    def promote(candidate, *more):
        options = ("--policy", "rules/policy.json", "--format", "json")
        code, shown = run("promote", f"models:/{name}{candidate}", *options, *more)
        verdict = json.loads(shown)
        return code, verdict, " ".join(error["message"] for error in verdict["errors"])

    return promote


@pytest.fixture
def relay(server, monkeypatch):
    """Stands before the real server. `intercept` sees each request, and may have it refused."""
    state = SimpleNamespace(intercept=lambda method, path: False)

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, content = 503, b"down"
            if not state.intercept(self.command, self.path):
                connection = HTTPConnection("127.0.0.1", server, timeout=30)
                connection.request(self.command, self.path, body, dict(self.headers))
                reply = connection.getresponse()
                status, content = reply.status, reply.read()
                connection.close()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as front:
        threading.Thread(target=front.serve_forever, daemon=True).start()
        address = f"http://ci:hunter2@127.0.0.1:{front.server_port}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        yield state
        front.shutdown()


def champion(client, name):
    return client.get_model_version_by_alias(name, "champion").version


def test_the_pages_commands_promote_attach_and_verify(name, server, client, mlflow, run):
    Path("rules/test.csv").rename("test.csv")
    run("keygen")
    assert "VERIFIED" in follow("mlflow.md", {"churn": name, ":5000": f":{server}"})
    place = client.get_model_version(name, "2").tags["gatekeeper_report"]
    attached = Path(mlflow.artifacts.download_artifacts(place, dst_path="attached"))
    assert json.loads((attached / "verdict.json").read_text())["ledger"]["promoted"]
    assert "roc_auc" in (attached / "report.md").read_text()
    signed = str(attached / "attestation.json")
    assert run("verify", signed, "--key", "gatekeeper.pub", "--model", "model")[0] == 0


def test_a_fail_changes_nothing(name, client, promote, write):
    write("rules/policy.json", {"satisfice": [{"metric": "reported.training_hours", "max": 1}]})
    assert promote("/2", "--alias", "champion")[0] == 1
    assert (champion(client, name), client.get_model_version(name, "2").tags) == ("1", {})


def test_a_failed_call_is_reported_and_a_second_run_finishes(
    name, client, promote, relay, run, write
):
    run("keygen")
    write("rules/policy.json", REPORTED)
    arguments = ("/2", "--alias", "champion", "--sign", "gatekeeper.key")
    relay.intercept = lambda method, path: method == "POST" and path.endswith("/alias")
    code, verdict, said = promote(*arguments)
    assert (code, verdict["ledger"]["promoted"], champion(client, name)) == (2, True, "1")
    assert "Run the same command again" in said and not Path("attestation.json").exists()
    relay.intercept = lambda method, path: False
    for _ in range(2):
        code, again, _ = promote(*arguments)
        assert (code, champion(client, name)) == (0, "2")
        assert again["ledger"]["promotion"] == verdict["ledger"]["promotion"]
    assert Path("attestation.json").exists()


def test_an_alias_that_moved_meanwhile_is_left(name, client, promote, relay, write):
    def delete_alias(method, path):
        if path.endswith("/set-tag"):
            client.delete_registered_model_alias(name, "champion")

    write("rules/policy.json", REPORTED)
    relay.intercept = delete_alias
    code, _, said = promote("/2", "--alias", "champion")
    assert (code, "was left there" in said, client.get_registered_model(name).aliases) == (
        2,
        True,
        {},
    )


def test_what_cannot_be_moved_is_refused_before_the_judging(name, promote, run):
    assert "does not allow the alias" in promote("/2", "--alias", "latest")[2]
    assert "first model only" in promote("/2", "--alias", "champion", "--baseline", "trivial")[2]
    options = ("--policy", "rules/policy.json", "--format", "json", "--alias", "champion")
    assert "from a registry" in run("promote", "rules/test.csv", *options)[1]
    assert not Path(".gatekeeper").exists()


def test_a_version_whose_run_is_deleted_gets_one_run_for_its_reports(name, client):
    run = client.create_run("0").info
    client.create_model_version(name, f"{run.artifact_uri}/model", run.run_id)
    client.delete_run(run.run_id)
    for text in ("first", "second"):
        attach(f"models:/{name}/3", {"report.md": text})
    (made,) = client.search_runs([client.get_experiment_by_name("gatekeeper").experiment_id])
    path = client.download_artifacts(made.info.run_id, f"gatekeeper/{name}-3/report.md", ".")
    assert (Path(path).read_text(), made.info.status) == ("second", "FINISHED")


def test_a_rollback_moves_the_alias_back_and_a_second_run_finishes(
    name, client, promote, relay, run, write
):
    write("rules/policy.json", REPORTED)
    for version in ("/1", "/2"):
        assert promote(version, "--alias", "champion")[0] == 0
    relay.intercept = lambda method, path: method == "POST" and path.endswith("/alias")
    with pytest.raises(GatekeeperError) as caught:
        run("rollback", name, "--reason", "complaints")
    assert (caught.value.faults[0].code, champion(client, name)) == ("alias_not_moved", "2")
    relay.intercept = lambda method, path: False
    assert run("rollback", name, "--reason", "complaints")[0] == 0
    records = json.loads(run("history", name, "--format", "json")[1])["records"]
    assert ([each["kind"] for each in records].count("rollback"), champion(client, name)) == (
        1,
        "1",
    )
