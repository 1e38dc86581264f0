from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import pytest

from gatekeeper.testing import SampleModel, check_plugin

PACKAGE = Path(__file__).parent.parent / "gatekeeper_example"


def plugin(module):
    """Installed, it goes by its entry point. A file beside that would give each name twice."""
    name = f"example-{module.replace('_', '-')}"
    return name if entry_points(group="gatekeeper", name=name) else PACKAGE / f"{module}.py"


@pytest.mark.parametrize("module", ["metric", "fast_metrics", "stat_test", "probe", "task"])
def test_conforms(module):
    check_plugin(plugin(module))


def test_the_runner_conforms(tmp_path):
    path = tmp_path / "model.npz"
    np.savez(path, features=["a", "b"], weights=[2.0, -1.0], bias=0.5)
    sample = SampleModel(path, batch=np.array([[1.0, 1.0], [0.0, 3.0]]), expected=[1.5, -2.5])
    check_plugin(plugin("runner"), models={"linear": sample})


def test_the_rule_conforms():
    check_plugin(plugin("rule"), options={"largest_class": {"max": "90%"}})


def test_the_reader_conforms(tmp_path):
    path = tmp_path / "rows.logfmt"
    path.write_text('id=1 label="a b"\nid=2\n')
    sample = SampleModel(path, expected={"id": ["1", "2"], "label": ["a b", None]})
    check_plugin(plugin("reader"), models={"logfmt": sample})
