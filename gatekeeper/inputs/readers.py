"""A path or a data frame to a `Table`: the one place where tables are read."""

import codecs
import gzip
import hashlib
import io
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gatekeeper import limits
from gatekeeper.errors import Fault, GatekeeperError, listing
from gatekeeper.inputs.delimited import read_delimited
from gatekeeper.inputs.table import Table

DELIMITED = (".csv", ".tsv", ".tab", ".txt")
JSON_LINES = (".jsonl", ".ndjson")
PARQUET = (".parquet", ".pq", ".parq")
ARROW = (".arrow", ".feather", ".ipc", ".arrows")

_STREAMED_ROWS = 2_000_000
_PLAIN = (pl.Float32, pl.Float64, pl.Int32, pl.Int64)

# Python's json module writes NaN and Infinity, which JSON does not have.
_NOT_FINITE = re.compile(rb'("(?:[^"\\\n]|\\.)*")|-?Infinity|NaN')
# Hashing releases the GIL, so it is free while the table is parsed.
_hashers = ThreadPoolExecutor(max_workers=1)


def read_table(path: Path, *, verbatim: bool = False) -> tuple[Table, Future[str]]:
    """The table, and the SHA-256 of its bytes."""
    name = str(path)
    zipped = path.suffix.lower() == ".gz"
    suffix = (Path(path.stem) if zipped else path).suffix.lower()
    with _reading(name):
        path.stat()
        if path.is_dir():
            parts = _parts(path)
            return _scanned(name, _scan_parts(parts)), _hashers.submit(_folder_digest, path, parts)
        if suffix in PARQUET:
            scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            return _scanned(name, scan), _hashers.submit(_file_digest, path)
        if suffix not in (*DELIMITED, *JSON_LINES, *ARROW):
            cause = (
                f"{suffix or 'a name with no suffix'} is not a table format. Save it as .csv, "
                ".tsv, .parquet, .arrow or .jsonl."
            )
            raise GatekeeperError(Fault(cause, name))
        if suffix in DELIMITED and not zipped:  # polars maps the file, which saves a copy
            digest = _hashers.submit(_file_digest, path)
            return _text_table(path, suffix, name, verbatim), digest
        saved = path.read_bytes()
        digest = _hashers.submit(lambda: hashlib.sha256(saved).hexdigest())
        data = _unzipped(saved, name) if zipped else saved
        if suffix in ARROW:
            read = pl.read_ipc if data.startswith(b"ARROW1") else pl.read_ipc_stream
            return Table.of(name, read(io.BytesIO(data))), digest
        return _text_table(data.removeprefix(codecs.BOM_UTF8), suffix, name, verbatim), digest


def frame_table(frame: Any, name: str) -> Table:
    """A polars, pandas or Arrow table handed in from Python."""
    with _reading(name):
        if isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        if not hasattr(frame, "iloc"):
            return Table.of(name, frame if isinstance(frame, pl.DataFrame) else pl.DataFrame(frame))
        if any(level and level not in frame.columns for level in frame.index.names):
            frame = frame.reset_index()

    def fetch(indexes: Sequence[int]) -> list[pl.Series]:
        with _reading(name):
            return [_from_pandas(frame.iloc[:, index]) for index in indexes]

    return Table(name, [str(column) for column in frame.columns], len(frame), fetch)


