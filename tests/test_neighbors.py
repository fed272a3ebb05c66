import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from embedtrust._neighbors import _approximate as approximate
from embedtrust._neighbors import _distances as distances
from embedtrust._neighbors._distances import METRICS, ReferenceRows
from embedtrust._neighbors._index import NeighborIndex


def full_scan(Q, X, k, metric="euclidean"):
    D = cdist(Q, X, metric)
    if Q is X:
        np.fill_diagonal(D, np.inf)
    indices = np.argsort(D, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(D, indices, axis=1), indices


@pytest.mark.parametrize("metric", sorted(set(METRICS.values())))
def test_distances_equal_scipy(metric):
    X = np.random.default_rng(0).normal(size=(300, 11))
    found = ReferenceRows(X, metric).distances_from(X[:40])
    np.testing.assert_allclose(found, cdist(X[:40], X, metric), atol=1e-14)


def test_graph_and_query_equal_a_full_scan(awkward_features):
    X = awkward_features
    index = NeighborIndex(X[:-50])
    fitted = X[:-50]
    for found, expected in [
        (index.graph(12), full_scan(fitted, fitted, 12)),
        (index.query(X[-50:], 12), full_scan(X[-50:], fitted, 12)),
    ]:
        np.testing.assert_array_equal(found[1], expected[1])
        np.testing.assert_allclose(found[0], expected[0], rtol=1e-14)


@pytest.mark.parametrize("n_features", [1, 2, 30, 100])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_pruning_loses_no_neighbour(n_features, n_jobs):
    X, _ = make_blobs(1500, n_features, centers=6, random_state=0)
    _, indices = NeighborIndex(X, n_jobs=n_jobs).graph(7)
    np.testing.assert_array_equal(indices, full_scan(X, X, 7)[1])


@pytest.mark.parametrize("metric", ["cosine", "correlation", "sqeuclidean", "cityblock"])
def test_other_metrics(metric):
    X = np.random.default_rng(0).normal(size=(300, 5))
    found, expected = NeighborIndex(X, metric).graph(5), full_scan(X, X, 5, metric)
    np.testing.assert_array_equal(found[1], expected[1])
    np.testing.assert_allclose(found[0], expected[0], atol=1e-12)


@pytest.mark.parametrize("dense_limit", [0, 2**26])
def test_sparse_equals_dense(dense_limit, monkeypatch):
    monkeypatch.setattr(distances, "_DENSE_LIMIT", dense_limit)
    X = np.random.default_rng(0).poisson(0.15, size=(200, 60)).astype(float)
    index = NeighborIndex(sparse.csr_array(X))
    np.testing.assert_array_equal(index.graph(5)[1], full_scan(X, X, 5)[1])
    np.testing.assert_array_equal(index.query(X[:9], 5)[1], full_scan(X[:9], X, 5)[1])


@pytest.mark.parametrize("distance", [1e6, 1e30, 1e300])
def test_a_remote_query_gets_real_neighbours(distance):
    X = np.random.default_rng(0).normal(size=(300, 4))
    found, indices = NeighborIndex(X).query(np.full((1, 4), distance), 3)
    assert np.isfinite(found).all()
    assert (indices < 300).all()


def test_a_match_is_the_first_copy_within_the_tolerance():
    X = np.random.default_rng(0).normal(size=(100, 4))
    X[[20, 70]] = X[5]
    index = NeighborIndex(X)
    Q = np.vstack([X[70], X[9].astype(np.float32), X[9] + 0.01])
    assert index.duplicates(*index.query(Q, 3)).tolist() == [5, 9, -1]


def test_approximate_search_has_high_recall_and_repeats():
    X, _ = make_blobs(12_000, 12, centers=5, random_state=0)
    index = NeighborIndex(X, exact_limit=1000, n_jobs=2)
    assert not index.exact
    found, true = index.graph(10)[1], NeighborIndex(X).graph(10)[1]
    assert (found[:, :, None] == true[:, None, :]).any(axis=2).mean() > 0.98
    np.testing.assert_array_equal(found, NeighborIndex(X, exact_limit=1000, n_jobs=1).graph(10)[1])
    assert index.recall(10) > 0.98
    restored = pickle.loads(pickle.dumps(index))
    np.testing.assert_array_equal(restored.query(X[:500], 1)[1][:, 0], np.arange(500))


def recall_of(index, X, k):
    rows = np.arange(0, len(X), 10)
    true = np.sort(cdist(X[rows], X, index.metric))[:, 10:11]  # the first is the row itself
    return np.mean(index.query(X[rows], k, rows)[0][:, :10] <= true * (1 + 1e-9))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_search_goes_as_deep_as_a_round_cluster_needs(metric, monkeypatch):
    monkeypatch.setattr(approximate, "_FEW_CANDIDATES", 100)  # as few, of a large table's rows
    X = np.random.default_rng(0).normal(size=(8000, 40))
    index = NeighborIndex(X, metric, exact_limit=1000)
    assert 0.95 < recall_of(index, X, 10) < 0.99
    assert index.recall(10) == pytest.approx(recall_of(index, X, 10), abs=0.01)


def test_a_search_that_is_cut_short_says_so():
    X = np.random.default_rng(0).normal(size=(8000, 40))
    index = NeighborIndex(X, exact_limit=1000, most_candidates=500)
    assert index.recall(15) < 0.7
    assert index.recall(15) == pytest.approx(recall_of(index, X, 15), abs=0.03)
    assert NeighborIndex(X).recall(15) == 1.0


def test_a_search_of_too_few_cells_still_fills_every_place():
    X = np.random.default_rng(0).normal(size=(2000, 8))
    distances, indices = NeighborIndex(X, exact_limit=0, most_candidates=1).graph(200)
    np.testing.assert_array_equal(indices, full_scan(X, X, 200)[1])
    assert np.isfinite(distances).all()


def test_approximate_search_of_awkward_rows(awkward_features):
    X = np.tile(awkward_features, 7)  # enough columns for it to be used
    index = NeighborIndex(X, exact_limit=0)
    assert not index.exact
    assert np.isclose(index.graph(10)[0], full_scan(X, X, 10)[0], rtol=1e-12, atol=0).mean() > 0.95
    assert np.isfinite(index.query(np.full((1, X.shape[1]), 1e300), 3)[0]).all()
