"""One page at a time of the ledger, searched and sorted.

A search reads the indexes, and then only the records that its page shows.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, func, select

from gatekeeper.common.names import fold_name
from gatekeeper.ledger import submissions, tables
from gatekeeper.ledger.records import Answer, LedgerRecord, RecordKind, name_key
from gatekeeper.ledger.store import LARGEST_ID, LedgerReader
from gatekeeper.ledger.views import abridge_verdict
from gatekeeper.server.pages.progress import Standing, find_standing
from gatekeeper.server.refusals import Refusal

PAGE = 50
_MOST_NAMES = 5000
"""How many models one search of the audit trail may match. Each is a parameter of its query."""
_RECORDS = tables.records.c


class Search(BaseModel):
    """What an address asks of a list. Each list uses the fields that suit it."""

    q: Annotated[str, Field(max_length=200)] = ""
    """Part of a model's name."""
    kind: RecordKind | Literal[""] = ""
    champion: Literal["", "yes", "no"] = ""
    policy: Annotated[str, Field(max_length=200)] = ""
    sort: Literal["newest", "oldest", "name"] = "newest"
    before: Annotated[int, Field(ge=0, le=LARGEST_ID)] | None = None
    """The last record of the page before. Unlike a page number, it survives new records."""

    @property
    def is_narrowed(self) -> bool:
        return any((self.q, self.kind, self.champion, self.policy))

    def link(self, path: str, before: int | None = None) -> str:
        """Return the address of this search's first page, or of the one after `before`."""
        asked = self.model_dump(exclude_defaults=True, include=set(Search.model_fields))
        query = urlencode(
            {key: value for key, value in (asked | {"before": before}).items() if value}
        )
        return f"{path}{'&' if '?' in path else '?'}{query}" if query else path


@dataclass(frozen=True)
class Listing:
    records: list[LedgerRecord]
    older: int | None
    """The `before` of the next page, if there is one."""


def models(reader: LedgerReader, search: Search) -> Listing:
    """Return the latest record of each model."""
    latest = select(func.max(_RECORDS.id), _RECORDS.name_key).group_by(_RECORDS.name_key)
    if search.champion:
        promoted = _RECORDS.name_key.in_(
            select(_RECORDS.name_key).where(_RECORDS.kind == "promotion")
        )
        latest = latest.where(promoted if search.champion == "yes" else ~promoted)
    return _read_page(reader, _sort(reader, reader.connection.execute(latest), search))


def waiting(reader: LedgerReader, search: Search) -> Listing:
    """Return the passes that await a decision."""
    index = tables.submissions.c
    passes = submissions.select_open_passes(None).add_columns(index.name_key)
    if search.policy:
        passes = passes.where(index.policy_key == name_key(search.policy))
    numbers = _sort(reader, reader.connection.execute(passes), search)
    return _read_page(reader, numbers, submissions.Queue(reader).keeps)


def history(reader: LedgerReader, name: str, search: Search) -> Listing:
    """Return the records of one model."""
    return _list_records(reader, search, _RECORDS.name_key.in_(reader.find_name_keys(name)))


def trail(reader: LedgerReader, search: Search) -> Listing:
    """Return the records of every model, and those of none."""
    if not search.q:
        return _list_records(reader, search)
    if len(keys := reader.list_names(search.q)) > _MOST_NAMES:
        raise Refusal(422, f"Over {_MOST_NAMES:,} models match. Search for more of the name.")
    return _list_records(reader, search, _RECORDS.name_key.in_(keys))


def _list_records(reader: LedgerReader, search: Search, *where: ColumnElement[bool]) -> Listing:
    number, rising = _RECORDS.id, search.sort == "oldest"
    query = select(number).where(*where).order_by(number if rising else number.desc())
    if search.kind:
        query = query.where(_RECORDS.kind == search.kind)
    if search.before is not None:
        query = query.where(number > search.before if rising else number < search.before)
    return _read_page(reader, reader.connection.scalars(query.limit(PAGE + 1)).all())


def _sort(reader: LedgerReader, entries: Iterable[Any], search: Search) -> list[int]:
    """Return the ids of the `entries` that match, in order, from the search's page onwards.

    An entry is a record's id and the key of its model's name.
    """
    names = reader.list_names(search.q)

    def place(number: int, name: str) -> tuple[str, int]:
        rank = number if search.sort == "oldest" else -number
        return fold_name(name) if search.sort == "name" else "", rank

    places = sorted(place(number, names[key]) for number, key in entries if key in names)
    if search.before is not None:
        last = reader.get(search.before)
        start = place(search.before, (last and last["name"]) or "")
        places = [each for each in places if each > start]
    return [abs(rank) for _, rank in places]


def _read_page(
    reader: LedgerReader, numbers: Iterable[int], keeps: Callable[[LedgerRecord], bool] = bool
) -> Listing:
    found = list(islice(filter(keeps, map(reader.linked, numbers)), PAGE + 1))
    return Listing(found[:PAGE], found[PAGE - 1].id if len(found) > PAGE else None)


def make_row(record: LedgerRecord) -> Answer:
    """Return what a line of a table shows. A verdict's messages are not among it."""
    row: dict[str, Any] = {"version": None, **record.body}
    standing: Standing | None = None
    if row.pop("verdict", None) and record["kind"] == "verdict":
        row |= abridge_verdict(record["verdict"])
        standing = find_standing(record)
    return row | {"standing": standing}


def count_test_sets(rows: Iterable[Mapping[str, Any]]) -> int:
    """Count the sets of data behind the rows' figures. One with no fingerprint counts alone."""
    return len({row["standing"].test_set or row["id"] for row in rows if row["standing"]})
