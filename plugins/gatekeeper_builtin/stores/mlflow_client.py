"""MLflow's client, made fit for a gate: quick to give up, quiet, and discreet about secrets."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from gatekeeper.api import Unfit

# Left to itself, the client retries for about four minutes.
_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_ARTIFACT_UPLOAD_DOWNLOAD_TIMEOUT": "30",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
_SECRETS = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "DATABRICKS_TOKEN")
_IN_URL = re.compile(r"(?<=://)[^\s/]*(?=@)|(?<=\?)[\w.%-]+=[^\s'\")]*")


@contextmanager
def connected() -> Iterator[Any]:
    """A client. Whatever goes wrong inside becomes `Unfit`."""
    if not _tracking_address():
        # Otherwise MLflow would make an empty store in the working folder, and search that.
        raise Unfit("set MLFLOW_TRACKING_URI to the address of the MLflow server.")
    with _configured():
        try:
            import mlflow
        except ImportError as error:
            raise Unfit(
                f"MLflow cannot be imported ({error}). Run `pip install "
                "'model-gatekeeper[mlflow]'`."
            ) from error
        try:
            yield mlflow.MlflowClient()
        except Unfit:
            raise
        except Exception as error:
            raise Unfit(_explained(error)) from None


def is_absent(error: Exception) -> bool:
    """A missing alias is reported as an invalid parameter, and not as a missing resource."""
    code = getattr(error, "error_code", None)
    no_alias = code == "INVALID_PARAMETER_VALUE" and re.search(r"alias .* not found", str(error))
    return code == "RESOURCE_DOES_NOT_EXIST" or bool(no_alias)


@contextmanager
def _configured() -> Iterator[None]:
    """The user's own settings win. The client's log is off, since it repeats the server's URL."""
    added = {name: value for name, value in _DEFAULTS.items() if name not in os.environ}
    level = logging.root.manager.disable
    os.environ.update(added)
    logging.disable()
    try:
        yield
    finally:
        logging.disable(level)
        for name in added:
            os.environ.pop(name, None)


def _tracking_address() -> str | None:
    if (mlflow := sys.modules.get("mlflow")) and mlflow.is_tracking_uri_set():
        return str(mlflow.get_tracking_uri())
    return os.environ.get("MLFLOW_TRACKING_URI")


def _addresses() -> list[str]:
    return [each for each in (os.environ.get("MLFLOW_REGISTRY_URI"), _tracking_address()) if each]


def _explained(error: Exception) -> str:
    said = " ".join(str(error).split())
    if re.search(r"timed out|timeout exception", said):
        seconds = os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"]
        said = f"no answer in {seconds} s. If it is only slow, raise MLFLOW_HTTP_REQUEST_TIMEOUT"
    elif refused := re.search(
        r"(?:NewConnection|NameResolution)Error.*\[Errno -?\d+\] ([\w ]+)", said
    ):
        said = f"cannot connect: {refused[1]}"
    server, said = _redacted(_addresses()[0]), _redacted(said)[:400].removesuffix(".")
    return f"MLflow at {server} failed: {said or type(error).__name__}."


def _redacted(text: str) -> str:
    secrets = [os.environ.get(name, "") for name in _SECRETS]
    for address in _addresses():
        # Not by a URL parser, which a password with a raw slash or hash would mislead.
        login = address.partition("://")[2].rpartition("@")[0]
        password = login.partition(":")[2] or login
        pieces = [piece for piece in re.split(r"[/?#@]", password) if len(piece) > 2]
        secrets += [login, password, unquote(password), *pieces, address.partition("?")[2]]
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return _IN_URL.sub("***", text)
