"""Runs one contest on one form of table."""

import functools
import json
import os
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.peers.agreement import disagreements
from benchmarks.peers.cache import python_with, tables
from benchmarks.peers.contests import WITNESS, Contest, Peer
from benchmarks.timing import Run, run
from benchmarks.workloads import drift_command, gate_command

SCRIPTS = Path(__file__).with_name("scripts")
WARM_UP_ROWS = 1_000
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "MLFLOW_DISABLE_TELEMETRY": "true"}


@dataclass(frozen=True)
class Heat:
    contest: Contest
    form: str
    cache: Path

    def results(self, repeats: int, patience: float) -> tuple[Run, list[Run]]:
        """The gate's result and each target's rival's, once their values are seen to agree."""
        rows, targets = self.contest.rows, self.contest.targets
        entrants = [(None, rows)]
        entrants += [(each.peer, rows if each.peer else rows // 10) for each in targets]
        # A small run compiles bytecode and fills caches as well as a full one does.
        for peer, _ in entrants:
            self._run(peer, WARM_UP_ROWS)
        runs = {entrant: [] for entrant in entrants}
        for _ in range(repeats):
            for entrant, done in runs.items():
                if sum(each.seconds for each in done) < patience:
                    done.append(self._run(*entrant))
        ours, *theirs = map(_typical, runs.values())
        for target, rival in zip(targets, theirs, strict=True):
            printed = (rival if target.peer else self._run(WITNESS, rows)).output
            if faults := disagreements(json.loads(ours.output), json.loads(printed)):
                sys.exit("\n".join([f"{(target.peer or WITNESS).title} disagrees:", *faults]))
        return ours, theirs

    def _run(self, peer: Peer | None, rows: int) -> Run:
        folder = tables(self.cache, not self.contest.metrics, rows, self.form)
        if peer:
            python = python_with(self.cache, peer.needs(self.form))
            command = [python, "-E", SCRIPTS / f"{peer.script}.py", self.form]
        elif self.contest.metrics:
            command = gate_command(folder, "policy", self.contest.metrics, form=self.form)
        else:
            command = drift_command(folder, self.form)
        # One store for all runs, so that MLflow is not timed while it creates its database.
        store = {"MLFLOW_TRACKING_URI": f"sqlite:///{self.cache / 'mlflow.db'}"}
        done = run(command, folder, os.environ | NO_TELEMETRY | store, _offline())
        title = peer.title if peer else "the gate"
        if done.code not in ((0,) if peer else (0, 1)) or not done.output:
            sys.exit(f"{title} exited {done.code} in {folder}:\n{done.errors}")
        used = f"{done.seconds:.2f} s, {done.peak_bytes / 2**20:,.0f} MiB"
        print(f"{title}, {folder.name}: {used}", file=sys.stderr)
        return done


def _typical(runs: list[Run]) -> Run:
    return replace(
        runs[-1],
        seconds=statistics.median(each.seconds for each in runs),
        peak_bytes=max(each.peak_bytes for each in runs),
    )


@functools.cache
def _offline() -> tuple[str, ...]:
    """A wrapper that leaves a command with no network, where this user may make one."""
    for wrapper in (("unshare", "-n"), ("unshare", "-rn")) if shutil.which("unshare") else ():
        if not subprocess.run([*wrapper, "true"], capture_output=True, check=False).returncode:
            return wrapper
    print("`unshare -n` is not available, so the peers can reach the network", file=sys.stderr)
    return ()
