"""ID tokens of real providers on loopback, sent to a real server."""

import json
import re
import time

import httpx
import jwt
import pytest

from gatekeeper import GatekeeperError
from gatekeeper.client.connection import Server
from gatekeeper.ledger import sessions
from gatekeeper.server import signing_keys
from gatekeeper.server.config import Issuer, load_config
from gatekeeper.server.refusals import Refusal
from gatekeeper.server.sign_on import SignOn
from tests.daemons import free_port
from tests.helpers import ROOT
from tests.ledger.builders import opened
from tests.server.harness import POLICIES, Gate
from tests.server.provider import provider
from tests.server.test_webhooks import SECRET, receiving

pytestmark = pytest.mark.services
ROLES = [
    {"role": "submitter", "claims": {"repository": "acme/*", "ref_protected": True}},
    {"role": "reader", "claims": {"groups": ["analysts", "ops[eu]"]}},
    {"role": "approver", "claims": {"realm_access.roles": "release"}},
]
JOB = {"repository": "acme/churn", "ref_protected": "true"}
TWO = {"two": POLICIES["floor"] + "approvers: 2\n"}
APPROVER = {"groups": ["analysts"], "realm_access": {"roles": ["release"]}}


@pytest.fixture(scope="module")
def issuer():
    with provider() as started:
        yield started


@pytest.fixture(scope="module")
def gate(issuer, tmp_path_factory):
    made = Gate(tmp_path_factory.mktemp("sign-on"), policies=POLICIES | TWO)
    entry = {"issuer": issuer.url, "audience": "gatekeeper", "roles": ROLES}
    by_mail = entry | {"audience": "proxy", "name": "email", "header": "X-Assertion"}
    port = free_port()
    entry["audience"] = ["gatekeeper", f"http://127.0.0.1:{port}"]
    (config := made.folder / "server.json").write_text(json.dumps({"issuers": [entry, by_mail]}))
    with made.started("--config", config, "--port", str(port)):
        yield made


def refusal(answer):
    return answer.status_code, answer.json()["errors"][0]["code"]


def signing_on(issuer):
    return SignOn([Issuer(issuer=issuer.url, audience="gatekeeper", roles=ROLES)])


def test_a_job_submits_and_a_person_approves(gate, issuer, name):
    job, person = issuer.issue("job", **JOB), issuer.issue("release-lead", **APPROVER)
    submitted = gate.submit(name, "1", 20, job)
    assert gate.approve(submitted, job).status_code == 403
    assert gate.approve(gate.submit(name, "2", 10, person), person).status_code == 403
    assert gate.approve(submitted, person).json()["ledger"]["promotion"]
    champion = gate.history(name)["champion"]
    assert (champion["submitted_by"], champion["approved_by"]) == ("job", "release-lead")
    assert job not in gate.log and gate.get("/v1/me").json()["name"] == "dashboard"


@pytest.mark.parametrize(
    ("claims", "role"),
    [
        (JOB, "submitter"),
        (JOB | {"ref_protected": "false"}, None),
        (JOB | {"repository": "not-acme/churn"}, None),
        ({"groups": ["ops[eu]"]}, "reader"),
        ({"groups": ["opse", "analysts-alumni"]}, None),
        (APPROVER, "approver"),
        ({}, None),
    ],
)
def test_claims_give_the_role(gate, issuer, claims, role):
    answer = gate.get("/v1/me", issuer.issue("someone", **claims))
    assert answer.json()["role"] == role if role else refusal(answer) == (403, "no_role")


def test_other_tokens_are_refused(gate, issuer):
    good = issuer.issue("job", **JOB)
    claims = jwt.decode(good, options={"verify_signature": False})
    with provider() as other:
        foreign = other.issue("job", **JOB)
    edited = issuer.issue("job", **APPROVER).rpartition(".")[0] + "." + good.rpartition(".")[2]
    for token, code in (
        (issuer.issue("job", "another-service", **JOB), "wrong_audience"),
        (foreign, "wrong_issuer"),
        (edited, "token_invalid"),
        (jwt.encode(claims, None, "none"), "token_invalid"),
        (jwt.encode(claims, "a shared secret" * 3, "HS256"), "token_invalid"),
        ("not.a.token", "token_invalid"),
    ):
        assert refusal(gate.get("/v1/me", token)) == (401, code)


def test_an_expired_token_is_refused():
    with provider(seconds=1) as brief:
        sign_on, token = signing_on(brief), brief.issue("job", **JOB)
        time.sleep(1)
        with pytest.raises(Refusal) as refused:
            sign_on.find_holder(token)
    assert (refused.value.status, refused.value.faults[0].code) == (401, "token_expired")


