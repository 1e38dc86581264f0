"""One policy, made ready to judge uploads."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gatekeeper.api.rules import Rule
from gatekeeper.common.errors import Fault, GatekeeperError, quote
from gatekeeper.common.submission import BASELINES
from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import judge_policy
from gatekeeper.governance.rehearsal import move_run, move_test_rules
from gatekeeper.governance.sealing.screening import screen
from gatekeeper.governance.sealing.tables import (
    PolicyTables,
    PreloadedSources,
    expect_uploaded,
    list_files,
    sealed_splits,
    without_model,
)
from gatekeeper.governance.sealing.vetting import vet_rules, vet_tables
from gatekeeper.governance.tries import SERVED_TEST_USES
from gatekeeper.ledger.address import Address
from gatekeeper.measure.metric_rule import TEST
from gatekeeper.models.manifest import load_model
from gatekeeper.policy.load import load_policy
from gatekeeper.policy.schema import is_trivial, parse_champion_name
from gatekeeper.results.verdict import Verdict, add_error

_UNUSABLE = "A table of the server's cannot be used. The server's log says why."
log = logging.getLogger("gatekeeper.sealed")


class Seal:
    """Raises `GatekeeperError`, for the operator's eyes only, if the policy cannot be sealed."""

    def __init__(self, policy_path: Path) -> None:
        written = load_policy(policy_path)
        vet_rules(written)
        limit = {"max_test_uses": written.settings.max_test_uses or SERVED_TEST_USES}
        self.policy = replace(written, settings=written.settings.model_copy(update=limit))
        self._tables_in_memory = self._load()

    def run(self, manifest: Path, ledger: Address, baseline: str | None = None) -> Context:
        """Return a run for an uploaded manifest, whose files lie beside it."""
        if baseline not in (None, *BASELINES):
            raise GatekeeperError("On a server, the baseline can only be 'trivial' or 'ledger'.")
        candidate, home = (
            without_model(load_model(manifest, "candidate", self.policy.registry)),
            manifest.parent.resolve(),
        )
        if not all(path.resolve().is_relative_to(home) for path in list_files(candidate)):
            raise GatekeeperError(Fault("it names a file that was not uploaded.", str(manifest)))
        expect_uploaded(candidate, self.policy.registry)
        try:
            self._tables_in_memory = (
                self._load() if self._tables_in_memory.find_changed() else self._tables_in_memory
            )
        except GatekeeperError as error:
            log.error("%s", error)
            raise GatekeeperError(_UNUSABLE, code="unusable_dataset") from None
        settings, against = self.policy.settings, baseline or self.policy.settings.baseline
        return Context(
            self.policy,
            PreloadedSources(settings, self.policy.registry, self._tables_in_memory),
            candidate,
            None if baseline else self._tables_in_memory.baseline,
            is_trivial(against),
            champion_of=parse_champion_name(against),
            ledger=ledger,
            served=True,
        )

    def _load(self) -> PolicyTables:
        held = PolicyTables(self.policy)
        sources = PreloadedSources(self.policy.settings, self.policy.registry, held)
        vet_tables(Context(self.policy, sources, None, held.baseline, False))
        return held


def judge_open(context: Context) -> Verdict:
    """Judge all that needs no sealed label, so that anyone may see the whole result.

    That is the upload's own faults, the rules that read no sealed dataset, and the test rules on
    each open dataset. The last decide nothing, so they are warnings and their errors are notes.
    """
    verdict = _judge_unsealed(context, context.policy.rules)
    rules, notes = list(verdict.rules), list(verdict.notes)
    for split in sorted(set(context.policy.settings.open or ()) - {TEST}):
        moved = move_test_rules(context.policy, split).rules
        warnings = [replace(rule, id=f"{rule.id} on {split}", severity="warn") for rule in moved]
        rehearsal = _judge_unsealed(context, warnings)
        notes += [f"Not rehearsed on {split}: {error.message}" for error in rehearsal.errors]
        rules += [rule for rule in rehearsal.rules if rule.status != "error"]
    try:
        screen(context)
    except GatekeeperError as error:
        verdict = add_error(verdict, error)
    uploaded = set(map(str, context.candidate.paths if context.candidate else ()))
    inputs = dict.fromkeys(
        [*verdict.inputs, *(i for i in context.sources.inputs if i.path in uploaded)]
    )
    update = {"verdict": "error", "rules": rules, "notes": notes, "inputs": list(inputs)}
    return _hide_baseline_files(verdict.model_copy(update=update), context)


def as_open_rehearsal(context: Context, split: str) -> Context:
    """Return the run as a rehearsal on `split`, through which no sealed dataset can be read."""
    if split not in (context.policy.settings.open or ()):
        raise GatekeeperError(
            f"The policy does not list {quote(split)} under 'open', so the server keeps that "
            "split secret. Ask whoever runs the server to open a dev split, or use --on with your "
            "own data and without --server.",
            code="held_out_split",
        )
    assert isinstance(context.sources, PreloadedSources)
    return move_run(replace(context, sources=context.sources.without_sealed()), split)


def judge_rehearsal(context: Context) -> Verdict:
    return _hide_baseline_files(judge_policy(context), context)


def _judge_unsealed(context: Context, rules: Sequence[Rule[Any]]) -> Verdict:
    assert isinstance(context.sources, PreloadedSources)
    sealed = sealed_splits(context.policy.settings)
    policy = replace(context.policy, rules=tuple(r for r in rules if not r.reads.splits & sealed))
    sources = context.sources.without_sealed()
    verdict = judge_policy(replace(context, policy=policy, sources=sources, ships=False))
    errors = [error for error in verdict.errors if error.code != "nothing_checked"]
    return _hide_baseline_files(verdict.model_copy(update={"errors": errors}), context)


def _hide_baseline_files(verdict: Verdict, context: Context) -> Verdict:
    """Leave out the digests and faults of the baseline's tables, which may hold labels."""
    theirs = set(map(str, [*base.paths, *base.tables] if (base := context.baseline) else ()))
    hidden = [error for error in verdict.errors if error.file in theirs]
    for error in hidden:
        log.error("%s", error.message)
    plain = {"message": _UNUSABLE, "file": None, "line": None}
    errors = [each.model_copy(update=plain) if each in hidden else each for each in verdict.errors]
    rules = [rule for rule in verdict.rules if not hidden or rule.status != "error"]
    theirs |= {context.baseline.document.name} if context.baseline else set()
    inputs = [each for each in verdict.inputs if each.path not in theirs]
    update = {"errors": list(dict.fromkeys(errors)), "rules": rules, "inputs": inputs}
    return verdict.model_copy(update=update)
