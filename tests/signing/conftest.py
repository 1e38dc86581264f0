from pathlib import Path

import numpy as np
import onnx
import polars as pl
import pytest

from gatekeeper.signing.keys import generate

# Signing runs the model in a new process, where ONNX loads many times as fast as scikit-learn.
GRAPH = """<ir_version: 8, opset_import: ["": 17]> g (float[N, 2] x) => (int64[N] label)
    <float[2, 2] w = {0, 1, 0, 1}> {z = MatMul(x, w) label = ArgMax<axis=1, keepdims=0>(z)}"""


@pytest.fixture
def project(write):
    """A real model, a policy that it passes, one that it fails, and a key pair."""
    x = np.random.default_rng(0).normal(size=(300, 2))
    label = (x.sum(axis=1) > 0).astype(int)
    write("test.csv", pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "label": label}))
    write("saved.csv", pl.DataFrame({"label": label, "prediction": label}))
    onnx.save(onnx.parser.parse_model(GRAPH), "model.onnx")
    write("run.json", {"name": "churn", "version": "3", "model": "model.onnx"})
    write("saved.json", {"name": "churn", "model": "model.onnx", "predictions": "saved.csv"})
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
    def verify(model="model.onnx", *more, key="gatekeeper.pub"):
        return cli("verify", "attestation.json", "--key", key, "--model", model, *more)

    return verify
