"""Checks a document against its model, and collects every fault before giving up."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from gatekeeper.common.errors import Fault, GatekeeperError, quote, suggest_name
from gatekeeper.documents.parse import Document, Key, read_document

M = TypeVar("M", bound=BaseModel)

_SHAPES = {
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
    "list_type": "a list, with '- ' before each item",
    "tuple_type": "a list, with '- ' before each item",
}


def open_document(source: object, noun: str) -> Document:
    """Read the document at a path, or wrap a dict as one. `noun` names it in messages."""
    if isinstance(source, Mapping):
        return Document(f"the {noun}", dict(source), Path(), {})
    if not isinstance(source, str | os.PathLike):
        raise GatekeeperError(f"The {noun} must be a path or a dict, not {type(source).__name__}.")
    document = read_document(Path(source))
    if not isinstance(document.content, dict):
        found = "is empty" if document.content is None else "holds something else"
        cause = f"a {noun} is a mapping of keys to values, but this file {found}."
        raise GatekeeperError(document.fault((), cause))
    return document


def validate(
    model: type[M], content: object, document: Document, at: Key, faults: list[Fault]
) -> M | None:
    """Validate `content` as a `model`, and append every fault to `faults`.

    Returns the model without its faulty keys, so that the rest can be checked further. Returns None
    if a required key is at fault.
    """
    if isinstance(content, Mapping):
        # A key left empty is more often a lost value than a wish for the default.
        for key in (key for key, value in content.items() if value is None):
            if key in model.model_fields:
                faults.append(no_value(document, (*at, key)))
        empty = {key for key in model.model_fields if content.get(key, "") is None}
        content = {key: value for key, value in content.items() if key not in empty}
    context = {"folder": document.folder}
    try:
        return model.model_validate(content, context=context)
    except ValidationError as error:
        found = error.errors()
    misspelt = any(each["type"] == "extra_forbidden" for each in found)
    for each in found:
        if not (misspelt and each["type"] == "missing"):
            faults.append(document.fault((*at, *each["loc"]), explain(each, model, at)))
    if not isinstance(content, Mapping):
        return None
    faulty = {each["loc"][0] for each in found if each["loc"]}
    try:
        sound = {key: value for key, value in content.items() if key not in faulty}
        return model.model_validate(sound, context=context)
    except ValidationError:
        return None


def no_value(document: Document, key: Key) -> Fault:
    cause = f"{quote(key[-1])} has no value. Give it one, or remove it."
    return document.fault(key, cause)


def explain(error: ErrorDetails, model: type[BaseModel] | None, at: Key) -> str:
    """Put one of pydantic's validation errors into the user's terms."""
    kind, given = error["type"], error["input"]
    names = [part for part in (*at, *error["loc"]) if isinstance(part, str)]
    key = quote(names[-1]) if names else "this"
    if at and isinstance(at[-1], int) and not error["loc"]:
        key = f"each item of {key}"
    if kind == "extra_forbidden":
        if given is None and names[-1].rstrip("%").isdigit():
            return f"a comma splits a number here (,{names[-1]}). Write decimals with a point."
        if given is None and ":" in names[-1]:
            return f"unknown key {key}. Put a space after the colon."
        valid = _keys(model, error["loc"][:-1])
        return f"unknown key {key}. {suggest_name(names[-1], valid, 'The keys here are')}"
    if kind == "missing":
        return f"{key} is required."
    if kind == "literal_error":
        choices = [
            part.strip("' ") for part in error["ctx"]["expected"].replace(" or ", ",").split(",")
        ]
        return f"{key} cannot be {quote(given)}. {suggest_name(given, choices)}"
    if kind in _SHAPES:
        return f"{key} must be {_SHAPES[kind]}."
    if kind == "value_error":
        return f"{key} {error['ctx']['error']}"
    return f"{key} {error['msg'].replace('Input should', 'must', 1)}, not {quote(given)}."


def _keys(model: type[BaseModel] | None, path: Key) -> list[str]:
    for part in path:
        if model and part in model.model_fields:
            model = next(_models(model.model_fields[str(part)].annotation), None)
    return list(model.model_fields) if model else []


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)


def raise_faults(faults: list[Fault]) -> None:
    if faults:
        raise GatekeeperError(*sorted(dict.fromkeys(faults), key=lambda f: (f.file, f.line or 0)))
