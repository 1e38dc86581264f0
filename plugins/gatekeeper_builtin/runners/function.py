"""Any model, through a function of the user's."""

import sys
from importlib import import_module
from importlib.machinery import (
    EXTENSION_SUFFIXES,
    ExtensionFileLoader,
    FileFinder,
    SourceFileLoader,
)
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from gatekeeper.api import Unfit


def python(path: Path | None, entry: str | None) -> Any:
    """`FILE.py:load`, where `load()` returns a function from a batch to predictions."""
    if entry is None:
        raise Unfit('this runner takes {"python": "FILE.py:load"}, not a path.')
    source, _, name = entry.rpartition(":")
    _import_from_source([Path.cwd(), *([path.parent.resolve()] if path else [])])
    module = import_module(source) if path is None else _imported(path)
    load = getattr(module, name, None)
    if not callable(load):
        raise Unfit(f"{source} has no function '{name}'.")
    return load()


class _SourceLoader(SourceFileLoader):
    """Neither reads nor writes `__pycache__`.

    Python trusts cached bytecode if the source has the same size and second, so it could run other
    code than the file that is signed.
    """

    def path_stats(self, path: str) -> NoReturn:
        raise OSError("the cache is not used")


def _import_from_source(folders: list[Path]) -> None:
    """Use `_SourceLoader` in `folders`, except for any installed libraries that they hold."""
    libraries = [Path(each).resolve() for each in (sys.prefix, sys.base_prefix)]
    finder = FileFinder.path_hook(
        (ExtensionFileLoader, EXTENSION_SUFFIXES), (_SourceLoader, [".py"])
    )

    def hook(entry: str) -> Any:
        place = Path(entry).resolve()
        installed = "site-packages" in place.parts or any(
            place.is_relative_to(each / "lib") for each in libraries
        )
        if installed or not any(map(place.is_relative_to, folders)):
            raise ImportError("not one of the model's folders")
        return finder(entry)

    sys.path_hooks.insert(0, hook)
    sys.path_importer_cache.clear()


def _imported(path: Path) -> ModuleType:
    # Under its own name, pickles and worker processes can find what the file defines.
    name = f"_{path.stem}_" if path.stem in sys.modules else path.stem
    spec = spec_from_file_location(name, path, loader=_SourceLoader(name, str(path)))
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
