import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import gatekeeper
from gatekeeper import registry
from gatekeeper.cli.init import TASKS
from gatekeeper.documents.parse import read_document
from gatekeeper.registry import Registry
from tests.helpers import frame, reference

ROWS = 300
rng = np.random.default_rng(0)
Y = (rng.random(ROWS) < 0.3).astype(int)
P = 1 / (1 + np.exp(1.5 - 3 * Y - rng.normal(size=ROWS)))
HARD = (P >= 0.5).astype(int)
K = rng.integers(0, 3, ROWS)
VOTES = rng.random((ROWS, 3)) + 0.7 * np.eye(3)[K]
PK = VOTES / VOTES.sum(axis=1, keepdims=True)
X = rng.normal(10, 3, ROWS)
NEAR = X + rng.normal(size=ROWS)
PETS = np.array(["cat", "dog", "owl"])
WORDS = np.array(["stayed", "churned"])
AT = np.arange(ROWS)


def settings():
    policy = read_document(Path("policy.yaml")).content
    return {k: policy[k] for k in ("task", "positive", "classes") if k in policy} | policy[
        "columns"
    ]


def verdict():
    return gatekeeper.check("candidate.json", "policy.yaml")


@pytest.mark.parametrize(
    ("path", "task", "value"),
    [
        ("two_class_example/two_class_example.csv", "binary", 0.9393),
        ("hpc_cv/hpc_cv.csv", "multiclass", 0.5705),
        ("solubility_test/solubility_test.csv", "regression", 0.7221),
        ("segment_two_models/segment_logistic.csv", "binary", 0.8730),
        ("segment_two_models/segment_naive_bayes.csv", "binary", None),
        ("gsm8k_four_models/results.csv", "per_example", 286 / 1319),
        ("gsm8k_four_models/results.jsonl", "per_example", 286 / 1319),
        ("cochran_q/predictions.csv", "binary", 0.84),
    ],
)
def test_each_public_file_reaches_a_verdict_by_the_command_shown(run, path, task, value):
    folder, name = path.split("/")
    started = run("init", reference(folder) / name)
    [command] = [line for line in started.out.splitlines() if line.startswith("  gatekeeper")]
    judged = json.loads(run(*shlex.split(command)[1:], "--format=json").out)
    assert (settings()["task"], judged["errors"]) == (task, [])
    assert value is None or judged["rules"][0]["value"] == pytest.approx(value, abs=1e-4)


def test_a_second_table_is_a_baseline_as_it_stands(run):
    folder = reference("segment_two_models")
    run("init", folder / "segment_logistic.csv")
    found = gatekeeper.check("candidate.json", "policy.yaml", folder / "segment_naive_bayes.csv")
    assert found.rules[0].test
    assert 0.5 < found.rules[0].baseline_value < found.rules[0].value


