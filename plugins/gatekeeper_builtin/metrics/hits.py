"""Finds where a model ranks each query's relevant items, which is all that a rank metric needs."""

from dataclasses import dataclass

import numpy as np

from gatekeeper.api import Floats, Ints, Undefined, Unfit, merging, ranking

_NEARLY_ALL = 0.9
"""Ties at the cutoff can give a few queries more rows than were asked for."""
_FEWEST_QUERIES = 5
"""Fewer may be in the order of their scores by chance."""
_FIX = "Give every relevant item a row in the policy's 'datasets', or use `task: retrieval`"


@dataclass(frozen=True)
class Hits:
    """The relevant items that a model ranked, sorted by query and then by rank."""

    queries: int
    query: Ints
    grade: Floats
    above: Ints
    """How many items of its query have a higher score."""
    tied: Ints
    """How many have the same score, itself included."""
    relevant_query: Ints
    relevant_grade: Floats
    """With `relevant_query`, every relevant item, ranked or not, by query and falling grade."""

    @property
    def relevant(self) -> Ints:
        """The number of relevant items of each query."""
        return np.bincount(self.relevant_query, minlength=self.queries)

    def total(self, values: Floats) -> Floats:
        """Add up a value of each hit by query."""
        return np.bincount(self.query, values, self.queries)

    def count_within(self, k: int | None) -> Ints:
        """Return how many of the places that each hit is tied for are among the first `k`."""
        return self.tied if k is None else np.clip(min(k, 2**62) - self.above, 0, self.tied)

    def count_by_tie(self) -> tuple[Ints, Ints]:
        """Return how many hits of its query are above each hit, and how many are in its tie."""
        place = count_places(self.query)
        starts = (place == 0) | (np.diff(self.above, prepend=-1) != 0)
        tie = np.cumsum(starts) - 1
        return place[starts][tie], np.bincount(tie)[tie]

    def expect_misses_shown(
        self, score: Floats, group: Ints, k: int | None, *, complete: bool, always: bool
    ) -> None:
        """Raise `Undefined` if the rows may be only the first few that the model retrieved.

        The relevant items that it missed would then have no rows, and would count for nothing.
        `complete` says that the model did not choose the rows. With `always`, a `k` that takes in
        every row is refused even then, since any order would get full marks.
        """
        sizes = np.bincount(group)
        sizes = sizes[sizes > 0]
        if k is not None and (always or not complete):
            beyond = merging.anywhere((self.count_within(k) < self.tied).any())
            if merging.mean(sizes <= k) >= _NEARLY_ALL and not beyond:
                raise Undefined(
                    f"queries have no more than k = {k} rows, so the table cannot show the "
                    f"relevant items that were missed. {_FIX}, or lower 'k'"
                )
        if complete or merging.total(len(sizes)) < _FEWEST_QUERIES:
            return
        # A fixed list of candidates is not in the order of this model's scores. Its top ten are.
        order = np.argsort(group, kind="stable")
        steps = np.diff(score[order])[np.diff(group[order]) == 0]
        falls, rises = merging.anywhere((steps < 0).any()), merging.anywhere((steps > 0).any())
        depth = int(merging.highest(sizes.max(initial=0)))
        if merging.mean(sizes == depth) >= _NEARLY_ALL and falls and not rises:
            raise Undefined(
                f"each query has {depth} rows in the order of their scores, like a model's own top "
                f"{depth}, so the table cannot show the relevant items that were missed. {_FIX}"
            )


def count_places(keys: Ints) -> Ints:
    """Return each entry's place, from 0, among the equal entries of a sorted array."""
    sizes = np.bincount(keys)
    places: Ints = np.arange(len(keys)) - (np.cumsum(sizes) - sizes)[keys]
    return places


def find_in_rows(relevance: Floats, score: Floats, group: Ints) -> Hits:
    """Return the hits of a table that has a row for each item of each query."""
    if (relevance < 0).any():
        raise Unfit("relevance labels must not be negative.")
    if not merging.anywhere(relevance.any()):
        raise Undefined("no item is relevant")
    by_score, places = ranking(score).order, np.arange(len(score))
    order = by_score[np.sort(group[by_score] * len(score) + places) % max(len(score), 1)]
    query, grade, score = group[order], relevance[order], score[order]
    position = count_places(query)
    starts = (position == 0) | (score != np.roll(score, 1))
    kept, tie = grade > 0, np.cumsum(starts) - 1
    query, grade, own = query[kept], grade[kept], tie[kept]
    ideal = grade[np.lexsort((-grade, query))]
    queries = int(group.max(initial=-1)) + 1
    return Hits(queries, query, grade, position[starts][own], np.bincount(tie)[own], query, ideal)


def find_in_runs(judged: Floats, retrieved: Floats) -> Hits:
    """Return the hits of the task `retrieval`, which has a row for each query."""
    queries = np.arange(len(judged))
    return Hits(
        len(queries),
        np.repeat(queries, [len(each.grades) for each in retrieved]),
        np.concatenate([each.grades for each in retrieved]),
        np.concatenate([each.above for each in retrieved]),
        np.concatenate([each.tied for each in retrieved]),
        np.repeat(queries, [len(each) for each in judged]),
        np.concatenate(list(judged)),
    )
