"""Small outputs in the layout of each evaluation tool."""

import json
from pathlib import Path

import pytest

import gatekeeper
from benchmarks.inspect_log import write_eval_log, write_json_log

TIME = "2026-03-01T10-00-00.123456"


def inspect_log(path, grades, *, question="Question", **header):
    """`grades` has a string for each prompt, with C, P, I or E (an error) for each epoch."""
    samples = [
        {"id": f"q{at}", "epoch": epoch, "input": f"{question} {at}", "target": "yes"}
        | {
            "metadata": {"critical": at < 3, "odd": [at] if at % 2 else at},
            "total_time": at + epoch,
        }
        | ({"error": "429", "scores": {}} if g == "E" else {"scores": {"match": {"value": g}}})
        for at, each in enumerate(grades)
        for epoch, g in enumerate(each, start=1)
    ]
    write = write_eval_log if Path(path).suffix == ".eval" else write_json_log
    return write(path, samples, **{"epochs": max(map(len, grades))} | header)


def lm_eval_folder(path, tasks, *, model="__home__model", salt=""):
    """`tasks` maps a task and a filter to a dict of marks for each document."""
    folder = Path(path, model)
    folder.mkdir(parents=True)
    for (task, kind), marks in tasks.items():
        with (folder / f"samples_{task}_{TIME}.jsonl").open("a") as file:
            for at, each in enumerate(marks):
                line = {"doc_id": at, "doc": {}, "filtered_resps": [], "filter": kind}
                line |= {"metrics": list(each), "doc_hash": f"{task}{at}{salt}", **each}
                print(json.dumps(line), file=file)
    counts = {task: {"effective": len(marks)} for (task, _), marks in tasks.items()}
    (folder / f"results_{TIME}.json").write_text(json.dumps({"configs": {}, "n-samples": counts}))
    return Path(path)


def promptfoo_file(path, *prompts, repeats=1):
    """Each prompt is a string with P (pass), F (fail) or E (the provider failed) for each test."""
    results = [
        {"promptIdx": number, "testIdx": at * repeats + again, "success": outcome == "P"}
        | {"score": {"P": 1, "F": 0.5, "E": 0}[outcome], "failureReason": "PFE".index(outcome)}
        | {"testCase": {"vars": {"n": at}, "assert": [{"value": {} if at else "x"}]}}
        for number, outcomes in enumerate(prompts)
        for at, outcome in enumerate(outcomes)
        for again in range(repeats)
    ]
    Path(path).write_text(json.dumps({"evalId": "e", "results": {"results": results[::-1]}}))
    return path


def verdict_of(candidate, *rules, baseline=None, **policy):
    policy = {"task": "per_example", "satisfice": list(rules), **policy}
    return gatekeeper.check(candidate, policy, baseline)


def value_of(candidate, metric="mean", *, where=None, policy=None, **options):
    rule = {"metric": metric, "options": options, "min": 1} | ({"where": where} if where else {})
    return verdict_of(candidate, rule, **policy or {}).rules[0].value


def code_of(function, *args, **kwargs):
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        function(*args, **kwargs)
    return caught.value.faults[0].code
