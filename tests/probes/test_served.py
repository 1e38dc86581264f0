"""Served models: who may be called, what a fault gives, and probes under load."""

import threading
import time
from contextlib import ExitStack
from email.utils import formatdate

import numpy as np
import pytest
from scipy.stats import binomtest

import gatekeeper
from gatekeeper.api import Calls
from gatekeeper.models.served.connection import ATTEMPTS
from gatekeeper.policy.endpoints import Endpoint, find_endpoint
from gatekeeper_builtin.probes.load import max_throughput
from tests.probes.servers import echo_first_column as echo
from tests.probes.servers import serving

ACCURATE = {"metric": "accuracy", "min": 1}
P95 = {"metric": "latency_p95", "max": "5s"}


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda answer=echo: stack.enter_context(serving(answer))


def manifest(server, version=None, path="", **keys):
    model = {"url": server.url + path, "protocol": "mlflow", **keys}
    return {"name": "m", "model": model} | ({"version": version} if version else {})


@pytest.fixture
def ask(gate):
    def ask(server, *rules, keys=None, **policy):
        return gate(manifest(server, **keys or {}), *rules, **{"endpoints": server.url} | policy)

    return ask


def codes(action, *arguments, **options):
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        action(*arguments, **options)
    return {fault.code for fault in caught.value.faults}


def test_batches_overlap_and_come_back_in_order(serve, ask):
    four = threading.Barrier(4)

    def answer(request):
        if 2 <= request.number <= 5:
            four.wait(10)
            time.sleep(0.01 * (5 - request.number))
        return echo(request)

    server = serve(answer)
    verdict = ask(server, ACCURATE, keys={"batch_size": 10})
    assert verdict.passed and not four.broken
    assert any(server.url in note and "bytes" in note for note in verdict.notes)


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://a.example/team", True),
        ("https://A.example:443/team/m/", True),
        ("http://a.example/team", False),
        ("https://a.example:444/team", False),
        ("https://a.example.org/team", False),
        ("https://a.example/team-b", False),
        ("https://a.example/team/../b", False),
        ("https://a.example/team/%2e%2e/b", False),
        ("https://a.example/team/..%2fb", False),
        ("https://a.example@b.example/team", False),
        ("https://a.example/team?to=b", False),
    ],
)
def test_which_addresses_lie_under_an_endpoint(url, allowed):
    assert bool(find_endpoint(url, [Endpoint(url="https://a.example/team/")])) == allowed


def test_only_endpoints_are_called_and_each_gets_its_own_token(serve, ask, monkeypatch):
    listed, other = serve(), serve()
    monkeypatch.setenv("SECRET", "hunter2")
    monkeypatch.setenv("HTTP_PROXY", other.url)
    endpoints = [{"url": listed.url}, {"url": f"{listed.url}/own", "token": "SECRET"}]
    for rule in (ACCURATE, P95):
        for policy in (None, endpoints):
            assert codes(ask, other, rule, endpoints=policy) == {"endpoint_not_allowed"}
    assert ask(listed, endpoints=endpoints).passed
    assert ask(listed, keys={"path": "/own"}, endpoints=endpoints).passed
    assert set(listed.seen) == {("/invocations", None), ("/own/invocations", "Bearer hunter2")}
    listed.answer = lambda request: (307, b"", {"Location": other.url + "/invocations"})
    assert codes(ask, listed, endpoints=[listed.url, other.url]) == {"endpoint_refused"}
    assert other.seen == []


def test_a_token_is_required_and_never_shown(serve, ask, monkeypatch):
    server = serve(lambda request: (401, request.headers["Authorization"], {}))
    endpoints = [{"url": server.url, "token": "SECRET"}]
    assert codes(ask, server, endpoints=endpoints) == {"endpoint_token_missing"}
    monkeypatch.setenv("SECRET", "hunter2")
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        ask(server, endpoints=endpoints)
    assert "Bearer" in str(caught.value) and "hunter2" not in str(caught.value)


def test_retry_after_is_honoured(serve, ask):
    times = []

    def answer(request):
        times.append(time.monotonic())
        return (429, b"", {"Retry-After": "0.3"}) if request.number == 1 else echo(request)

    assert ask(serve(answer)).passed and times[1] - times[0] >= 0.3
    closed = serve(lambda request: (503, b"", {"Retry-After": formatdate(time.time() + 3600)}))
    assert codes(ask, closed) == {"endpoint_unavailable"} and len(closed.seen) == 1


