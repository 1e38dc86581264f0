"""`promote --alias`: tells the candidate's store of a promotion that the ledger already holds."""

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.engine.context import Context
from gatekeeper.report.formats import render
from gatekeeper.results.verdict import Verdict, add_error


class AliasMove:
    """Made before the judging, so that an alias that cannot be moved costs no use of a test set."""

    def __init__(self, context: Context, alias: str) -> None:
        origin = context.candidate.origin if context.candidate else None
        if origin is None or origin.store.item.aliases is None:
            raise GatekeeperError(
                "--alias needs a candidate from a registry that has aliases, such as "
                "models:/NAME/3."
            )
        self._origin, self._store, self._alias = origin, origin.store.item.aliases, alias
        self._before = self._holder()
        if context.trivial and self._before not in (None, origin.uri):
            # A fresh runner's ledger is empty, and would take this for the first model.
            raise GatekeeperError(
                f"{self._before} has the alias {quote(alias)}, and 'trivial' is for the first "
                "model only. Give that version as the baseline."
            )

    def complete(self, verdict: Verdict, attestation: str | None) -> Verdict:
        """Attach the reports to the promoted version, and move the alias to it.

        The alias goes last, so that it never names a version whose report is missing.
        """
        origin, alias = self._origin, quote(self._alias)
        reports = {
            "verdict.json": render(verdict, "json"),
            "report.md": render(verdict, "markdown"),
        }
        if attestation:
            reports["attestation.json"] = attestation
        try:
            with origin.calling():
                self._store.attach(origin.uri, reports)
            # With no compare-and-swap, this narrows the window and cannot close it.
            now = self._holder()
            if now == self._before:
                with origin.calling():
                    self._store.move(origin.uri, self._alias)
        except (GatekeeperError, KeyboardInterrupt) as error:
            unfinished = GatekeeperError(
                f"The candidate passed and is the ledger's champion, but the alias {alias} may not "
                f"have moved. Run the same command again to finish. {error}"
            )
            return add_error(verdict, unfinished)
        if now not in (self._before, origin.uri):
            overtaken = GatekeeperError(
                f"The candidate passed and is the ledger's champion, but the alias {alias} was "
                f"moved to {now or 'no version'} by someone else during the check, so it was left "
                "there. To move it anyway, run this command again."
            )
            return add_error(verdict, overtaken)
        note = f"{origin} now has the alias {alias}, and this report is attached to it."
        return verdict.model_copy(update={"notes": [*verdict.notes, note]})

    def _holder(self) -> str | None:
        with self._origin.calling():
            return self._store.holder(self._origin.uri, self._alias)
