"""What the pages' forms do. The service decides who may, as it does for the interface."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from gatekeeper.governance.workflow import TRANSITIONS
from gatekeeper.server.answers import permit
from gatekeeper.server.auth import admit
from gatekeeper.server.limits import REASON_CHARACTERS
from gatekeeper.server.pages.drawing import PageRoute, model_link, our_page, redirect, sign_in_page
from gatekeeper.server.pages.visitors import AnonymousForm, ProvedForm, Visiting, remember
from gatekeeper.server.refusals import Refusal
from gatekeeper.server.service import Served

router = APIRouter(route_class=PageRoute)


@router.get("/sign-in")
def signed_in(_: Visiting) -> Response:
    """Anyone else gets the form, as on every page."""
    return redirect("/")


@router.post("/sign-in")
def sign_in(request: Request, form: AnonymousForm) -> Response:
    token, then = form.get("token", "").strip(), our_page(form.get("next", "/"))
    if not token:
        return sign_in_page(request, then, "Enter a token.")
    try:
        admit(request, token, "reader")
    except Refusal as refusal:
        return sign_in_page(request, then, str(refusal))
    response = redirect(then)
    remember(request, response, token)
    return response


@router.post("/sign-out")
def sign_out(request: Request, _: ProvedForm) -> Response:
    response = redirect("/")
    remember(request, response, None)
    return response


@router.post("/records/{id}/promote")
def promote(
    visitor: Visiting, form: ProvedForm, service: Served, number: Annotated[int, Path(alias="id")]
) -> Response:
    """To the promotion, or else to the new verdict, which says why there was none."""
    receipt = service.approve(visitor.holder, number, form.get("key")).ledger
    assert receipt is not None
    return redirect(f"/records/{receipt.promotion or receipt.id}")


@router.post("/rollback")
def roll_back(visitor: Visiting, form: ProvedForm, service: Served) -> Response:
    permit(visitor.holder, TRANSITIONS["roll_back"].role)
    to, reason = form.get("to", ""), form.get("reason", "").strip()
    if not 0 < len(reason) <= REASON_CHARACTERS:
        raise Refusal(422, f"A rollback needs a reason, of up to {REASON_CHARACTERS:,} characters.")
    with service.ledger.reading() as reader:
        target = reader.get(int(to)) if to.isdecimal() and len(to) < 20 else None
    if target is None or target["kind"] != "promotion":
        raise Refusal(422, "Choose the earlier promotion to go back to.")
    service.roll_back(visitor.holder, target["name"], reason, target.id, form.get("key"))
    return redirect(model_link(target.body))
