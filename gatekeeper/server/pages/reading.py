"""The pages that show the ledger."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from gatekeeper.common.errors import quote
from gatekeeper.governance.disclosure import disclose_record
from gatekeeper.ledger import submissions
from gatekeeper.ledger.records import Answer, LedgerRecord
from gatekeeper.ledger.store import LARGEST_ID, LedgerReader
from gatekeeper.report import html
from gatekeeper.report.ledger import load_verdict
from gatekeeper.server.pages import listings
from gatekeeper.server.pages.drawing import PageRoute, page
from gatekeeper.server.pages.listings import make_row
from gatekeeper.server.pages.progress import charts, find_standing
from gatekeeper.server.pages.visitors import Visiting, Visitor
from gatekeeper.server.refusals import Refusal
from gatekeeper.server.service import Served

router = APIRouter(route_class=PageRoute)

_Before = Annotated[int, Query(ge=0, le=LARGEST_ID)]
_CHARTED_VERDICTS = 100


@router.get("/")
def models(
    request: Request, visitor: Visiting, service: Served, before: _Before = LARGEST_ID
) -> Response:
    with service.ledger.reading() as reader:
        found = listings.models(reader, before)
        shown = _disclose(visitor, reader, found.records)
        rows = [make_row(each) | _reign(visitor, reader, each["name"]) for each in shown]
    return page(request, "models.html", rows=rows, older=found.older, first=before == LARGEST_ID)


@router.get("/model")
def model(
    request: Request,
    visitor: Visiting,
    service: Served,
    name: str = "",
    record: int | None = None,
    before: _Before = LARGEST_ID,
) -> Response:
    with service.ledger.reading() as reader:
        if record is not None and (named := reader.get(record)):
            name = named["name"] or ""
        if not (latest := reader.history(name, 1)):
            raise Refusal(404, f"The ledger has nothing on a model called {quote(name)}.")
        reign, found = _reign(visitor, reader, name), listings.history(reader, name, before)
        champion = reign["champion"]
        verdicts = reader.history(name, _CHARTED_VERDICTS, kind="verdict")
        latest, verdicts, shown = (
            _disclose(visitor, reader, each) for each in (latest, verdicts, found.records)
        )
        earlier = []
        if champion and visitor.holder.may("approver"):
            promotions = reader.history(name, listings.PAGE, kind="promotion")
            earlier = [each for each in promotions if each.id != champion.id]
            earlier = _disclose(visitor, reader, earlier)
            earlier.sort(key=lambda each: each.id != champion["replaces"])
    return page(
        request,
        "model.html",
        model=make_row(latest[0]) | reign,
        charts=charts(verdicts, reign["evidence"]),
        earlier=earlier,
        rows=[make_row(each) for each in shown],
        older=found.older,
        first=before == LARGEST_ID,
    )


@router.get("/waiting")
def waiting(
    request: Request, visitor: Visiting, service: Served, before: _Before = LARGEST_ID
) -> Response:
    with service.ledger.reading() as reader:
        found = listings.waiting(reader, before)
        rows = [
            make_row(shown)
            | {"own": _is_own(reader, each, visitor), "against": shown["verdict"]["baseline"]}
            for each in found.records
            for shown in _disclose(visitor, reader, [each])
        ]
    return page(request, "waiting.html", rows=rows, older=found.older, first=before == LARGEST_ID)


@router.get("/records")
def trail(
    request: Request, visitor: Visiting, service: Served, before: _Before = LARGEST_ID
) -> Response:
    with service.ledger.reading() as reader:
        found = listings.trail(reader, before)
        rows = [make_row(each) for each in _disclose(visitor, reader, found.records)]
    return page(request, "trail.html", rows=rows, older=found.older, first=before == LARGEST_ID)


@router.get("/records/{id}")
def one_record(
    request: Request, visitor: Visiting, service: Served, number: Annotated[int, Path(alias="id")]
) -> Response:
    shown = service.record(visitor.holder, number)
    with service.ledger.reading() as reader:
        record = reader.linked(number)
        waits = submissions.is_waiting(reader, record)
        row = make_row(disclose_record(visitor.holder, reader, record))
        row |= {"own": waits and _is_own(reader, record, visitor), "waits": waits}
    row["hash"] = shown["hash"]
    if "verdict" not in shown:
        return page(request, "record.html", row=row)
    return page(request, "report.html", row=row, **html.contents(load_verdict(shown["verdict"])))


def _disclose(
    visitor: Visitor, reader: LedgerReader, records: list[LedgerRecord]
) -> list[LedgerRecord]:
    """Return the records as the visitor may see them. No template is given any other."""
    return list(map(partial(disclose_record, visitor.holder, reader), records))


def _reign(visitor: Visitor, reader: LedgerReader, name: str) -> Answer:
    champion = reader.champion(name)
    if champion is None:
        return dict.fromkeys(("champion", "since", "evidence", "promoted"))
    linked = map(reader.linked, (champion.since, champion.promotion["evidence"]))
    promotion, since, evidence = _disclose(visitor, reader, [champion.promotion, *linked])
    return {
        "champion": promotion,
        "since": since,
        "evidence": evidence,
        "promoted": find_standing(evidence),
    }


def _is_own(reader: LedgerReader, record: LedgerRecord, visitor: Visitor) -> bool:
    holder = visitor.holder
    return holder.may("approver") and submissions.is_own(reader, record, holder.name)
