"""The influences of the metrics of clusters, and their intervals on small samples."""

import numpy as np
import pytest
from sklearn import metrics as sk

from gatekeeper_builtin.metrics import clustering


def draw(rng, rows, classes=4):
    label = rng.integers(classes, size=rows)
    return label, np.where(rng.random(rows) < 0.6, label, rng.integers(classes, size=rows))


def test_davies_bouldin_moves_with_each_weight_as_its_influence_says():
    rng = np.random.default_rng(0)
    label, cluster = draw(rng, 40)
    points, weight = (
        (label + 3 * cluster)[:, None] + rng.normal(size=(40, 3)),
        rng.uniform(1, 3, 40),
    )
    found = clustering.davies_bouldin(cluster, points, weight)
    moved = [clustering.davies_bouldin(cluster, points, weight * e) for e in 1 + 1e-7 * np.eye(40)]
    slopes = [(each.value - found.value) / 1e-7 for each in moved]
    assert found.influence == pytest.approx(slopes, abs=1e-5)


def test_the_influence_on_adjusted_rand_is_that_of_leaving_a_row_out():
    label, cluster = draw(np.random.default_rng(0), 30)
    without = np.array([sk.adjusted_rand_score(label[k], cluster[k]) for k in np.eye(30) == 0])
    found = clustering.adjusted_rand(label, cluster)
    assert found.influence == pytest.approx(without.mean() - without)


@pytest.mark.parametrize("copies", [1, 4])
def test_small_cells_do_not_prove_a_high_mutual_information(copies):
    rng, group = np.random.default_rng(0), np.arange(100).repeat(copies)
    truth, lows = sk.normalized_mutual_info_score(*draw(rng, 100_000, 25)), []
    for _ in range(100):
        label, cluster = (each[group] for each in draw(rng, 100, 25))
        found = clustering.normalized_mutual_info(label, cluster, np.ones(len(group)), group)
        error = np.sqrt(np.square(np.bincount(group, found.influence)).sum())
        lows.append(found.value - copies * found.bias - 1.96 * error)
        assert found.value > truth + 0.1
    assert np.mean(np.array(lows) > truth) < 0.05


def test_a_group_of_copies_biases_davies_bouldin_as_one_row_does():
    rng, group = np.random.default_rng(0), np.arange(30).repeat(4)
    label, cluster = draw(rng, 30, 15)
    points = label[:, None] + rng.normal(size=(30, 3))
    once = clustering.davies_bouldin(cluster, points, np.ones(30))
    copied = clustering.davies_bouldin(cluster[group], points[group], np.ones(120), group)
    assert 4 * copied.bias == pytest.approx(once.bias)


def test_the_noise_of_davies_bouldin_covers_the_bias_of_tiny_clusters():
    rng = np.random.default_rng(0)
    label, cluster = draw(rng, 30, 25)
    points = label[:, None] + rng.normal(size=(30, 3))
    found = clustering.davies_bouldin(cluster, points, np.ones(30))
    assert np.linalg.norm(found.influence) > -found.bias / 2 > 0
