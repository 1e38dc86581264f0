"""A warm server against the local command, on a 10,000-row submission; and its memory over a run.

python -m benchmarks.server [--submissions 600] [--ledger URL]

Every submission is a new candidate that passes, so each is also counted, recorded and kept. The
local command has no ledger to write. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.served import serving, token_for
from gatekeeper.client import calls as client
from gatekeeper.client.connection import Server
from gatekeeper.client.upload import collect_upload
from gatekeeper.governance.workflow import Decision

ROWS = 10_000
MOST_RATIO = 0.2
MOST_GROWTH = 0.05
LOCAL_RUNS = 10
POLICY = """
task: binary
datasets: {test: test.csv}
baseline: ledger
optimize: {metric: f1}
satisfice:
  - {metric: recall, min: 0.7}
  - {metric: precision, min: 0.7}
  - {metric: log_loss, max_regression: 2%}
  - {metric: recall, min: 0.65, per: region}
"""
LABELS = np.random.default_rng(0).integers(0, 2, ROWS)


def write_model(folder: Path, stem: str, version: int, skill: float) -> str:
    noise = np.random.default_rng(version).normal(size=ROWS)
    score = 1 / (1 + np.exp(-2 * skill * (skill * (2 * LABELS - 1) + noise)))
    pl.DataFrame({"id": np.arange(ROWS), "score": score.round(6)}).write_csv(folder / f"{stem}.csv")
    manifest = {"name": "churn", "version": version, "predictions": f"{stem}.csv"}
    (folder / f"{stem}.json").write_text(json.dumps(manifest))
    return str(folder / f"{stem}.json")


def timed(work) -> tuple[float, object]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def measure(folder: Path, ledger: str, count: int) -> bool:
    (policies := folder / "policies").mkdir()
    regions = np.array(["north", "south", "east", "west"])[np.arange(ROWS) % 4]
    test = pl.DataFrame({"id": np.arange(ROWS), "label": LABELS, "region": regions})
    test.write_csv(policies / "test.csv")
    (folder / "local.yaml").write_text(POLICY.replace("test.csv", "policies/test.csv"))
    (policies / "prod.yaml").write_text(f"{POLICY}max_test_uses: {count + 1}\n")
    champion = write_model(folder, "champion", 0, 0.8)
    local = [sys.executable, "-m", "gatekeeper", "check", "candidate.json"]
    remote = [*local, "--policy", "prod", "--server"]
    local += ["--policy", "local.yaml", "--baseline", champion]
    for name in ("PYTHONDONTWRITEBYTECODE", "GATEKEEPER_LEDGER", "GATEKEEPER_SERVER"):
        os.environ.pop(name, None)
    approver = token_for(ledger, "release-manager", "approver")
    submitter = token_for(ledger, "ci", "submitter")

    def command(words: list[str]) -> float:
        return timed(lambda: subprocess.run(words, cwd=folder, check=True, capture_output=True))[0]

    with serving(policies, ledger, folder / "server.log") as served:
        os.environ["GATEKEEPER_TOKEN"] = approver
        approving = Server(served.url)
        os.environ["GATEKEEPER_TOKEN"] = submitter
        server = Server(served.url)
        first = client.submit(server, collect_upload(champion), "prod", "trivial", promote=False)
        assert client.approve(approving, first.ledger.id, Decision()).passed
        seconds, memory = {"server": [], "local": [], "remote": []}, []
        for version in range(1, count + 1):
            parcel = collect_upload(write_model(folder, "candidate", version, 1.1))
            body = parcel.body({"policy": "prod"}, 2**30)
            took, verdict = timed(lambda body=body: server.post("/v1/submissions", **body))
            assert verdict["verdict"] == "pass", verdict
            seconds["server"].append(took)
            memory.append(served.memory)
            if version % max(1, count // LOCAL_RUNS) == 0:  # in turns, since times drift
                seconds["local"].append(command(local))
                seconds["remote"].append(command([*remote, served.url]))
    tenth = max(1, count // 10)
    warm = seconds["server"][tenth:]
    medians = {name: statistics.median(each) for name, each in (seconds | {"server": warm}).items()}
    ratio = medians["server"] / medians["local"]
    early, late = statistics.median(memory[tenth : 2 * tenth]), statistics.median(memory[-tenth:])
    print(f"the local command              {medians['local'] * 1000:7.1f} ms")
    print(f"the command with --server      {medians['remote'] * 1000:7.1f} ms")
    print(f"the server's answer, median    {medians['server'] * 1000:7.1f} ms")
    print(f"  and its 95th percentile      {np.quantile(warm, 0.95) * 1000:7.1f} ms")
    print(f"answer / local command         {ratio:7.3f}    (target: at most {MOST_RATIO})")
    print(f"memory in the second tenth     {early / 2**20:7.1f} MiB")
    print(f"memory in the last tenth       {late / 2**20:7.1f} MiB")
    growth = late / early - 1
    print(f"growth                         {growth:+7.1%}    (target: at most {MOST_GROWTH:.0%})")
    return ratio <= MOST_RATIO and growth <= MOST_GROWTH


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--submissions", type=int, default=600)
    parser.add_argument("--ledger", help="an empty PostgreSQL database; by default, SQLite")
    asked = parser.parse_args()
    with TemporaryDirectory() as name:
        met = measure(Path(name), asked.ledger or f"{name}/ledger.db", asked.submissions)
    sys.exit(0 if met else 1)
