"""A pass means that some blocking rule held for the candidate."""

import numpy as np
import pytest

import gatekeeper
from tests.helpers import frame

LABEL = np.arange(200) % 2
TABLE = frame(id=range(200), label=LABEL)
DATA = {
    "datasets": {"dev": TABLE, "test": TABLE},
    "distribution": [{"check": "stratification", "between": ["dev", "test"]}],
}
GOAL = {"task": "binary", "optimize": {"metric": "reported.f1"}}
FLOOR = {"metric": "reported.f1", "min": 0.1}
MODEL = {"name": "m", "metrics": {"f1": 0.5}}


@pytest.mark.parametrize(
    "policy",
    [
        GOAL,
        GOAL | DATA,
        GOAL | {"satisfice": [FLOOR | {"severity": "warn"}]},
        {"task": "binary"} | DATA,
    ],
)
def test_no_blocking_rule_on_the_candidate_is_an_error(policy):
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        gatekeeper.check(MODEL, policy, "trivial")
    assert [fault.code for fault in caught.value.faults] == ["nothing_checked"]


def test_a_floor_a_written_waiver_or_no_candidate_is_enough():
    assert gatekeeper.check(MODEL, GOAL | {"satisfice": [FLOOR]}, "trivial").passed
    assert gatekeeper.check(None, {"task": "binary"} | DATA).passed
    waiver = {
        "rule": "r",
        "candidate": "m",
        "reason": "x",
        "approved_by": "y",
        "expires": "2999-01-01",
    }
    policy = {"satisfice": [FLOOR | {"id": "r", "min": 0.9}], "waivers": [waiver]}
    assert gatekeeper.check(MODEL, policy).passed


@pytest.mark.parametrize(("skill", "winner"), [(0.3, "m"), (-0.3, None), (0, None)])
def test_select_with_no_baseline_compares_with_trivial(skill, winner):
    rng = np.random.default_rng(0)
    tables = {
        split: TABLE.with_columns(score=skill * LABEL + rng.random(200))
        for split in ("dev", "test")
    }
    policy = {"task": "binary", "optimize": {"metric": "roc_auc"}}
    chosen = gatekeeper.select([{"name": "m", "predictions": tables}], policy)
    assert (chosen.winner, chosen.baseline.name) == (winner, "trivial")
