"""`gatekeeper select`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gatekeeper.cli.judging import JudgingCommand, deliver, judging_options
from gatekeeper.cli.reports import Reports

if TYPE_CHECKING:
    from gatekeeper.results.verdict import Verdict


class _SelectCommand(JudgingCommand):
    @staticmethod
    def blank() -> "Verdict":
        from gatekeeper.results.selection import Selection

        return Selection(verdict="error")


@click.command(cls=_SelectCommand)
@click.argument("candidates", nargs=-1, required=True, type=click.Path(readable=False))
@judging_options
def select(
    candidates: tuple[str, ...],
    policy: str,
    baseline: str | None,
    format_name: str,
    report_paths: tuple[Path, ...],
    plugin_paths: tuple[Path, ...],
    ledger: str | None,
) -> int:
    """Choose the best of several models, and judge it.

    The CANDIDATES are ranked on the dev split or on cross-validation folds. Only the leader is
    checked on test, so the choice does not use up the test set.
    """
    reports = Reports(report_paths)
    reports.spare([*candidates, policy, baseline, ledger, *plugin_paths])

    def judge() -> "Verdict":
        from gatekeeper.engine.judging import list_input_paths, prepare
        from gatekeeper.policy.load import load_policy
        from gatekeeper.selection.choose import choose, load_candidates

        loaded = load_policy(policy, plugin_paths)
        context = prepare(None, loaded, baseline, illustrated=reports.illustrated, ledger=ledger)
        models = load_candidates(candidates, loaded.registry)
        for model in models:
            reports.spare(list_input_paths(replace(context, candidate=model)))
        reports.clear()
        return choose(context, models)

    return deliver(judge, format_name, reports, _SelectCommand.blank)
