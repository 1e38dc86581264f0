"""Reads a manifest, which says who a candidate or a baseline is, and where its outputs are."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gatekeeper.api import Store
from gatekeeper.common.errors import Fault, GatekeeperError, quote, suggest_name
from gatekeeper.common.files import holds_json_rows
from gatekeeper.common.paths import expect_ordinary
from gatekeeper.common.source import (
    TableSource,
    as_source,
    find_local_path,
    is_source_mapping,
    is_store_address,
)
from gatekeeper.documents.fields import (
    is_frame,
    parse_table,
    quantity,
)
from gatekeeper.documents.parse import Document, Key
from gatekeeper.documents.validate import no_value, open_document, raise_faults, validate
from gatekeeper.models.manifest_keys import Manifest, ModelKeys
from gatekeeper.models.stores import Origin, store_for
from gatekeeper.policy.schema import OutputColumns
from gatekeeper.registry import STORES, Provided, Registry
from gatekeeper.results.verdict import Identity

MANIFEST_SUFFIXES = (".json", ".yaml", ".yml")


@dataclass(frozen=True, eq=False)
class Model:
    """A manifest that has been read."""

    role: str
    """candidate or baseline."""
    manifest: Manifest
    document: Document
    metrics: Document | None
    """The file of reported numbers, if they are not in the manifest."""
    origin: Origin | None = None
    """The store that it was fetched from, if it was."""
    shares_file: bool = False
    """It is a baseline with the candidate's own file, which may hold the runs of both."""
    is_champion: bool = False
    """It comes from a ledger, so its tables are those with which it was promoted."""

    def name_of(self, path: Path) -> str:
        """Return the name by which messages and the verdict call one of its files."""
        return self.origin.name_of(path) if self.origin else str(path)

    def part(self, noun: str) -> str:
        """Return the name by which messages call one of its data frames."""
        name = self.manifest.name
        return f"the {self.role}'s {noun}" if name == self.role else f"the {noun} of {quote(name)}"

    @property
    def identity(self) -> Identity:
        manifest = self.manifest
        return Identity(
            name=manifest.name, version=manifest.version, params=_plain(manifest.params)
        )

    @property
    def tables(self) -> list[TableSource]:
        """The tables that the manifest names, other than data frames."""
        manifest = self.manifest
        logs = [log.path for log in (manifest.folds, manifest.history) if log]
        return list(filter(None, map(as_source, (*manifest.predictions.values(), *logs))))

    @property
    def paths(self) -> list[Path]:
        """The local files that the manifest names."""
        model = self.manifest.model
        own = [model.file, *(model.files or ())] if model else []
        return list(filter(None, map(find_local_path, (*self.tables, *own))))

    def reported(self, name: str) -> float:
        """Return a number that the manifest reports. `name` may be a dotted path."""
        document = self.metrics or self.document
        at: Key = () if self.metrics else ("metrics",)
        numbers = _flattened(self.metrics.content if self.metrics else self.manifest.metrics or {})
        if name not in numbers:
            hint = (
                suggest_name(name, numbers, "It reports") if numbers else "Add it under 'metrics'."
            )
            cause = f"{quote(self.manifest.name)} does not report {quote(name)}. {hint}"
            raise GatekeeperError(document.fault(at, cause))
        key, raw = numbers[name]
        try:
            return quantity(raw).value
        except ValueError as error:
            cause = f"the reported {quote(name)} {error}"
            raise GatekeeperError(document.fault((*at, *key), cause)) from error


def is_manifest(path: Path, registry: Registry | None = None) -> bool:
    """Return whether a path names a manifest. A `.json` file or folder may be a table instead."""
    suffix = path.suffix.lower()
    if suffix not in MANIFEST_SUFFIXES:
        return False
    if suffix == ".json" and (path.is_dir() or holds_json_rows(path)):
        return False
    if registry is None or not path.is_file():
        return True
    # Imported here, so that a server's client does not have to load polars.
    from gatekeeper.tables.source import recognize

    return not recognize(path, registry)


