"""One job's files, and its seconds through each interface."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import GATE, Run, run
from benchmarks.wide.cases import CHECK, Job

READ = """
import sys, polars as pl
readers = {"parquet": pl.read_parquet, "arrow": pl.read_ipc, "jsonl": pl.read_ndjson}
tables = [readers.get(name.split(".")[1], pl.read_csv)(name) for name in sys.argv[1:]]
"""
# The first call pays for the imports, as it would once in a notebook or a pipeline.
CALL = """
import sys, time, gatekeeper
for _ in range(2):
    start = time.perf_counter()
    gatekeeper.check(sys.argv[1] or None, "policy.yaml")
print(time.perf_counter() - start)
"""


def write(job: Job, folder: Path) -> None:
    for name, table in job.tables.items():
        path = folder / f"{name}.{job.form}"
        if job.form == "csv.gz":
            table.write_csv(path, compression="gzip")
        else:
            method = {"arrow": "ipc", "jsonl": "ndjson"}.get(job.form, job.form)
            getattr(table, f"write_{method}")(path)
    datasets = {n: f"{n}.{job.form}" for n in ("train", "dev", "test") if n in job.tables}
    baseline = {"baseline": f"baseline.{job.form}"} if "baseline" in job.tables else {}
    policy = {"datasets": datasets, **baseline, **job.policy}
    for name, content in {"policy.yaml": policy, **job.documents}.items():
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def reading(job: Job, folder: Path) -> Run:
    """A process that only reads the tables, with polars."""
    return _done([sys.executable, "-c", READ, *(f"{n}.{job.form}" for n in job.tables)], folder)


def shell(job: Job, folder: Path) -> Run:
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir()
    return _done([*GATE, *(word.format(form=job.form) for word in job.command)], folder)


def python(job: Job, folder: Path) -> float | None:
    if job.command not in (CHECK, ("check", *CHECK[2:])):
        return None
    candidate = f"candidate.{job.form}" * ("candidate" in job.tables)
    return float(_done([sys.executable, "-c", CALL, candidate], folder).output)


def http(job: Job, folder: Path) -> float | None:
    """The whole client process, against a server that has judged this policy once before."""
    if job.command != CHECK:
        return None
    ledger = "--ledger", "served.db"
    token = _done(
        [*GATE, "token", "create", "--role", "submitter", "--name", "ci", *ledger], folder
    )
    serve = [*GATE, "serve", "--policies", ".", "--port", "0", "--workers", "1", *ledger]
    limits = "--max-upload", "2GiB", "--max-unpacked", "4GiB", "--timeout", "600s"
    with subprocess.Popen(
        [*serve, *limits], cwd=folder, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            said = []
            for line in server.stderr:
                said.append(line)
                if "listening" in line:
                    break
            else:
                sys.exit(f"The server did not start:\n{''.join(said)}")
            url = json.loads(line)["url"]
            command = [
                *GATE,
                "check",
                f"candidate.{job.form}",
                "--policy",
                "policy",
                "--server",
                url,
            ]
            environment = os.environ | {"GATEKEEPER_TOKEN": token.output.strip()}
            return [_done(command, folder, environment).seconds for _ in range(2)][-1]
        finally:
            server.terminate()


def _done(command: list[str], folder: Path, environment=os.environ) -> Run:
    done = run(command, folder, environment)
    if done.code not in (0, 1, *[3] * ("canary" in command)) or "Traceback" in done.errors:
        sys.exit(f"{' '.join(command[1:])[:200]} exited {done.code}:\n{done.errors}")
    return done
