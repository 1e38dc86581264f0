import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from gatekeeper.cli import commands
from tests.metrics.cases import table_for

POLICY = """
    task: binary
    optimize: {metric: roc_auc}
    satisfice:
      - {metric: recall, min: 0.5}
      - {metric: log_loss, max_regression: 2%}
      - {metric: false_positive_rate, max_gap: 0.5, per: part}
    """
CHECK = ("check", "model.csv", "--policy", "policy.yaml")
SLOW = """
    import pathlib, time
    from gatekeeper.api import Metric, hookimpl
    def slow(y_true):
        pathlib.Path("started").touch()
        time.sleep({})
        return 1.0
    @hookimpl
    def gatekeeper_metrics():
        return [Metric("slow", slow, better="higher", interval=False)]
    """


@pytest.fixture(autouse=True)
def _files(write):
    write("policy.yaml", POLICY)
    write("model.csv", table_for("binary", 0, 500))
    write("rival.csv", table_for("binary", 0, 500, model=1))


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def slow_command(write, seconds):
    write("policy.yaml", "task: binary\nplugins: slow.py\nsatisfice: [{metric: slow, min: 0}]")
    write("slow.py", SLOW.format(seconds))
    return [sys.executable, "-m", "gatekeeper", *CHECK, "--report", "v.json"]


@pytest.mark.parametrize(
    ("baseline", "code", "word"),
    [("trivial", 0, "pass"), ("rival.csv", 1, "fail"), ("absent.csv", 2, "error")],
)
def test_exit_codes_json_and_reports_agree(cli, write, baseline, code, word):
    write("out/v.json", {"verdict": "stale"})
    done = cli(*CHECK, "--baseline", baseline, "--format", "json", "--report", "out/v.json")
    verdict = strict(done.stdout)
    assert (done.returncode, verdict["verdict"], verdict["schema"]) == (code, word, 1)
    assert strict(Path("out/v.json").read_text()) == verdict
    assert bool(verdict["errors"]) == bool(done.stderr) == (code == 2)


def test_the_text_fits_a_log(cli):
    done = cli(*CHECK, "--baseline", "rival.csv")
    lines = done.stdout.splitlines()
    assert lines[0].startswith("FAIL  model against rival")
    assert max(map(len, lines)) <= 80
    assert done.stdout.isascii()
    assert "\x1b" not in done.stdout
    assert "Blocked by optimize" in done.stdout
    assert "Next:" in done.stdout


def test_a_users_text_stays_text(cli, write):
    write("m.json", {"name": "\x1b[2J\n::error::##[error]" + "é" * 200, "predictions": "model.csv"})
    done = cli(
        "check",
        "m.json",
        "--policy",
        "policy.yaml",
        "--baseline",
        "trivial",
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert done.returncode == 0
    assert "\\x1b[2J\\n::error::## [error]" in done.stdout


@pytest.mark.parametrize("mistake", [("--polcy", "policy.yaml"), (), ("--policy", "absent.yaml")])
def test_a_mistyped_command_replaces_a_passing_report(cli, write, mistake):
    write("v.json", {"verdict": "pass"})
    done = cli("check", "model.csv", *mistake, "--report=v.json", "--format", "json")
    assert done.returncode == 2
    assert (
        strict(done.stdout)["verdict"] == strict(Path("v.json").read_text())["verdict"] == "error"
    )


@pytest.mark.parametrize(("typed", "meant"), [("chekc", "check"), ("histroy", "history")])
def test_a_mistyped_name_of_a_command_gets_a_suggestion(typed, meant):
    done = CliRunner().invoke(commands.cli, [typed])
    assert done.exit_code == 2 and f"'{meant}'?" in done.output


@pytest.mark.parametrize("target", ["m.json", "metrics.json", "model.csv", "model.csv/v.json"])
def test_a_report_never_replaces_an_input(cli, write, target):
    write("metrics.json", {"hours": 1})
    write("m.json", {"name": "m", "predictions": "model.csv", "metrics": "metrics.json"})
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = cli(
        "check", "m.json", "--policy", "policy.yaml", "--baseline", "trivial", "--report", target
    )
    assert done.returncode == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_pass_behind(write, how):
    write("v.json", {"verdict": "pass"})
    with subprocess.Popen(slow_command(write, 60), stderr=subprocess.DEVNULL) as gate:
        while not Path("started").exists() and gate.poll() is None:
            time.sleep(0.05)
        gate.send_signal(how)
    if how == signal.SIGKILL:
        assert not Path("v.json").exists()
    else:
        assert (gate.returncode, strict(Path("v.json").read_text())["verdict"]) == (2, "error")


def test_long_work_shows_progress_on_a_terminal(write):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        slow_command(write, 3),
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    ) as gate:
        assert gate.communicate()[0].startswith(b"PASS")
    assert b"Checking slow" in os.read(ours, 65536)


def test_help_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "gatekeeper", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "pydantic", "polars"}
