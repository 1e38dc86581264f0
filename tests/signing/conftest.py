from pathlib import Path

import joblib
import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from gatekeeper.signing.keys import generate


@pytest.fixture
def project(write):
    """A real model, a policy that it passes, one that it fails, and a key pair."""
    x = np.random.default_rng(0).normal(size=(300, 2))
    label = (x.sum(axis=1) > 0).astype(int)
    write("test.csv", pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "label": label}))
    model = LogisticRegression().fit(x, label)
    write("saved.csv", pl.DataFrame({"label": label, "prediction": model.predict(x)}))
    joblib.dump(model, "model.joblib")
    write("run.json", {"name": "churn", "version": "3", "model": "model.joblib"})
    write("saved.json", {"name": "churn", "model": "model.joblib", "predictions": "saved.csv"})
    for name, rule in (("policy", {"min": 0.9}), ("strict", {"max": 0.5})):
        policy = {"task": "binary", "datasets": {"test": "test.csv"}}
        policy["columns"] = {"features": ["a", "b"]}
        write(f"{name}.json", policy | {"satisfice": [{"metric": "accuracy", **rule}]})
    generate(Path("gatekeeper.key"))


@pytest.fixture
def sign(project, cli):
    def sign(candidate="saved.json", *more, policy="policy.json", key="gatekeeper.key", **options):
        return cli("check", candidate, "--policy", policy, "--sign", key, *more, **options)

    return sign


@pytest.fixture
def verify(cli):
    def verify(model="model.joblib", *more, key="gatekeeper.pub"):
        return cli("verify", "attestation.json", "--key", key, "--model", model, *more)

    return verify
