"""Inspect's logs, as `.eval` (a zip) or as `.json`."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from gatekeeper.api import Attempt, Evaluation, Mark, Reader, Unfit
from gatekeeper.common import memory
from gatekeeper.readers.evaluations.fields import (
    EXPENSE,
    SHARE,
    hash_question,
    list_details,
    read_number,
)
from gatekeeper.readers.evaluations.scanning import expect_layout, list_first_keys, scan

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_BUILT_IN_SHARES = ("f1", "exact")
_EXPENSES = ("total_time", "working_time", "total_tokens", "total_cost")
_PASS_AT = re.compile(r"pass_at_(\d+)")
_SHORTENED = re.compile(r"\.\.\.(\n\(content truncated\))?$")


class _Log:
    """Collects a log's header and samples, and keeps only what is judged of each sample."""

    def __init__(self) -> None:
        self.header: dict[str, Any] = {}
        self.attempts: dict[tuple[str, int], Attempt] = {}
        self.scorers: dict[str, str] = {}
        """The scorer behind each mark. A scorer whose value is an object gives several."""
        self.graded: set[str] = set()
        """The marks that are given as correct or incorrect."""
        self.reduced: dict[str, dict[str, float | None]] = {}
        """Each sample's marks over all its epochs, where `reducer` names how Inspect made them."""

    @property
    def reducer(self) -> str | None:
        """The task's first reducer, unless the gate's own `mean` or `pass_at_k` gives its value."""
        config = self.header["eval"].get("config", {})
        reducers = config.get("epochs_reducer") or ["mean"]
        if "mean" in reducers or _PASS_AT.fullmatch(reducers[0]) or config.get("epochs") == 1:
            return None
        return str(reducers[0])

    def add_reductions(self, reductions: Iterable[dict[str, Any]]) -> None:
        for each in reductions:
            if self.reducer is None or self.reducer != each.get("reducer"):
                continue
            for sample in each["samples"]:
                marks = self.reduced.setdefault(str(sample["sample_id"]), {})
                values = _list_values(each["scorer"], sample["value"])
                marks |= {name: _read_value(value) for name, value in values}

    def add(self, sample: dict[str, Any]) -> None:
        usage = (sample.get("model_usage") or {}).values()
        marks = {key: read_number(sample.get(key)) for key in _EXPENSES[:2]}
        for key in _EXPENSES[2:]:
            amounts = [each.get(key) for each in usage]
            marks[key] = sum(amounts) if amounts and None not in amounts else None
        for scorer, score in (sample.get("scores") or {}).items():
            for name, value in _list_values(scorer, score["value"]):
                self.scorers[name], marks[name] = scorer, _read_value(value)
                if isinstance(value, str) and value in _GRADES:
                    self.graded.add(name)
        failed = sample.get("error") or sample.get("invalidation")
        self.attempts[str(sample["id"]), sample["epoch"]] = Attempt(
            str(sample["id"]),
            {} if failed else marks,
            question=hash_question(_list_texts(sample["input"]), _list_texts(sample["target"])),
            details=list_details("metadata", sample.get("metadata")),
        )

    def finish(self) -> Evaluation:
        """Return the results. A sample that was planned and never run counts as errored."""
        spec, attempts = self.header["eval"], self.attempts
        if not attempts:
            raise Unfit("the log has no samples. Run Inspect without --no-log-samples.")
        planned = spec.get("dataset", {}).get("sample_ids")
        if planned is None and self.header.get("status") != "success":
            raise Unfit("the run did not finish. Complete it with `inspect eval-retry`.")
        known = {attempt.id: attempt for attempt in attempts.values()}
        names = dict.fromkeys([*map(str, planned or ()), *known])
        epochs = range(1, (spec.get("config", {}).get("epochs") or 1) + 1)
        memory.require(500 * len(names) * len(epochs), "listing its samples")
        for name, epoch in product(names, epochs):
            if (name, epoch) not in attempts:
                attempts[name, epoch] = replace(known.get(name) or Attempt(name, {}), marks={})
        marks, place = self._describe_marks(), {name: at for at, name in enumerate(names)}
        ordered = (attempts[key] for key in sorted(attempts, key=lambda k: (place[k[0]], k[1])))
        whole = [replace(a, marks={name: a.marks.get(name) for name in marks}) for a in ordered]
        if self.reducer is not None:
            method = f"the {self.reducer} of {len(epochs)} epochs"
            marks |= {name: replace(marks[name], method=method) for name in self.scorers}
            unknown = dict.fromkeys(self.scorers)
            whole = [replace(a, reduced=unknown | self.reduced.get(a.id, {})) for a in whole]
        return Evaluation(whole, marks)

    def _describe_marks(self) -> dict[str, Mark]:
        spec = self.header["eval"]
        declared = {each["name"].rpartition("/")[2]: each for each in spec.get("scorers") or ()}
        scorers = self.scorers or {name: name for name in declared}
        if not scorers:
            raise Unfit("the log has no scores. Score it with `inspect score`.")
        reducer = (spec.get("config", {}).get("epochs_reducer") or ["mean"])[0]
        pass_at = _PASS_AT.fullmatch(reducer)
        marks = {}
        for name, scorer in scorers.items():
            metrics = declared.get(scorer, {}).get("metrics") or ()
            accuracy = any(
                isinstance(each, dict) and str(each.get("name")).endswith("accuracy")
                for each in metrics
            )
            marks[name] = Mark()
            if name in self.graded or name in _BUILT_IN_SHARES or (accuracy and name == scorer):
                values = (attempt.marks.get(name) or 0 for attempt in self.attempts.values())
                marks[name] = SHARE if all(0 <= v <= 1 for v in values) else Mark("higher")
            if pass_at and marks[name] == SHARE:
                marks[name] = replace(SHARE, metric="pass_at_k", options={"k": int(pass_at[1])})
        for key in _EXPENSES:
            if any(attempt.marks.get(key) is not None for attempt in self.attempts.values()):
                marks.setdefault(key, EXPENSE)
        return marks


