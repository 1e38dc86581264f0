"""`gatekeeper promote`."""

from typing import TYPE_CHECKING, Any

import click

from gatekeeper.cli.attesting import Attestation
from gatekeeper.cli.candidate import Request, candidate_options
from gatekeeper.cli.judging import JudgingCommand

if TYPE_CHECKING:
    from gatekeeper.engine.context import Context
    from gatekeeper.results.verdict import Verdict


@click.command(cls=JudgingCommand)
@click.argument("candidate", type=click.Path(readable=False))
@candidate_options
@click.option(
    "--alias",
    metavar="NAME",
    help="On a pass, give a models:/ candidate this alias in its registry, and attach the report.",
)
def promote(alias: str | None, **options: Any) -> int:
    """Check CANDIDATE, record the verdict, and on a pass make it the champion."""

    def locally(context: "Context", attestation: Attestation | None) -> "Verdict":
        from gatekeeper.cli.aliasing import AliasMove
        from gatekeeper.governance.promotion import promote_run

        move = None if alias is None else AliasMove(context, alias)
        verdict = attestation.around(promote_run, context) if attestation else promote_run(context)
        if move is None or not verdict.passed:
            return verdict
        return move.complete(verdict, attestation.text(verdict) if attestation else None)

    return Request(**options).answer(locally, promote=True, alias=alias)
