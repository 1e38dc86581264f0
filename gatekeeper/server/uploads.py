"""A submission's form to a job, with its files saved under numbers."""

import hashlib
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, ValidationError, WithJsonSchema
from starlette.datastructures import FormData, UploadFile

from gatekeeper.common.submission import COMMIT
from gatekeeper.governance.workflow import Decision
from gatekeeper.ledger.tickets import Ticket
from gatekeeper.ledger.tokens import Holder
from gatekeeper.server.jobs import Job, Upload, encodable
from gatekeeper.server.refusals import Refusal

_File = Annotated[Any, WithJsonSchema({"type": "string", "format": "binary"})]
_REPEATED = ("files", "absent")
_LONGEST_NAME = 4096
EXPECTS = "The promotion that must still be the champion, or 0 for none. Otherwise it is a 409."


class Approval(BaseModel):
    """What an approver may say of a promotion."""

    model_config = ConfigDict(extra="forbid")

    expects: int | None = Field(None, ge=0, description=EXPECTS)
    reason: str | None = Field(None, description="Why it is promoted. It is recorded.")
    override: int | None = Field(
        None, description="The rollback or rejection to go against. It needs a reason."
    )


class Submission(Approval):
    """File names may be percent-encoded. The server uses them as keys, and never as paths."""

    policy: str = Field(description="The name of one of the server's policies.")
    manifest: _File = Field(description="The manifest, as .json or .yaml, or else a bare table.")
    files: list[_File] = Field(
        [],
        description="Each table or metrics file that the manifest names, under that name or its "
        "last component. The parts of a folder are named FOLDER/PART. Never the model.",
    )
    absent: list[str] = Field([], description="Names in the manifest for which there is no file.")
    baseline: Literal["trivial", "ledger"] | None = Field(
        None, description="`trivial` is for a first model, while there is no champion."
    )
    on: str | None = Field(
        None, description="Rehearse the test rules on this open dataset. It uses no try."
    )
    model_sha256: str | None = Field(
        None, pattern=r"^[0-9a-f]{64}$", description="Recorded as the submitter's claim."
    )
    commit: str | None = Field(None, pattern=COMMIT, description="Likewise, the git commit.")


def make_job(
    form: FormData,
    folder: Path,
    holder: Holder,
    key: str | None,
    *,
    promote: bool,
    rescore: bool = False,
) -> Job:
    given = _validated(form)
    if not all(isinstance(each, UploadFile) for each in given.files):
        raise Refusal(422, "Each of 'files' must be a file, with a file name.")
    if given.on is not None and (promote or rescore):
        raise Refusal(
            422,
            "'on' cannot be used to promote or rescore, since those must use the test set. Leave "
            "it out.",
        )
    decision = Decision(given.expects, given.reason, given.override)
    if decision != Decision() and not promote:
        raise Refusal(422, "Only a promotion takes 'expects', 'reason' and 'override'.")
    parts = [given.manifest, *given.files]
    names = [_name(each) for each in parts]
    digests = [_saved(each, folder / str(number)) for number, each in enumerate(parts)]
    upload = Upload(
        manifest=names[0],
        files=names[1:],
        absent=[unquote(each) for each in given.absent],
        model_sha256=given.model_sha256,
    )
    action = "rescore" if rescore else promote
    unsaid = {name for name, value in vars(decision).items() if value is None}
    fields = given.model_dump(exclude={"manifest", "files", "on", *unsaid})
    request = [action, fields, names, digests]
    return Job(
        promote=promote,
        rescore=rescore,
        folder=folder,
        policy=given.policy,
        source=upload,
        baseline=given.baseline,
        on=given.on,
        who=holder.describe(given.commit),
        decision=decision,
        ticket=Ticket.of(holder.name, key, request),
    )


def _validated(form: FormData) -> Submission:
    fields: dict[str, object] = {}
    for name in form:
        values = form.getlist(name)
        values = [encodable(each) if isinstance(each, str) else each for each in values]
        fields[encodable(name)] = values if name in _REPEATED else values[0]
        if name not in _REPEATED and len(values) > 1:
            raise Refusal(422, "Only 'files' and 'absent' may be given more than once.")
    try:
        return Submission.model_validate(fields)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error


def _name(part: UploadFile | str) -> str:
    name = "manifest.json" if isinstance(part, str) else unquote(encodable(part.filename or ""))
    if not 0 < len(name) <= _LONGEST_NAME or "\0" in name:
        raise Refusal(422, f"A file's name must be 1 to {_LONGEST_NAME} characters, with no NUL.")
    return name


def _saved(part: UploadFile | str, path: Path) -> str:
    if isinstance(part, str):
        path.write_bytes(part.encode())
        return hashlib.sha256(part.encode()).hexdigest()
    digest = hashlib.sha256()
    with path.open("wb") as file:
        while data := part.file.read(2**20):
            digest.update(data)
            file.write(data)
    return digest.hexdigest()
