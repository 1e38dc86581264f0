"""A model store, tried on an address that names nothing, and on one that its author supplies."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from gatekeeper.api import Store, Unfit
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.files import file_digest, files_under
from gatekeeper.documents.fields import find_scheme
from gatekeeper.models.manifest import Model, fetch_model
from gatekeeper.testing.subject import Subject


def faults(subject: Subject[Store]) -> Iterator[str]:
    empty = f"{subject.item.name}:/"
    if find_scheme(empty) != subject.item.name:
        yield "its name must be a URI scheme: two or more lower-case letters or digits."
        return
    if subject.item.options:
        yield "it has options, which an address cannot give."
        return
    with tempfile.TemporaryDirectory() as folder:
        try:
            subject.call({"uri": empty, "folder": Path(folder)})
            yield f"it fetches {empty}, which names no model, so the wrong one could be judged."
        except GatekeeperError as error:
            if not isinstance(error.__cause__, Unfit):
                yield f"it must refuse {empty} by raising `Unfit`. {error}"
    if subject.model is not None:
        first = fetch_model(str(subject.model.path), "candidate", subject.provided)
        assert first.origin is not None
        again = fetch_model(first.origin.uri, "candidate", subject.provided)
        if _contents(first) != _contents(again):
            yield f"{first.origin.uri}, the `uri` that it gave, fetches another model."


def _contents(model: Model) -> object:
    try:
        return model.identity, [file_digest(path) for path in files_under(model.paths)]
    except OSError as error:
        raise GatekeeperError(f"its manifest names {error.filename}, which is missing.") from error
