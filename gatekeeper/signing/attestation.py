"""An in-toto statement about a model's files, in a DSSE envelope."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import Error, UnverifiedSignatureError
from securesystemslib.signer import Key, Signature, Signer

from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.files import unreadable
from gatekeeper.signing.contents import Contents, differences

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:model-gatekeeper:verdict:v1"
_MOST_BYTES = 2**27
_MOST_SIGNATURES = 32
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, Error)


@dataclass(frozen=True)
class Finding:
    """What `verify` found. The predicate is None unless the signature holds."""

    refusal: str | None
    predicate: dict[str, Any] | None = None

    @property
    def claimed(self) -> bool:
        """Whether the verdict rests on saved predictions that the model was not run to check."""
        signed = self.predicate or {}
        if "predictions" in signed:
            return bool(signed["predictions"] == "claimed")
        # Older attestations say it only in a note.
        return any(
            str(each).startswith("The model was not run") for each in signed.get("notes", ())
        )


def attest(verdict: dict[str, Any], contents: Contents, signer: Signer) -> str:
    statement = {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": n, "digest": {"sha256": d}} for n, d in contents.digests.items()],
        "predicateType": PREDICATE_TYPE,
        "predicate": {
            **verdict,
            "folders": contents.folders,
            "signed_at": datetime.now(UTC).isoformat(timespec="seconds"),
        },
    }
    envelope = Envelope(json.dumps(statement, allow_nan=False).encode(), PAYLOAD_TYPE, {})
    envelope.sign(signer)
    return json.dumps(envelope.to_dict())


def verify(attestation: Path, key: Key, model: Path) -> Finding:
    envelope = read_envelope(attestation)
    try:
        model.stat()
    except OSError as error:
        raise unreadable(error, model) from error
    if not _is_signed(envelope, key):
        return Finding(f"{attestation} was not signed with this key, or was changed afterwards.")
    try:
        statement = json.loads(envelope.payload)
        types = (envelope.payload_type, statement["_type"], statement["predicateType"])
        predicate = statement["predicate"]
        digests = {str(each["name"]): each["digest"]["sha256"] for each in statement["subject"]}
        signed = Contents(digests, [str(name) for name in predicate["folders"]])
        outcome, _ = predicate["verdict"], predicate["candidate"]["name"]
        ours = types == (PAYLOAD_TYPE, STATEMENT_TYPE, PREDICATE_TYPE) and bool(digests)
    except _MALFORMED:
        ours = False
    if not ours:
        return Finding(f"{attestation} is signed, but is not a verdict of Gatekeeper's on a model.")
    if outcome != "pass":
        return Finding(f"The signed verdict is '{outcome}', not a pass.", predicate)
    if found := differences(signed, model):
        return Finding(f"{model} is not the model that passed: {'; '.join(found)}.", predicate)
    return Finding(None, predicate)


def _is_signed(envelope: Envelope, key: Key) -> bool:
    """Say whether any of the envelope's signatures is by `key`, whatever key it names."""
    signed = envelope.pae()
    for each in envelope.signatures.values():
        with suppress(UnverifiedSignatureError):
            key.verify_signature(Signature(key.keyid, each.signature), signed)
            return True
    return False


def read_envelope(path: Path) -> Envelope:
    try:
        with path.open("rb") as file:
            content = json.loads(file.read(_MOST_BYTES))
        # DSSE's `keyid` is an optional, unsigned hint, but the library needs a distinct one.
        signatures = [each | {"keyid": str(n)} for n, each in enumerate(content["signatures"])]
        if len(signatures) > _MOST_SIGNATURES:
            cause = f"an attestation may have up to {_MOST_SIGNATURES} signatures."
            raise GatekeeperError(Fault(cause, str(path)))
        envelope = Envelope.from_dict(content | {"signatures": signatures})
        envelope.pae()
    except OSError as error:
        raise unreadable(error, path) from error
    except _MALFORMED as error:
        cause = (
            "this is not an attestation. Give the file that --sign wrote, which is a DSSE envelope."
        )
        raise GatekeeperError(Fault(cause, str(path))) from error
    return envelope
