import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

import gatekeeper
from gatekeeper import GatekeeperError
from gatekeeper.governance.rollback import roll_back
from gatekeeper.ledger import views
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.report import ledger as texts
from tests import warm
from tests.ledger.builders import POLICY, champion, first, history, model, opened, problems, table
from tests.manual import follow

WHO = Provenance("risk-team")


def test_only_a_pass_makes_a_champion(ledger):
    assert first(ledger).ledger.promoted
    worse = gatekeeper.promote(model(2, 90), POLICY, ledger=ledger)
    assert (worse.verdict, worse.ledger.promoted, champion(ledger)) == ("fail", False, "1")
    assert gatekeeper.check(model(3, 30), POLICY, ledger=ledger).passed
    assert champion(ledger) == "1"
    better = gatekeeper.promote(model(3, 30), POLICY, ledger=ledger)
    assert (better.rules[0].baseline_value, champion(ledger)) == (0.7, "3")
    assert {each["actor"] for each in history(ledger)["records"]} == {"release-job"}
    assert not problems(ledger)


@pytest.mark.parametrize("baseline", ["trivial", model(1, 95), "ledger:other"])
def test_a_champion_cannot_be_bypassed(baseline):
    first("ledger.db")
    with pytest.raises(GatekeeperError, match="must be compared with it"):
        gatekeeper.promote(model(2, 70), POLICY, baseline, ledger="ledger.db")
    assert (champion("ledger.db"), history("ledger.db")["records"][0]["verdict"]) == ("1", "error")


def test_the_champions_own_files_may_stand_for_it():
    first("ledger.db")
    assert gatekeeper.promote(model(2, 30), POLICY, model(1, 60), ledger="ledger.db").passed


def test_promoting_again_is_safe_but_not_under_another_policy(ledger):
    first(ledger)
    again = first(ledger).ledger
    assert (again.promoted, again.already_champion, again.promotion) == (False, True, 2)
    stricter = POLICY | {"satisfice": [{"metric": "accuracy", "min": 0.9}]}
    assert not gatekeeper.promote(model(1, 60), stricter, ledger=ledger).passed
    assert [each["kind"] for each in history(ledger)["records"]].count("promotion") == 1


def test_rollbacks_go_back_one_champion_at_a_time(ledger):
    first(ledger)
    for version, wrong in ((2, 40), (3, 20)):
        gatekeeper.promote(model(version, wrong), POLICY, ledger=ledger)
    reason = "it's down'); DROP TABLE gatekeeper_records; \0\x1b[2J %s :x"
    assert roll_back(opened(ledger), "churn", reason, WHO)["version"] == "2"
    assert history(ledger)["records"][0]["reason"] == reason
    assert "\x1b" not in texts.history_text(history(ledger))
    assert gatekeeper.check(model(4, 0), POLICY, ledger=ledger).rules[0].baseline_value == 0.8
    assert roll_back(opened(ledger), "churn", "still down", WHO)["version"] == "1"
    for why, to, said in (("x", None, "no earlier"), (" ", 4, "reason"), ("x", 1, "not a promo")):
        with pytest.raises(GatekeeperError, match=said):
            roll_back(opened(ledger), "churn", why, WHO, to)
    assert roll_back(opened(ledger), "churn", "a false alarm", WHO, 6)["version"] == "3"
    assert not problems(ledger)


def test_a_model_is_run_from_the_ledger_once_its_files_are_gone(write):
    code = """
        from pathlib import Path
        def load():
            cut = float((Path(__file__).parent / "../weights/cut").read_text())
            return lambda rows: (rows[:, 0] >= cut).astype(int)
    """

    def built(version, cut):
        write("build/code/serve.py", code)
        write("build/weights/cut", str(cut))
        keys = {"python": "../code/serve.py:load", "files": ["../weights"], "features": ["x"]}
        return write("build/meta/m.json", {"name": "churn", "version": version, "model": keys})

    rows = table(0).select("id", x="id", label=(table(0)["id"] >= 100).cast(int))
    policy = POLICY | {"datasets": {"test": write("test.csv", rows)}}
    gatekeeper.promote(built(1, 140), policy, "trivial", ledger="ledger.db")
    shutil.rmtree("build")
    verdict = gatekeeper.check(built(2, 100), policy, ledger="ledger.db")
    assert (verdict.rules[0].value, verdict.rules[0].baseline_value) == (1, 0.8)
    stored = {each.sha256: each.path for each in verdict.inputs}
    assert stored[hashlib.sha256(b"140").hexdigest()].startswith("ledger:2/")


def test_folders_of_parts_and_reported_numbers_are_kept(write):
    write("old/test/part-0.parquet", table(60).head(50))
    write("old/test/part-1.parquet", table(60).tail(150))
    write("old/metrics.json", {"cost": 5})
    old = write("old/m.json", {"name": "churn", "predictions": "test", "metrics": "metrics.json"})
    rule = {"metric": "reported.cost", "max_regression": 0, "options": {"better": "lower"}}
    policy = POLICY | {"satisfice": [rule]}
    gatekeeper.promote(old, policy, "trivial", ledger="ledger.db")
    shutil.rmtree("old")
    verdict = gatekeeper.check(model(2, 0) | {"metrics": {"cost": 4}}, policy, ledger="ledger.db")
    assert [rule.baseline_value for rule in verdict.rules] == [0.7, 5]


