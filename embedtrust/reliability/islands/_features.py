"""The rows and their neighbour graph, as the test of a gap needs them. No map is involved."""

import numba
import numpy as np
from scipy import sparse

from embedtrust._neighbors import Matrix, NeighborIndex, check_metric, dense, stays_sparse, unit_of

N_NEIGHBORS = 30  # the default local neighbourhood, so that the audit's own graph serves
_SAMPLE_ROWS = 1000  # enough to find a column's middle and the step between its values
_BLOCK_COLUMNS = 1000  # of a sparse matrix, made dense at a time


class Features:
    """A working copy of the table, which no fitted estimator keeps.

    ``original`` is the first row that each row duplicates, since a duplicate is no new evidence.
    ``neighbors`` lists originals. Two rows that list each other have a *link*, and ``link_ranks``
    is the worse of the ranks that they give each other.
    """

    def __init__(self, X: Matrix, neighbors: np.ndarray, metric: str, n_jobs: int | None) -> None:
        n_rows, n_features = X.shape
        rng = np.random.default_rng(0)  # fixed: the same table must get the same verdicts
        self.points = _as_points(X, check_metric(metric))
        sums = (self.points * rng.random(n_features)).sum(axis=1)
        _, first, kind = np.unique(sums, return_index=True, return_inverse=True)
        self.original = first[kind]
        self.neighbors = _distinct_neighbors(X, neighbors, self.original, metric, n_jobs)
        self.link_ranks = _link_ranks(self.neighbors)
        self.squares = (self.points * self.points).sum(axis=1)
        self.steps = _grid_steps(_sample(self.points))
        self.dither = rng.random(n_rows) - 0.5

    def distances(self, rows: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Squared distances from ``point``, less a constant."""
        many = 4 * len(rows) > len(self.squares)  # then copying them costs more than the product
        products = (self.points @ point)[rows] if many else self.points[rows] @ point
        return self.squares[rows] - 2 * products


def _sample(X: Matrix) -> Matrix:
    return X[:: 1 + X.shape[0] // _SAMPLE_ROWS]


def _as_points(X: Matrix, metric: str) -> Matrix:
    """A copy of the rows, without what the metric ignores and without units."""
    X = (sparse.csr_array(X, dtype=np.float64) if stays_sparse(X) else dense(X)) / unit_of(X)
    if metric == "jaccard":
        X = (X != 0).astype(np.float64)
    if metric == "correlation":
        X -= X.mean(axis=1, keepdims=True)
    if metric in ("cosine", "correlation"):
        norms = np.sqrt((X * X).sum(axis=1))
        X = sparse.diags_array(1 / np.where(norms > 0, norms, 1)) @ X
    # An offset would cost the squared lengths their precision.
    return X if sparse.issparse(X) else X - np.median(_sample(X), axis=0)


def _distinct_neighbors(
    X: Matrix, neighbors: np.ndarray, original: np.ndarray, metric: str, n_jobs: int | None
) -> np.ndarray:
    """Each row's nearest originals, searched anew only if a third of the list is duplicates."""
    distinct = np.unique(original)
    k = min(N_NEIGHBORS, len(distinct) - 1)
    found = original[neighbors[:, :k]]
    stale = np.diff(np.sort(found[distinct]), axis=1).astype(bool).sum(axis=1) < 2 * k / 3
    if k and stale.any():
        index, rows = NeighborIndex(X[distinct], metric, n_jobs), distinct[stale]
        found[rows] = distinct[index.query(X[rows], k, own=np.flatnonzero(stale))[1]]
    return found[original]


@numba.njit(cache=True)
def _link_ranks(neighbors: np.ndarray) -> np.ndarray:
    """N_NEIGHBORS stands for a neighbour that does not list the row in return."""
    ranks = np.full(neighbors.shape, N_NEIGHBORS, np.int8)
    for i, near in enumerate(neighbors):
        for rank, j in enumerate(near):
            for back, row in enumerate(neighbors[j]):
                if row == i:
                    ranks[i, rank] = max(rank, back)
    return ranks


def _grid_steps(sample: Matrix) -> np.ndarray:
    """The step between each column's values; next to nothing if the column is continuous."""
    steps = np.zeros(sample.shape[1])
    for start in range(0, len(steps), _BLOCK_COLUMNS):
        for j, column in enumerate(dense(sample[:, start : start + _BLOCK_COLUMNS]).T, start):
            values, counts = np.unique(column, return_counts=True)
            if 1 < len(values) < len(column):
                gaps = np.diff(values)
                widest = np.sort(gaps)[-2:]  # one gap far wider than the others is real
                usual = np.median(np.repeat(gaps, counts[:-1]))
                steps[j] = min(widest[-1], 2 * widest[0], 2 * usual)
    return steps
