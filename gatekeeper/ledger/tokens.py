"""Who may use a server. Only a token's SHA-256 is stored, and the chain says whose it is."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import insert, select, update

from gatekeeper.common.errors import GatekeeperError, quoted
from gatekeeper.common.names import fold_name, is_same_name
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.ledger.records import Record, sha256_of
from gatekeeper.ledger.roles import ROLES, Role
from gatekeeper.ledger.store import Ledger, Reader
from gatekeeper.ledger.tables import tokens

PREFIX = "gk_"
_LONGEST_NAME = 100
_FIRST_TOKEN = "For a new server, `gatekeeper token create` starts one."


@dataclass(frozen=True)
class Holder:
    """Whose a token is. `id` is the record that created it."""

    id: int
    name: str
    role: Role

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


def create(ledger: Ledger, name: str, role: Role, who: Provenance) -> tuple[str, Holder]:
    """The token, which cannot be had again."""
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
        record = writer.append("token", None, content | {"mark": mark_of(sha256_of(token))})
        writer.connection.execute(insert(tokens).values(sha256=sha256_of(token), record=record.id))
    return token, _holder(record)


def holder_of(ledger: Ledger, token: str) -> Holder | None:
    """None if the token is unknown or revoked. Never cached, so a revocation holds at once."""
    sha256 = sha256_of(token)
    query = select(tokens.c.record).where(tokens.c.sha256 == sha256, tokens.c.revoked.is_(None))
    with ledger.reading() as reader:
        number = reader.connection.scalar(query)
        record = None if number is None else reader.linked(number)
    return _holder(record) if record and record.body.get("mark") == mark_of(sha256) else None


def listed(ledger: Ledger) -> list[dict[str, Any]]:
    ledger.database.require(_FIRST_TOKEN)
    with ledger.reading() as reader:
        return [_entry(reader, row) for row in _rows(reader)]


def revoke(ledger: Ledger, which: str, who: Provenance) -> list[dict[str, Any]]:
    """`which` is a token's id, the token itself, or a name, which stands for all of its tokens."""
    ledger.database.require(_FIRST_TOKEN)
    with ledger.writing(who) as writer:
        found = [
            (row, holder)
            for row in _rows(writer)
            for holder in [_holder(writer.linked(row.record))]
            if which == str(holder.id)
            or sha256_of(which) == row.sha256
            or is_same_name(which, holder.name)
        ]
        if not found:
            named = "such token" if PREFIX in which else f"token {quoted(which)}"
            raise GatekeeperError(f"There is no {named}. See `gatekeeper token list`.")
        for row, holder in found:
            if row.revoked is None:
                content = {"action": "revoked", "holder": holder.name, "role": holder.role}
                record = writer.append("token", None, content | {"revokes": holder.id})
                this = tokens.c.sha256 == row.sha256
                writer.connection.execute(update(tokens).where(this).values(revoked=record.id))
        numbers = {holder.id for _, holder in found}
        return [_entry(writer, row) for row in _rows(writer) if row.record in numbers]


def mark_of(sha256: str) -> str:
    """Ties a record to its row, without showing the row's key to all who can read records."""
    return sha256_of(sha256)


def agree(reader: Reader, records: Iterable[Record]) -> bool:
    """Whether the table holds just the tokens that these records created and revoked."""
    records = list(records)
    revoked = {each["revokes"]: each.id for each in records if "revokes" in each.body}
    made = {
        (each["mark"], each.id, revoked.get(each.id)) for each in records if "mark" in each.body
    }
    return made == {(mark_of(str(row.sha256)), row.record, row.revoked) for row in _rows(reader)}


def _rows(reader: Reader) -> list[Any]:
    return list(reader.connection.execute(select(tokens).order_by(tokens.c.record)))


def _holder(record: Record) -> Holder:
    return Holder(record.id, record["holder"], record["role"])


def _entry(reader: Reader, row: Any) -> dict[str, Any]:
    record = reader.linked(row.record)
    revoked = row.revoked and reader.linked(row.revoked)["time"]
    return {**vars(_holder(record)), "created": record["time"], "revoked": revoked}
