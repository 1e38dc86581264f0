"""`gatekeeper example`."""

from pathlib import Path

import pytest

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.scaffold.examples import EXAMPLES, copy_example
from tests.helpers import ROOT


def test_every_example_is_listed_and_its_copy_needs_nothing_outside_it(run):
    assert set(EXAMPLES) == {"ci", *(path.name for path in (ROOT / "examples").iterdir())}
    for name in EXAMPLES:
        assert name in run("example").out
        assert run("example", name, "--out", f"a/{name}").code == 0
    for policy in Path("a").glob("*/policy.yaml"):
        assert "../" not in policy.read_text()
    assert run("validate", "a/churn/policy.yaml").code == 0
    assert Path("a/ci/gate.sh").stat().st_mode & 0o100


def test_nothing_is_overwritten(write):
    write("churn/policy.yaml", "mine")
    with pytest.raises(GatekeeperError) as refused:
        copy_example("churn", Path("churn"))
    assert refused.value.faults[0].code == "output_exists"
    assert [path.read_text() for path in Path("churn").iterdir()] == ["mine"]
