"""promptfoo's results, as JSON or JSON Lines."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from gatekeeper.api import Attempt, Evaluation, Mark, Reader
from gatekeeper.readers.evaluations.fields import (
    EXPENSE,
    SHARE,
    hash_question,
    list_details,
    name_question,
    read_number,
)
from gatekeeper.readers.evaluations.scanning import Scanner, list_first_keys, scan

_PROVIDER_ERROR = 2
"""The `failureReason` of a call that failed. A failed assertion sets `error` too."""
_EXPENSES = ("cost", "latencyMs")


def read_promptfoo(path: Path) -> Evaluation:
    """The output of `promptfoo eval`, with the columns `success`, `score` and its named metrics."""
    with scan(path.open("rb"), "promptfoo") as scanner:
        by_line = "evalId" not in list_first_keys(path, path.suffix.lower())
        results = scanner.read_lines() if by_line else _find_results(scanner)
        # Results are written as they finish, so their order in the file means nothing.
        placed = [((each["promptIdx"], each["testIdx"]), _read_result(each)) for each in results]
        placed.sort(key=lambda pair: pair[0])
    attempts = [replace(attempt, run=f"{at[0] + 1}: {attempt.run}") for at, attempt in placed]
    marks = {"success": SHARE}
    for name in dict.fromkeys(name for attempt in attempts for name in attempt.marks):
        is_share = all(0 <= (attempt.marks.get(name) or 0) <= 1 for attempt in attempts)
        marks[name] = EXPENSE if name in _EXPENSES else SHARE if is_share else Mark()
    return Evaluation(attempts, marks)


def _find_results(scanner: Scanner) -> Iterator[Any]:
    """Yield the items of `results.results`."""
    for key in scanner.read_keys():
        if key != "results":
            scanner.read_value()
            continue
        for inner in scanner.read_keys():
            if inner == "results":
                yield from scanner.read_items()
            else:
                scanner.read_value()


def _read_result(result: dict[str, Any]) -> Attempt:
    case = result["testCase"]
    variables, assertions = case.get("vars") or {}, case.get("assert") or []
    named = dict.fromkeys(_list_metrics(assertions)) | (result.get("namedScores") or {})
    own = {key: result.get(key) for key in ("success", "score", *_EXPENSES)}
    failed = result.get("failureReason") == _PROVIDER_ERROR
    values = own | {name: value for name, value in named.items() if name not in own}
    details = list_details("vars", variables) | list_details("metadata", case.get("metadata"))
    details |= {key: result[key] for key in ("testIdx", "promptIdx")}
    details["description"] = case.get("description")
    provider = result.get("provider") or {}
    label = (result.get("prompt") or {}).get("label") or ""
    return Attempt(
        name_question(case.get("description") or json.dumps(variables, sort_keys=True)),
        {name: None if failed else read_number(value) for name, value in values.items()},
        question=hash_question(case.get("description"), variables, assertions),
        unit=hash_question(variables) if variables else None,
        details=details,
        run=name_question(f"[{provider.get('label') or provider.get('id')}] {label}"),
    )


def _list_metrics(assertions: list[dict[str, Any]]) -> Iterator[str]:
    """Yield the metrics that a test's assertions name, since a failed call lists none."""
    for assertion in assertions:
        if "{{" not in assertion.get("metric", "{{"):
            yield assertion["metric"]
        yield from _list_metrics(assertion.get("assert") or [])


def _is_output(path: Path) -> bool:
    keys = list_first_keys(path, ".json", ".jsonl")
    return {"evalId", "results"} <= keys or {"promptIdx", "testIdx", "testCase"} <= keys


READER = Reader("promptfoo", read_promptfoo, recognizes=_is_output)
