"""MLflow evaluates two tables of predictions, and validates one against the other."""

import json
import sys

import mlflow
import pandas as pd
from mlflow.models import MetricThreshold, make_metric
from mlflow.models.evaluation.validation import ModelValidationFailedException
from sklearn import metrics

NAMES = {
    "accuracy": "accuracy_score",
    "precision": "precision_score",
    "recall": "recall_score",
    "f1": "f1_score",
    "roc_auc": "roc_auc",
    "log_loss": "log_loss",
}


# Given a table and no model, MLflow computes nothing from scores by itself.
def roc_auc(predictions, targets, score):
    return metrics.roc_auc_score(targets, score)


def log_loss(predictions, targets, score):
    return metrics.log_loss(targets, score, labels=[0, 1])


form = sys.argv[1]
read = pd.read_csv if form == "csv" else pd.read_parquet
results = {}
for model in ("candidate", "baseline"):
    table = read(f"{model}.{form}")
    table["prediction"] = (table["score"] >= 0.5).astype(int)
    with mlflow.start_run():
        results[model] = mlflow.models.evaluate(
            data=table,
            targets="label",
            predictions="prediction",
            model_type="classifier",
            extra_metrics=[
                make_metric(eval_fn=roc_auc, greater_is_better=True),
                make_metric(eval_fn=log_loss, greater_is_better=False),
            ],
        )
thresholds = {
    name: MetricThreshold(min_absolute_change=1e-6, greater_is_better=name != "log_loss")
    for name in NAMES.values()
}
try:
    mlflow.validate_evaluation_results(thresholds, results["candidate"], results["baseline"])
except ModelValidationFailedException as blocked:
    print(blocked, file=sys.stderr)
values = {
    ours: {model: result.metrics[theirs] for model, result in results.items()}
    for ours, theirs in NAMES.items()
}
print(json.dumps(values))
