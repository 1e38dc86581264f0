"""One run of `canary`: reads its inputs, judges them, and records the decision."""

from dataclasses import replace

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import prepare
from gatekeeper.live.judging import judge_live
from gatekeeper.policy.load import Policy
from gatekeeper.policy.schema import is_model
from gatekeeper.results.canary import Canary


def prepare_live(table: object, policy: Policy, baseline: object, ledger: object) -> Context:
    """Read the manifests. The policy's own baseline and datasets are for tests, and are unused."""
    if baseline is not None and not is_model(baseline):
        cause = "A shadow's --baseline is the table of the baseline's live outputs."
        raise GatekeeperError(cause, code="no_baseline")
    if policy.settings.traits.has_items:
        cause = "A canary has no judgements to score retrieved items by. Use `task: per_example`."
        raise GatekeeperError(cause, code="unfit_for_canary")
    settings = policy.settings.model_copy(update={"baseline": None, "datasets": {}})
    return prepare(table, replace(policy, settings=settings), baseline, ledger=ledger)


def run_canary(context: Context, name: str | None, expects: int | None) -> Canary:
    """Judge the live rows and, if the run names a ledger or a stage, record a pass or a fail.

    `name` is the model that is live, and `expects` the promotion that the rows came from.
    """
    stage = context.policy.settings.stage
    with context.sources.cleanup:
        if not context.ledger.named and all(each is None for each in (stage, name, expects)):
            return judge_live(context)
        from gatekeeper.governance.canary import judge_and_record

        return judge_and_record(context, judge_live, name, expects)
