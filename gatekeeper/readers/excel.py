"""Excel workbooks. One sheet is one table."""

import io
import re
import zipfile
from typing import Any
from xml.etree import ElementTree

import polars as pl

from gatekeeper.api import Reader, Unfit
from gatekeeper.common import limits, memory
from gatekeeper.common.errors import quote, quote_list, suggest_name
from gatekeeper.common.extras import import_extra

_EXACT_INTEGERS = 2**53
_NEVER_CALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"')
_PLACEHOLDER = re.compile(rb"</f>(<v>0?</v>|<v ?/>)")
"""What a library stores as the result of a formula, since it cannot work one out."""


def read_excel(data: bytes, sheet: str | None) -> pl.DataFrame:
    """An Excel workbook. If several sheets hold cells, `sheet` names one."""
    library = import_extra("fastexcel", "excel", "An Excel workbook")
    try:
        _expect_room(data)
        book = library.read_excel(data)
        if sheet is not None and sheet not in book.sheet_names:
            raise Unfit(f"there is no sheet {sheet!r}. {suggest_name(sheet, book.sheet_names)}")
        # Types come from every row. Otherwise a late cell of another type would be dropped.
        loaded = [
            book.load_sheet(name, schema_sample_rows=None)
            for name in (book.sheet_names if sheet is None else [sheet])
        ]
        filled = [each for each in loaded if each.height and (sheet or each.visible == "visible")]
        if len(filled) > 1:
            raise Unfit(
                f"it has several sheets, {quote_list(each.name for each in filled)}. Choose one "
                "with {path: FILE, sheet: NAME}."
            )
        if not filled:
            return pl.DataFrame()
        frame = pl.DataFrame(filled[0])
        _expect_distinct_headers(book, filled[0].name, frame.columns)
        cells = _read_computed_cells(data, filled[0].name)
    except (library.FastExcelError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        said = str(error).partition("\n")[0]
        raise Unfit(
            f"cannot be read as a workbook: {said}. Save it as .xlsx, with no password."
        ) from error
    # An error such as #N/A is read as an empty cell, but a row of them is not a blank line.
    if frame.width and b' t="e"' not in cells:
        frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    return pl.DataFrame([_restore_integers(column) for column in frame])


def _expect_room(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(each.file_size for each in archive.infolist())
    if size > limits.UNPACKED_BYTES:
        raise Unfit(f"it unpacks to over {limits.UNPACKED_BYTES // 2**30} GiB. Save it as Parquet.")
    memory.require(2 * size, "reading it", "the workbook")


def _expect_distinct_headers(book: Any, sheet: str, names: list[str]) -> None:
    """Refuse a repeated header, which the library has renamed by adding _1."""
    if any(f"{name}_1" in names for name in names):
        rows = pl.DataFrame(book.load_sheet(sheet, header_row=None, dtypes="string"))
        headers = next((row for row in rows.iter_rows() if any(row)), ())
        if repeated := [name for name in headers if name and headers.count(name) > 1]:
            raise Unfit(f"two columns are called {quote(repeated[0])}. Rename or remove one.")


def _read_computed_cells(data: bytes, sheet: str) -> bytes:
    """Return a sheet's XML, and refuse it if its formulas have placeholders for results."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        workbook = archive.read("xl/workbook.xml")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        sheets = ElementTree.fromstring(workbook).iterfind(".//{*}sheet")
        keys = {each.attrib["name"]: each.attrib for each in sheets}[sheet]
        link = {key.rpartition("}")[2]: value for key, value in keys.items()}["id"]
        target = {each.attrib["Id"]: each.attrib["Target"] for each in links}[link]
        cells = archive.read("xl/" + target.removeprefix("/").removeprefix("xl/"))
    if _NEVER_CALCULATED.search(workbook) and _PLACEHOLDER.search(cells):
        raise Unfit(
            f"sheet {quote(sheet)} has formulas that were never calculated, and would be read as "
            "0. Open and save it in a spreadsheet program, or write values in their place."
        )
    return cells


def _restore_integers(column: pl.Series) -> pl.Series:
    """Excel keeps every number as a float, but the id 7 must pair with the 7 of a CSV file."""
    is_whole = (
        column.dtype.is_float() and ((column % 1 == 0) & (column.abs() < _EXACT_INTEGERS)).all()
    )
    return column.cast(pl.Int64) if is_whole else column


READER = Reader("xlsx", read_excel, suffixes=(".xlsx", ".xlsm"))
