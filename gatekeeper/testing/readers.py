"""A reader, tried on a sample file and on a damaged one."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gatekeeper.api import Reader
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.tables.source import read_table
from gatekeeper.testing.subject import Subject


def faults(subject: Subject[Reader]) -> Iterator[str]:
    """Yield the ways in which a reader breaks the gate's expectations.

    The sample is `subject.model.path`, and `expected` may give its columns as a dict.
    """
    reader, sample = subject.item, subject.model
    if odd := [each for each in reader.suffixes if each != each.lower() or each[:1] != "."]:
        yield f"its suffix {odd[0]!r} would never match. Write it in lower case, with its dot."
    if sample is None or sample.path is None:
        return
    path = Path(sample.path)
    first, second = (read_table(path, subject.registry)[0] for _ in range(2))
    if not first.equals(second):
        yield "it gave two tables for one file."
    expected: Any = sample.expected
    found = dict(zip(first.headers, (each.to_list() for each in first.all_columns()), strict=True))
    if expected is not None and found != dict(expected):
        yield f"it read {quote(found)}, where {quote(expected)} was expected."
    with TemporaryDirectory() as folder:
        damaged = Path(folder, path.name)
        damaged.write_bytes(b"\x00\xff" * 8)
        try:
            read_table(damaged, subject.registry)
        except GatekeeperError as error:
            if error.faults[0].code == "plugin_crashed":
                yield f"it crashed on a damaged file. Raise `Unfit` instead: {error}"
        else:
            yield "it read rows from a file that holds none."
