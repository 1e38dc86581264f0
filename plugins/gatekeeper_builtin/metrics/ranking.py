"""Metrics of the order of items within each query. Labels are relevance; groups are queries.

Tied scores give the mean over their possible orders. A query with no relevant item counts as 0.
"""

from functools import partial
from typing import Annotated

import numpy as np
from annotated_types import Ge

from gatekeeper.api import Floats, Ints, Mean, Metric, Undefined, Unfit, merging, ranking

Cutoff = Annotated[int, Ge(1)]
_NEARLY_ALL = 0.9
"""Ties at the cutoff can give a few queries more rows than were asked for."""


class _Ranked:
    """Items sorted by query and then by falling score. A tie is a run of equal scores."""

    def __init__(self, relevance: Floats, score: Floats, group: Ints) -> None:
        if (relevance < 0).any():
            raise Unfit("relevance labels must not be negative.")
        if not merging.anywhere(relevance.any()):
            raise Undefined("no item is relevant")
        by_score, places = ranking(score).order, np.arange(len(score))
        order = by_score[np.sort(group[by_score] * len(score) + places) % len(score)]
        self._group, self._sizes = group, np.bincount(group)
        self.query, self.relevance, score = group[order], relevance[order], score[order]
        self.position = places - (np.cumsum(self._sizes) - self._sizes)[self.query]
        self.starts_tie = (self.position == 0) | np.append(True, score[1:] != score[:-1])
        self.tie = np.cumsum(self.starts_tie) - 1

    def expected(self, values: Floats) -> Floats:
        """At each position, the mean of `values` over the items tied for it."""
        means: Floats = (np.bincount(self.tie, values) / np.bincount(self.tie))[self.tie]
        return means

    def within(self, k: int | None) -> Floats:
        inside: Floats = self.position < (k or np.inf)
        return inside

    def expect_misses_shown(self, k: int, fix: str) -> None:
        """Raise `Undefined` if the rows may be only the first `k` that the model retrieved.

        The relevant items that it missed would then have no rows, and would count for nothing.
        """
        beyond = self.relevance[self.position >= k]
        short = merging.mean(self._sizes[self._sizes > 0] <= k)
        if not merging.anywhere(beyond.any()) and short >= _NEARLY_ALL:
            raise Undefined(
                f"queries have no more than k = {k} rows, so the table cannot show the "
                f"relevant items that were missed. Give every relevant item a row, {fix}"
            )

    def total(self, values: Floats) -> Floats:
        return np.bincount(self.query, values)

    def mean(self, part: Floats, whole: Floats | float = 1.0) -> Mean:
        scores = np.where(whole > 0, part / whole, 0.0)
        share = 1 / self._sizes[self._group]
        return Mean(scores[self._group], share=share, bounds=(0, 1), marks=True)


def ndcg(
    y_true: Floats, y_score: Floats, group: Ints, complete: bool, *, k: Cutoff | None = None
) -> Mean:
    """Discounted cumulative gain over the best possible. The gain is the relevance itself."""
    ranked, ideal = _Ranked(y_true, y_score, group), _Ranked(y_true, y_true, group)
    if k is not None and not complete:
        ranked.expect_misses_shown(k, "or remove 'k' if each already has one")
    discount = ranked.within(k) / np.log2(ranked.position + 2)
    gain = ranked.total(ranked.expected(ranked.relevance) * discount)
    return ranked.mean(gain, ideal.total(ideal.relevance * discount))


def mrr(y_true: Floats, y_score: Floats, group: Ints, *, k: Cutoff | None = None) -> Mean:
    """The mean of one over the rank of the first relevant item."""
    ranked = _Ranked(y_true, y_score, group)
    tie, first = ranked.tie, np.flatnonzero(ranked.starts_tie)[ranked.tie]
    relevant, size = np.bincount(tie, ranked.relevance > 0)[tie], np.bincount(tie)[tie]
    # The chance that a position is relevant, given that none before it in its tie was.
    hazard = np.minimum(relevant / (size - (np.arange(len(tie)) - first)), 1)
    certain = hazard == 1

    def before(values: Floats) -> Floats:
        running = np.cumsum(values) - values
        earlier: Floats = running - running[np.arange(len(tie)) - ranked.position]
        return earlier

    unmet = np.exp(before(np.log1p(-hazard * ~certain))) * (before(certain * 1) == 0)
    return ranked.mean(ranked.total(unmet * hazard * ranked.within(k) / (ranked.position + 1)))


def recall_at_k(y_true: Floats, y_score: Floats, group: Ints, *, k: Cutoff = 10) -> Mean:
    """The share of a query's relevant items that are among its first `k`."""
    ranked = _Ranked(y_true, y_score, group)
    ranked.expect_misses_shown(k, "or lower 'k' if each already has one")
    relevant = ranked.relevance > 0
    found = ranked.total(ranked.expected(relevant) * ranked.within(k))
    return ranked.mean(found, ranked.total(relevant))


_metric = partial(
    Metric, better="higher", tasks=("ranking",), bounds=(0, 1), undefined="no query has any weight"
)

METRICS = [_metric("ndcg", ndcg), _metric("mrr", mrr), _metric("recall_at_k", recall_at_k)]
