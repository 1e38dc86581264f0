"""The HTML report in Chromium."""

import base64
import os
import shutil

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
STRAYS = """
return [...document.querySelectorAll("svg text, svg circle, svg .series path")].filter(each => {
  const own = each.getBoundingClientRect(), frame = each.closest("svg").getBoundingClientRect();
  return own.left < frame.left - 2 || own.right > frame.right + 2
    || own.top < frame.top - 2 || own.bottom > frame.bottom + 2;
}).map(each => each.outerHTML)
"""
UNPAINTED = """
return [...document.querySelectorAll("svg .series path")]
  .filter(each => getComputedStyle(each).stroke == "none").length
"""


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
            f"setting {at}" if at else HOSTILE,
            rng.normal(0.8 - at / 400, 0.02, 10),
            params={"C": 10.0 ** (at % 5 - 2), "kernel": ["rbf", "linear"][at % 2], "depth": at},
        )
        for at in range(50)
    ]
    goal = {"metric": "accuracy", "split": "folds"}
    selection = selected(rivals, {"optimize": goal, "satisfice": [goal | {"min": 0.7}]})
    return selection, ["Parallel coordinates", "Critical difference", "The leader's lead"]


@pytest.mark.parametrize("make", [checked, ranked])
def test_the_page_wide_narrow_and_printed(browser, tmp_path, make):
    verdict, titles = make(tmp_path)
    assert verdict.errors == []
    (page := tmp_path / "report.html").write_text(render(verdict, "html"), encoding="utf-8")
    browser.get(page.as_uri())
    run, send = browser.execute_script, browser.execute_cdp_cmd
    assert browser.title.startswith(verdict.verdict.upper())
    assert HOSTILE in run("return document.body.innerText")
    assert run("return document.querySelectorAll('script, img, link, a, iframe').length") == 0
    shown = run("return [...document.querySelectorAll('figure h3')].map(each => each.innerText)")
    assert [title for title in titles if not any(title in each for each in shown)] == []
    for media, width in (("screen", 1280), ("screen", 375), ("print", 690)):
        send("Emulation.setEmulatedMedia", {"media": media})
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        send("Emulation.setDeviceMetricsOverride", size)
        assert run("return document.documentElement.scrollWidth") <= width
        assert run(STRAYS) == []
        assert run(UNPAINTED) == 0
    assert "Reviewed by" in run("return document.body.innerText")
    assert base64.b64decode(browser.print_page()).startswith(b"%PDF")
    assert run("return performance.getEntriesByType('resource').length") == 0
    assert browser.get_log("browser") == []
