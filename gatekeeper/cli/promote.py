"""`gatekeeper promote`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from gatekeeper.cli.approve import approval_options
from gatekeeper.cli.attesting import Attestation
from gatekeeper.cli.candidate import Request, candidate_options
from gatekeeper.cli.judging import JudgingCommand
from gatekeeper.cli.resources import resource_options

if TYPE_CHECKING:
    from gatekeeper.engine.context import Context
    from gatekeeper.results.verdict import Verdict


@click.command(cls=JudgingCommand)
@click.argument("candidate", type=click.Path(readable=False))
@candidate_options
@approval_options
@click.option(
    "--alias",
    metavar="NAME",
    help="On a pass, give a models:/ candidate this alias in its registry, and attach the report.",
)
@resource_options
def promote(
    alias: str | None, expects: int | None, reason: str | None, override: int | None, **options: Any
) -> int:
    """Judge a model, and on a pass make it the champion.

    The champion is the model that later candidates must beat. The verdict is recorded in the ledger
    either way. CANDIDATE and the exit codes are as for `check`. It also exits 3 if the model
    passed, but its policy asks for more approvers.
    """
    from gatekeeper.governance.workflow import Decision

    decision = Decision(expects, reason, override)

    def locally(context: "Context", attestation: Attestation | None) -> "Verdict":
        from gatekeeper.cli.aliasing import AliasMove
        from gatekeeper.governance.promotion import promote_run

        move = None if alias is None else AliasMove(context, alias)
        run = partial(promote_run, decision=decision, alias=alias)
        verdict = attestation.around(run, context) if attestation else run(context)
        if move is None or not (verdict.passed and verdict.ledger and verdict.ledger.promotion):
            return verdict
        return move.complete(verdict, attestation.text(verdict) if attestation else None)

    return Request(**options).answer(locally, promote=True, decision=decision, alias=alias)
