"""Metrics of clusters: by Euclidean distance between features, or against known labels."""

from functools import partial

import numpy as np

from gatekeeper.api import Floats, Influence, Ints, Metric, Undefined, Unfit

SILHOUETTE_ROWS = 100_000
_BLOCK = 2**21
_NOISE_MARGIN = 2
"""The noise of a small cluster's centre is itself uncertain, so it is counted twice."""


def inertia(y_pred: Ints, features: Floats, weight: Floats) -> Influence:
    """The sum of squared distances from each row to the mean of its cluster."""
    cluster = _renumbered(y_pred)
    offsets = features - _centres(cluster, features, weight)[cluster]
    squares, scaled = np.einsum("ij,ij->i", offsets, offsets), weight / weight.mean()
    total = float(squares @ scaled)
    return Influence(total, (squares - total / len(squares)) * scaled)


def silhouette(y_pred: Ints, features: Floats) -> Influence:
    """How much nearer rows are to their own cluster than to the next, from -1 to 1 (Rousseeuw).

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


def davies_bouldin(
    y_pred: Ints, features: Floats, weight: Floats, group: Ints | None = None
) -> Influence:
    """The mean, over clusters, of the worst ratio of two clusters' spreads to their distance."""
    from scipy.spatial.distance import cdist

    cluster = _several_clusters(y_pred)
    centres = _centres(cluster, features, weight)
    offsets = features - centres.take(cluster, axis=0)
    distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    share = weight / np.bincount(cluster, weight)[cluster]
    spread, own = np.bincount(cluster, distances * share), np.arange(len(centres))
    apart = cdist(centres, centres)
    np.fill_diagonal(apart, np.inf)
    rival = ((spread[:, None] + spread) / apart).argmax(axis=1)
    apart = apart[own, rival]
    ratios = (spread + spread[rival]) / apart

    # A row moves its cluster's spread and its centre, and the centre moves the spread too.
    by_spread = (1 / apart + np.bincount(rival, 1 / apart, len(own))) / len(own)
    pull = (centres[rival] - centres) * (ratios / apart**2 / len(own))[:, None]
    by_centre = pull.copy()
    np.subtract.at(by_centre, rival, pull)
    inverse = np.divide(share, distances, out=np.zeros(len(share)), where=distances > 0)
    by_centre -= by_spread[:, None] * _sum_by_cluster(cluster, offsets, inverse)
    moved = np.einsum("ij,ij->i", offsets, by_centre.take(cluster, axis=0))
    influence = share * (moved + by_spread[cluster] * (distances - spread[cluster]))

    # Noise in the centres draws them towards their own rows and away from each other.
    crowding, squares = np.bincount(cluster, share**2), np.bincount(cluster, distances**2 * share)
    stray = float((by_spread * apart * crowding).max())  # a row as far off as the rival's centre
    if group is not None:  # a group's rows in one cluster may count for as little as one row
        cell = _combine(group, cluster)
        by_cell = np.bincount(cluster, share * np.bincount(cell, share)[cell])
        scatter = np.square(_sum_by_cluster(cell, offsets, share)).sum()
        crowding = np.minimum(crowding * np.fmax(scatter / (share**2 @ distances**2), 1), by_cell)
    pooled = (squares / crowding).sum() / np.maximum((1 / crowding - 1).sum(), 1e-12)
    noise = crowding * (squares + pooled * crowding) * _NOISE_MARGIN
    wider = np.sqrt(spread**2 + noise)
    nearer = np.sqrt(np.maximum(apart**2 - noise - noise[rival], apart**2 / 16))
    bias = float((ratios - (wider + wider[rival]) / nearer).mean())
    # A comparison subtracts the baseline's bias, and noisy centres make that uncertain too.
    error = np.linalg.norm(influence if group is None else np.bincount(group, influence))
    blur = np.maximum(crowding, np.minimum((noise + noise[rival]) / apart**2, 1))
    if 0 < error < (doubt := -bias * blur.mean()):
        influence *= doubt / error
    bias = _ungroup(bias, influence, group)
    return Influence(float(ratios.mean()), influence, reach=(0, stray), bias=bias)


