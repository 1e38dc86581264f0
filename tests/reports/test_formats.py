import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from gatekeeper import Verdict
from gatekeeper.cli.judging import deliver
from gatekeeper.cli.reports import Reports
from gatekeeper.report import github
from gatekeeper.report.formats import render
from gatekeeper.results.selection import Selection
from gatekeeper.results.verdict import Detail, Error, Identity, RuleResult, outcome
from tests.helpers import ROOT
from tests.reports.cases import FORMATS, annotations, as_read, from_markdown, selected
from tests.selection.builders import on_folds

CHURN = ROOT / "examples" / "churn"
BLOCKED = ("check", CHURN / "tree.json", "--policy", CHURN / "policy.yaml")
FILES = ("r.json", "r.md", "r.xml", "r.html")
ALL_REPORTS = [word for name in FILES for word in ("--report", name)]


def verdict_of(*rules, **more):
    return Verdict(verdict=outcome(rules), rules=list(rules), **more)


def rule(name, status, **more):
    return RuleResult(id=name, status=status, **{"message": f"why {name}", **more})


def outcomes(text):
    """Each test's name and what marks it, after checking the counts against them."""
    root = ElementTree.fromstring(text)
    tags = ("failure", "error", "skipped")
    found = [
        (case.get("name"), next((each.tag for each in case if each.tag in tags), None))
        for case in root.iter("testcase")
    ]
    for node in (root, root[0]):
        counts = [int(node.get(key)) for key in ("tests", "failures", "errors", "skipped")]
        assert counts == [len(found), *(sum(t == tag for _, t in found) for tag in tags)]
    assert len(dict(found)) == len(found)
    return dict(found)


@pytest.mark.parametrize(
    ("status", "severity", "marked", "level"),
    [
        ("pass", "block", None, None),
        ("fail", "block", "failure", "error"),
        ("inconclusive", "block", "failure", "error"),
        ("waived", "block", "skipped", "notice"),
        ("fail", "warn", None, "warning"),
        ("inconclusive", "warn", None, "warning"),
        ("error", "warn", "error", "error"),
    ],
)
def test_red_is_exactly_what_blocks(status, severity, marked, level):
    errors = [Error(message="why r")] * (status == "error")
    verdict = verdict_of(rule("r", status, severity=severity), errors=errors)
    assert outcomes(render(verdict, "junit")) == {"r": marked}
    said = [a[0] for a in annotations(render(verdict, "github")) if "why r" in a[2]]
    assert said == [level] * bool(level)


def test_names_that_read_alike_stay_separate_tests():
    verdict = verdict_of(rule("a\n", "pass"), rule("a\\n", "fail"))
    assert list(outcomes(render(verdict, "junit")).values()) == [None, "failure"]


@pytest.mark.parametrize("kind", [Verdict, Selection])
@pytest.mark.parametrize("format_name", FORMATS)
def test_an_error_is_a_report_too(kind, format_name):
    verdict = kind(verdict="error", errors=[Error(message="no such key", file="a,b:c", line=3)])
    assert "ERROR" in as_read(verdict, format_name)
    assert "no such key" in as_read(verdict, format_name)
    assert outcomes(render(verdict, "junit")) == {"could not judge": "error"}
    assert annotations(render(verdict, "github"))[0][1].items() >= {"file": "a,b:c"}.items()


@pytest.mark.parametrize(("floor", "marked"), [(0.7, None), (0.99, "failure")])
def test_a_dropped_candidate_fails_a_selection_only_if_all_are(floor, marked):
    goal = {"metric": "accuracy", "split": "folds"}
    rivals = [on_folds("poor", [0.5, 0.6, 0.55]), on_folds("good", [0.8, 0.9, 0.85])]
    selection = selected(rivals, {"optimize": goal, "satisfice": [goal | {"min": floor}]})
    found = outcomes(render(selection, "junit"))
    assert found["select"] == marked
    assert ("failure" in found.values()) == (not selection.passed)
    assert any(a[0] == "error" for a in annotations(render(selection, "github"))) == bool(marked)
    for format_name in ("markdown", "junit", "html"):
        assert "Dropped poor" in as_read(selection, format_name)


def test_only_parameters_that_differ_are_shown():
    new, old = (Identity(name="m", params={"depth": n, "same_one": 1}) for n in (61, 47))
    verdict = verdict_of(rule("r", "pass"), candidate=new, baseline=old)
    for format_name in ("markdown", "html"):
        text = as_read(verdict, format_name)
        assert "depth6147" in "".join(text.split())
        assert "same_one" not in text


@pytest.fixture(scope="module")
def huge():
    figures = {"value": 0.9, "interval": (0.8, 0.95), "rows": 9}
    slices = [Detail(name=f"slice {at}", status="pass", **figures) for at in range(5000)]
    slices.append(Detail(name="the worst", status="fail", value=0.1))
    rules = [rule(f"r{at}", "fail", message="é" * 9000, min=0.5, **figures) for at in range(600)]
    return verdict_of(rule("sliced", "fail", min=0.5, details=slices), *rules)


def test_reports_stay_bounded_and_say_what_they_leave_out(huge):
    text, page = render(huge, "markdown"), render(huge, "html")
    assert len(text.encode()) < 65_536
    assert "left out" in text
    assert from_markdown(text).tags.count("details") == text.count("</details>")
    assert len(page.encode()) < 3_000_000
    assert "the worst" in page
    assert "1 fail, 5,000 pass; the worst 20 are shown" in page
    assert len(outcomes(render(huge, "junit"))) == 601
    errors = [each for each in annotations(render(huge, "github")) if each[0] == "error"]
    assert (len(errors), errors[-1][1]["title"]) == (10, "592 more")


