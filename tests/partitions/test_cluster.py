"""A Dask cluster gives the verdict that memory does, also when it loses a worker."""

import gzip
import os
import signal
import tempfile
from pathlib import Path

import polars as pl
import pytest

from tests.partitions.cases import compare, find_fault, make_tables, save
from tests.partitions.test_refusals import PLUGIN, POLICY
from tests.partitions.test_two_splits import make_policy, make_split

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as started:
        yield started


def test_a_repeated_id_is_found(tmp_path, cluster):
    candidate, baseline = make_tables()
    paths = save(tmp_path, candidate=candidate, baseline=pl.concat([baseline, baseline.head(1)]))
    fault = find_fault(paths[0], POLICY, paths[1], scheduler=cluster.scheduler_address)
    assert fault.code == "invalid_values"
    assert str(paths[1]) in fault.cause


def test_figures_agree_although_a_worker_is_killed(tmp_path, cluster, monkeypatch):
    monkeypatch.chdir(tmp_path)  # which is not the workers' folder
    candidate, baseline = make_tables()
    paths = save(Path(), candidate=candidate, baseline=baseline)
    Path("own.py").write_text(PLUGIN)
    rules = [{"metric": each, "max_regression": 0.01} for each in ("f1", "roc_auc", "cubed")]
    policy = {"task": "binary", "plugins": ["own.py"], "satisfice": rules}
    victims = [next(iter(cluster.workers.values())).pid]

    def kill(step):
        if "pass 2" in step and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    compare(paths[0], policy, paths[1], listener=kill, scheduler=cluster.scheduler_address)
    assert not victims


def test_an_address_that_is_none_is_an_error(tmp_path):
    paths = save(tmp_path, candidate=make_tables()[0])
    fault = find_fault(paths[0], POLICY, "trivial", scheduler="nonsense://127.0.0.1")
    assert fault.code == "scheduler_unreachable"


def test_workers_parse_text_from_its_source(tmp_path, cluster, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    candidate, baseline = make_tables()
    candidate.write_csv(tmp_path / "c.csv")
    for (region,), part in baseline.group_by("region"):
        (folder := tmp_path / "b" / f"region={region}").mkdir(parents=True)
        data = part.drop("region").write_ndjson().encode()
        (folder / "0.jsonl.gz").write_bytes(gzip.compress(data))

    def hide_the_clients_copy(step):
        if step.startswith("Pairing"):
            for path in scratch.rglob("*.arrow"):
                path.unlink()

    address = cluster.scheduler_address
    compare(
        tmp_path / "c.csv", POLICY, tmp_path / "b", 1e-9, hide_the_clients_copy, scheduler=address
    )
    assert not list(scratch.rglob("*.arrow"))


def test_two_splits_are_compared_on_the_workers(tmp_path, cluster):
    dev, test = make_split(900, 0), make_split(700, 1, shift=0.5)
    rules = [{"check": "drift", "columns": ["amount", "region"]}, {"check": "leakage", "by": "id"}]
    policy = make_policy(tmp_path, rules, dev, test.vstack(dev[-1]))
    dev.write_csv(path := tmp_path / "dev.csv")
    policy["datasets"]["dev"] = str(path)
    drift, leakage = compare(None, policy, None, scheduler=cluster.scheduler_address).rules
    assert (drift.status, leakage.value) == ("fail", 1)
