"""What the server and its workers say to each other, as JSON."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from gatekeeper.governance.workflow import Decision
from gatekeeper.ledger.address import Address
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.ledger.reloads import Digests
from gatekeeper.ledger.tickets import Ticket
from gatekeeper.results.verdict import Receipt
from gatekeeper.server.limits import Limits


class PolicyFiles(BaseModel):
    """The bytes of the policies, their parents, plugin files and baseline manifests."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    served: list[Path]
    contents: dict[Path, bytes]


class Setup(BaseModel):
    policies: Path
    ledger: Address
    limits: Limits
    scratch: Path
    files: PolicyFiles | None = None
    """Those in force. With none, the worker reads the folder of policies."""


class Ready(BaseModel):
    policies: Digests = {}
    files: PolicyFiles | None = None
    skipped: list[str] = []
    """Why a parent policy is not served itself."""
    errors: list[str] = []
    shown: list[str] = []
    """The errors that an approver may see. One in a table may quote its labels."""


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
    source: Upload | int | str
    """Or the record of a submission whose files were kept, or the name of a champion to recheck."""
    stage: str | None = None
    """The stage of that champion."""
    baseline: str | None = None
    on: str | None = None
    """The open dataset to rehearse on. No sealed label is then read, and nothing is recorded."""
    who: Provenance
    decision: Decision = Decision()
    ticket: Ticket | None = None
    lost: str | None = None
    """Why an earlier run of this job ended on the sealed labels. Then it is only recorded."""

    @property
    def read_labels(self) -> bool:
        """Whether judging has reached the sealed labels. A file says so, to outlast the worker."""
        return (self.folder / "read-labels").exists()

    def mark_read_labels(self) -> None:
        (self.folder / "read-labels").touch()


class Reply(BaseModel):
    status: int = 200
    receipt: Receipt | None = None
    """Where the verdict is. Only the ledger has it, so that it leaves by `disclosure` alone."""
    rehearsal: str = ""
    """For a job with `on`, the verdict as JSON, in place of a receipt."""
    record: int | None = None
    """For a rescore, its record, in place of a verdict."""
    repeated: bool = False
    """A retry overtook this request, and has been counted."""
    faults: list[tuple[str, str | None, int | None, str]] = []
    log: str | None = None
    """For the operator alone."""


def encodable(text: str) -> str:
    """Replace what cannot be encoded.

    JSON and some charsets can spell half a character, which UTF-8 cannot.
    """
    return text.encode(errors="backslashreplace").decode()
