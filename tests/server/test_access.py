"""Who may do what. The routes come from the application, so a new one cannot be forgotten."""

import json
import re
from pathlib import Path

import pytest
from fastapi import routing

from gatekeeper.ledger import tokens
from gatekeeper.ledger.address import parse_address
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.ledger.roles import ROLES
from gatekeeper.server import pages
from gatekeeper.server.app import create_app
from gatekeeper.server.jobs import Setup
from gatekeeper.server.limits import Limits
from gatekeeper.server.service import Service
from tests.ledger.builders import edit, opened, problems

# The least role for each, and what it then answers to an empty request about record 1, a token's.
NEEDS = {
    "GET /healthz": (None, 200),
    "GET /readyz": (None, 200),
    "GET /metrics": ("reader", 200),
    "GET /openapi.json": ("reader", 200),
    "GET /v1/me": ("reader", 200),
    "GET /v1/models": ("reader", 200),
    "GET /v1/history": ("reader", 422),
    "GET /v1/waiting": ("reader", 200),
    "GET /v1/records": ("reader", 200),
    "GET /v1/records/{id}": ("reader", 200),
    "POST /v1/submissions": ("submitter", 400),
    "POST /v1/promotions": ("approver", 400),
    "POST /v1/submissions/{id}/approval": ("approver", 404),
    "GET /v1/records/{id}/files/{sha256}": ("reader", 404),
    "GET /v1/champion": ("reader", 422),
    "GET /v1/audit": ("reader", 422),
    "POST /v1/submissions/{id}/rejection": ("approver", 422),
    "POST /v1/rechecks": ("approver", 422),
    "POST /v1/rescores": ("approver", 400),
    "POST /v1/rollbacks": ("approver", 422),
    "POST /v1/reloads": ("approver", 200),
}


def named(routes):
    # Older releases copy an included router's routes into the list, and need no such function.
    found = getattr(routing, "iter_route_contexts", iter)(routes)
    return {f"{method} {route.path}" for route in found for method in route.methods - {"HEAD"}}


def test_no_route_is_left_out():
    setup = Setup(policies=Path(), ledger=parse_address("unused"), limits=Limits(), scratch=Path())
    assert named(create_app(Service(setup)).routes) - named(pages.router.routes) == NEEDS.keys()


@pytest.mark.parametrize("route", NEEDS)
def test_each_route_with_each_kind_of_token(gate, route):
    method, path = route.replace("{id}", "1").split()
    needed, admitted = NEEDS[route]
    for role in (None, "gk_unknown", "revoked", *ROLES):
        expected = admitted
        if needed and role not in ROLES:
            expected = 401
        elif needed and ROLES.index(role) < ROLES.index(needed):
            expected = 403
        reply = gate.http.request(method, path, headers=gate.headers(role))
        assert reply.status_code == expected, (role, reply.text)
        assert ("WWW-Authenticate" in reply.headers) == (expected == 401)


def test_a_revocation_holds_at_once_and_is_in_the_trail(gate):
    token = gate.token("night job", "reader")
    assert gate.get("/v1/me", token).json()["name"] == "night job"
    tokens.revoke(opened(gate.ledger), "NIGHT  JOB", Provenance("operator"))
    assert gate.get("/v1/me", token).status_code == 401
    trail = gate.get("/v1/records", limit=2).json()
    assert [(r["action"], r["holder"], r["actor"]) for r in trail["records"]] == [
        ("revoked", "night job", "operator"),
        ("created", "night job", "operator"),
    ]
    earlier = gate.get("/v1/records", limit=1, before=trail["records"][0]["id"]).json()
    assert (earlier["records"], earlier["more"]) == (trail["records"][1:], True)


def test_no_token_is_stored_logged_or_made_a_label(gate):
    token = gate.tokens["reader"]
    gate.get(f"/{token}", token=token)
    gate.get("/v1/history", name=token)
    metrics = gate.get("/metrics").text
    assert 'gatekeeper_requests_total{method="GET",route="/v1/history",status="404"}' in metrics
    for each in gate.tokens.values():
        assert each not in gate.log + metrics
        assert each.encode() not in Path(gate.ledger).read_bytes()
    assert {"route": "/v1/history", "actor": "dashboard"}.items() <= next(
        event for event in reversed(gate.events) if event.get("status") == 404
    ).items()


def test_the_token_commands(cli):
    made = cli("token", "create", "--role", "submitter", "--name", "ci")
    assert re.fullmatch(r"gk_[0-9a-f]{64}\n", made.stdout)
    ledger = opened(".gatekeeper/ledger.db")
    tokens.create(ledger, "CI", "reader", Provenance("operator"))
    assert cli("token", "revoke", "1").returncode == 0
    assert tokens.find_holder(ledger, made.stdout.strip()) is None
    listed = json.loads(cli("token", "list", "--format", "json").stdout)["tokens"]
    assert [(t["name"], bool(t["revoked"])) for t in listed] == [("ci", True), ("CI", False)]
    assert cli("token", "revoke", "nobody").returncode == 2
    assert cli("token", "create", "--role", "reader", "--name", " ").returncode == 2


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE gatekeeper_tokens SET revoked = NULL",
        "UPDATE gatekeeper_tokens SET sha256 = 'another'",
        "DELETE FROM gatekeeper_tokens",
    ],
)
def test_verify_finds_a_changed_token(write, change):
    tokens.create(opened("ledger.db"), "ci", "approver", Provenance("operator"))
    tokens.revoke(opened("ledger.db"), "ci", Provenance("operator"))
    assert not problems("ledger.db")
    edit("ledger.db", change)
    assert "tokens" in problems("ledger.db")


def test_tokens_with_no_ledger_point_to_creating_one(cli):
    done = cli("token", "list")
    assert (done.returncode, "token create" in " ".join(done.stderr.split())) == (2, True)
