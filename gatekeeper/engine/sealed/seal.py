"""One policy, made ready to judge uploads."""

import threading
from dataclasses import replace
from pathlib import Path

from gatekeeper.engine.run import Custody
from gatekeeper.engine.sealed.holdings import Holdings, holdings_of
from gatekeeper.engine.sealed.needs import all_measurings
from gatekeeper.engine.sealed.redaction import IN_THE_LOG, log
from gatekeeper.engine.sealed.run import SealedRun
from gatekeeper.engine.sealed.sources import SealedSources
from gatekeeper.engine.sealed.vetting import vet_rules, vet_tables
from gatekeeper.errors import Fault, GatekeeperError
from gatekeeper.inputs.manifest import Model, load_model
from gatekeeper.ledger.address import Address
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.policy.load import load_policy
from gatekeeper.policy.schema import champion_named, is_trivial
from gatekeeper.submission import BASELINES

DEFAULT_TEST_USES = 100

_UNUSABLE = f"A table of this policy cannot be used. {IN_THE_LOG} Ask whoever runs the server."


class Seal:
    """Raises `GatekeeperError`, for the operator's eyes only, if the policy cannot be sealed."""

    def __init__(self, policy_path: Path) -> None:
        written = load_policy(policy_path)
        vet_rules(written)
        self._limit_is_stated = written.settings.max_test_uses is not None
        limit = {"max_test_uses": written.settings.max_test_uses or DEFAULT_TEST_USES}
        self.policy = replace(written, settings=written.settings.model_copy(update=limit))
        self._folder = policy_path.parent
        self._lock = threading.Lock()
        self._holdings = self._vetted()

    def run(
        self, manifest: Path, ledger: Address, who: Provenance, baseline: str | None = None
    ) -> SealedRun:
        """A run for an uploaded manifest, whose files lie beside it."""
        if baseline not in (None, *BASELINES):
            raise GatekeeperError("On a server, the baseline can only be 'trivial' or 'ledger'.")
        candidate = _uploaded(manifest)
        holdings = self._current()
        against = baseline or self.policy.settings.baseline
        return replace(
            self._run(holdings, manifest.parent),
            candidate=candidate,
            baseline=None if baseline else holdings.baseline,
            trivial=is_trivial(against),
            champion_of=champion_named(against),
            ledger=ledger,
            who=who,
        )

    def shown(self, error: GatekeeperError) -> GatekeeperError:
        """The error less what it quotes of a sealed table. The server renames its paths."""
        sealed = {
            str(path) for path in (*self.policy.settings.datasets.values(), *self._holdings.tables)
        }
        if any(fault.file in sealed for fault in error.faults):
            log.error("%s", error)
            return GatekeeperError(_UNUSABLE)
        return error

    def _current(self) -> Holdings:
        """A run keeps the tables that it began with, and with them their digests."""
        with self._lock:
            if self._holdings.stale:
                try:
                    self._holdings = self._vetted()
                except GatekeeperError as error:
                    log.error("%s", error)
                    raise GatekeeperError(_UNUSABLE) from None
            return self._holdings

    def _vetted(self) -> Holdings:
        holdings = holdings_of(self.policy)
        vet_tables(self._run(holdings, self._folder))
        return holdings

    def _run(self, holdings: Holdings, uploads: Path) -> SealedRun:
        settings = self.policy.settings
        splits = {split for _, _, split in all_measurings(self.policy)} & settings.datasets.keys()
        return SealedRun(
            policy=self.policy,
            sources=SealedSources(settings, holdings),
            candidate=None,
            baseline=None,
            trivial=False,
            custody=Custody(tuple(sorted(splits)), self._limit_is_stated),
            uploads=uploads,
        )


def _uploaded(manifest: Path) -> Model:
    """Less any model, so that nothing can come to open it."""
    model = load_model(manifest, "candidate")
    model = replace(model, manifest=model.manifest.model_copy(update={"model": None}))
    folder = manifest.parent.resolve()
    named = [*model.paths, *([Path(model.metrics.name)] if model.metrics else [])]
    if not all(path.resolve().is_relative_to(folder) for path in named):
        cause = "it names a file that was not uploaded with it."
        raise GatekeeperError(Fault(cause, str(manifest)))
    return model
