"""lm-evaluation-harness: its output folder, or one of its files of samples."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gatekeeper.api import Attempt, Evaluation, Mark, Reader, Unfit
from gatekeeper.common.errors import quote, quote_list
from gatekeeper.readers.evaluations.fields import SHARE, hash_question, list_details, read_number
from gatekeeper.readers.evaluations.scanning import expect_layout, list_first_keys, scan

_TOOL = "lm-evaluation-harness"
_SAMPLES = re.compile(r"samples_(?P<task>.+)_(?P<time>\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl")
_LOG_LIKELIHOOD = (-math.inf, 0)
_SHARES = ("acc", "acc_norm", "acc_mutual_info", "acc_bytes", "exact_match")
_KNOWN = dict.fromkeys(_SHARES, SHARE) | {
    # These columns hold log-likelihoods, so their direction is not that of the perplexity.
    "perplexity": Mark("higher", _LOG_LIKELIHOOD, metric="perplexity", fixed=True),
    **{
        name: Mark("higher", _LOG_LIKELIHOOD, size=f"{name}.1", metric="perplexity", fixed=True)
        for name in ("word_perplexity", "byte_perplexity")
    },
    "bits_per_byte": Mark("lower", (0, math.inf), size="bits_per_byte.1"),
}
_KEPT = ("doc_id", "target", "doc_hash", "prompt_hash", "target_hash")


def read_lm_eval(path: Path) -> Evaluation:
    """The output folder of lm-evaluation-harness, with a column for each metric."""
    if not path.is_dir() and "n-samples" in list_first_keys(path, ".json"):
        raise Unfit(
            "this file has only totals, and the gate needs each sample. Run lm_eval with "
            "--log_samples, and give the folder that it writes."
        )
    files = _find_samples(path) if path.is_dir() else {_name_task(path): path}
    attempts = [attempt for task, file in files.items() for attempt in _read_samples(task, file)]
    stated: dict[str, set[bool | None]] = {}
    with expect_layout(_TOOL):
        for results in _read_results(files) if path.is_dir() else ():
            _expect_whole(results, attempts)
            for directions in results.get("higher_is_better", {}).values():
                for name, higher in directions.items():
                    stated.setdefault(name, set()).add(higher)
    marks = {}
    # The metric that covers most documents comes first, as the main result.
    covered = dict.fromkeys((n, a.details["task"], a.unit) for a in attempts for n in a.marks)
    for name, _ in Counter(name for name, *_ in covered).most_common():
        said = stated.get(name)
        other = Mark("higher" if said == {True} else "lower" if said == {False} else None)
        marks[name] = _KNOWN.get(name, other)
    if attempts and not marks:
        raise Unfit("none of its metrics has a number for each document. Add one, such as acc.")
    return Evaluation(attempts, marks, parts=("task", "filter"))


def _name_task(file: Path) -> str:
    named = _SAMPLES.fullmatch(file.name)
    return named["task"] if named else "task"


def _list_files(folder: Path, pattern: str) -> list[Path]:
    """List the matching files in the output folder, and in the folder that it has for a model."""
    return sorted([*folder.glob(pattern), *folder.glob(f"*/{pattern}")])


def _find_samples(folder: Path) -> dict[str, Path]:
    """Return each task's file of samples, and refuse a folder that holds two runs of a task."""
    files = [each for each in _list_files(folder, "samples_*") if _SAMPLES.fullmatch(each.name)]
    if not files:
        raise Unfit("it has only totals, and no samples. Run lm_eval with --log_samples.")
    if len(models := {file.parent.name for file in files}) > 1:
        raise Unfit(
            f"it holds several models: {quote_list(sorted(models))}. Give the folder of one model."
        )
    task, runs = Counter(map(_name_task, files)).most_common(1)[0]
    if runs > 1:
        raise Unfit(f"it holds {runs} runs of {quote(task)}. Give each run its own --output_path.")
    return {_name_task(file): file for file in files}


def _read_results(files: dict[str, Path]) -> Iterator[dict[str, Any]]:
    """Yield the totals that were written together with these files of samples."""
    names = {
        file.with_name(f"results_{file.stem.rpartition('_')[2]}.json") for file in files.values()
    }
    for path in sorted(filter(Path.is_file, names)):
        with scan(path.open("rb"), _TOOL) as scanner:
            yield scanner.read_value()


def _expect_whole(results: dict[str, Any], attempts: list[Attempt]) -> None:
    """Refuse samples that are fewer than the tool says it judged."""
    found = Counter((each.details["task"], each.details["filter"]) for each in attempts)
    for task, counts in results.get("n-samples", {}).items():
        rows = min((count for (name, _), count in found.items() if name == task), default=0)
        if rows < counts["effective"]:
            raise Unfit(
                f"the task {quote(task)} had {counts['effective']:,} documents, but the samples "
                f"hold {rows:,}. Copy the whole folder, or run lm_eval again."
            )


def _read_samples(task: str, file: Path) -> Iterator[Attempt]:
    with scan(file.open("rb"), _TOOL) as scanner:
        for line in scanner.read_lines():
            details = list_details("doc", line.get("doc")) | {key: line.get(key) for key in _KEPT}
            details |= {"task": task, "filter": line.get("filter", "none")}
            marks: dict[str, float | None] = {}
            for name in line.get("metrics") or [key for key in _KNOWN if key in line]:
                value = line.get(name)
                if name in _KNOWN and _KNOWN[name].size and value is not None:
                    total, size = value
                    details |= {f"{name}.0": total, f"{name}.1": size}
                    unit = -math.log(2) if name == "bits_per_byte" else 1
                    marks[name] = total / size / unit if size and total is not None else None
                elif not isinstance(value, list | dict):  # BLEU has a pair of texts here
                    marks[name] = read_number(value)
            yield Attempt(
                f"{task}/{details['filter']}/{line['doc_id']}",
                marks,
                question=hash_question(line["doc_hash"], line.get("target_hash")),
                unit=line["doc_hash"],
                details=details,
            )


def _is_output(path: Path) -> bool:
    if path.is_dir():
        return bool(_list_files(path, "results_????-??-??T*.json")) or any(
            _SAMPLES.fullmatch(each.name) for each in _list_files(path, "samples_*")
        )
    keys = list_first_keys(path, ".jsonl", ".json")
    return {"doc_id", "doc_hash", "filtered_resps"} <= keys or {"n-samples", "configs"} <= keys


READER = Reader("lm_eval", read_lm_eval, recognizes=_is_output)
