"""What the commands ask of a server. A reply that is not plainly ours is never a pass."""

import base64
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from pydantic import ValidationError

from gatekeeper.client.connection import Server
from gatekeeper.common import progress
from gatekeeper.common.errors import GatekeeperError, quote, suggest_name
from gatekeeper.governance.workflow import TRANSITIONS, Decision
from gatekeeper.ledger.records import Answer
from gatekeeper.ledger.roles import ROLES, Role, wrong_role
from gatekeeper.results.verdict import Verdict, outcome

if TYPE_CHECKING:
    from gatekeeper.client.upload import CandidateUpload
    from gatekeeper.governance.export import Fetch


@dataclass(frozen=True)
class _Welcome:
    policies: list[str]
    upload_bytes: int
    seconds: float
    """How long the server may take over one submission."""


def submit(
    server: Server,
    upload: "CandidateUpload",
    policy: str,
    baseline: str | None,
    *,
    promote: bool,
    on: str | None = None,
    decision: Decision | None = None,
) -> Verdict:
    if promote and upload.model_fault:
        raise upload.model_fault
    path = "/v1/promotions" if promote else "/v1/submissions"
    said = {key: str(value) for key, value in _list_said(decision or Decision()).items()}
    fields = {"baseline": baseline, "on": on, **said}
    reply = _upload(
        server, path, TRANSITIONS["promote" if promote else "submit"].role, upload, policy, fields
    )
    verdict = _verdict(server, reply, promote=promote, recorded=on is None)
    inputs, notes = [*verdict.inputs, *upload.model_files], list(verdict.notes)
    if upload.model_fault:
        notes.append(f"No digest of the model was recorded. {upload.model_fault}")
    if upload.only_a_model and verdict.errors:
        notes.append("A server never runs a model, so its predictions must be saved and sent.")
    return verdict.model_copy(update={"inputs": inputs, "notes": notes})


def rescore(server: Server, upload: "CandidateUpload", policy: str) -> Answer:
    """Send the champion's new predictions, and return their record."""
    answer: Answer = _upload(
        server, "/v1/rescores", TRANSITIONS["rescore"].role, upload, policy, {}
    )
    return answer


def approve(server: Server, number: int, decision: Decision) -> Verdict:
    seconds = _welcomed(server, TRANSITIONS["promote"].role).seconds
    reply = server.post(f"/v1/submissions/{number}/approval", seconds, json=_list_said(decision))
    return _verdict(server, reply, promote=True)


def reload(server: Server) -> Answer:
    """Have the server read its policies again, and return the record."""
    seconds = _welcomed(server, TRANSITIONS["reload"].role).seconds
    answer: Answer = server.post("/v1/reloads", seconds)
    return answer


def history(server: Server, name: str, most: int) -> Answer:
    return _read(server, "/v1/history", name=name, limit=most)


def waiting(server: Server, most: int) -> Answer:
    return _read(server, "/v1/waiting", limit=most)


def shown(server: Server, number: int) -> Answer:
    return _read(server, f"/v1/records/{number}")


def models(server: Server) -> Answer:
    return _read(server, "/v1/models")


def audit(server: Server, name: str) -> Answer:
    return _read(server, "/v1/audit", name=name)


def export(server: Server, name: str, stage: str | None) -> tuple[Answer, "Fetch"]:
    """Return what the champion consists of, and a function that fetches its files."""
    contents = _read(
        server, "/v1/champion", name=name, **({} if stage is None else {"stage": stage})
    )

    def fetch(sha256: str, part: int) -> bytes:
        path = f"/v1/records/{contents['id']}/files/{sha256}?part={part}"
        return base64.b64decode(server.get(path)["data"])

    return contents, fetch


def recheck(server: Server, name: str, policy: str, stage: str | None) -> Verdict:
    seconds = _welcomed(server, TRANSITIONS["recheck"].role).seconds
    asked = {"name": name, "policy": policy, "stage": stage}
    return _verdict(server, server.post("/v1/rechecks", seconds, json=asked), promote=False)


def reject(server: Server, number: int, decision: Decision) -> Answer:
    _welcomed(server, TRANSITIONS["reject"].role)
    answer: Answer = server.post(f"/v1/submissions/{number}/rejection", json=_list_said(decision))
    return answer


def roll_back(
    server: Server, name: str, decision: Decision, to: int | None, stage: str | None
) -> Answer:
    _welcomed(server, TRANSITIONS["roll_back"].role)
    asked = {"name": name, "to": to, "stage": stage, **_list_said(decision)}
    answer: Answer = server.post("/v1/rollbacks", json=asked)
    return answer


def _list_said(decision: Decision) -> dict[str, Any]:
    return {key: value for key, value in vars(decision).items() if value is not None}


def _upload(
    server: Server,
    path: str,
    role: Role,
    upload: "CandidateUpload",
    policy: str,
    fields: dict[str, str | None],
) -> Any:
    welcome = _welcomed(server, role)
    if policy not in welcome.policies:
        raise GatekeeperError(
            f"The server has no policy {quote(policy)}. With a server, --policy is a name and "
            f"not a file. {suggest_name(policy, welcome.policies, 'It has')}"
        )
    body = upload.body({"policy": policy} | fields, welcome.upload_bytes)
    progress.step("Waiting for the server's verdict")
    return server.post(path, welcome.seconds, **body)


def _read(server: Server, path: str, **query: object) -> Answer:
    _welcomed(server, "reader")
    asked = urlencode(query, errors="backslashreplace")
    answer: Answer = server.get(f"{path}?{asked}" if asked else path)
    return answer


def _welcomed(server: Server, needed: Role) -> _Welcome:
    """Ask the server who this token is, and check that it has the role `needed`.

    Asked first, so that nothing is uploaded to a stranger, or only to be refused.
    """
    reply = server.get("/v1/me")
    try:
        if ROLES.index(reply["role"]) < ROLES.index(needed):
            raise GatekeeperError(wrong_role(reply["name"], reply["role"], needed))
        limits = reply["limits"]
        # It may wait for a worker for as long as it may then be judged.
        seconds = 2 * float(limits["seconds"]) + 10
        return _Welcome(list(map(str, reply["policies"])), int(limits["upload_bytes"]), seconds)
    except (LookupError, TypeError, ValueError):
        raise server.not_ours() from None


def _verdict(server: Server, reply: object, *, promote: bool, recorded: bool = True) -> Verdict:
    try:
        verdict = Verdict.model_validate(reply)
    except ValidationError:
        raise server.not_ours() from None
    if recorded and verdict.ledger is None:
        raise server.not_ours("its verdict was not recorded")
    receipt = verdict.ledger
    unpromoted = promote and not (receipt and (receipt.promotion or receipt.approvals_needed))
    if verdict.passed and (outcome(verdict.rules) != "pass" or unpromoted):
        raise server.not_ours("its verdict contradicts itself")
    if receipt is None:
        return verdict
    address = f"The record is at {server.url}/records/{receipt.id}"
    return verdict.model_copy(update={"notes": [*verdict.notes, address]})
