"""MLflow's scoring server and MLServer give the verdict of the same model in a process."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import gatekeeper

pytestmark = pytest.mark.services
RULES = [{"metric": "accuracy", "min": 0.7}, {"metric": "log_loss", "max": 0.2}]


@pytest.fixture
def rows(write):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"price": rng.normal(size=500), "city": rng.choice(["Köln", "Ulm"], 500)})
    x["items"] = rng.integers(1, 9, 500)
    y = (x["price"] + (x["city"] == "Ulm") + rng.normal(0, 0.5, 500) > 0.5).astype(int)
    x.loc[::17, "price"] = np.nan
    x.assign(label=y).to_csv("test.csv", index=False)
    return x, y


@pytest.fixture
def fitted(rows):
    columns = make_column_transformer(
        (SimpleImputer(), ["price", "items"]), (OneHotEncoder(), ["city"])
    )
    model = make_pipeline(columns, LogisticRegression()).fit(*rows)
    joblib.dump(model, "model.joblib")
    return model


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, ready, **variables):
    """Start a server, wait until the address `ready` answers, and end it afterwards."""
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "1"}
    with subprocess.Popen(command, env=os.environ | quiet | variables) as server:
        try:
            for _ in range(900):
                assert server.poll() is None, "the server did not start"
                with suppress(httpx.TransportError):
                    if httpx.get(ready, trust_env=False).is_success:
                        break
                time.sleep(0.2)
            yield
        finally:
            with suppress(psutil.Error):
                for each in psutil.Process(server.pid).children(recursive=True):
                    each.kill()
            server.kill()


def expect_same_verdict(local, served, rules=RULES, task="binary"):
    policy = {"task": task, "datasets": {"test": "test.csv"}, "endpoints": served["url"]}
    here, there = (
        gatekeeper.check({"name": "m", "model": model}, policy | {"satisfice": rules})
        for model in (local, served)
    )
    for first, second in zip(here.rules, there.rules, strict=True):
        assert first.status == second.status
        assert [second.value, *second.interval] == pytest.approx([first.value, *first.interval])
    probed = {"satisfice": [{"metric": "error_rate", "max": 0}], "probes": {"runs": 40}}
    assert gatekeeper.check({"name": "m", "model": served}, policy | probed).passed


def test_mlflow_scoring_server(fitted, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    pytest.importorskip("mlflow.sklearn").save_model(
        fitted,
        "saved",
        pip_requirements=[],
        pyfunc_predict_fn="predict_proba",
        serialization_format="cloudpickle",
    )
    from mlflow.pyfunc.scoring_server import get_cmd

    # The command that `mlflow models serve` runs, without the seconds that its own start takes.
    port = find_free_port()
    command, variables = get_cmd(os.path.realpath("saved"), port, "127.0.0.1")
    url = f"http://127.0.0.1:{port}"
    with running([sys.executable, "-m", *command.split()], f"{url}/ping", **variables):
        expect_same_verdict("model.joblib", {"url": url, "protocol": "mlflow"})


def test_mlserver(fitted, rows, write):
    program = os.environ.get("MLSERVER") or shutil.which("mlserver")
    if not program:
        pytest.skip("set MLSERVER to the mlserver command; .ci/run does")
    joblib.dump(LinearRegression().fit(rows[0][["items"]].to_numpy(), rows[1]), "line.joblib")
    for name, file in (("m", "model.joblib"), ("line", "line.joblib")):
        model = {"name": name, "implementation": "mlserver_sklearn.SKLearnModel"}
        model["parameters"] = {"uri": os.path.realpath(file)}
        write(f"repository/{name}/model-settings.json", json.dumps(model))
    port = find_free_port()
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": find_free_port()}
    settings |= {"parallel_workers": 0, "metrics_endpoint": None, "debug": False}
    write("repository/settings.json", json.dumps(settings))
    url = f"http://127.0.0.1:{port}/v2/models"
    with running([program, "start", "repository"], f"{url}/m/ready", PYTHONPATH=""):
        expect_same_verdict("model.joblib", {"url": f"{url}/m", "protocol": "kserve"})
        served = {"url": f"{url}/line", "protocol": "kserve", "features": ["items"]}
        local = {"path": "line.joblib", "features": ["items"]}
        expect_same_verdict(local, served, [{"metric": "mae", "max": 1}], "regression")