SHAPES = {
    "scikit-learn": (
        {"y_true": Y, "y_pred": HARD, "y_prob": P},
        {"task": "binary", "label": "y_true", "prediction": "y_pred", "score": "y_prob"},
    ),
    "proba": ({"age": X, "target": Y, "proba": P}, {"label": "target", "score": "proba"}),
    "camel case": (
        {"PredictedLabel": HARD, "TrueLabel": Y},
        {"label": "TrueLabel", "prediction": "PredictedLabel"},
    ),
    "a fractional prediction": ({"label": Y, "prediction": P}, {"score": "prediction"}),
    "margins": ({"y": 2 * Y - 1, "decision": 9 * P - 4}, {"task": "binary", "score": "decision"}),
    "a label named for its subject": (
        {"customer_id": AT, "churned": Y == 1, "score": P},
        {"id": "customer_id", "label": "churned", "task": "binary"},
    ),
    "a score named for a class": (
        {"outcome": WORDS[Y], "p_stayed": 1 - P},
        {"positive": "stayed", "score": "p_stayed"},
    ),
    "the score of class 0": ({"label": Y, "prob_0": 1 - P}, {"positive": "0"}),
    "a negated name": ({"label": Y, "prob_not_fraud": 1 - P}, {"positive": "0"}),
    "a score that the predictions explain": (
        {"label": Y, "prediction": HARD, "score": 1 - P},
        {"positive": "0"},
    ),
    "both classes' scores": (
        {"label": Y, "prob_0": 1 - P, "prob_1": P},
        {"positive": "1", "class_scores": {"0": "prob_0", "1": "prob_1"}},
    ),
    "two models' scores": ({"label": Y, "score_0": P, "score_1": P**2}, {"positive": "1"}),
    "the winner's confidence": (
        {"label": Y, "prediction_label": HARD, "prediction_score": np.maximum(P, 1 - P)},
        {"prediction": "prediction_label", "score": None},
    ),
    "a column for each class": (
        {"actual": PETS[K], **{f"prob_{PETS[k]}": PK[:, k] for k in (2, 0, 1)}},
        {"task": "multiclass", "class_scores": {pet: f"prob_{pet}" for pet in PETS}},
    ),
    "one-hot labels": (
        {"label": PETS[K], "pred": PETS[PK.argmax(1)], **{p: (PETS[K] == p) * 1 for p in PETS}},
        {"prediction": "pred", "class_scores": None},
    ),
    "lists": ({"label": K, "probs": PK.tolist()}, {"task": "multiclass", "class_scores": "probs"}),
    "lists in their own order": (
        {"label": PETS[K], "pred": PETS[PK.argmax(1)], "probs": PK[:, [2, 0, 1]].tolist()},
        {"classes": ["owl", "cat", "dog"]},
    ),
    "records": (
        {
            "label": PETS[K],
            "probs": [dict(zip(PETS.tolist(), p, strict=True)) for p in PK.tolist()],
        },
        {"class_scores": {pet: f"probs.{pet}" for pet in PETS}},
    ),
    "features that sound like outputs": (
        {"model": Y * 0 + 1, "credit_score": X, "p_value": P[::-1], "target": Y, "y_hat": P},
        {"score": "y_hat", "prediction": None},
    ),
    "a label that the output is named after": (
        {"area": X * 3, "price": X, "pred_error": NEAR - X, "predicted_price": NEAR},
        {"label": "price", "prediction": "predicted_price"},
    ),
    "a model that names two columns": (
        {"outcome": Y, "xgb": HARD, "xgb_prob": P},
        {"label": "outcome"},
    ),
    "weights": ({"label": Y, "pred": HARD, "sample_weight": K + 1}, {"weight": "sample_weight"}),
    "regression": ({"actual": X, "forecast": NEAR}, {"task": "regression", "label": "actual"}),
    "counts": ({"y": X.round(), "y_hat": NEAR}, {"task": "regression", "prediction": "y_hat"}),
    "ranking": (
        {"query": AT // 10, "doc_id": AT % 10, "relevance": K, "score": K + X / 5},
        {"task": "ranking", "group": "query", "id": ["query", "doc_id"], "label": "relevance"},
    ),
    "repeated patients": (
        {"id": AT, "patient_id": AT // 5, "label": Y, "score": P},
        {"task": "binary", "group": "patient_id", "id": "id"},
    ),
    "marks": ({"id": AT, "correct": Y == 0}, {"task": "per_example", "score": "correct"}),
    "marks beside free text": (
        {"target": [f"a{i}" for i in AT], "output": [f"b{i}" for i in AT], "exact_match": 1 - Y},
        {"task": "per_example", "score": "exact_match"},
    ),
    "clusters": ({"x": K + X / 30, "z": X / 30, "cluster": K}, {"task": "clustering"}),
    "labelled clusters": ({"label": PETS[K], "cluster": PK.argmax(1)}, {"task": "clustering"}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_usual_shapes_are_read_the_right_way_round(run, write, shape):
    columns, expected = SHAPES[shape]
    nested = any(isinstance(v, list) and not isinstance(v[0], str) for v in columns.values())
    done = run("init", write("t.parquet" if nested else "t.csv", frame(**columns)))
    assert done.code == 0, done.said
    assert {key: settings().get(key) for key in expected} == expected
    assert all(f" {key} " in done.out for key in settings())
    goal = verdict().rules[0]
    assert goal.status in ("pass", "waived")
    assert goal.metric != "roc_auc" or goal.value == pytest.approx(roc_auc_score(Y, P))


def test_a_model_worse_than_chance_is_not_turned_round(run, write):
    done = run("init", write("t.csv", frame(label=Y, score=1 - P)))
    assert "'score' is lower, not higher, on rows of '1'" in done.said
    assert not verdict().passed


def test_a_direction_taken_from_the_labels_is_flagged(run, write):
    done = run("init", write("t.csv", frame(label=WORDS[Y], score=P)))
    assert "positive churned (its rows have the higher 'score'. Check this one" in done.said


@pytest.mark.parametrize(
    ("name", "values"),
    [("perplexity", -P), ("attack_success", P), ("toxicity_score", P), ("accuracy", -P)],
)
def test_no_direction_is_guessed_from_a_name(run, write, name, values):
    done = run("init", write("t.csv", frame(id=AT, **{name: values})))
    assert done.code == 2 and "--better" in done.said


def test_a_mark_that_is_a_fault_is_kept_low(run, write):
    run("init", write("t.csv", frame(id=AT, toxicity=1 - P / 10)), "--better", "lower")
    assert [rule.status for rule in verdict().rules] == ["waived", "fail"]
    write("old.csv", frame(id=AT, toxicity=1 - P / 20))
    assert gatekeeper.check("candidate.json", "policy.yaml", "old.csv").rules[0].status == "pass"


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"label": HARD, "true_label": Y, "score": P}, [], "Say which with --label"),
        ({"label": HARD, "score": np.maximum(P, 1 - P)}, [], "It may be the confidence"),
        ({"label": Y, "score": P, "split": np.where(K, "train", "test")}, [], "would flatter"),
        ({"label": HARD, "gold_topic": Y, "score": P}, [], "Say which with --label"),
        ({"label": Y, "label_copy": Y}, [], "no column looks like the model's output"),
        ({"label": Y, "other": Y}, [], "no column looks like the model's output"),
        ({"y_true": Y, "xgb": P, "forest": P}, [], "--prediction COLUMN or --score COLUMN"),
        ({"a": X, "b": NEAR}, [], "no column looks like the true labels"),
        ({"label": PETS[K], "pred": K}, [], "Write the classes the same way"),
        ({"label": Y, "score": np.where(AT == 7, np.nan, P)}, [], "line 9"),
        ({"label": Y * 0, "score": P}, [], "every label in 'label' is '0'"),
        ({"label": Y, "score": P}, ["--label=lable"], "Did you mean 'label'?"),
        ({"label": Y, "score": P}, ["--positive=yes"], "'yes' is not in the labels"),
        ({"label": Y, "prob_0": 1 - P}, ["--positive=1"], "is the score of '0'"),
        (
            {"label": Y, "pred": HARD},
            ["--label=label", "--prediction=label"],
            "both the label and the prediction",
        ),
        ({"label": X, "pred": NEAR}, ["--positive=1"], "--positive does not apply"),
        ({"label": Y, "score": P}, ["--template=fairness"], "--per COLUMN"),
        ({"label": Y, "score": P}, ["--template=prod"], "--dev TABLE"),
        ({"label": Y, "score": P}, ["--dev=absent.csv"], "no such file"),
        ({"label": Y, "score": P}, ["--template=serving"], "leave out the table"),
        ({"label": Y, "score": P}, ["--template=retain"], "Did you mean 'retrain'?"),
        ({"label": Y, "score": P}, ["--policy=t.csv/policy.yaml"], "cannot be written"),
        (
            {"label": PETS[K], "probs": [str(row) for row in PK[:, ::-1].tolist()]},
            [],
            "--class NAME",
        ),
    ],
)
def test_what_it_cannot_tell_it_asks_and_writes_nothing(run, write, columns, options, cause):
    done = run("init", write("t.csv", frame(**columns)), *options)
    assert (done.code, done.out) == (2, "")
    assert cause in done.said
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


