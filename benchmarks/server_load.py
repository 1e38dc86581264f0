"""Many clients on two servers that share PostgreSQL, with one of the servers killed halfway.

.ci/with-postgres python -m benchmarks.server_load [--clients 16] [--submissions 2000]

A client whose request fails sends it to the other server with the same key, as a load balancer
would. Exits 1 if a submission was lost or recorded twice, or if the ledger does not verify.
"""

import argparse
import json
import os
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import polars as pl

from benchmarks.served import serving, token_for
from gatekeeper.ledger.address import parse_address
from gatekeeper.ledger.audit import audit
from gatekeeper.ledger.store import Ledger

ROWS = 1000
MOST_TRIES = 100
LABELS = np.arange(ROWS) % 2
POLICY = "task: binary\ndatasets: {test: test.csv}\nsatisfice: [{metric: accuracy, min: 0.8}]\n"


@dataclass(frozen=True)
class Outcome:
    seconds: float
    retried: int
    lost: int
    duplicated: int
    misanswered: int
    """Replies whose receipt is not the submission's record."""
    uses: int
    problems: list[str]


def parts_of(version: int) -> list[tuple[str, tuple[str, str]]]:
    """A candidate unlike any other. About half of them pass."""
    wrong = np.random.default_rng(version).random(ROWS) < 0.2
    table = pl.DataFrame({"id": np.arange(ROWS), "prediction": LABELS ^ wrong})
    manifest = json.dumps({"name": "load", "version": version, "predictions": "test.csv"})
    return [("manifest", ("candidate.json", manifest)), ("files", ("test.csv", table.write_csv()))]


def load(folder: Path, ledger: str, clients: int, submissions: int, *options: str) -> Outcome:
    (policies := folder / "policies").mkdir()
    pl.DataFrame({"id": np.arange(ROWS), "label": LABELS}).write_csv(policies / "test.csv")
    (policies / "prod.yaml").write_text(f"{POLICY}max_test_uses: {submissions}\n")
    headers = {"Authorization": f"Bearer {token_for(ledger, 'ci', 'submitter')}"}
    answered, retried, lock = count(1), set(), threading.Lock()
    with (
        serving(policies, ledger, folder / "first.log", *options) as first,
        serving(policies, ledger, folder / "second.log", *options) as second,
        httpx.Client(headers=headers, timeout=300, trust_env=False) as http,
    ):
        urls = [first.url, second.url]

        def submit(version: int) -> int | None:
            sent = {"data": {"policy": "prod"}, "files": parts_of(version)}
            sent["headers"] = {"Idempotency-Key": f"load-{version}"}
            for attempt in range(MOST_TRIES):
                try:
                    reply = http.post(f"{urls[(version + attempt) % 2]}/v1/submissions", **sent)
                except httpx.ConnectError:  # nothing was sent
                    continue
                except httpx.TransportError:
                    retried.add(version)
                    continue
                if reply.status_code in (429, 503):
                    time.sleep(0.2)
                    continue
                with lock:
                    if next(answered) == submissions // 2:
                        first.process.kill()
                return reply.raise_for_status().json()["ledger"]["id"]
            return None

        start = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            receipts = list(pool.map(submit, range(submissions)))
        seconds = time.perf_counter() - start
        assert first.process.wait() == -9
    opened = Ledger(parse_address(ledger))
    with opened.reading() as reader:
        records = reader.history("load", 10 * submissions)
    times = Counter(int(record["version"]) for record in records)
    numbers = {int(record["version"]): record.id for record in records}
    return Outcome(
        seconds=seconds,
        retried=len(retried),
        lost=sum(version not in times for version in range(submissions)),
        duplicated=sum(each - 1 for each in times.values()),
        misanswered=sum(numbers.get(at) != receipt for at, receipt in enumerate(receipts)),
        uses=max(use["position"] for record in records for use in record["uses"]),
        problems=audit(opened).problems,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--submissions", type=int, default=2000)
    given = os.environ.get("GATEKEEPER_TEST_POSTGRES")
    parser.add_argument("--ledger", default=given, required=not given, help="an empty database")
    asked = parser.parse_args()
    with TemporaryDirectory() as name:
        found = load(Path(name), asked.ledger, asked.clients, asked.submissions)
    print(
        f"{asked.submissions:,} submissions from {asked.clients} clients in {found.seconds:.0f} s"
    )
    print(f"cut off and sent again: {found.retried}")
    print(f"lost: {found.lost}, duplicated: {found.duplicated}, misanswered: {found.misanswered}")
    print(f"uses of the test set: {found.uses:,}")
    print("\n".join(found.problems) or "The ledger verifies.")
    wrong = found.lost or found.duplicated or found.misanswered or found.problems
    sys.exit(1 if wrong or found.uses != asked.submissions else 0)
