import re

import pytest

from gatekeeper.policy.load import load_policy
from tests.data_checks.helpers import compared, refused
from tests.helpers import ROOT, frame

PAGE = (ROOT / "docs" / "data-checks.md").read_text(encoding="utf-8")
PAIR = "between: [dev, test]"
CHAIN = "generalization: {metric: accuracy, "


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (f"distribution: [{{check: drfit, {PAIR}}}]", "Did you mean 'drift'?"),
        (f"distribution: [{{{PAIR}}}]", "'check' is required"),
        ("distribution: [drift]", "must be a mapping"),
        ("distribution: [{check: drift}]", "'between' is required"),
        ("distribution: [{check: drift, between: [dev, dev]}]", "two different splits"),
        (f"distribution: [{{check: drift, {PAIR}, by: id}}]", "unknown key 'by'"),
        (f"distribution: [{{check: drift, {PAIR}, max: 10}}]", "never fail. Did you mean 10%?"),
        (f"distribution: [{{check: drift, {PAIR}, test: [ks, mann_whitney]}}]", "at most one"),
        (f"distribution: [{{check: drift, {PAIR}, options: {{k: 1}}}}]", "no option 'k'"),
        (f"distribution: [{{check: leakage, {PAIR}, max: 0.01}}]", "a percentage such as 1%"),
        (f"distribution: [{{check: leakage, {PAIR}, max: 100%}}]", "never fail"),
        (f"distribution: [{{check: leakage, {PAIR}, by: row}}]", "Did you mean 'rows'?"),
        (f"distribution: [{{check: leakage, {PAIR}, by: time}}]", "columns: {time: NAME}"),
        (f"distribution: [{{check: stratification, {PAIR}, max: 2}}]", "never fail"),
        (CHAIN + "target: 0.9}", "'max_drop' is required"),
        (CHAIN + "max_drop: 3}", "'max_drop: 3' is outside the range"),
        (CHAIN + "max_drop: -0.1}", "must not be negative"),
        (CHAIN + "max_drop: 0.1, target: 97}", "'target: 97' is outside the range"),
        (CHAIN + "max_drop: {dev: 0.1}}", "no number for 'test'"),
        (CHAIN + "max_drop: {train: 0.1, dev: 0.1, test: 0.1}}", "not a link"),
        (CHAIN + "max_drop: [0.1]}", "one number for each link"),
        (CHAIN + "max_drop: 0.1, splits: [test]}", "a 'target'"),
        (CHAIN + "max_drop: 0.1, splits: [test, dev]}", "in the order"),
        ("generalization: {metric: AUC, max_drop: 0.1}", "Did you mean 'roc_auc'?"),
        ("generalization: {metric: reported.f1, max_drop: 0.1}", "computed from each split"),
        ("learning_curve: {metric: accuracy, max_drop: 5}", "never fail"),
    ],
)
def test_a_faulty_rule_is_refused_at_its_line(write, rule, cause):
    message = refused(load_policy, write("policy.yaml", f"task: binary\n{rule}\n"))
    assert cause in message
    assert message.startswith("policy.yaml, line 2:")


def test_rules_need_a_task_that_fits():
    chain = {"generalization": {"metric": "accuracy", "max_drop": 0.1}}
    assert "'task' is needed" in refused(load_policy, chain)
    strata = {"distribution": [{"check": "stratification", "between": ["a", "b"]}]}
    assert "no classes" in refused(load_policy, {"task": "regression", **strata})


def test_a_child_replaces_its_parents_chain_which_is_judged_after_any_drift(write):
    write("parent.yaml", f"task: binary\n{CHAIN}max_drop: 0.1}}")
    drift = f"{{check: drift, {PAIR}}}"
    child = f"extends: parent.yaml\n{CHAIN}max_drop: 0.2}}\ndistribution: [{drift}, {drift}]"
    rules = load_policy(write("child.yaml", child)).rules
    assert [rule.id for rule in rules] == ["drift_dev_test", "drift_dev_test_2", "generalization"]
    assert rules[2].keys.max_drop.value == 0.2


def test_the_manuals_plugin(write):
    source = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
    tables = frame(x=range(100)), frame(x=range(50, 150))
    result = compared("drift", *tables, {"plugins": write("cramer.py", source)}, test="cramer")
    assert (result.status, result.test) == ("fail", "cramer")
