"""The solvers and graph weights, against closed forms and dense linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

from embedtrust.propagation._affinities import fingerprints
from embedtrust.propagation._cholesky import approximate_cholesky
from embedtrust.propagation._conjugate_gradients import solve_laplacian
from embedtrust.propagation._graph import NeighborKernel
from embedtrust.propagation._solve import random_walks


def random_graph(n, seed=0):
    rng = np.random.default_rng(seed)
    directed = sparse.csr_array(kneighbors_graph(rng.normal(size=(n, 3)), 6))
    directed.data = np.exp(rng.normal(scale=2, size=directed.nnz))
    return directed + directed.T


def absorption(weights, groups, n_jobs):
    stops = sparse.csr_array(np.equal.outer(groups, np.arange(groups.max() + 1)) * 1.0)
    return random_walks(weights, stops, n_jobs).ends


def harmonic(weights, codes):
    weights, free = weights.toarray(), codes < 0
    solution = np.eye(codes.max() + 1)[codes]
    laplacian = np.diag(weights.sum(axis=1)) - weights
    sources = weights[free][:, ~free] @ solution[~free]
    solution[free] = np.linalg.solve(laplacian[free][:, free], sources)
    return solution


@pytest.mark.parametrize("n_groups", [2, 8, 19])
def test_sparse_and_dense_solvers_give_the_harmonic_solution(n_groups):
    weights, groups = random_graph(400), np.full(400, -1)
    groups[:19] = np.arange(19) % n_groups
    expected = harmonic(weights, groups)
    assert_allclose(absorption(weights, groups, 2), expected, atol=1e-7)
    assert_allclose(absorption(weights.toarray(), groups, 1), expected, atol=1e-11)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_chain_of_wildly_different_weights_acts_as_resistors_in_series(form):
    conductance = 10.0 ** -np.array([200, 0, 3, 200.5, 0, 100, 1, 200])
    weights = np.diag(conductance, 1) + np.diag(conductance, -1)
    resistance = np.append(0, np.cumsum(1 / conductance))
    absorbed = absorption(form(weights), np.array([0, *[-1] * 7, 1]), 1)
    assert_allclose(absorbed[:, 1], resistance / resistance[-1], atol=1e-7)


def test_conjugate_gradients_converge_unaided():
    weights, leak = random_graph(400), np.zeros(400)
    leak[:3] = 1
    sources = sparse.csr_array(np.eye(400, 3))
    expected = np.linalg.solve(np.diag(weights.sum(axis=1) + leak) - weights, sources.toarray())
    assert_allclose(solve_laplacian(weights, leak, sources, 1), expected, atol=1e-7)


def test_approximate_factor_is_sparse_and_conditions_the_system():
    weights, leak = random_graph(500), np.zeros(500)
    leak[0] = 1
    upper, pivots = approximate_cholesky(weights, leak)
    matrix = np.diag(weights.sum(axis=1) + leak) - weights.toarray()
    root = np.linalg.inv(np.sqrt(pivots)[:, None] * (np.eye(500) - upper.toarray()))
    assert upper.nnz < 2 * weights.nnz
    assert np.linalg.cond(root.T @ matrix @ root) < 30 < np.linalg.cond(matrix) / 1000


def test_neighbor_weights_follow_their_definition():
    X, k = np.random.default_rng(0).normal(size=(60, 4)), 5
    distances = cdist(X, X)
    order = np.argsort(distances, axis=1)[:, : k + 1]
    expected = np.zeros((60, 60))
    for i, near in enumerate(order):
        for j in near[1:]:
            overlap = len(set(near) & set(order[j])) / (k + 1)
            expected[i, j] = (
                np.exp(-3 * (distances[i, j] / distances[i, near[-1]]) ** 2) * overlap**2
            )
    weights = NeighborKernel(k, "euclidean", 1, 0).fit(X).weights
    assert_allclose(weights.toarray(), (expected + expected.T) / 2, atol=1e-7)


def test_fingerprints_tell_rows_apart_in_either_form():
    X = np.array([[0.0, 1, 2], [-0.0, 1, 2], [0, 2, 1], [0, -1, -2], [0, 1, 2 + 1e-15], [0, 0, 0]])
    keys = fingerprints(X)
    assert keys[0] == keys[1]
    assert len(set(keys)) == 5
    assert_array_equal(fingerprints(sparse.csr_array(X)), keys)


@pytest.mark.parametrize("dense", [False, True])
def test_walks_that_stop_by_chance_equal_those_of_the_markov_chain(dense):
    weights, stops = random_graph(200), np.zeros((200, 2))
    stops[:4] = [[1, 0], [0, 0.3], [0.5, 0.5], [0.2, 0.1]]
    going_on = 1 - stops.sum(axis=1, keepdims=True)
    visits = np.linalg.inv(
        np.eye(200) - going_on * weights.toarray() / weights.sum(axis=1)[:, None]
    )
    ends, steps = random_walks(weights.toarray() if dense else weights, sparse.csr_array(stops), 1)
    assert_allclose(ends, visits @ stops, atol=1e-7)
    assert_allclose(steps, visits @ going_on[:, 0], rtol=1e-5)
