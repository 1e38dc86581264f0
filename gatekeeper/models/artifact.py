"""A model's files and its runner, found without running any of its code."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from gatekeeper.api import ModelProtocol, Runner
from gatekeeper.common.errors import GatekeeperError, quote, quote_list, suggest_name
from gatekeeper.common.files import files_under
from gatekeeper.models.manifest import Model
from gatekeeper.models.manifest_keys import ModelKeys
from gatekeeper.registry import PROTOCOLS, RUNNERS, Provided, Registry


@dataclass(frozen=True)
class Artifact:
    """The files of a manifest's `model`, and the runner that can load them.

    A served model has no files, and a protocol in place of a runner.
    """

    model: Model
    keys: ModelKeys
    runner: Provided[Runner] | Provided[ModelProtocol]
    own_files: list[Path]
    listed_files: list[Path]

    @property
    def name(self) -> str:
        keys = self.keys
        return self.model.name_of(keys.file) if keys.file else str(keys.url or keys.python)

    @property
    def counted_files(self) -> list[Path]:
        """The files whose size is the model's."""
        if self.keys.url:
            raise not_served(self.model, "its files")
        if self.keys.files is None and self.keys.python:
            refuse(
                self.model,
                "the gate cannot tell which files a Python function loads. List them, or their "
                "folder, under 'files'.",
            )
        return self.own_files if self.keys.files is None else self.listed_files


def find_artifact(model: Model, registry: Registry) -> Artifact:
    keys = model.manifest.model
    if keys is None:
        refuse(
            model,
            f"the policy measures the {model.role}'s model, but its manifest has none. Add "
            '"model": {"path": FILE} or {"python": "FILE.py:load"}.',
        )
    own = _files(model, [keys.file] if keys.file else [], "path" if keys.path else "python")
    runner = _protocol(model, keys, registry) if keys.url else _runner(model, keys, registry)
    options = runner.item.options
    for name in keys.options.keys() - options.keys():
        hint = suggest_name(name, options, "Its options are") if options else "It takes none."
        refuse(model, f"the {runner.title} has no option {quote(name)}. {hint}", "options", name)
    if keys.path and isinstance(runner.item, Runner) and runner.item.companions:
        with runner.running():
            own = _files(model, [*own, *runner.item.companions(keys.path)], "path")
    return Artifact(model, keys, runner, own, _files(model, keys.files or (), "files"))


def model_paths(model: Model, registry: Registry) -> list[Path]:
    """List the files and folders that make up the model, even if no runner can read it."""
    keys = model.manifest.model
    if keys is None:
        return []
    named = [*([keys.file] if keys.file else []), *(keys.files or ())]
    _files(model, named, "path" if keys.path else "python")
    if keys.path and (keys.runner or _fitting(keys.path, registry)):
        runner = _runner(model, keys, registry)
        if runner.item.companions:
            with runner.running():
                named += runner.item.companions(keys.path)
    return named


def refuse(model: Model, cause: str, *key: str) -> NoReturn:
    raise GatekeeperError(model.document.fault(("model", *key), cause))


def not_served(model: Model, what: str) -> GatekeeperError:
    """Return the error for a probe that needs `what`, which a served model does not show."""
    cause = (
        f"a rule measures {what}, which the gate cannot see in a served model. Give the model by "
        "'path', or remove the rule."
    )
    return GatekeeperError(model.document.fault(("model", "url"), cause, "not_measurable"))


def _protocol(model: Model, keys: ModelKeys, registry: Registry) -> Provided[ModelProtocol]:
    try:
        return registry.find(PROTOCOLS, str(keys.protocol))
    except GatekeeperError as error:
        refuse(model, str(error), "protocol")


def _runner(model: Model, keys: ModelKeys, registry: Registry) -> Provided[Runner]:
    if keys.runner or keys.path is None:
        try:
            return registry.find(RUNNERS, keys.runner or "python")
        except GatekeeperError as error:
            refuse(model, str(error), "runner")
    fitting = _fitting(keys.path, registry)
    if len(fitting) > 1:
        cause = f"the runners {quote_list(sorted(fitting))} all read it. Choose one with 'runner'."
        refuse(model, f"{keys.path.name} is ambiguous: {cause}", "path")
    if not fitting:
        known = quote_list(
            sorted({suffix for each in _all(registry) for suffix in each.suffixes}), 20
        )
        refuse(
            model,
            f"no runner reads {quote(keys.path.name)}; they read {known}. Name one with "
            '\'runner\', or load it yourself with {"python": "FILE.py:load"}.',
            "path",
        )
    return registry.find(RUNNERS, fitting.pop())


def _all(registry: Registry) -> list[Runner]:
    return [each.item for rivals in registry.provided(RUNNERS).values() for each in rivals]


def _fitting(path: Path, registry: Registry) -> set[str]:
    return {
        each.name
        for each in _all(registry)
        if path.name.lower().endswith(each.suffixes)
        or (each.marker and (path / each.marker).is_file())
    }


def _files(model: Model, paths: Sequence[Path], key: str) -> list[Path]:
    """List each file under `paths` once. `key` is the manifest's key that names them."""
    found: dict[Path, Path] = {}
    for path in paths:
        try:
            inside = files_under([path])
        except FileNotFoundError as error:
            where = "A path is relative to the file that holds it."
            refuse(model, f"there is no file {error.filename}. {where}", key)
        except OSError as error:
            refuse(model, f"{error.filename} cannot be read: {error.strerror}.", key)
        for file in inside:
            found.setdefault(file.resolve(), file)
    if paths and not found:
        refuse(model, f"the folder {paths[-1]} holds no files. Check the path.", key)
    return list(found.values())
