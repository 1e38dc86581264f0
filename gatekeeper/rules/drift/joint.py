"""Whether whole rows differ between two splits in a way that no one column shows.

One part of the rows is used to learn summaries of a row that would tell the splits apart, and the
summaries are then tested, like any column, on rows that had no part in choosing them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gatekeeper.api import Floats, Ints, ranking
from gatekeeper.common.errors import quote, quote_list
from gatekeeper.common.threads import map_in_threads
from gatekeeper.measure.data.columns import Column
from gatekeeper.measure.data.hashing import row_hashes
from gatekeeper.rules.drift.keys import DriftRule
from gatekeeper.rules.drift.shifts import Groups, Shift, compare_numbers

# Rows of each split. More would sharpen a distance that is already known to about 0.005.
_LEARNING_ROWS = 5_000
_TESTING_ROWS = 20_000
_FEWEST_ROWS = 4
_LEVELS = 8
_GRID = np.linspace(0, 1, 33)
# Pairs are looked for within blocks of this many terms, so that cost is linear in the width.
_BLOCK = 1024


@dataclass(frozen=True)
class _Term:
    """One number for each sampled row, with mean 0 and variance 1."""

    column: Column
    source: str
    """Terms made from the same numbers share this, and are not paired."""
    form: str
    """rank, extremity or level."""
    values: Floats


def joint_shifts(
    columns: Sequence[Column], groups: Groups, rule: DriftRule, seed: int
) -> list[Shift]:
    """Test the columns together, and return the shifts. There are none on too few rows."""
    columns = sorted(columns, key=lambda column: column.name)
    learning, testing = _sampled(columns, groups, np.random.default_rng(seed))
    if min(map(len, (*learning, *testing))) < _FEWEST_ROWS:
        return []
    rows = [np.concatenate(each) for each in zip(learning, testing, strict=True)]
    terms = _terms(columns, rows)
    starts = 0, len(rows[0])
    learn = [slice(at, at + len(own)) for at, own in zip(starts, learning, strict=True)]
    test = [slice(s.stop, s.stop + len(own)) for s, own in zip(learn, testing, strict=True)]
    units = groups and [each[own] for each, own in zip(groups, testing, strict=True)]
    summaries = [*_locations(terms, learn), *_dependences(terms, learn), *_spreads(terms, test)]
    return [
        replace(
            compare_numbers([each[s] for s in test], units, rule, seed, use="joint"), words=words
        )
        for each, words in summaries
    ]


def _sampled(
    columns: Sequence[Column], groups: Groups, rng: np.random.Generator
) -> tuple[list[Ints], list[Ints]]:
    """Return each split's rows to learn from and to test on. No group is in both."""
    learning, testing = [], []
    if groups:
        learners = rng.permutation(max(int(each.max()) for each in groups) + 1)

    def by_content(side: int) -> Ints:
        """This order makes the draw the same however the file was sorted."""
        keys = [column.values[side] for column in columns] + ([groups[side]] if groups else [])
        return ranking(row_hashes(keys)).order[::-1].astype(np.intp)

    for side, rows in enumerate(map_in_threads(by_content, range(2), len(columns[0].values[0]))):
        order = rng.permutation(rows)
        if groups:
            draws = learners[groups[side][order]]
            learns = draws < np.median(np.unique(draws))
        else:
            learns = np.arange(len(order)) < min(len(order) // 2, _LEARNING_ROWS)
        learning.append(order[learns][:_LEARNING_ROWS])
        testing.append(order[~learns][:_TESTING_ROWS])
    return learning, testing


def _terms(columns: Sequence[Column], rows: Sequence[Ints]) -> list[_Term]:
    """Put every column on one scale.

    It is the same for both splits, so it cannot tell them apart.
    """

    def terms_of(column: Column) -> list[_Term]:
        values = np.concatenate([v[at] for v, at in zip(column.values, rows, strict=True)])
        terms = []
        for place, numbers in enumerate(values.reshape(len(values), -1).T):
            for form, term in _forms(column, np.ascontiguousarray(numbers)):
                term = term.astype(np.float32)
                term -= term.mean()
                if (scale := term.std()) > 1e-6:
                    terms.append(_Term(column, f"{place} {column.name}", form, term / scale))
        return terms

    return [
        term for each in map_in_threads(terms_of, columns, sum(map(len, rows))) for term in each
    ]


def _forms(column: Column, values: Floats) -> Iterator[tuple[str, Floats]]:
    if column.levels is not None:
        counts = np.bincount(values + 1)
        commonest = np.argsort(-counts, kind="stable")[: 1 if (counts > 0).sum() == 2 else _LEVELS]
        yield from (("level", values + 1 == level) for level in commonest)
        return
    known = np.sort(values[np.isfinite(values)])
    if not len(known):
        return
    knots = np.array(sorted({*known[(_GRID * (len(known) - 1)).astype(int)]}))
    middles = np.searchsorted(known, knots, "left") + np.searchsorted(known, knots, "right")
    rank = np.interp(values, knots, middles / len(known) - 1).astype(np.float32)
    if len(known) < len(values):
        rank = np.nan_to_num(rank)
    yield "rank" if len(knots) > 2 or column.kind == "vectors" else "level", rank
    if len(knots) > 2 and column.kind != "vectors":
        yield "extremity", np.abs(rank)


def _locations(terms: Sequence[_Term], learn: Sequence[slice]) -> Iterator[tuple[Floats, str]]:
    """Yield a summary of each row that shows whether many numbers each moved a little."""
    ranks = [term for term in terms if term.form == "rank"]
    if len(ranks) > 1 or any(term.column.kind == "vectors" for term in ranks):
        moves = np.array([t.values[learn[1]].mean() - t.values[learn[0]].mean() for t in ranks])
        weights = _emphasised(moves)
        summary = np.zeros_like(ranks[0].values)
        for weight, term in zip(weights, ranks, strict=True):
            summary += weight * term.values
        leading = dict.fromkeys(ranks[at].column.name for at in np.argsort(-np.abs(weights))[:3])
        yield summary, f"the rows moved as a whole, most of all in {quote_list(leading)}"


def _dependences(terms: Sequence[_Term], learn: Sequence[slice]) -> Iterator[tuple[Floats, str]]:
    """Yield a summary of each row from pairs of terms that go together in only one split."""
    terms = sorted(terms, key=lambda term: term.form == "extremity")
    for start in range(0, len(terms), _BLOCK):
        block = terms[start : start + _BLOCK]
        sources = np.unique([term.source for term in block], return_inverse=True)[1]
        if not sources.any():
            continue
        covariances, noise = [], np.float32(1e-9)
        for rows in learn:
            part = _matrix(block, rows)
            part -= part.mean(axis=1, keepdims=True)
            squares, count = part**2, part.shape[1]
            covariances.append(part @ part.T / count)
            noise = noise + (squares @ squares.T / count + 1) / count
        change = (covariances[1] - covariances[0]) / np.sqrt(noise)
        weights = _emphasised(change * (sources[:, None] != sources))
        at = divmod(int(np.abs(weights).argmax()), len(block))
        starts = range(0, len(block[0].values), _LEARNING_ROWS)
        parts = (_matrix(block, slice(first, first + _LEARNING_ROWS)) for first in starts)
        summary = np.concatenate([np.einsum("ij,ij->j", weights @ each, each) for each in parts])
        yield summary, _dependence(block[at[0]], block[at[1]], learn)


def _matrix(terms: Sequence[_Term], rows: slice) -> Floats:
    return np.array([term.values[rows] for term in terms])


def _dependence(one: _Term, other: _Term, learn: Sequence[slice]) -> str:
    if one.column is other.column:
        return f"the dependence within {quote(one.column.name)} changed"
    names = sorted(quote(term.column.name) for term in (one, other))
    said = f"the dependence between {' and '.join(names)} changed"
    if one.form == other.form == "rank":
        before, after = (np.corrcoef(one.values[s], other.values[s])[0, 1] for s in learn)
        if np.isfinite(before + after):
            return f"{said}: their rank correlation went from {before:.2f} to {after:.2f}"
    return said


def _spreads(terms: Sequence[_Term], test: Sequence[slice]) -> Iterator[tuple[Floats, str]]:
    """Yield how far each vector lies from the centre."""
    radii: dict[str, Floats] = {}
    for term in terms:
        if term.column.kind == "vectors":
            radii[term.column.name] = radii.get(term.column.name, 0) + term.values**2
    for name, radius in radii.items():
        wider = radius[test[1]].mean() > radius[test[0]].mean()
        yield (
            radius,
            f"the vectors in {quote(name)} lie {'further apart' if wider else 'closer'}",
        )


def _emphasised(changes: Floats) -> Floats:
    """Weight changes by their cubes.

    Cubing lets one real change stand out from thousands that are noise, yet keeps many.
    """
    weights: Floats = (changes / max(float(np.abs(changes).max()), 1e-30)) ** 3
    return weights