def test_options_replace_guesses_and_paths_stay_relative(run, write):
    write("data/t.csv", frame(row=AT, a=WORDS[Y], b=P, c=P / 2, part=K))
    told = ["--label=a", "--score=b", "--positive=churned", "--id=row", "--per=part", "--name=m"]
    assert run("init", "data/t.csv", *told, "--manifest=out/m.json", "--policy=p.yml").code == 0
    assert json.loads(Path("out/m.json").read_text())["predictions"] == {"test": "../data/t.csv"}
    found = gatekeeper.check("out/m.json", "p.yml")
    assert (found.candidate.name, found.passed, len(found.rules[-1].details)) == ("m", True, 3)


@pytest.mark.parametrize("existing", ["candidate.json", "policy.yaml"])
def test_it_never_overwrites(run, write, existing):
    write(existing, "mine")
    done = run("init", write("t.csv", frame(label=Y, score=P)))
    assert (done.code, Path(existing).read_text()) == (2, "mine")
    assert {path.name for path in Path().iterdir()} == {"t.csv", existing}


@pytest.mark.parametrize(
    "name", ["no", "007", "1.10", "null", "a: b #c", "*x", '"', "\x1b[31m", "a\nb", "é\x85x", "[1]"]
)
def test_names_stay_text(run, write, name):
    table = frame(**{f"{name} y": np.array(["other", name])[Y], name: P})
    told = [f"--label={name} y", f"--score={name}", f"--positive={name}"]
    done = run("init", write("t.parquet", table), *told)
    assert (settings()["positive"], settings()["score"]) == (name, name)
    assert "\x1b" not in done.out + Path("policy.yaml").read_text()
    assert verdict().passed


def test_a_spreadsheet_export(run, write):
    rows = [f"{'Yes' if y else 'No'};{p:.4f}".replace(".", ",") for y, p in zip(Y, P, strict=True)]
    run("init", write("t.csv", "\r\n".join(["\ufeffActual ;Probability", *rows]).encode()))
    assert (settings()["positive"], verdict().passed) == ("Yes", True)


def test_the_commented_rules_work_when_switched_on(run, write):
    run("init", write("t.csv", frame(label=Y, prediction=HARD, region=K)))
    text = Path("policy.yaml").read_text()
    write("policy.yaml", text.replace("# - {", "- {").replace("# satisfice:", "satisfice:"))
    assert len(verdict().rules) == 3


def test_every_task_can_be_named():
    assert tuple(Registry().provided(registry.TASKS)) == TASKS


def test_the_rehearsal_is_recorded_in_no_ledger(run, write, monkeypatch):
    monkeypatch.setenv("GATEKEEPER_LEDGER", "ledger.db")
    assert run("init", write("t.csv", frame(label=Y, score=P))).code == 0
    assert not Path("ledger.db").exists()
