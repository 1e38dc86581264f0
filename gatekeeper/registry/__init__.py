"""Finds plugins and what they provide. The only owner of a PluginManager."""

import hashlib
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

import pluggy

from gatekeeper.api import (
    Metric,
    ModelProtocol,
    OmnibusTest,
    Probe,
    Reader,
    RuleKind,
    Runner,
    SanityCheck,
    StatTest,
    Store,
    Task,
    TwoSampleTest,
    Undefined,
    Unfit,
    hooks,
)
from gatekeeper.common import pinned
from gatekeeper.common.errors import (
    Fault,
    GatekeeperError,
    describe_error,
    quote,
    suggest_name,
)
from gatekeeper.common.paths import expect_ordinary

T = TypeVar("T")


@dataclass(frozen=True)
class PluginKind(Generic[T]):
    noun: str
    hook: str
    type: type[T]


METRICS = PluginKind("metric", "gatekeeper_metrics", Metric)
STAT_TESTS = PluginKind("test", "gatekeeper_stat_tests", StatTest)
TWO_SAMPLE_TESTS = PluginKind("two-sample test", "gatekeeper_two_sample_tests", TwoSampleTest)
OMNIBUS_TESTS = PluginKind("omnibus test", "gatekeeper_omnibus_tests", OmnibusTest)
PROBES = PluginKind("probe", "gatekeeper_probes", Probe)
RUNNERS = PluginKind("runner", "gatekeeper_runners", Runner)
PROTOCOLS = PluginKind("protocol", "gatekeeper_protocols", ModelProtocol)
STORES = PluginKind("model store", "gatekeeper_stores", Store)
SANITY_CHECKS = PluginKind("sanity check", "gatekeeper_sanity_checks", SanityCheck)
RULES = PluginKind("rule kind", "gatekeeper_rules", RuleKind)
TASKS = PluginKind("task", "gatekeeper_tasks", Task)
READERS = PluginKind("reader", "gatekeeper_readers", Reader)
KINDS: tuple[PluginKind[Any], ...] = (
    METRICS,
    PROBES,
    RUNNERS,
    PROTOCOLS,
    STORES,
    STAT_TESTS,
    OMNIBUS_TESTS,
    TWO_SAMPLE_TESTS,
    SANITY_CHECKS,
    RULES,
    TASKS,
    READERS,
)


@dataclass(frozen=True)
class Plugin:
    name: str
    origin: str
    """The distribution and its version, or the file's path."""
    installed: bool

    @property
    def built_in(self) -> bool:
        """A file that happens to be called builtin.py is not."""
        return self.installed and self.name == "builtin"

    @property
    def thread_safe(self) -> bool:
        """Nothing asks other people's plugins to be, so they are called one at a time."""
        return self.built_in

    def __str__(self) -> str:
        return f"plugin '{self.name}' ({self.origin})"


@dataclass(frozen=True)
class Provided(Generic[T]):
    """Something that a plugin provides, with the plugin to blame if it crashes."""

    item: T
    plugin: Plugin
    title: str

    @contextmanager
    def running(self) -> Iterator[None]:
        """Turn whatever the plugin's code raises into an error that names the plugin."""
        try:
            yield
        except (Undefined, GatekeeperError, MemoryError):
            raise
        except Unfit as error:
            raise GatekeeperError(
                f"The {self.title} does not fit: {error}",
                code=getattr(error, "code", None) or "plugin_unfit",
            ) from error
        except (Exception, SystemExit) as error:
            raise GatekeeperError(
                f"The {self.title} of {self.plugin} crashed: {_last_words(error)}",
                code="plugin_crashed",
            ) from error


