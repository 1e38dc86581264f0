"""JSON Lines and JSON arrays, with a key or a type that may first appear in any row."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

import polars as pl

from gatekeeper.api import Reader
from gatekeeper.api.reader import Batch, Cut
from gatekeeper.common import memory
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.readers.lines import read_line
from gatekeeper.tables.table import Table

JSON_LINES = (".jsonl", ".ndjson")
JSON = (*JSON_LINES, ".json")
# Python's json module writes NaN and Infinity, which JSON does not have.
_NOT_FINITE = re.compile(rb'("(?:[^"\\\n]|\\.)*")|-?Infinity|NaN')
_ARRAY = re.compile(rb"(\xef\xbb\xbf)?\s*\[")
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")
_SEARCHED_BYTES = 2**23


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


def _parse_lines(name: str, before: int, data: bytes, types: pl.Schema | None) -> Batch:
    """Parse whole lines of a file, which come after `before` others."""

    @cache
    def list_lines() -> list[int]:
        lines = enumerate(data.splitlines(), start=before + 1)
        return [number for number, line in lines if line.strip()]

    data = data if before else data.removeprefix(codecs.BOM_UTF8)
    try:
        frame = _parse_leniently(data if b"\n" in data else data.replace(b"\r", b"\n"), types)
    except pl.exceptions.PolarsError as error:
        # polars does not say which line is at fault.
        lines = enumerate(data.splitlines(), start=before + 1)
        number = next((n for n, line in lines if line.strip() and not _is_object(line)), None)
        cause = "this line is not a JSON object. JSON Lines has one whole {...} on each line."
        if number is None:
            cause = (
                f"a key changes its type from line to line ({error}). Write it one way throughout."
            )
        raise GatekeeperError(Fault(cause, name, number, "invalid_table")) from error
    return Batch(frame, line_of=lambda row: list_lines()[row])


def _parse_leniently(text: bytes, types: pl.Schema | None) -> pl.DataFrame:
    if not text or text.isspace():
        return pl.DataFrame()
    try:
        return _parse(text, types)
    except pl.exceptions.PolarsError:
        if b"NaN" not in text and b"Infinity" not in text:
            raise
    return _parse(_NOT_FINITE.sub(lambda match: match[1] or b"null", text), types)


def _parse(text: bytes, types: pl.Schema | None = None) -> pl.DataFrame:
    """Parse JSON Lines, with the types of the first lines if those lose nothing.

    Taking types from every line is three times as slow. polars refuses a later value of another
    type, but drops a later key in silence.
    """
    if types:
        return pl.read_ndjson(text, schema=types)
    with suppress(pl.exceptions.PolarsError):
        frame = pl.read_ndjson(text)
        if _holds_every_key(frame, text):
            return frame
    return pl.read_ndjson(text, infer_schema_length=None)


def _holds_every_key(frame: pl.DataFrame, text: bytes) -> bool:
    """Say whether `frame` accounts for each colon of `text`, as a key's or as part of a string."""
    if b"\\" in text and _ESCAPED_COLON.search(text):
        return False
    colons, gaps = text.count(b":"), set()
    waiting = [(column, True) for column in frame]
    while waiting:
        values, is_keyed = waiting.pop()
        if is_keyed:
            colons -= values.count()
            if values.has_nulls():
                gaps.add(values.name)
        elif values.dtype == pl.Null:
            return False  # the lists of the first lines were empty
        if values.dtype == pl.String:
            colons -= int(values.alias("").str.count_matches(":", literal=True).sum())
        elif values.dtype == pl.Struct:
            waiting += [(field, True) for field in values.alias("").drop_nulls().struct.unnest()]
        elif values.dtype == pl.List:
            waiting.append((values.alias("").explode(), False))
    return colons == (_count_nulls(gaps, text) if colons and gaps else 0)


def _count_nulls(keys: set[str], text: bytes) -> int:
    """Count the places where one of `keys` has the value null, in one pass over `text`."""
    spelt = {json.dumps(key, ensure_ascii=escaped) for key in keys for escaped in (True, False)}
    pattern, file = f"(?:{'|'.join(map(pl.escape_regex, spelt))}): ?null", io.BytesIO(text)
    count = 0
    while lines := file.readlines(_SEARCHED_BYTES):
        count += int(pl.Series(lines).cast(pl.String).str.count_matches(pattern).sum())
    return count


def _is_object(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line.decode("utf-8")), dict)
    except (json.JSONDecodeError, RecursionError):
        return False


def _is_array(name: str, start: bytes) -> bool:
    return name.lower().endswith((".json", ".json.gz")) and bool(_ARRAY.match(start))


def read_json(path: Path, data: bytes) -> Table:
    """JSON Lines, or a JSON array with an object for each row."""
    name = str(path)
    if _is_array(name, data):
        return read_json_array(data.removeprefix(codecs.BOM_UTF8), name)
    memory.require(3 * len(data), "reading it", name)
    return Table.of_batch(name, _parse_lines(name, 0, data, None))


def cut_json(file: BinaryIO, name: str, size: int, verbatim: bool) -> Iterator[Cut]:
    """Cut JSON Lines at the ends of lines. An array cannot be cut."""
    before = 0
    while data := file.read(size):
        if not before and _is_array(name, data):
            return
        data += read_line(file, name)
        yield data, partial(_parse_lines, name, before)
        before += data.count(b"\n")


READER = Reader("json", read_json, suffixes=JSON, cuts=cut_json)
