"""The HTTP interface, and what its routes share."""

import json
from typing import Annotated, Any, TypeVar

from fastapi import Header, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

from gatekeeper.results.verdict import Error

Body = TypeVar("Body", bound=BaseModel)
Key = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=200,
        description="A retry with the same key gets the first answer, and is not counted again.",
    ),
]
_MEANINGS = {
    400: "The body cannot be parsed.",
    401: "No token, or an unknown or revoked one.",
    403: "The token's role may not do this, or the submission is the approver's own.",
    404: "No such policy, model or record.",
    408: "The upload stalled.",
    409: "The ledger's state forbids it, or the Idempotency-Key was used for another request.",
    413: "Past the limit on upload size, decompressed size or memory.",
    422: "Bad input. Nothing was recorded.",
    429: "Past the limit on work in flight. See Retry-After.",
    503: "The ledger is out of reach. See Retry-After.",
}


class Errors(BaseModel):
    errors: list[Error]


class Document(Response):
    """JSON in ASCII, since a record may hold text that UTF-8 cannot encode."""

    media_type = "application/json"

    def render(self, content: object) -> bytes:
        return json.dumps(content, allow_nan=False).encode()


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Describe, for the OpenAPI document, these refusals and those that any route may give."""
    listed = sorted({401, 503, *statuses})
    return {status: {"model": Errors, "description": _MEANINGS[status]} for status in listed}


def describe_body(model: type[BaseModel]) -> dict[str, Any]:
    """Describe, for the OpenAPI document, a JSON body that `read_body` reads."""
    schema = model.model_json_schema()
    content = {"application/json": {"schema": schema}}
    return {"requestBody": {"required": "required" in schema, "content": content}}


async def read_body(request: Request, model: type[Body]) -> Body:
    """Read a JSON body, in which nothing is said if it is empty.

    FastAPI would read a declared body before it checks the token.
    """
    try:
        return model.model_validate_json(await request.body() or b"{}")
    except ValidationError as error:
        faults = [each | {"loc": ("body", *each["loc"])} for each in error.errors()]
        raise RequestValidationError(faults) from error