def test_retries_are_bounded_and_a_large_batch_is_halved(serve, ask, monkeypatch):
    monkeypatch.setattr("gatekeeper.models.served.connection._FIRST_PAUSE", 0.001)
    server = serve(lambda request: (502, b"", {}))
    assert codes(ask, server) == {"endpoint_unavailable"} and len(server.seen) == ATTEMPTS
    server.answer = lambda request: (413, b"", {}) if len(request.rows) > 40 else echo(request)
    assert ask(server).passed


@pytest.mark.parametrize("rule", [ACCURATE, P95, {"metric": "error_rate", "max": 1}])
@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (lambda request: time.sleep(1), "endpoint_unavailable"),
        (lambda request: 1 / 0, "endpoint_unavailable"),
        (lambda r: (200, {"predictions": [1] * (len(r.rows) + 1)}, {}), "endpoint_wrong_answer"),
        (lambda request: (200, b"<html>", {}), "endpoint_wrong_answer"),
        (lambda request: (404, b"", {}), "endpoint_refused"),
    ],
)
def test_a_broken_server_is_an_error(serve, ask, rule, answer, code):
    timeout = "0.2s" if code == "endpoint_unavailable" else "20s"
    assert codes(ask, serve(answer), rule, probes={"timeout": timeout, "rate": 100}) == {code}


def test_rows_in_the_wrong_order_are_an_error_but_a_random_model_is_not(serve, ask):
    server = serve(lambda request: (200, {"predictions": [r[0] for r in request.rows][::-1]}, {}))
    assert codes(ask, server) == {"endpoint_wrong_answer"}
    rng = np.random.default_rng(1)
    server.answer = lambda r: (200, {"predictions": rng.random(len(r.rows)).tolist()}, {})
    assert ask(server).verdict == "fail"


@pytest.mark.parametrize("metric", ["model_size", "peak_memory", "cpu_time", "load_time"])
def test_what_a_server_does_not_show_is_an_error(serve, ask, metric):
    assert codes(ask, serve(), {"metric": metric, "max": 1}) == {"not_measurable"}


def test_gpu_memory_is_not_offered(model, refused):
    assert "reported.gpu_memory" in refused(model(), {"metric": "gpu_memory", "max": "1GiB"})


def test_an_open_inference_server_gets_the_inputs_that_it_lists(serve, ask):
    def answer(request):
        if request.command == "GET":
            inputs = [{"name": "features", "datatype": "FP32", "shape": [-1, 1]}]
            return 200, {"inputs": inputs, "outputs": [{"name": "y"}]}, {}
        (tensor,) = request.body["inputs"]
        assert (tensor["name"], tensor["datatype"]) == ("features", "FP32")
        return 200, {"outputs": [tensor | {"name": "y"}]}, {}

    server = serve(answer)
    assert ask(server, keys={"protocol": "kserve", "path": "/v2/models/a/versions/2"}).passed
    assert server.seen[-1][0] == "/v2/models/a/versions/2/infer"


def test_requests_leave_while_earlier_ones_wait(serve, ask):
    everyone = threading.Barrier(10)

    def answer(request):
        everyone.wait(10)
        return echo(request)

    probes = {"rate": 20, "runs": 10, "warmup": 0}
    ask(serve(answer), {"metric": "latency_p50", "max": "20s"}, probes=probes)
    assert not everyone.broken


def test_failures_are_counted_and_do_not_look_fast(serve, ask):
    server = serve(lambda request: echo(request) if request.number % 5 else (503, b"", {}))
    rules = {"metric": "error_rate", "max": "1%"}, P95, P95 | {"max": "61s"}
    verdict = ask(server, *rules, probes={"runs": 100, "warmup": 0})
    errors, latency, beyond_timeout = verdict.rules
    assert (errors.status, errors.value, errors.rows) == ("fail", 0.2, 100)
    assert errors.interval == pytest.approx(tuple(binomtest(20, 100).proportion_ci()))
    assert (latency.status, beyond_timeout.status) == ("fail", "inconclusive")
    assert len(server.seen) == 100


def test_a_rate_that_the_gate_cannot_keep_is_inconclusive(serve, ask):
    (result,) = ask(serve(), P95, probes={"rate": 1e6, "runs": 1000, "warmup": 0}).rules
    assert result.status == "inconclusive" and "rate_not_kept" in result.cautions


def test_a_clear_limit_takes_few_calls_and_the_verdict_counts_them(serve, ask):
    server = serve()
    verdict = ask(server, P95)
    assert verdict.passed and len(server.seen) < 200
    assert any(f"{len(server.seen)} calls" in note for note in verdict.notes)


