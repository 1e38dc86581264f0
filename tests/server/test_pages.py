"""The web pages, over HTTP."""

import html
import json
import re

import httpx
import pytest

import gatekeeper
from gatekeeper.ledger import submissions, tokens
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.ledger.store import LARGEST_ID
from gatekeeper.server.pages import listings
from gatekeeper.server.pages.listings import PAGE
from gatekeeper.server.pages.visitors import COOKIE
from tests.ledger.builders import opened, table

PAGES = ("/", "/model?name=any", "/waiting", "/records", "/records/1", "/sign-in")
FORMS = ("/sign-out", "/records/1/promote", "/rollback")


def get(gate, path, role="reader"):
    return gate.http.get(path, headers=gate.headers(role))


def proof(gate, role):
    return re.search('name="csrf" value="(\\w+)"', get(gate, "/", role).text)[1]


def press(gate, path, role="approver", headers=(), **fields):
    data = {"csrf": proof(gate, role), "expects": 0} | fields
    return gate.http.post(path, headers=gate.headers(role) | dict(headers), data=data)


def number(response):
    return response.json()["ledger"]["id"]


def champion(gate, name):
    found = gate.history(name)["champion"]
    return found and found["version"]


def visit(gate, method, path, **more):
    """With no cookie left over from another request."""
    return httpx.request(method, gate.url + path, trust_env=False, **more)


@pytest.mark.parametrize("role", [None, "revoked", "gk_unknown"])
def test_without_a_good_token_there_is_only_the_form(gate, name, role):
    gate.submit(name, "1", 20)
    answers = [get(gate, path, role) for path in PAGES]
    answers += [gate.post(path, role) for path in FORMS]
    for answer in answers:
        assert answer.status_code == 401 and 'name="token"' in answer.text
        assert name not in answer.text and "Audit trail" not in answer.text


@pytest.mark.parametrize("role", ["reader", "submitter", "approver"])
def test_every_role_reads_and_only_an_approver_acts(gate, name, role):
    first = gate.approve(gate.submit(name, "1", 30)).json()["ledger"]["promotion"]
    second = gate.approve(gate.submit(name, "2", 20)).json()["ledger"]["promotion"]
    waiting = number(gate.submit(name, "3", 10, role="second approver"))
    paths = ("/", f"/model?name={name}", "/waiting", "/records", f"/records/{waiting}")
    pages = [get(gate, path, role) for path in paths]
    for page in pages:
        assert page.status_code == 200 and html.escape(name) in page.text
        assert "default-src 'none'" in page.headers["content-security-policy"]
    acts = role == "approver"
    assert ("/rollback" in pages[1].text) == acts
    assert [f"/{waiting}/promote" in pages[at].text for at in (2, 4)] == [acts, acts]
    promoted = press(gate, f"/records/{waiting}/promote", role, expects=second)
    assert (promoted.status_code, champion(gate, name)) == ((303, "3") if acts else (403, "2"))
    third = gate.history(name)["champion"]["id"]
    back = press(gate, "/rollback", role, expects=third, to=first, reason="It was slow.")
    assert (back.status_code, champion(gate, name)) == ((303, "1") if acts else (403, "2"))


def test_an_approver_cannot_promote_their_own(gate, name):
    own = number(gate.submit(name, "1", 20, role="approver"))
    assert f"/{own}/promote" not in get(gate, "/waiting", "approver").text
    assert f"/{own}/promote" in get(gate, "/waiting", "second approver").text
    refused = press(gate, f"/records/{own}/promote")
    assert refused.status_code == 403 and "own submission" in refused.text


def test_a_second_click_does_nothing_more(gate, name):
    path = f"/records/{number(gate.submit(name, '1', 20))}/promote"
    assert len({press(gate, path, key="one").headers["location"] for _ in range(2)}) == 1
    assert len(gate.history(name)["records"]) == 3


def test_a_forged_form_is_refused(gate, name):
    path = f"/records/{number(gate.submit(name, '1', 20))}/promote"
    for each in (path, "/rollback", "/sign-out"):
        for forged in ("", "é", proof(gate, "reader")):
            assert press(gate, each, csrf=forged).status_code == 403
    token = {"token": gate.tokens["reader"]}
    for headers in ({"Sec-Fetch-Site": "same-site"}, {"Origin": "null"}, {"Origin": "http://["}):
        assert press(gate, path, headers=headers).status_code == 403
        assert visit(gate, "POST", "/sign-in", data=token, headers=headers).status_code == 403
    assert champion(gate, name) is None


def test_a_session_ends_when_its_token_is_revoked(gate):
    token = gate.token("visitor", "reader")
    signed = visit(gate, "POST", "/sign-in", data={"token": f" {token}\n", "next": "/waiting"})
    cookie = signed.headers["set-cookie"]
    assert signed.headers["location"] == "/waiting"
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Secure" not in cookie
    headers = {"Cookie": f"{COOKIE}={signed.cookies[COOKIE]}"}
    assert visit(gate, "GET", "/", headers=headers).status_code == 200
    assert visit(gate, "GET", "/v1/models", headers=headers).status_code == 401
    tokens.revoke(opened(gate.ledger), token, Provenance("operator"))
    assert visit(gate, "GET", "/", headers=headers).status_code == 401
    again = visit(gate, "POST", "/sign-in", data={"token": token})
    assert again.status_code == 401 and token not in again.text + gate.log


