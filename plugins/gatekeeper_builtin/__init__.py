"""Gatekeeper's built-in plugins. They use `gatekeeper.api` and nothing else of the gate."""

from gatekeeper.api import (
    Metric,
    OmnibusTest,
    Probe,
    Runner,
    SanityCheck,
    StatTest,
    Store,
    TwoSampleTest,
    hookimpl,
)


@hookimpl
def gatekeeper_metrics() -> list[Metric]:
    from gatekeeper_builtin.metrics import METRICS

    return METRICS


@hookimpl
def gatekeeper_stat_tests() -> list[StatTest]:
    from gatekeeper_builtin.stat_tests import STAT_TESTS

    return STAT_TESTS


@hookimpl
def gatekeeper_probes() -> list[Probe]:
    from gatekeeper_builtin.probes import PROBES

    return PROBES


@hookimpl
def gatekeeper_runners() -> list[Runner]:
    from gatekeeper_builtin.runners import RUNNERS

    return RUNNERS


@hookimpl
def gatekeeper_stores() -> list[Store]:
    from gatekeeper_builtin.stores import STORES

    return STORES


@hookimpl
def gatekeeper_two_sample_tests() -> list[TwoSampleTest]:
    from gatekeeper_builtin.two_sample import TWO_SAMPLE_TESTS

    return TWO_SAMPLE_TESTS


@hookimpl
def gatekeeper_omnibus_tests() -> list[OmnibusTest]:
    from gatekeeper_builtin.omnibus import OMNIBUS_TESTS

    return OMNIBUS_TESTS


@hookimpl
def gatekeeper_sanity_checks() -> list[SanityCheck]:
    from gatekeeper_builtin.sanity import SANITY_CHECKS

    return SANITY_CHECKS
