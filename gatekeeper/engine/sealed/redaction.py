"""Takes labels out of what errors and data checks say."""

import logging
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from gatekeeper.engine.data.leakage import for_example
from gatekeeper.engine.sealed.exposure import FEWEST_ROWS, is_label
from gatekeeper.errors import Fault, GatekeeperError, quoted
from gatekeeper.inputs.categories import categories, class_key
from gatekeeper.inputs.manifest import MANIFEST_SUFFIXES
from gatekeeper.inputs.truth import Truth
from gatekeeper.verdict import Detail, RuleResult

log = logging.getLogger("gatekeeper.sealed")

IN_THE_LOG = "The details could tell labels, so they are only in the server's log."
_SEALED_TABLE = (
    "The baseline's predictions, or the test set, cannot be used for this rule: they may cover "
    f"different rows. {IN_THE_LOG} Ask whoever runs the server."
)
_PLUGIN_FAILURE = re.compile(r"(The .*?)(?: of plugin .*?)? (crashed|does not fit):", re.DOTALL)
_RARE_CLASS = "a rare class"


def rare_labels(truths: Iterable[Truth]) -> set[str]:
    """The labels that so few rows have that to name one is nearly to point at a row."""
    rare, public = set(), set()
    for truth in truths:
        settings, label = truth.settings, truth.settings.columns.label_name
        if settings.task == "binary" or not truth.table.has(label):
            continue
        if truth.table.column(label).dtype.is_nested():
            continue
        found = categories(truth.table, label)
        counts = np.bincount(found.codes[found.codes >= 0], minlength=len(found.values))
        rare |= set(found.values.filter(counts < FEWEST_ROWS))
        public |= {*found.values.filter(counts >= FEWEST_ROWS), *(settings.classes or ())}
    return rare - public


def is_plugin_failure(error: GatekeeperError) -> bool:
    return error.__cause__ is not None and all(fault.file is None for fault in error.faults)


def without_plugin_words(error: GatekeeperError) -> GatekeeperError:
    log.error("%s", error)
    said = _PLUGIN_FAILURE.match(str(error))
    return GatekeeperError(
        f"{' '.join(said.groups()) if said else 'A plugin failed'}. {IN_THE_LOG}"
    )


def safe_fault(fault: Fault, uploads: Path, rare: set[str]) -> Fault:
    """A fault met while rows were judged. One in a table may quote its cells."""
    file = fault.file
    if file and not Path(file).is_relative_to(uploads) and not _is_document(file, fault.code):
        log.error("%s", fault)
        return Fault(_SEALED_TABLE, code=fault.code)
    if rare and re.search("class|label|slice", fault.cause):
        cause = fault.cause.partition(" The classes are ")[0]
        return replace(fault, cause=_unnamed(cause, rare))
    return fault


def safe_leakage(result: RuleResult) -> RuleResult:
    """An example pairs a test row with a row whose label the submitter may have."""
    message = result.message
    for detail in result.details:
        message = message.replace(for_example(detail.examples), "")
    details = [detail.model_copy(update={"examples": []}) for detail in result.details]
    return result.model_copy(update={"message": message, "details": details})


def safe_stratification(result: RuleResult, rare: set[str]) -> RuleResult:
    numbers = {d.name: n for n, d in enumerate((d for d in result.details if d.name in rare), 1)}
    message = result.message
    for name, number in numbers.items():
        message = message.replace(quoted(name), f"(rare class {number})")
    details = [
        d.model_copy(update={"name": f"(rare class {numbers[d.name]})"}) if d.name in numbers else d
        for d in result.details
    ]
    return result.model_copy(update={"message": message, "details": details})


def safe_drift(result: RuleResult, truth: Truth, *, rare: bool, built_in: bool) -> RuleResult:
    """A median is some row's value, and a new category may be one row's."""
    label = truth.settings.columns.label_name

    def words(detail: Detail) -> str | None:
        if not built_in and " has no answer: " in detail.message:
            return "the test has no answer"
        about_labels = is_label(truth, detail.name) or detail.name.startswith(f"{label}.")
        if about_labels and detail.value is not None and (rare or not is_label(truth, detail.name)):
            return "the values are sealed"
        return None

    message, details = result.message, []
    for detail in result.details:
        if said := words(detail):
            lead = f"{quoted(detail.name)}: "
            message = message.replace(lead + detail.message[:-1], lead + said)
        details.append(detail.model_copy(update={"message": f"{said}."}) if said else detail)
    return result.model_copy(update={"message": message, "details": details})


def _is_document(file: str, code: str) -> bool:
    """A manifest or a policy, whose name may be followed by the key at fault."""
    if ".json" in file.lower() and code != "invalid_document":  # it may be a table
        return False
    return any(file.endswith(end) or f"{end}, " in file for end in MANIFEST_SUFFIXES)


def _unnamed(text: str, rare: set[str]) -> str:
    spellings = {quoted(each) for name in rare for each in (name, class_key(name))}
    for spelling in sorted(each for each in spellings if each in text):
        text = re.sub(f"(?<!id ){re.escape(spelling)}", _RARE_CLASS, text)
    return text
