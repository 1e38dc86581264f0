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
from tests.server.test_stale_pages_in_browser import press

pytestmark = pytest.mark.services

LONG = "customer_lifetime_value_gradient_boosted_trees_northern_europe_weekly_retrain"
JAPANESE, ARABIC = "解約予測モデル（法人向け・月次）", "نموذج كشف الاحتيال"  # noqa: RUF001
FAULTS = """
const faults = [], boxes = [], width = document.documentElement.clientWidth;
const rgb = color => color.match(/[\\d.]+/g).map(Number);
const light = color => rgb(color).slice(0, 3).map(part => ((part / 255 + .055) / 1.055) ** 2.4)
  .reduce((sum, part, at) => sum + part * [.2126, .7152, .0722][at], .05);
const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
while (texts.nextNode()) {
  const node = texts.currentNode, owner = node.parentElement, text = node.data.trim();
  // The first two are hidden on purpose, and the report's sections have tests of their own.
  const hidden = width <= 820 ? ".skip, .listing thead" : ".skip";
  if (!text || owner.closest(`${hidden}, section, option, title, style`)) continue;
  const range = document.createRange(), line = [];
  range.selectNodeContents(node);
  for (let each = owner; each; each = each.parentElement) line.push(each);
  for (const box of range.getClientRects()) {
    if (box.left < -1 || box.right > width + 1) faults.push(`off screen: ${text}`);
    for (const each of line.filter(each => getComputedStyle(each).overflowX != "visible")) {
      const frame = each.getBoundingClientRect();
      if (box.left < frame.left - 1 || box.right > frame.right + 1 || box.bottom > frame.bottom + 1)
        faults.push(`clipped: ${text}`);
    }
    for (const other of boxes) {
      const across = Math.min(box.right, other.box.right) - Math.max(box.left, other.box.left);
      const down = Math.min(box.bottom, other.box.bottom) - Math.max(box.top, other.box.top);
      if (other.node != node && across > 2 && down > 5)
        faults.push(`overlapping: ${text}, ${other.node.data}`);
    }
    boxes.push({box, node});
  }
  const ink = light(getComputedStyle(owner)[owner.closest("svg") ? "fill" : "color"]);
  const paper = light(line.map(each => getComputedStyle(each).backgroundColor)
    .find(color => rgb(color)[3] !== 0));
  if (Math.max(ink / paper, paper / ink) < 4.5) faults.push(`faint: ${text}`);
}
return faults;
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
    waiting = gate.submit(ARABIC, "2", 25, gate.token("Фёдорова-Щербакова Александра", "submitter"))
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
        faults += [(title, width, scheme, each) for each in page.execute_script(FAULTS)]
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
        token = gate.token("alexandra.fyodorova-shcherbakova@risk.example.com", "approver")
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
        assert kinds == {"off screen", "clipped", "overlapping", "faint"}
