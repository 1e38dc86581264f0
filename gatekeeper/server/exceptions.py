"""Turns whatever a route raised into a refusal, for the API and the pages alike."""

import logging

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from gatekeeper.ledger.database import Unavailable
from gatekeeper.server.logs import log
from gatekeeper.server.refusals import Refusal, ledger_down


def make_refusal(error: Exception) -> Refusal:
    """Return what a client may be told of an error."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        said = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors())
        return Refusal(422, *said)
    if isinstance(error, ClientDisconnect):
        return Refusal(400, "The upload was cut short.")
    event = "ledger unavailable" if isinstance(error, Unavailable) else "ledger unusable"
    log(event, logging.ERROR, cause=str(error))
    return ledger_down()