class Registry:
    """Installed plugins, and the one-file plugins of one run."""

    def __init__(self, only: Plugin | None = None) -> None:
        """Load the installed plugins.

        A model's process loads `only` its runner's plugin, so that no other adds to its size.
        """
        self._kinds = KINDS if only is None else (RUNNERS,)
        self._manager = pluggy.PluginManager("gatekeeper")
        self._manager.add_hookspecs(hooks)
        self._provided: dict[str, dict[str, list[Provided[Any]]]] = {}
        self.plugins: dict[str, Plugin] = {}
        self.broken: dict[Plugin, str] = {}
        self.files: dict[Path, str] = {}
        """The SHA-256 of each one-file plugin."""
        for plugin, entry in _installed():
            if only in (None, plugin):
                with self._loading(plugin):
                    self._register(entry.load(), plugin)

    def load_files(self, paths: Iterable[Path]) -> None:
        """Load one-file plugins. They were asked for, so any fault in one is an error."""
        for path in paths:
            expect_ordinary(path)
            if any(path.resolve() == loaded.resolve() for loaded in self.files):
                continue
            try:
                source = pinned.read_bytes(path)
            except OSError as error:
                cause = f"cannot read this plugin: {error.strerror}. Check the path."
                raise GatekeeperError(Fault(cause, str(path))) from error
            self.files[path] = hashlib.sha256(source).hexdigest()
            plugin = Plugin(path.stem, str(path), installed=False)
            with self._loading(plugin):
                self._register(_execute(source, path), plugin)
            self._provided.clear()
            for kind in self._kinds:
                for rivals in self.provided(kind).values():
                    if any(rival.plugin == plugin for rival in rivals):
                        _only(rivals)

    def provided(self, kind: PluginKind[T]) -> dict[str, list[Provided[T]]]:
        """Return all that plugins provide of one kind, by name.

        Two entries under one name are a clash.
        """
        if kind.hook not in self._provided:
            found: dict[str, list[Provided[Any]]] = {}
            for hook in getattr(self._manager.hook, kind.hook).get_hookimpls():
                plugin = self.plugins[hook.plugin_name]
                with self._loading(plugin):
                    for item in _items(hook.function(), kind):
                        title = f"{kind.noun} {quote(item.name)}"
                        found.setdefault(item.name, []).append(Provided(item, plugin, title))
            for name, rivals in found.items():
                firm = [each for each in rivals if not getattr(each.item, "overridable", False)]
                found[name] = firm or rivals
            self._provided[kind.hook] = found
        return self._provided[kind.hook]

    def find_all(self, kind: PluginKind[T]) -> list[Provided[T]]:
        """Return everything of one kind, in the order of the plugins. A clash is an error."""
        return [_only(rivals) for rivals in self.provided(kind).values()]

    def find(
        self, kind: PluginKind[T], name: str, hint: Callable[[], str] | None = None
    ) -> Provided[T]:
        """Return the one provider of `name`. If there is none, `hint` may say what to use."""
        provided = self.provided(kind)
        if name in provided:
            return _only(provided[name])
        advice = hint() if hint else suggest_name(name, provided, "`gatekeeper plugins` lists them")
        broken = "".join(
            f" It may belong to {plugin}, which failed to load: {why}"
            for plugin, why in self.broken.items()
        )
        raise GatekeeperError(f"there is no {kind.noun} {quote(name)}. {advice}{broken}")

    def _register(self, module: object, plugin: Plugin) -> None:
        known = [kind.hook for kind in KINDS]
        declared = [
            name
            for name in dir(module)
            if name.startswith("gatekeeper_") and callable(getattr(module, name))
        ]
        for name in declared:
            if not hasattr(getattr(module, name), "gatekeeper_impl"):
                if name in known:
                    raise TypeError(f"{name} needs the decorator @hookimpl")
            elif name not in known:
                raise TypeError(f"{name} is not a hook. {suggest_name(name, known)}")
        if not set(declared) & set(known):
            raise TypeError(f"it defines none of the hooks {', '.join(known)}")
        self._manager.register(module, str(plugin))
        self.plugins[str(plugin)] = plugin

    @contextmanager
    def _loading(self, plugin: Plugin) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            if not plugin.installed:
                cause = f"The {plugin} failed to load: {_last_words(error)}"
                raise GatekeeperError(cause) from error
            self.broken[plugin] = _last_words(error)


@cache
def _installed() -> list[tuple[Plugin, EntryPoint]]:
    found = []
    for entry in entry_points(group="gatekeeper"):
        about = entry.dist.metadata if entry.dist else None
        origin = f"{about['Name']} {about['Version']}" if about else entry.value
        found.append((Plugin(entry.name, origin, installed=True), entry))
    return sorted(found, key=lambda pair: (not pair[0].built_in, pair[0].name))


def _execute(source: bytes, path: Path) -> ModuleType:
    # The bytes that were hashed are the bytes that run, which an import could not promise.
    module = ModuleType(f"gatekeeper_file_{hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(source, str(path), "exec"), module.__dict__)
    return module


def _items(returned: Any, kind: PluginKind[Any]) -> list[Any]:
    items = list(returned) if isinstance(returned, Iterable) else [returned]
    if not all(isinstance(item, kind.type) for item in items):
        raise TypeError(f"{kind.hook} must return a list of {kind.type.__name__}")
    return items


def _only(rivals: list[Provided[T]]) -> Provided[T]:
    if len(rivals) > 1:
        givers = " and by ".join(str(rival.plugin) for rival in rivals)
        raise GatekeeperError(f"The {rivals[0].title} is given twice: by {givers}. Rename one.")
    return rivals[0]


def _last_words(error: BaseException) -> str:
    """Return the exception, and the last line of the plugin's own code that it passed through."""
    ours = str(Path(__file__).parents[1]) + "/"
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((ours, "<")) and "contextlib" not in frame.filename
    ]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{describe_error(error)}{place}"
