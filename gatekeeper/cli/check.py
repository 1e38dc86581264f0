"""`gatekeeper check`."""

from typing import TYPE_CHECKING, Any

import click

from gatekeeper.cli.attesting import Attestation
from gatekeeper.cli.candidate import Request, candidate_options
from gatekeeper.cli.judging import JudgingCommand
from gatekeeper.cli.resources import resource_options
from gatekeeper.common.errors import GatekeeperError

if TYPE_CHECKING:
    from gatekeeper.engine.context import Context
    from gatekeeper.results.verdict import Verdict


@click.command(cls=JudgingCommand)
@click.argument("candidate", required=False, type=click.Path(readable=False))
@candidate_options
@click.option(
    "--on",
    metavar="SPLIT",
    help="Judge on this split, such as dev, instead of on test. This does not count as a try on "
    "the test set, and cannot be signed.",
)
@resource_options
def check(on: str | None, **options: Any) -> int:
    """Judge a model against a policy.

    CANDIDATE is a table of predictions, a manifest that describes the model, or an MLflow version
    such as models:/NAME/3.

    Exits 0 on a pass, 1 when a rule blocks, and 2 when it could not judge.
    """

    def locally(context: "Context", attestation: Attestation | None) -> "Verdict":
        from gatekeeper.governance.checking import decide

        if attestation and on is not None:
            cause = "A rehearsal decides nothing, so it cannot be signed. Leave out --on or --sign."
            raise GatekeeperError(cause, code="rehearsal_not_signed")
        return attestation.around(decide, context) if attestation else decide(context, on)

    return Request(**options).answer(locally, promote=False, on=on)
