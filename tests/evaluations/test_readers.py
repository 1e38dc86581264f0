import io
import json
import math
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import gatekeeper
from gatekeeper.cli import cli
from gatekeeper.readers.evaluations import scanning
from gatekeeper.tables.source import read_table
from tests.evaluations.builders import (
    code_of,
    inspect_log,
    lm_eval_folder,
    promptfoo_file,
    value_of,
    verdict_of,
)
from tests.helpers import frame, reference

pytestmark = pytest.mark.usefixtures("write")
BETTER = {"metric": "mean", "min_improvement": 0}
WORST = {"missing": "worst"}
GEN = "task = 'caps_gen' and filter = 'strict-match'"


def init(*words):
    result = CliRunner().invoke(cli, ["init", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize(
    ("path", "metric", "options", "printed"),
    [
        *(
            (f"inspect/{{}}.{suffix}", *case)
            for suffix in ("eval", "json")
            for case in [
                ("mean", {}, ("0.500000", "0.700000")),
                ("pass_at_k", {"k": 2}, ("0.700000", "0.866667")),
                ("mean", {"column": "f1"}, ("0.250000", "0.350000")),
            ]
        ),
        ("lm-eval/{}", "mean", {"column": "acc_norm"}, ("1.0000", "1.0000")),
        ("lm-eval/{}", "mean", {"column": "exact_match", "where": GEN}, ("0.9167", "0.9167")),
        ("lm-eval/{}", "mean", {"column": "acc", "where": "task = 'caps_last'"}, ("0.0", "0.25")),
        ("lm-eval/{}", "perplexity", {"column": "perplexity"}, ("147.3597", "20.6737")),
        ("lm-eval/{}", "perplexity", {"column": "word_perplexity"}, ("142.4398", "102.1693")),
        ("lm-eval/{}", "mean", {"column": "bits_per_byte"}, ("1.3591", "1.2680")),
        ("promptfoo/{}.json", "mean", {"column": "success"}, ("0.500", "0.750")),
        ("promptfoo/{}.jsonl", "mean", {"column": "success"}, ("0.500", "0.750")),
        ("deepeval/{}.json", "mean", {}, ("0.625", "0.875")),
        ("swe-bench/{}.run1.json", "mean", {}, ("0.375", "0.625")),
    ],
)
def test_values_are_the_tools_own(path, metric, options, printed):
    for role, figure in zip(("baseline", "candidate"), printed, strict=True):
        value = value_of(reference("eval_logs") / path.format(role), metric, **options)
        assert f"{value:.{len(figure.partition('.')[2])}f}" == figure


@pytest.mark.parametrize(
    "path",
    [
        "inspect/{}.eval",
        "lm-eval/{}",
        "promptfoo/{}.json",
        "deepeval/{}.json",
        "swe-bench/{}.run1.json",
    ],
)
def test_init_needs_nothing_written_by_hand(path):
    ours, theirs = (reference("eval_logs") / path.format(r) for r in ("candidate", "baseline"))
    init(ours)
    assert gatekeeper.check("candidate.json", "policy.yaml").passed
    goal = gatekeeper.check("candidate.json", "policy.yaml", theirs).rules[0]
    assert goal.difference > 0
    assert not gatekeeper.check(theirs, "policy.yaml", ours).passed


@pytest.mark.parametrize("name", ["log.eval", "log.json"])
def test_epochs_are_one_prompts_and_may_differ_in_number(name):
    ours = inspect_log(name, ["C" * 10] * 3 + ["I" * 10] * 27)
    result = verdict_of(ours, BETTER, baseline=inspect_log("old.json", ["II"] * 30)).rules[0]
    assert (result.rows, result.value, result.status) == (30, 0.1, "inconclusive")


def test_errors_never_raise_a_score():
    log = inspect_log("log.eval", ["CC", "CE", "EE", "PI"])
    assert code_of(value_of, log) == "missing_marks"
    assert value_of(log, policy=WORST) == (1 + 0.5 + 0 + 0.25) / 4
    assert value_of(log, "pass_at_k", k=2, policy=WORST) == 0.5
    assert value_of(log, where="id = 'q0'") == 1
    slow = {"metric": "mean", "options": {"column": "total_time"}, "max": 9}
    assert code_of(verdict_of, log, slow, **WORST) == "worst_unknown"
    file = promptfoo_file("out.json", "PPFE")
    assert code_of(value_of, file) == "missing_marks"
    assert value_of(file, column="success", policy=WORST) == 0.5


def test_samples_that_never_ran_count_as_errors():
    log = inspect_log("log.json", ["CC", "C"], ids=["q0", "q1", "q2"], status="cancelled")
    assert code_of(value_of, log) == "missing_marks"
    assert value_of(log, policy=WORST) == 0.5


@pytest.mark.parametrize("lead", ["", "long " * 2000])
def test_different_questions_are_refused(lead):
    ours = inspect_log("new.eval", ["C"] * 9, question=f"{lead}Easy")
    same = inspect_log("same.json", ["I"] * 9, question=f"{lead}Easy")
    other = inspect_log("other.eval", ["I"] * 9, question=f"{lead}Hard")
    assert verdict_of(ours, BETTER, baseline=same).passed
    assert code_of(verdict_of, ours, BETTER, baseline=other) == "different_questions"
    assert verdict_of(ours, BETTER, baseline=other, allow=["different_questions"]).passed


def test_a_must_pass_list_names_its_failures():
    rule = {"metric": "mean", "min": 1, "where": "critical"}
    result = verdict_of(inspect_log("log.eval", ["CC", "CI", "CC", "II"]), rule).rules[0]
    assert (result.status, result.cautions, result.interval) == ("fail", ["failed_cases"], None)
    assert [name in result.message for name in ("match", "q1", "q0", "q3")] == [1, 1, 0, 0]
    assert verdict_of(inspect_log("good.eval", ["C", "C", "C", "I"]), rule).passed


def test_a_quantile_is_of_all_attempts():
    log = inspect_log("log.eval", ["CCC"] * 5)
    assert value_of(log, "quantile", column="total_time", level=0.99) == pytest.approx(6.86)


def test_filters_do_not_add_evidence():
    def folder(name, right, filters):
        marks = [{"exact_match": int(at < right)} for at in range(40)]
        return lm_eval_folder(name, {("a_b", kind): marks for kind in filters})

    filters = "abcdef"
    verdict = verdict_of(folder("new", 23, filters), BETTER, baseline=folder("old", 20, filters))
    assert verdict.rules[0].status == "inconclusive"


def test_log_likelihoods_keep_their_direction():
    good, bad = (
        lm_eval_folder(name, {("t", "none"): [{"perplexity": -loss - at % 3} for at in range(30)]})
        for name, loss in (("good", 1), ("bad", 4))
    )
    assert value_of(good, "perplexity") == pytest.approx(math.exp(2))
    init(next(good.glob("*/samples*")))
    assert gatekeeper.check(good, "policy.yaml", bad).passed
    assert gatekeeper.check(bad, "policy.yaml", good).rules[0].status == "fail"
    wrong = BETTER | {"options": {"column": "perplexity", "better": "lower"}}
    assert code_of(verdict_of, bad, wrong, baseline=good) == "direction_contradicted"


def test_a_folder_must_hold_one_whole_run():
    tasks = {("t", "none"): [{"acc": 1}, {"acc": 0}]}
    folder = lm_eval_folder("out", tasks)
    samples = next(folder.glob("*/samples*"))
    samples.write_text(samples.read_text().splitlines()[0])
    assert code_of(value_of, folder) == "invalid_table"
    lm_eval_folder("two", tasks)
    assert code_of(value_of, lm_eval_folder("two", tasks, model="other")) == "invalid_table"


def test_two_prompts_in_one_file():
    file = promptfoo_file("both.json", "F" * 15 + "P" * 5, "P" * 20, repeats=2)
    init(file)
    result = gatekeeper.check("candidate.json", "policy.yaml").rules[0]
    assert (result.status, result.rows, result.value, result.baseline_value) == (
        "pass",
        20,
        1,
        0.25,
    )
    three = promptfoo_file("three.json", "PF", "FF", "PP")
    assert code_of(value_of, three) == "run_unknown"
    assert value_of({"name": "m", "predictions": three, "run": 1}, column="success") == 0.5


def test_deepeval_directions_come_from_its_thresholds(write):
    def run(name, bias, order):
        metric = {"name": "Bias", "threshold": 0.5, "score": bias, "success": bias <= 0.5}
        cases = [
            {"name": f"test_case_{at}", "input": f"{n}?", "success": True, "metricsData": [metric]}
            for at, n in enumerate(order)
        ]
        Path(name).write_text(json.dumps({"testCases": cases}))
        return name

    fair, unfair = run("a.json", 0.1, range(30)), run("b.json", 0.9, reversed(range(30)))
    rule = BETTER | {"options": {"column": "Bias"}}
    assert verdict_of(fair, rule, baseline=unfair).passed
    assert not verdict_of(unfair, rule, baseline=fair).passed


def test_swe_bench_counts_every_instance():
    report = {"total_instances": 4, "resolved_ids": ["a-1"], "submitted_ids": ["a-1", "a-2", "b-1"]}
    Path("r.json").write_text(
        json.dumps(report | {"incomplete_ids": ["b-2"], "error_ids": ["a-2"]})
    )
    assert value_of("r.json") == 0.25


@pytest.mark.parametrize("kind", ["inspect", "lm_eval", "two prompts"])
def test_a_champion_comes_back_from_the_ledger(kind):
    def output(name, right):
        grades = "C" * right + "I" * (40 - right)
        if kind == "inspect":
            return inspect_log(f"{name}.eval", [each * 2 for each in grades])
        if kind == "lm_eval":
            return lm_eval_folder(name, {("t", "none"): [{"acc": each == "C"} for each in grades]})
        return promptfoo_file(f"{name}.json", "F" * 40, "P" * right + "F" * (40 - right))

    init(output("old", 16), "--name", "bot")
    assert gatekeeper.promote("candidate.json", "policy.yaml", "trivial", ledger="l.db").passed
    new = {"name": "bot", "predictions": output("new", 38)}
    result = gatekeeper.check(new, "policy.yaml", "ledger", ledger="l.db").rules[0]
    assert (result.status, result.value, result.baseline_value) == ("pass", 0.95, 0.4)


@pytest.mark.parametrize("name", ["log.eval", "log.json"])
def test_a_cut_log_is_refused(name):
    path = Path(inspect_log(name, ["CC"] * 20))
    path.write_bytes(path.read_bytes()[:-200])
    assert code_of(value_of, path) == "invalid_table"


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=80),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(JSON, max_size=5), st.integers(1, 9), st.sampled_from([None, 2]))
def test_scanning_in_any_pieces_gives_what_json_does(items, piece, indent):
    class Trickle(io.StringIO):
        def read(self, size):
            return super().read(piece)

    scanner = scanning.Scanner(Trickle(json.dumps(items, indent=indent)))
    assert list(scanner.read_items()) == items


