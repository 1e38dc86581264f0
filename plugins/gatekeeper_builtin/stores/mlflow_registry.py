"""MLflow's model registry."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gatekeeper.api import Fetched, Unfit
from gatekeeper_builtin.stores.mlflow_client import connected, is_absent
from gatekeeper_builtin.stores.mlflow_metrics import list_run_models, select_metrics

_URI = re.compile(r"models:/(?P<name>[^/]+?)(?:/(?P<version>[0-9]+)|@(?P<alias>[\w-]+))")
_RESERVED = re.compile(r"latest|v[0-9]+", re.IGNORECASE)
_MANIFEST_KEYS = ("threshold", "columns", "classes")
_MODEL_KEYS = ("features", "types", "input", "batch_size")
_EXPERIMENT = "gatekeeper"
_REPORT_TAG = "gatekeeper_report"  # Unity Catalog forbids . , - = / and : in a key


def fetch(uri: str, folder: Path) -> Fetched:
    """A version in MLflow's registry: `models:/NAME/3` or `models:/NAME@ALIAS`."""
    name, number, alias = _parsed(uri)
    with connected() as client:
        from mlflow.artifacts import download_artifacts
        from mlflow.models import Model

        version = _version(client, name, number, alias)
        if version is None:
            what = f"the alias '{alias}'" if alias else f"the number {number}"
            first = " For the first model, use `--baseline trivial`." if alias else ""
            raise Unfit(f"the registry has no version of '{name}' with {what}.{first}")
        # The alias is read once, so that moving it meanwhile cannot mix two versions.
        pinned = _uri_of(version)
        path = Path(download_artifacts(pinned, dst_path=str(folder)))
        if not (path / "MLmodel").is_file():
            raise Unfit("this version's files are not an MLflow model: there is no MLmodel file.")
        saved = Model.load(str(path))
        own = _own_keys(saved.metadata or {})
        reported = _read_reported(client, version.run_id, version.model_id or saved.model_id)
    manifest = {
        "name": version.name,
        "version": str(version.version),
        "model": {"path": path, "runner": "pyfunc", **{k: own[k] for k in _MODEL_KEYS if k in own}},
        **reported,
    }
    return Fetched(pinned, manifest | {key: own[key] for key in _MANIFEST_KEYS if key in own})


def holder(uri: str, alias: str) -> str | None:
    if not re.fullmatch(r"[\w-]{1,255}", alias) or _RESERVED.fullmatch(alias):
        raise Unfit(
            f"MLflow does not allow the alias '{alias}'. Use letters, digits, '_' and '-', and "
            "neither 'latest' nor the like of 'v3'."
        )
    with connected() as client:
        version = _version(client, _parsed(uri)[0], None, alias)
    return None if version is None else _uri_of(version)


def attach(uri: str, reports: Mapping[str, str]) -> None:
    name, number, _ = _parsed(uri)
    with connected() as client:
        version = client.get_model_version(name, number)
        run_id = _run_for_reports(client, version)
        place = f"gatekeeper/{re.sub(r'[^A-Za-z0-9_-]', '_', name)}-{number}"
        # Tagged first, so that a second attempt finds the run that this one made.
        client.set_model_version_tag(name, number, _REPORT_TAG, f"runs:/{run_id}/{place}")
        for file, text in reports.items():
            client.log_text(run_id, text, f"{place}/{file}")


def move(uri: str, alias: str) -> None:
    name, number, _ = _parsed(uri)
    with connected() as client:
        client.set_registered_model_alias(name, alias, number)


def _parsed(uri: str) -> tuple[str, str | None, str | None]:
    if not (match := _URI.fullmatch(uri)):
        raise Unfit("name a version as models:/NAME/3 or models:/NAME@ALIAS.")
    return match["name"], match["version"], match["alias"]


def _uri_of(version: Any) -> str:
    return f"models:/{version.name}/{version.version}"


def _version(client: Any, name: str, number: str | None, alias: str | None) -> Any:
    if alias:
        return _found(client.get_model_version_by_alias, name, alias)
    return _found(client.get_model_version, name, number)


def _run(client: Any, run_id: str | None) -> Any:
    return _found(client.get_run, run_id) if run_id else None


def _read_reported(client: Any, run_id: str | None, model_id: str | None) -> dict[str, Any]:
    """Return the manifest's `metrics` and `params`. From MLflow 3 a run may log several models."""
    model = _found(client.get_logged_model, model_id) if model_id else None
    run = _run(client, run_id or (model and model.source_run_id))
    logged, used = list_run_models(run)
    others = [_found(client.get_logged_model, each) for each in (logged | used) - {model_id}]
    metrics = select_metrics(run, model, list(filter(None, others)), not logged - {model_id})
    params = {**(run.data.params if run else {}), **(model.params if model else {})}
    return {"metrics": metrics, "params": params}


def _found(get: Any, *key: str | None) -> Any:
    try:
        return get(*key)
    except Exception as error:
        if is_absent(error):
            return None
        raise


def _own_keys(metadata: Mapping[str, Any]) -> Mapping[str, Any]:
    """From the model's own files, which a signature covers. Any editor can change a tag."""
    own, known = metadata.get("gatekeeper", {}), (*_MANIFEST_KEYS, *_MODEL_KEYS)
    if not isinstance(own, Mapping) or own.keys() - set(known):
        raise Unfit(f"'gatekeeper' in the model's metadata may hold only {', '.join(known)}.")
    return own


def _run_for_reports(client: Any, version: Any) -> str:
    """The run that trained the version or, if there is none to write to, one made for this."""
    earlier = re.match(r"runs:/(\w+)/", version.tags.get(_REPORT_TAG, ""))
    for run_id in (version.run_id, earlier and earlier[1]):
        run = _run(client, run_id)
        # If the model is the run's whole folder, a report there would change the model.
        if run and run.info.lifecycle_stage == "active":
            roots = (run.info.artifact_uri.rstrip("/"), f"runs:/{run_id}")
            if version.source.rstrip("/") not in roots:
                return str(run_id)
    experiment = client.get_experiment_by_name(_EXPERIMENT)
    place = experiment.experiment_id if experiment else client.create_experiment(_EXPERIMENT)
    run = client.create_run(place, run_name=f"{version.name} {version.version}")
    # Not `set_terminated`, which prints the server's URL, password and all.
    client.update_run(run.info.run_id, status="FINISHED")
    return str(run.info.run_id)
