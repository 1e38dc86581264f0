from itertools import combinations

import numpy as np
import pytest

from benchmarks.calibration import evaluations
from tests.evaluations.builders import code_of, value_of, verdict_of
from tests.helpers import frame

RNG = np.random.default_rng(0)
BETTER = {"metric": "mean", "min_improvement": 0}


def test_values_follow_their_definitions():
    cost, tokens = RNG.gamma(2, size=50), RNG.integers(1, 30, 50)
    table = frame(id=range(50), cost=cost, tokens=tokens, ll=-cost)
    assert value_of(table, "sum", column="cost") == pytest.approx(cost.sum())
    p90 = value_of(table, "quantile", column="cost", level=0.9)
    assert p90 == pytest.approx(np.quantile(cost, 0.9))
    per_token = cost.sum() / tokens.sum()
    assert value_of(table, "ratio", column="cost", denominator="tokens") == pytest.approx(per_token)
    perplexity = value_of(table, "perplexity", column="ll", tokens="tokens")
    assert perplexity == pytest.approx(np.exp(per_token))
    assert code_of(value_of, table, "perplexity", column="cost") == "marks_out_of_range"


@pytest.mark.parametrize("k", [1, 2, 3])
def test_pass_at_k_is_the_share_of_draws_with_a_pass(k):
    attempts = [RNG.random(RNG.integers(3, 7)) < 0.3 for _ in range(20)]
    prompt = np.repeat(range(20), list(map(len, attempts)))
    table = frame(prompt=prompt, score=np.concatenate(attempts))
    expected = np.mean([np.mean([any(c) for c in combinations(each, k)]) for each in attempts])
    policy = {"columns": {"group": "prompt"}}
    assert value_of(table, "pass_at_k", k=k, policy=policy) == pytest.approx(expected)
    assert code_of(value_of, table, "pass_at_k", k=9, policy=policy) == "invalid_input"


def test_a_missing_mark_is_the_worst_for_the_rule():
    table, policy = (
        frame(id=range(4), score=[1, 0, None, 0], stars=[2, 3, None, 4]),
        {"missing": "worst"},
    )
    assert code_of(value_of, table) == "missing_marks"
    assert value_of(table, policy=policy) == 0.25
    assert verdict_of(table, {"metric": "mean", "max": 0.4}, **policy).rules[0].value == 0.5
    assert code_of(value_of, table, column="stars", policy=policy) == "worst_unknown"
    assert value_of(table, column="stars", bounds=[1, 5], policy=policy) == 2.5
    assert value_of(table, column="stars", bounds=[1, 5], better="lower", policy=policy) == 3.5


@pytest.mark.parametrize("name", ["spend", "hallucinated", "incorrect"])
def test_an_unknown_column_is_not_taken_to_be_better_when_higher(name):
    high, low = (frame(id=range(40), **{name: np.arange(40) < n}) for n in (35, 5))
    policy = {"columns": {"score": name}, "baseline": low}
    assert code_of(verdict_of, high, BETTER, **policy) == "direction_unknown"
    assert verdict_of(high, BETTER, {"id": "floor", "metric": "mean", "min": 0.1}, **policy).passed
    capped = verdict_of(high, BETTER, {"id": "cap", "metric": "mean", "max": 0.9}, **policy)
    assert capped.rules[0].status == "fail"


def test_more_right_answers_are_better():
    high, low = (frame(id=range(40), correct=np.arange(40) < n) for n in (35, 5))
    assert verdict_of(high, BETTER, baseline=low, columns={"score": "correct"}).passed
    assert not verdict_of(low, BETTER, baseline=high, columns={"score": "correct"}).passed


def judged_marks(seed, rows=400, known=80):
    rng = np.random.default_rng(seed)
    true = rng.integers(1, 6, rows).astype(float)
    judge = np.clip(true + rng.integers(-1, 3, rows), 1, 5)
    human = [mark if at < known else None for at, mark in enumerate(true)]
    return frame(id=range(rows), score=judge, human=human), (
        true[:known],
        judge[:known],
        judge[known:],
    )


def test_true_marks_cancel_a_judges_bias():
    table, (true, judge, rest) = judged_marks(0, rows=20_000, known=2000)
    assert rest.mean() > 3.3
    assert value_of(table, human="human") == pytest.approx(3, abs=0.05)
    everything = frame(score=judge, human=true)
    assert value_of(everything, human="human") == pytest.approx(true.mean())


@pytest.mark.services
def test_human_agrees_with_ppi_python():
    ppi = pytest.importorskip("ppi_py")
    (ours, first), (theirs, second) = judged_marks(1), judged_marks(2, known=60)
    result = verdict_of(ours, BETTER | {"options": {"human": "human"}}, baseline=theirs).rules[0]
    expected = [ppi.ppi_mean_pointestimate(*each).item() for each in (first, second)]
    assert [result.value, result.baseline_value] == pytest.approx(expected, abs=1e-9)
    low, high = (end.item() for end in ppi.ppi_mean_ci(*first, alpha=0.05))
    assert 1 <= (result.interval[1] - result.interval[0]) / (high - low) < 1.3


def test_a_biased_judge_does_not_pass_an_equal_model():
    rates = evaluations.biased_judge(400, 200, seed=0)
    assert rates["judge alone"] > 0.8
    assert max(rates["equal"], rates["limit"]) < 0.06
    assert evaluations.biased_judge(400, 50, seed=0, accuracy=0.55, gain=0.2)["equal"] > 0.8


def test_equal_models_rarely_pass():
    assert max(evaluations.false_passes(30, 3, 200, seed=0).values()) < 0.07
