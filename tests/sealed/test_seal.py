"""Start-up, warm tables, and sameness with a local run."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gatekeeper
from gatekeeper.engine.judging import judge_policy
from gatekeeper.governance.sealing import Seal
from gatekeeper.ledger.address import Address
from tests.helpers import ROOT
from tests.sealed.rows import dataset, relabelled, scored

ACCURACY = {"metric": "accuracy", "min": 0.5}
TEST = dataset()


def same(sealed, local):
    # A server searches no sealed rows for segments, so it names no place in its advice either.
    assert not any(rule.segments for rule in sealed.rules)
    placed = {at: {"segments", "advice"} for at, rule in enumerate(local.rules) if rule.segments}
    apart = {"ledger": True, "test_uses": True, "rules": placed}
    assert sealed.model_dump(exclude=apart) == local.model_dump(exclude=apart)


def test_a_kind_of_rule_that_does_not_declare_what_it_reads_is_refused(write):
    plugin = """
        from gatekeeper.api import RuleKind, hookimpl
        from gatekeeper.api.rules import RuleKeys

        @hookimpl
        def gatekeeper_rules():
            return [RuleKind("toy", lambda rule: None, keys=RuleKeys, sections={"toy": "single"})]
    """
    write("toy.py", plugin)
    with pytest.raises(gatekeeper.GatekeeperError, match="'reads'"):
        Seal(Path(write("policy.yaml", "plugins: toy.py\ntoy: {}\n")))


@pytest.mark.parametrize("name", ["boosted", "tree"])
def test_the_example_gets_its_local_verdict(tmp_path, name):
    example = ROOT / "examples" / "churn"
    manifest = shutil.copytree(example, tmp_path / "upload") / f"{name}.json"
    run = Seal(example / "policy.yaml").run(manifest, Address(tmp_path / "l.db"))
    same(judge_policy(run), gatekeeper.check(manifest, example / "policy.yaml"))


@pytest.mark.parametrize(
    "task, metric",
    [
        ("binary", "average_precision"),
        ("multiclass", "f1"),
        ("regression", "mae"),
        ("ranking", "ndcg"),
        ("clustering", "adjusted_rand"),
        ("clustering", "silhouette"),
        ("per_example", "mean"),
    ],
)
def test_every_task_gets_its_local_verdict(vault, task, metric):
    rng = np.random.default_rng(0)
    label = rng.integers(2 if task == "binary" else 3, size=300)
    test = dataset(label=label, query=np.arange(300) // 10)
    guess = np.where(rng.random(300) < 0.7, label, rng.permutation(label))
    score = (guess + rng.random(300)) / 3
    table = pl.DataFrame({"id": test["id"], "prediction": guess, "score": score})
    rules = [{"metric": metric, "min": 0.3}, {"metric": metric, "min": 0.3, "per": "region"}]
    columns = {"group": "query"} if task == "ranking" else {}
    kept = vault({"task": task, "columns": columns, "satisfice": rules}, test)
    same(kept.check(table.reverse()), kept.locally(table.reverse()))


@pytest.mark.parametrize(
    "policy, test, said",
    [
        ([{"metric": "latency_p99", "max": 1}], TEST, "reported.latency_p99"),
        ([ACCURACY | {"split": "dev"}], TEST, "come with the candidate"),
        ([ACCURACY | {"per": "plan"}], TEST, "no column 'plan'"),
        ({"satisfice": [ACCURACY], "open": ["dev"]}, TEST, "'open' lists"),
        ([ACCURACY], TEST.drop("id"), "for the id"),
        ([ACCURACY], relabelled(TEST, [3], [None]), "line 5"),
        ([ACCURACY], relabelled(TEST, [3], [7]), "'7'"),
        ({"satisfice": [ACCURACY], "columns": {"weight": "w"}}, TEST, "for the weight"),
        ({"distribution": [{"check": "drift", "between": ["dev", "test"]}]}, TEST, "to 'datasets'"),
        ({"generalization": {"metric": "f1", "max_drop": 0.1}}, TEST, "Add 'dev', 'train'"),
    ],
)
def test_what_cannot_be_sealed_is_refused_at_the_start(vault, policy, test, said):
    assert said in vault(policy, test).refusal()


def test_a_baseline_that_would_have_to_be_run_is_refused(vault, tmp_path):
    (tmp_path / "serve.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "old.json").write_text(json.dumps({"name": "old", "model": "serve.py:load"}))
    policy = {"optimize": {"metric": "f1"}, "baseline": str(tmp_path / "old.json")}
    assert "no predictions" in vault(policy, TEST).refusal()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_digest_is_that_of_the_rows_judged(vault, suffix):
    kept = vault({"satisfice": [ACCURACY], "datasets": {"test": f"test.{suffix}"}})
    path, table = kept.path.parent / f"test.{suffix}", scored(TEST)

    def put(test):
        getattr(test, f"write_{suffix}")(path)
        return hashlib.sha256(path.read_bytes()).hexdigest()

    first = put(TEST)
    begun = kept.run(table)
    second = put(TEST.with_columns(label=1 - TEST["label"]))
    for verdict, digest, passes in (
        (kept.decide(begun), first, True),
        (kept.check(table), second, False),
    ):
        assert verdict.passed == passes and digest in [each.sha256 for each in verdict.inputs]


def test_a_dataset_that_goes_bad_stops_the_judging_and_is_not_quoted(vault, caplog):
    kept = vault([ACCURACY], TEST)
    assert kept.check(scored(TEST)).passed
    relabelled(TEST, [3], [4242]).write_csv(kept.path.parent / "test.csv")
    with pytest.raises(gatekeeper.GatekeeperError, match="server's log") as caught:
        kept.check(scored(TEST))
    assert "4242" in caplog.text and "4242" not in str(caught.value)


def test_a_policy_with_no_datasets_is_judged_as_locally_and_keeps_its_baselines_labels(vault):
    ours = TEST.with_columns(prediction="label")
    kept = vault({"baseline": "old.csv", "optimize": {"metric": "accuracy"}})
    ours.with_columns(prediction=1).write_csv(kept.path.with_name("old.csv"))
    verdict = kept.check(ours)
    assert [rule.detach() for rule in verdict.rules] == kept.locally(ours).rules
    assert verdict.passed and "came with the candidate" in verdict.notes[0]
    guessed = kept.check(ours.with_columns(label=1))
    assert guessed.verdict == "error"
    assert "differs from" not in kept.told(guessed) and "server's log" in kept.told(guessed)
