"""A version reports its own logged model's metrics, where one run logged several."""

import pytest
from sklearn.dummy import DummyClassifier

from gatekeeper_builtin.stores.mlflow_registry import fetch


@pytest.fixture
def report(mlflow, client, tmp_path):
    """Run the steps in one run, and return each model's reported metrics.

    A step is a model's name, to log it, or (value, name), to log `f1` for it or for no model.
    """

    def report(steps):
        models = {}
        with mlflow.start_run(experiment_id="0"):
            for step in steps:
                if isinstance(step, str):
                    models[step] = mlflow.sklearn.log_model(
                        DummyClassifier(), name=step, pip_requirements=[]
                    ).model_id
                else:
                    mlflow.log_metric("f1", step[0], model_id=models.get(step[1]))
        found = {}
        for name, model_id in models.items():
            mlflow.register_model(f"models:/{model_id}", model_id)
            fetched = fetch(f"models:/{model_id}/1", tmp_path / name)
            found[name] = fetched.manifest["metrics"].get("f1")
        return found

    return report


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["a", (0.6, "a"), "b", (0.9, "b")], {"a": 0.6, "b": 0.9}),
        (["a", (0.9, "a"), "b"], {"a": 0.9, "b": None}),
        ([(0.6, None), "a", (0.9, None), "b"], {"a": None, "b": None}),
        (["a", (0.9, None), "b", (0.6, None)], {"a": 0.9, "b": None}),
        (["a", "b", (0.6, "a"), (0.9, "b")], {"a": 0.6, "b": 0.9}),
        ([(0.5, None), "a", (0.6, None)], {"a": 0.6}),
    ],
)
def test_a_siblings_metric_is_never_reported(report, steps, expected):
    assert report(steps) == expected
