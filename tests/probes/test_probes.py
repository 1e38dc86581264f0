"""The probes, with room for a busy machine. `benchmarks/probes.py` holds them to tight figures."""

import itertools
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

MIB = 2**20
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads the kernel's high-water marks")


def limit(metric, most, **keys):
    return {"metric": metric, "max": most, **keys}


def test_timings_are_shared_and_leave_out_the_warm_up(gate, model):
    body = """
        open("calls", "a").write(f"{len(X)}\\n")
        time.sleep(0.5 if calls == 1 else 0.005)
        return X
    """
    rules = [limit(name, 9e9) for name in ("latency_p50", "latency_p95", "throughput", "cpu_time")]
    verdict = gate(model(body), *rules, probes={"runs": 80, "warmup": 1, "batch_size": 4})
    p50, p95, throughput, cpu = verdict.rules
    assert Path("calls").read_text().split() == ["4"] * 81
    assert 0.005 <= p50.interval[0] <= p50.value <= p95.value <= p95.interval[1] < 0.5
    assert (p50.rows, p50.test, p50.unit) == (80, "order_statistics", "seconds")
    assert 4 / p95.interval[1] <= throughput.value <= 4 / 0.005
    assert cpu.value < 0.004
    assert verdict.machine["threads"] == 1 and verdict.machine["cores"] >= 1


def test_a_rare_slow_call_shows_at_p99_by_default(gate, model):
    candidate = model("if calls % 33 == 0: time.sleep(0.05)\nreturn X")
    p95, p99 = gate(candidate, limit("latency_p95", "40ms"), limit("latency_p99", "40ms")).rules
    assert (p95.status, p99.status) == ("pass", "fail")
    assert p99.rows >= 368


@pytest.mark.parametrize("probes", [{"runs": 50}, {"budget": "0.2s"}])
def test_too_few_calls_are_inconclusive(gate, model, probes):
    verdict = gate(model("time.sleep(0.002); return X"), limit("latency_p99", "9s"), probes=probes)
    assert (verdict.verdict, verdict.rules[0].status) == ("fail", "inconclusive")
    assert "at least 368" in verdict.rules[0].message
    assert "'runs' or 'budget'" in verdict.rules[0].advice


def test_two_models_take_turns_on_the_same_rows(gate, model):
    log = "open('turns', 'a').write(f'{__name__} {X[0, 0]}\\n')"
    slow = model(f"{log}; time.sleep(0.03); return X", name="slow")
    fast = model(f"{log}; time.sleep(0.002); return X", name="fast")
    rule, probes = {"metric": "latency_p50", "max_regression": "10%"}, {"runs": 30, "warmup": 0}
    result = gate(slow, rule, baseline=fast, probes=probes).rules[0]
    assert (result.status, result.test) == ("fail", "paired_blocks")
    assert result.difference_interval[0] < result.difference < result.difference_interval[1]
    turns = [line.split() for line in Path("turns").read_text().splitlines()]
    assert len(list(itertools.groupby(name for name, _ in turns))) > 30
    assert [x for name, x in turns if name == "slow"] == [x for n, x in turns if n == "fast"]
    assert gate(fast, rule, baseline=slow, probes=probes).passed


def test_a_close_call_is_not_left_to_one_pair_of_processes(gate, model):
    """The candidate's first process is a little faster than the baseline, and the others slower."""
    lucky = "pause = 0.013 if os.path.exists('started') else 0.0096; open('started', 'w')"
    spin = "end = time.perf_counter() + pause\nwhile time.perf_counter() < end: pass\nreturn X"
    candidate, baseline = model(spin, setup=lucky), model(spin, setup="pause = 0.01", name="old")
    rule, probes = {"metric": "latency_p50", "min_improvement": "1%"}, {"runs": 30, "warmup": 0}
    assert not gate(candidate, rule, baseline=baseline, probes=probes).passed


def test_a_comparison_with_trivial_is_waived_but_its_limit_holds(gate, model):
    rule = {"metric": "latency_p50", "max_regression": "10%"}
    verdict = gate(model(), rule, rule | {"max": "1ns"}, baseline="trivial", probes={"runs": 10})
    assert [rule.status for rule in verdict.rules] == ["waived", "fail"]


def test_a_baseline_with_no_model_cannot_be_compared(refused, model, data, write):
    baseline = write("old.csv", data.select("id", score="x"))
    rule = {"metric": "latency_p50", "max_regression": "10%"}
    assert "baseline's model, but its manifest has none" in refused(
        model(), rule, baseline=baseline
    )


