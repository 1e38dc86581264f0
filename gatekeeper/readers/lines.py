"""Finds where the rows of a text file end, so that it can be cut into batches."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.limits import ROW_BYTES

_LIMIT = f"{ROW_BYTES // 2**20} MiB"


def read_line(file: BinaryIO, name: str) -> bytes:
    """Read to the end of the line, and refuse one that is too long to be a row."""
    line = file.readline(ROW_BYTES)
    if len(line) == ROW_BYTES:
        cause = f"a line is longer than the limit of {_LIMIT}. End each row with a line feed."
        raise GatekeeperError(Fault(cause, name, code="invalid_table"))
    return line


def cut_rows(
    file: BinaryIO, name: str, size: int, separator: str, head: bytes, skip: int
) -> Iterator[bytes]:
    """Yield delimited text in runs of about `size` bytes, never cut inside a quoted value.

    `head` holds the whole lines that were read already, and the rows start `skip` bytes into it.
    """
    # A quote opens a value only at the start of a field, or after the spaces that follow it.
    edge = re.escape(separator).encode() + rb"\r\n"
    opens = rb"(?:(?<![^%b])|(?<=[%b ] ))" % (edge, edge)
    closed = re.compile(rb'(?:[^"]++|%b(?:"[^"]*+")++(?!")|(?!%b)")*+' % (opens, opens))
    while data := bytearray(head + file.read(size)):
        data += read_line(file, name)
        at = closed.match(data, skip).end() if b'"' in data else len(data)  # type: ignore[union-attr]
        most = len(data) + ROW_BYTES
        # In a table of one column, a blank line is a missing value only if a value follows it.
        is_blank = not data[data.rfind(b"\n", 0, -1) + 1 :].strip(b' \t\r\n"')
        while (at < len(data) or is_blank) and (line := read_line(file, name)):
            is_open, is_blank = at < len(data), not line.strip(b' \t\r\n"')
            data += line
            if not is_open or b'"' in line.replace(b'""', b""):
                at = closed.match(data, at).end()  # type: ignore[union-attr]
            if len(data) > most:
                break
        if len(data) > most and at < len(data):
            yield bytes(data[: data.find(b"\n", at) + 1])  # its parser says where the quote is
            cause = f"a row is longer than the limit of {_LIMIT}. Check that its quotes are closed."
            raise GatekeeperError(Fault(cause, name, code="invalid_table"))
        yield bytes(data)
        head, skip = b"", 0
