"""The report that SWE-bench's harness writes for a run."""

from pathlib import Path

from gatekeeper.api import Attempt, Evaluation, Reader, Unfit
from gatekeeper.readers.evaluations.fields import SHARE
from gatekeeper.readers.evaluations.scanning import list_first_keys, scan

_OUTCOMES = ("incomplete", "unresolved", "empty_patch", "error", "infra_failure", "resolved")


def read_swe_bench(path: Path) -> Evaluation:
    """A run's report from SWE-bench, with the column `resolved`.

    As in the benchmark, an instance with no patch, or one that does not apply, is not resolved. One
    that the harness blames on its own infrastructure has no mark.
    """
    with scan(path.open("rb"), "SWE-bench") as scanner:
        report = scanner.read_value()
        outcomes = dict.fromkeys(report["submitted_ids"], "unresolved")
        for outcome in _OUTCOMES:
            outcomes |= dict.fromkeys(report.get(f"{outcome}_ids", ()), outcome)
        if len(outcomes) != report["total_instances"]:
            raise Unfit(
                f"it lists {len(outcomes):,} instances, but counts {report['total_instances']:,}. "
                "Make the report again, from predictions for only the instances that were run."
            )
        attempts = [
            Attempt(
                name,
                {"resolved": None if outcome == "infra_failure" else float(outcome == "resolved")},
                details={"repo": name.rpartition("-")[0], "outcome": outcome},
            )
            for name, outcome in sorted(outcomes.items())
        ]
    return Evaluation(attempts, {"resolved": SHARE})


def _is_report(path: Path) -> bool:
    return {"total_instances", "resolved_ids"} <= list_first_keys(path, ".json")


READER = Reader("swe_bench", read_swe_bench, recognizes=_is_report)
