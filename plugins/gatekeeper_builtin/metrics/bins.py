"""Ranks scores across the partitions of a table, by counting them in bins that all share.

The rows of a bin count as tied. Each metric says how far that could move its value, and bins are
divided until the sum is under `MOST_ERROR`. A row's bin follows from the bits of its score, so no
partition has to be sorted.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

import numpy as np

from gatekeeper.api import Bools, Floats, Ints, Unfit, in_blocks, merging, sort_keys

MOST_ERROR = 4.5e-7
"""For one model, so that a difference of two is within 1e-6."""
MOST_EXACT_ROWS = 400_000
"""With no more rows than this, each distinct score gets a bin of its own."""
_TRAILING_BITS = 44
"""The first bins ignore these bits of a score, which leaves 256 bins to each power of two."""
_FEWEST_TO_LOOK_UP = 20_000
_FEWEST_BINS, _MOST_BINS = 2**16, 1_500_000
_MARGIN = 1.25
_MOST_ROUNDS = 8
_BIN_BYTES = 64

Locate = Callable[[Ints], Ints]
"""Takes the keys of some scores, and returns the bin of each."""


@dataclass(eq=False)
class Bins:
    """Ranges of scores, the highest first, with the weight of each class in all partitions."""

    weights: Floats
    """One row for the negatives, and one for the positives."""
    low: Ints
    high: Ints
    """The least and the greatest key in each bin. In an empty one, `low` is above `high`."""
    checksum: Floats = field(default_factory=partial(np.zeros, 1))
    outcome: "float | Division | None" = None
    """What `_plan` says of the merged bins, kept so that one partition works it out for all."""

    @cached_property
    def running(self) -> Floats:
        """The sums of `weights`, from the top down to each bin."""
        return self.weights.cumsum(axis=1)


@dataclass(frozen=True, eq=False)
class Division:
    """Divides each bin into equal ranges of keys, whose width is a power of two."""

    shifts: Ints
    offsets: Ints
    size: int

    def locate(self, earlier: Locate, keys: Ints) -> Ints:
        bins = earlier(keys)
        places = (keys >> self.shifts.take(bins)) + self.offsets.take(bins)
        # A pass that was given outdated bins may have other scores. Its results are not used.
        return np.minimum(places, self.size - 1).view(np.intp)


def make_bins(
    scores: Floats,
    positive: Bools,
    weight: Floats | None,
    risk: Callable[[Bins], Floats],
) -> tuple[Bins, Ints] | None:
    """Return bins that are fine enough with each row's bin, or None while they are being merged.

    `risk` gives the most that each bin could add to the metric's error.
    """
    heavy = len(scores) if weight is None else weight.sum()
    own = np.array([len(scores), heavy, scores.sum(), np.einsum("i,i", scores, positive)], float)
    checksum, curve = merging.total(own), merging.name_call()
    rows = checksum.tobytes()  # it changes if any partition's rows do
    keys = cache(partial(in_blocks, _find_keys, scores))

    def tally(shift: int, *like: object) -> Bins | None:
        def make() -> Bins:
            known = _list_prefixes(keys() >> shift, shift)
            places = _look_up(known, shift, len(scores))(keys())
            return replace(_count(keys(), places, len(known), positive, weight), checksum=own)

        return merging.merge_once(make, partial(_add_sparse, shift), (curve, *like))

    def count(locate: Locate, size: int) -> Bins:
        return _count(keys(), in_blocks(locate, keys()), size, positive, weight)

    # The first pass has no checksum yet. It nearly always had the right rows all the same.
    shift, bins = _TRAILING_BITS, tally(_TRAILING_BITS, "first")
    if bins is not None and checksum[0] <= MOST_EXACT_ROWS:
        shift, bins = 0, tally(0, "exact", rows)
    elif bins is not None and bins.checksum.tobytes() != rows:
        bins = tally(shift, "again", rows)
    if bins is None:
        return None
    merging.reserve(_BIN_BYTES * len(bins.low), "Ranking so many sets of scores")
    locate = _look_up(bins.low >> shift, shift, len(scores))
    for turn in range(_MOST_ROUNDS):
        if bins.outcome is None:
            bins.outcome = _plan(bins, risk)
        if not isinstance(division := bins.outcome, Division):
            merging.report_error(division)
            return bins, in_blocks(partial(_place, locate), scores)
        merging.reserve(_BIN_BYTES * division.size, "Ranking so many sets of scores")
        locate = partial(division.locate, locate)
        make = partial(count, locate, division.size)
        if (bins := merging.merge_once(make, _add, (curve, turn, rows))) is None:
            return None
    raise Unfit("its scores could not be ranked to within 1e-6 in partitions. Give more --memory.")


def _find_keys(scores: Floats) -> Ints:
    """Return integers that rise as the scores fall."""
    return ~sort_keys(scores.astype(float, copy=False))


def _place(locate: Locate, scores: Floats) -> Ints:
    return locate(_find_keys(scores))


def _list_prefixes(prefixes: Ints, shift: int) -> Ints:
    """Return the distinct values, in order, of keys that have lost their last `shift` bits."""
    if shift and len(prefixes) >= _FEWEST_TO_LOOK_UP:
        return np.flatnonzero(np.bincount(prefixes.view(np.intp))).view(np.uint64)
    distinct: Ints = merging.unite(prefixes, prefixes[:0])
    return distinct


def _look_up(known: Ints, shift: int, rows: int) -> Locate:
    """Return a function that finds a key's leading bits among `known`, to be used on `rows`."""
    if shift and rows >= _FEWEST_TO_LOOK_UP:
        table = np.zeros(2 ** (64 - shift), np.intp)
        table[known] = np.arange(len(known))
        return lambda keys: table.take((keys >> shift).view(np.intp))
    return lambda keys: known[:-1].searchsorted(keys >> shift)


