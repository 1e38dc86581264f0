import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Or the tests would write to a real ledger, or submit to a real server.
for variable in ("GATEKEEPER_LEDGER", "GATEKEEPER_SERVER", "GATEKEEPER_TOKEN"):
    os.environ.pop(variable, None)
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile(
    "quick",
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a file into an empty working folder: text, bytes, a dict as JSON, or a data frame."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            path.write_text(json.dumps(content, indent=1))
        elif isinstance(content, bytes):
            path.write_bytes(content)
        elif isinstance(content, str):
            path.write_text(textwrap.dedent(content).removeprefix("\n"), encoding="utf-8")
        else:
            getattr(content, "write_parquet" if path.suffix == ".parquet" else "write_csv")(path)
        return name

    return write


@pytest.fixture
def cli(write):
    """Run the command as a process in that folder. No run may show a traceback or a bug."""

    def cli(*args, **options):
        command = [sys.executable, "-m", "gatekeeper", *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert "Traceback" not in done.stderr
        assert "Internal error" not in done.stdout + done.stderr
        assert not re.search(r"'builtin'\s+\(.*?\)\s+crashed", done.stdout + done.stderr, re.DOTALL)
        return done

    return cli


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name in ("mlflow_registry", "server") or "browser" in item.path.name:
            item.add_marker(pytest.mark.services)
