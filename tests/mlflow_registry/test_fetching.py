import gc
import json
import os
import socket
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import gatekeeper
from gatekeeper.api import Unfit
from gatekeeper.models.manifest import load_model
from gatekeeper.testing import SampleModel, check_plugin
from gatekeeper_builtin.runners import RUNNERS
from gatekeeper_builtin.runners.pyfunc import pyfunc
from gatekeeper_builtin.stores import STORES
from gatekeeper_builtin.stores.mlflow_client import connected
from tests.mlflow_registry.conftest import free_port


def refusal(uri):
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        load_model(uri, "candidate")
    return str(caught.value)


def test_a_version_is_judged_against_the_policys_alias(name, server, trained, rows, cli, mlflow):
    env = os.environ | {"MLFLOW_TRACKING_URI": f"http://ci:hunter2@127.0.0.1:{server}"}
    cli("keygen")
    options = ["--policy", "rules/policy.json", "--format", "json", "--sign", "gatekeeper.key"]
    done = cli("check", f"models:/{name}/2", *options, env=env)
    verdict = json.loads(done.stdout)
    assert (done.returncode, "hunter2" in done.stdout + done.stderr) == (0, False), done.stderr
    assert verdict["candidate"] == {"name": name, "version": "2", "params": {"columns": "2"}}
    assert verdict["baseline"]["version"] == "1"
    weak, good = (
        roc_auc_score(rows.label, model.predict_proba(rows[model.feature_names_in_])[:, 1])
        for model, _ in trained
    )
    rule = verdict["rules"][0]
    assert (rule["value"], rule["baseline_value"]) == pytest.approx((good, weak))
    assert f"models:/{name}/1/MLmodel" in [each["path"] for each in verdict["inputs"]]
    for version, code in (("2", 0), ("1", 1)):
        mlflow.artifacts.download_artifacts(f"models:/{name}/{version}", dst_path=version)
        checked = cli("verify", "attestation.json", "--key", "gatekeeper.pub", "--model", version)
        assert checked.returncode == code


def test_what_the_registry_lacks_is_named(name):
    assert "with the number 9" in refusal(f"models:/{name}/9")
    assert "with the alias 'absent'" in refusal(f"models:/{name}@absent")
    assert "no version of 'absent'" in refusal("models:/absent@champion")
    for uri in (f"models:/{name}", f"models:/{name}/latest", f"models:/{name}/Production"):
        assert "name a version as" in refusal(uri)


def test_fetched_files_are_removed(name):
    model = load_model(f"models:/{name}@champion", "baseline")
    folder = model.origin.folder
    assert (model.origin.uri, (folder / "MLmodel").exists()) == (f"models:/{name}/1", True)
    del model
    gc.collect()
    assert not folder.exists()


def test_a_models_metadata_sets_its_threshold(name, client, mlflow, trained):
    for own in ({"threshold": 0.3}, {"treshold": 0.3}):
        (key,) = own
        metadata = {"gatekeeper": own}
        mlflow.sklearn.save_model(trained[1][0], key, metadata=metadata, pip_requirements=[])
        run = trained[1][1]
        client.log_artifacts(run.run_id, key, key)
        client.create_model_version(name, f"{run.artifact_uri}/{key}", run.run_id)
    assert load_model(f"models:/{name}/3", "candidate").manifest.threshold == 0.3
    assert "may hold only threshold" in refusal(f"models:/{name}/4")


def test_the_store_and_the_runner_conform(name, trained, rows):
    uri, batch = f"models:/{name}/2", rows[["age", "spend"]].head(9)
    check_plugin(STORES[0], models={"models": SampleModel(f"models:/{name}@champion", None)})
    model = load_model(uri, "candidate")
    sample = SampleModel(model.paths[0], batch, trained[1][0].predict_proba(batch))
    check_plugin(next(r for r in RUNNERS if r.name == "pyfunc"), models={"pyfunc": sample})


