"""An approver acts in a Chromium tab that was opened before someone else acted."""

import pytest
from selenium.webdriver.common.by import By

from gatekeeper.ledger.provenance import Provenance
from tests.ledger.builders import opened
from tests.reports.test_browser import browser  # noqa: F401
from tests.server.harness import until
from tests.server.test_pages_in_browser import look, said

pytestmark = pytest.mark.services


@pytest.fixture
def page(gate, browser):  # noqa: F811
    browser.get(f"{gate.url}/sign-in")
    if fields := browser.find_elements(By.NAME, "token"):
        fields[0].send_keys(gate.tokens["approver"])
        press(browser, "Sign in")
    return browser


def press(page, label, reason=None):
    """Press the button with this accessible name, and wait for the next page."""
    buttons = page.find_elements(By.TAG_NAME, "button")
    button = next(each for each in buttons if each.accessible_name == label)
    if reason:
        button.find_element(By.XPATH, "../input[@name='reason']").send_keys(reason)
    page.execute_script("window.old = true")
    button.click()
    until(lambda: page.execute_script("return !window.old && document.readyState == 'complete'"))


def champion(gate, name):
    return gate.history(name)["champion"]["version"]


def roll_back(gate, name):
    gate.post("/v1/rollbacks", "second approver", json={"name": name, "reason": "It was slow."})


def promote(gate, name, version):
    gate.approve(gate.submit(name, version, 40 - version), "second approver")


def test_an_old_tab_does_not_undo_a_rollback(gate, page, name="fraud-eu"):
    promote(gate, name, 1)
    second = gate.submit(name, 2, 38)
    page.get(f"{gate.url}/waiting")
    gate.approve(second, "second approver")
    roll_back(gate, name)
    press(page, f"Promote {name} 2")
    assert champion(gate, name) == "1" and "It was slow." in said(page)
    assert page.find_elements(By.NAME, "override")
    look(page, "refused-rollback")
    gate.submit(name, 2, 38)
    page.get(f"{gate.url}/waiting")
    assert "Rolled back by risk-team" in said(page)
    look(page, "waiting-held")
    press(page, f"Override and promote {name} 2", "The cache was at fault.")
    assert champion(gate, name) == "2" and "The cache was at fault." in said(page)


def test_a_rollback_leaves_nothing_to_go_back_to(gate, page, name="fraud-us"):
    for version in (1, 2):
        promote(gate, name, version)
    roll_back(gate, name)
    page.get(f"{gate.url}/model?name={name}")
    assert not page.find_elements(By.NAME, "to") and "no earlier champion" in said(page)


@pytest.mark.parametrize("name", ["rollback-form", "promote-form"])
def test_a_stale_form_does_not_replace_an_unseen_champion(gate, page, name):
    for version in (1, 2):
        promote(gate, name, version)
    gate.submit(name, 4, 36)
    rolls_back = name == "rollback-form"
    page.get(f"{gate.url}/model?name={name}" if rolls_back else f"{gate.url}/waiting")
    promote(gate, name, 3)
    press(page, "Roll back" if rolls_back else f"Promote {name} 4", rolls_back and "Too slow.")
    assert champion(gate, name) == "3" and "risk-team" in said(page)


def test_other_candidates_stay_and_can_be_rejected(gate, page, name="pricing"):
    for version in (2, 3):
        gate.submit(name, version, 40 - version)
    promote(gate, name, 1)
    page.get(f"{gate.url}/waiting")
    assert name in said(page) and "Needs to be judged again" in said(page)
    look(page, "waiting-stale")
    press(page, f"Reject {name} 2", "No model card.")
    page.get(f"{gate.url}/waiting")
    assert f"{name} 2" not in said(page)
    press(page, f"Judge again and promote {name} 3")
    assert champion(gate, name) == "3"
    page.get(f"{gate.url}/model?name={name}")
    look(page, "model-history")


def test_a_record_shows_the_software_that_judged_it(gate, page, name="aged"):
    number = gate.submit(name, 1, 20).json()["ledger"]["id"]
    with opened(gate.ledger).writing(Provenance("ci")) as writer:
        body = writer.linked(number).body
        content = {key: body[key] for key in ("verdict", "version", "policy_name")}
        older = writer.append("verdict", name, content | {"software": {"numpy": "1.0.3"}})
        unknown = writer.append("verdict", name, content)
    for record, shown in ((older, "1.0.3"), (unknown, "not recorded")):
        page.get(f"{gate.url}/records/{record.id}")
        assert shown in said(page) and "polars" not in said(page)
    assert "polars" in body["software"]
