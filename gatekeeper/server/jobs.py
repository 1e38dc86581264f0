"""What the server and its workers say to each other, as JSON."""

from pathlib import Path

from pydantic import BaseModel

from gatekeeper.ledger.address import Address
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.ledger.tickets import Ticket
from gatekeeper.server.limits import Limits


class Setup(BaseModel):
    policies: Path
    ledger: Address
    limits: Limits
    scratch: Path


class Ready(BaseModel):
    policies: dict[str, str] = {}
    """A digest of each, by name."""
    skipped: list[str] = []
    """Why a parent policy is not served itself."""
    errors: list[str] = []


class Upload(BaseModel):
    """Files that the server has numbered, in the job's folder. No name here is ever opened."""

    manifest: str
    """The submitter's name for file 0."""
    files: list[str]
    """Likewise for files 1 and up."""
    absent: list[str]
    model_sha256: str | None


class Job(BaseModel):
    promote: bool
    rescore: bool = False
    """The upload is the champion's new predictions, and no candidate."""
    folder: Path
    """Its own, which the server removes afterwards."""
    policy: str
    source: Upload | int
    """Or the record of a submission whose files the ledger has kept."""
    baseline: str | None = None
    who: Provenance
    ticket: Ticket | None = None


class Reply(BaseModel):
    status: int = 200
    verdict: str = ""
    """As JSON."""
    record: int | None = None
    """For a rescore, its record, in place of a verdict."""
    repeated: bool = False
    """A retry overtook this request, and has been counted."""
    faults: list[tuple[str, str | None, int | None, str]] = []
    log: str | None = None
    """For the operator alone."""


def encodable(text: str) -> str:
    """JSON and some charsets can spell half a character, which UTF-8 cannot."""
    return text.encode(errors="backslashreplace").decode()
