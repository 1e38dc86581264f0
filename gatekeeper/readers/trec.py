"""TREC runs and qrels: lines of fields with white space between them, and no header."""

import codecs
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl

from gatekeeper.api import Reader, Unfit

RUN_COLUMNS, QRELS_COLUMNS = ["query", "doc", "score"], ["query", "doc", "label"]
_RUN = ("query", "Q0", "doc", "rank", "score", "tag")
_QRELS = ("query", "iteration", "doc", "label")
_RUN_LINE = re.compile(rb"[^\s,]+[ \t]+(Q0|q0|0)[ \t]+\S+[ \t]+\d+[ \t]+[-+\d.eE]+[ \t]+\S+\s*")
_QRELS_LINE = re.compile(rb"[^\s,]+[ \t]+(Q0|q0|[\d.]+)[ \t]+\S+[ \t]+-?\d+\s*")
_PLAIN_SUFFIXES = ("", ".txt", ".tsv", ".trec", ".res", ".test", ".dev", ".train")


def read_run(data: bytes) -> pl.DataFrame:
    """A TREC run, with the columns `query`, `doc` and `score`. Its ranks are not used."""
    return _read_fields(data, _RUN, RUN_COLUMNS)


def read_qrels(data: bytes) -> pl.DataFrame:
    """TREC relevance judgements, with the columns `query`, `doc` and `label`."""
    return _read_fields(data, _QRELS, QRELS_COLUMNS)


def _read_fields(data: bytes, fields: tuple[str, ...], kept: list[str]) -> pl.DataFrame:
    """Return the `kept` fields of each line. The last of them is a number."""
    data = data.removeprefix(codecs.BOM_UTF8)
    schema = {name: pl.Float64 if name == kept[-1] else pl.String for name in fields}
    # Most files have one space or one tab between fields, which is much faster to parse.
    if not (b"\t" in data and b" " in data):
        with suppress(pl.exceptions.PolarsError):
            separator = "\t" if b"\t" in data else " "
            frame = pl.read_csv(
                data, has_header=False, separator=separator, quote_char=None, schema=schema
            )
            if not any(column.has_nulls() for column in frame):
                return frame.select(kept)
    lines = pl.Series(data.decode().split("\n")).str.extract_all(r"\S+")
    counts = lines.list.len()
    if wrong := ((counts != len(fields)) & (counts > 0)).arg_true().head(1).to_list():
        raise Unfit(
            f"line {wrong[0] + 1} has {counts[wrong[0]]} fields, where this format has "
            f"{len(fields)}: {' '.join(fields)}. Correct the line, or name another 'format'."
        )
    lines = lines.filter(counts > 0)
    return pl.DataFrame({name: lines.list.get(fields.index(name)) for name in kept})


def _starts_like(line: re.Pattern[bytes], path: Path) -> bool:
    """Say whether a plain text file's first line has this form. A header of names never does."""
    if path.suffix.lower() not in _PLAIN_SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        first = file.readline(4096).removeprefix(codecs.BOM_UTF8).lstrip()
    # pandas numbers columns that have no names.
    return line.fullmatch(first) is not None and first.split()[:3] != [b"0", b"1", b"2"]


READERS = [
    Reader("trec_run", read_run, suffixes=(".run",), recognizes=partial(_starts_like, _RUN_LINE)),
    Reader(
        "trec_qrels",
        read_qrels,
        suffixes=(".qrels", ".qrel"),
        recognizes=partial(_starts_like, _QRELS_LINE),
    ),
]
