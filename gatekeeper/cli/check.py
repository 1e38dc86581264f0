"""`gatekeeper check`."""

from typing import TYPE_CHECKING, Any

import click

from gatekeeper.cli.attesting import Attestation
from gatekeeper.cli.candidate import Request, candidate_options
from gatekeeper.cli.judging import JudgingCommand

if TYPE_CHECKING:
    from gatekeeper.engine.run import Run
    from gatekeeper.verdict import Verdict


@click.command(cls=JudgingCommand)
@click.argument("candidate", required=False, type=click.Path(readable=False))
@candidate_options
def check(**options: Any) -> int:
    """Judge CANDIDATE, a manifest, a table of predictions or models:/NAME/3, against a policy."""

    def locally(run: "Run", attestation: Attestation | None) -> "Verdict":
        from gatekeeper.engine.gate import decide

        return attestation.around(decide, run) if attestation else decide(run)

    return Request(**options).answered(locally, promote=False)
