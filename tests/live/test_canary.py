import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import gatekeeper
from benchmarks import canary as benchmark
from gatekeeper.stats.sequence import find_boundary
from tests.helpers import frame

ACCURACY = {"metric": "accuracy", "max_regression": 0.02}
ARMS = {"candidate": "new", "baseline": "old"}


def policy(*rules, task="binary", columns=None, **keys):
    columns = {"arm": "arm"} | (columns or {})
    rules = list(rules or [ACCURACY])
    return {"task": task, "columns": columns, "arms": ARMS, "satisfice": rules} | keys


def traffic(rows, new=0.9, old=0.85, share=0.5, seed=0):
    rng = np.random.default_rng(seed)
    ours, label = rng.random(rows) < share, (rng.random(rows) < 0.4) * 1
    right = rng.random(rows) < np.where(ours, new, old)
    arm, prediction = np.where(ours, "new", "old"), np.where(right, label, 1 - label)
    return frame(id=range(rows), arm=arm, label=label, prediction=prediction)


def withhold(table, condition, column="label"):
    return table.with_columns(pl.when(~condition).then(column).alias(column))


def code(*args, **options):
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        gatekeeper.canary(*args, **options)
    return caught.value.faults[0].code


def test_the_boundary_is_where_the_mixture_reaches_its_level():
    units = np.array([20.0, 400, 1e5])
    total = find_boundary(units, 0.95) * np.sqrt(units)
    mixed = stats.norm.pdf(total, scale=np.sqrt(units + units**2 / 50))
    assert mixed / stats.norm.pdf(total, scale=np.sqrt(units)) == pytest.approx(20)


@pytest.mark.parametrize(
    ("rows", "new", "decision", "status"),
    [(4000, 0.9, "pass", 0), (4000, 0.7, "fail", 1), (200, 0.85, "wait", 3)],
)
def test_the_command(cli, write, rows, new, decision, status):
    files = write("live.csv", traffic(rows, new)), "--policy", write("p.json", policy())
    done = cli("canary", *files, "--report", "r.json", "--report", "r.html")
    found = json.loads(Path("r.json").read_text())
    assert (done.returncode, found["decision"]) == (status, decision)
    assert done.stdout.startswith(decision.upper())


def test_a_difference_of_means_has_the_textbook_interval():
    rng = np.random.default_rng(0)
    ours, theirs = rng.normal(10, 2, (2, 5000))
    table = frame(arm=["new"] * 5000 + ["old"] * 5000, score=np.append(ours, theirs))
    rule = {"metric": "mean", "max_regression": 0.5}
    found = gatekeeper.canary(table, policy(rule, task="per_example")).rules[0]
    half = find_boundary(5000, 0.95) * np.hypot(stats.sem(ours), stats.sem(theirs))
    middle = ours.mean() - theirs.mean()
    assert found.difference_interval == pytest.approx((middle - half, middle + half), abs=half / 30)


@pytest.mark.parametrize(("slower", "decision"), [(1, "pass"), (1.1, "wait"), (1.5, "fail")])
def test_a_latency_quantile(slower, decision):
    times = np.random.default_rng(1).lognormal(4, 0.3, 8000) * np.tile([slower, 1], 4000)
    options = {"column": "ms", "level": 0.95, "better": "lower"}
    rule = {"metric": "quantile", "options": options, "max_regression": "10%"}
    table = frame(arm=["new", "old"] * 4000, ms=times)
    assert gatekeeper.canary(table, policy(rule, task="per_example")).decision == decision


def test_early_rows_wait(write):
    limit = policy({"metric": "accuracy", "min": 0.9})
    unlabelled = withhold(traffic(500), pl.lit(True))
    for table in (traffic(1), traffic(60, 1, 1), unlabelled, write("no.csv", traffic(0))):
        assert gatekeeper.canary(table, limit).decision == "wait"


def test_a_slice_that_one_arm_lacks_waits():
    only = (pl.col("arm") == "old") & (pl.col("id") < 200)
    table = traffic(4000).with_columns(region=pl.when(only).then(1).otherwise(2))
    found = gatekeeper.canary(table, policy(ACCURACY | {"per": "region"}))
    statuses = {each.name: each.status for each in found.rules[0].details}
    assert (found.decision, statuses) == ("wait", {"1": "inconclusive", "2": "pass"})


def test_recent_and_lost_labels_do_not_stop_a_pass(write):
    late = (pl.col("id") >= 5000) | pl.col("id").is_in([3, 70])
    found = gatekeeper.canary(write("live.csv", withhold(traffic(6000), late)), policy())
    assert (found.decision, found.pending) == ("pass", 1002)


def test_labels_that_are_late_because_of_their_value_cannot_pass_a_worse_model():
    # The candidate misses every positive, and positives take longest to be labelled.
    table = traffic(8000, 0.95, 0.85).with_columns(
        prediction=pl.when(arm="new", label=1).then(0).otherwise("prediction")
    )
    table = withhold(table, (pl.col("label") == 1) & (pl.col("id") > 400))
    assert gatekeeper.canary(table, policy()).decision != "pass"
    assert gatekeeper.canary(table, policy(allow=["pending_at_random"])).decision == "pass"
    timed = policy(columns={"time": "id"})
    assert gatekeeper.canary(table.sort("label", nulls_last=True), timed).decision != "pass"


