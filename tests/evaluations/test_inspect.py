"""The real Inspect, with its mock model and no network, through to a blocked change."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.services

TASK = """
import json, shutil
from inspect_ai import Epochs, Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import match
from inspect_ai.solver import solver

@solver
def add(largest):
    async def solve(state, generate):
        a, b = map(int, state.input_text.split("+"))
        right = a + state.epoch <= largest
        state.output = ModelOutput.from_content("mockllm/model", str(a + b if right else -1))
        return state
    return solve

figures = {}
for name, largest, epochs, kind in (("old", 23, 2, "eval"), ("new", 8, 3, "json")):
    samples = [Sample(f"{n}+7", target=str(n + 7)) for n in range(24)]
    task = Task(samples, solver=add(largest), scorer=match(location="exact"), epochs=Epochs(epochs))
    [log] = eval(task, model="mockllm/model", display="none", log_format=kind, log_realtime=False)
    shutil.copy(log.location, f"{name}.{kind}")
    figures[name] = log.results.scores[0].metrics["accuracy"].value
json.dump(figures, open("figures.json", "w"))
"""


def test_inspect_to_a_blocked_change(write, cli):
    # Inspect pins many libraries, so it may be in an environment of its own.
    if not (
        command := shutil.which(
            "inspect", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        )
    ):
        pytest.skip("Inspect is not installed: pip install inspect-ai")
    own = {"HOME": str(Path.cwd()), "XDG_DATA_HOME": str(Path.cwd()), "DO_NOT_TRACK": "1"}
    python = Path(command).with_name("python")
    subprocess.run([python, "-c", TASK], env=os.environ | own, check=True, timeout=300)
    figures = json.loads(Path("figures.json").read_text())

    assert cli("init", "new.json").returncode == 0
    check = ("check", "--policy", "policy.yaml", "--format", "json")
    blocked = cli(*check, "candidate.json", "--baseline", "old.eval")
    goal = json.loads(blocked.stdout)["rules"][0]
    assert (blocked.returncode, goal["status"], goal["rows"]) == (1, "fail", 24)
    assert [goal["value"], goal["baseline_value"]] == pytest.approx(
        [figures["new"], figures["old"]]
    )
    assert cli(*check, "old.eval", "--baseline", "new.json").returncode == 0
