"""DeepEval's test runs."""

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

_CASES = ("testCases", "conversationalTestCases")
_EXPENSES = ("tokenCost", "completionTime")


def read_deepeval(path: Path) -> Evaluation:
    """A test run of DeepEval, with the column `success` and a column for each metric."""
    attempts = []
    rising: dict[str, set[bool]] = {}
    thresholds: set[str] = set()
    with scan(path.open("rb"), "DeepEval") as scanner:
        for case in _find_cases(scanner):
            attempts.append(_read_case(case))
            for metric in case.get("metricsData") or ():
                rising.setdefault(metric["name"], set()).update(_infer_direction(metric))
                thresholds.add(f"{metric['name']} at {read_number(metric.get('threshold'))}")
    marks = {"success": replace(SHARE, method=f"a pass of {', '.join(sorted(thresholds))}")}
    for name, seen in rising.items():
        is_share = all(0 <= (attempt.marks.get(name) or 0) <= 1 for attempt in attempts)
        bounds = (0, 1) if is_share else None
        marks[name] = Mark(
            "higher" if seen == {True} else "lower" if seen == {False} else None, bounds
        )
    marks |= {key: EXPENSE for key in _EXPENSES if any(a.marks[key] is not None for a in attempts)}
    return Evaluation(attempts, marks)


def _find_cases(scanner: Scanner) -> Iterator[Any]:
    for key in scanner.read_keys():
        if key in _CASES:
            yield from scanner.read_items()
        elif key == "testRunData":  # the file of the latest run wraps it in this key
            yield from _find_cases(scanner)
        else:
            scanner.read_value()


def _read_case(case: dict[str, Any]) -> Attempt:
    """Read a test case. Its input names it, because its `name` is by default only a position."""
    metrics = case.get("metricsData") or ()
    marks = {m["name"]: None if m.get("error") else read_number(m.get("score")) for m in metrics}
    marks["success"] = None if not marks or None in marks.values() else read_number(case["success"])
    marks |= {key: read_number(case.get(key)) for key in _EXPENSES}
    asked = case.get("input") or case.get("scenario")
    if asked is None:
        asked = " ".join(t["content"] for t in case.get("turns", ()) if t["role"] == "user")
    expected = case.get("expectedOutput") or case.get("expectedOutcome")
    metadata = case.get("metadata") or case.get("additionalMetadata")
    return Attempt(
        name_question(asked),
        marks,
        question=hash_question(asked, expected, case.get("context")),
        unit=hash_question(asked),
        details=list_details("metadata", metadata)
        | {key: case.get(key) for key in ("name", "tags")},
    )


def _infer_direction(metric: dict[str, Any]) -> Iterator[bool]:
    """Yield whether higher is better, if the score, its threshold and its success show that."""
    score, threshold = read_number(metric.get("score")), read_number(metric.get("threshold"))
    if score is None or threshold is None or metric.get("error") or metric.get("success") is None:
        return
    if score != threshold:
        yield (score > threshold) == metric["success"]
    elif threshold in (0, 1):  # a threshold at the bad end of the scale would pass everything
        yield threshold == 1


def _is_run(path: Path) -> bool:
    return not list_first_keys(path, ".json").isdisjoint({*_CASES, "testRunData"})


READER = Reader("deepeval", read_deepeval, recognizes=_is_run)