def test_select_compares_with_a_champion_and_is_recorded():
    first("ledger.db")
    rivals = [
        {"name": name, "predictions": {"dev": table(wrong + 1), "test": table(wrong)}}
        for name, wrong in (("a", 10), ("b", 30))
    ]
    with pytest.raises(GatekeeperError, match="ledger:NAME"):
        gatekeeper.select(rivals, POLICY, ledger="ledger.db")
    chosen = gatekeeper.select(rivals, POLICY, "ledger:churn", ledger="ledger.db")
    assert (chosen.winner, chosen.test_uses[0].count) == ("a", 2)
    assert "winner" in texts.record_text(views.shown(opened("ledger.db"), chosen.ledger.id))


def test_only_promote_creates_the_default_ledger(monkeypatch):
    gatekeeper.check(model(1, 60), POLICY, "trivial")
    for asked in (
        lambda: gatekeeper.check(model(1, 60), POLICY),
        lambda: gatekeeper.check(model(1, 60), POLICY | {"max_test_uses": 3}, "trivial"),
        lambda: gatekeeper.promote(model(1, 60), POLICY),
        lambda: history(None),
        lambda: roll_back(opened(None), "churn", "why", WHO),
    ):
        with pytest.raises(GatekeeperError, match="no ledger at"):
            asked()
    assert not list(Path().iterdir())
    first(None)
    assert gatekeeper.check(model(2, 0), POLICY).ledger.id == 3
    assert gatekeeper.check(model(2, 0), POLICY, "trivial").ledger is None
    monkeypatch.setenv("GATEKEEPER_LEDGER", "other.db")
    assert gatekeeper.check(model(2, 0), POLICY, "trivial").ledger.id == 1


def test_of_eight_at_once_one_wins_and_all_are_recorded(write, ledger):
    first(ledger)
    # No process may finish judging before all have read the champion.
    barrier = """
        import os, pathlib, time
        from gatekeeper.api import Metric, hookimpl
        def together(y_true, y_pred):
            pathlib.Path(f"{os.getpid()}.ready").touch()
            end = time.monotonic() + 120
            while len(list(pathlib.Path().glob("*.ready"))) < 8 and time.monotonic() < end:
                time.sleep(0.02)
            return 1.0
        @hookimpl
        def gatekeeper_metrics():
            return [Metric("together", together, better="higher", interval=False)]
    """
    extra = {
        "plugins": write("barrier.py", barrier),
        "satisfice": [{"metric": "together", "min": 0}],
    }
    options = ["--policy", write("policy.json", POLICY | extra), "--ledger", ledger]
    racers = []
    for n in range(2, 10):
        manifest = write(f"{n}.json", model(n, n) | {"predictions": write(f"{n}.csv", table(n))})
        command = [warm.find_program(), "promote", manifest, "--format", "json"]
        racers.append(subprocess.Popen([*command, *options], stdout=subprocess.PIPE))
    verdicts = [json.loads(racer.communicate()[0]) for racer in racers]
    assert sorted(racer.returncode for racer in racers) == [0] + [2] * 7
    [winner] = [each for each in verdicts if each["ledger"]["promoted"]]
    assert champion(ledger) == winner["candidate"]["version"]
    assert all("changed" in each["errors"][0]["message"] for each in verdicts if each != winner)
    assert sorted(each["test_uses"][0]["position"] for each in verdicts) == list(range(2, 10))
    assert (len(history(ledger)["records"]), problems(ledger)) == (2 + 8 + 1, "")


def test_the_example_in_the_manual(cli):
    printed = follow("governance.md")
    assert "The champion is churn 13" in printed
    assert "INTACT  5 records" in printed
    shown = json.loads(cli("show", 4, "--format", "json", cwd="churn").stdout)
    assert (shown["verdict"]["verdict"], shown["version"]) == ("pass", "14")
    assert all(len(shown["digests"][key]) == 64 for key in ("model", "data", "policy", "plugins"))


def test_a_changed_test_set_is_said_and_a_stored_model_is_run_on_it(write):
    code = write("serve.py", "def load():\n    return lambda rows: (rows[:, 0] >= 140) * 1\n")

    def policy(cut):
        rows = table(0).select("id", x="id", label=(table(0)["id"] >= cut).cast(int))
        return POLICY | {"datasets": {"test": rows}}

    saved = table(0).select("id", prediction=(table(0)["id"] >= 140).cast(int))
    for name, keys in (("a", {"model": {"python": f"{code}:load"}}), ("b", {})):
        old = {"name": name, "predictions": saved} | keys
        gatekeeper.promote(old, policy(140), "trivial", ledger="ledger.db")
    verdict = gatekeeper.check(model(2, 0, "a"), policy(100), ledger="ledger.db")
    assert verdict.rules[0].baseline_value == 0.8
    assert any("has changed" in note and "was run" in note for note in verdict.notes)
    with pytest.raises(gatekeeper.GatekeeperError, match="gatekeeper rescore"):
        gatekeeper.check(model(2, 0, "b"), policy(100), ledger="ledger.db")
