"""One policy, made ready to judge uploads."""

from dataclasses import replace
from pathlib import Path

from gatekeeper.engine.gate import prepare
from gatekeeper.engine.run import Run
from gatekeeper.errors import GatekeeperError
from gatekeeper.ledger.address import Address
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.policy.load import load_policy


class Seal:
    def __init__(self, policy_path: Path) -> None:
        self.policy = load_policy(policy_path)

    def run(
        self, manifest: Path, ledger: Address, who: Provenance, baseline: str | None = None
    ) -> Run:
        """A run for an uploaded manifest, whose files lie beside it."""
        if baseline not in (None, "trivial", "ledger"):
            raise GatekeeperError("On a server, the baseline can only be 'trivial' or 'ledger'.")
        return replace(prepare(manifest, self.policy, baseline), ledger=ledger, who=who)

    def shown(self, error: GatekeeperError) -> GatekeeperError:
        """The error as a submitter may see it."""
        return error
