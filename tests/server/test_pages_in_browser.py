"""The web pages in Chromium. Set GATEKEEPER_SCREENSHOTS to a folder to keep pictures of them."""

import os
from pathlib import Path

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from tests.reports.test_browser import FAULTS, HOSTILE, UNPAINTED, browser  # noqa: F401
from tests.server.harness import Gate, until

SCREENS = {"desk": (1200, "light"), "phone": (375, "dark")}
# The report's search for misplaced text, without what is off the screen for screen readers.
MISPLACED = f"""
const aside = [...document.querySelectorAll(".skip, .listing thead")]
  .filter(each => each.getBoundingClientRect().right < 0);
aside.forEach(each => each.style.display = "none");
const found = (() => {{{FAULTS}}})();
aside.forEach(each => each.style.display = "");
return found;
"""


@pytest.fixture(scope="module")
def own_gate(tmp_path_factory):
    with Gate(tmp_path_factory.mktemp("pages")).started() as started:
        yield started


def on_screen(page, screen):
    width, scheme = SCREENS[screen]
    size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    return size


def look(page, title):
    """On each screen, the page is painted, fits, and broke none of its own security policy."""
    for screen in SCREENS:
        size = on_screen(page, screen)
        root = "document.documentElement"
        assert page.execute_script(f"return {root}.scrollWidth <= {root}.clientWidth"), title
        paper = page.execute_script("return getComputedStyle(document.body).backgroundColor")
        assert (paper == "rgb(255, 255, 255)") == (screen == "desk")
        assert (page.execute_script(MISPLACED), page.execute_script(UNPAINTED)) == ([], 0)
        if folder := os.environ.get("GATEKEEPER_SCREENSHOTS"):
            height = min(page.execute_script(f"return {root}.scrollHeight"), 1500)
            page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size | {"height": height})
            page.save_screenshot(Path(folder) / f"{title}-{screen}.png")
    assert not page.find_elements(By.CSS_SELECTOR, "script, img")
    assert [each for each in page.get_log("browser") if each["source"] == "security"] == []


def said(page):
    return page.execute_script("return document.body.innerText")


def keys(page, *typed, then):
    ActionChains(page).send_keys(*typed).perform()
    until(lambda: then in said(page))


def tab_to(page, name):
    for _ in range(60):
        ActionChains(page).send_keys(Keys.TAB).perform()
        if page.switch_to.active_element.accessible_name == name:
            return
    pytest.fail(f"the keyboard does not reach {name}")


def test_an_approver_works_by_keyboard_alone(own_gate, browser):  # noqa: F811
    gate, page = own_gate, browser
    page.get(f"{gate.url}/waiting")
    look(page, "sign-in")
    keys(page, gate.tokens["approver"], Keys.ENTER, then="Nothing awaits approval")
    assert page.execute_script("return document.cookie") == "" and "gk_" not in page.current_url
    page.get(gate.url)
    assert "No model has been submitted" in said(page)
    look(page, "empty")

    name = "risk/churn"
    gate.approve(gate.submit(name, "1", 60, policy="prod", baseline="trivial"))
    for version, wrong in (("2", 70), ("3", 58), ("4", 30)):
        gate.submit(name, version, wrong, policy="prod")
    gate.submit(HOSTILE, "wide" * 100, 20)
    gate.submit("fraud", "2024.1", 12, role="approver")
    page.get(f"{gate.url}/waiting")
    look(page, "waiting")
    tab_to(page, f"Promote {name} 4")
    keys(page, Keys.ENTER, then="submitted by ci")
    look(page, "promotion")

    tab_to(page, name)
    keys(page, Keys.ENTER, then="The champion is version 4")
    chart = page.find_element(By.CSS_SELECTOR, "svg").get_attribute("textContent")
    assert all(each in chart for each in ("4 (champion)", "3 (fail)", "2 (fail)", "1 (pass)"))
    assert page.find_elements(By.CSS_SELECTOR, "svg .champion.bar path")
    look(page, "model")
    tab_to(page, "Reason, for the audit trail")
    keys(page, "Too slow at peak.", Keys.ENTER, then="The champion is version 1")

    for path, title in (("/", "models"), ("/records", "trail"), ("/records/0", "refused")):
        page.get(gate.url + path)
        look(page, title)
    page.get(f"{gate.url}/waiting")
    page.find_elements(By.LINK_TEXT, HOSTILE)[0].click()
    until(lambda: "no champion yet" in said(page))
    look(page, "odd-model")
    page.find_element(By.CSS_SELECTOR, ".listing a").click()
    until(lambda: "awaits approval." in said(page) and "Rules" in said(page))
    look(page, "odd-report")
    tab_to(page, "Sign out")
    keys(page, Keys.ENTER, then="Sign in")
    assert page.get_cookies() == []
