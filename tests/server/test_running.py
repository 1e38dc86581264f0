"""Starting and stopping, the limits, and what one submission's trouble does to the others."""

import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest
from sqlalchemy import make_url

from benchmarks.server_load import load
from gatekeeper import GatekeeperError
from gatekeeper.server.worker.policies import load_policies
from tests.ledger.builders import problems, table
from tests.server.harness import POLICIES, Gate, until

# The number of wrong rows says how the metric misbehaves.
PLUGIN = """
import os, pathlib, time
from gatekeeper.api import Metric, hookimpl

HERE = pathlib.Path(__file__).parent

def moody(y_true, y_pred):
    if (HERE / "released").exists():  # a resample may have any number
        return 1.0
    wrong = int((y_true != y_pred).sum())
    if wrong == 200:
        os._exit(1)
    if wrong == 199:
        held = b"x" * 2**29
        time.sleep(60)
    if wrong == 198:
        (HERE / "waiting").touch()
        while not (HERE / "released").exists():
            time.sleep(0.01)
    return 1.0

@hookimpl
def gatekeeper_metrics():
    return [Metric("moody", moody, better="higher")]
"""
MOODY = """
task: binary
datasets: {test: test.csv}
plugins: [moody.py]
satisfice: [{metric: moody, min: 0, resamples: 19}]
"""


def moody_gate(folder):
    gate = Gate(folder, policies=POLICIES | {"moody": MOODY})
    (gate.policies / "moody.py").write_text(PLUGIN)
    return gate


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    limits = ["--max-upload", "100kB", "--max-in-flight", "2", "--max-memory", "400MiB"]
    with moody_gate(tmp_path_factory.mktemp("tight")).started(*limits, "--timeout", "5s") as gate:
        yield gate


def begun(gate, size, role="submitter"):
    """A submission of which only the headers are sent."""
    connection = HTTPConnection(gate.url.removeprefix("http://"), timeout=60)
    headers = {"Content-Type": "multipart/form-data; boundary=b", "Content-Length": str(size)}
    connection.request("POST", "/v1/submissions", headers=gate.headers(role) | headers)
    return closing(connection)


def in_flight(gate, count):
    until(lambda: f"gatekeeper_in_flight {count}.0" in gate.get("/metrics").text)


def recovered(gate, name):
    until(lambda: gate.get("/readyz").status_code == 200)
    return gate.submit(name, 2, 5).json()["verdict"] == "pass"


def test_a_large_upload_is_refused_before_it_is_read(tight):
    for role, status in (("submitter", 413), ("reader", 403), (None, 401)):
        with begun(tight, 10**12, role) as connection:
            assert connection.getresponse().status == status
    head = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n'
    headers = tight.headers("submitter") | {"Content-Type": "multipart/form-data; boundary=b"}
    chunked = iter([head, *[b"0" * 10_000] * 11])
    assert tight.http.post("/v1/submissions", headers=headers, content=chunked).status_code == 413
    assert tight.post("/v1/rollbacks", "approver", content=b" " * 70_000).status_code == 413


def test_stalled_uploads_fill_only_their_own_tokens_slots_and_do_not_keep_them(tight, name):
    other = tight.token("another-job", "submitter")
    with begun(tight, 1000) as first, begun(tight, 1000):
        in_flight(tight, 2)
        busy = tight.submit(name, 1, 5)
        assert (busy.status_code, busy.headers["Retry-After"]) == (429, "1")
        assert tight.approve(tight.submit(f"{name} 2", 1, 5, other)).json()["ledger"]["promoted"]
        assert first.getresponse().status == 408
    in_flight(tight, 0)
    assert recovered(tight, name)


@pytest.mark.parametrize(("wrong", "said"), [(200, "ended"), (199, "memory"), (198, "5s")])
def test_a_crash_or_a_runaway_fails_only_its_own_submission(tight, name, wrong, said):
    (before,) = tight.workers
    reply = tight.submit(name, 1, wrong, policy="moody")
    assert (reply.json()["verdict"], reply.json()["errors"]) == ("fail", [])
    assert said in tight.stored(reply.json()["ledger"]["id"]).errors[0].message
    assert recovered(tight, name)
    assert not before.is_running()
    assert [each["version"] for each in tight.history(name)["records"]] == ["2", "1"]
    assert not list((tight.folder / "tmp").glob("*/*"))


def test_an_idle_worker_that_is_killed_is_replaced(tight, name):
    (before,) = tight.workers
    before.kill()
    until(lambda: tight.workers not in ([], [before]))
    assert recovered(tight, name)