def test_keys_outlast_an_outage_and_follow_a_rotation(monkeypatch):
    monkeypatch.setattr(signing_keys, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(signing_keys, "_FRESH_SECONDS", 0)
    with provider(port=(port := free_port())) as first:
        sign_on, old = signing_on(first), first.issue("job", **JOB)
        assert sign_on.find_holder(old).role == "submitter"
    assert sign_on.find_holder(old).role == "submitter"
    with pytest.raises(Refusal) as refused:
        signing_on(first).find_holder(old)
    assert (refused.value.status, refused.value.faults[0].code) == (503, "issuer_unreachable")
    with provider(port=port) as second:
        assert sign_on.find_holder(second.issue("job", **JOB)).role == "submitter"
        with pytest.raises(Refusal):
            sign_on.find_holder(old)


def test_a_form_outlasts_the_proxys_token(gate, issuer, name):
    def assertion(**more):
        claims = APPROVER | {"email": "lead@example.com"} | more
        return {"X-Assertion": issuer.issue("u1", "proxy", **claims)}

    number = gate.submit(name, "1", 20).json()["ledger"]["id"]
    with httpx.Client(base_url=gate.url, trust_env=False) as browser:
        assert browser.get("/", headers=assertion(email_verified=False)).status_code == 401
        page = browser.get("/waiting", headers=assertion()).text
        form = {"csrf": re.search(r'name="csrf" value="(\w+)"', page)[1], "expects": "0"}
        renewed = assertion(renewed=1)
        elsewhere = renewed | {"Sec-Fetch-Site": "cross-site"}
        sent = browser.post(f"/v1/submissions/{number}/approval", headers=elsewhere)
        assert sent.status_code == 403 and "Sign out" not in page
        browser.post(f"/records/{number}/promote", data=form, headers=renewed)
        assert browser.get("/").status_code == 401
    assert gate.history(name)["champion"]["approved_by"] == "lead@example.com"


def test_a_github_job_needs_no_stored_secret(gate, issuer, monkeypatch):
    def answer(request):
        assert request.headers["Authorization"] == "Bearer job-secret"
        audience = httpx.URL(request.path).params["audience"]
        return 200, json.dumps({"value": issuer.issue("job", audience, **JOB)}).encode()

    with receiving(port := free_port(), answer):
        monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_URL", f"http://127.0.0.1:{port}/?v=2")
        monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job-secret")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert Server(gate.url).get("/v1/me")["role"] == "submitter"
    with pytest.raises(GatekeeperError) as refused:
        Server(gate.url).get("/v1/me")
    assert refused.value.faults[0].code == "no_id_token"


def test_a_session_is_not_the_token_and_signing_out_ends_it(gate):
    token = gate.tokens["reader"]
    with httpx.Client(base_url=gate.url, trust_env=False) as browser:
        signed = browser.post("/sign-in", data={"token": token})
        (key,) = signed.cookies.values()
        assert token[3:] not in key and gate.get("/v1/me", key).status_code == 401
        proof = re.search(r'name="csrf" value="(\w+)"', browser.get("/").text)[1]
        browser.post("/sign-out", data={"csrf": proof})
        copied = {"Cookie": signed.headers["set-cookie"].partition(";")[0]}
        assert browser.get("/", headers=copied).status_code == 401


def test_a_session_expires(gate, monkeypatch):
    ledger, token = opened(gate.ledger), gate.tokens["reader"]
    assert sessions.find_holder(ledger, sessions.start(ledger, token)).name == "dashboard"
    monkeypatch.setattr(sessions, "SECONDS", 0)
    assert sessions.find_holder(ledger, sessions.start(ledger, token)) is None


ENTRY = "issuers:\n- issuer: {}\n  audience: a\n  roles: [{{role: reader, claims: {}}}]\n"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (ENTRY.format("http://login.example.com", "{groups: a}"), 2),
        (ENTRY.format("https://login.example.com", "{sub: '*'}"), 4),
        (ENTRY.format("https://login.example.com", "{}"), 4),
        ("webhooks:\n- url: https://example.com\n  secret: NOT_SET\n", 3),
        (f"webhooks:\n- url: https://example.com\n  secret: {SECRET}\n", 3),
        ("url: https://example.com/records\n", 1),
        ("webhook: []\n", 1),
    ],
)
def test_a_faulty_configuration_is_refused_with_its_line(tmp_path, text, line):
    (path := tmp_path / "server.yaml").write_text(text)
    with pytest.raises(GatekeeperError) as refused:
        load_config(path)
    assert [(each.code, each.line) for each in refused.value.faults] == [("bad_config", line)]
    assert SECRET not in str(refused.value)


@pytest.mark.parametrize("page", ["sign-on.md", "webhooks.md"])
def test_the_manuals_configurations_load(tmp_path, monkeypatch, page):
    monkeypatch.setenv("DEPLOY_SECRET", SECRET)
    blocks = re.findall(r"```yaml\n(# server.yaml.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    assert blocks
    for block in blocks:
        (path := tmp_path / "server.yaml").write_text(block)
        config = load_config(path)
        assert config.issuers or config.webhooks


def test_one_account_is_one_person_under_any_name(gate, issuer, name):
    tokens = [issuer.issue("u7", **APPROVER)]
    tokens += [issuer.issue("u7", "proxy", email=f"{n}@example.com", **APPROVER) for n in "ab"]
    assert gate.approve(gate.submit(name, "1", 30, tokens[0]), tokens[1]).status_code == 403
    submitted = gate.submit(name, "2", 20, policy="two")
    for token in tokens:
        assert gate.approve(submitted, token).json()["ledger"]["approvals_needed"] == 1
    assert gate.approve(submitted).json()["ledger"]["promoted"]
    assert len(gate.history(name)["champion"]["approvers"]) == 2
