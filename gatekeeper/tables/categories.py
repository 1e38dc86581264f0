"""Reads a column as integer codes, for classes, groups and slices."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from gatekeeper.api import Ints, blocks, in_blocks, ranking
from gatekeeper.api.arrays import Array
from gatekeeper.api.blockwise import BLOCK
from gatekeeper.common.errors import quote
from gatekeeper.tables.lists import to_objects
from gatekeeper.tables.numbers import MISSING, NEVER_DROPPED, PLAIN_INTEGER
from gatekeeper.tables.table import Table

# 1.0, 1,00 and 1.000e+00 are all 1, but 007 is a name and 1,000 may be a thousand.
_WHOLE = r"^([-+]?(?:0|[1-9]\d*))(?:\.0*|,00?)$"
# Text pasted from a page or a spreadsheet has doubled and no-break spaces, which nobody can see.
_SPACES = "[ \u00a0\u2000-\u200a\u202f\u3000]+"
_SCIENTIFIC = re.compile(r"[-+]?\d\.\d+[eE][-+]\d\d")


@dataclass(frozen=True)
class Categories:
    """A column as its distinct values, and each row's index into them."""

    compact: Ints
    """Each row's index into `values`, or -1 if it is missing. Use `codes` for arithmetic."""
    values: pl.Series
    """Sorted, so that codes do not depend on the order of the rows."""
    ordered: bool = False
    """The values are bands in their own order, which reports keep."""

    @cached_property
    def codes(self) -> Ints:
        codes = self.compact.astype(np.intp, copy=False)
        codes.flags.writeable = False
        return codes

    @cached_property
    def names(self) -> list[str]:
        return self.values.to_list()


def categories(table: Table, name: str) -> Categories:
    """Read a column as categories. Missing values are allowed."""
    return table.derived(("categories", name), lambda: code_categories(table, table.stored(name)))


def read_complete(table: Table, name: str) -> Categories:
    """Read a column as categories, and refuse it if any value is missing."""
    found = categories(table, name)
    if found.compact.min(initial=0) < 0:
        table.refuse_rows(found.compact < 0, table.column(name), "is missing", NEVER_DROPPED)
    return found


def read_classes(table: Table, name: str) -> Categories:
    """Read labels or predicted classes. "NA" is a class among names, but missing among numbers."""
    found = read_complete(table, name)
    if len(found.values) <= 1000:
        gaps = [i for i, n in enumerate(found.names) if n.lower() in (*MISSING[:5], "inf", "-inf")]
        if (
            gaps
            and sum(_is_integer(class_key(n)) for n in found.names)
            == len(found.names) - len(gaps)
            > 0
        ):
            bad = np.isin(found.codes, gaps)
            table.refuse_rows(bad, table.column(name), "is missing or not finite", NEVER_DROPPED)
    return found


def recode(codes: Ints, numbers: Ints) -> Ints:
    """Return `numbers[codes]`, in the narrowest signed type that holds them."""
    narrow = numbers.astype(np.min_scalar_type(-int(numbers.max(initial=0)) - 1))
    used = np.arange(int(codes.min()), int(codes.max()) + 1) if len(codes) else np.arange(0)
    if np.array_equal(numbers[used], used):  # often each code stands for itself
        return codes.astype(narrow.dtype, copy=False)
    return in_blocks(narrow.take, codes)


def class_key(name: str) -> str:
    """Return the standard spelling of a class, in which 1, 1.0 and true are the same."""
    name = re.sub(_SPACES, " ", unicodedata.normalize("NFC", name.strip()))
    if name.lower() in ("true", "false"):
        return "1" if name.lower() == "true" else "0"
    if _SCIENTIFIC.fullmatch(name) and float(name).is_integer():
        return str(int(float(name)))
    name = re.sub(_WHOLE, r"\1", name)
    return {"+1": "1", "-0": "0"}.get(name, name)


def natural_order(key: str) -> tuple[int, int, str]:
    """Return a sort key that puts whole numbers first, by size, and then names."""
    return (0, int(key), "") if _is_integer(key) else (1, 0, key)


def as_text(table: Table, series: pl.Series) -> pl.Series:
    """Convert cells to trimmed text, with null for what is missing."""
    if isinstance(series.dtype, pl.Array) and series.dtype.size == 1:
        series = series.arr.first()
    elif isinstance(series.dtype, pl.List) and series.list.len().max() == 1:
        series = series.list.first()
    if series.dtype.is_nested() or series.dtype == pl.Object:
        table.refuse(f"column {quote(series.name)} holds lists or records, not single values.")
    if series.dtype.is_float():
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if series.dtype == pl.Duration:
        return series.dt.to_string()
    if series.dtype == pl.Binary:
        return series.bin.encode("hex")
    text = series.cast(pl.String)
    if series.dtype.is_integer():
        return text
    text = text.str.strip_chars()
    empty = text == ""
    return text.set(empty.fill_null(False), None) if empty.any() else text


