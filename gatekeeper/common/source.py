"""Where a table is: a path, an address in an object store, or a query."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

SOURCE_KEYS = ("path", "format", "version", "sheet", "sql", "connection")
STORE_SCHEMES = ("s3", "s3a", "gs", "az", "abfs", "abfss")
_SHOWN_QUERY = 200


@dataclass(frozen=True)
class TableSource:
    """A table's place and how to read it. It holds no secret, so it may be shown and stored.

    Exactly one of `path`, `url` and `sql` is set. Policies and manifests keep a plain local path as
    a `Path` and a data frame as itself, so use `as_source` on their values.
    """

    path: Path | None = None
    url: str | None = None
    """An address in an object store, such as `s3://bucket/key`."""
    format: str | None = None
    """The name of a reader. Without it, the content or the suffix decides."""
    version: str | None = None
    """A version of a table that keeps them. Without it, the current one is read."""
    sheet: str | None = None
    """The name of a sheet of a workbook."""
    sql: str | None = None
    connection: str | None = None
    """The name of the environment variable that holds the database's URL."""

    def __str__(self) -> str:
        if self.sql is None:
            return self.url or str(self.path)
        query = " ".join(self.sql.split())
        if len(query) > _SHOWN_QUERY:
            query = f"{query[:_SHOWN_QUERY]}... ({hashlib.sha256(query.encode()).hexdigest()[:8]})"
        return f"${self.connection}: {query}"

    @property
    def stem(self) -> str:
        """The file's name without its suffixes. It is empty for a query."""
        name = "" if self.sql else PurePosixPath(str(self)).name
        return PurePosixPath(name.removesuffix(".gz").removesuffix(".zst")).stem

    def resolve(self) -> "TableSource":
        """Return the source with an absolute path and no links, so that equal means the same."""
        return replace(self, path=Path(os.path.realpath(self.path))) if self.path else self

    def to_keys(self) -> dict[str, str]:
        """Return the keys that a policy would write. A local path is given by its name alone."""
        keys = {key: getattr(self, key) for key in SOURCE_KEYS}
        keys["path"] = self.path.name if self.path else self.url
        return {key: value for key, value in keys.items() if value is not None}


def as_source(value: object) -> TableSource | None:
    """Return a table of a policy or manifest as a `TableSource`, or None for a data frame."""
    if isinstance(value, Path):
        return TableSource(value)
    return value if isinstance(value, TableSource) else None


def find_local_path(value: object) -> Path | None:
    """Return the file or folder of a table on this machine, or None if it is elsewhere."""
    source = as_source(value)
    return source.path if source else None


def is_store_address(raw: object) -> bool:
    """Say whether this is text such as `s3://bucket/key`."""
    return isinstance(raw, str) and raw.lower().startswith(tuple(f"{s}://" for s in STORE_SCHEMES))


def is_source_mapping(raw: object) -> bool:
    """Say whether a mapping names one table, as opposed to a manifest or a table for each split."""
    return isinstance(raw, Mapping) and "name" not in raw and ("path" in raw or "sql" in raw)


def restore_address(path: Path) -> str | None:
    """Return the store's address that was taken for this path, or None if it is a local one."""
    address = path.as_posix().replace(":/", "://", 1)
    return address if is_store_address(address) else None