def test_a_local_python_model_needs_no_server_or_runner(mlflow, write):
    script = """
        import mlflow
        class Rent(mlflow.pyfunc.PythonModel):
            def predict(self, context, model_input, params=None):
                rent = model_input.rooms * model_input.zip.map({"01": 2.0, "10": 3.0})
                return rent.to_frame("rent")
        mlflow.models.set_model(Rent())
    """
    example = pd.DataFrame({"zip": ["01"], "rooms": np.array([1], "int32")})
    mlflow.pyfunc.save_model(
        "rent",
        python_model=write("rent.py", script),
        signature=mlflow.models.infer_signature(example),
        pip_requirements=[],
    )
    policy = {
        "task": "regression",
        "datasets": {"test": write("test.csv", "rooms,zip,label\n1,10,3\n2,10,6\n3,10,9.5\n")},
        "satisfice": [{"metric": "max_error", "max": 1}],
    }
    assert gatekeeper.check({"name": "rent", "model": "rent"}, policy).rules[0].value == 0.5


def test_a_tensor_signature_gets_its_type(mlflow, write):
    from sklearn.linear_model import LinearRegression

    x = np.arange(12, dtype="float32").reshape(6, 2) ** 2
    signature = mlflow.models.infer_signature(x)
    fitted = LinearRegression().fit(x, x.sum(axis=1))
    mlflow.sklearn.save_model(fitted, "sum", signature=signature, pip_requirements=[])
    loaded = pyfunc(Path("sum"), None, 1)
    assert (loaded.input, loaded.width) == ("numpy", 2)
    assert loaded.outputs(loaded.prepare(np.array([[1, 2]]))) == pytest.approx([3], abs=1e-2)


@pytest.mark.parametrize("password", ["hunter2", "hunter2%40x"])
def test_a_server_that_is_down_is_an_error_soon(mlflow, monkeypatch, capfd, password):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ci:{password}@127.0.0.1:{free_port()}")
    start = time.monotonic()
    said = refusal("models:/churn/1")
    assert ("cannot connect" in said, time.monotonic() - start < 10) == (True, True)
    assert "hunter2" not in said + "".join(capfd.readouterr())


def test_secrets_that_an_error_repeats_are_masked(mlflow, monkeypatch):
    address = f"http://ci:hunter%322@127.0.0.1:{free_port()}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "hunter3")
    with pytest.raises(Unfit, match="403 from") as caught, connected():
        raise OSError(f"403 from {address}/file?signature=hunter4 for hunter22, Bearer hunter3")
    assert "hunter" not in str(caught.value)


def test_a_one_file_plugin_can_be_a_store(write):
    plugin = """
        from gatekeeper.api import Fetched, Store, hookimpl
        def fetch(uri, folder):
            (folder / "numbers.json").write_text('{"hours": 0.5}')
            return Fetched("shelf:/m/7", {"name": "m", "version": 7, "metrics": "numbers.json"})
        @hookimpl
        def gatekeeper_stores():
            return [Store("shelf", fetch)]
    """
    policy = {"satisfice": [{"metric": "reported.hours", "max": 1}]}
    verdict = gatekeeper.check("shelf:/m@new", policy, plugins=[write("shelf.py", plugin)])
    assert (str(verdict.candidate), verdict.rules[0].value) == ("m 7", 0.5)


def test_a_server_that_hangs_is_an_error_soon(mlflow, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
        start = time.monotonic()
        assert "no answer in 1 s" in refusal("models:/churn/1")
        assert time.monotonic() - start < 10


def test_an_unknown_scheme_is_refused_without_its_secrets():
    said = refusal("bucket://ci:hunter2@127.0.0.1/model.json?token=hunter2")
    assert ("no model store 'bucket'" in said, "hunter2" in said) == (True, False)


def test_with_no_server_named_nothing_is_made(cli, write):
    write("policy.json", {"satisfice": [{"metric": "reported.hours", "max": 1}]})
    env = {name: value for name, value in os.environ.items() if not name.endswith("_URI")}
    done = cli("check", "models:/churn/1", "--policy", "policy.json", env=env)
    assert (done.returncode, "set MLFLOW_TRACKING_URI" in done.stderr) == (2, True)
    assert [path.name for path in Path().iterdir()] == ["policy.json"]