def adjusted_rand(y_true: Ints, y_pred: Ints, group: Ints | None = None) -> Influence:
    """The share of pairs of rows on which clusters and labels agree, corrected for chance."""

    def compute(pairs: Floats) -> Floats:
        both, true, pred, every = pairs
        chance = true * pred / np.maximum(every, 1)
        agree = (both == true) & (true == pred)
        return np.where(agree, 1.0, (both - chance) / ((true + pred) / 2 - chance))

    rows = len(y_true)
    tallies, own = _tally_rows(y_true, y_pred, np.ones(rows), group)
    pairs = tallies.sum(axis=1) - rows
    value = float(compute(pairs))
    changes = value - compute(pairs[:, None] - 2 * (tallies - 1))  # by leaving each row out
    # At worst a new row has the largest label and the largest cluster, and is the first with both.
    worst = float(compute(pairs + [0, 2, 2, 2] * tallies.max(axis=1)))
    reach = (worst - value, 2 * (1 - value) / (rows + 1))
    between_groups = float(compute((tallies - own).sum(axis=1)))
    bias, influence = value - between_groups - changes.mean() * (rows - 1), changes - changes.mean()
    return Influence(value, influence, reach=reach, bias=_ungroup(bias, influence, group))


def normalized_mutual_info(
    y_true: Ints, y_pred: Ints, weight: Floats, group: Ints | None = None
) -> Influence:
    """The mutual information of clusters and labels, over the mean of their entropies."""
    share = weight / weight.sum()
    tallies, own = _tally_rows(y_true, y_pred, share, group)
    both, true, pred = -np.log(np.where(share > 0, tallies[:3], 1))
    entropy, one = (true + pred) @ share / 2, share @ share
    if not entropy > 1e-12:
        raise Undefined("there is one label and one cluster")
    value = max((true + pred - both) @ share, 0) / entropy

    # Small cells flatter the value. Predicting each row's label from the other units does not.
    cell, label, cluster, every = np.maximum(tallies - own, 0)
    prior = share @ own[0] + np.bincount(y_pred, share * (cell < 1e-12))[y_pred]
    lift = (cell * every / np.maximum(label, 1e-12) + prior) / (cluster + prior)
    flattery = true + pred - both - np.log(lift)
    bias = max(flattery @ share / entropy, 0)
    # The interval must hold the noise of the bias too. A row moves its own part and its cell's.
    pull = true + pred - both - value * (true + pred) / 2 - 2 * flattery
    influence = share * (pull - pull @ share) / entropy
    fall = value * one * (1 - np.log(one)) / entropy  # by a row that is the first in its cell
    reach = (-min(fall, value), (1 - value) * one)
    return Influence(value, influence, reach=reach, bias=_ungroup(bias, influence, group))


def _ungroup(bias: float, influence: Floats, group: Ints | None) -> float:
    """Divide a bias that allows for groups by their design effect, which the gate applies again."""
    if group is None or not influence.any():
        return bias
    return float(bias / max((np.bincount(group, influence) ** 2).sum() / (influence**2).sum(), 1))


def _renumbered(codes: Ints) -> Ints:
    dense: Ints = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
    return dense


def _several_clusters(y_pred: Ints) -> Ints:
    cluster = _renumbered(y_pred)
    if not 1 <= cluster.max() < len(cluster) - 1:
        raise Undefined("it needs at least two clusters, and more rows than clusters")
    return cluster


def _centres(cluster: Ints, features: Floats, weight: Floats) -> Floats:
    sums = _sum_by_cluster(cluster, features, weight)
    return np.nan_to_num(sums / np.bincount(cluster, weight)[:, None])


def _sum_by_cluster(cluster: Ints, features: Floats, weight: Floats) -> Floats:
    return np.array([np.bincount(cluster, column * weight) for column in features.T]).T


def _tally_rows(
    y_true: Ints, y_pred: Ints, weight: Floats, group: Ints | None
) -> tuple[Floats, Floats]:
    """Return four sums of weights for each row, among all rows and within the row's own unit.

    They are over the rows with its label and cluster, with its label, with its cluster, and all.
    """
    keys = [_combine(y_true, y_pred), y_true, y_pred, np.zeros_like(y_true)]

    def tally(codes: Ints) -> Floats:
        return np.bincount(codes, weight)[codes]

    own = [weight] if group is None else [tally(_combine(group, each)) for each in keys]
    return np.array(list(map(tally, keys))), np.array(own)


def _combine(first: Ints, second: Ints) -> Ints:
    """Number the pairs of two codes, with numbers that are few enough to count in an array."""
    pairs = first.astype(np.intp) * (int(second.max()) + 1) + second
    return np.unique(pairs, return_inverse=True)[1] if pairs.max() > 8 * len(pairs) else pairs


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
    _metric("normalized_mutual_info", normalized_mutual_info, bounds=(0, 1), chance=0),
]
