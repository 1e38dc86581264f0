"""Stages, approvers, rejection, export, the audit file and rechecks, without a server."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import gatekeeper
from gatekeeper.cli import cli as commands
from gatekeeper.engine.judging import prepare
from gatekeeper.governance.promotion import promote_run
from gatekeeper.governance.rollback import roll_back
from gatekeeper.governance.workflow import Decision
from gatekeeper.ledger.holds import Marks
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.policy.load import load_policy
from tests.ledger.builders import POLICY, edit, history, model, opened, problems, table
from tests.ledger.test_rescore import code, policy, rescored, scored, week
from tests.live.test_canary import policy as live_policy
from tests.live.test_canary import traffic

LEDGER = "ledger.db"
STAGING = POLICY | {"stage": "Staging"}
PRODUCTION = POLICY | {"stage": "production", "after": "staging"}


def promote(candidate, rules=POLICY, baseline=None, **said):
    context = prepare(candidate, load_policy(rules), baseline, ledger=LEDGER)
    return promote_run(context, decision=Decision(**said))


def refusal(verdict):
    return [error.code for error in verdict.errors]


def champions():
    return {each["stage"]: each["version"] for each in history(LEDGER)["champions"]}


def back(**options):
    return roll_back(opened(LEDGER), "churn", "complaints", Provenance("operator"), **options)


@pytest.fixture
def run(capfd):
    """Run a command in this process, and return its exit code and its JSON."""

    def run(*arguments):
        capfd.readouterr()
        options = ("--ledger", LEDGER, "--format", "json")
        exit_code = commands.main([*map(str, arguments), *options], standalone_mode=False)
        return exit_code or 0, json.loads(capfd.readouterr().out)

    return run


def test_each_stage_has_its_own_champion_and_takes_the_same_bytes(run):
    assert refusal(promote(model(1, 60), PRODUCTION, "trivial")) == ["stage_not_reached"]
    promote(model(1, 60), STAGING, "trivial")
    assert refusal(promote(model(1, 59), PRODUCTION, "trivial")) == ["stage_not_reached"]
    promote(model(1, 60), PRODUCTION, "trivial")
    promote(model(2, 20), STAGING)
    assert champions() == {"staging": "2", "production": "1"}
    (listed,) = run("models")[1]["models"]
    assert [each["version"] for each in listed["champions"]] == ["1", "2"]
    assert code(back) == "ambiguous_stage"
    hold = back(stage="staging")
    assert refusal(promote(model(2, 20), PRODUCTION)) == ["rolled_back"]
    overridden = promote(model(2, 20), PRODUCTION, override=hold.id, reason="Try it.")
    assert refusal(overridden) == ["stage_not_reached"]
    assert refusal(promote(model(3, 5), POLICY | {"stage": "production"})) == ["laxer_policy"]
    assert champions() == {"staging": "1", "production": "1"} and not problems(LEDGER)


def test_a_rolled_back_model_needs_an_override_however_it_is_saved():
    first = promote(model(1, 60), POLICY, "trivial").ledger.promotion
    promote(model(2, 20))
    assert code(lambda: back(expects=first)) == "champion_changed"
    hold = back()
    renamed = {"name": "Churn", "version": 9, "predictions": table(20).reverse()}
    for same in (model(2, 20), renamed):
        verdict = promote(same)
        assert refusal(verdict) == ["rolled_back"] and "complaints" in verdict.errors[0].message
    assert code(lambda: promote(model(2, 20), override=hold.id)) == "no_reason"
    assert refusal(promote(model(2, 20), override=1, reason="Why not.")) == ["rolled_back"]
    assert promote(model(2, 20), override=hold.id, reason="A false alarm.").ledger.promoted
    champion = history(LEDGER)["champion"]
    assert (champion["overrides"], champion["reason"]) == (hold.id, "A false alarm.")


def test_a_policy_can_ask_for_several_approvers(monkeypatch):
    def approve(actor, candidate):
        monkeypatch.setenv("GATEKEEPER_ACTOR", actor)
        return promote(candidate, POLICY | {"approvers": 2}, "trivial").ledger

    asked = [("qa", model(1, 60)), (" QA", model(1, 60)), ("risk", model(1, 59))]
    assert [approve(*each).approvals_needed for each in asked] == [1, 1, 1]
    assert champions() == {}
    assert approve("risk", model(1, 60)).promoted
    assert history(LEDGER)["champion"]["approvers"] == ["qa", "risk"]
    assert refusal(promote(model(2, 5))) == ["laxer_policy"]


def test_the_champion_needs_the_approvals_and_stages_of_a_stricter_policy(monkeypatch):
    limits = {"task": "binary", "satisfice": [{"metric": "accuracy", "min": 0.5}]}

    def approve(actor, **keys):
        monkeypatch.setenv("GATEKEEPER_ACTOR", actor)
        return promote(model(1, 60), limits | {"stage": "live"} | keys)

    assert approve("qa").ledger.promoted
    receipts = [approve(actor, approvers=2).ledger for actor in ("qa", "qa", "risk", "qa")]
    states = [(each.approvals_needed, each.already_champion) for each in receipts]
    assert states == [(1, False), (1, False), (0, True), (0, True)]
    assert refusal(approve("qa", after="staging")) == ["stage_not_reached"]
    assert approve("risk").ledger.already_champion and not problems(LEDGER)


def test_a_rejected_candidate_is_not_promoted(run):
    promote(model(1, 60), POLICY, "trivial")
    passed = gatekeeper.check(model(2, 20), POLICY, ledger=LEDGER).ledger.id
    assert run("reject", passed, "--reason", "No model card.")[1]["rejects"] == passed
    assert refusal(promote(model(2, 20))) == ["rejected"]
    assert code(run, "reject", 1, "--reason", "Too late.") == "already_champion"
    assert promote(model(3, 10)).ledger.promoted


def test_the_audit_file_has_what_a_reviewer_asks_for(run):
    about = {"owner": "<b>risk</b>", "intended_use": "Retention offers.", "tags": ["eu"]}
    waiver = {"rule": "recall", "candidate": "churn", "reason": "Labels under review."}
    rules = POLICY | {
        "require": ["owner", "tags.eu"],
        "satisfice": [{"metric": "recall", "min": 0.99}],
        "waivers": [waiver | {"approved_by": "risk-team", "expires": "2999-01-01"}],
    }
    assert refusal(promote(model(1, 60), rules, "trivial")) == ["missing_metadata"]
    promote(model(1, 60) | about, rules, "trivial")
    promote(model(2, 20) | about, rules, reason="It is better.")
    last = back()
    assert run("audit", "churn", "--report", "a.html", "--report", "a.json")[0] == 0
    found = json.loads(Path("a.json").read_text())
    assert (found["head"], found["intact"]) == (last.hash, True)
    periods = [(each["version"], each["until"] is None) for each in found["champions"]]
    assert periods == [("1", False), ("2", False), ("1", True)]
    second = found["champions"][1]
    assert (second["approved_by"], second["ended_by"]["reason"]) == (["release-job"], "complaints")
    assert (second["verdict"]["rules"][0]["value"], second["waived"][0]["rule"]) == (0.9, "recall")
    page = Path("a.html").read_text()
    assert all(each in page for each in (last.hash, "&lt;b&gt;risk", "It is better.", "risk-team"))
    edit(LEDGER, "UPDATE gatekeeper_blobs SET data = x'00'")
    assert run("audit", "churn")[0] == 1


def test_an_export_is_the_champion_byte_for_byte(run, write):
    saved = write("data/p.csv", table(20))
    write("m.json", {"name": "churn", "version": 1, "predictions": "data/p.csv", "owner": "risk"})
    promote("m.json", POLICY, "trivial")
    run("export", "churn", "--out", "out")
    manifest = json.loads(Path("out/manifest.json").read_text())
    assert Path("out", manifest["predictions"]["test"]).read_bytes() == Path(saved).read_bytes()
    assert manifest["owner"] == "risk" and promote("out/manifest.json").ledger.already_champion
    assert code(run, "export", "churn", "--out", "data") == "output_exists"
    edit(LEDGER, "UPDATE gatekeeper_blobs SET data = x'00'")
    assert code(run, "export", "churn", "--out", "damaged") == "damaged_file"
    assert not list(Path("damaged").iterdir())


def test_the_champion_is_checked_again_on_new_rows(run, write):
    promote(scored(1, week(1), 2), policy(week(1)), "trivial")
    floor = {"satisfice": [{"metric": "roc_auc", "min": 0.85}]}
    rules = write("p.json", policy(str(write("week.csv", week(2)))) | floor)
    exit_code, verdict = run("recheck", "churn", "--policy", rules)
    assert (exit_code, verdict["errors"][0]["code"]) == (2, "stale_champion")
    faded = scored(1, week(2), 0.5)
    rescored(faded, rules)
    exit_code, verdict = run("recheck", "churn", "--policy", rules)
    expected = roc_auc_score(week(2)["label"], faded["predictions"]["score"])
    assert (exit_code, verdict["rules"][1]["value"]) == (1, pytest.approx(expected))
    assert history(LEDGER)["records"][0]["rechecks"] == history(LEDGER)["champion"]["id"]


@pytest.mark.parametrize(
    "first",
    [
        {"optimize": {"metric": "f1"}},
        {"satisfice": [{"metric": "f1", "min": 0.7}]},
        {"satisfice": [{"metric": "recall", "max_regression": 0.5}, {"metric": "f1", "min": 0.7}]},
    ],
)
def test_all_ones_do_not_replace_a_champion_on_recall(first):
    promote(model(1, 40), {"task": "binary"} | first, "trivial")
    ones = model(2, 0) | {"predictions": table(0).with_columns(prediction=1)}
    recall = {"task": "binary", "optimize": {"metric": "recall"}}
    assert refusal(promote(ones, recall)) == ["laxer_policy"]
    loose, held = ({"satisfice": [{"metric": "f1", "max_regression": n}]} for n in (0.9, 0))
    assert refusal(promote(ones, recall | loose)) == ["laxer_policy"]
    assert promote(ones, recall | held).verdict == "fail"
    assert promote(model(3, 0), recall | held).ledger.promoted


def test_old_predictions_are_no_rescore_when_only_the_features_changed():
    rows = week(1)
    first, changed = scored(1, rows, 2), rows.with_columns(x=-pl.col("x"))
    promote(first, policy(rows), "trivial")
    assert code(rescored, first, policy(changed)) == "stale_champion"
    assert code(rescored, scored(1, rows, 2, ("id", "x")), policy(changed)) == "stale_champion"
    assert rescored(scored(1, changed, 2, ("id", "x")), policy(changed))["splits"] == ["test"]


@pytest.mark.parametrize("dropped", ["after_canary", "require"])
def test_another_policy_cannot_drop_a_step_of_approval(dropped):
    strict = PRODUCTION | {"after_canary": True, "require": ["owner"]}
    first, second = (model(*each) | {"owner": "risk"} for each in ((1, 60), (2, 20)))
    promote(first, STAGING, "trivial")
    gatekeeper.canary(traffic(4000), live_policy(stage="staging"), ledger=LEDGER)
    assert promote(first, strict, "trivial").ledger.promoted
    promote(second, STAGING)
    laxer = {key: value for key, value in strict.items() if key != dropped}
    assert refusal(promote(second, laxer)) == ["laxer_policy"]


def test_one_promotions_live_rows_do_not_pass_the_next():
    def watch(rows):
        return gatekeeper.canary(rows, live_policy(stage="staging"), ledger=LEDGER)

    rows = traffic(6000)
    promote(model(1, 60), STAGING, "trivial")
    assert watch(rows.head(4000)).decision == watch(rows).decision == "pass"
    promote(model(2, 20), STAGING)
    later = traffic(2000, seed=2).with_columns(pl.col("id") + 6000)
    rows.reverse().write_csv("newest-first.csv")
    flipped = pl.when(pl.col("id") % 300 == 0).then(1 - pl.col("label")).otherwise("label")
    corrected, widened = rows.with_columns(label=flipped), rows.with_columns(region=pl.lit("eu"))
    for reused in (rows, "newest-first.csv", corrected, widened):
        assert code(partial(watch, reused)) == "stale_rows"
    assert code(lambda: watch(pl.concat([rows.slice(3000), later]))) == "stale_rows"
    assert watch(traffic(6000, seed=1)).decision == "pass"


def test_overriding_a_later_rejection_leaves_a_stage_rolled_back(run):
    promote(model(1, 60), STAGING, "trivial")
    promote(model(1, 60), PRODUCTION, "trivial")
    promote(model(2, 20), STAGING)
    judged = gatekeeper.check(model(2, 20), PRODUCTION, ledger=LEDGER).ledger.id
    back(stage="staging")
    rejection = run("reject", judged, "--reason", "No.")[1]["id"]
    verdict = promote(model(2, 20), PRODUCTION, override=rejection, reason="Yes.")
    assert refusal(verdict) == ["stage_not_reached"]


def test_an_approval_stays_lapsed_when_the_rejection_is_overridden(run, monkeypatch):
    two = POLICY | {"stage": "production", "approvers": 2}
    assert promote(model(1, 60), two, "trivial").ledger.approvals_needed == 1
    judged = gatekeeper.check(model(1, 60), STAGING, "trivial", ledger=LEDGER).ledger.id
    rejection = run("reject", judged, "--reason", "No.")[1]["id"]
    promote(model(1, 60), STAGING, "trivial", override=rejection, reason="Yes.")
    monkeypatch.setenv("GATEKEEPER_ACTOR", "second")
    assert promote(model(1, 60), two, "trivial").ledger.approvals_needed == 1


@pytest.mark.parametrize(("first", "refused"), [(1, ["rolled_back"]), (2, [])])
def test_a_rolled_back_version_stays_out_when_it_is_trained_again(first, refused):
    promote(model(first, 60), POLICY, "trivial")
    promote(model(2, 20))
    back()
    assert refusal(promote(model(2, 21))) == refused


def test_a_rejected_model_is_known_when_its_files_are_built_again():
    built = Marks("2", "one digest", True, {"test set": "answers"}, False)
    assert built.matches(replace(built, digest="another"))
    assert not built.matches(replace(built, digest="another", version="3"))
    assert not built.matches(replace(built, digest="another", answers={"test set": "others"}))


def test_one_address_does_not_carry_a_new_version_through_a_stage():
    served = {"model": {"url": "http://127.0.0.1:9/v2/models/churn", "protocol": "kserve"}}
    assert promote(model(1, 60) | served, STAGING, "trivial").ledger.promoted
    other_rows = served | {"predictions": table(10).head(180)}
    verdict = promote(model(2, 10) | other_rows, PRODUCTION, "trivial")
    assert refusal(verdict) == ["stage_not_reached"]
    assert promote(model(1, 10) | other_rows, PRODUCTION, "trivial").ledger.promoted
