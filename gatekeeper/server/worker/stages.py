"""Judges an upload in two stages: first without the sealed labels, and only then with them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.engine.context import Context
from gatekeeper.governance.disclosure import FEWEST_ROWS
from gatekeeper.governance.retries import judge_as_try
from gatekeeper.governance.sealing import judge_open
from gatekeeper.governance.sealing.screening import screen
from gatekeeper.governance.sealing.seal import log
from gatekeeper.governance.sealing.tables import sealed_splits, splits_read
from gatekeeper.results.verdict import RuleResult, Verdict, add_error
from gatekeeper.server.jobs import Job
from gatekeeper.server.worker.names import Names
from gatekeeper.tables.categories import read_classes

V = TypeVar("V", bound=Verdict)


class Stages:
    def __init__(self, context: Context, job: Job) -> None:
        self._context, self._job = context, job
        self._open = Verdict(verdict="error")

    def judge(self, judge: Callable[[Context], V], context: Context) -> V:
        """Return the upload's own faults if it has any. Otherwise use a try on `judge`."""
        self._open = judge_open(context)
        if self._open.errors:
            return cast(V, self._open)
        self._job.mark_read_labels()
        if self._job.lost is None:
            return judge(context)
        lost = self._open.model_copy(update={"rules": [RuleResult(id="worker", status="error")]})
        return cast(V, add_error(lost, GatekeeperError(self._job.lost, code="judging_failed")))

    def describe(self, stored: dict[str, Any], names: Names) -> dict[str, Any]:
        """Return the record's `sealing`, from which its disclosure to each viewer is decided."""
        policy, verdict = self._context.policy, self._open
        if stored["confidence"] != policy.settings.confidence:
            number = max((use.get("try_number") or 1 for use in stored["test_uses"]), default=1)
            rules = judge_as_try(verdict, self._context, number).rules
            verdict = verdict.model_copy(update={"rules": rules})
        sealed = sealed_splits(policy.settings) & splits_read(policy)
        return {
            "read": self._job.read_labels,
            "figures": policy.settings.disclosure == "figures" or not sealed,
            "open": names.in_verdict(verdict).model_dump(mode="json"),
            "rare_classes": self._find_rare_classes(sealed),
        }

    def _find_rare_classes(self, splits: set[str]) -> list[str]:
        settings, rare = self._context.policy.settings, set()
        for split in splits if settings.traits.has_classes else ():
            with suppress(GatekeeperError):
                if table := self._context.sources.dataset(split):
                    labels = read_classes(table, settings.columns.label_name)
                    counts = zip(labels.names, np.bincount(labels.codes), strict=False)
                    rare |= {name for name, count in counts if count < FEWEST_ROWS}
        return sorted(rare)


@contextmanager
def hiding_errors(context: Context) -> Iterator[None]:
    """Raise a rescore's own faults in full, and only log those that the sealed labels show.

    A rescore uses no try, so whether it is accepted must not depend on the labels. A comparison
    with predictions that do not fit them is an error, until another rescore replaces them.
    """
    saved = context.candidate.manifest.predictions.keys() if context.candidate else set()
    rules = tuple(rule for rule in context.policy.rules if rule.reads.splits - {"train"} <= saved)
    screen(
        replace(context, policy=replace(context.policy, rules=rules), baseline=None, trivial=True)
    )
    try:
        yield
    except GatekeeperError as error:
        if not sealed_splits(context.policy.settings) & saved:
            raise
        log.error("The rescored predictions do not fit the sealed rows: %s", error)
