"""A path or a data frame to a `Table`: the one place where tables are read."""

import codecs
import gzip
import hashlib
import io
import re
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gatekeeper.common import limits, memory
from gatekeeper.common.errors import Fault, GatekeeperError, listing
from gatekeeper.common.files import file_digest
from gatekeeper.common.paths import expect_ordinary
from gatekeeper.readers.delimited import read_delimited
from gatekeeper.readers.json import read_json_array, read_json_lines
from gatekeeper.readers.parquet import PARQUET, read_parquet
from gatekeeper.tables.parts import parts_of, read_text_parts
from gatekeeper.tables.table import Table, reading

DELIMITED = (".csv", ".tsv", ".tab", ".txt")
JSON_LINES = (".jsonl", ".ndjson")
JSON = (".json", *JSON_LINES)
ARROW = (".arrow", ".feather", ".ipc", ".arrows")


# Hashing releases the GIL, so it is free while the table is parsed.
_hashers = ThreadPoolExecutor(max_workers=1)


def read_table(path: Path, *, verbatim: bool = False) -> tuple[Table, Future[str]]:
    """The table, and the SHA-256 of its bytes."""
    with reading(str(path)):
        expect_ordinary(path)
        path.stat()
        if path.is_dir():
            parts = parts_of(path)
            return _read_folder(path, parts), _hashers.submit(_folder_digest, path, parts)
        if _suffix(path) in PARQUET:
            return read_parquet(path), _hashers.submit(file_digest, path)
        source = _source(path)
        if isinstance(source, Path):
            digest = _hashers.submit(file_digest, path)
        else:
            digest = _hashers.submit(lambda: hashlib.sha256(source).hexdigest())
        return _parse(source, path, verbatim), digest


def _suffix(path: Path) -> str:
    return (Path(path.stem) if _is_zipped(path) else path).suffix.lower()


def _is_zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _source(path: Path) -> bytes | Path:
    """Return the file's bytes, or for plain CSV its path: polars maps it, which saves a copy."""
    suffix = _suffix(path)
    if suffix not in (*DELIMITED, *JSON, *ARROW):
        cause = (
            f"{suffix or 'a name with no suffix'} is not a table format. Save it as .csv, "
            ".tsv, .parquet, .arrow, .json or .jsonl."
        )
        raise GatekeeperError(Fault(cause, str(path)))
    if suffix in DELIMITED and not _is_zipped(path):
        return path
    memory.require(2 * path.stat().st_size, "reading it", str(path))
    return path.read_bytes()


def _parse(source: bytes | Path, path: Path, verbatim: bool) -> Table:
    name, suffix = str(path), _suffix(path)
    if isinstance(source, Path):
        return _text_table(source, suffix, name, verbatim)
    data = _unzipped(source, name) if _is_zipped(path) else source
    if suffix in ARROW:
        read = pl.read_ipc if data.startswith(b"ARROW1") else pl.read_ipc_stream
        return Table.of(name, read(io.BytesIO(data)))
    return _text_table(data.removeprefix(codecs.BOM_UTF8), suffix, name, verbatim)


def _read_folder(folder: Path, parts: list[Path]) -> Table:
    def read(part: Path) -> Table:
        with reading(str(part)):
            # Verbatim, so that a column is not numbers in one part and text in the next.
            return _parse(_source(part), part, verbatim=True)

    examples = {_suffix(part): part.name for part in parts}
    if parts and examples.keys() <= {*PARQUET, ""}:
        return read_parquet(folder, parts)
    if len(examples) == 1 and examples.keys() <= {*DELIMITED, *JSON}:
        return read_text_parts(folder, parts, read)
    cause = (
        "a folder is read as Parquet, CSV or JSON parts of one kind, but this one holds "
        f"{listing(examples.values(), 3) or 'none'}. Name one table."
    )
    raise GatekeeperError(Fault(cause, str(folder)))


def frame_table(frame: Any, name: str) -> Table:
    """A polars, pandas or Arrow table handed in from Python."""
    with reading(name):
        if isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        if not hasattr(frame, "iloc"):
            return Table.of(name, frame if isinstance(frame, pl.DataFrame) else pl.DataFrame(frame))
        if any(level and level not in frame.columns for level in frame.index.names):
            frame = frame.reset_index()

    def fetch(indexes: Sequence[int]) -> list[pl.Series]:
        with reading(name):
            return [_from_pandas(frame.iloc[:, index]) for index in indexes]

    return Table(name, [str(column) for column in frame.columns], len(frame), fetch)


def _from_pandas(column: Any) -> pl.Series:
    # Not pl.from_pandas, which needs pyarrow for text and fails on a column of mixed types.
    values = column.to_numpy()
    if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] == "s":
        values = values.astype(f"{values.dtype.kind}8[ms]")  # the coarsest that polars has
    # Integers with gaps come out as floats, which cannot tell large ones apart.
    if values.dtype.kind in "biuMm" or values.dtype.kind == column.dtype.kind == "f":
        return pl.Series(values)
    cells = column.astype(object).where(column.notna(), None).tolist()
    cells = [cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells]
    series = pl.Series(cells, strict=False)
    if series.dtype == pl.Object:  # such as the bands that pd.cut makes
        return pl.Series([None if cell is None else str(cell) for cell in cells])
    return series


def _text_table(data: bytes | Path, suffix: str, name: str, verbatim: bool) -> Table:
    try:
        if suffix in JSON:
            assert isinstance(data, bytes)
            is_array = suffix == ".json" and re.match(rb"\s*\[", data)
            return (read_json_array if is_array else read_json_lines)(data, name)
        text = read_delimited(data, name, verbatim=verbatim)
    except UnicodeDecodeError as error:
        cause = "the text is not UTF-8. Save the file as UTF-8 (in Excel, 'CSV UTF-8')."
        raise GatekeeperError(Fault(cause, name)) from error
    return Table.of(
        name,
        text.cells,
        headers=text.names,
        line_of=text.line_of,
        separator=text.separator,
        header_doubt=text.header_doubt,
    )


def _unzipped(data: bytes, name: str) -> bytes:
    whole = io.BytesIO()
    with gzip.open(io.BytesIO(data)) as file:
        while chunk := file.read(2**24):
            memory.require(whole.tell(), "unpacking it", name)
            if whole.write(chunk) and whole.tell() > limits.UNPACKED_BYTES:
                size = f"{limits.UNPACKED_BYTES // 2**30} GiB"
                cause = f"unpacks to more than the limit of {size}. Save it as Parquet."
                raise GatekeeperError(Fault(cause, name))
    return whole.getvalue()


def _folder_digest(folder: Path, parts: list[Path]) -> str:
    listed = (f"{file_digest(part)}  {part.relative_to(folder).as_posix()}\n" for part in parts)
    return hashlib.sha256("".join(listed).encode()).hexdigest()
