"""Servers and submissions for the benchmarks of `gatekeeper serve`."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from gatekeeper.ledger import tokens
from gatekeeper.ledger.address import parse_address
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.ledger.store import Ledger


@dataclass(frozen=True)
class Served:
    url: str
    process: subprocess.Popen

    @property
    def memory(self) -> int:
        """The resident bytes of the server and its workers."""
        server = psutil.Process(self.process.pid)
        return sum(each.memory_info().rss for each in [server, *server.children()])


@contextmanager
def serving(policies: Path, ledger: str, log: Path, *options: str) -> Iterator[Served]:
    command = [sys.executable, "-m", "gatekeeper", "serve", "--policies", policies]
    with log.open("w") as file:
        process = subprocess.Popen(
            [*command, "--ledger", ledger, "--port", "0", *options], stderr=file
        )
    try:
        while not (
            lines := [each for each in log.read_text().split("\n")[:-1] if '"listening"' in each]
        ):
            if process.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.05)
        yield Served(json.loads(lines[0])["url"], process)
    finally:
        process.terminate()
        process.wait()


def token_for(ledger: str, name: str, role: str) -> str:
    return tokens.create(Ledger(parse_address(ledger)), name, role, Provenance("benchmark"))[0]
