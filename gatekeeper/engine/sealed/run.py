"""A run whose results, errors and verdict are safe to show to whoever uploaded the candidate."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gatekeeper.engine.judge.explain import veiled
from gatekeeper.engine.run import Custody, Judge, Run
from gatekeeper.engine.sealed import redaction
from gatekeeper.engine.sealed.exposure import is_label
from gatekeeper.engine.sealed.measure import SealedMeasurer, is_built_in
from gatekeeper.engine.sealed.needs import DataRule, measurings, splits_read
from gatekeeper.engine.sealed.sources import InIdOrder, SealedSources
from gatekeeper.errors import GatekeeperError
from gatekeeper.inputs.truth import Truth
from gatekeeper.policy.data_rules import DriftRule, LeakageRule, StratificationRule
from gatekeeper.policy.generalization import GeneralizationRule
from gatekeeper.policy.rule import Rule
from gatekeeper.verdict import Figures, Input, RuleResult, Verdict

_NEW_LEDGER = re.compile("The ledger .* is new.")


@dataclass(kw_only=True)
class SealedRun(Run):
    sources: SealedSources
    custody: Custody
    uploads: Path
    """The folder of the submitter's own files."""

    @cached_property
    def rows(self) -> SealedMeasurer:
        return SealedMeasurer(self.sources, self.policy)

    def judged(self, rule: Rule, judge: Judge) -> list[RuleResult]:
        owned = self.policy.settings.datasets.keys()
        splits = {split for _, _, split in measurings(rule)}
        try:
            if not owned & splits_read(rule):
                results = judge(rule, self)
            elif isinstance(rule, DataRule):
                results = self._of_data(rule, judge)
            else:
                results = [self._with_veil(rule, each) for each in judge(rule, self)]
        except GatekeeperError as error:
            if owned & splits_read(rule):
                raise self._safe(error, rule, judge) from None
            if not splits:
                raise
            # The baseline's table may hold labels, even where no dataset does.
            faults = (redaction.safe_fault(each, self.uploads, set()) for each in error.faults)
            raise GatekeeperError(*faults) from None
        self.custody.measured |= splits
        return results

    def concluded(self, verdict: Verdict) -> Verdict:
        """No result leaves until the ledger has counted it, so a failure to record tells none."""
        self.custody.results = verdict.rules
        return verdict.model_copy(
            update={
                "verdict": "error",
                "rules": [rule for rule in verdict.rules if rule.status == "error"],
                "inputs": [self._placed(each) for each in verdict.inputs],
                "notes": [note for note in verdict.notes if not _NEW_LEDGER.fullmatch(note)],
            }
        )

    def _placed(self, read: Input) -> Input:
        """The server renames the folders that a policy names, but a baseline may name others."""
        baseline, path = self.sources.holdings.baseline, Path(read.path)
        if baseline is None or path not in baseline.paths:
            return read
        if baseline.origin is None and path.is_relative_to(baseline.document.folder):
            return read
        return read.model_copy(update={"path": path.name})

    def _of_data(self, rule: DataRule, judge: Judge) -> list[RuleResult]:
        truths = self._truths(rule)
        settled = self.sources.holdings.settled.get(rule.id)
        if settled is not None:
            self.sources.notes.update(dict.fromkeys(settled[1]))
            return settled[0]
        (result,) = judge(rule, self)
        if isinstance(rule, LeakageRule):
            return [redaction.safe_leakage(result)]
        rare = self._rare(rule)
        if isinstance(rule, StratificationRule):
            on_labels = rule.keys.column is None or is_label(truths[0], rule.keys.column)
            return [redaction.safe_stratification(result, rare if on_labels else set())]
        return [redaction.safe_drift(result, truths[0], rare=bool(rare), built_in=_built_in(rule))]

    def _with_veil(self, rule: Rule, result: RuleResult) -> RuleResult:
        """A link of a chain shows the figures of two splits."""
        if not isinstance(rule, GeneralizationRule):
            return result
        link = next(link for link in rule.links if link.rule.id == result.id)
        veils = (self.rows.veils.get((rule.measuring.id, s)) for s in (link.earlier, link.later))
        if (why := next(filter(None, veils), None)) is None:
            return result
        update: dict[str, object] = dict.fromkeys(Figures.model_fields.keys() - {"rows"})
        update["message"] = veiled(rule.keys.metric, result.status, why)
        update["requirement"] = "within max_drop"
        return result.model_copy(update=update | {"advice": None, "cautions": []})

    def _safe(self, error: GatekeeperError, rule: Rule, judge: Judge) -> GatekeeperError:
        if all(fault.code == "stale_champion" for fault in error.faults):
            return error  # it quotes no row, and rewording would read the withheld predictions
        if redaction.is_plugin_failure(error):
            # Whether a plugin fails may depend on the labels, so that too is an answer.
            self.custody.measured |= {split for _, _, split in measurings(rule)}
            if not _built_in(rule) or " crashed: " in str(error):
                return redaction.without_plugin_words(error)
        elif not isinstance(rule, DataRule):
            sources = InIdOrder(self.policy.settings, self.sources.holdings)
            try:
                judge(rule, replace(self, sources=sources))
            except GatekeeperError as reworded:
                error = error if redaction.is_plugin_failure(reworded) else reworded
        rare = self._rare(rule) if self.policy.settings.task != "regression" else set()
        return GatekeeperError(*(redaction.safe_fault(f, self.uploads, rare) for f in error.faults))

    def _truths(self, rule: Rule) -> list[Truth]:
        tables = filter(None, map(self.sources.dataset, splits_read(rule)))
        return [Truth(table, self.policy.settings, True, ()) for table in tables]

    def _rare(self, rule: Rule) -> set[str]:
        truths = self._truths(rule)
        return truths[0].table.derived(("rare", rule.id), lambda: redaction.rare_labels(truths))


def _built_in(rule: Rule) -> bool:
    if isinstance(rule, DriftRule):
        return all(chosen.test.plugin.built_in for chosen in rule.tests.values())
    return all(is_built_in(source) for _, source, _ in measurings(rule))