@pytest.mark.parametrize("room", [2**20, 5000, 300, 10, 0])
def test_the_step_summary_fits_what_is_left(huge, room):
    added = github.step_summary(huge, 2**20 - room)
    assert len(added.encode()) <= room
    assert ("## FAIL" in added) == (room >= 300)


def test_one_run_writes_every_report(cli, write):
    write("summary", "earlier")
    environment = os.environ | {"GITHUB_STEP_SUMMARY": "summary"}
    done = cli(*BLOCKED, "--format", "github", *ALL_REPORTS, env=environment)
    assert done.returncode == 1
    verdict = Verdict.model_validate_json(Path("r.json").read_text())
    blockers = [each.id for each in verdict.rules if each.blocks]
    assert [a[2].split(":")[0] for a in annotations(done.stdout) if a[0] == "error"] == blockers
    assert [name for name, tag in outcomes(Path("r.xml").read_text()).items() if tag] == blockers
    assert Path("summary").read_text() == f"earlier\n\n{Path('r.md').read_text()}"
    page = Path("r.html").read_text()
    assert page.index("Blocked by") < page.index("<svg") < page.index(verdict.inputs[0].sha256)
    assert Path("r.json").read_text() == cli(*BLOCKED, "--format", "json").stdout
    assert "pictures" not in Path("r.json").read_text() + json.dumps(Verdict.model_json_schema())


@pytest.mark.parametrize("command", ["check", "select"])
def test_bad_input_replaces_every_earlier_report(cli, write, command):
    for name in FILES:
        write(name, "stale")
    done = cli(command, "absent.json", "--policy", "absent.yaml", "--format", "junit", *ALL_REPORTS)
    assert (done.returncode, outcomes(done.stdout)) == (2, {"could not judge": "error"})
    for name in FILES:
        assert "absent.yaml" in Path(name).read_text()


def test_a_summary_that_cannot_be_written_is_an_error(write, monkeypatch, capfd):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "no/such/folder")
    assert deliver(lambda: verdict_of(rule("r", "pass")), "github", Reports([Path("r.md")])) == 2
    assert "GITHUB_STEP_SUMMARY" in annotations(capfd.readouterr().out)[0][2]
    assert Path("r.md").read_text().startswith("## ERROR")


def test_a_format_that_crashes_leaves_no_report_of_a_pass(write, monkeypatch):
    monkeypatch.setattr("gatekeeper.report.junit.render", lambda verdict: 1 / 0)
    reports = Reports([Path("r.md"), Path(write("r.xml", "stale")), Path("r.json")])
    assert deliver(lambda: verdict_of(rule("r", "pass")), "text", reports) == 2
    assert Path("r.md").read_text().startswith("## ERROR")
    assert json.loads(Path("r.json").read_text())["verdict"] == "error"
    assert not Path("r.xml").exists()


def test_charts_are_drawn_quietly_from_a_notebook_with_no_home_to_write_in(tmp_path):
    (home := tmp_path / "file").touch()
    env = {k: v for k, v in os.environ.items() if not k.startswith(("MPL", "XDG_"))}
    env |= {"HOME": str(home), "MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    command = [sys.executable, "-X", "importtime", "-m", "gatekeeper", *map(str, BLOCKED)]
    command += ["--format", "json", "--report", str(page := tmp_path / "r.html")]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    said = [line for line in done.stderr.splitlines() if not line.startswith("import time:")]
    assert (done.returncode, said) == (1, [])
    assert "matplotlib.ticker" in done.stderr
    assert "font_manager" not in done.stderr  # which would scan the machine's fonts on every run
    assert "<svg" in page.read_text("utf-8")


def test_a_report_that_is_not_asked_for_is_not_even_imported():
    command = [sys.executable, "-v", "-m", "gatekeeper", *map(str, BLOCKED)]
    log = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert "import 'gatekeeper.report.text'" in log
    unwanted = [
        "matplotlib",
        "jinja2",
        "gatekeeper.results.charts",
        "gatekeeper.engine.charts.gather",
    ]
    unwanted += [f"gatekeeper.report.{name}" for name in FORMATS[1:]]
    assert [name for name in unwanted if f"import '{name}'" in log] == []


@pytest.mark.parametrize(
    ("interval", "shown"),
    [
        ((0.03291, 0.03342), "[+0.0329, +0.0334]"),
        ((0.0330001, 0.0330002), "[+0.0330001, +0.0330002]"),
        ((0.033, 0.033 + 1e-15), "[+0.033, +0.033]"),
    ],
)
def test_a_narrow_interval_shows_both_its_ends(interval, shown):
    assert shown in str(verdict_of(rule("r", "pass", margin=0, difference_interval=interval)))


@pytest.mark.parametrize("name", ["recall", "false_positive_rate_gap_per_age_band", "x" * 90])
@pytest.mark.parametrize("needs", [">= 0.5", "diff >= -0.0125, >= 0.5, <= 0.9, gap <= 0.05"])
def test_figures_stay_under_their_headings_in_a_wide_table(name, needs):
    figures = {"value": 0.8125, "baseline_value": 0.75, "interval": (0.701, 0.909)}
    rules = [
        rule("a_rule_with_a_long_name", "inconclusive", requirement="diff > 0", **figures),
        rule(name, "pass", requirement=needs, **figures),
    ]
    top, *lines = str(verdict_of(*rules)).split("\n\n")[1].splitlines()
    assert max(map(len, lines)) <= 80
    assert any(line.endswith(needs) for line in lines)
    for heading, cell in (("value", "0.8125"), ("baseline", "0.75"), ("95%", "[0.701, 0.909]")):
        assert [line.index(cell) for line in lines if cell in line] == [top.index(heading)] * 2
