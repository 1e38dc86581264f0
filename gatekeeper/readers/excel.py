"""Excel workbooks. One sheet is one table."""

import io
import zipfile

import polars as pl

from gatekeeper.api import Reader, Unfit
from gatekeeper.common import limits, memory
from gatekeeper.common.errors import quote_list, suggest_name
from gatekeeper.common.extras import import_extra

_EXACT_INTEGERS = 2**53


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
        frame = pl.DataFrame(filled[0]) if filled else pl.DataFrame()
    except (library.FastExcelError, zipfile.BadZipFile) as error:
        said = str(error).partition("\n")[0]
        raise Unfit(
            f"cannot be read as a workbook: {said}. Save it as .xlsx, with no password."
        ) from error
    if frame.width:
        frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    return pl.DataFrame([_restore_integers(column) for column in frame])


def _expect_room(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(each.file_size for each in archive.infolist())
    if size > limits.UNPACKED_BYTES:
        raise Unfit(f"it unpacks to over {limits.UNPACKED_BYTES // 2**30} GiB. Save it as Parquet.")
    memory.require(2 * size, "reading it", "the workbook")


def _restore_integers(column: pl.Series) -> pl.Series:
    """Excel keeps every number as a float, but the id 7 must pair with the 7 of a CSV file."""
    is_whole = (
        column.dtype.is_float() and ((column % 1 == 0) & (column.abs() < _EXACT_INTEGERS)).all()
    )
    return column.cast(pl.Int64) if is_whole else column


READER = Reader("xlsx", read_excel, suffixes=(".xlsx", ".xlsm"))
