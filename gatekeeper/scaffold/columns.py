"""What a table's columns look like, by their names and by their values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from gatekeeper.api import Bools, Floats
from gatekeeper.common import limits
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.tables.categories import categories, class_key
from gatekeeper.tables.numbers import MISSING, number_lists, numbers
from gatekeeper.tables.table import Table


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TRUTH = _words("label labels true truth gt gold target targets actual actuals obs observed")
SURELY_TRUTH = _words("true truth gt gold actual expected")
RELEVANCE = _words("relevance relevant rel")
PERHAPS_TRUTH = _words("class outcome y ytest y_test y_val y_valid reference response")
PREDICTION = _words(
    "pred preds predict predicted prediction predictions hat estimate estimated forecast fitted "
    "output model"
)
PROBABILITY = _words("p prob probs proba probas probability probabilities softmax")
SCORE = PROBABILITY | _words("score scores logit logits margin decision confidence risk")
MARK = _words("correct pass passed success accuracy acc match em f1 reward rating grade score")
LOSS = _words(
    "loss error errors err wrong incorrect fail failed toxic toxicity perplexity wer cer "
    "hallucination hallucinated unsafe"
)
SUCCESS = _words("correct pass passed success accuracy acc match em f1")
_ABOUT_SUCCESS = _words("is exact strict norm at score")
_AGAINST = LOSS | _words("not non no never")
ID = _words("id uuid guid uid key qid")
PART = _words("doc document item product sample trial repeat step date time")
QUERY = _words("query qid topic")
UNIT = _words("user customer patient subject session account group prompt question")
FILLER = _words("y ground class value is")
_ABOUT_AN_OUTPUT = _words(
    "name version id time date at ms seconds latency threshold tokens error residual lower upper "
    "std var correct"
)
_INDEX = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_RUN_TOGETHER = re.compile(r"^y(?=(true|pred|hat|prob|proba|score)$)|ground(?=truth)")


def split_words(name: str) -> list[str]:
    """Split a column's name into words: `yPred_2` is y, pred and 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return re.findall(r"[^\W\d_]+(?:(?<=\bf)1)?|\d+", _RUN_TOGETHER.sub(r"\g<0> ", spaced))


@dataclass(frozen=True, eq=False)
class Column:
    table: Table
    series: pl.Series

    @cached_property
    def name(self) -> str:
        return self.series.name

    @cached_property
    def words(self) -> list[str]:
        return split_words(self.name)

    def says(self, words: frozenset[str]) -> bool:
        return not words.isdisjoint(self.words)

    @property
    def named_as_output(self) -> bool:
        about = self.says(_ABOUT_AN_OUTPUT) and not self.says(TRUTH | {"class"})
        return self.says(PREDICTION | SCORE) and not about and self.words != ["p", "value"]

    @property
    def subject(self) -> set[str]:
        """The words that say what it is about, and not what it is: price, in `predicted_price`."""
        return set(self.words) - (PREDICTION - {"model"}) - SCORE - TRUTH - RELEVANCE - FILLER

    @property
    def named_as_truth(self) -> bool:
        return self.says(TRUTH | RELEVANCE) and not self.says(PREDICTION | SCORE)

    @property
    def holds_successes(self) -> bool:
        """Whether its name and its values both say that it marks right answers, from 0 to 1.

        Any other word in the name may turn the meaning around, as in `attack_success`.
        """
        others = {word for word in self.words if not word.isdigit()} - SUCCESS - _ABOUT_SUCCESS
        plain = not others or ("correct" in self.words and not self.says(_AGAINST))
        return self.says(SUCCESS) and plain and self.probabilities

    @cached_property
    def numbers(self) -> Floats | None:
        """The finite and the missing alike; None if it holds anything but numbers."""
        try:
            if self.series.dtype == pl.String and not _may_be_numbers(self.series):
                return None
            values = numbers(self.table, self.series)
        except GatekeeperError:
            return None
        return values if np.isfinite(values).any() else None

    @cached_property
    def lists(self) -> Floats | None:
        """A matrix, if each row holds several numbers."""
        series = self.series
        written = series.dtype == pl.String and series.head(5).str.contains(r"^\s*[\[(]").all()
        if not (written or isinstance(series.dtype, pl.List | pl.Array)):
            return None
        try:
            matrix = number_lists(self.table, series)
        except GatekeeperError:
            return None
        return matrix if matrix.shape[1] > 1 else None

    @cached_property
    def fractional(self) -> bool:
        values = self.numbers
        return values is not None and bool((values > np.floor(values)).any())

    @property
    def probabilities(self) -> bool:
        values = self.numbers
        return values is not None and not ((values < 0) | (values > 1)).any()

    @cached_property
    def classes(self) -> dict[str, str]:
        """Each class's key and its spelling, up to the limit. Empty for fractions and lists."""
        if self.fractional or self.lists is not None:
            return {}
        try:
            names = categories(self.table, self.name).values.head(limits.CLASSES + 1)
        except GatekeeperError:
            return {}
        return {fold_class(name): name for name in names}

    def rows_of(self, key: str) -> Bools:
        found = categories(self.table, self.name)
        return np.isin(found.codes, [i for i, n in enumerate(found.names) if fold_class(n) == key])

    @cached_property
    def unique(self) -> bool:
        parts = self.series.head(5000), self.series  # the first rows settle most columns
        return not self.series.has_nulls() and all(each.n_unique() == len(each) for each in parts)


def _may_be_numbers(text: pl.Series) -> bool:
    """Say whether a column could hold numbers.

    A word or a date in the first cells settles it, without trying every spelling on the rest.
    """
    first = text.head(100).drop_nulls().str.strip_chars().str.to_lowercase()
    words = first.filter(~first.is_in([*MISSING, "true", "false"]))
    return not words.str.contains(r"^[a-hj-z]|\d-\d+-\d").any()


def fold_class(name: str) -> str:
    return class_key(name).casefold()


def list_columns(table: Table) -> list[Column]:
    """List a table's columns.

    Records are opened into dotted paths. An index that R or pandas left is no column.
    """

    def opened(series: pl.Series) -> Iterator[pl.Series]:
        if not isinstance(series.dtype, pl.Struct):
            yield series
            return
        for field in series.dtype.fields:
            yield from opened(table.column(f"{series.name}.{field.name}"))

    # All at once: each reading of a Parquet file costs as much as the file has columns.
    whole = table.columns([header for header in table.headers if not _INDEX.fullmatch(header)])
    return [Column(table, series) for each in whole for series in opened(each)]
