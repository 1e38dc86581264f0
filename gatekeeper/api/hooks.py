"""The hooks. Each returns a list of the things that a plugin provides."""

from collections.abc import Iterable

import pluggy

from gatekeeper.api.metric import Metric
from gatekeeper.api.omnibus import OmnibusTest
from gatekeeper.api.probe import Probe
from gatekeeper.api.protocol import ModelProtocol
from gatekeeper.api.reader import Reader
from gatekeeper.api.rule_kind import RuleKind
from gatekeeper.api.runner import Runner
from gatekeeper.api.sanity import SanityCheck
from gatekeeper.api.stat_test import StatTest
from gatekeeper.api.store import Store
from gatekeeper.api.task import Task
from gatekeeper.api.two_sample import TwoSampleTest

hookspec = pluggy.HookspecMarker("gatekeeper")
hookimpl = pluggy.HookimplMarker("gatekeeper")


@hookspec
def gatekeeper_metrics() -> Iterable[Metric] | None:
    """Metrics that a rule can name under `metric`."""


@hookspec
def gatekeeper_stat_tests() -> Iterable[StatTest] | None:
    """Statistical tests that a rule can name under `test`."""


@hookspec
def gatekeeper_probes() -> Iterable[Probe] | None:
    """Measurements of a running model, which a rule can name under `metric`."""


@hookspec
def gatekeeper_runners() -> Iterable[Runner] | None:
    """Loaders for the kinds of file that a manifest's `model` can name."""


@hookspec
def gatekeeper_protocols() -> Iterable[ModelProtocol] | None:
    """Protocols of model servers, which a manifest's `model` can name."""


@hookspec
def gatekeeper_stores() -> Iterable[Store] | None:
    """Model registries, whose addresses can stand for a candidate or a baseline."""


@hookspec
def gatekeeper_two_sample_tests() -> Iterable[TwoSampleTest] | None:
    """Tests of whether a column differs between two splits, for `drift`."""


@hookspec
def gatekeeper_omnibus_tests() -> Iterable[OmnibusTest] | None:
    """Tests of whether any of several candidates differ, for `select`."""


@hookspec
def gatekeeper_sanity_checks() -> Iterable[SanityCheck] | None:
    """Checks for evidence that is nearly always a mistake. They run whenever rows are measured."""


@hookspec
def gatekeeper_rules() -> Iterable[RuleKind] | None:
    """Kinds of rule that a policy can hold."""


@hookspec
def gatekeeper_tasks() -> Iterable[Task] | None:
    """Tasks that a policy can name under `task`."""


@hookspec
def gatekeeper_readers() -> Iterable[Reader] | None:
    """Formats of table."""
