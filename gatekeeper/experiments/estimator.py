"""The user's estimator, and one copy of it for each setting of a grid."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from gatekeeper.common.errors import (
    Fault,
    GatekeeperError,
    describe_error,
    quote,
    suggest_name,
)
from gatekeeper.documents.parse import read_document
from gatekeeper.documents.validate import raise_faults


@dataclass(frozen=True)
class Setting:
    name: str
    params: dict[str, Any]
    pickled: bytes
    """The unfitted estimator. Every fit starts from these bytes, so that none sees another's."""


def expand_grid(reference: str, grid: Path | None, stem: str, seed: int) -> list[Setting]:
    """Make an estimator for each point of the grid.

    Numbered in the grid's order, so that a tie, which breaks by name, goes to the earlier.
    """
    estimator = _load(reference)
    with _blamed(reference, "does not behave as a scikit-learn estimator"):
        known = clone(estimator).get_params()
    points = [{}] if grid is None else _points(grid, list(known))
    settings = []
    for number, params in enumerate(points, start=1):
        with _blamed(reference, f"cannot be set to {params}"):
            copy = clone(estimator).set_params(**params)
            unseeded = [
                name
                for name, value in copy.get_params().items()
                if name.rpartition("__")[2] == "random_state" and value is None
            ]
            pickled = cloudpickle.dumps(copy.set_params(**dict.fromkeys(unseeded, seed)))
        settings.append(Setting(f"{stem}-{number:0{len(str(len(points)))}}", params, pickled))
    return settings


def _load(reference: str) -> Any:
    home, _, name = reference.rpartition(":")
    if not home or not name.isidentifier():
        raise GatekeeperError(
            f"The estimator {quote(reference)} must be FILE.py:NAME or MODULE:NAME, such as "
            "model.py:make or sklearn.svm:SVC."
        )
    with _blamed(home, "cannot be imported"):
        module = _execute(Path(home)) if home.endswith(".py") else import_module(home)
    if not hasattr(module, name):
        hint = suggest_name(name, (each for each in dir(module) if each[0] != "_"))
        raise GatekeeperError(Fault(f"it has no {quote(name)}. {hint}", home))
    found = getattr(module, name)
    if isinstance(found, type) or (callable(found) and not hasattr(found, "fit")):
        with _blamed(reference, "failed when called with no arguments"):
            found = found()
    if not all(hasattr(found, method) for method in ("fit", "predict", "get_params")):
        cause = (
            f"it gives a {type(found).__name__}, not an estimator with fit, predict and get_params."
        )
        raise GatekeeperError(Fault(cause, reference))
    return found


def _execute(path: Path) -> ModuleType:
    spec = spec_from_file_location("gatekeeper_estimator", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))
    spec.loader.exec_module(module)
    # Workers, and whoever loads the model later, cannot import this file.
    cloudpickle.register_pickle_by_value(module)
    return module


def _points(path: Path, known: list[str]) -> list[dict[str, Any]]:
    document = read_document(path)
    content, faults = document.content, list(document.repeats)
    several = isinstance(content, list)
    grids = []
    for index, grid in enumerate(content if several and content else [content]):
        at = (index,) if several else ()
        if not isinstance(grid, Mapping):
            cause = "a grid maps each parameter to a list of values, such as `C: [0.1, 1]`."
            raise GatekeeperError(document.fault(at, cause))
        for name, values in grid.items():
            if name not in known:
                nested = [each for each in known if each.endswith(f"__{name}")]
                hint = suggest_name(nested[0] if nested else name, known, "Its parameters are")
                cause = f"the estimator has no parameter {quote(name)}. {hint}"
                faults.append(document.fault((*at, name), cause))
            elif values == []:
                faults.append(document.fault((*at, name), f"{quote(name)} has no values to try."))
        grids.append({k: _plain(v if isinstance(v, list) else [v]) for k, v in grid.items()})
    raise_faults(faults)
    return list(ParameterGrid(grids))


def _plain(value: Any) -> Any:
    """Convert the gate's own kind of float to Python's, which a saved model can depend on."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):  # keys are read as text, but class_weight's are often classes
        return {
            int(k) if k.removeprefix("-").isdecimal() else k: _plain(v) for k, v in value.items()
        }
    return float(value) if isinstance(value, float) else value


@contextmanager
def _blamed(where: str, what: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise GatekeeperError(Fault(f"it {what}: {describe_error(error)}", where)) from error
