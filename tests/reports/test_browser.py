"""The HTML report in Chromium and Firefox."""

import base64
import os
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from selenium import webdriver

from gatekeeper.report.formats import render
from tests.reports.cases import illustrated, scored, selected
from tests.selection.builders import on_folds

HOSTILE = "</title></svg><script>document.title='ran'</script><img src=x>"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)
LONG = "customers who renewed a yearly enterprise contract through a reseller in region "
NAMES = [
    f"{LONG}north",
    f"{LONG}south",
    "東京都千代田区の法人顧客" * 3,
    "العملاء في القاهرة",
    "W" * 90,
]
# Lists text that leaves its picture or the page, lies on other text, or is a number on two lines.
FAULTS = r"""
const faults = [], boxes = [], range = document.createRange();
const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
while (walker.nextNode()) {
  const node = walker.currentNode, owner = node.parentElement, text = node.data.trim();
  if (!text || !owner.checkVisibility()) continue;
  range.selectNodeContents(node);
  const svg = owner.closest("svg"), holder = svg || owner.closest(".scroll") || document.body;
  const frame = holder.getBoundingClientRect(), rects = [...range.getClientRects()];
  if (/^[-+]?[\d.,]+(e[-+]\d+)?%?$/.test(text) && new Set(rects.map(r => r.top)).size > 1)
    faults.push(`broken: ${text}`);
  for (const box of svg ? [range.getBoundingClientRect()] : rects) {
    const slack = svg ? 3 : 5;  // a halo, or a space that hangs at the end of a line
    if (box.left < frame.left - slack || box.right > frame.right + slack
        || box.top < frame.top - slack || box.bottom > frame.bottom + slack)
      faults.push(`clipped: ${text}`);
    boxes.push({box, node, text});
  }
}
boxes.sort((a, b) => a.box.top - b.box.top);
boxes.forEach((a, at) => {
  for (const b of boxes.slice(at + 1, at + 60)) {
    const across = Math.min(a.box.right, b.box.right) - Math.max(a.box.left, b.box.left);
    const down = Math.min(a.box.bottom, b.box.bottom) - b.box.top;
    if (a.node != b.node && across > 2 && down > 0.35 * Math.min(a.box.height, b.box.height))
      faults.push(`overlap: ${a.text} / ${b.text}`);
  }
});
return faults;
"""
# The least difference in brightness, out of 255, between the page and the text of its charts.
CONTRAST = r"""
const brightness = colour => colour.match(/\d+/g).slice(0, 3).reduce((a, b) => a + b / 3, 0);
const paper = brightness(getComputedStyle(document.body).backgroundColor);
return [paper, Math.min(...[...document.querySelectorAll("svg text")]
  .map(each => Math.abs(brightness(getComputedStyle(each).fill) - paper)))];
"""
STRAYS = """
return [...document.querySelectorAll("svg text, svg circle, svg .series path")].filter(each => {
  const own = each.getBoundingClientRect(), frame = each.closest("svg").getBoundingClientRect();
  return own.left < frame.left - 3 || own.right > frame.right + 3
    || own.top < frame.top - 3 || own.bottom > frame.bottom + 3;
}).map(each => each.outerHTML)
"""
UNPAINTED = """
return [...document.querySelectorAll("svg .series path")]
  .filter(each => getComputedStyle(each).stroke == "none").length
"""


pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def firefox():
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not (program and (driver := shutil.which("geckodriver"))):
        pytest.skip("firefox and geckodriver are not both on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("layout.css.prefers-color-scheme.content-override", 0)  # dark
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as opened:
        yield opened


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("chromium and chromedriver are not both on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*FLAGS.split(), *["--no-sandbox"] * as_root]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def checked(folder):
    """A blocked verdict with every picture that a binary task has."""
    rng = np.random.default_rng(0)
    tables = {
        split: scored(
            900,
            skill,
            seed,
            x=rng.normal(seed, size=900),
            amount=rng.lognormal(5 + seed, 2, 900),
            day=np.datetime64("2024-01-01") + rng.integers(0, 300 + 200 * seed, 900),
            segment=rng.choice(NAMES, 900),
            region=rng.choice(["north", "south", HOSTILE], 900, p=shares),
        )
        for split, skill, seed, shares in (("dev", 2.6, 0, None), ("test", 2, 1, [0.6, 0.2, 0.2]))
    }
    (folder / "serve.py").write_text("def load():\n    return lambda X: X[:, 0]\n")
    steps = np.arange(30)
    history = {"step": steps, "dev_loss": (steps - 18) ** 2 / 400, "train_loss": 0.8**steps}
    candidate = {
        "name": HOSTILE,
        "predictions": tables,
        "history": pl.DataFrame(history),
        "model": {"python": f"{folder / 'serve.py'}:load", "features": ["score"]},
    }
    policy = {
        "task": "binary",
        "optimize": {"metric": "f1"},
        "satisfice": [
            {"metric": "recall", "min": 0.8, "per": "region"},
            {"metric": "precision", "min": 0.5, "per": "segment"},
            {"metric": "latency_p50", "max": "1s"},
        ],
        "probes": {"runs": 50},
        "distribution": [{"check": "drift", "between": ["dev", "test"]}],
        "generalization": {"metric": "f1", "splits": ["dev", "test"], "max_drop": 0.02},
        "learning_curve": {"metric": "loss", "max_drop": 0.1},
    }
    titles = ["optimize f1", "Confusion matrix", "ROC on", "Precision and recall", "KS chart"]
    titles += ["Calibration", "recall_per_region", "x, in", "region, in", "f1 from dev to test"]
    titles += ["loss during training", "Latency on"]
    return illustrated(candidate, policy, scored(900, 1.8, 2)), titles


def ranked(folder):
    rng = np.random.default_rng(0)
    rivals = [
        on_folds(
            f"{LONG * (at % 2)}setting {at}" if at else HOSTILE,
            rng.normal(0.8 - at / 400, 0.02, 10),
            params={
                "C": 10.0 ** (at % 5 - 2),
                "kernel": ["rbf", "linear"][at % 2],
                "depth": at,
                NAMES[2]: NAMES[at % 2],
            },
        )
        for at in range(50)
    ]
    goal = {"metric": "accuracy", "split": "folds"}
    selection = selected(rivals, {"optimize": goal, "satisfice": [goal | {"min": 0.7}]})
    return selection, [
        "Which parameter mattered",
        "accuracy by depth",
        "Critical difference",
        "The leader's lead",
    ]


def classified(_):
    """Twenty-five classes, of which one got much worse."""
    rng, names = np.random.default_rng(0), np.array([*NAMES, *(f"class {n}" for n in range(20))])
    label = np.arange(25_000) % 25

    def predict(right):
        guess = np.where(rng.random(len(label)) < right, label, rng.integers(0, 25, len(label)))
        return pl.DataFrame(
            {"id": range(25_000), "label": names[label], "prediction": names[guess]}
        )

    policy = {"task": "multiclass", "optimize": {"metric": "accuracy"}}
    verdict = illustrated(predict(np.where(label == 2, 0.4, 0.85)), policy, predict(0.8))
    return verdict, ["Each class's change in recall", "Confusion matrix"]


@pytest.fixture(scope="module", params=[checked, ranked, classified])
def report(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param.__name__)
    verdict, titles = request.param(folder)
    assert verdict.errors == []
    (page := folder / "report.html").write_text(render(verdict, "html"), encoding="utf-8")
    return page, verdict, titles


def assert_printed_whole(browser, page):
    """Each decimal number in a table is in the PDF in one piece, and so is the sign-off."""
    cells = browser.execute_script(
        "return [...document.querySelectorAll('td')].map(each => each.textContent)"
    )
    (printed := page.with_name(f"{browser.name}.pdf")).write_bytes(
        base64.b64decode(browser.print_page())
    )
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH")
    text = subprocess.check_output(["pdftotext", "-raw", printed, "-"], text=True)
    numbers = {cell for cell in cells if re.fullmatch(r"\d+\.\d+", cell)}
    assert numbers
    assert numbers <= set(re.findall(r"\d+\.\d+", text))
    assert "This signs the verdict" in text


def test_the_page_in_chromium(browser, report):
    page, verdict, titles = report
    browser.get(page.as_uri())
    run, send = browser.execute_script, browser.execute_cdp_cmd
    assert browser.title.startswith(verdict.verdict.upper())
    assert NAMES[2] in run("return document.body.innerText")
    assert run("return document.querySelectorAll('script, img, link, a, iframe').length") == 0
    shown = run("return [...document.querySelectorAll('figure h3')].map(each => each.innerText)")
    assert [title for title in titles if not any(title in each for each in shown)] == []
    views = [("screen", 1280, "light"), ("screen", 1280, "dark"), ("screen", 390, "light")]
    for media, width, scheme in [*views, ("print", 690, "dark")]:
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        send("Emulation.setEmulatedMedia", {"media": media, "features": features})
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        send("Emulation.setDeviceMetricsOverride", size)
        assert run("return document.documentElement.scrollWidth") <= width
        assert run(FAULTS) == [], (media, width)
        assert run(STRAYS) == []
        assert run(UNPAINTED) == 0
        paper, contrast = run(CONTRAST)
        assert (paper < 128, contrast > 120) == ((media, scheme) == ("screen", "dark"), True)
    assert run("return performance.getEntriesByType('resource').length") == 0
    assert browser.get_log("browser") == []
    assert_printed_whole(browser, page)


def test_the_page_in_firefox(firefox, report):
    page, _, _ = report
    firefox.get(page.as_uri())
    for width in (1280, 390):
        size = {"width": width, "height": 800}
        firefox.browsing_context.set_viewport(context=firefox.current_window_handle, viewport=size)
        assert firefox.execute_script("return innerWidth") == width
        assert firefox.execute_script(FAULTS) == [], width
    paper, contrast = firefox.execute_script(CONTRAST)
    assert paper < 128 < contrast
    assert_printed_whole(firefox, page)