def test_candidate_and_baseline_take_turns(serve, gate):
    order = []
    new, old = (serve(lambda r, name=name: order.append(name) or echo(r)) for name in "no")
    rule, probes = {"metric": "error_rate", "max_regression": 0.5}, {"runs": 12, "warmup": 0}
    policy = {"endpoints": [new.url, old.url], "probes": probes | {"rate": 30}}
    verdict = gate(manifest(new), rule, baseline=manifest(old), **policy)
    assert verdict.verdict != "fail" and "".join(order).startswith("nnoooonn")


def test_a_model_in_a_process_queues_under_load_and_may_fail_calls(gate, model):
    candidate = model("time.sleep(0.01)\nassert calls % 4\nreturn X[:, 0]")
    rules = {"metric": "error_rate", "max": 0}, {"metric": "latency_p50", "max": "100ms"}
    errors, latency = gate(candidate, *rules, probes={"rate": 1000, "runs": 40, "warmup": 0}).rules
    assert (errors.value, latency.status) == (0.25, "fail")


def test_a_served_champion_is_called_only_where_the_policy_allows(serve, data):
    old, new = serve(), serve()

    def promote(server, version, *endpoints, baseline=None):
        rules = [{"metric": "accuracy", "max_regression": 0.1}]
        policy = {"task": "binary", "datasets": {"test": "test.csv"}, "satisfice": rules}
        policy["endpoints"] = [each.url for each in endpoints]
        return gatekeeper.promote(manifest(server, version), policy, baseline, ledger="ledger.db")

    assert promote(old, "1", old, new, baseline="trivial").ledger.promoted
    assert "champion_redeployed" in codes(promote, old, "2", old, new)
    old.seen.clear()
    policy = {"task": "binary", "datasets": {"test": "test.csv"}, "endpoints": new.url}
    policy["satisfice"] = [{"metric": "accuracy", "max_regression": 0.1}]
    refused = codes(gatekeeper.check, manifest(new, "2"), policy, "ledger", ledger="ledger.db")
    assert refused == {"endpoint_not_allowed"} and old.seen == []
    assert promote(new, "2", old, new).ledger.promoted and old.seen


def test_a_behaviour_rule_calls_a_served_model(serve, gate):
    server = serve()
    rule = {"check": "monotonic", "column": "x", "max": 0}
    behaviour = [rule | {"id": way, "direction": way} for way in ("increasing", "decreasing")]
    verdict = gate(manifest(server), behaviour=behaviour, endpoints=server.url)
    statuses = {result.id: result.status for result in verdict.rules}
    assert (statuses["increasing"], statuses["decreasing"]) == ("pass", "fail")


def test_a_served_model_that_is_down_is_not_promoted_as_a_claim(serve, data):
    server = serve(lambda request: (404, b"", {}))
    candidate = manifest(server) | {"predictions": data.select("id", score="x")}
    policy = {"task": "binary", "datasets": {"test": "test.csv"}, "satisfice": [ACCURATE]}
    policy["endpoints"] = server.url
    assert codes(gatekeeper.promote, candidate, policy, ledger="l.db") == {"endpoint_refused"}


def test_the_most_throughput_is_found_for_a_queue_of_known_capacity():
    class Queue:
        def warm_up(self):
            return [0.01]

        def offer(self, rate, calls):
            seconds = 0.01 + np.arange(calls) * max(1 / 370 - 1 / rate, 0)
            return Calls(seconds, np.zeros(calls, bool), np.zeros(calls))

    assert 370 / 1.1 <= max_throughput(Queue(), 2, latency="50ms").value / 2 <= 371
    assert max_throughput(Queue(), 2, latency="5ms").value == 0


@pytest.mark.parametrize(
    ("status", "echoed"),
    [(401, r"hunter2\/AB+cd\u003d"), (401, "hunter2%2FAB%2Bcd%3D"), (200, None)],
)
def test_a_token_is_hidden_however_it_is_echoed(serve, ask, monkeypatch, status, echoed):
    def answer(request):
        return (
            status,
            echoed.encode() if echoed else {"predictions": [token] * len(request.rows)},
            {},
        )

    server, token = serve(answer), "hunter2/AB+cd="
    monkeypatch.setenv("SECRET", token)
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        ask(server, endpoints=[{"url": server.url, "token": "SECRET"}])
    assert "***" in str(caught.value) and "hunter2" not in str(caught.value)
