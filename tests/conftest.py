import gc
import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests import warm

# Or the tests would write to a real ledger, or submit to a real server.
for variable in ("GATEKEEPER_LEDGER", "GATEKEEPER_SERVER", "GATEKEEPER_TOKEN"):
    os.environ.pop(variable, None)
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Idle BLAS and OpenMP threads would spin on the cores that other tests need.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

settings.register_profile(
    "quick",
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
gc.set_threshold(20_000, 20, 20)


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
    """Run the command as a process in that folder. No run may show a traceback or a bug.

    With any of `subprocess.run`'s options the interpreter is a new one, since they may affect how
    it starts. Otherwise the process is forked, which is quicker.
    """

    def cli(*args, **options):
        program = [sys.executable, "-m", "gatekeeper"] if options else [warm.find_program()]
        command = [*program, *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert "Traceback" not in done.stderr
        assert "Internal error" not in done.stdout + done.stderr
        assert not re.search(r"'builtin'\s+\(.*?\)\s+crashed", done.stdout + done.stderr, re.DOTALL)
        return done

    return cli


def pytest_collection_finish():
    gc.freeze()  # or every full collection would search all the imported libraries


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name in ("mlflow_registry", "server") or "browser" in item.path.name:
            item.add_marker(pytest.mark.services)
