"""A rule kind, a task and a reader from outside the core, through every part of the gate."""

import json

import jsonschema
import polars as pl
import pytest

import gatekeeper
from gatekeeper.policy.load import load_policy
from gatekeeper.report.formats import render
from gatekeeper.scaffold.schemas import build_schema
from gatekeeper.testing import ConformanceError, check_plugin
from tests.helpers import ROOT
from tests.ledger.builders import table
from tests.server.harness import Gate

EXAMPLE = ROOT / "plugins" / "example" / "gatekeeper_example"
RULE, TASK, READER = (str(EXAMPLE / f"{name}.py") for name in ("rule", "task", "reader"))
SHARE = {"task": "binary", "predictions": [{"check": "largest_class", "max": "90%"}]}
KIND = """
from gatekeeper.api import RuleKind, Undefined, hookimpl
from gatekeeper.api.rules import CheckKeys, Judgement, Reads

def judge(rule, context):
    {body}

@hookimpl
def gatekeeper_rules():
    reads = lambda rule: Reads(judged=("test",))
    return [RuleKind("own", judge, keys=CheckKeys, reads=reads, sections={{"own": "checks"}})]
"""


def own(write, body, candidate=None, **options):
    policy = {"task": "binary", "own": [{"check": "own"}]}
    plugin = write("own.py", KIND.format(body=body))
    candidate = table(9) if candidate is None else candidate
    return gatekeeper.check(candidate, policy, plugins=[plugin], **options)


def faults_of(call, *args, **kwargs):
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        call(*args, **kwargs)
    return caught.value.faults


@pytest.mark.parametrize("path", [RULE, TASK, READER])
def test_each_is_under_60_lines(path):
    assert len((EXAMPLE / path).read_text().splitlines()) < 60


def test_the_rule_is_validated_with_lines(write):
    text = "task: binary\npredictions:\n  - check: largest_class\n    max: most\n    splt: dev\n"
    faults = faults_of(load_policy, write("p.yaml", text), [EXAMPLE / RULE])
    assert [(each.file, each.line) for each in faults] == [("p.yaml", 4), ("p.yaml", 5)]
    assert faults_of(load_policy, "p.yaml")[0].line == 2


@pytest.mark.parametrize("form", ["text", "json", "markdown", "junit", "github", "html"])
def test_the_rule_is_in_every_report(form):
    constant = table(0).with_columns(prediction=1)
    verdict = gatekeeper.check(constant, SHARE, plugins=[RULE])
    [rule] = verdict.rules
    assert (rule.kind, rule.status, rule.value) == ("largest_class", "fail", 1)
    assert "commonest prediction" in render(verdict, form)


def test_the_rule_is_in_the_schema():
    schema = build_schema("policy", load_policy(SHARE, [EXAMPLE / RULE]).registry)
    jsonschema.validate(SHARE, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"predictions": [{"check": "largest_class"}]}, schema)


def test_the_rule_counts_as_a_try_and_can_be_rehearsed(write):
    for count, wrong in enumerate((5, 6), start=1):
        verdict = gatekeeper.check(table(wrong), SHARE, plugins=[RULE], ledger="ledger.db")
        assert [use.count for use in verdict.test_uses] == [count]
    on_dev = {"name": "m", "predictions": {"dev": table(5)}}
    assert gatekeeper.check(on_dev, SHARE, plugins=[RULE], on="dev").rules[0].split == "dev"


def test_a_later_try_is_judged_at_its_own_level(write):
    body = 'return rule.result("pass" if context.confidence < 0.96 else "inconclusive")'
    assert [own(write, body, table(n), ledger="l.db").passed for n in (5, 6)] == [True, False]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("return None", "plugin_crashed"),
        ("return Judgement([])", "plugin_crashed"),
        ("return 1 / 0", "plugin_crashed"),
        ('context.rows("dev")', "undeclared_reads"),
        ('context.rows("test").numbers("amount")', "undeclared_reads"),
        ('context.rows("test").outputs[0].text("amount")', "undeclared_reads"),
    ],
)
def test_a_rule_that_misbehaves_is_an_error(write, body, code):
    assert [each.code for each in faults_of(own, write, body)] == [code]