@linux
def test_peak_memory_counts_spikes_and_helpers_but_not_the_gate(gate, model):
    def peak(body, setup=""):
        candidate = model(f"{body}\nreturn X", setup=setup)
        return gate(candidate, limit("peak_memory", "9GiB"), probes={"runs": 3, "warmup": 0}).rules[
            0
        ]

    ballast = np.ones(400 * MIB, np.uint8)
    idle = peak("pass")
    del ballast
    assert idle.value < 100 * MIB
    assert "idle interpreter's share" in idle.message
    spike = "if calls == 2: b'x' * (300 * 2**20 + calls)"
    helper = "if calls == 2: subprocess.run([sys.executable, '-c', 'b\"x\" * 300 * 2**20'])"
    forks = "if not os.fork(): time.sleep(0.1); os._exit(0)\nos.wait()"
    for body, setup in ((spike, ""), (helper, ""), (forks, "held = b'x' * 300 * 2**20")):
        assert peak(body, setup).value - idle.value == pytest.approx(300 * MIB, rel=0.1), body


def test_cpu_time_counts_helpers(gate, model):
    spin = "import time\\nwhile time.process_time() < 0.1: pass"
    candidate = model(f"subprocess.run([sys.executable, '-S', '-c', '{spin}']); return X")
    assert (
        gate(candidate, limit("cpu_time", 9), probes={"runs": 5, "warmup": 0}).rules[0].value > 0.07
    )


@pytest.mark.parametrize(
    ("seconds", "exponent"), [("len(X) * 1e-3", 1), ("0.002 + len(X) ** 2 * 4e-5", 2)]
)
def test_time_exponent(gate, model, seconds, exponent):
    result = gate(model(f"time.sleep({seconds}); return X"), limit("time_exponent", 1.5)).rules[0]
    assert result.value == pytest.approx(exponent, abs=0.4)


@linux
@pytest.mark.parametrize(
    ("shape", "exponent"), [("8", 0), ("len(X), 999", 1), ("len(X), len(X)", 2)]
)
def test_memory_exponent(gate, model, shape, exponent):
    result = gate(model(f"np.ones(({shape})); return X"), limit("memory_exponent", 1.5)).rules[0]
    assert result.value == pytest.approx(exponent, abs=0.2)


def test_load_time_needs_no_rows_and_is_repeated_for_a_comparison(gate, model):
    slow = model(setup="time.sleep(0.25)", name="slow")
    assert gate(slow, limit("load_time", 9), datasets=None, task=None).rules[0].value >= 0.25
    result = gate(slow, {"metric": "load_time", "max_regression": "10%"}, baseline=model()).rules[0]
    assert (result.status, result.test) == ("fail", "paired_processes")


def test_model_size_counts_each_listed_file_once(gate, refused, model, write):
    write("weights/a.bin", b"x" * 700)
    write("weights/deep/b.bin", b"x" * 300)
    candidate = model(keys={"files": ["weights", "weights/a.bin"]})
    assert gate(candidate, limit("model_size", "1kB")).rules[0].value == 1000
    assert "under 'files'" in refused(model(), limit("model_size", "1kB"))
    assert "gone: there is no such file" in refused(
        model(keys={"files": "gone"}), limit("model_size", "1kB")
    )


def test_a_rule_may_choose_its_split_and_batch_size(gate, model, write):
    write("dev.csv", pl.DataFrame({"x": [7.0]}))
    candidate = model("assert X.tolist() == [[7]] * 3; return X")
    rule = limit("latency_p50", 9, options={"batch_size": 3})
    verdict = gate(candidate, rule, datasets={"dev": "dev.csv"}, probes={"split": "dev", "runs": 9})
    assert (verdict.passed, verdict.rules[0].split) == (True, "dev")


@pytest.mark.parametrize(
    ("rule", "probes", "said"),
    [
        (limit("latency_p98", 1), {}, "like it are: 'latency_p50'"),
        (limit("latency_p50", "5MiB"), {}, "is in bytes"),
        (limit("latency_p50", 1, per="x"), {}, "'per' does not apply"),
        (limit("latency_p50", 1, test="bootstrap"), {}, "Remove 'test'"),
        (limit("latency_p50", 1, options={"batch_size": 0}), {}, "whole number above 0"),
        (limit("latency_p50", 1), {"run": 5}, "Did you mean 'runs'?"),
        (limit("latency_p50", 1), {"timeout": "5MB"}, "must be seconds above 0"),
    ],
)
def test_faults_in_the_policy(refused, model, rule, probes, said):
    assert said in refused(model(), rule, probes=probes)