@pytest.mark.parametrize("then", ["//elsewhere.invalid", "/\\x", "/?token=gk_1", "/\r\nA: b"])
def test_signing_in_leads_only_to_our_pages(gate, then):
    form, tls = {"token": gate.tokens["reader"], "next": then}, {"X-Forwarded-Proto": "https"}
    signed = visit(gate, "POST", "/sign-in", data=form, headers=tls)
    assert signed.headers["location"] == "/" and "Secure" in signed.headers["set-cookie"]


@pytest.mark.parametrize(
    "odd", ["team/a?b#c&d", "<script>x</script>", "long" * 5000, "a\0\u202eb"], ids=range(4)
)
def test_any_name_has_a_page_and_stays_text(gate, odd):
    record = number(gate.submit(odd, odd, 20))
    report = get(gate, f"/records/{record}")
    link = html.unescape(re.search('href="(/model\\?.*?)"', report.text)[1])
    model = get(gate, link)
    assert f'href="/records/{record}"' in model.text
    for page in (report, model, get(gate, "/"), get(gate, "/waiting"), get(gate, "/records")):
        assert page.status_code == 200
        assert not re.search("<script|\0|\u202e|(long){1000}", page.text)


def test_bad_input_gets_a_page_and_no_crash(gate, name):
    huge = "9" * 30
    paths = ("/model", "/model?record=1", f"/model?record={huge}", f"/records/{huge}", "/records/x")
    answers = [get(gate, path) for path in (*paths, "/records?before=-1", "/model?name=%00%ff")]
    answers += [press(gate, "/rollback", to=to, reason="x") for to in ("", "1", huge, "²")]
    promotion = gate.approve(gate.submit(name, "1", 20)).json()["ledger"]["promotion"]
    answers += [press(gate, "/rollback", to=promotion, reason=why) for why in (" ", "the same")]
    answers += [press(gate, f"/records/{each}/promote") for each in (1, huge)]
    for answer in answers:
        assert 400 <= answer.status_code < 500 and 'role="alert"' in answer.text


def test_a_verdict_recorded_without_the_server_shows_no_figure(gate, name):
    policy = {"task": "binary", "satisfice": [{"metric": "accuracy", "min": 0.5}]}
    local = gatekeeper.check({"name": name, "predictions": table(87)}, policy, ledger=gate.ledger)
    assert local.rules[0].value == 0.565
    for path in (f"/records/{local.ledger.id}", f"/model?name={name}", "/records", "/"):
        page = get(gate, path)
        assert page.status_code == 200 and not re.search(r"0\.565|56\.5%", page.text)


def test_the_champions_metric_is_charted_first(gate, name):
    gate.approve(gate.submit(name, "1", 20))
    with opened(gate.ledger).writing(Provenance("ci")) as writer:
        (latest,) = writer.history(name, 1, kind="verdict")
        verdict = latest["verdict"]
        other = verdict | {"rules": [verdict["rules"][0] | {"metric": "f1"}]}
        content = {"verdict": other, "version": "2", "policy_name": "other"}
        writer.append("verdict", name, content)
    text = get(gate, f"/model?name={name}").text
    assert text.index("accuracy on test, by version") < text.index("f1 on test, by version")


def test_paging_reaches_every_record_once(gate, name):
    verdict = json.loads(gatekeeper.Verdict(verdict="error").model_dump_json())
    with opened(gate.ledger).writing(Provenance("ci")) as writer:
        content = {"verdict": verdict, "version": None}
        made = [writer.append("verdict", name, content).id for _ in range(PAGE + 3)]
    for path, wanted in ((f"/model?name={name}", made), ("/records", range(1, made[-1] + 1))):
        seen = []
        while path:
            text = get(gate, path).text
            seen += map(int, re.findall('aria-label="Record (\\d+)"', text))
            older = re.search('rel="next" href="(.*?)"', text)
            path = older and html.unescape(older[1])
        assert seen == list(reversed(wanted))


def test_the_waiting_list_is_paged_without_a_gap(gate, name, monkeypatch):
    for version in range(5):
        gate.submit(f"{name} {version % 3}", str(version), 20)
    gate.approve(gate.submit(f"{name} 2", "last", 10))
    monkeypatch.setattr(listings, "PAGE", 2)
    with opened(gate.ledger).reading() as reader:
        seen, found = [], listings.Listing([], LARGEST_ID)
        while found.older:
            found = listings.waiting(reader, listings.Search(before=found.older))
            assert len(found.records) <= 2
            seen += [record.id for record in found.records]
        assert seen == [each.id for each in submissions.waiting(reader, 10_000)]
        assert len(seen) >= 4
