"""Models that are named by an address, such as `models:/churn/3`, and fetched by a plugin."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gatekeeper.api import Fetched, Store, Unfit
from gatekeeper.common import progress
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.documents.fields import find_scheme
from gatekeeper.registry import STORES, Provided, Registry

_SECRETS = re.compile(r"(?<=://).*@(?=.*/)|(?<=://)[^/]*@|\?.*")


class Origin:
    """A fetched model. Its files last as long as this object does."""

    def __init__(self, uri: str, store: Provided[Store]) -> None:
        self.store, self.uri = store, uri
        self.folder = Path(tempfile.mkdtemp(prefix="gatekeeper-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        progress.step(f"Fetching {self}")
        offers = {"uri": uri, "folder": self.folder}
        with self.calling():
            fetched = store.item.call(offers.__getitem__)
            if not isinstance(fetched, Fetched):
                raise TypeError(f"it gave {type(fetched).__name__}, not a `Fetched`")
            self.uri, self.manifest = fetched.uri, dict(fetched.manifest)

    def __str__(self) -> str:
        return _SECRETS.sub("", self.uri)

    @contextmanager
    def calling(self) -> Iterator[None]:
        with self.store.running():
            try:
                yield
            except Unfit as error:
                raise GatekeeperError(Fault(str(error), str(self))) from error

    def name_of(self, path: Path) -> str:
        """Name a fetched file by its address, since its folder is temporary."""
        if not path.is_relative_to(self.folder):
            return str(path)
        return "/".join([str(self), *path.relative_to(self.folder).parts])


def store_for(source: object, registry: Registry | None) -> Provided[Store] | None:
    """Return the store for an address, or None if `source` is not one."""
    if (scheme := find_scheme(source)) is None:
        return None
    try:
        return (registry or Registry()).find(STORES, scheme)
    except GatekeeperError as error:
        cause = f"{error} Download the file first, or install a plugin that fetches it."
        raise GatekeeperError(Fault(cause, _SECRETS.sub("", str(source)))) from error
