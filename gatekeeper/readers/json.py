"""JSON Lines and JSON arrays, with a key or a type that may first appear in any row."""

import codecs
import json
import re
from pathlib import Path

import polars as pl

from gatekeeper.api import Reader
from gatekeeper.common import memory
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.tables.table import Table

JSON_LINES = (".jsonl", ".ndjson")
JSON = (*JSON_LINES, ".json")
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
    return Table.of(name, _parse(lines) if rows else pl.DataFrame())


def read_json_lines(data: bytes, name: str) -> Table:
    def lines() -> list[tuple[int, bytes]]:
        return [(n, line) for n, line in enumerate(data.splitlines(), start=1) if line.strip()]

    memory.require(3 * len(data), "reading it", name)
    text = data if b"\n" in data else data.replace(b"\r", b"\n")
    if b"NaN" in text or b"Infinity" in text:
        text = _NOT_FINITE.sub(lambda match: match[1] or b"null", text)
    try:
        frame = _parse(text) if text.strip() else pl.DataFrame()
    except pl.exceptions.PolarsError as error:
        # polars does not say which line is at fault.
        number = next((number for number, line in lines() if not _is_object(line)), None)
        cause = "this line is not a JSON object. JSON Lines has one whole {...} on each line."
        if number is None:
            cause = (
                f"a key changes its type from line to line ({error}). Write it one way throughout."
            )
        raise GatekeeperError(Fault(cause, name, number, "invalid_table")) from error
    return Table.of(name, frame, line_of=lambda row: lines()[row][0])


def _parse(text: bytes) -> pl.DataFrame:
    # Types come from every line. Otherwise polars drops a key that first appears on a later one.
    return pl.read_ndjson(text, infer_schema_length=None)


def _is_object(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line.decode("utf-8")), dict)
    except (json.JSONDecodeError, RecursionError):
        return False


def read_json(path: Path, data: bytes) -> Table:
    """JSON Lines, or a JSON array with an object for each row."""
    data = data.removeprefix(codecs.BOM_UTF8)
    is_array = path.name.lower().endswith((".json", ".json.gz")) and re.match(rb"\s*\[", data)
    return (read_json_array if is_array else read_json_lines)(data, str(path))


READER = Reader("json", read_json, suffixes=JSON)
