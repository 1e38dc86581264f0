"""A path or a data frame to a `Table`: the one place where tables are read."""

import codecs
import gzip
import hashlib
import io
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gatekeeper import limits, memory
from gatekeeper.errors import Fault, GatekeeperError
from gatekeeper.files import file_digest
from gatekeeper.inputs.delimited import read_delimited
from gatekeeper.inputs.json_lines import read_json_lines
from gatekeeper.inputs.parquet import PARQUET, parts_of, read_parquet
from gatekeeper.inputs.table import Table, reading

DELIMITED = (".csv", ".tsv", ".tab", ".txt")
JSON_LINES = (".jsonl", ".ndjson")
ARROW = (".arrow", ".feather", ".ipc", ".arrows")


# Hashing releases the GIL, so it is free while the table is parsed.
_hashers = ThreadPoolExecutor(max_workers=1)


def read_table(path: Path, *, verbatim: bool = False) -> tuple[Table, Future[str]]:
    """The table, and the SHA-256 of its bytes."""
    name = str(path)
    zipped = path.suffix.lower() == ".gz"
    suffix = (Path(path.stem) if zipped else path).suffix.lower()
    with reading(name):
        path.stat()
        if path.is_dir():
            parts = parts_of(path)
            return read_parquet(path, parts), _hashers.submit(_folder_digest, path, parts)
        if suffix in PARQUET:
            return read_parquet(path), _hashers.submit(file_digest, path)
        if suffix not in (*DELIMITED, *JSON_LINES, *ARROW):
            cause = (
                f"{suffix or 'a name with no suffix'} is not a table format. Save it as .csv, "
                ".tsv, .parquet, .arrow or .jsonl."
            )
            raise GatekeeperError(Fault(cause, name))
        if suffix in DELIMITED and not zipped:  # polars maps the file, which saves a copy
            digest = _hashers.submit(file_digest, path)
            return _text_table(path, suffix, name, verbatim), digest
        memory.require(2 * path.stat().st_size, "reading it", name)
        saved = path.read_bytes()
        digest = _hashers.submit(lambda: hashlib.sha256(saved).hexdigest())
        data = _unzipped(saved, name) if zipped else saved
        if suffix in ARROW:
            read = pl.read_ipc if data.startswith(b"ARROW1") else pl.read_ipc_stream
            return Table.of(name, read(io.BytesIO(data))), digest
        return _text_table(data.removeprefix(codecs.BOM_UTF8), suffix, name, verbatim), digest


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
        if suffix in JSON_LINES:
            assert isinstance(data, bytes)
            return read_json_lines(data, name)
        text = read_delimited(data, name, verbatim=verbatim)
    except UnicodeDecodeError as error:
        cause = "the text is not UTF-8. Save the file as UTF-8 (in Excel, 'CSV UTF-8')."
        raise GatekeeperError(Fault(cause, name)) from error
    return Table.of(
        name, text.cells, headers=text.names, line_of=text.line_of, separator=text.separator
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