def _list_values(name: str, value: object) -> Iterator[tuple[str, object]]:
    """Yield a score's value, or each entry of an object or a list as `scorer.key`."""
    if isinstance(value, dict | list):
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        yield from ((f"{name}.{key}", each) for key, each in entries)
    else:
        yield name, value


def _read_value(value: object) -> float | None:
    """Convert a value as Inspect does, except that what it cannot convert is missing, and not 0."""
    if not isinstance(value, str):
        return read_number(value)
    with suppress(ValueError):
        return float(value)
    return _GRADES.get(value, _WORDS.get(value.lower()))


def _list_texts(content: Any) -> list[str]:
    """List the texts of an input or a target, without the ids that are new in each run."""
    if isinstance(content, str):
        return [content]
    if isinstance(content, list):
        return [text for each in content for text in _list_texts(each)]
    if "content" in content:
        return _list_texts(content["content"])
    return [content["text"] if content["type"] == "text" else f"({content['type'].capitalize()})"]


def _read_json(path: Path, log: _Log) -> None:
    with scan(path.open("rb"), "Inspect") as scanner:
        for key in scanner.read_keys():
            if key == "samples":
                for sample in scanner.read_items():
                    log.add(sample)
            else:
                log.header[key] = scanner.read_value()
        log.add_reductions(log.header.pop("reductions", None) or ())


def _read_zip(path: Path, log: _Log) -> None:
    """Read the samples' summaries, which leave out the transcripts that fill a log."""
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    def read_question(sample: dict[str, Any]) -> None:
        """Replace a summary's shortened input and target with those of the sample itself."""
        member = f"samples/{sample['id']}_epoch_{sample['epoch']}.json"
        with scan(archive.open(member), "Inspect") as whole:
            wanted = {"input", "target"}
            for key in whole.read_keys():
                value = whole.read_value()
                if key in wanted:
                    sample[key] = value
                    wanted.remove(key)
                if not wanted:
                    return

    try:
        with zipfile.ZipFile(path) as archive:
            if not {"header.json", "summaries.json"} <= set(archive.namelist()):
                raise Unfit("the run did not finish. Complete it with `inspect eval-retry`.")
            with scan(archive.open("header.json"), "Inspect") as scanner:
                log.header = scanner.read_value()
            with scan(archive.open("summaries.json"), "Inspect") as scanner:
                for sample in scanner.read_items():
                    texts = _list_texts([sample["input"], sample["target"]])
                    if any(_SHORTENED.search(text[-30:]) for text in texts):
                        read_question(sample)
                    log.add(sample)
                reduced = log.reducer and "reductions.json" in archive.namelist()
            if reduced:
                with scan(archive.open("reductions.json"), "Inspect") as scanner:
                    log.add_reductions(scanner.read_items())
    except (zipfile.BadZipFile, ZstdError, NotImplementedError) as error:
        raise Unfit(f"cannot be unpacked: {error}. Check that the log is whole.") from error


def read_inspect(path: Path) -> Evaluation:
    """An Inspect log, as `.eval` or `.json`, with a column for each scorer."""
    log = _Log()
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    (_read_zip if is_zip else _read_json)(path, log)
    with expect_layout("Inspect"):
        return log.finish()


def _is_log(path: Path) -> bool:
    keys = list_first_keys(path, ".json")
    return "eval" in keys and not keys.isdisjoint({"status", "plan"})


READER = Reader("inspect", read_inspect, suffixes=(".eval",), recognizes=_is_log)
