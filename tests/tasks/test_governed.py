"""Each task with a ledger and on a server: tries, a stored champion, and sealed labels."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gatekeeper
from gatekeeper.scaffold.templates import template
from tests.helpers import frame, judged
from tests.server.harness import Gate
from tests.tasks.builders import make_qrels, make_run, make_sentences, values

QRELS, RNG = make_qrels(60), np.random.default_rng(0)
SETS, LUCK = RNG.random((200, 3)) < 0.4, RNG.random((200, 3))


def run(level):
    return make_run(QRELS, level / 2, seed=level).filter(pl.col("query") != "q7")


def sentences(level):
    return make_sentences(200, 0.6 / level, level)


def sets(level):
    def spell(matrix):
        return ["|".join(np.array(["secret", "b", "c"])[row]) for row in matrix]

    return frame(id=range(200), label=spell(SETS), prediction=spell(SETS ^ (0.4 / level > LUCK)))


def intervals(level):
    ends = {"m-lo": -2.0 - 9 / level, "m-hi": 2.0 + 9 / level}
    table = frame(id=range(200), label=LUCK[:, 0], m=LUCK[:, 1])
    return table.with_columns(**{name: pl.lit(end) for name, end in ends.items()})


ENDS = {"prediction": "m", "lower": "{prediction}-lo", "upper": "m-hi"}
TASKS = {
    "retrieval": (run, QRELS, {"metric": "ndcg"}, {}),
    "text": (sentences, sentences(1).drop("prediction"), {"metric": "chrf"}, {}),
    "multilabel": (sets, sets(1).drop("prediction"), {"metric": "f1"}, {}),
    "regression": (
        intervals,
        intervals(1).select("id", "label"),
        {"metric": "interval_score", "options": {"level": 0.8}},
        ENDS,
    ),
}


def make_policy(task):
    _, _, goal, columns = TASKS[task]
    limit = {"id": "floor", **goal, "min": 1 if task == "text" else 0.01}
    keys = {"task": task, "datasets": {"test": f"{task}.csv"}, "columns": columns}
    return json.dumps(keys | {"baseline": "ledger", "optimize": goal, "satisfice": [limit]})


@pytest.mark.parametrize("task", TASKS)
def test_a_champion_is_stored_and_new_answers_are_a_new_try(write, task):
    make, dataset, *_ = TASKS[task]
    write(f"{task}.csv", dataset)
    policy = write("policy.json", make_policy(task))

    def model(table):
        write("m.csv", table.drop("label", strict=False))
        return {"name": "m", "predictions": "m.csv"}

    def check(table):
        verdict = gatekeeper.check(model(table), policy, ledger="l.db")
        return verdict.passed, verdict.test_uses[0].position

    assert gatekeeper.promote(model(make(2)), policy, "trivial", ledger="l.db").ledger.promoted
    assert check(make(1)) == (False, 2)
    assert check(make(1).reverse()) == (False, 2)
    assert check(make(6)) == (True, 3)


@pytest.mark.services
def test_a_server_judges_each_task_and_tells_no_label(tmp_path):
    gate = Gate(tmp_path, policies={task: make_policy(task) for task in TASKS})
    for task, (_, dataset, *_) in TASKS.items():
        dataset.write_csv(gate.policies / f"{task}.csv")

    def send(task, level, table=None, **fields):
        table = TASKS[task][0](level) if table is None else table
        data = table.drop("label", strict=False).with_columns(unread=1).write_csv().encode()
        manifest = {"name": task, "version": level, "predictions": "t.csv"}
        return gate.send(manifest, {"t.csv": data}, "submitter", policy=task, **fields)

    with gate.started():
        for task in TASKS:
            first = send(task, 2, baseline="trivial")
            assert first.json()["verdict"] == "pass", first.text
            assert gate.approve(first).json()["ledger"]["promoted"]
            worse, better = send(task, 1).json(), send(task, 6).json()
            assert (worse["verdict"], better["verdict"]) == ("fail", "pass"), (worse, better)
            assert all(rule.get("value") is None for rule in better["rules"])
        unknown = send("multilabel", 7, sets(1).with_columns(prediction=pl.lit("zzz")))
        assert unknown.json()["verdict"] != "pass" and "secret" not in unknown.text


@pytest.mark.parametrize("task", ["retrieval", "text", "multilabel"])
def test_init_and_explain(write, cli, task):
    make, dataset, *_ = TASKS[task]
    more = ["--qrels", write("q.csv", dataset)] if task == "retrieval" else []
    made = cli("init", write("new.csv", make(20)), "--task", task, *more)
    assert made.returncode == 0, made.stderr
    write("old.csv", make(1))
    Path("policy.yaml").write_text(Path("policy.yaml").read_text() + "missing: worst\n")
    assert gatekeeper.check("candidate.json", "policy.yaml", "old.csv").passed
    assert not gatekeeper.check("old.csv", "policy.yaml", "candidate.json").passed
    assert gatekeeper.explain("old.csv", "policy.yaml", "candidate.json").regressed > 0


def test_the_ready_policy_for_retrieval(write):
    write("qrels.txt", "".join(f"{q} 0 {d} {grade}\n" for q, d, grade, _ in QRELS.rows()))
    policy = write("policy.yaml", template("retrieval"))
    assert gatekeeper.check(make_run(QRELS, 3), policy, make_run(QRELS, 0.3)).passed
    assert not gatekeeper.check(make_run(QRELS, 0.3), policy, make_run(QRELS, 3)).passed


def test_a_teams_own_metric_or_figure_of_the_same_name_keeps_its_meaning(write):
    plugin = """
from gatekeeper.api import Mean, Metric, hookimpl

@hookimpl
def gatekeeper_metrics():
    return [Metric("smape", lambda y_true: Mean(0 * y_true + 15), better="lower")]
"""
    table = frame(label=LUCK[:, 0], prediction=LUCK[:, 1])
    assert values(table, "regression", "smape", plugins=[write("own.py", plugin)]) == [15]
    model = {"name": "m", "metrics": {"smape": 12.5}}
    assert judged(model, {"metric": "reported.smape", "max": 15}).status == "pass"
