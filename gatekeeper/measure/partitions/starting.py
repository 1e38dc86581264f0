"""Chooses where partitions are worked on: on this machine, or on a cluster."""

import sys
from collections.abc import Sequence

from gatekeeper.common.resources import get_resources
from gatekeeper.inputs.sources import Sources
from gatekeeper.measure.partitions.budget import Demand
from gatekeeper.measure.partitions.executor import Executor
from gatekeeper.measure.partitions.local import LocalExecutor
from gatekeeper.tables.table import Table


def start_executor(
    sources: Sources, tables: Sequence[Table], demand: Demand, thread_safe: bool
) -> tuple[Executor, int]:
    """Return the executor for some tables, and the number of partitions that suits it."""
    if use_cluster(sources, tables):
        from gatekeeper.measure.partitions.cluster import ClusterExecutor

        files = {str(path) for path in sources.registry.files}
        own = [name for name in sys.modules if name.startswith("gatekeeper_file_")]
        modules = [name for name in own if sys.modules[name].__file__ in files]
        cluster = ClusterExecutor(str(get_resources().scheduler), sources.cleanup, modules)
        return cluster, demand.count_partitions(2, cluster.workers)
    threads = demand.count_threads() if thread_safe else 1
    return LocalExecutor(threads, sources.cleanup), demand.count_partitions(threads, threads)


def use_cluster(sources: Sources, tables: Sequence[Table]) -> bool:
    """Say whether there is a cluster that can read the tables. Leave a note if it cannot."""
    unshared = [table.name for table in tables if not table.is_shared]
    if (scheduler := get_resources().scheduler) and unshared:
        note = f"Workers cannot read {unshared[0]} in parts, so it was judged without the cluster."
        sources.notes[note] = None
    return bool(scheduler and not unshared)
