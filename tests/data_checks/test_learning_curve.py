import pandas as pd
import pytest

import gatekeeper
from tests.data_checks.helpers import refused
from tests.helpers import frame

KERAS = """
    epoch,accuracy,loss,val_accuracy,val_loss
    0,0.70,0.60,0.72,0.55
    1,0.80,0.45,NA,NA
    2,0.88,0.30,0.84,0.40
    3,0.95,0.15,0.83,0.52
"""
LIGHTNING = """
    epoch,step,train_loss_epoch,train_loss_step,val_loss
    0,49,,0.9,
    0,99,,,0.50
    0,99,0.7,,
    1,149,,,0.30
    1,199,,,0.45
    1,199,0.2,,
"""


def curve(history, metric="log_loss", max_drop=0.05, **keys):
    policy = {"learning_curve": {"metric": metric, "max_drop": max_drop, **keys}}
    return gatekeeper.check({"name": "m", "history": history}, policy).rules[0]


def test_a_keras_log(write):
    columns = {"step": "epoch", "train_log_loss": "loss", "dev_log_loss": "val_loss"}
    result = curve({"path": write("log.csv", KERAS), "columns": columns})
    assert (result.status, result.best_step, result.value) == ("fail", 2, 0.52)
    assert "overfitting" in result.message
    assert "epoch 2" in result.advice


def test_keras_names_need_no_mapping_and_the_limit_is_inclusive(write):
    write("log.csv", KERAS)
    assert curve("log.csv", "accuracy", 0.01).status == "pass"
    assert curve("log.csv", "accuracy", "1%").status == "fail"
    assert curve("log.csv", "loss").status == "fail"


@pytest.mark.parametrize(("counter", "best"), [("step", 149), ("epoch", 1)])
@pytest.mark.parametrize("load", [str, pd.read_csv, lambda path: pd.read_csv(path)[::-1]])
def test_a_lightning_log(write, counter, best, load):
    columns = {"step": counter, "dev_log_loss": "val_loss", "train_log_loss": "train_loss_epoch"}
    result = curve({"path": load(write("metrics.csv", LIGHTNING)), "columns": columns})
    assert (result.status, result.best_step, result.value, result.rows) == ("fail", best, 0.45, 3)


@pytest.mark.parametrize("last", ["nan", "inf"])
def test_a_run_that_diverged_fails(write, last):
    text = write("log.csv", f"step,dev_log_loss\n1,0.5\n2,0.4\n3,{last}\n")
    for history in (text, frame(step=[1, 2, 3], dev_log_loss=[0.5, 0.4, float(last)])):
        result = curve(history)
        assert result.status == "fail"
        assert "diverged" in result.message


@pytest.mark.parametrize("values", [[0.4, None], [float("nan")] * 2])
def test_no_curve_is_not_a_pass(values):
    assert curve(frame(step=[1, 2], dev_log_loss=values)).status == "inconclusive"


def test_faults_in_the_history_are_named(write):
    policy = {"learning_curve": {"metric": "loss", "max_drop": 1}}
    assert "Name it under 'history'" in refused(gatekeeper.check, {"name": "m"}, policy)
    assert "no column 'dev_log_loss'" in refused(curve, write("log.csv", KERAS))
    assert "go on the left" in refused(curve, {"path": "log.csv", "columns": {"val_loss": "x"}})
    twice = write("twice.csv", "step,dev_log_loss\n1,0.5\n2,0.4\n1,0.9\n")
    assert "line 4" in refused(curve, twice)


def test_an_unknown_metric_needs_its_direction():
    history = frame(step=[1, 2], dev_comet=[30, 20])
    assert "better: higher" in refused(curve, history, "comet")
    assert curve(history, "comet", 2, options={"better": "higher"}).status == "fail"
