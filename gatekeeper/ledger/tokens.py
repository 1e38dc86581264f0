"""Who may use a server. Only a token's SHA-256 is stored, and the chain says whose it is."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import insert, select, update

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.common.names import fold_name, is_same_name
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.ledger.records import LedgerRecord, hash_text
from gatekeeper.ledger.roles import ROLES, Role
from gatekeeper.ledger.store import Ledger, LedgerReader
from gatekeeper.ledger.tables import tokens

PREFIX = "gk_"
_LONGEST_NAME = 100
_FIRST_TOKEN = "For a new server, `gatekeeper token create` starts one."


@dataclass(frozen=True)
class Holder:
    """Whose a token is. `id` is the record that created it or, after sign-on, the name."""

    id: int | str
    name: str
    role: Role
    account: str | None = None

    def describe(self, commit: str | None = None) -> Provenance:
        """Return who acts, as the ledger records it."""
        return Provenance(self.name, commit, self.account)

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


def create(ledger: Ledger, name: str, role: Role, who: Provenance) -> tuple[str, Holder]:
    """Create a token, and return it with its holder. Only its hash is stored."""
    name = " ".join(name.split())
    is_visible = name.isprintable() and fold_name(name)
    if not is_visible or len(name) > _LONGEST_NAME or name.isdecimal():
        raise GatekeeperError(
            f"A token's name is 1 to {_LONGEST_NAME} printable characters, and not only digits. "
            "Name the person or the job that will hold it."
        )
    # 256 random bits cannot be guessed, so a slow hash would add nothing but time to each request.
    token = PREFIX + secrets.token_hex(32)
    content = {"action": "created", "holder": name, "role": role}
    with ledger.writing(who) as writer:
        record = writer.append("token", None, content | {"mark": make_mark(hash_text(token))})
        writer.connection.execute(insert(tokens).values(sha256=hash_text(token), record=record.id))
    return token, _holder(record)


def find_holder(ledger: Ledger, token: str) -> Holder | None:
    """Return a token's holder, or None if it is unknown or revoked.

    This is never cached, so a revocation takes effect at once.
    """
    with ledger.reading() as reader:
        return read_holder(reader, hash_text(token))


def read_holder(reader: LedgerReader, sha256: str) -> Holder | None:
    """Return the holder of the token with this digest, or None if it is unknown or revoked."""
    query = select(tokens.c.record).where(tokens.c.sha256 == sha256, tokens.c.revoked.is_(None))
    number = reader.connection.scalar(query)
    record = None if number is None else reader.linked(number)
    return _holder(record) if record and record.body.get("mark") == make_mark(sha256) else None


def list_tokens(ledger: Ledger) -> list[dict[str, Any]]:
    ledger.database.require(_FIRST_TOKEN)
    with ledger.reading() as reader:
        return [_entry(reader, row) for row in _rows(reader)]


def revoke(ledger: Ledger, which: str, who: Provenance) -> list[dict[str, Any]]:
    """Revoke tokens, and return them.

    `which` is a token's id, the token itself, or a name, which stands for all of its tokens.
    """
    ledger.database.require(_FIRST_TOKEN)
    with ledger.writing(who) as writer:
        found = [
            (row, holder)
            for row in _rows(writer)
            for holder in [_holder(writer.linked(row.record))]
            if which == str(holder.id)
            or hash_text(which) == row.sha256
            or is_same_name(which, holder.name)
        ]
        if not found:
            named = "such token" if PREFIX in which else f"token {quote(which)}"
            raise GatekeeperError(f"There is no {named}. See `gatekeeper token list`.")
        for row, holder in found:
            if row.revoked is None:
                content = {"action": "revoked", "holder": holder.name, "role": holder.role}
                record = writer.append("token", None, content | {"revokes": holder.id})
                this = tokens.c.sha256 == row.sha256
                writer.connection.execute(update(tokens).where(this).values(revoked=record.id))
        numbers = {holder.id for _, holder in found}
        return [_entry(writer, row) for row in _rows(writer) if row.record in numbers]


def make_mark(sha256: str) -> str:
    """Return a digest that ties a record to a token's row without revealing the row's key."""
    return hash_text(sha256)


def agree(reader: LedgerReader, records: Iterable[LedgerRecord]) -> bool:
    """Say whether the table holds just the tokens that these records created and revoked."""
    records = list(records)
    revoked = {each["revokes"]: each.id for each in records if "revokes" in each.body}
    made = {
        (each["mark"], each.id, revoked.get(each.id)) for each in records if "mark" in each.body
    }
    return made == {(make_mark(str(row.sha256)), row.record, row.revoked) for row in _rows(reader)}


def _rows(reader: LedgerReader) -> list[Any]:
    return list(reader.connection.execute(select(tokens).order_by(tokens.c.record)))


def _holder(record: LedgerRecord) -> Holder:
    return Holder(record.id, record["holder"], record["role"])


def _entry(reader: LedgerReader, row: Any) -> dict[str, Any]:
    record = reader.linked(row.record)
    revoked = row.revoked and reader.linked(row.revoked)["time"]
    holder = {"id": record.id, "name": record["holder"], "role": record["role"]}
    return holder | {"created": record["time"], "revoked": revoked}
