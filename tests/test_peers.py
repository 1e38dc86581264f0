"""The peers benchmark's own parts. The peers themselves take minutes to install."""

import json
import sys

import pytest

from benchmarks import workloads
from benchmarks.peers import heats, table
from benchmarks.peers.agreement import disagreements
from benchmarks.peers.contests import CONTESTS, RAPIDSTATS, SCIPY, SKLEARN, Contest, Target
from benchmarks.timing import Run, run


@pytest.mark.parametrize(
    ("metrics", "peer", "form"),
    [(workloads.METRICS, SKLEARN, "csv"), ((), SCIPY, "parquet")],
    ids=["metrics", "drift"],
)
def test_the_gate_agrees_with_a_script_and_a_changed_value_is_noticed(
    tmp_path, metrics, peer, form
):
    if metrics:
        workloads.write_models(tmp_path, 3000, form)
        gate = workloads.gate_command(tmp_path, "policy", form=form)
    else:
        workloads.write_features(tmp_path, 3000, form)
        gate = workloads.drift_command(tmp_path, form)
    script = [sys.executable, heats.SCRIPTS / f"{peer.script}.py", form]
    verdict, values = (json.loads(run(each, tmp_path).output) for each in (gate, script))
    assert disagreements(verdict, values) == []

    name, figures = next(iter(values.items()))
    figures[next(iter(figures))] += 1e-6
    assert len(disagreements(verdict, values)) == 1
    del values[name]
    assert disagreements(verdict, values) == [f"only one side has {name}"]


def test_a_peak_is_the_commands_own(tmp_path):
    # This process holds far more than 50 MiB, which a child that it started would inherit.
    idle, busy = (
        run([sys.executable, "-c", f"b'x' * {mib} * 2**20"], tmp_path).peak_bytes / 2**20
        for mib in (0, 200)
    )
    assert idle < 50
    assert 200 < busy < 250


def test_each_target_is_marked_met_or_missed():
    def targets(contest: Contest, target: Target, seconds: float, gib: int) -> str:
        ours, theirs = Run(seconds, gib * 2**30, 0, "", ""), Run(10, 2**30, 0, "", "")
        return table.line(contest, "csv", target, ours, theirs).split(" | ")[-1]

    large, largest = CONTESTS["10m"], CONTESTS["100m"]
    assert (
        targets(large, large.targets[0], 0.5, 2)
        == "at most 0.07: met; no more memory: **missed** |"
    )
    assert targets(large, Target(RAPIDSTATS, 1 / 80), 0.2, 1) == "at least 80: **missed** |"
    assert (
        targets(largest, *largest.targets, 131, 8) == "at most 13: **missed**; within 8 GiB: met |"
    )
