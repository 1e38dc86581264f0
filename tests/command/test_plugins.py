import json
import os

import numpy as np
import pytest
from scipy import stats

import gatekeeper
from tests.helpers import ROOT, judged, refusal
from tests.metrics.cases import table_for

EXAMPLE = ROOT / "plugins" / "example" / "gatekeeper_example"
OURS, THEIRS = table_for("regression", 0, 600), table_for("regression", 0, 600, model=1)
TEMPLATE = """
import numpy as np, os, sys
from gatekeeper.api import *
def function({inputs}):
    {body}
@hookimpl
def gatekeeper_metrics():
    return [Metric("{name}", function, better="lower")]
"""
RULE = {"metric": "mine", "max": 100}


def plugin(body, name="mine", inputs="y_true, y_pred"):
    return TEMPLATE.format(body=body, name=name, inputs=inputs)


def install(write, name, source):
    """Lay out a distribution in ./site, as an installer would."""
    write(f"site/{name}.py", source)
    write(f"site/{name}-1.0.dist-info/METADATA", f"Name: {name}\nVersion: 1.0\n")
    write(f"site/{name}-1.0.dist-info/entry_points.txt", f"[gatekeeper]\n{name} = {name}\n")
    return {
        "env": os.environ
        | {"PYTHONPATH": os.pathsep.join(["site", *filter(None, [os.environ.get("PYTHONPATH")])])}
    }


def test_a_plain_function_gets_a_paired_interval_and_slices():
    rule = {"metric": "tail_error", "options": {"quantile": 0.9}, "max_regression": 0.5}
    found = judged(OURS, rule, "regression", THEIRS, plugins=EXAMPLE / "metric.py")
    errors = [(t["label"] - t["prediction"]).abs().to_numpy() for t in (OURS, THEIRS)]
    expected = stats.bootstrap(
        errors,
        lambda a, b: np.quantile(a, 0.9) - np.quantile(b, 0.9),
        paired=True,
        method="percentile",
        n_resamples=999,
        random_state=0,
    )
    assert (found.status, found.value) == ("pass", np.quantile(errors[0], 0.9))
    assert found.difference_interval == pytest.approx(tuple(expected.confidence_interval), abs=0.1)
    sliced = judged(
        OURS,
        rule | {"per": "part", "resamples": 50},
        "regression",
        THEIRS,
        plugins=EXAMPLE / "metric.py",
    )
    assert all(each.difference_interval for each in sliced.details)
    assert "'quantile' must be a valid number" in refusal(
        OURS, rule | {"options": {"quantile": "high"}}, "regression", plugins=EXAMPLE / "metric.py"
    )


@pytest.mark.parametrize(
    ("metric", "task", "method"),
    [
        ("youden_j", "binary", "jackknife_score"),
        ("false_discovery_rate", "binary", "clopper_pearson"),
        ("share_within", "regression", "clopper_pearson"),
        ("forecast_ratio", "regression", "jackknife_score"),
        ("error_quantile", "regression", "order_statistics"),
        ("score_separation", "binary", "jackknife_score"),
    ],
)
def test_each_fast_form_gives_the_bootstraps_interval_without_resampling(metric, task, method):
    fast, slow = (
        judged(
            table_for(task, 0, 1500),
            {"metric": metric, "min": 0, "test": test, "resamples": 400},
            task,
            plugins=EXAMPLE / "fast_metrics.py",
        )
        for test in ("auto", "bootstrap")
    )
    assert fast.test == method
    assert fast.interval == pytest.approx(slow.interval, abs=0.5 * np.ptp(slow.interval))


def test_a_third_party_test():
    ours, theirs = table_for("binary", 0, 800), table_for("binary", 0, 800, model=1)
    rule = {"metric": "accuracy", "max_regression": 0.2, "test": "hoeffding"}
    found = judged(ours, rule, baseline=theirs, plugins=EXAMPLE / "stat_test.py")
    assert (found.test, found.status) == ("hoeffding", "pass")
    assert np.ptp(found.difference_interval) == pytest.approx(2 * np.sqrt(2 * np.log(40) / 800))
    assert "does not fit" in refusal(
        ours, rule | {"metric": "f1"}, baseline=theirs, plugins=EXAMPLE / "stat_test.py"
    )


