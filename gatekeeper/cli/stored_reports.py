"""Reports in an object store. As on disk, none is left stale, and no input is overwritten."""

import mimetypes
import tempfile
from collections.abc import Callable
from pathlib import Path

from gatekeeper.common import limits
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.objects import Bucket
from gatekeeper.documents.fields import parse_address


def open_bucket(address: str) -> Bucket:
    """Return the bucket of a report's address. Raises `GatekeeperError` for a faulty address."""
    try:
        return Bucket(parse_address(address))
    except ValueError as error:
        raise GatekeeperError(f"A report's address {error}", code="invalid_source") from None


def inspect_object(address: str, inspect: Callable[[Path], str | None]) -> str | None:
    """Return what `inspect` says of a copy of the object's start, or None if there is none."""
    bucket = open_bucket(address)
    if (found := bucket.find(bucket.key)) is None:
        return None
    with tempfile.TemporaryDirectory(prefix="gatekeeper-") as folder:
        copy = Path(folder, "report.json")
        with copy.open("wb") as file:
            for chunk in bucket.read(found):
                if file.write(chunk) and file.tell() > limits.DOCUMENT_BYTES:
                    break
        return inspect(copy)


def replace_object(address: str, text: Callable[[], str | None]) -> None:
    """Remove the object, and write the new text if there is any."""
    bucket = open_bucket(address)
    # Only if it is there, since a job may have the right to write and none to delete.
    if bucket.find(bucket.key):
        bucket.delete(bucket.key)
    if (content := text()) is not None:
        kind = mimetypes.guess_type(bucket.key)[0] or "text/plain"
        bucket.write(bucket.key, f"{content}\n".encode(), f"{kind}; charset=utf-8")
