"""Reading the ledger and appending to it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any, NoReturn

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from gatekeeper.common.errors import GatekeeperError, quote, quote_list
from gatekeeper.common.names import fold_name
from gatekeeper.ledger.address import Address
from gatekeeper.ledger.database import Database, Unavailable
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.ledger.records import (
    FORMAT,
    ORIGIN,
    LedgerRecord,
    RecordKind,
    canonical,
    hash_text,
    intact,
    name_key,
)
from gatekeeper.ledger.tables import head, records, uses

LARGEST_ID = 2**63 - 1
_NAMES: dict[str, str] = {}
"""Each model name that this process has read, by its key. A key is a digest, so none goes stale."""


@dataclass(frozen=True)
class Champion:
    promotion: LedgerRecord
    since: int
    """The id of the last promotion or rollback. It only increases, so it detects concurrent
    changes.
    """


class Ledger:
    def __init__(self, address: Address, *, served: bool = False) -> None:
        self.database = Database(address, served=served)
        self.name = "on this server" if served else self.database.name
        """What messages call it. A server's clients are not told where it is."""

    @contextmanager
    def reading(self) -> Iterator["LedgerReader"]:
        with self.database.reading() as connection:
            yield LedgerReader(connection, self.name)

    @contextmanager
    def writing(self, who: Provenance) -> Iterator["LedgerWriter"]:
        """Open a transaction.

        All that is appended within it is recorded together, or not at all.
        """
        with self.database.writing() as connection:
            yield LedgerWriter(connection, self.name, who)


class LedgerReader:
    def __init__(self, connection: Connection, name: str) -> None:
        self.connection, self.name = connection, name
        self._spellings: dict[str, list[str]] | None = None

    def resolve_name(self, name: str) -> str:
        """Return the spelling under which the ledger keeps this model.

        Names that differ only by case, spacing or invisible characters are one model. Older
        ledgers may have a champion under several of them, and each then keeps its exact name.
        """
        spellings = self._find_spellings(name)
        if len(spellings) < 2:
            return spellings[0] if spellings else name
        promoted = [each for each in spellings if self._is_promoted(each)]
        if name in promoted:
            return name
        if len(promoted) > 1:
            raise GatekeeperError(
                f"The name {quote(name)} could mean any of {quote_list(promoted)}, which each have "
                "a champion. Spell it exactly as one of them.",
                code="ambiguous_name",
            )
        return (promoted or spellings)[0]

    def find_name_keys(self, name: str) -> list[str]:
        """Return the key of each spelling under which this model has records."""
        spellings = self._find_spellings(name)
        if len(spellings) > 1 and sum(map(self._is_promoted, spellings)) > 1:
            spellings = [name if name in spellings else self.resolve_name(name)]
        return [name_key(each) for each in spellings or [name]]

    def get(self, number: int) -> LedgerRecord | None:
        found = self._latest(1, records.c.id == number) if 0 < number <= LARGEST_ID else []
        return found[0] if found else None

    def linked(self, number: int) -> LedgerRecord:
        """Return a record that another one names, and that must therefore be there."""
        return self.get(number) or self.damaged(f"record {number} is missing")

    def history(
        self,
        name: str,
        most: int,
        before: int = LARGEST_ID,
        kind: RecordKind | None = None,
        after: int = 0,
    ) -> list[LedgerRecord]:
        """Return a model's records between the ids `after` and `before`, newest first."""
        named = records.c.name_key.in_(self.find_name_keys(name))
        of_kind = [] if kind is None else [records.c.kind == kind]
        return self._latest(most, named, records.c.id < before, records.c.id > after, *of_kind)

    def trail(self, most: int, before: int | None = None) -> list[LedgerRecord]:
        """Return the records of every name and kind, newest first."""
        earlier = [] if before is None else [records.c.id < max(0, min(before, LARGEST_ID))]
        return self._latest(most, *earlier)

    def latest_by_name(self) -> list[LedgerRecord]:
        """Return the last record of each model, newest first."""
        named = records.c.name_key != name_key(None)
        last = select(func.max(records.c.id)).where(named).group_by(records.c.name_key)
        return self._latest(LARGEST_ID, records.c.id.in_(last))

    def champion(self, name: str, stage: str | None = None) -> Champion | None:
        """Return the champion of one stage. None is the stage of the policies that name none."""
        return self.champions(name).get(stage)

    def champions(self, name: str, before: int = LARGEST_ID) -> dict[str | None, Champion]:
        """Return a model's champion in each stage, now or as it was before the record `before`.

        Each promotion and rollback names the last one of every other stage, which spares a search.
        """
        self.end()
        changes = [
            *self.history(name, 1, before, kind="promotion"),
            *self.history(name, 1, before, kind="rollback"),
        ]
        if not changes:
            return {}
        last = max(changes, key=lambda record: record.id)
        changes = [last, *map(self.linked, last.body.get("other_stages", ()))]
        return {
            each.stage: Champion(
                each if each["kind"] == "promotion" else self.linked(each["restores"]), each.id
            )
            for each in sorted(changes, key=lambda record: record.stage or "")
        }

    def require_champion(self, name: str, stage: str | None = None) -> Champion:
        """Return the champion of `stage` or, given none, the model's only champion."""
        found = self.champions(name)
        if not found:
            cause = f"Nothing has been promoted as {quote(name)} in the ledger {self.name}."
            raise GatekeeperError(cause, code="no_champion")
        if stage is None and len(found) == 1:
            return found.popitem()[1]
        if stage is not None and (key := stage.strip().lower() or None) in found:
            return found[key]
        stages = quote_list(each or "" for each in found)
        raise GatekeeperError(
            f"{quote(name)} has a champion in the stages {stages}. Choose one with --stage.",
            code="ambiguous_stage" if stage is None else "no_champion",
        )

    def rescores(self, promotion: LedgerRecord) -> list[LedgerRecord]:
        """Return the records that hold later predictions of this promotion, newest first."""
        named = records.c.name_key == name_key(promotion["name"])
        found = self._latest(
            LARGEST_ID, named, records.c.kind == "rescore", records.c.id > promotion.id
        )
        return [each for each in found if each["rescores"] == promotion.id]

    def end(self) -> tuple[int, str]:
        """Return the last record's number and hash."""
        stated = [tuple(row) for row in self.connection.execute(select(head.c.record, head.c.hash))]
        last = self._latest(1)
        found = (last[0].id, last[0].hash) if last else (0, ORIGIN)
        if stated != [found]:
            self.damaged("its last records are missing or changed")
        return found

    def damaged(self, cause: str) -> NoReturn:
        raise Unavailable(
            f"The ledger {self.name} is damaged: {cause}. Run `gatekeeper ledger verify`, and "
            "restore a backup."
        )

    def _is_promoted(self, spelling: str) -> bool:
        named = records.c.name_key == name_key(spelling)
        return bool(self._latest(1, named, records.c.kind == "promotion"))

    def list_names(self, containing: str = "") -> dict[str, str]:
        """Return the models' names that contain this text, whatever its case, by their keys."""
        part = fold_name(containing)
        found = (names for folded, names in self._group_spellings().items() if part in folded)
        return {name_key(name): name for names in found for name in names}

    def _find_spellings(self, name: str) -> list[str]:
        return self._group_spellings().get(fold_name(name), [])

    def _group_spellings(self) -> dict[str, list[str]]:
        if self._spellings is None:
            # Step through the index from key to key. DISTINCT would read every record's entry.
            keys = select(func.min(records.c.name_key).label("key")).cte(recursive=True)
            following = select(func.min(records.c.name_key)).where(records.c.name_key > keys.c.key)
            keys = keys.union_all(
                select(following.scalar_subquery()).where(keys.c.key.is_not(None))
            )
            self._spellings = {}
            for key in self.connection.scalars(select(keys.c.key)).all():
                if key not in (None, name_key(None)):
                    if key not in _NAMES:
                        _NAMES[key] = self._latest(1, records.c.name_key == key)[0]["name"]
                    self._spellings.setdefault(fold_name(_NAMES[key]), []).append(_NAMES[key])
        return self._spellings

    def _latest(self, most: int, *conditions: ColumnElement[bool]) -> list[LedgerRecord]:
        query = select(records).where(*conditions).order_by(records.c.id.desc()).limit(most)
        return [
            intact(row) or self.damaged(f"record {row.id} was changed")
            for row in self.connection.execute(query).all()
        ]


