"""The files of promoted models, stored once each by digest, in parts that fit in memory."""

import hashlib
from collections.abc import Callable
from itertools import count
from typing import IO

from sqlalchemy import Connection, insert, select

from gatekeeper.ledger.tables import blobs

_PART_BYTES = 4 * 2**20


def put(connection: Connection, sha256: str, file: IO[bytes]) -> bool:
    """Store a file. False if it does not have that digest; the caller must then roll back."""
    stored = is_whole(connection, sha256)
    if not stored:
        # A damaged copy is replaced: the digest says that these are the bytes it should have.
        connection.execute(blobs.delete().where(blobs.c.sha256 == sha256))
    digest = hashlib.sha256()
    for part in count():
        data = file.read(_PART_BYTES)
        digest.update(data)
        if not stored and (data or part == 0):
            connection.execute(insert(blobs), {"sha256": sha256, "part": part, "data": data})
        if not data:
            break
    return digest.hexdigest() == sha256


def copy(connection: Connection, sha256: str, write: Callable[[bytes], object]) -> bool:
    """Hand a file to `write`. False if what was stored is missing or no longer has its digest."""
    digest = hashlib.sha256()
    for part in count():
        if (data := read_part(connection, sha256, part)) is None:
            break
        digest.update(data)
        write(data)
    return part > 0 and digest.hexdigest() == sha256


def read_part(connection: Connection, sha256: str, part: int) -> bytes | None:
    """Return one part of a file, unchecked, or None if there is no such part."""
    query = select(blobs.c.data).where(blobs.c.sha256 == sha256, blobs.c.part == part)
    try:
        data = connection.execute(query).scalar()
    except TypeError:  # SQLite lets an editor put text in the column
        return None
    return data if isinstance(data, bytes) else None


def is_whole(connection: Connection, sha256: str) -> bool:
    return copy(connection, sha256, len)
