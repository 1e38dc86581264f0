"""The pages that show the ledger."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from gatekeeper.common.errors import quote
from gatekeeper.governance.disclosure import disclose_record
from gatekeeper.governance.rollback import list_targets
from gatekeeper.ledger import submissions, views
from gatekeeper.ledger.records import Answer, LedgerRecord
from gatekeeper.ledger.store import LARGEST_ID, Champion, LedgerReader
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
        rows = [make_row(each) | _list_reigns(visitor, reader, each["name"]) for each in shown]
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
        reigns, found = _list_reigns(visitor, reader, name), listings.history(reader, name, before)
        verdicts = reader.history(name, _CHARTED_VERDICTS, kind="verdict")
        latest, verdicts, shown = (
            _disclose(visitor, reader, each) for each in (latest, verdicts, found.records)
        )
        for reign in reigns["reigns"] if visitor.holder.may("approver") else ():
            targets = list_targets(reader, reader.linked(reign["champion"].id), listings.PAGE)
            reign["earlier"] = _disclose(visitor, reader, targets)
    newest: Answer = max(reigns["reigns"], key=lambda reign: reign["since"].id, default={})
    return page(
        request,
        "model.html",
        model=make_row(latest[0]) | reigns,
        charts=charts(verdicts, newest.get("evidence")),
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
        queue = submissions.Queue(reader)
        rows = [
            make_row(shown)
            | describe_choice(visitor, reader, queue, each)
            | {"against": shown["verdict"]["baseline"]}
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
        row = make_row(disclose_record(visitor.holder, reader, record))
        row |= {"waits": submissions.is_waiting(reader, record), "hold": None}
        if record["kind"] == "verdict" and "files" in record.body:
            row |= describe_choice(visitor, reader, submissions.Queue(reader), record)
    row["hash"] = shown["hash"]
    if "verdict" not in shown:
        return page(request, "record.html", row=row)
    software = shown.get("software") or {"software": "not recorded with this verdict"}
    contents = html.contents(load_verdict(shown["verdict"]), software)
    return page(request, "report.html", row=row, **contents)


def _disclose(
    visitor: Visitor, reader: LedgerReader, records: list[LedgerRecord]
) -> list[LedgerRecord]:
    """Return the records as the visitor may see them. No template is given any other."""
    return list(map(partial(disclose_record, visitor.holder, reader), records))


def _list_reigns(visitor: Visitor, reader: LedgerReader, name: str) -> Answer:
    champions = reader.champions(name).values()
    return {"reigns": [_describe_reign(visitor, reader, each) for each in champions]}


def _describe_reign(visitor: Visitor, reader: LedgerReader, champion: Champion) -> Answer:
    linked = map(reader.linked, (champion.since, champion.promotion["evidence"]))
    promotion, since, evidence = _disclose(visitor, reader, [champion.promotion, *linked])
    return {
        "champion": promotion,
        "since": since,
        "evidence": evidence,
        "standing": find_standing(evidence),
        "earlier": None,
    }


def describe_choice(
    visitor: Visitor, reader: LedgerReader, queue: submissions.Queue, record: LedgerRecord
) -> Answer:
    """Return what the form that promotes or rejects a submission shows and names."""
    holder = visitor.holder
    own = holder.may("approver") and submissions.is_own(reader, record, holder.describe())
    place = views.describe_place(reader, queue.find_place(record), partial(disclose_record, holder))
    present = reader.get(place["expects"])
    return place | {"own": own, "present": present and disclose_record(holder, reader, present)}