def test_questions_that_the_candidate_lacks_count_as_the_worst():
    few, whole = inspect_log("few.eval", ["CC"] * 5), inspect_log("whole.eval", ["C", "I"] * 10)
    rule = BETTER | {"per": "critical"}
    assert code_of(verdict_of, few, rule, baseline=whole) == "invalid_table"
    details = verdict_of(few, rule, baseline=whole, **WORST).rules[0].details
    assert [each.value for each in details] == [2 / 17, 1]
    assert code_of(verdict_of, whole, rule, baseline=few, **WORST) == "invalid_table"
    plain = frame(id=range(20), right=[1] * 20, topic=["a", "b"] * 10)
    rule = {"metric": "mean", "options": {"column": "right"}, "min": 0.9, "where": "topic = 'a'"}
    for others in ({"baseline": plain}, {"datasets": {"test": plain.drop("right")}}):
        assert verdict_of(plain.head(8), rule, **others, **WORST).rules[0].value == 0.4


def test_a_champion_with_a_named_format_keeps_its_attempts():
    log = inspect_log("log.txt", ["CI", "CE", "II", "II"])
    model = {"name": "bot", "predictions": {"path": log, "format": "inspect"}}
    rule = {"metric": "pass_at_k", "options": {"k": 2}, "min": 0.1}
    policy = {"task": "per_example", "satisfice": [rule], **WORST}
    assert gatekeeper.promote(model, policy, "trivial", ledger="l.db").passed
    assert gatekeeper.check(model, policy, "ledger", ledger="l.db").rules[0].baseline_value == 0.5


def test_what_a_server_keeps_has_the_attempts_and_only_the_details_read():
    table = read_table(Path(inspect_log("log.eval", ["CI", "CE", "II", "II"])))[0]
    Path("kept.json").write_bytes(table.encode(["critical"]))
    assert value_of("kept.json", "pass_at_k", k=2, where="critical", policy=WORST) == 2 / 3
    assert not read_table(Path("kept.json"))[0].has("odd")


def test_a_candidate_cannot_choose_the_direction():
    ours, theirs = (
        lm_eval_folder(n, {("t", "none"): [{"spend": int(v)}] * 30}) for n, v in ("a9", "b1")
    )
    for folder, higher in ((ours, True), (theirs, False)):
        said = {"higher_is_better": {"t": {"spend": higher}}}
        next(folder.glob("*/results*")).write_text(json.dumps(said))
    assert code_of(verdict_of, ours, BETTER, baseline=theirs) == "direction_unknown"
