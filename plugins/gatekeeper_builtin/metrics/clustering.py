"""Metrics of clusters: by Euclidean distance between features, or against known labels."""

from functools import partial

import numpy as np

from gatekeeper.api import Floats, Influence, Ints, Metric, Undefined, Unfit

SILHOUETTE_ROWS = 100_000
_BLOCK = 2**21


def inertia(y_pred: Ints, features: Floats, weight: Floats) -> Influence:
    """The sum of squared distances from each row to the mean of its cluster."""
    cluster = _renumbered(y_pred)
    offsets = features - _centres(cluster, features, weight)[cluster]
    squares, scaled = np.einsum("ij,ij->i", offsets, offsets), weight / weight.mean()
    total = float(squares @ scaled)
    return Influence(total, (squares - total / len(squares)) * scaled)


def silhouette(y_pred: Ints, features: Floats) -> Influence:
    """The mean of (b - a) / max(a, b) (Rousseeuw, 1987).

    a is a row's mean distance to its own cluster, and b to the nearest other. Time grows with the
    square of the rows, of which it takes at most 100,000.
    """
    from scipy.spatial.distance import cdist

    rows = len(y_pred)
    if rows > SILHOUETTE_ROWS:
        raise Unfit(
            f"it takes at most {SILHOUETTE_ROWS:,} rows. Sample them, or use davies_bouldin."
        )
    order = np.argsort(y_pred, kind="stable")
    cluster, points = _several_clusters(y_pred[order]), features[order]
    sizes = np.bincount(cluster)
    starts = np.cumsum(sizes) - sizes
    widths, as_neighbour = np.zeros(rows), np.zeros(rows)
    for block in np.array_split(np.arange(rows), -(-rows * rows // _BLOCK)):
        distances = cdist(points[block], points)
        means, own, at = (
            np.add.reduceat(distances, starts, axis=1),
            cluster[block],
            np.arange(len(block)),
        )
        a = means[at, own] / (sizes[own] - 1)
        means /= sizes
        means[at, own] = np.inf
        nearest = means.argmin(axis=1)
        b = means[at, nearest]
        larger = np.maximum(a, b)
        usable = (sizes[own] > 1) & (larger > 0)
        widths[block] = np.where(usable, (b - a) / larger, 0)
        # A row also enters the a or b of other rows, in step with its distance from them.
        slopes, levels = np.zeros((2, len(block), len(sizes)))
        for side, mean, slope in ((own, a, -b), (nearest, b, a)):
            slopes[at, side] = np.where(usable, slope / larger**2 / sizes[side], 0)
            levels[at, side] = np.where(usable, slopes[at, side] * mean, 0)
        pulls = np.einsum("ij,ij->j", distances, slopes.repeat(sizes, axis=1))
        as_neighbour += pulls - levels.sum(axis=0)[cluster]
    influence = np.empty(rows)
    influence[order] = (widths - widths.mean() + as_neighbour - as_neighbour.mean()) / rows
    return Influence(widths.mean(), influence)


def davies_bouldin(y_pred: Ints, features: Floats, weight: Floats) -> float:
    """The mean, over clusters, of the worst ratio of two clusters' spreads to their distance."""
    from scipy.spatial.distance import cdist

    cluster = _several_clusters(y_pred)
    centres = _centres(cluster, features, weight)
    offsets = features - centres.take(cluster, axis=0)
    distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    spread = np.bincount(cluster, distances * weight) / np.bincount(cluster, weight)
    apart = cdist(centres, centres)
    np.fill_diagonal(apart, np.inf)
    return float(((spread[:, None] + spread) / apart).max(axis=1).mean())


def adjusted_rand(y_true: Ints, y_pred: Ints) -> float:
    """The share of pairs of rows on which clusters and labels agree, corrected for chance."""
    both, true, pred = ((n * (n - 1.0)).sum() for n in _tallies(y_true, y_pred, None))
    if both == true == pred:
        return 1.0
    chance = true * pred / (len(y_true) * (len(y_true) - 1))
    return float((both - chance) / ((true + pred) / 2 - chance))


def normalized_mutual_info(y_true: Ints, y_pred: Ints, weight: Floats) -> float:
    """The mutual information of clusters and labels, over the mean of their entropies."""
    shares = (tally[tally > 0] / tally.sum() for tally in _tallies(y_true, y_pred, weight))
    both, true, pred = (-(share * np.log(share)).sum() for share in shares)
    return float(max(true + pred - both, 0) / ((true + pred) / 2))


def _renumbered(codes: Ints) -> Ints:
    dense: Ints = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
    return dense


def _several_clusters(y_pred: Ints) -> Ints:
    cluster = _renumbered(y_pred)
    if not 1 <= cluster.max() < len(cluster) - 1:
        raise Undefined("it needs at least two clusters, and more rows than clusters")
    return cluster


def _centres(cluster: Ints, features: Floats, weight: Floats) -> Floats:
    sums = np.array([np.bincount(cluster, column * weight) for column in features.T])
    return np.nan_to_num(sums / np.bincount(cluster, weight)).T


def _tallies(y_true: Ints, y_pred: Ints, weight: Floats | None) -> list[Floats]:
    """The weight in each pair of a label and a cluster, in each label, and in each cluster."""
    cells = y_true * (int(y_pred.max()) + 1) + y_pred
    if cells.max() > 8 * len(cells):
        cells = np.unique(cells, return_inverse=True)[1]
    return [np.bincount(codes, weight) for codes in (cells, y_true, y_pred)]


_metric = partial(Metric, better="higher", tasks=("clustering",))

METRICS = [
    _metric("inertia", inertia, better="lower", bounds=(0, np.inf)),
    _metric("silhouette", silhouette, bounds=(-1, 1), chance=0),
    _metric(
        "davies_bouldin",
        davies_bouldin,
        better="lower",
        bounds=(0, np.inf),
        undefined="two clusters have the same centre",
    ),
    _metric("adjusted_rand", adjusted_rand, bounds=(-1, 1), chance=0),
    _metric(
        "normalized_mutual_info",
        normalized_mutual_info,
        bounds=(0, 1),
        chance=0,
        undefined="there is one label and one cluster",
    ),
]
