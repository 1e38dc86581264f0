"""Metrics of the order of items within each query, for the tasks `ranking` and `retrieval`.

Tied scores give the mean over their possible orders. A query with no relevant item counts as 0.
"""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np
from annotated_types import Ge

from gatekeeper.api import Floats, Ints, Mean, Metric
from gatekeeper_builtin.metrics.hits import Hits, count_places, find_in_rows, find_in_runs

Cutoff = Annotated[int, Ge(1)]


def ndcg(hits: Hits, k: int | None) -> Floats:
    """Discounted cumulative gain over the best possible. The gain is the relevance itself."""
    discounts = _accumulate(lambda rank: 1 / np.log2(rank + 1), hits)
    reached = discounts[hits.above + hits.count_within(k)] - discounts[hits.above]
    place = count_places(hits.relevant_query)
    best = hits.relevant_grade * (place < (k or np.inf)) / np.log2(place + 2)
    ideal = np.bincount(hits.relevant_query, best, hits.queries)
    return _divide(hits.total(hits.grade * reached / hits.tied), ideal)


def mrr(hits: Hits, k: int | None) -> Floats:
    """The mean of one over the rank of the first relevant item."""
    query, rank, chance = _find_first(hits, k)
    return np.bincount(query, chance / rank, hits.queries)


def hit_rate(hits: Hits, k: int | None) -> Floats:
    """The share of queries with a relevant item among their first `k`."""
    query, _, chance = _find_first(hits, k)
    return np.bincount(query, chance, hits.queries).round(12)


def recall_at_k(hits: Hits, k: int | None) -> Floats:
    """The share of a query's relevant items that are among its first `k`."""
    return _divide(hits.total(hits.count_within(k) / hits.tied), hits.relevant)


def precision_at_k(hits: Hits, k: int | None) -> Floats:
    """The share of a query's first `k` places that hold a relevant item."""
    return hits.total(hits.count_within(k) / hits.tied) / (k or 1)


def average_precision(hits: Hits, k: int | None) -> Floats:
    """The mean precision at each relevant item's rank. One missed, or beyond `k`, counts as 0."""
    harmonic, places = _accumulate(np.reciprocal, hits), hits.count_within(k)
    inverse = harmonic[hits.above + places] - harmonic[hits.above]
    before, together = hits.count_by_tie()
    # Each place ahead of an item in its tie holds another relevant one with this chance.
    density = (together - 1) / np.maximum(hits.tied - 1, 1)
    summed = (before + 1) * inverse + density * (places - (hits.above + 1) * inverse)
    return _divide(hits.total(summed / hits.tied), hits.relevant)


def _find_first(hits: Hits, k: int | None) -> tuple[Ints, Ints, Floats]:
    """Return each query and rank at which its first relevant item may be, and the chance of it."""
    first = np.flatnonzero(count_places(hits.query) == 0)
    relevant, tied = hits.count_by_tie()[1][first], hits.tied[first]
    possible = np.minimum(hits.count_within(k)[first], tied - relevant + 1)
    owner = np.repeat(np.arange(len(first)), possible)
    place, relevant, tied = count_places(owner), relevant[owner], tied[owner]
    # The chance that a place is relevant, given that none before it in its tie was.
    hazard = relevant / (tied - place)
    missed = np.log1p(-hazard * (hazard < 1))
    running = np.cumsum(missed) - missed
    unmet = np.exp(running - running[np.arange(len(owner)) - place])
    return hits.query[first][owner], hits.above[first][owner] + place + 1, unmet * hazard


def _accumulate(term: Callable[[Floats], Floats], hits: Hits) -> Floats:
    """Return the sums of `term(rank)` over the first 0, 1, 2 ... ranks."""
    deepest = int((hits.above + hits.tied).max(initial=0))
    return np.append(0, np.cumsum(term(np.arange(1.0, deepest + 1))))


def _divide(part: Floats, whole: Floats) -> Floats:
    shares: Floats = np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
    return shares


def _define(
    name: str,
    score: Callable[[Hits, int | None], Floats],
    usual: int | None = None,
    *,
    counts_misses: bool = False,
    overridable: bool = False,
) -> Metric:
    """Make a metric for both tasks from a function that scores each query. `usual` is its `k`."""

    def on_rows(
        y_true: Floats, y_score: Floats, group: Ints, complete: bool, *, k: Cutoff | None = usual
    ) -> Mean:
        hits = find_in_rows(y_true, y_score, group)
        if counts_misses:
            hits.expect_misses_shown(y_score, group, k, complete=complete, always=bool(usual))
        share = 1 / np.bincount(group)[group]
        return Mean(score(hits, k or usual)[group], share=share, bounds=(0, 1), marks=True)

    def on_runs(y_true: Floats, y_score: Floats, *, k: Cutoff | None = usual) -> Mean:
        scores = score(find_in_runs(y_true, y_score), k or usual)
        return Mean(scores, share=np.ones(len(scores)), bounds=(0, 1), marks=True)

    on_rows.__doc__ = on_runs.__doc__ = score.__doc__
    metric = partial(
        Metric, name, better="higher", bounds=(0, 1), undefined="no query has any weight"
    )
    variants = (metric(on_runs, tasks=("retrieval",)),)
    return metric(on_rows, tasks=("ranking",), variants=variants, overridable=overridable)


METRICS = [
    _define("ndcg", ndcg, counts_misses=True),
    _define("mrr", mrr),
    _define("map", average_precision, counts_misses=True, overridable=True),
    _define("recall_at_k", recall_at_k, 10, counts_misses=True),
    _define("precision_at_k", precision_at_k, 10, overridable=True),
    _define("hit_rate", hit_rate, 10, overridable=True),
]