class LedgerWriter(LedgerReader):
    def __init__(self, connection: Connection, name: str, who: Provenance) -> None:
        super().__init__(connection, name)
        self._who = who

    def append(
        self, kind: RecordKind, name: str | None, content: Mapping[str, Any]
    ) -> LedgerRecord:
        last, previous = self.end()
        name = name and self.resolve_name(name)
        who = asdict(self._who)
        if self._who.account is None:
            del who["account"]
        row, record = make_record(last + 1, previous, kind, name, {**content, **who})
        self.connection.execute(insert(records), row)
        self.connection.execute(update(head).values(record=record.id, hash=record.hash))
        self._spellings = None
        return record

    def use(self, test_set: str, candidate: str) -> tuple[int, int]:
        """Count a candidate against a test set: its position, and how many there now are.

        The verdict that is appended with it must list it under `uses`.
        """
        of_set = uses.c.test_set == test_set
        total = self.connection.scalar(select(func.max(uses.c.position)).where(of_set)) or 0
        known = select(uses.c.position).where(of_set, uses.c.candidate == candidate)
        if position := self.connection.scalar(known):
            return position, total
        row = {"test_set": test_set, "candidate": candidate, "position": total + 1}
        self.connection.execute(insert(uses), row)
        return total + 1, total + 1


def make_record(
    number: int, previous: str, kind: RecordKind, name: str | None, content: Mapping[str, Any]
) -> tuple[dict[str, Any], LedgerRecord]:
    """Return a new record, and the row that stores it."""
    time = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    frame = {"format": FORMAT, "id": number, "previous": previous, "time": time}
    body = {**content, **frame, "kind": kind, "name": name}
    text = canonical(body)
    record = LedgerRecord(hash_text(text), body)
    columns = {"id": number, "kind": kind, "name_key": name_key(name)}
    return columns | {"body": text, "hash": record.hash}, record
