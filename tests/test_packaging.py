"""The wheel, used from outside the checkout. An editable install would hide what it lacks."""

import json
import subprocess
import sys
import sysconfig
import zipfile

from tests.helpers import ROOT
from tests.metrics.cases import table_for


def test_the_wheel_and_the_example_plugin_work_on_their_own(write, tmp_path):
    for project in (ROOT, ROOT / "plugins" / "example"):
        build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", project]
        subprocess.run(build, check=True, capture_output=True)
    for wheel in (tmp_path / "dist").glob("*.whl"):
        zipfile.ZipFile(wheel).extractall("site")
    packages = {path.name for path in (tmp_path / "site").iterdir() if path.suffix != ".dist-info"}
    assert packages == {"gatekeeper", "gatekeeper_builtin", "gatekeeper_example"}
    for bundled in ("policies/prod.yaml", "examples/churn/data/test.csv", "ci/gate.sh"):
        assert (tmp_path / "site" / "gatekeeper" / bundled).exists()

    write("new.csv", table_for("regression", 0))
    write("old.csv", table_for("regression", 0, model=1))
    rules = [{"metric": metric, "max_regression": 2} for metric in ("tail_error", "mae")]
    write("policy.json", {"task": "regression", "baseline": "old.csv", "satisfice": rules})
    # -S leaves out the .pth file that points at the checkout; the libraries are named by hand.
    done = subprocess.run(
        [
            sys.executable,
            "-S",
            "-m",
            "gatekeeper",
            "check",
            "new.csv",
            "--policy=policy.json",
            "--format=json",
        ],
        env={"PYTHONPATH": f"site:{sysconfig.get_path('purelib')}"},
        capture_output=True,
        check=True,
    )
    assert all(rule["difference_interval"] for rule in json.loads(done.stdout)["rules"])