@pytest.mark.parametrize(("field", "owner"), [("columns", ""), ("model_columns", ".outputs[0]")])
def test_other_values_in_a_declared_column_are_a_new_try(write, field, owner):
    body = f'return rule.result("fail", value=context.rows("test"){owner}.numbers("amount")[0])'
    text = KIND.format(body=body).replace("Reads(judged", f'Reads({field}=("amount",), judged')
    policy, plugins = {"task": "binary", "own": [{"check": "own"}]}, [write("own.py", text)]
    for amount in (1, 2):
        rows = table(9).with_columns(amount=amount)
        verdict = gatekeeper.check(rows, policy, plugins=plugins, ledger="l.db")
        assert (verdict.rules[0].value, verdict.test_uses[0].try_number) == (amount, amount)


def test_labels_are_not_given_to_a_rule_that_declares_none(write):
    text = KIND.format(body='context.rows("test").y_true')
    plugin = write("own.py", text.replace("Reads(judged", "Reads(labels=False, judged"))
    policy = {"task": "binary", "own": [{"check": "own"}]}
    [fault] = faults_of(gatekeeper.check, table(9), policy, plugins=[plugin])
    assert fault.code == "undeclared_reads"


def test_a_readers_sample_may_be_a_plain_path(write):
    check_plugin(READER, models={"logfmt": write("good.logfmt", "id=1 label=0\n")})
    with pytest.raises(ConformanceError):
        check_plugin(READER, models={"logfmt": write("bad.logfmt", "id=1 oops\n")})


def test_an_undefined_rule_is_inconclusive(write):
    assert own(write, 'raise Undefined("no rows")').rules[0].status == "inconclusive"


def test_a_server_seals_a_rule_that_prints_the_labels(tmp_path):
    policy = "task: binary\ndatasets: {test: test.csv}\nplugins: own.py\nown: [{check: own}]\n"
    gate = Gate(tmp_path, policies={"floor": policy})
    said = "f\"LABELS {context.rows('test').y_true}\""
    body = f'return rule.result("fail", value=0.4242, message={said})'
    (gate.policies / "own.py").write_text(KIND.format(body=body))
    with gate.started():
        answer = gate.submit("m", "1", 5).json()
        number = answer["ledger"]["id"]
        assert (answer["verdict"], answer["test_uses"][0]["count"]) == ("fail", 1)
        assert "LABELS" in gate.stored(number).rules[0].message
        seen = json.dumps(answer) + gate.get(f"/v1/records/{number}", "submitter").text
        assert "LABELS" not in seen and "0.4242" not in seen
        assert "LABELS" not in gate.get(f"/v1/records/{number}").text


def test_text_reaches_a_metric_from_a_new_format(write):
    words = [f"word{i:03}" for i in range(60)]
    write("test.csv", pl.DataFrame({"id": range(60), "label": words}))
    for name, step in (("new", 10), ("old", 2)):
        said = [word if i % step else "xxxxxxx" for i, word in enumerate(words)]
        write(f"{name}.logfmt", "".join(f"id={i} prediction={w}\n" for i, w in enumerate(said)))
    policy = {"task": "spelling", "datasets": {"test": "test.csv"}}
    policy["optimize"] = {"metric": "similarity"}
    verdict = gatekeeper.check(
        "new.logfmt", policy, "old.logfmt", plugins=[TASK, READER], ledger="l"
    )
    rule = verdict.rules[0]
    assert (rule.status, rule.value, rule.baseline_value) == ("pass", 0.9, 0.5)
    assert "similarity" in render(verdict, "html")


def test_a_plain_function_of_text_gets_an_interval(write):
    plugin = """
        from gatekeeper.api import Metric, hookimpl

        def same(y_true, y_pred):
            return (y_true == y_pred).mean()

        @hookimpl
        def gatekeeper_metrics():
            return [Metric("same", same, better="higher")]
    """
    new, old = (
        pl.DataFrame({"label": ["a", "b"] * 50, "prediction": ["x"] * n + (["a", "b"] * 50)[n:]})
        for n in (4, 40)
    )
    policy = {"task": "spelling", "optimize": {"metric": "same"}}
    rule = gatekeeper.check(new, policy, old, plugins=[TASK, write("same.py", plugin)]).rules[0]
    assert (
        rule.status == "pass" and rule.difference_interval[0] < 0.36 < rule.difference_interval[1]
    )


def test_a_readers_fault_names_the_file(write):
    [fault] = faults_of(
        gatekeeper.check, write("c.logfmt", "id=1 oops\n"), SHARE, plugins=[RULE, READER]
    )
    assert fault.code == "invalid_table" and "c.logfmt" in str(fault)
