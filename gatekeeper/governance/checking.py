"""`check`: a verdict, which is recorded if there is a ledger. Without one, none of it is loaded."""

from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import judge_policy
from gatekeeper.results.verdict import Verdict


def decide(context: Context, on: str | None = None) -> Verdict:
    """Return the verdict, recorded if the run has a ledger, or else a rehearsal `on` a split."""
    if on is not None:
        from gatekeeper.governance.rehearsal import as_rehearsal

        context = as_rehearsal(context, on)
        if context.champion_of is None:
            return judge_policy(context)
    if not context.needs_ledger:
        return judge_policy(context)
    from gatekeeper.governance.session import judge_and_record

    return judge_and_record(context, [context.candidate] if context.candidate else [], judge_policy)
