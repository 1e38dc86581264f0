"""The web pages' text in Chromium: none is cut off, overlaps, leaves the screen or is too faint.

Set GATEKEEPER_SCREENSHOTS to a folder to keep pictures of the pages.
"""

import os
from pathlib import Path

import pytest

import gatekeeper
from tests.ledger.builders import table
from tests.live.test_canary import policy, traffic
from tests.reports.test_browser import browser  # noqa: F401
from tests.server.harness import POLICIES, Gate
from tests.server.test_pages import number
from tests.server.test_pages_in_browser import MISPLACED
from tests.server.test_stale_pages_in_browser import press

pytestmark = pytest.mark.services

LONG = "customer_lifetime_value_gradient_boosted_trees_northern_europe_weekly_retrain"
JAPANESE, ARABIC = "解約予測モデル（法人向け・月次）", "نموذج كشف الاحتيال"  # noqa: RUF001
UNREADABLE = r"""
const rgb = color => color.match(/[\d.]+/g).map(Number);
const light = color => rgb(color).slice(0, 3).map(part => ((part / 255 + .055) / 1.055) ** 2.4)
  .reduce((sum, part, at) => sum + part * [.2126, .7152, .0722][at], .05);
const behind = each => {
  const color = getComputedStyle(each).backgroundColor;
  return rgb(color)[3] === 0 ? behind(each.parentElement) : color;
};
return [...document.querySelectorAll("body *:not(option, title, .matrix *)")]
  .filter(each => each.textContent.trim())
  .flatMap(each => {
    const style = getComputedStyle(each), paper = light(behind(each));
    const ink = light(each.closest("svg") ? style.fill : style.color);
    const cut = style.overflowX != "visible"
      && (each.scrollWidth > each.clientWidth + 1 || each.scrollHeight > each.clientHeight + 1);
    const writes = [...each.childNodes].some(node => node.data?.trim());
    const faint = writes && Math.max(ink / paper, paper / ink) < 4.5;
    return [cut && "cut off", faint && "faint"].filter(Boolean)
      .map(fault => `${fault}: ${each.textContent}`);
  });
"""


def fill(gate):
    """Give the ledger a record of each kind, and return the pages to look at, by title."""
    first = gate.submit(
        LONG, "2026.10.01-nightly+4f9a7c2e1b", 60, policy="prod", baseline="trivial"
    )
    gate.approve(first)
    second = gate.submit(LONG, "2026.11.01-nightly+9d03be77aa", 30, policy="prod")
    gate.approve(second)
    reason = "遅延が大きすぎます。 " + "See https://tickets.example.com/" + "incident" * 9
    gate.post("/v1/rollbacks", "approver", json={"name": LONG, "reason": reason})
    gate.submit(JAPANESE, "第3版", 20)
    gate.submit(JAPANESE, "第4版", 12, policy="renewed")
    waiting = gate.submit(ARABIC, "2", 25, gate.token("Отдел оценки кредитных рисков", "submitter"))
    offline = {"task": "binary", "optimize": {"metric": "accuracy"}, "stage": "canary"}
    model = {"name": "отток клиентов", "version": "7", "predictions": table(20)}
    gatekeeper.promote(model, offline, "trivial", ledger=gate.ledger)
    live = gatekeeper.canary(traffic(4000), policy(stage="canary"), ledger=gate.ledger)
    return {
        "models": "/",
        "waiting": "/waiting",
        "trail": "/records",
        "model": f"/model?name={LONG}",
        "rolled-back": f"/records/{number(second)}",
        "undone": f"/records/{number(waiting)}?undone=promote",
        "canary": f"/records/{live.ledger.id}",
        "lost": "/nowhere",
    }


def find_faults(page, title):
    faults = []
    for width, scheme in ((390, "light"), (390, "dark"), (1280, "light"), (1280, "dark")):
        size = {"width": width, "height": 1300, "deviceScaleFactor": 1, "mobile": False}
        page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        found = page.execute_script(MISPLACED) + page.execute_script(UNREADABLE)
        faults += [(title, width, scheme, each) for each in found]
        if folder := os.environ.get("GATEKEEPER_SCREENSHOTS"):
            page.save_screenshot(Path(folder) / f"{title}-{width}-{scheme}.png")
    return faults


def test_all_text_can_be_read(tmp_path, browser):  # noqa: F811
    renewed = POLICIES["floor"].replace("test.csv", "fresh.csv")
    gate = Gate(tmp_path, policies=POLICIES | {"renewed": renewed})
    table(4).select("id", label="prediction").write_csv(gate.policies / "fresh.csv")
    with gate.started():
        browser.get(gate.url)
        faults = find_faults(browser, "sign-in")
        token = gate.token("model-validation-and-approvals@risk.example.com", "approver")
        browser.find_element("name", "token").send_keys(token)
        press(browser, "Sign in")
        faults += find_faults(browser, "empty")
        for title, path in fill(gate).items():
            browser.get(gate.url + path)
            faults += find_faults(browser, title)
        assert not faults, "\n".join(map(str, faults))

        # The search for faults must be able to find each kind.
        browser.execute_script("""
            const [heading, text] = document.querySelectorAll("h1, article p");
            heading.style.cssText = "width: 20px; overflow: hidden; white-space: nowrap";
            text.style.cssText = "color: #777; background: #888; position: fixed; top: 12px";
            document.querySelector("main a").style.marginLeft = "-2000px";
            document.querySelector("nav b").style.cssText = "position: fixed; top: 12px";
        """)
        kinds = {each[3].partition(":")[0] for each in find_faults(browser, "spoilt")}
        assert kinds == {"clipped", "cut off", "overlap", "faint"}
