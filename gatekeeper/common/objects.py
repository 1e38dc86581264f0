"""Lists, reads and writes the objects of S3, Google Cloud Storage and Azure Blob Storage."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from gatekeeper.common.credentials import INSTANCE_CREDENTIALS, find_storage_options
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.extras import import_extra
from gatekeeper.common.passwords import hide_secrets

_RETRIES = {"max_retries": 3, "retry_timeout": timedelta(seconds=60)}
# A large download takes as long as it needs, as long as bytes keep coming.
_TIMEOUTS = {"connect_timeout": "10s", "read_timeout": "30s", "timeout": "24h"}
_CHUNK_BYTES = 8 * 2**20
_DENIED = re.compile(r"\b40[13] (Forbidden|Unauthorized)")


@dataclass(frozen=True)
class StoredObject:
    """One object as a listing shows it. A new `etag` means that it was written again."""

    key: str
    size: int
    etag: str | None
    version: str | None = None


class Bucket:
    """The bucket or container of an address. Every method raises `GatekeeperError`."""

    def __init__(self, address: str) -> None:
        scheme, _, name, *steps = address.split("/", 3)
        self.address, self.root = address, f"{scheme}//{name}"
        self.key = "".join(steps)
        """The rest of the address, after the bucket."""
        library = import_extra("obstore.store", "cloud", f"An address in {scheme}//")
        self.options = find_storage_options(address)
        config = dict(self.options)
        client = _TIMEOUTS | {"allow_http": config.pop("allow_http", "false")}
        kind = {"s3": library.S3Store, "gs": library.GCSStore}.get(scheme[:2], library.AzureStore)
        with self._calling():
            self._store: Any = kind(
                name.partition("@")[0], config=config, client_options=client, retry_config=_RETRIES
            )

    def find(self, key: str) -> StoredObject | None:
        """Return the object with this key, or None if there is none."""
        with self._calling(), suppress(FileNotFoundError):
            return _describe(self._store.head(key))
        return None

    def list_under(self, prefix: str) -> Iterator[StoredObject]:
        """Yield the objects in a folder and its subfolders."""
        with self._calling():
            for page in self._store.list(prefix or None, chunk_size=1000):
                yield from map(_describe, page)

    def list_table(self) -> list[StoredObject]:
        """Return the object at the address, or else all those in the folder of that name."""
        found = self.find(self.key) if self.key else None
        # Some tools leave an empty object where a folder is.
        if found and found.size:
            return [found]
        inside = [each for each in self.list_under(self.key) if each.key != self.key]
        return sorted(inside, key=lambda each: each.key) or list(filter(None, [found]))

    def read(self, stored: StoredObject) -> Iterator[bytes]:
        """Yield an object's bytes, which must still be those that were listed."""
        options = {"if_match": stored.etag} if stored.etag else {}
        with self._calling():
            yield from map(bytes, self._store.get(stored.key, options=options).stream(_CHUNK_BYTES))

    def read_range(self, stored: StoredObject, start: int, stop: int) -> bytes:
        with self._calling():
            return bytes(self._store.get_range(stored.key, start=start, end=stop))

    def write(self, key: str, data: bytes, content_type: str) -> None:
        """Write an object. Readers see all of it or none."""
        with self._calling():
            self._store.put(key, data, attributes={"Content-Type": content_type})

    def delete(self, key: str) -> None:
        with self._calling(), suppress(FileNotFoundError):
            self._store.delete(key)

    @contextmanager
    def _calling(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            raise GatekeeperError(self._explain(error)) from None

    def _explain(self, error: Exception) -> Fault:
        """Describe a failure. A store's answer can quote the request's keys, so it is left out."""
        kind, said = type(error).__name__, str(error)
        if kind in ("PermissionDeniedError", "UnauthenticatedError") or _DENIED.search(said):
            cause = "the store denied access. Check the credentials, and what they may do here."
            if "skip_signature" in self.options:
                cause = (
                    "the store denied access, and no credentials were found. Set the cloud's usual "
                    f"variables, or {INSTANCE_CREDENTIALS}=1 to use this machine's own role."
                )
            return Fault(cause, self.address, code="access_denied")
        if kind == "PreconditionError":
            cause = "this changed while it was read. Run again when nothing writes to it."
            return Fault(cause, self.address, code="input_changed")
        if isinstance(error, FileNotFoundError) or "404 Not Found" in said:
            cause = "there is no such bucket or object. Check the address."
            return Fault(cause, self.address, code="missing_file")
        said = hide_secrets(re.split(r"[\n<]", said)[0])[:300]
        cause = f"the store cannot be used: {said}. Check its endpoint, region and credentials."
        return Fault(cause, self.address, code="store_unavailable")


def _describe(meta: dict[str, Any]) -> StoredObject:
    version = None if meta["version"] == "null" else meta["version"]
    return StoredObject(meta["path"], meta["size"], meta["e_tag"], version)
