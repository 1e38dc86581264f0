"""Finding things in the web pages, and what they say became of a record."""

import html
import re
import shlex
import subprocess
import sys

import polars as pl
import pytest

import gatekeeper
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.ledger.store import LedgerReader
from gatekeeper.report.ledger import waiting_text
from gatekeeper.server.pages import listings
from gatekeeper.server.pages.visitors import COOKIE
from tests.ledger.builders import opened, table
from tests.live.test_canary import policy, traffic
from tests.server.harness import POLICIES, Gate, predictions
from tests.server.test_pages import get, number, visit


def words(response):
    assert response.headers["content-type"].startswith("text/html")
    body = response.text.partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", body)).split())


def listed(gate, path):
    """The names in a list, through all of its pages."""
    names = []
    while path:
        text = get(gate, path).text
        names += re.findall('href="/model[^"]*"><bdi>(.*?)</bdi>', text)
        following = re.search('rel="next" href="(.*?)"', text)
        path = following and html.unescape(following[1])
    return names


def became(gate, record, role="reader"):
    text = get(gate, f"/records/{record}", role).text
    part = "".join(re.findall("What became of it(.*?)</article>", text, re.DOTALL))
    return re.findall(">([A-Z][^<]*)</[ab]>", part)


def test_a_first_model_and_then_other_test_data(tmp_path):
    fresh = POLICIES["floor"].replace("test.csv", "fresh.csv")
    fresh = fresh.replace(
        "}]",
        "}, {id: wish, metric: accuracy, min: 0.99, severity: warn},"
        " {id: spared, metric: accuracy, min: 0.94, evidence: unrefuted}]",
    )
    gate = Gate(tmp_path, policies=POLICIES | {"renewed": fresh})
    table(0).drop("prediction").with_columns(label=table(4)["prediction"]).write_csv(
        gate.policies / "fresh.csv"
    )
    (tmp_path / "test.csv").write_bytes(predictions(20))
    (tmp_path / "candidate.json").write_text('{"name": "m", "predictions": "test.csv"}')
    with gate.started():
        command = re.search("<code>(gatekeeper check [^<]* prod)</code>", get(gate, "/").text)[1]
        command = [sys.executable, "-m", *shlex.split(html.unescape(command))]
        done = subprocess.run(
            command, cwd=tmp_path, env=gate.env("submitter"), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        path = re.search(f"{gate.url}(/records/\\d+)", done.stdout)[1]
        assert "awaits approval" in words(get(gate, path))

        gate.submit("m", "2", 30)
        assert 'role="note"' not in get(gate, "/waiting").text
        gate.submit("m", "3", 10, policy="renewed")
        page = get(gate, "/waiting")
        third, second, first = re.findall("on test data (\\w{8})", words(page))
        assert 'role="note"' in page.text and third != second == first
        assert 'role="note"' not in get(gate, "/waiting?policy=renewed").text
        assert listed(gate, "/waiting?policy=renewed") == ["m"]
        assert first not in get(gate, "/waiting", "submitter").text

        # Whoever may approve it sees what it missed, and a submitter learns nothing of that.
        assert words(page).count("a warning from wish") == 1
        assert "wish" not in get(gate, "/waiting", "submitter").text
        assert "wish" not in gate.get("/v1/waiting", "submitter").text
        queue = gate.get("/v1/waiting", "approver").json()
        assert [each["warnings"] for each in queue["records"]] == [["wish"], [], []]
        assert "warning from wish" in waiting_text(queue)
        assert "Note on spared" in words(get(gate, f"/records/{queue['records'][0]['id']}"))
        assert re.search(r"with 95% to 9[\d.]+% intervals", get(gate, "/model?name=m").text)


def test_lists_are_searched_filtered_and_sorted(gate):
    b, a, c = names = ["Søk b", "søk a", "søk c"]
    answers = [gate.submit(each, "1", 20) for each in names]
    assert listed(gate, "/waiting?q=SØK") == [c, a, b]
    assert listed(gate, "/waiting?q=søk&sort=oldest") == names
    assert listed(gate, "/waiting?q=søk&sort=name") == [a, b, c]
    gate.approve(answers[0])
    assert listed(gate, "/?q=søk") == [b, c, a]
    assert listed(gate, "/?q=søk&champion=yes") == [b]
    assert listed(gate, "/?q=søk&champion=no&sort=name") == [a, c]
    assert listed(gate, "/records?q=søk&sort=oldest") == [b, a, c, b, b]
    assert listed(gate, "/records?q=søk&kind=promotion") == [b]
    assert get(gate, f"/model?name={b}&kind=verdict").text.count('aria-label="Record') == 2
    for path in ("/", "/waiting", "/records"):
        page = get(gate, f'{path}?q="><script>%25')
        assert "Nothing matches" in page.text and "<script" not in page.text


def test_a_search_keeps_its_order_over_pages_and_reads_few_records(gate, monkeypatch):
    names = [f"many {at * 7 % 130:03}" for at in range(130)]
    content = {"verdict": gatekeeper.Verdict(verdict="error").model_dump(mode="json")}
    with opened(gate.ledger).writing(Provenance("ci")) as writer:
        for each in names:
            writer.append("verdict", each, content | {"version": None})
    assert listed(gate, "/?q=many&sort=name") == sorted(names)
    assert listed(gate, "/records?q=many&sort=oldest") == names
    with opened(gate.ledger).reading() as reader:
        reader.list_names()  # a process reads each name once
        read, latest = [], LedgerReader._latest
        monkeypatch.setattr(
            reader, "_latest", lambda *args: read.append(1) or latest(reader, *args)
        )
        listings.models(reader, listings.Search(q="many", sort="name"))
    assert len(read) == listings.PAGE + 1


@pytest.mark.parametrize("role", ["reader", "submitter"])
def test_a_record_says_what_became_of_it(gate, name, role):
    first = gate.submit(name, "1", 60, policy="prod", baseline="trivial")
    assert became(gate, number(first), role) == []
    promotion = gate.approve(first).json()["ledger"]["promotion"]
    assert became(gate, number(first), role) == ["Promoted", "It is the champion now."]
    second, beaten, unwanted = (gate.submit(name, n, n, policy="prod") for n in (10, 20, 30))
    gate.approve(second)
    gate.approve(beaten)
    gate.post(f"/v1/submissions/{number(unwanted)}/rejection", "approver", json={"reason": "No."})
    assert became(gate, promotion, role) == ["Replaced"]
    gate.post("/v1/rollbacks", "approver", json={"name": name, "reason": "It was slow."})
    assert became(gate, promotion, role) == ["Replaced", "Restored", "It is the champion now."]
    assert became(gate, number(second), role) == ["Promoted", "Rolled back"]
    assert became(gate, number(beaten), role) == ["Not promoted"]
    assert became(gate, number(unwanted), role) == ["Rejected"]
    assert "Later: Rolled back" in words(get(gate, f"/model?name={name}", role))


@pytest.mark.parametrize(("accuracy", "decision"), [(0.9, "pass"), (0.6, "fail")])
def test_a_canary_shows_on_every_page(gate, name, accuracy, decision):
    offline = {"task": "binary", "optimize": {"metric": "accuracy"}, "stage": "canary"}
    model = {"name": name, "version": "1", "predictions": table(20)}
    promotion = gatekeeper.promote(model, offline, "trivial", ledger=gate.ledger).ledger.promotion
    live = gatekeeper.canary(
        traffic(4000, accuracy), policy(stage="canary"), ledger=gate.ledger, name=name
    )
    for role in ("reader", "submitter"):
        assert became(gate, promotion, role)[0] == f"Canary: {decision}"
        assert f"canary: {decision}" in words(get(gate, "/", role))
        for path in (f"/records/{live.ledger.id}", f"/model?name={name}", "/records"):
            said = words(get(gate, path, role))
            assert f"{decision} on live rows of promotion {promotion}" in said and "{'" not in said
        page = get(gate, f"/records/{live.ledger.id}", role)
        has_figures = f"{live.rules[0].value:.4g}" in words(page), "<svg" in page.text
        assert has_figures == (role == "reader",) * 2


def test_a_canary_s_small_slices_and_classes_are_not_shown(gate, name):
    rare = pl.col("id") < 8
    rows = traffic(4000, 0.5).with_columns(
        *(pl.when(rare).then(7).otherwise(each).alias(each) for each in ("label", "prediction")),
        part=pl.when(rare).then(pl.lit("tiny")).otherwise(pl.lit("usual")),
    )
    rules = [{"metric": "precision", "min": 0.9, "per": each} for each in ("class", "part")]
    rules[1]["metric"] = "accuracy"
    live = gatekeeper.canary(rows, policy(*rules, task="multiclass"), ledger=gate.ledger, name=name)
    shown = gate.get(f"/v1/records/{live.ledger.id}", "reader").json()["verdict"]["rules"]
    assert [len(rule.details) for rule in live.rules] == [3, 2]
    assert [len(rule["details"]) for rule in shown] == [2, 1]


@pytest.mark.parametrize("role", [None, "reader"])
def test_a_browser_never_gets_an_error_as_json(gate, role):
    headers = gate.headers(role) | {"Accept": "text/html,*/*;q=0.8"}
    paths = ["/nowhere", "/waiting/", "/records/1/promote", "/rollback", "/sign-out", "/?sort=x"]
    for path in (*paths, "/v1/records/0", "/v1/history", "/v1/submissions"):
        answer = gate.http.get(path, headers=headers)
        assert 400 <= answer.status_code < 500 and "Gatekeeper" in words(answer)
    assert gate.get("/v1/records/0", role).json()["errors"]


@pytest.mark.parametrize("action", ["promote", "reject", "rollback"])
def test_a_form_sent_after_the_sign_in_ended_says_so(gate, name, action):
    promotion = gate.approve(gate.submit(name, "1", 30)).json()["ledger"]["promotion"]
    waiting = number(gate.submit(name, "2", 20))
    path = "/rollback" if action == "rollback" else f"/records/{waiting}/{action}"
    form, ended = {"expects": promotion, "reason": "A long story."}, {"Cookie": f"{COOKIE}=ended"}
    asked = visit(gate, "POST", path, data=form, headers=ended)
    assert asked.status_code == 401
    assert "Nothing was" in words(asked) and "A long story." in words(asked)
    then = html.unescape(re.search('name="next" value="(.*?)"', asked.text)[1])
    signed = visit(gate, "POST", "/sign-in", data={"token": gate.tokens["approver"], "next": then})
    back = words(get(gate, signed.headers["location"], "approver"))
    assert "Nothing was" in back and name in back and len(gate.history(name)["records"]) == 4
    elsewhere = visit(gate, "POST", path, data=form, headers={"Sec-Fetch-Site": "cross-site"})
    assert "A long story." not in elsewhere.text