def _from_pandas(column: Any) -> pl.Series:
    # Not pl.from_pandas, which needs pyarrow for text and fails on a column of mixed types.
    values = column.to_numpy()
    if values.dtype.kind in "biufMm":
        return pl.Series(values)
    cells = column.astype(object).where(column.notna(), None).tolist()
    cells = [cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells]
    series = pl.Series(cells, strict=False)
    if series.dtype == pl.Object:  # such as the bands that pd.cut makes
        return pl.Series([None if cell is None else str(cell) for cell in cells])
    return series


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        cause = "there is no such file. A path is relative to the file that holds it."
        raise GatekeeperError(Fault(cause, name)) from error
    except (
        OSError,
        EOFError,
        TypeError,
        ValueError,
        zlib.error,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        said = (getattr(error, "strerror", None) or str(error)).partition("\n")[0][:200]
        cause = f"cannot be read: {said}. Check that it is whole, and that its suffix is right."
        raise GatekeeperError(Fault(cause, name)) from error


def _text_table(data: bytes | Path, suffix: str, name: str, verbatim: bool) -> Table:
    try:
        if suffix in JSON_LINES:
            assert isinstance(data, bytes)
            return _json_lines(data, name)
        text = read_delimited(data, name, verbatim=verbatim)
    except UnicodeDecodeError as error:
        cause = "the text is not UTF-8. Save the file as UTF-8 (in Excel, 'CSV UTF-8')."
        raise GatekeeperError(Fault(cause, name)) from error
    return Table.of(
        name, text.cells, headers=text.names, line_of=text.line_of, separator=text.separator
    )


def _json_lines(data: bytes, name: str) -> Table:
    def lines() -> list[tuple[int, bytes]]:
        return [(n, line) for n, line in enumerate(data.splitlines(), start=1) if line.strip()]

    def table(text: bytes) -> Table:
        frame = pl.read_ndjson(text, infer_schema_length=None) if text.strip() else pl.DataFrame()
        return Table.of(name, frame, line_of=lambda row: lines()[row][0])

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


def _unzipped(data: bytes, name: str) -> bytes:
    whole = io.BytesIO()
    with gzip.open(io.BytesIO(data)) as file:
        while chunk := file.read(2**24):
            if whole.write(chunk) and whole.tell() > limits.UNPACKED_BYTES:
                size = f"{limits.UNPACKED_BYTES // 2**30} GiB"
                cause = f"unpacks to more than the limit of {size}. Save it as Parquet."
                raise GatekeeperError(Fault(cause, name))
    return whole.getvalue()


def _parts(folder: Path) -> list[Path]:
    """The files of a folder, less the markers and checksums that Spark and Dask leave."""
    parts = [
        part
        for part in folder.rglob("*")
        if part.is_file() and not any(p[0] in "._" for p in part.relative_to(folder).parts)
    ]
    strays = [part.name for part in parts if part.suffix.lower() not in (*PARQUET, "")]
    if strays or not parts:
        found = f"also holds {listing(strays, 3)}" if strays else "holds none"
        cause = f"a folder is read as Parquet parts, but this one {found}. Name one table."
        raise GatekeeperError(Fault(cause, str(folder)))
    # part.10 comes after part.2, which matters when rows pair by position.
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), str(part)))


def _scan_parts(parts: list[Path]) -> pl.LazyFrame:
    partitioned = any("=" in part.parent.name for part in parts)
    return pl.scan_parquet(parts, glob=False, hive_partitioning=partitioned)


def _scanned(name: str, scan: pl.LazyFrame) -> Table:
    def fetch(indexes: Sequence[int]) -> list[pl.Series]:
        distinct = list(dict.fromkeys(indexes))
        with _reading(name):
            read = _collected(scan.select(pl.nth(distinct)), height) if distinct else []
        by_index = dict(zip(distinct, read, strict=True))
        return [by_index[index] for index in indexes]

    height = scan.select(pl.len()).collect().item()
    return Table(name, scan.collect_schema().names(), height, fetch)


def _collected(scan: pl.LazyFrame, height: int) -> list[pl.Series]:
    """A long column of numbers goes straight into one array, which polars would hold twice over."""
    kinds = scan.collect_schema()
    if height < _STREAMED_ROWS or len(kinds) > 1 or kinds.dtypes()[0] not in _PLAIN:
        return scan.collect().get_columns()
    whole, filled = np.empty(height, pl.Series(dtype=kinds.dtypes()[0]).to_numpy().dtype), 0
    for batch in scan.collect_batches():
        if batch.to_series().has_nulls():
            return scan.collect().get_columns()
        whole[filled : filled + batch.height] = batch.to_series().to_numpy()
        filled += batch.height
    if filled != height:
        raise ValueError("it changed while it was read")
    return [pl.Series(kinds.names()[0], whole)]


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _folder_digest(folder: Path, parts: list[Path]) -> str:
    listed = (f"{_file_digest(part)}  {part.relative_to(folder).as_posix()}\n" for part in parts)
    return hashlib.sha256("".join(listed).encode()).hexdigest()
