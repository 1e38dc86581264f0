"""The example, the manual's page, and third-party probes and runners."""

from importlib.metadata import entry_points

import numpy as np

from tests.helpers import ROOT
from tests.manual import follow

PLUGIN = """
    from gatekeeper.api import Probe, hookimpl

    def probe({input}):
        return {result}

    @hookimpl
    def gatekeeper_probes():
        return [Probe("mine", probe, better="lower")]
"""


def test_the_tree_passes_where_knn_is_too_large(write):
    assert "Blocked by model_size" in follow("probes.md")
    example = ROOT / "examples" / "serving"
    page = (ROOT / "docs" / "probes.md").read_text()
    assert all((example / name).read_text() in page for name in ("policy.yaml", "tree.json"))


def test_the_example_probe_and_runner(gate):
    installed = {entry.value for entry in entry_points(group="gatekeeper")}
    plugins = [
        ROOT / "plugins" / "example" / "gatekeeper_example" / f"{name}.py"
        for name in ("probe", "runner")
        if f"gatekeeper_example.{name}" not in installed
    ]
    np.savez("m.npz", features=["x"], weights=[0.5], bias=0.25)
    rules = {"metric": "accuracy", "min": 1}, {"metric": "latency_jitter", "max": "1s"}
    verdict = gate(
        {"name": "m", "model": "m.npz"}, *rules, **({"plugins": plugins} if plugins else {})
    )
    assert verdict.passed
    assert verdict.rules[1].interval[1] > verdict.rules[1].value > 0


def test_a_probe_of_the_process(gate, model, write):
    plugin = write("mine.py", PLUGIN.format(input="process", result="len(process.children())"))
    candidate = model(setup="helper = subprocess.Popen(['sleep', '100'])")
    verdict = gate(candidate, {"metric": "mine", "max": 0}, plugins=plugin, probes={"runs": 1})
    assert (verdict.rules[0].status, verdict.rules[0].value) == ("fail", 1)


def test_a_probe_with_no_number_never_passes(gate, refused, model, write):
    rule, policy = {"metric": "mine", "max": 1}, {"plugins": "mine.py", "probes": {"runs": 9}}
    write("mine.py", PLUGIN.format(input="seconds", result="float('nan')"))
    assert gate(model(), rule, **policy).rules[0].status == "inconclusive"
    write("mine.py", PLUGIN.format(input="seconds", result="None"))
    assert "probe 'mine' of plugin 'mine' (mine.py) crashed" in refused(model(), rule, **policy)
