"""A record: JSON text that is written once, and ever after hashed exactly as it is stored."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

RecordKind = Literal["verdict", "promotion", "rollback", "rescore", "token", "reload"]
FORMAT = 1
ORIGIN = "0" * 64
"""What the first record has for the hash of the one before it."""


@dataclass(frozen=True)
class Record:
    hash: str
    body: dict[str, Any]

    @property
    def id(self) -> int:
        return int(self.body["id"])

    def __getitem__(self, key: str) -> Any:
        return self.body[key]


def canonical(content: object) -> str:
    """ASCII only, so that no database's encoding can change it, whatever a user's text holds."""
    return json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False)


def sha256_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def digest_of(content: object) -> str:
    return sha256_of(canonical(content))


def model_digest(digests: Iterable[str]) -> str | None:
    """Of a model, from those of its files. A model of one file has that file's own SHA-256."""
    own = sorted(digests)
    return digest_of(own) if len(own) > 1 else next(iter(own), None)


def name_key(name: str | None) -> str:
    """Names are looked up by digest, since an index limits their length and their characters."""
    return digest_of(name)


def intact(row: Any) -> Record | None:
    """The record in a row, or None if any column disagrees with another."""
    if not isinstance(row.body, str) or sha256_of(row.body) != row.hash:
        return None
    try:
        body = json.loads(row.body)
        stated = (body["id"], body["kind"], name_key(body["name"]))
    except (ValueError, KeyError, TypeError):
        return None
    return Record(row.hash, body) if stated == (row.id, row.kind, row.name_key) else None


Answer = dict[str, Any]
"""A view of the ledger, as the JSON that the command prints and the server sends."""
