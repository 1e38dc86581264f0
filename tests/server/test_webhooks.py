"""Webhooks from a real server, verified by the specification's own library."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from gatekeeper.governance.workflow import append_event
from gatekeeper.ledger.outbox import Outbox
from gatekeeper.ledger.provenance import Provenance
from tests.daemons import free_port
from tests.ledger.builders import opened, problems
from tests.server.harness import Gate, until

SECRET, OLD, WRONG = ("whsec_" + base64.b64encode(bytes([n]) * 32).decode() for n in range(3))


@contextmanager
def receiving(port, answer):
    """Serve `answer(request)`, which returns a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, body = answer(self)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield
        finally:
            server.shutdown()


@pytest.mark.services
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_every_event_outlasts_a_dead_receiver_and_a_killed_server(
    tmp_path, monkeypatch, request, database
):
    monkeypatch.setenv("HOOK_SECRET", f"{SECRET} {OLD}")
    gate = Gate(tmp_path, request.getfixturevalue(database) if database == "postgres" else None)
    port, got, refused = free_port(), {"/all-s3cret": {}, "/some": {}}, []
    hooks = [{"url": f"http://127.0.0.1:{port}{path}", "secret": "HOOK_SECRET"} for path in got]
    hooks[1]["events"] = ["rolled_back"]
    config = tmp_path / "server.json"
    config.write_text(json.dumps({"url": "https://gate.example.com", "webhooks": hooks}))
    with gate.started("--config", config):
        for version in (1, 2):
            gate.approve(gate.submit("churn", version, 40 - version))
        gate.submit("churn", 9, 150)
        number = gate.submit("churn", 3, 37).json()["ledger"]["id"]
        gate.submit("churn", 3, 37)
        said = {"reason": "Accuracy is 0.815."}
        gate.post(f"/v1/submissions/{number}/rejection", "approver", json=said)
        gate.post("/v1/rollbacks", "approver", json=said | {"name": "churn"})
        until(lambda: "webhook failed" in gate.log)
        assert "s3cret" not in gate.log
        workers = gate.workers
        gate.process.kill()
        for worker in workers:
            worker.kill()

    def answer(sent):
        if len(refused) < 2:
            refused.append(sent.headers["webhook-id"])
            return (500, 307)[len(refused) - 1], b""
        got[sent.path][sent.headers["webhook-id"]] = (sent.body, dict(sent.headers))
        return 204, b""

    with receiving(port, answer), gate.started("--config", config):
        until(lambda: [len(each) for each in got.values()] == [7, 1])
        until(lambda: gate.log.count("webhook delivered") == 8)
    sent = list(got["/all-s3cret"].values())
    events = sorted((Webhook(SECRET).verify(*e) for e in sent), key=lambda e: e["data"]["record"])
    assert " ".join(f"{e['type'][6:]}:{e['data']['version']}" for e in events) == (
        "waiting:1 promoted:1 waiting:2 promoted:2 waiting:3 rejected:3 rolled_back:1"
    )
    assert set(refused) <= got["/all-s3cret"].keys() and Webhook(OLD).verify(*sent[0])
    with pytest.raises(WebhookVerificationError):
        Webhook(WRONG).verify(*sent[0])
    assert events[4]["data"] == {
        "name": "churn",
        "version": "3",
        "stage": None,
        "policy_name": "floor",
        "actor": "ci",
        "submitted_by": "ci",
        "record": number,
        "url": f"https://gate.example.com/records/{number}",
    }
    assert all(b"0.815" not in body for body, _ in sent) and problems(gate.ledger) == ""


def test_a_notice_is_stored_with_its_record_or_not_at_all(tmp_path):
    ledger, who = opened(str(tmp_path / "ledger.db")), Provenance("lead")

    def reject(name, *, fails=False):
        with ledger.writing(who) as writer:
            append_event(writer, "reject", name, {"version": "1"})
            assert not fails

    reject("before the receiver was added")
    one, other = (Outbox(ledger.database, "key", ["rejected"]) for _ in range(2))
    one.open()
    with pytest.raises(AssertionError):
        reject("undone", fails=True)
    reject("kept")
    taken = one.take()
    assert (taken.body["data"]["name"], other.take()) == ("kept", None)
    one.postpone(taken, -1)
    again = other.take()
    assert (again.message_id, again.attempt) == (taken.message_id, 2)
    other.finish(again)
    one.open()
    assert one.take() is None