def code_categories(table: Table, series: pl.Series) -> Categories:
    """Do as `categories` does, for cells that are in hand."""
    # Cells are coded as they stand, so that only the distinct values have to be cleaned.
    numeric = series.dtype.is_integer() or series.dtype.is_float() or series.dtype == pl.Boolean
    if numeric and series.dtype not in (pl.Int128, pl.UInt128):  # which NumPy does not have
        raw, distinct = _number_codes(series)
    else:
        if series.dtype != pl.String:
            series = as_text(table, series)
        raw, distinct = _text_codes(series)
    cleaned = _normalize(as_text(table, distinct)).str.replace(_WHOLE, "${1}")
    ranks = cleaned.rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
    codes = recode(raw, np.append(ranks, -1))
    places, first = np.unique(ranks, return_index=True)
    return Categories(codes, cleaned.gather(first[places >= 0]))


def _normalize(text: pl.Series) -> pl.Series:
    """Join the accents that macOS writes separately, and make each run of spaces one space.

    That is slow on long text, so cells that are ASCII with single spaces are left alone.
    """
    is_odd = (text.str.len_bytes() > text.str.len_chars()) | text.str.contains("  ", literal=True)
    if not len(odd := is_odd.arg_true()):
        return text
    cleaned = text.gather(odd).str.normalize("NFC").str.replace_all(_SPACES, " ")
    return text.clone().scatter(odd, cleaned)


def _text_codes(text: pl.Series) -> tuple[Ints, pl.Series]:
    if len(text) > 1000 and len(seen := text.gather_every(len(text) // 1000).unique()) < 100:
        distinct = seen.drop_nulls()
        coded = text.cast(pl.Enum(distinct), strict=False)
        if coded.null_count() > text.null_count():  # the sample missed some rare values
            distinct = text.drop_nulls().unique()
            coded = text.cast(pl.Enum(distinct))
        codes = coded.to_physical()
        codes = codes.cast(pl.Int32).fill_null(-1) if codes.has_nulls() else codes
        return codes.to_numpy(), distinct
    # With many distinct values, sorting their 64-bit hashes is several times as fast.
    positions, examples = _numbered(text.hash().to_numpy())
    return positions, text.gather(examples)


def _numbered(values: Ints) -> tuple[Ints, Ints]:
    """Number the distinct values. Returns each row's number, and one row for each number."""
    ranked, numbers = ranking(values), np.empty(len(values), dtype=np.intp)
    numbers[ranked.order] = np.cumsum(ranked.ends) - ranked.ends
    return numbers, ranked.order[ranked.ends]


def _number_codes(series: pl.Series) -> tuple[Ints, pl.Series]:
    known = series.drop_nulls() if series.has_nulls() else series
    values = known.to_numpy() + 0.0 if known.dtype.is_float() else known.to_numpy()  # no -0.0
    is_whole = values.dtype.kind in "iub" and len(values)
    if is_whole and values.min() >= 0 and (highest := int(values.max())) < 2**20:
        seen = np.zeros(highest + 1, dtype=bool)
        for block in blocks(len(values)):
            seen[values[block].astype(np.intp, copy=False)] = True
            if highest < BLOCK and seen.all():
                break
        distinct = np.flatnonzero(seen).astype(values.dtype)
        codes = recode(values, np.cumsum(seen) - 1)
    else:
        # By their bits, since NaN has no rank. Those that are spelt alike are merged later.
        codes, examples = _numbered(values.view(f"i{values.itemsize}"))
        distinct = values[examples]
    if series.has_nulls():
        filled = np.full(len(series), -1)
        filled[series.is_not_null().to_numpy()] = codes
        codes = filled
    return codes, pl.Series(series.name, distinct)


def _is_integer(key: str) -> bool:
    return PLAIN_INTEGER.fullmatch(key) is not None


def read_strings(table: Table, name: str) -> Array:
    """Read a column as an array of Python strings, exactly as written. An empty cell is "".

    A column of lists gives Python lists.
    """
    series = table.column(name)
    if isinstance(series.dtype, pl.List | pl.Array):
        return to_objects([cell or [] for cell in series.to_list()])
    text = series if series.dtype == pl.String else as_text(table, series)
    return text.fill_null("").to_numpy()