def test_a_ledger_out_of_reach_is_503(tight, name):
    aside = shutil.move(tight.ledger, tight.folder / "aside.db")
    replies = [tight.get("/readyz"), tight.get("/v1/me"), tight.submit(name, 1, 5)]
    assert [reply.status_code for reply in replies] == [503] * 3
    assert "ledger.db" not in "".join(reply.text for reply in replies)
    assert tight.get("/healthz").status_code == 200
    shutil.move(aside, tight.ledger)
    assert recovered(tight, name)


def test_sigterm_finishes_the_work_in_flight(tmp_path):
    with moody_gate(tmp_path).started() as gate, ThreadPoolExecutor() as pool:
        reply, workers = pool.submit(gate.submit, "slow", 1, 198, policy="moody"), gate.workers
        until((gate.policies / "waiting").exists)
        for process in (gate.process, *workers):
            process.terminate()
        (gate.policies / "released").touch()
        assert (reply.result().json()["verdict"], gate.process.wait(60)) == ("pass", 0)
    assert gate.events[-1]["event"] == "stopped"
    assert not (workers[0].is_running() or list((tmp_path / "tmp").iterdir()))


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_two_servers_on_postgresql(tmp_path, postgres):
    few = POLICIES["floor"].replace("100000", "5")
    first, second = (Gate(tmp_path / each, postgres, POLICIES | {"few": few}) for each in "ab")
    with first.started(), second.started(), ThreadPoolExecutor(12) as pool:
        both = [first, second] * 6
        replies = list(pool.map(lambda n: both[n].submit("m", n, n, policy="few"), range(12)))
        passes = [reply for reply in replies if reply.json()["verdict"] == "pass"]
        assert len(passes) == 5

        retries = list(pool.map(lambda gate: gate.submit("once", 1, 50, key="k").json(), both))
        assert (retries, len(first.history("once")["records"])) == ([retries[0]] * 12, 1)

        rivals = [
            first.submit("race", n, 20 + n, policy="prod", baseline="trivial") for n in (0, 1)
        ]
        approvals = pool.map(lambda gate, rival: gate.approve(rival).json(), both, rivals)
        # The loser is judged against the winner, or refused if it began before that promotion.
        judged = [each for each in approvals if "champion_changed" not in json.dumps(each)]
        assert sum(each["ledger"]["promoted"] for each in judged) == 1

        (worker,) = first.workers
        first.process.kill()
        until(lambda: ended(worker))
        assert not list((first.folder / "tmp").iterdir())
    assert make_url(postgres).password not in first.log + second.log
    assert not problems(postgres)


def test_nothing_is_lost_or_doubled_when_a_server_is_killed(tmp_path, postgres):
    found = load(tmp_path, postgres, 16, 64, "--workers", "1")
    assert (found.lost, found.duplicated, found.misanswered, found.problems) == (0, 0, 0, [])
    assert found.uses == 64


def test_which_files_are_policies(write):
    write("p/test.csv", table(0))
    write("p/base.yaml", "task: binary")
    write("p/prod.yml", "extends: base.yaml\n" + POLICIES["floor"])
    write("p/champion.json", {"name": "m", "threshold": 0.5, "predictions": "test.csv"})
    write("p/grid.yaml", "max_depth: [1, 2]")
    seals, ready = load_policies(Path("p"))
    assert (list(seals), len(ready.skipped)) == (["prod"], 1)
    for file, text, said in (
        ("p/prod.json", json.dumps({"extends": "prod.yml"}), "another policy has this name"),
        ("p/typo.yaml", "task: binary\noptimise: {metric: f1}", "Did you mean 'optimize'"),
        ("p/broken.yaml", "task: [", "not valid YAML"),
    ):
        write(file, text)
        with pytest.raises(GatekeeperError, match=said):
            load_policies(Path("p"))
        Path(file).unlink()
    with pytest.raises(GatekeeperError, match="cannot be read as a folder"):
        load_policies(Path("absent"))


def test_a_server_that_cannot_start_says_why(cli):
    Path("empty").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for port, said in ((taken.getsockname()[1], "Cannot listen"), (0, "no policy")):
            done = cli("serve", "--policies", "empty", "--port", port, "--workers", "1", timeout=60)
            assert (done.returncode, done.stderr.count("error:")) == (2, 1)
            assert said in " ".join(done.stderr.split())
    assert not Path(".gatekeeper").exists()
