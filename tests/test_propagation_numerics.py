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
from embedtrust.propagation._priors import matching_weights
from embedtrust.propagation._solve import absorption
from embedtrust.propagation._walks import class_scores, held_out_groups, trace_walks


def random_graph(n, seed=0):
    rng = np.random.default_rng(seed)
    directed = sparse.csr_array(kneighbors_graph(rng.normal(size=(n, 3)), 6))
    directed.data = np.exp(rng.normal(scale=2, size=directed.nnz))
    return directed + directed.T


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


def test_held_out_scores_equal_those_of_a_new_solve():
    weights, codes = random_graph(200), np.full(200, -1)
    codes[:9] = np.arange(9) % 3
    groups, is_probe = held_out_groups(codes)
    walks = trace_walks(weights, absorption(weights, groups, 1), codes >= 0, 3)
    scores = class_scores(walks, codes, groups, is_probe)

    step = weights.toarray() / weights.sum(axis=1)[:, None]

    def standardised(codes):
        smoothed = np.linalg.matrix_power(step, 3) @ harmonic(weights, codes)
        return (smoothed - smoothed.mean(axis=0)) / smoothed.std(axis=0)

    assert_allclose(scores.values.T, standardised(codes), atol=1e-5)
    for row in range(9):
        expected = standardised(np.where(np.arange(200) == row, -1, codes))[row]
        assert_allclose(scores.held_out[:, row], expected, atol=1e-5)


@pytest.mark.parametrize("counts", [[1, 2, 12], [25, 300], [5000, 3], [10] * 40])
def test_probe_groups_are_pure_and_leave_most_of_their_class(counts):
    codes = np.append(np.repeat(np.arange(len(counts)), counts), -1)
    groups, is_probe = held_out_groups(codes)
    assert groups[-1] == -1
    assert len(is_probe) == groups.max() + 1 <= 128 + 2 * len(counts)
    for group, probe in enumerate(is_probe):
        (code,) = set(codes[groups == group])
        assert not probe or np.sum(groups == group) <= max(1, counts[code] / 10)


def test_matching_keeps_a_boundary_that_is_already_right():
    evidence = np.repeat([[0.9, 0.2], [0.1, 0.8]], [30, 70], axis=1)
    assert_allclose(matching_weights(evidence, np.array([35.0, 65]), np.array([1, 0.7])), [1, 0.7])


def test_a_million_rows_get_few_probe_groups_and_every_class_has_one():
    codes = np.full(1_000_000, -1)
    codes[:60] = np.arange(60) % 6
    groups, is_probe = held_out_groups(codes)
    assert len(is_probe) <= 24
    assert set(codes[:60][is_probe[groups[:60]]]) == set(range(6))
    assert all(len(set(codes[groups == group])) == 1 for group in range(len(is_probe)))
