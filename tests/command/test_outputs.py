"""When an output fails, the exit code, the reports and the ledger still agree."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests import warm
from tests.inputs.test_saved_forms import POLICY, rows

PROMOTE = "promote c.csv --policy p.json --ledger l.db --report v.json"
BLOCKING_PLUGIN = """
from pathlib import Path
from gatekeeper.api import Metric, hookimpl

def blocking(y_true, y_score):
    Path("late.md").mkdir(exist_ok=True)
    return 1.0

@hookimpl
def gatekeeper_metrics():
    return [Metric("blocking", blocking, better="higher")]
"""


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows().write_csv("c.csv")
    Path("p.json").write_text(json.dumps(POLICY))


def run(line):
    program = [sys.executable, "-m", "gatekeeper"] if ">" in line else [warm.find_program()]
    command = ["sh", "-c", f'"$@" {line}', "sh", *program]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
    assert "bug" not in done.stderr
    assert "Traceback" not in done.stderr
    return done


def report():
    return json.loads(Path("v.json").read_text())


@pytest.mark.parametrize("redirect", [">&-", ">/dev/full"])
def test_an_unwritable_stdout_stops_a_promotion(redirect):
    assert run(f"{PROMOTE} {redirect}").returncode == 2
    assert report()["errors"][0]["code"] == "stdout_unwritable"
    assert not Path("l.db").exists()


@pytest.mark.parametrize("redirect", ["2>&-", "2>/dev/full"])
def test_an_unwritable_stderr_changes_no_exit_code(redirect):
    assert run(f"check absent.csv --policy p.json {redirect}").returncode == 2


@pytest.mark.parametrize(("command", "code"), [("promote --ledger l.db", 0), ("check", 2)])
def test_a_late_failure_is_an_error_unless_the_ledger_has_the_verdict(command, code):
    Path("plugin.py").write_text(BLOCKING_PLUGIN)
    rule = {"metric": "blocking", "min": 0.5}
    Path("p.json").write_text(json.dumps(POLICY | {"satisfice": [rule]}))
    options = "--policy p.json --plugin plugin.py --report late.md --report v.json"
    done = run(f"{command} c.csv {options}")
    assert (done.returncode, report()["verdict"]) == (code, "error" if code else "pass")
    assert "late.md" in done.stderr


@pytest.mark.parametrize(
    "line",
    [
        "check c.csv --policy p.json --report ftp://localhost/v.json",
        "check c.csv --policy p.json --sign k.key --attestation gs://bucket/a.json",
        "split c.csv --out s3://bucket/splits",
        "init c.csv --policy s3://bucket/p.yaml",
        "keygen az://bucket/k.key",
    ],
)
def test_an_address_is_not_written_as_a_folder(line):
    assert run(line).returncode == 2
    assert sorted(path.name for path in Path().iterdir()) == ["c.csv", "p.json"]


def test_a_name_that_is_not_utf8_is_a_plain_error():
    name = Path("c.csv").rename(os.fsdecode(b"caf\xe9.csv"))
    assert run(f"check {name} --policy p.json --report v.json").returncode == 2
    assert report()["errors"][0]["code"] == "name_not_utf8"


def test_a_report_replaces_no_pipe_loop_or_table():
    os.mkfifo("pipe.json")
    Path("loop.json").symlink_to("loop.json")
    rows().write_json("t.json")
    others = "--report pipe.json --report loop.json --report t.json"
    assert run(f"check c.csv --policy p.json --report v.json {others}").returncode == 2
    assert len(report()["errors"]) == 3
    assert len(json.loads(Path("t.json").read_text())) == rows().height
