"""Conformance checks for plugins of every kind. They need no test framework.

def test_conforms():
    check_plugin("my_plugin.py")
"""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from gatekeeper import registry
from gatekeeper.api import Undefined
from gatekeeper.api.metric import Declared
from gatekeeper.common.errors import GatekeeperError, quote, suggest_name
from gatekeeper.registry import KINDS, Plugin, PluginKind, Provided, Registry
from gatekeeper.testing import (
    metrics,
    omnibus,
    probes,
    protocols,
    readers,
    rules,
    runners,
    sanity,
    stat_tests,
    stores,
    tasks,
    two_sample,
)
from gatekeeper.testing.subject import SampleModel, Subject, options_for

__all__ = ["ConformanceError", "SampleModel", "check_plugin", "provided_by"]

_CHECKS: dict[PluginKind[Any], Callable[[Subject[Any]], Iterator[str]]] = {
    registry.METRICS: metrics.faults,
    registry.RULES: rules.faults,
    registry.TASKS: tasks.faults,
    registry.READERS: readers.faults,
    registry.PROBES: probes.faults,
    registry.RUNNERS: runners.faults,
    registry.PROTOCOLS: protocols.faults,
    registry.STORES: stores.faults,
    registry.STAT_TESTS: stat_tests.faults,
    registry.OMNIBUS_TESTS: omnibus.faults,
    registry.TWO_SAMPLE_TESTS: two_sample.faults,
    registry.SANITY_CHECKS: sanity.faults,
}
Source = str | os.PathLike[str] | ModuleType | Declared


class ConformanceError(AssertionError):
    """A plugin breaks a promise that the gate relies on. The message has a line for each."""


def check_plugin(
    plugin: Source,
    *,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    models: Mapping[str, SampleModel | str | os.PathLike[str]] | None = None,
) -> None:
    """Raise `ConformanceError` unless all that `plugin` provides conforms.

    `plugin` is a `.py` file, a module, the name of an installed entry point, or one `Metric`,
    `Probe` or the like. By the name of what is provided, `options` gives the options to try it
    with, and `models` gives a runner something to load, or a store an address as `path`.
    For a rule kind, `options` are the keys of a rule. For a reader, `models` gives a sample file.
    """
    __tracebackhide__ = True
    (loaded, found), faults = _provided(plugin), []
    names = [each.item.name for _, each in found]
    for name in {*(options or ()), *(models or ())} - set(names):
        faults.append(
            f"The plugin provides nothing called {quote(name)}. {suggest_name(name, names)}"
        )
    for kind, provided in found:
        name = provided.item.name
        model = (models or {}).get(name)
        if isinstance(model, str | os.PathLike):
            model = SampleModel(model)
        if kind is registry.RUNNERS and model is None:
            said = f"The predictions of the {provided.title} were not checked. Give it `models=`."
            warnings.warn(said, stacklevel=2)
        own = _faults(kind, provided, (options or {}).get(name, {}), model, loaded)
        faults += [f"{provided.title}: {fault}" for fault in dict.fromkeys(own)]
    if faults:
        raise ConformanceError("\n".join(faults))


def provided_by(plugin: Source) -> list[Any]:
    """Return each thing that a plugin provides, for a test apiece."""
    return [provided.item for _, provided in _provided(plugin)[1]]


def _faults(
    kind: PluginKind[Any],
    provided: Provided[Any],
    given: Mapping[str, Any],
    model: SampleModel | None,
    loaded: Registry,
) -> Iterator[str]:
    try:
        with np.errstate(all="ignore"):
            free = kind in (registry.RULES, registry.TASKS)  # these are keys or columns
            options = dict(given) if free else options_for(provided.item, given)
            yield from _CHECKS[kind](Subject(provided, options, model, loaded))
    except GatekeeperError as error:
        yield str(error)
    except Undefined as why:
        yield f"it has no answer on ordinary data: {why}"


def _provided(plugin: Source) -> tuple[Registry, list[tuple[PluginKind[Any], Provided[Any]]]]:
    """Load a plugin with the gate's own registry, so that both refuse the same plugins."""
    if isinstance(plugin, Declared):
        kind = next(kind for kind in KINDS if isinstance(plugin, kind.type))
        source = Plugin(plugin.name, "under test", installed=False)
        loaded, alone = Registry(), Provided(plugin, source, f"{kind.noun} {quote(plugin.name)}")
        loaded.provided(kind)[plugin.name] = [alone]
        return loaded, [(kind, alone)]
    try:
        loaded, ours = _load(plugin)
        found = [
            (kind, provided)
            for kind in KINDS
            for rivals in loaded.provided(kind).values()
            for provided in rivals
            if provided.plugin in ours
        ]
        for broken in ours & loaded.broken.keys():
            raise GatekeeperError(f"The {broken} failed to load: {loaded.broken[broken]}")
        for kind, provided in found:
            loaded.find(kind, provided.item.name)
    except GatekeeperError as error:
        raise ConformanceError(str(error)) from None
    if not found:
        raise ConformanceError(
            f"The {min(map(str, ours))} provides nothing, so nothing was checked."
        )
    return loaded, found


def _load(plugin: str | os.PathLike[str] | ModuleType) -> tuple[Registry, set[Plugin]]:
    loaded = Registry()
    installed = {*loaded.plugins.values(), *loaded.broken}
    if isinstance(plugin, ModuleType):
        entries = entry_points(group="gatekeeper")
        own = {e.name for e in entries if f"{e.module}.".startswith(f"{plugin.__name__}.")}
        if own:
            return loaded, {each for each in installed if each.name in own}
        plugin = Path(plugin.__file__ or plugin.__name__)
    if isinstance(plugin, str) and not plugin.endswith(".py"):
        if ours := {each for each in installed if each.name == plugin}:
            return loaded, ours
        hint = suggest_name(plugin, [each.name for each in installed], "Those installed are")
        raise GatekeeperError(f"No entry point {quote(plugin)} is installed. {hint}")
    loaded.load_files([Path(plugin)])
    return loaded, set(loaded.plugins.values()) - installed