def _count(keys: Ints, places: Ints, size: int, positive: Bools, weight: Floats | None) -> Bins:
    weights = np.bincount(places + size * positive, weight, 2 * size).astype(float, copy=False)
    low, high = np.full(size, 2**64 - 1, np.uint64), np.zeros(size, np.uint64)
    np.minimum.at(low, places, keys)
    np.maximum.at(high, places, keys)
    return Bins(weights.reshape(2, size), low, high)


def _add(first: Bins, second: Bins) -> Bins:
    low, high = np.minimum(first.low, second.low), np.maximum(first.high, second.high)
    return Bins(first.weights + second.weights, low, high, first.checksum + second.checksum)


def _add_sparse(shift: int, first: Bins, second: Bins) -> Bins:
    """Add up two sets of bins, each of which has only the leading bits that its rows had."""
    known = merging.unite(first.low >> shift, second.low >> shift)

    def pad(bins: Bins) -> Bins:
        whole = _count(known[:0], np.zeros(0, np.intp), len(known), np.zeros(0, bool), None)
        at = known.searchsorted(bins.low >> shift)
        whole.weights[:, at], whole.low[at], whole.high[at] = bins.weights, bins.low, bins.high
        return replace(whole, checksum=bins.checksum)

    return _add(pad(first), pad(second))


def _plan(bins: Bins, risk: Callable[[Bins], Floats]) -> float | Division:
    """Return the bound on the error if it is small enough, or else how to divide the bins."""
    if not (mixed := bins.low < bins.high).any():
        return 0.0
    errors = np.fmax(risk(bins), 0) * mixed
    if errors.sum() <= MOST_ERROR:
        return float(errors.sum())
    # Halving a bin about halves its error, and so the square roots share out new bins best.
    roots = np.sqrt(errors)
    wanted = np.clip(_MARGIN * roots.sum() ** 2 / MOST_ERROR, _FEWEST_BINS, _MOST_BINS)
    pieces = np.maximum(roots * (wanted / roots.sum()), 1)
    widths = np.where(mixed, bins.high - bins.low, 1) / pieces
    shifts = np.clip(np.rint(np.log2(widths)), 0, 63).astype(np.uint64)
    shifts[pieces < 1.5] = 63  # only the first bit is left, in which a bin's keys are alike
    firsts = bins.low >> shifts
    sizes = ((bins.high >> shifts) - firsts + 1) * (bins.low <= bins.high)
    return Division(shifts, sizes.cumsum() - sizes - firsts, int(sizes.sum()))
