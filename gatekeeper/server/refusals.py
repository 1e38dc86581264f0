"""Why a request got no answer, with the HTTP status that says so."""

from gatekeeper.common.errors import Fault, GatekeeperError

RETRY = {"Retry-After": "1"}


class Refusal(GatekeeperError):
    """Safe to show to whoever asked."""

    def __init__(self, status: int, *faults: Fault | str) -> None:
        super().__init__(*faults)
        self.status = status

    @property
    def headers(self) -> dict[str, str]:
        if self.status == 401:
            return {"WWW-Authenticate": "Bearer"}
        return RETRY if self.status in (429, 503) else {}


def ledger_down() -> Refusal:
    """Return the refusal for a ledger that cannot be reached.

    The cause names the database, so it goes only to the log.
    """
    return Refusal(503, "The server cannot use its ledger. Try again, or see the server's log.")
