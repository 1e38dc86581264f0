"""The environment variables that a model's process gets: only those known to be harmless."""

import os
import re
from collections.abc import Collection

_THREADS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "LOKY_MAX_CPU_COUNT",
)
_HARMLESS = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LANGUAGE|TZ|TMPDIR|TEMP|TMP|VIRTUAL_ENV|CONDA_PREFIX|JAVA_HOME"
    r"|DO_NOT_TRACK|(HTTPS?|NO)_PROXY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|PYTHON.*"
    r"|(LC|XDG|LD|DYLD|CUDA|NVIDIA|ROCM|HIP|OMP|KMP|MKL|HF|TRANSFORMERS|TOKENIZERS|TORCH|PYTORCH"
    r"|TF|JAX|XLA|KERAS|ORT|NLTK|MLFLOW_ALLOW)_.*",
    re.IGNORECASE,
)
_SECRET_NAME = re.compile(r"TOKEN(?!IZER)|SECRET|PASSW|KEY|CREDENTIAL|AUTH", re.IGNORECASE)
_SECRET_URL = re.compile(r"[^/\s]+:[^/\s]*@|://[^/\s]+@")


def environment(threads: int | None, passed: Collection[str]) -> dict[str, str]:
    """Return the environment variables of a model's process.

    `passed` names the further variables that the policy lets through.
    """
    kept = {
        name: value
        for name, value in os.environ.items()
        if name in passed or name in _THREADS or _harmless(name, value)
    }
    # With a random seed, two processes of one model lay out their dicts, and so run, differently.
    kept.setdefault("PYTHONHASHSEED", "0")
    # onnxruntime reports to its makers unless told not to, whichever runner imports it.
    kept.setdefault("ORT_DISABLE_TELEMETRY", "1")
    if "PYTHONPATH" in kept:  # the process starts in another folder
        entries = kept["PYTHONPATH"].split(os.pathsep)
        kept["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, entries))
    return kept | (dict.fromkeys(_THREADS, str(threads)) if threads else {})


def _harmless(name: str, value: str) -> bool:
    if not _HARMLESS.fullmatch(name) or _SECRET_NAME.search(name):
        return False
    return name.endswith("PATH") or not _SECRET_URL.search(value)
