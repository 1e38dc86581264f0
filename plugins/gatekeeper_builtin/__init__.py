"""Registers Gatekeeper's built-in plugins.

The rule kinds, tasks and readers are packages of the gate. All the others are here, and use
`gatekeeper.api` alone.
"""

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
def gatekeeper_protocols() -> list[ModelProtocol]:
    from gatekeeper_builtin.protocols import PROTOCOLS

    return PROTOCOLS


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


@hookimpl
def gatekeeper_rules() -> list[RuleKind]:
    from gatekeeper.rules import (
        behaviour,
        drift,
        generalization,
        leakage,
        learning_curve,
        metric,
        stratification,
    )

    kinds = (metric, drift, leakage, stratification, generalization, learning_curve)
    return [*(module.KIND for module in kinds), *behaviour.KINDS]


@hookimpl
def gatekeeper_tasks() -> list[Task]:
    from gatekeeper.tasks.classification import BINARY, MULTICLASS
    from gatekeeper.tasks.multilabel import MULTILABEL
    from gatekeeper.tasks.numeric import CLUSTERING, PER_EXAMPLE, RANKING, REGRESSION
    from gatekeeper.tasks.retrieval import RETRIEVAL
    from gatekeeper.tasks.text import TEXT

    return [
        BINARY,
        MULTICLASS,
        REGRESSION,
        RANKING,
        CLUSTERING,
        PER_EXAMPLE,
        MULTILABEL,
        TEXT,
        RETRIEVAL,
    ]


@hookimpl
def gatekeeper_readers() -> list[Reader]:
    from gatekeeper.readers import (
        arrow,
        delimited,
        delta,
        evaluations,
        excel,
        iceberg,
        json,
        parquet,
        trec,
    )

    tables = [module.READER for module in (delimited, parquet, arrow, json, excel, delta, iceberg)]
    return [*tables, *evaluations.READERS, *trec.READERS]