def load_model(source: object, role: str, registry: Registry | None = None) -> Model:
    """Read a model from a manifest's path or dict, a store's address, or a bare table.

    A bare table is taken as the predictions for `test`. `role` is "candidate" or "baseline".
    """
    if table := _parse_bare_table(source, role, registry):
        content = {"name": table.stem or role, "predictions": table}
        return _model_in(Document(str(table), content, Path(), {}), role)
    if store := store_for(source, registry):
        return fetch_model(str(source), role, store)
    if is_frame(source):
        source = {"name": role, "predictions": source}
    if isinstance(source, str | os.PathLike) and not is_manifest(Path(source), registry):
        path = Path(source)
        expect_ordinary(path)
        if not path.exists():
            raise GatekeeperError(f"{path}: there is no such file. Check the {role}'s path.")
        name = TableSource(path).stem or role
        document = Document(str(path), {"name": name, "predictions": path}, Path(), {})
    else:
        document = open_document(source, role if isinstance(source, Mapping) else "manifest")
    return _model_in(document, role)


def _parse_bare_table(source: object, role: str, registry: Registry | None) -> TableSource | None:
    """Return the table that a mapping or an object store's address names, if it is either."""
    if is_store_address(source):
        # A plugin may fetch whole models from such an address.
        if str(source).partition(":")[0] in (registry or Registry()).provided(STORES):
            return None
    elif not (isinstance(source, TableSource) or is_source_mapping(source)):
        return None
    try:
        return as_source(parse_table(source, Path()))
    except ValueError as error:
        raise GatekeeperError(f"The {role} {error}", code="invalid_source") from error


def fetch_model(uri: str, role: str, store: Provided[Store]) -> Model:
    origin = Origin(uri, store)
    return _model_in(Document(str(origin), origin.manifest, origin.folder, {}), role, origin)


def _model_in(document: Document, role: str, origin: Origin | None = None) -> Model:
    faults = list(document.repeats)
    content = dict(document.content)
    if origin:  # a store gives None for what its registry does not have
        content = {key: value for key, value in content.items() if value is not None}
    for section, keys in (("model", ModelKeys), ("columns", OutputColumns)):
        if isinstance(given := content.get(section), Mapping):
            empty = [key for key in keys.model_fields if given.get(key, "") is None]
            faults += [no_value(document, (section, key)) for key in empty if not origin]
            content[section] = {key: value for key, value in given.items() if key not in empty}
    if isinstance(content.get("columns"), Mapping):
        for role_name in content["columns"].keys() & {"label", "id", "weight", "group", "time"}:
            cause = f"a manifest cannot name the {role_name} column. Set it in the policy."
            faults.append(document.fault(("columns", role_name), cause))
            content["columns"] = {k: v for k, v in content["columns"].items() if k != role_name}
    manifest = validate(Manifest, content, document, (), faults)
    if not isinstance(content.get("metrics"), Mapping | str | os.PathLike | None):
        cause = "'metrics' must map names to numbers, or be the path of a JSON file that does."
        faults.append(document.fault(("metrics",), cause))
    raise_faults(faults)
    assert manifest is not None
    metrics = None
    if isinstance(manifest.metrics, str | os.PathLike):
        metrics = open_document(document.folder / manifest.metrics, "metrics file")
        raise_faults(list(metrics.repeats))
    model = Model(role, manifest, document, metrics, origin)
    # Also those that no rule reads, since a pass is taken to speak for all that the manifest names.
    raise_faults([_missing_file(model, path) for path in model.paths if _is_missing(path)])
    return model


def _is_missing(path: Path) -> bool:
    """Say whether a file does not exist.

    Other faults, such as a link that loops, are reported by whatever reads the file.
    """
    try:
        path.stat()
    except (OSError, ValueError) as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _missing_file(model: Model, path: Path) -> Fault:
    cause = (
        f"there is no such file, but the {model.role}'s manifest names it. A path is relative to "
        "the file that holds it."
    )
    return Fault(cause, model.name_of(path), code="missing_file")


def _flattened(numbers: Mapping[str, Any], at: Key = ()) -> dict[str, tuple[Key, object]]:
    nested: dict[str, tuple[Key, object]] = {}
    for name, value in numbers.items():
        if isinstance(value, Mapping):
            nested |= _flattened(value, (*at, name))
    literal = {
        ".".join(map(str, (*at, name))): ((*at, name), value)
        for name, value in numbers.items()
        if not isinstance(value, Mapping)
    }
    return nested | literal


def _plain(value: Any) -> Any:
    """Convert a parameter's value to what strict JSON can hold."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, int | str) else repr(value)
