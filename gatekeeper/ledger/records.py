"""A record: JSON text that is written once, and ever after hashed exactly as it is stored."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

RecordKind = Literal[
    "verdict",
    "approval",
    "promotion",
    "rejection",
    "rollback",
    "rescore",
    "canary",
    "token",
    "reload",
]
FORMAT = 1
ORIGIN = "0" * 64
"""What the first record has for the hash of the one before it."""


@dataclass(frozen=True)
class LedgerRecord:
    hash: str
    body: dict[str, Any]

    @property
    def id(self) -> int:
        return int(self.body["id"])

    @property
    def stage(self) -> str | None:
        """The stage that the record is about, or None under a policy that names no stage."""
        return self.body.get("stage")

    def __getitem__(self, key: str) -> Any:
        return self.body[key]


def canonical(content: object) -> str:
    """Serialize as JSON with sorted keys, in ASCII so that no database's encoding changes it."""
    return json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False)


def hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def hash_json(content: object) -> str:
    return hash_text(canonical(content))


def model_digest(digests: Iterable[str]) -> str | None:
    """Combine the digests of a model's files. A model of one file has that file's own SHA-256."""
    own = sorted(digests)
    return hash_json(own) if len(own) > 1 else next(iter(own), None)


def name_key(name: str | None) -> str:
    """Return the digest by which a name is looked up.

    An index on the name itself would limit its length and characters.
    """
    return hash_json(name)


def intact(row: Any) -> LedgerRecord | None:
    """Return the record in a row, or None if any column disagrees with another."""
    if not isinstance(row.body, str) or hash_text(row.body) != row.hash:
        return None
    try:
        body = json.loads(row.body)
        stated = (body["id"], body["kind"], name_key(body["name"]))
    except (ValueError, KeyError, TypeError):
        return None
    return LedgerRecord(row.hash, body) if stated == (row.id, row.kind, row.name_key) else None


Answer = dict[str, Any]
"""A view of the ledger, as the JSON that the command prints and the server sends."""