@pytest.mark.parametrize(
    "keys",
    [
        {"min": 0},
        {"max": 1},
        {"max_regression": 9},
        {"max": 1, "evidence": "unrefuted"},
        {"max_gap": 1, "per": "part"},
    ],
)
@pytest.mark.parametrize("body", ["return np.nan", "return -np.inf", "raise Undefined('no data')"])
def test_no_number_is_no_pass(write, keys, body):
    found = judged(
        OURS, {"metric": "mine", **keys}, "regression", THEIRS, plugins=write("p.py", plugin(body))
    )
    assert found.status == "inconclusive"


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (plugin("return 1 / 0"), "crashed: ZeroDivisionError: division by zero (p.py, line 4)"),
        (plugin("sys.exit(0)"), "SystemExit"),
        (plugin("return None"), "not one number"),
        (plugin("return y_pred"), "not one number"),
        (plugin("y_pred[0] = 1"), "read-only"),
        (plugin("return 1", inputs="labels"), "'labels', which is not an input"),
        (plugin("return 1", name="mae"), "given twice: by plugin 'builtin'"),
        (plugin("return 1").replace("@hookimpl", ""), "needs the decorator @hookimpl"),
        (plugin("return 1").replace("_metrics", "_metric"), "Did you mean 'gatekeeper_metrics'?"),
        ("def (", "SyntaxError"),
    ],
    ids=range(10),
)
def test_a_faulty_plugin_is_named(write, source, said):
    message = refusal(OURS, RULE, "regression", plugins=write("p.py", source))
    assert said in message
    assert "plugin 'p' (p.py)" in message


def test_weights_are_never_ignored(write):
    path = write("p.py", plugin("return np.mean(y_true - y_pred)"))
    assert "takes no 'weight'" in refusal(
        OURS, RULE, "regression", plugins=path, columns={"weight": "w"}
    )


def test_a_mean_that_looks_across_rows_is_still_right_in_slices(write):
    path = write("p.py", plugin("return Mean((y_pred - y_pred.mean()) ** 2)"))
    policy = {"task": "regression", "satisfice": [RULE | {"per": "part", "resamples": 20}]}
    found = gatekeeper.check(OURS, policy, plugins=[path]).rules[0]
    assert found.details[2].value == pytest.approx(OURS.filter(part=2)["prediction"].var(ddof=0))


def test_what_a_plugin_prints_stays_out_of_the_json(cli, write):
    write("policy.json", {"task": "regression", "satisfice": [RULE | {"resamples": 19}]})
    write("p.py", plugin("print('noise'); os.write(1, b'noise'); return np.mean(y_pred)"))
    done = cli(
        "check",
        write("t.csv", OURS),
        "--policy",
        "policy.json",
        "--plugin",
        "p.py",
        "--format",
        "json",
    )
    assert json.loads(done.stdout)["verdict"] == "pass"
    assert "noise" in done.stderr


def test_a_broken_installed_plugin_stops_only_the_policies_that_need_it(cli, write):
    install(write, "twin", plugin("return 0", name="mse"))
    site, table = install(write, "broken", "import no_such_library"), write("t.csv", OURS)
    for metric, code, said in (("mae", 0, ""), ("mine", 2, "'broken'"), ("mse", 2, "'twin'")):
        write("policy.json", {"task": "regression", "satisfice": [RULE | {"metric": metric}]})
        done = cli("check", table, "--policy", "policy.json", **site)
        assert done.returncode == code
        assert said in done.stderr
    listing = cli("plugins", "--plugin", EXAMPLE / "metric.py", **site).stdout
    for said in (
        "builtin, from model-gatekeeper",
        "broken, from broken 1.0",
        "no_such_library",
        "quantile: float (default 0.95)",
    ):
        assert said in listing


def test_a_plain_function_doubts_agreement_about_as_much_as_its_fast_form(write):
    path = write("p.py", plugin("return np.abs(y_true - y_pred).mean()"))
    plain, fast = (
        judged(
            OURS, {"metric": name, "max_regression": 1}, "regression", OURS, plugins=path
        ).difference_interval
        for name in ("mine", "mae")
    )
    assert plain == pytest.approx(fast, rel=0.3)
