"""A policy is refused before any data is read, with every fault and its line."""

import pytest

import gatekeeper


def faults(write, text, **kwargs):
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        gatekeeper.check("no such file.csv", write("policy.yaml", text), **kwargs)
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "task: binary\nsatisfise:\n  - {metric: f1, min: 0.5}",
            "line 2: unknown key 'satisfise'. Did you mean 'satisfice'?",
        ),
        ("task: binary", "no blocking rule"),
        ("task: binary\nsatisfice: [{metric: f1, min: 0.5, severity: warn}]", "no blocking rule"),
        ("", "is empty"),
        ("- a", "mapping"),
        (
            "task: binary\ntask: binary\noptimize: {metric: f1}",
            "line 2: the key 'task' is given twice",
        ),
        ("optimize: {metric: f1}", "'task' is needed"),
        ("task: binry\noptimize: {metric: f1}", "Did you mean 'binary'?"),
        ("task: binary\noptimize:\n\tmetric: f1", "line 3: not valid YAML"),
        ("task: binary\noptimize: {metric: f1, evidence: unrefuted}", "cannot be 'unrefuted'"),
        (
            "task: binary\noptimize: {metric: f1}\nconfidence: 95",
            "'confidence' must be less than 1",
        ),
        ("task: binary\noptimize: {metric: f1}\ncolumns: {lable: y}", "Did you mean 'label'?"),
        ("task: binary\noptimize: {metric: f1}\nthreshold: .nan", "'threshold' must be a number"),
        (
            "task: regression\nthreshold: 0.5\noptimize: {metric: mae}",
            "line 2: 'threshold' applies",
        ),
        ("task: ranking\noptimize: {metric: ndcg}", "needs `columns: {group"),
        ("task: multiclass\noptimize: {metric: ks}", "per: class"),
        ("task: binary\nsatisfice: {metric: f1, min: 0.5}", "must be a list"),
        (
            "task: binary\ncolumns: {weight: w}\noptimize: {metric: roc_auc, test: delong}",
            "weighted rows",
        ),
        (
            "task: binary\ncolumns: {group: g}\noptimize: {metric: accuracy, test: mcnemar}",
            "grouped rows",
        ),
        ("extends: policy.yaml", "cycle"),
        ("extends: absent.yaml", "line 1: 'extends' names absent.yaml"),
        ("a: !!python/object/apply:os.getcwd []", "not supported"),
        ("a: " + "[" * 100 + "]" * 100, "nested deeper"),
        ("a: &a [*a]", "nested deeper"),
        ("#" * 300_000, "larger than the limit"),
        (
            "a0: &a0 [1, 1]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(25)),
            "aliases",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_policy(write, text, said):
    assert said in faults(write, text)


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("{metric: AUC, min: 0.5}", "Did you mean 'roc_auc'?"),
        ("{metric: false_positive_rate, max: 5}", "could never fail. Did you mean 5%?"),
        ("{metric: recall, min: 90}", "could never pass"),
        ("{metric: recall, max_regression: 2}", "Did you mean 2%?"),
        ("{metric: recall, min: 0,9}", "Write decimals with a point"),
        ("metric: recall\n    min: 0,9", "Write decimals with a point"),
        ("{metric: recall, min:0.9}", "space after the colon"),
        ("{metric: recall, min: true}", "must be a number"),
        ("{metric: recall, min: .inf}", "must be a number"),
        ("{metric: recall, min: , max: 1}", "'min' has no value"),
        ("{metric: recall, min: 5ms}", "is in seconds"),
        ("{metric: log_loss, max: 5%}", "'max: 5%'"),
        ("{metric: recall}", "min, max, max_regression"),
        ("{min: 0.5}", "'metric' is required"),
        ("recall", "each item of 'satisfice' must be a mapping"),
        ("{metric: recall, min: 0.9, max: 0.8}", "'min' is above 'max'"),
        ("{metric: recall, max_regression: -0.1}", "must not be negative"),
        ("{metric: recall, max_regression: 0.1, min_improvement: 0.1}", "not both"),
        ("{metric: recall, max_gap: 0.1}", "needs 'per'"),
        ("{metric: mae, max: 1}", "is for regression, not binary"),
        ("{metric: f1, min: 0.5, options: {avrage: macro}}", "Did you mean 'average'?"),
        ("{metric: f1, min: 0.5, options: {average: macr}}", "Did you mean 'macro'?"),
        ("{metric: fbeta, min: 0.5}", "needs `options: {beta"),
        ("{metric: fbeta, min: 0.5, options: {beta: true}}", "'beta' must be a valid number"),
        ("{metric: fbeta, min: 0.5, options: {beta: -1}}", "'beta' must be greater than 0"),
        ("{metric: reported.hours, max_regression: 1}", "better: higher"),
        ("{metric: reported.hours, max: 1, per: region}", "has no rows"),
        ("{metric: f1, max_regression: 0, test: delong}", "test: auto"),
        ("{metric: accuracy, max_regression: 0.1, test: mcnemar_exact}", "margin other than zero"),
        ("{metric: accuracy, min: 0.1, test: mcnemar}", "no baseline comparison"),
        ("{metric: accuracy, max_regression: 0, test: mcnemars}", "Did you mean 'mcnemar'?"),
    ],
)
def test_a_faulty_rule(write, rule, said):
    message = faults(write, f"task: binary\nsatisfice:\n  - {rule}")
    assert said in message
    assert message.startswith(("policy.yaml, line 3", "policy.yaml, line 4"))


def test_all_faults_come_together_in_order(write):
    message = faults(
        write,
        """
        task: binary
        postive: 1
        optimize: {metric: AUC, evidnce: proven}
        satisfice:
          - {id: a, metric: recall, min: 90}
          - {id: a, metric: fbeta, min: 0.5, options: {b: 2}}
        """,
    )
    assert [int(line.split()[2][:-1]) for line in message.splitlines()] == [2, 3, 3, 5, 6, 6]


def test_a_dict_names_the_key_in_place_of_a_line():
    with pytest.raises(
        gatekeeper.GatekeeperError, match=r"the policy, satisfice\[0\].mn: unknown key"
    ):
        gatekeeper.check("x.csv", {"task": "binary", "satisfice": [{"metric": "f1", "mn": 1}]})
