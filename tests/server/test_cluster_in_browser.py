"""The approval flows in Chromium, as a team deploys them.

nginx ends TLS, and takes turns between two server processes under a path prefix. They share a
PostgreSQL ledger through PgBouncer.
"""

import json
import ssl
from contextlib import ExitStack
from copy import copy

import httpx
import pytest
from selenium.webdriver.common.by import By

from tests.daemons import free_port, nginx, pgbouncer
from tests.ledger.builders import problems
from tests.ledger.conftest import make_database
from tests.reports.test_browser import browser  # noqa: F401
from tests.server.harness import Gate
from tests.server.provider import provider
from tests.server.test_pages_in_browser import said
from tests.server.test_stale_pages_in_browser import (  # noqa: F401 (they run again here)
    page,
    press,
    test_a_rollback_leaves_nothing_to_go_back_to,
    test_a_stale_form_does_not_replace_an_unseen_champion,
    test_an_old_tab_does_not_undo_a_rollback,
    test_other_candidates_stay_and_can_be_rejected,
)
from tests.server.test_tls import self_signed

LINKS = "return [...document.querySelectorAll('a, form')].map(each => each.href || each.action)"


@pytest.fixture(scope="module")
def gate(tmp_path_factory, browser):  # noqa: F811
    folder, port, signed_port = tmp_path_factory.mktemp("cluster"), free_port(), free_port()
    certificate, url = self_signed().decode(), f"https://127.0.0.1:{port}/ml/gate"
    with ExitStack() as stack:
        ledger, _ = stack.enter_context(pgbouncer(stack.enter_context(make_database())))
        issuer = stack.enter_context(provider())
        roles = [{"role": "approver", "claims": {"groups": "release"}}]
        entry = {"issuer": issuer.url, "audience": "gatekeeper", "roles": roles}
        (config := folder / "server.json").write_text(json.dumps({"url": url, "issuers": [entry]}))
        first = Gate(folder, ledger)
        second = copy(first)
        second.folder = tmp_path_factory.mktemp("second")
        both = [stack.enter_context(each.started("--config", config)) for each in (first, second)]
        upstreams = [each.url for each in both]
        strips = "location /ml/gate/ { proxy_pass http://gate/; }"
        stack.enter_context(nginx(port, upstreams, certificate, strips))
        # This one keeps the prefix, and adds a person's ID token as a sign-in proxy does.
        token = issuer.issue("release-lead", groups=["release"])
        signs_on = f"""location /ml/gate/ {{ proxy_pass http://gate;
            proxy_set_header Host $http_host; proxy_set_header Authorization "Bearer {token}"; }}"""
        stack.enter_context(nginx(signed_port, upstreams, certificate, signs_on))
        front, trust = copy(first), ssl.create_default_context(cadata=certificate)
        front.url, front.both, front.signed_on = (
            url,
            both,
            url.replace(f":{port}", f":{signed_port}"),
        )
        front.http = httpx.Client(base_url=url, verify=trust, timeout=60, trust_env=False)
        stack.enter_context(front.http)
        browser.execute_cdp_cmd("Security.setIgnoreCertificateErrors", {"ignore": True})
        yield front
        assert problems(ledger) == ""


def test_links_and_the_cookie_keep_to_the_prefix(gate, page, name="linked"):  # noqa: F811
    for version in (1, 2):
        gate.approve(gate.submit(name, version, 30 - version))
    number = gate.submit(name, 3, 20).json()["ledger"]["id"]
    for path in ("/", "/waiting", "/records", f"/records/{number}", f"/model?name={name}"):
        page.get(gate.url + path)
        links = page.execute_script(LINKS)
        assert len(links) > 5 and all(each.startswith(f"{gate.url}/") for each in links)
    assert gate.both[0].get("/ml/gate").status_code == 200
    (cookie,) = page.get_cookies()
    assert (cookie["path"], cookie["secure"], cookie["httpOnly"]) == ("/ml/gate", True, True)
    assert gate.tokens["approver"] not in cookie["value"]
    for each in gate.both:
        assert any(
            e.get("method") == "GET" and e.get("actor") == "release-manager" for e in each.events
        )
    press(page, "Sign out")
    page.get(f"{gate.url}/records/{number}")
    page.find_element(By.NAME, "token").send_keys(gate.tokens["reader"])
    press(page, "Sign in")
    assert page.current_url == f"{gate.url}/records/{number}"
    press(page, "Sign out")


def test_a_person_behind_a_sign_in_proxy_promotes(gate, browser, name="signed-on"):  # noqa: F811
    gate.submit(name, 1, 20)
    browser.get(f"{gate.signed_on}/waiting")
    assert "release-lead, approver" in said(browser)
    press(browser, f"Promote {name} 1")
    assert browser.current_url.startswith(f"{gate.signed_on}/records/")
    assert gate.history(name)["champion"]["approved_by"] == "release-lead"
