"""Writes the first files: all of them, once they are known to run, or else none."""

import os
import re
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from gatekeeper.common import progress
from gatekeeper.common.errors import Fault, GatekeeperError, quote
from gatekeeper.common.paths import expect_output
from gatekeeper.engine.judging import judge_policy, prepare
from gatekeeper.models.manifest import MANIFEST_SUFFIXES
from gatekeeper.policy.load import load_policy
from gatekeeper.results.verdict import raise_errors
from gatekeeper.scaffold import drafts
from gatekeeper.scaffold.evaluations import guess_from_evaluation
from gatekeeper.scaffold.guess import Guess, Told
from gatekeeper.scaffold.layouts import guess_from_layout
from gatekeeper.scaffold.roles import guess_from
from gatekeeper.scaffold.templates import template
from gatekeeper.tables.evaluation import EvaluationTable
from gatekeeper.tables.source import read_table

# Any other ready policy is for classifiers, where the table decides how many classes there are.
_ONLY_TASK = re.compile(r"^task: (regression|per_example|retrieval)$", re.MULTILINE)
_ALONE = "To copy the policy and adapt it yourself, leave out the table."


def start_from_table(
    tables: dict[str, Path],
    told: Told,
    manifest: Path,
    policy: Path,
    *,
    name: str | None,
    ready: str | None,
    per: str | None,
) -> Guess:
    """Write a manifest and a policy, and return the guesses behind them.

    `tables` has each split's predictions. The guesses are made from those for `test`.
    """
    if manifest.suffix.lower() not in MANIFEST_SUFFIXES:
        raise GatekeeperError(f"The manifest is JSON, so {manifest} must end in .json.")
    _expect_new(manifest=manifest, policy=policy)
    table, rules = tables["test"], _template(ready, per) if ready else None
    if rules and not told.task and (task := _ONLY_TASK.search(rules)):
        told = replace(told, task=task[1])
    progress.step(f"Reading {table}")
    found = read_table(table)[0]
    if isinstance(found, EvaluationTable):
        guess = guess_from_evaluation(found, told, per)
        guess.run = len(found.runs) if len(found.runs) > 1 else None
        guess.baseline = _path_from(policy.parent, table) if len(found.runs) == 2 else None
    else:
        guess = guess_from_layout(found, table, told, per) or guess_from(found, told)
    for other in (path for path in tables.values() if path != table):
        read_table(other)  # no rule may look at it yet, and a wrong path should not wait for one
    if rules and (misfit := _misfit(rules, guess, tables, per)):
        raise GatekeeperError(f"The policy {quote(ready)} {misfit}")
    stem = Path(table.resolve().name.removesuffix(".gz")).stem
    name = name or (stem if stem.strip() else "candidate")
    predictions = {split: _path_from(manifest.parent, path) for split, path in tables.items()}
    # The policy is tried in another folder, from which a relative path would lead nowhere.
    tried = guess
    if qrels := guess.choices.get("qrels"):
        path = Path(str(qrels.value))
        whole = replace(qrels, value=str(path.absolute()))
        tried = replace(guess, choices=guess.choices | {"qrels": whole})
        guess.choices["qrels"] = replace(qrels, value=_path_from(policy.parent, path))
    texts = {
        manifest: drafts.manifest_text(guess, name, predictions),
        policy: drafts.policy_text(guess, table.name, rules, per),
    }
    # Errored samples are a fault of this one run, and a note says so. The policy may be sound.
    lenient = "missing: worst\n" if guess.rules else ""
    described = {"name": name, "predictions": tables} | ({"run": guess.run} if guess.run else {})
    _rehearse(described, lenient + drafts.policy_text(tried, table.name, rules, per), ready)
    _write(texts)
    return guess


def _misfit(rules: str, guess: Guess, tables: dict[str, Path], per: str | None) -> str | None:
    if re.search(r"^datasets:", rules, re.MULTILINE) and "qrels" not in guess.choices:
        return f"runs the model itself, on a dataset of its own. {_ALONE}"
    if drafts.is_sliced(rules) and per is None and not guess.columns[0].table.has("segment"):
        return "compares slices. Name their column with --per COLUMN."
    if "[dev, test]" in rules and "dev" not in tables:
        return "compares the dev and test splits. Give the other with --dev TABLE."
    if "better" in guess.choices and guess.choices["better"].value == "lower":
        return f"takes higher marks to be better, and these are better when lower. {_ALONE}"
    return None


def start_from_template(ready: str, policy: Path, per: str | None) -> None:
    _expect_new(policy=policy)
    _write({policy: drafts.sliced_by(_template(ready, per), per)})


def _template(ready: str, per: str | None) -> str:
    text = template(ready)
    if per is not None and not drafts.is_sliced(text):
        raise GatekeeperError(
            f"The policy {quote(ready)} has no rule with 'per', so there is nothing to slice. "
            "Remove --per."
        )
    return text


def _expect_new(**paths: Path) -> None:
    for path in paths.values():
        expect_output(path)
    if paths["policy"].suffix.lower() not in (".yaml", ".yml"):
        raise GatekeeperError(f"The policy is YAML, so {paths['policy']} must end in .yaml.")
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise GatekeeperError("--manifest and --policy name the same file. Give each its own.")
    for flag, path in paths.items():
        if os.path.lexists(path):
            cause = (
                f"this file already exists, so nothing was written. Move it, or use --{flag} PATH."
            )
            raise GatekeeperError(Fault(cause, str(path)))


def _path_from(folder: Path, table: Path) -> str:
    """Return a table's path as a manifest in `folder` should write it.

    Relative, so that the two can move together, unless it lies elsewhere and was given whole.
    """
    whole = table.parent.resolve() / table.name
    if table.is_absolute() and not whole.is_relative_to(Path.cwd().resolve()):
        return table.as_posix()
    relative = Path(os.path.relpath(whole, folder.resolve())).as_posix()
    return f"./{relative}" if relative.startswith("~") else relative


def _rehearse(manifest: object, policy: str, ready: str | None) -> None:
    """Put the very text through the gate. Any verdict will do, but an error will not."""
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder) / "policy.yaml"
        draft.write_text(policy, encoding="utf-8")
        try:
            # Not `check`, which would record this in the ledger that the environment names.
            raise_errors(judge_policy(prepare(manifest, load_policy(draft), "trivial")))
        except GatekeeperError as error:
            first = error.faults[0]
            cause = first.cause if first.file == str(draft) else str(first)
            if ready:
                said = f"The policy {quote(ready)} cannot judge this table: {cause} {_ALONE}"
            else:
                said = (
                    f"{cause} Nothing was written. If a column was guessed wrongly, `gatekeeper "
                    "init --help` lists the options that correct it."
                )
            raise GatekeeperError(said) from error


def _write(texts: dict[Path, str]) -> None:
    with ExitStack() as undo:
        for path, text in texts.items():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("x", encoding="utf-8") as file:
                    undo.callback(path.unlink)
                    file.write(text)
            except OSError as error:
                cause = f"cannot be written: {error.strerror}. Nothing was written."
                raise GatekeeperError(Fault(cause, str(path))) from error
        undo.pop_all()
