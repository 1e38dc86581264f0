import re

import pytest

import gatekeeper
from gatekeeper.policy.load import load_policy
from gatekeeper.registry import METRICS, Registry
from tests.helpers import ROOT

MIGRATING = (ROOT / "docs" / "migrating.md").read_text()
TRANSLATIONS = re.findall(
    r"^\| `([^`]*=[-\d][^`]*)` \| `(\w+): (\S+)` \|$", MIGRATING, re.MULTILINE
)


@pytest.mark.parametrize("page", ["ci.md", "migrating.md"])
def test_the_policies_on_a_page_are_valid(write, page):
    blocks = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs" / page).read_text())
    assert blocks
    assert all(load_policy(write("p.yaml", block)).rules for block in blocks)


def their_decision(theirs, higher, value, baseline):
    """What MLflow's and TFMA's validators decide."""
    key, limit = re.search(r"(\w+)=([-\d.e]+)", theirs).groups()
    limit, sign, change = float(limit), 1 if higher else -1, value - baseline
    return {
        "threshold": sign * value >= sign * limit,
        "min_absolute_change": sign * change >= limit,
        "min_relative_change": sign * change / abs(baseline) >= limit,
        "lower_bound": value >= limit,
        "upper_bound": value <= limit,
        "absolute": sign * change >= sign * limit,
        "relative": sign * change / baseline >= sign * limit,
    }[key]


@pytest.mark.parametrize(("theirs", "key", "amount"), TRANSLATIONS)
def test_each_translation_decides_as_the_original_does(theirs, key, amount):
    higher = not re.search("LOWER|False", theirs)
    rule = {"metric": "reported.x", "options": {"better": "higher" if higher else "lower"}}
    decided = set()
    for value in (0.2, 0.45, 0.585, 0.589, 0.595, 0.6, 0.605, 0.611, 0.615, 0.625, 0.75, 0.9):
        new, old = ({"name": "m", "metrics": {"x": each}} for each in (value, 0.6))
        passed = gatekeeper.check(new, {"satisfice": [rule | {key: amount}]}, old).passed
        assert passed == their_decision(theirs, higher, value, 0.6), value
        decided.add(passed)
    assert decided == {True, False}


def test_the_page_is_read_whole_and_names_real_metrics():
    assert len(TRANSLATIONS) == 13
    table = MIGRATING.partition("| MLflow's metric")[2].partition("\n\n")[0]
    ours = re.findall(r"`(\w+)`", " ".join(row.split("|")[-2] for row in table.splitlines()))
    assert len(ours) == 13
    assert set(ours) <= Registry().provided(METRICS).keys()
