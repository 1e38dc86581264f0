"""JSON Lines and JSON arrays, with a key or a type that may first appear in any row."""

import json
import re
from contextlib import suppress

import polars as pl

from gatekeeper.common import memory
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.tables.table import Table

# Python's json module writes NaN and Infinity, which JSON does not have.
_NOT_FINITE = re.compile(rb'("(?:[^"\\\n]|\\.)*")|-?Infinity|NaN')


def read_json_array(data: bytes, name: str) -> Table:
    """Read `[{...}, {...}]` as a table with a row for each object."""
    memory.require(10 * len(data), "reading it", name)
    try:
        # Not polars' parser, which does not say where the text is broken.
        rows = json.loads(data.decode("utf-8"), parse_constant=lambda _: None)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON: {error.msg} at column {error.colno}. Check that it is whole."
        raise GatekeeperError(Fault(cause, name, error.lineno, "invalid_table")) from error
    except RecursionError as error:
        cause = "its values are nested too deeply. Write one flat object for each row."
        raise GatekeeperError(Fault(cause, name, code="invalid_table")) from error
    for number, row in enumerate(rows, start=1):
        if not isinstance(row, dict):
            cause = f"item {number} is not an object. A JSON table has one {{...}} for each row."
            raise GatekeeperError(Fault(cause, name, code="invalid_table"))
    lines = "\n".join(map(json.dumps, rows)).encode()
    return Table.of(name, _frame(lines) if rows else pl.DataFrame())


def read_json_lines(data: bytes, name: str) -> Table:
    def lines() -> list[tuple[int, bytes]]:
        return [(n, line) for n, line in enumerate(data.splitlines(), start=1) if line.strip()]

    def table(text: bytes) -> Table:
        frame = _frame(text) if text.strip() else pl.DataFrame()
        return Table.of(name, frame, line_of=lambda row: lines()[row][0])

    memory.require(3 * len(data), "reading it", name)
    with suppress(pl.exceptions.PolarsError):
        return table(data)
    for number, line in lines():
        try:
            is_object = isinstance(json.loads(line.decode("utf-8")), dict)
        except (json.JSONDecodeError, RecursionError):
            is_object = False
        if not is_object:
            cause = "this line is not a JSON object. JSON Lines has one whole {...} on each line."
            raise GatekeeperError(Fault(cause, name, number))
    regular = b"\n".join(line for _, line in lines())
    try:
        return table(_NOT_FINITE.sub(lambda match: match[1] or b"null", regular))
    except pl.exceptions.PolarsError as error:
        cause = f"a key changes its type from line to line ({error}). Write it one way throughout."
        raise GatekeeperError(Fault(cause, name)) from error


def _frame(text: bytes) -> pl.DataFrame:
    """Taking the columns from the first lines is thrice as fast, but polars drops later keys."""
    with suppress(pl.exceptions.PolarsError):  # a later line has another type
        frame = pl.read_ndjson(text)
        cells = sum(frame.count().row(0)) if frame.width else 0
        if frame.height * frame.width > cells:
            cells += text.count(b'":null') + text.count(b'": null')
        if _has_no_more_keys(text, cells) and not any(map(_is_untyped_list, frame.dtypes)):
            return frame
    return pl.read_ndjson(text, infer_schema_length=None)


def _has_no_more_keys(text: bytes, cells: int) -> bool:
    """Every key has a colon. Where values have them too, a key's comes straight after a quote."""
    if text.count(b":") == cells:
        return True
    return text.count(b'":') == cells and not any(gap in text for gap in (b" :", b"\t:", b"\r:"))


def _is_untyped_list(kind: object) -> bool:
    """Lists that were empty on the first lines, whose later items polars would turn into nulls."""
    return isinstance(kind, pl.List) and (kind.inner == pl.Null or _is_untyped_list(kind.inner))
