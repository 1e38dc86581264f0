"""`check`: a verdict, which is recorded if there is a ledger. Without one, none of it is loaded."""

from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import judge_run
from gatekeeper.results.verdict import Verdict


def decide(run: Context, on: str | None = None) -> Verdict:
    """Return the verdict, recorded if the run has a ledger, or else a rehearsal `on` a split."""
    if on is not None:
        from gatekeeper.governance.rehearsal import as_rehearsal

        run = as_rehearsal(run, on)
        if run.champion_of is None:
            return judge_run(run)
    if not run.needs_ledger:
        return judge_run(run)
    from gatekeeper.governance.session import recorded

    return recorded(run, [run.candidate] if run.candidate else [], judge_run)
