"""What the pages' forms do. The service decides who may, as it does for the interface."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from gatekeeper.governance.disclosure import disclose_record
from gatekeeper.governance.workflow import TRANSITIONS, Decision
from gatekeeper.ledger import sessions
from gatekeeper.ledger.holds import Holds, read_marks
from gatekeeper.ledger.submissions import Queue
from gatekeeper.report.ledger import describe_hold
from gatekeeper.server.answers import permit
from gatekeeper.server.auth import admit
from gatekeeper.server.pages.drawing import model_link, our_page, page, redirect
from gatekeeper.server.pages.errors import PageRoute, sign_in_page
from gatekeeper.server.pages.listings import make_row
from gatekeeper.server.pages.reading import describe_choice
from gatekeeper.server.pages.visitors import (
    COOKIE,
    AnonymousForm,
    Fields,
    ProvedForm,
    Visiting,
    remember,
)
from gatekeeper.server.refusals import Refusal
from gatekeeper.server.service import Served
from gatekeeper.server.sign_on import is_signed_token

router = APIRouter(route_class=PageRoute)


@router.get("/sign-in")
def signed_in(request: Request, _: Visiting) -> Response:
    """Anyone else gets the form, as on every page."""
    return redirect(request, "/")


@router.post("/sign-in")
def sign_in(request: Request, form: AnonymousForm, service: Served) -> Response:
    token, then = form.get("token", "").strip(), our_page(form.get("next", "/"))
    if not token:
        return sign_in_page(request, then, "Enter a token.")
    if is_signed_token(token):
        return sign_in_page(request, then, "This form takes only this server's own tokens.")
    try:
        admit(request, token, "reader")
    except Refusal as refusal:
        return sign_in_page(request, then, str(refusal))
    response = redirect(request, then)
    remember(request, response, sessions.start(service.ledger, token))
    return response


@router.post("/sign-out")
def sign_out(request: Request, _: ProvedForm, service: Served) -> Response:
    sessions.end(service.ledger, request.cookies.get(COOKIE, ""))
    response = redirect(request, "/")
    remember(request, response, None)
    return response


@router.post("/records/{id}/promote")
def promote(
    request: Request,
    visitor: Visiting,
    form: ProvedForm,
    service: Served,
    number: Annotated[int, Path(alias="id")],
) -> Response:
    """Promote, and go to the promotion or to the verdict that says why there was none.

    A model that was rolled back or rejected gets a page that says so, and offers an override.
    """
    permit(visitor.holder, TRANSITIONS["promote"].role)
    try:
        verdict = service.approve(visitor.holder, number, form.get("key"), _read_decision(form))
    except Refusal as refusal:
        if refusal.faults[0].code not in ("rolled_back", "rejected"):
            raise
        with service.ledger.reading() as reader:
            record = reader.linked(number)
            row = make_row(disclose_record(visitor.holder, reader, record))
            row |= describe_choice(visitor, reader, Queue(reader), record)
        return page(request, "held.html", refusal.status, row=row)
    receipt = verdict.ledger
    assert receipt is not None
    return redirect(request, f"/records/{receipt.promotion or receipt.id}")


@router.post("/records/{id}/reject")
def reject(
    request: Request,
    visitor: Visiting,
    form: ProvedForm,
    service: Served,
    number: Annotated[int, Path(alias="id")],
) -> Response:
    permit(visitor.holder, TRANSITIONS["reject"].role)
    record = service.reject(visitor.holder, number, _read_decision(form), form.get("key"))
    return redirect(request, f"/records/{record['id']}")


@router.post("/rollback")
def roll_back(request: Request, visitor: Visiting, form: ProvedForm, service: Served) -> Response:
    permit(visitor.holder, TRANSITIONS["roll_back"].role)
    decision, to = _read_decision(form), _read_number(form, "to")
    with service.ledger.reading() as reader:
        target = reader.get(to or 0)
        if target is None or target["kind"] != "promotion":
            raise Refusal(422, "Choose the earlier promotion to go back to.")
        if hold := Holds(reader, target["name"]).find(read_marks(reader, target), target.stage):
            raise Refusal(409, f"{describe_hold(hold.body)} The form does not restore it.")
    service.roll_back(visitor.holder, target["name"], decision, target.id, None, form.get("key"))
    return redirect(request, model_link(target.body))


def _read_decision(form: Fields) -> Decision:
    """Return what a form says. It must name the champion that its page showed."""
    if (expects := _read_number(form, "expects")) is None:
        raise Refusal(422, "The form names no champion. Open the page again, and retry.")
    return Decision(expects, form.get("reason", "").strip() or None, _read_number(form, "override"))


def _read_number(form: Fields, key: str) -> int | None:
    text = form.get(key, "")
    return int(text) if text.isdecimal() and len(text) < 20 else None