def test_rows_that_a_rule_leaves_out_are_not_pending():
    table = traffic(4000).with_columns(score=pl.when(label=1).then(pl.col("id") % 97), kind="label")
    rule = {"metric": "quantile", "options": {"level": 0.5}, "max": 60, "where": "kind = 1"}
    found = gatekeeper.canary(table, policy(rule, task="per_example"))
    assert (found.decision, found.pending) == ("pass", 0)


def test_broken_routing_and_logging_are_errors():
    small = traffic(4000, share=0.1)
    assert code(small, policy()) == "arm_sizes_unequal"
    assert gatekeeper.canary(small, policy(arms=ARMS | {"share": "10%"})).decision
    lost = (pl.col("arm") == "new") & (pl.col("id") % 5 == 0)
    assert code(withhold(traffic(4000), lost), policy()) == "label_rates_unequal"
    assert code(small, policy(arms=ARMS | {"baseline": "older"})) == "unknown_arm"
    assert code(small, {"task": "binary", "satisfice": [ACCURACY]}) == "no_arms"
    assert code(pl.concat([traffic(100)] * 2), policy()) == "invalid_values"


@pytest.mark.parametrize(
    "keys", [{"evidence": "observed"}, {"evidence": "unrefuted"}, {"split": "dev"}]
)
def test_a_rule_that_cannot_be_watched_is_refused(keys):
    assert code(traffic(100), policy(ACCURACY | keys)) == "unfit_for_canary"


def test_a_users_rows_count_as_one():
    users = traffic(100).rename({"id": "user"})
    table = pl.concat([users] * 300)
    assert gatekeeper.canary(table, policy(columns={"group": "user"})).decision == "wait"


def test_a_shadow_pairs_by_id_and_cannot_skip_its_mistakes():
    old = traffic(3000, 0.85, 0.85).drop("arm")
    same = old.drop("label").head(2900).reverse()
    found = gatekeeper.canary(same, policy(), old)
    assert (found.decision, found.pending) == ("pass", 100)
    better = policy({"metric": "accuracy", "min_improvement": 0.01})
    assert gatekeeper.canary(old.head(50), better, old.head(50)).decision == "wait"
    skipping = old.filter(pl.col("label") == pl.col("prediction"))
    assert gatekeeper.canary(skipping, policy(), old).decision == "wait"


@pytest.mark.parametrize(("new", "obstacle"), [(0.9, None), (0.6, "canary_failed")])
def test_a_later_stage_requires_the_decision(write, cli, new, obstacle):
    model = {"name": "m", "version": "1", "predictions": write("t.csv", traffic(400))}
    offline = {"task": "binary", "optimize": {"metric": "accuracy"}, "baseline": "trivial"}
    production = offline | {"stage": "production", "after": "canary", "after_canary": True}

    def promote():
        try:
            assert gatekeeper.promote(model, production, ledger="l.db").ledger.promoted
        except gatekeeper.GatekeeperError as error:
            return error.faults[0].code

    first = gatekeeper.promote(model, offline | {"stage": "canary"}, ledger="l.db")
    live = policy(stage="canary")
    assert gatekeeper.canary(traffic(50), live, ledger="l.db").ledger is None
    assert promote() == "canary_not_passed"
    assert code(traffic(50), live, ledger="l.db", expects=99) == "champion_changed"
    options = {"ledger": "l.db", "expects": first.ledger.promotion}
    records = {gatekeeper.canary(traffic(4000, new), live, **options).ledger.id for _ in "12"}
    assert len(records) == 1
    assert gatekeeper.canary(traffic(4000), live, **options).decision == "pass"
    assert promote() == obstacle
    if obstacle:
        for command in (["show", *records], ["audit", "m", "--report", "a.html"]):
            assert cli(*command, "--ledger", "l.db").returncode == 0


def test_repeated_looks_keep_the_error_rate():
    found = benchmark.measure(benchmark.CASES[0], 0, 300, 20)
    assert np.isfinite(found["stopped"]).mean() <= 0.035 < found["fixed"].mean()


def test_a_few_rows_prove_no_limit_on_a_far_quantile():
    """If 2% of requests timed out, a third of such tables would still have none of them."""
    rng = np.random.default_rng(0)
    rows = frame(arm=["new", "old"] * 1500, ms=rng.lognormal(4, 0.3, 3000))
    rule = {"metric": "quantile", "options": {"column": "ms", "level": 0.99}, "max": 1000}
    live = policy(rule, task="per_example")
    fixed = {"task": "per_example", "satisfice": [rule | {"evidence": "proven"}]}
    assert [gatekeeper.canary(rows.head(n), live).decision for n in (100, 3000)] == ["wait", "pass"]
    assert [gatekeeper.check(rows.head(n), fixed).passed for n in (367, 368)] == [False, True]
