"""The pages that show the ledger."""

import shlex
from functools import partial
from typing import Annotated, get_args

from fastapi import APIRouter, Path, Query, Request, Response

from gatekeeper.common.errors import quote
from gatekeeper.governance.disclosure import disclose_record
from gatekeeper.governance.rollback import list_targets
from gatekeeper.ledger import submissions, views
from gatekeeper.ledger.records import Answer, LedgerRecord, RecordKind
from gatekeeper.ledger.store import LARGEST_ID, Champion, LedgerReader
from gatekeeper.report import html
from gatekeeper.report.ledger import load_verdict
from gatekeeper.server.pages import listings
from gatekeeper.server.pages.drawing import page
from gatekeeper.server.pages.errors import PageRoute
from gatekeeper.server.pages.listings import Listing, Search, count_test_sets, make_row
from gatekeeper.server.pages.outcomes import Outcome, Outcomes
from gatekeeper.server.pages.progress import charts, find_standing
from gatekeeper.server.pages.visitors import Visiting, Visitor
from gatekeeper.server.refusals import Refusal
from gatekeeper.server.service import Served

router = APIRouter(route_class=PageRoute)

_CHARTED_VERDICTS = 100
_MOST_COMMANDS = 5


class _ModelSearch(Search):
    """A search of one model's history. The model is given by its name, or by a record of it."""

    name: str = ""
    record: int | None = None


_Searching = Annotated[Search, Query()]


@router.get("/")
def models(request: Request, visitor: Visiting, service: Served, search: _Searching) -> Response:
    with service.ledger.reading() as reader:
        found = listings.models(reader, search)
        shown = _disclose(visitor, reader, found.records)
        rows = [make_row(each) | _list_reigns(visitor, reader, each["name"]) for each in shown]
    url, policies = (
        (service.url or str(request.base_url)).rstrip("/"),
        sorted(service.pool.policies),
    )
    command = ["gatekeeper", "check", "candidate.json", "--server", url, "--baseline", "trivial"]
    commands = [shlex.join([*command, "--policy", each]) for each in policies[:_MOST_COMMANDS]]
    return page(request, "models.html", commands=commands, **_describe_list(rows, found, search))


@router.get("/model")
def model(
    request: Request,
    visitor: Visiting,
    service: Served,
    search: Annotated[_ModelSearch, Query()],
) -> Response:
    name = search.name
    with service.ledger.reading() as reader:
        if search.record is not None and (named := reader.get(search.record)):
            name = named["name"] or ""
        if not (latest := reader.history(name, 1)):
            raise Refusal(404, f"The ledger has nothing on a model called {quote(name)}.")
        reigns, found = _list_reigns(visitor, reader, name), listings.history(reader, name, search)
        verdicts = reader.history(name, _CHARTED_VERDICTS, kind="verdict")
        latest, verdicts, shown = (
            _disclose(visitor, reader, each) for each in (latest, verdicts, found.records)
        )
        for reign in reigns["reigns"] if visitor.holder.may("approver") else ():
            targets = list_targets(reader, reader.linked(reign["champion"].id), listings.PAGE)
            reign["earlier"] = _disclose(visitor, reader, targets)
        outcomes = Outcomes(reader, name, min((e.id for e in found.records), default=LARGEST_ID))
        rows = [
            make_row(each) | {"outcomes": _disclose_outcomes(visitor, reader, last)}
            for each, stored in zip(shown, found.records, strict=True)
            for last in [outcomes.follow(stored)[-1:] if outcomes.is_whole else []]
        ]
    newest: Answer = max(reigns["reigns"], key=lambda reign: reign["since"].id, default={})
    return page(
        request,
        "model.html",
        model=make_row(latest[0]) | reigns,
        charts=charts(verdicts, newest.get("evidence")),
        **_describe_list(rows, found, search),
    )


@router.get("/waiting")
def waiting(request: Request, visitor: Visiting, service: Served, search: _Searching) -> Response:
    with service.ledger.reading() as reader:
        found = listings.waiting(reader, search)
        queue = submissions.Queue(reader)
        rows = [
            make_row(shown)
            | describe_choice(visitor, reader, queue, each)
            | {"against": shown["verdict"]["baseline"]}
            for each in found.records
            for shown in _disclose(visitor, reader, [each])
        ]
    return page(
        request,
        "waiting.html",
        policies=sorted(service.pool.policies),
        test_sets=count_test_sets(rows),
        **_describe_list(rows, found, search),
    )


@router.get("/records")
def trail(request: Request, visitor: Visiting, service: Served, search: _Searching) -> Response:
    with service.ledger.reading() as reader:
        found = listings.trail(reader, search)
        rows = [make_row(each) for each in _disclose(visitor, reader, found.records)]
    return page(request, "trail.html", **_describe_list(rows, found, search))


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
        row |= _describe_outcomes(visitor, reader, record)
    row["hash"] = shown["hash"]
    if "verdict" not in shown:
        return page(request, "record.html", row=row)
    software = shown.get("software") or {"software": "not recorded with this verdict"}
    contents = html.contents(load_verdict(shown["verdict"]), software)
    return page(request, "report.html", row=row, **contents)


def _describe_list(rows: list[Answer], found: Listing, search: Search) -> Answer:
    """Return what every list's template needs: its rows, its search and its next page."""
    return {"rows": rows, "older": found.older, "search": search, "kinds": get_args(RecordKind)}


def _describe_outcomes(visitor: Visitor, reader: LedgerReader, record: LedgerRecord) -> Answer:
    """Return what became of a record, and whether its model is a champion now."""
    if not record["name"]:
        return {"outcomes": [], "is_whole": True, "reigns": False}
    later = Outcomes(reader, record["name"], record.id)
    found = sorted([*later.follow(record), *later.list_refusals(record)], key=lambda o: o[1].id)
    own = {record.id, *(each.id for word, each in found if word == "promoted")}
    champions = reader.champions(record["name"]).values()
    return {
        "outcomes": _disclose_outcomes(visitor, reader, found),
        "is_whole": later.is_whole,
        "reigns": any(each.promotion.id in own for each in champions),
    }


def _disclose_outcomes(
    visitor: Visitor, reader: LedgerReader, found: list[Outcome]
) -> list[Answer]:
    shown = partial(disclose_record, visitor.holder, reader)
    return [make_row(shown(record)) | {"word": word} for word, record in found]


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
